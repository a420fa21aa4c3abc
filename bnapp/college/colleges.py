"""The public interface: the college model, with a method for each query."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bnapp.college import comparison, profiling, rank_stability, ranking
from bnapp.college.assumptions import Assumptions
from bnapp.college.model import CollegeModel
from bnapp.explanation.result import Rule
from bnapp.model.arguments import to_tuple


@dataclass(frozen=True, eq=False, repr=False)
class Colleges(CollegeModel):
    """The tree-augmented naive Bayes model of a Scorecard table (Thompson 2018).

    `read_colleges` and `stored_colleges` return one. It is immutable.

    Attributes
    ----------
    network
        The model as a `Network`, with `college` as its root.
    names
        The unique name of each college.
    facts
        A data frame with the columns unitid, name, state, control, size, net_price, earnings, debt,
        completion and admission_rate.
    traits
        The traits by name, each with its `states`, `table` and `reported` mask.
    majors
        The majors that a query can use.
    assumptions
        The `Assumptions` under which the traits were built.
    source
        The vintage of the data, as a sentence.
    """

    def rank(self, profile: Mapping[str, str], **filters: Any) -> ranking.CollegeRanking:
        """Rank the colleges by P(profile | college) / P(profile | any other college).

        Parameters
        ----------
        profile
            A state for each of one or more traits, as in {"discipline": "Arts"}.
        **filters
            Any of `states` (postal codes), `control` ("Public" or "Private non-profit"),
            `min_size`, `max_size` and `max_price`. They shorten the list, and do not change any
            score.

        Returns
        -------
        CollegeRanking
            With `sentence`, `scope` and `not_reported` (the colleges that lack a value). `table`
            has the columns unitid, name, gbf, strength, share, "factor from X" for each trait X,
            and the other columns of `facts`.

        Raises
        ------
        InputError
            If `profile` is empty, a trait, state or filter is unknown, or the table has one
            college.
        """
        return ranking.rank_colleges(self, profile, filters)

    def profiles(
        self,
        college: int | str,
        traits: Sequence[str] | None = None,
        top: int | None = None,
        rule: Rule = "concise",
        without: Sequence[tuple[str, str]] = (),
    ) -> profiling.StudentProfiles:
        """Rank student profiles by P(college | profile) / P(college | not that profile).

        Parameters
        ----------
        college
            A UNITID or a name.
        traits
            The traits that profiles may use. By default, all but "field earnings" and those in
            which 99.9% of students have the same state.
        top
            The maximum number of profiles on each side of a GBF of 1, or None for no limit.
        rule
            "concise", "minimal" or "all", as in `explain`.
        without
            (trait, state) pairs that no profile may contain.

        Returns
        -------
        StudentProfiles
            With `college`, `most` and `least` (the over- and under-represented profiles),
            `not_reported` and `sentence`. `table` has the columns hypothesis, gbf, prior,
            posterior, update_ratio and strength, by descending gbf.

        Raises
        ------
        InputError
            If a college, trait or state is unknown, or the college reports none of `traits`.
        TooLargeError
            If `traits` give more than 4.25 million profiles.
        """
        return profiling.rank_profiles(self, self.get_index(college), traits, top, rule, without)

    def compare(self, colleges: Sequence[int | str]) -> comparison.CollegeComparison:
        """Tabulate each trait's distribution at some colleges and nationally.

        Parameters
        ----------
        colleges
            From one to five UNITIDs or names.

        Returns
        -------
        CollegeComparison
            With `names`, `shares`, `facts` and `sentence`. `table` has the columns trait and state,
            one for each college (NaN where not reported), and "All colleges".

        Raises
        ------
        InputError
            If a college is unknown, or there are none or more than five.
        """
        return comparison.compare_colleges(self, map(self.get_index, to_tuple(colleges)))

    def similar(self, college: int | str, top: int | None = 10) -> comparison.SimilarColleges:
        """Rank the other colleges by the overlap of their trait distributions with a college's.

        The overlap of two distributions is the sum of min(p, q). It is averaged over the traits
        that both colleges report, which must be at least three quarters of those that `college`
        reports. Colleges below the default `min_size` are omitted.

        Parameters
        ----------
        college
            A UNITID or a name.
        top
            The maximum number of colleges, or None for no limit.

        Returns
        -------
        SimilarColleges
            With `college` and `sentence`. `table` has the columns of `facts`, and overlap.

        Raises
        ------
        InputError
            If `college` is unknown, or `top` is not a positive integer.
        """
        return comparison.find_similar_colleges(self, self.get_index(college), top)

    def firmness(
        self,
        profile: Mapping[str, str],
        assumptions: Assumptions | None = None,
        top: int = 10,
        **filters: Any,
    ) -> rank_stability.RankStability:
        """Recompute the top ranks under other SAT bands, SAT spreads and discipline groups.

        Parameters
        ----------
        profile
            A state for each of one or more traits, as in `rank`.
        assumptions
            Custom assumptions to try in addition to the built-in perturbations.
        top
            The number of top-ranked colleges to track.
        **filters
            As in `rank`.

        Returns
        -------
        RankStability
            With `changes` (the name of each perturbation), `student` and `sentence`. `table` has
            the columns unitid, name, rank, best and worst, and the rank under each of `changes`
            (NaN where the college is then not ranked).

        Raises
        ------
        InputError
            As for `rank`, or if `assumptions` or `top` is invalid.
        """
        return rank_stability.compute_rank_stability(self, profile, assumptions, top, filters)
