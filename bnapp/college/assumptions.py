"""The parameters that convert a Scorecard table to traits."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from numbers import Real

from bnapp.college.subjects import DISCIPLINES, OTHER_DISCIPLINE, SUBJECTS
from bnapp.model.arguments import check_choice, to_names, to_tuple
from bnapp.model.checks import check_number
from bnapp.model.errors import InputError

OTHER_FIELD = "anything else"


@dataclass(frozen=True)
class Assumptions:
    """The parameters that convert a Scorecard table to traits, for `Colleges.firmness`.

    Parameters
    ----------
    sat_cuts
        The two cut points between the three SAT bands, in ascending order.
    sat_spread
        One standard deviation of SAT scores for every college. None derives each college's from
        its quartiles.
    spread_factor
        A multiplier of every SAT standard deviation.
    disciplines
        Pairs of a discipline and the two-digit CIP codes of its subjects.
    majors
        If not empty, these majors and "anything else" replace the disciplines.

    Attributes
    ----------
    sat_bands
        The labels of the three SAT bands.

    Raises
    ------
    InputError
        If `sat_cuts` is not two ascending numbers, `sat_spread` or `spread_factor` is not positive,
        or `disciplines` does not partition the subjects.
    """

    sat_cuts: tuple[float, float] = (1000, 1400)
    sat_spread: float | None = None
    spread_factor: float = 1
    disciplines: tuple[tuple[str, tuple[int, ...]], ...] = tuple(DISCIPLINES.items())
    majors: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # Models are cached by their assumptions, so every field must be hashable.
        groups = tuple((name, to_tuple(codes)) for name, codes in dict(self.disciplines).items())
        cuts = to_tuple(self.sat_cuts)
        vars(self).update(disciplines=groups, sat_cuts=cuts, majors=to_names(self.majors))
        for cut in cuts:
            check_number(cut, "An SAT cut point (`sat_cuts`)", 0)
        if len(cuts) != 2 or not cuts[0] < cuts[1]:
            raise InputError(f"`sat_cuts` must be two SAT cut points, the lower first, not {cuts}.")
        for name in ["spread_factor"] + ["sat_spread"] * (self.sat_spread is not None):
            if not (isinstance(value := getattr(self, name), Real) and 0 < float(value) < math.inf):
                raise InputError(f"`{name}` must be a number above 0, not {value!r}.")
        if (codes := sorted(code for _, group in groups for code in group)) != sorted(SUBJECTS):
            raise InputError(f"`disciplines` must contain each CIP code exactly once, not {codes}.")

    @property
    def sat_bands(self) -> tuple[str, str, str]:
        low, high = self.sat_cuts
        return f"up to {low:g}", f"{low:g} to {high:g}", f"over {high:g}"

    def regrouped(self, discipline: str, codes: Iterable[int]) -> Assumptions:
        """Return a copy in which a discipline has exactly the given subjects.

        Parameters
        ----------
        discipline
            The name of one of `disciplines`.
        codes
            The two-digit CIP codes of its subjects. They are removed from other disciplines.

        Returns
        -------
        Assumptions
            Subjects removed from `discipline` move to "Technical and applied", or to "anything
            else" if that is `discipline`. Empty disciplines are dropped.

        Raises
        ------
        InputError
            If `discipline` or a code is unknown, or `codes` is empty.
        """
        groups, codes = dict(self.disciplines), to_tuple(codes)
        check_choice(discipline, "discipline", groups)
        for code in codes:
            if code not in list(SUBJECTS):
                raise InputError(f"{code!r} in `codes` is not a two-digit CIP code, such as 50.")
        if not codes:
            raise InputError(f"`codes` is empty. Choose a subject to count as {discipline}.")
        fallback = OTHER_FIELD if discipline == OTHER_DISCIPLINE else OTHER_DISCIPLINE
        groups[fallback] = (*groups.get(fallback, ()), *groups[discipline])
        groups = {name: tuple(sorted(set(group) - set(codes))) for name, group in groups.items()}
        groups[discipline] = tuple(sorted(set(codes)))
        return replace(self, disciplines=tuple(item for item in groups.items() if item[1]))
