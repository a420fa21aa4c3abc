"""Traits from Scorecard columns (Thompson 2018). Rows are normalized and never smoothed."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bnapp.college import messages
from bnapp.college.assumptions import OTHER_FIELD, Assumptions
from bnapp.college.scorecard import ETHNICITIES, FIELD_VINTAGE, MIN_COVERAGE, Scorecard
from bnapp.college.trait import Trait
from bnapp.model.arrays import Floats, Ints
from bnapp.model.immutable import FrozenDict
from bnapp.model.variable import Variable

_THOMPSON_SAT_SPREAD = 75
_NORMAL_IQR = 1.349
_YES_NO = ("yes", "no")
_PROGRAMME_BANDS = {
    "earnings": (
        (50e3, 75e3, 100e3),
        ("up to $50k", "$50k to $75k", "$75k to $100k", "over $100k"),
    ),
    "debt": ((20e3, 25e3), ("up to $20k", "$20k to $25k", "over $25k")),
}


class TraitBuilder:
    def __init__(self, scorecard: Scorecard, assumptions: Assumptions) -> None:
        self._institutions, self._programmes = scorecard.institutions, scorecard.join_programmes()
        self._vintage, self._assumptions = scorecard.vintage, assumptions
        self._traits: dict[str, Trait] = {}
        self._has_majors = bool(assumptions.majors) and self._programmes is not None
        majors = [*assumptions.majors, OTHER_FIELD]
        self._fields = majors if self._has_majors else list(dict(assumptions.disciplines))

    def build_traits(self) -> Mapping[str, Trait]:
        """Return every trait that some college reports, parents before their children."""
        self._add_sat()
        self._add_field()
        self._add_demographics()
        self._add_outcomes()
        self._add_programme_bands()
        return FrozenDict(self._traits)

    def _add_sat(self) -> None:
        get_column, assumptions = self._get_column, self._assumptions
        upper_quartile = get_column("SATVR75") + get_column("SATMT75")
        iqr = upper_quartile - get_column("SATVR25") - get_column("SATMT25")
        spread, fixed_spread = iqr / _NORMAL_IQR, None
        if assumptions.sat_spread is None and (spread > 0).any():
            spread = np.where(spread > 0, spread, np.median(spread[spread > 0]))
        else:
            spread[:] = fixed_spread = assumptions.sat_spread or _THOMPSON_SAT_SPREAD
        spread *= assumptions.spread_factor
        bands = _integrate_normal(get_column("SAT_AVG"), spread, assumptions.sat_cuts)
        note = messages.describe_sat_model(fixed_spread)
        self._add_trait("sat", assumptions.sat_bands, bands, note=note)

    def _add_field(self) -> None:
        if not self._assumptions.majors:
            groups = [
                [f"{code:02}" for code in codes] for _, codes in self._assumptions.disciplines
            ]
            self._add_trait("discipline", self._fields, self._sum_columns("PCIP", groups))
        if "discipline" not in self._traits and self._programmes is not None:
            counts = self._count_graduates(self._programmes)
            name = "major" if self._has_majors else "discipline"
            self._add_trait(name, self._fields, counts, vintage=FIELD_VINTAGE)

    def _add_demographics(self) -> None:
        gender = _stack_complement(self._get_column("UGDS_WOMEN", "FEMALE"))
        self._add_trait("gender", ("female", "not female"), gender)
        low_income, high_income = map(self._get_column, ("DEP_INC_PCT_LO", "DEP_INC_PCT_H2"))
        income = np.transpose([low_income, (1 - low_income - high_income).clip(0), high_income])
        self._add_trait("income", ("under $30k", "$30k to $110k", "over $110k"), income)
        new_table, old_table = (
            self._sum_columns("UGDS_", era) for era in zip(*ETHNICITIES.values(), strict=True)
        )
        # The last two groups have the same columns before and after 2010, so they are not tested.
        is_old = ~(new_table[:, :4].sum(axis=1) > 0) & (old_table[:, :4].sum(axis=1) > 0)
        ethnicity = np.where(is_old[:, None], old_table, new_table)
        coverage = 1 - np.nan_to_num(self._get_column("UGDS_UNKN"))[:, None]
        self._add_trait("ethnicity", list(ETHNICITIES), ethnicity, coverage=coverage)

    def _add_outcomes(self) -> None:
        get_column = self._get_column
        pooled_rate = get_column("C150_4_POOLED_SUPP", "C150_4")
        if parent := self._traits.get("ethnicity"):
            rates = [
                pooled_rate if name == "Other" else get_column(*(f"C150_4_{s[0]}" for s in groups))
                for name, groups in ETHNICITIES.items()
            ]
            self._add_trait("completion", _YES_NO, _stack_complement(np.transpose(rates)), parent)
        if "completion" not in self._traits:
            self._add_trait("completion", _YES_NO, _stack_complement(pooled_rate))
        self._add_trait("loan default", _YES_NO, _stack_complement(get_column("CDR3")))
        mean, spread = get_column("MN_EARN_WNE_P6"), get_column("SD_EARN_WNE_P6")
        earnings = _integrate_normal(mean, spread, [50_000])
        self._add_trait("earnings", ("up to $50k", "over $50k"), earnings)
        self._add_trait("admission", _YES_NO, _stack_complement(get_column("ADM_RATE")))

    def _add_programme_bands(self) -> None:
        parent = self._traits.get("major") or self._traits.get("discipline")
        if parent is None or self._programmes is None:
            return
        for column, (cuts, states) in _PROGRAMME_BANDS.items():
            medians = self._programmes[column].to_numpy()
            bands = np.where(np.isnan(medians), len(states), np.searchsorted(cuts, medians))
            counts = self._count_graduates(self._programmes, bands, len(states) + 1)
            coverage = counts[..., :-1].sum(axis=2) / np.maximum(counts.sum(axis=2), 1)
            name = f"field {column}" if column in self._traits else column
            self._add_trait(name, states, counts[..., :-1], parent, coverage, FIELD_VINTAGE)

    def _add_trait(
        self,
        name: str,
        states: Sequence[str],
        weights: Floats,
        parent: Trait | None = None,
        coverage: Floats | int = 1,
        vintage: str = "",
        note: str = "",
    ) -> None:
        """Normalize `weights` to a trait's table and add the trait, unless no college reports it.

        A row with a NaN or only zeros is missing. For a college that does not report the trait, it
        is imputed as the enrolment-weighted distribution of those that do. For one that lacks only
        some states of `parent`, it is imputed as the college's own average, so that its marginal
        depends only on its own data. `coverage` is the proportion of each row's students that
        `weights` describes.
        """
        enrolments = self._get_column("students")
        weights = weights.reshape(len(enrolments), -1, len(states))
        row_sums = weights.sum(axis=2, keepdims=True)
        is_present = row_sums > 0
        rows = np.where(is_present, weights / np.where(is_present, row_sums, 1), 0)
        row_coverage = is_present[..., 0] * coverage
        mixture = parent.table * parent.reported[:, None] if parent else np.ones_like(rows[..., 0])
        is_reported = (mixture * row_coverage).sum(axis=1) >= MIN_COVERAGE
        if not is_reported.any():
            return
        marginal = np.einsum("cp,cps->cs", mixture, rows)
        row_weights = enrolments[:, None] * mixture * (row_coverage >= MIN_COVERAGE)
        national_table = np.einsum("cp,cps->ps", row_weights, rows)
        national_table[national_table.sum(axis=1) == 0] = enrolments @ marginal
        fill_rows = np.where(is_reported[:, None, None], marginal[:, None], national_table)
        table = np.where(is_present, rows, fill_rows / fill_rows.sum(axis=2, keepdims=True))
        # A parent state with no students at a college counts as fully covered.
        row_coverage = np.where(mixture == 0, 1.0, row_coverage)
        row_coverage *= parent.reported[:, None] if parent else 1
        notes = messages.CONDITIONAL_TRAIT_NOTES if parent else messages.TRAIT_NOTES
        note, vintage = note or notes.get(name.removeprefix("field "), ""), vintage or self._vintage
        variable, table = Variable(name, tuple(states)), table if parent else table[:, 0]
        trait = Trait(
            variable, table, is_reported, row_coverage.astype(float), parent, vintage, note
        )
        self._traits[name] = trait

    def _get_column(self, name: str, fallback: str = "") -> Floats:
        values = self._institutions[name].to_numpy(float)
        if not fallback:
            return values
        return np.where(np.isnan(values), self._get_column(fallback), values)

    def _sum_columns(self, prefix: str, groups: Sequence[Sequence[str]]) -> Floats:
        """Sum the columns of each group of suffixes, shaped (colleges, groups)."""
        return np.transpose([sum(self._get_column(prefix + s) for s in group) for group in groups])

    def _count_graduates(
        self, programmes: pd.DataFrame, bands: Ints | int = 0, band_count: int = 1
    ) -> Floats:
        """Count graduates, shaped (colleges, fields, `band_count`). `bands` indexes axis 2."""
        if self._has_majors:
            majors = programmes.major.cat
            major_codes = pd.Index(self._assumptions.majors).get_indexer(majors.categories)
            fields = (major_codes % len(self._fields))[majors.codes]
        else:
            major_codes = np.zeros(100, int)
            for index, (_, codes) in enumerate(self._assumptions.disciplines):
                major_codes[list(codes)] = index
            fields = major_codes[programmes.cip.to_numpy() // 100]
        shape = (len(self._institutions), len(self._fields), band_count)
        cells = (programmes.college.to_numpy() * len(self._fields) + fields) * band_count + bands
        counts = np.bincount(cells, programmes.graduates.to_numpy(), math.prod(shape))
        return counts.astype(float).reshape(shape)


def _stack_complement(proportion: Floats) -> Floats:
    return np.stack([proportion, np.maximum(1 - proportion, 0)], axis=-1)


def _integrate_normal(mean: Floats, spread: Floats, cuts: Sequence[float]) -> Floats:
    """Return P(band | college), computed from the nearer tail to avoid cancellation."""
    is_valid = (mean > 0) & (spread > 0)
    edges = (np.array([-np.inf, *cuts, np.inf]) - mean[is_valid, None]) / spread[is_valid, None]
    # Importing scipy for erfc would add 0.25 s to the first page.
    tails = np.vectorize(math.erfc, otypes=[float])(np.abs(edges) / math.sqrt(2)) / 2
    has_mean = (edges[:, :-1] < 0) & (edges[:, 1:] > 0)
    bands = np.full((len(mean), len(cuts) + 1), np.nan)
    bands[is_valid] = np.where(has_mean, 1 - tails[:, :-1] - tails[:, 1:], np.abs(np.diff(tails)))
    return bands
