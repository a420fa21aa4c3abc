"""Read cases for a network, and record the values that it was not learned from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from bnapp.model.arrays import Bools, Floats, Ints
from bnapp.model.dataset import MISSING, CountSource, Dataset, require_rows
from bnapp.model.errors import InputError
from bnapp.model.evidence import Finding
from bnapp.model.formatting import format_exact
from bnapp.model.network import Network
from bnapp.model.numeric import Columns, is_number
from bnapp.model.recipe import ColumnRule

if TYPE_CHECKING:
    import pandas as pd

    from bnapp.formats.files import FileSource
    from bnapp.formats.tables import RawTable
    from bnapp.preprocessing.raw_column import RawColumn

type CaseSource = CountSource | RawTable | pd.DataFrame | FileSource


@dataclass(frozen=True, eq=False)
class NewValues:
    """The cells of one variable that are outside its states or its range in the training data."""

    rows: Ints
    cells: tuple[str, ...]
    codes: Ints
    """The state that stands in for each cell, or MISSING."""
    is_number: Bools
    """Whether each cell is used as the number that it is."""


@dataclass(frozen=True, eq=False)
class Cases:
    data: Dataset
    source: pd.DataFrame | None
    """The input table, unless the input was a `Dataset`."""
    new_values: Mapping[str, NewValues]
    ranges: Mapping[int, Mapping[str, str]] = field(default_factory=dict)
    """By row and variable, each cell that names a range or a bin. `data` has its median's bin."""

    def get_codes(self, network: Network) -> Ints:
        codes = self.data.get_aligned_codes(network)
        if self.new_values:
            codes = codes.copy()
            for name in filter(self.new_values.__contains__, network.variables):
                codes[network.index(name), self._get_unknown_rows(name)] = MISSING
        return codes

    def to_columns(self, network: Network) -> dict[str, Floats]:
        columns = self.data.to_columns(network)
        for name in self.new_values:
            columns[name][self._get_unknown_rows(name)] = np.nan
        return columns

    def get_findings(self, network: Network, columns: Columns, index: int) -> dict[str, Finding]:
        """Return row `index` of `columns`, the result of `to_columns`, as findings."""
        findings: dict[str, Finding] = {}
        for name, values in columns.items():
            if not np.isnan(value := float(values[index])):
                scale, states = network.scales.get(name), network.states(name)
                code = int(scale.find_states(value) if scale else value)
                findings[name] = value if scale and is_number(value) else states[code]
        return {**findings, **self.ranges.get(index, {})}

    def _get_unknown_rows(self, name: str) -> Ints:
        """Return the rows with an unseen label, which `align_to` would take for empty cells."""
        return self.new_values[name].rows[self.new_values[name].codes == MISSING]


def read_cases(network: Network, source: CaseSource) -> Cases:
    """Encode `source` with the rules of `network`. No value is rejected."""
    if isinstance(source, CountSource):
        data = require_rows(source)
        with suppress(InputError):
            data.align_to(network)
            return Cases(data, None, _find_new_values(network, data, {}))
        from bnapp.preprocessing.reencoding import reconstruct_table

        cases = _encode_table(network, reconstruct_table(data))
        return replace(cases, data=replace(cases.data, weights=data.weights))
    import pandas as pd

    from bnapp.formats.tables import RawTable, read_raw_table

    if isinstance(source, pd.DataFrame):
        cases = _encode_table(network, RawTable.from_frame(source))
        return replace(cases, source=source.copy(deep=False))
    table = source if isinstance(source, RawTable) else read_raw_table(source)
    return replace(_encode_table(network, table), source=table.to_frame())


def _encode_table(network: Network, table: RawTable) -> Cases:
    from bnapp.preprocessing import encoding, pipeline, planning
    from bnapp.preprocessing.choices import Choice

    unmatched_cells: dict[str, dict[int, str]] = {}
    ranges: dict[int, dict[str, str]] = {}

    def encode_column(column: RawColumn, rule: ColumnRule) -> tuple[Ints, np.ndarray | None]:
        codes, values, is_unmatched = encoding.encode_with_fallback(column, rule)
        if (rows := np.flatnonzero(is_unmatched)).size:
            cells = encoding.format_cells(column, rows)
            unmatched_cells[rule.column] = dict(zip(rows.tolist(), cells, strict=True))
        if scale := network.scales.get(rule.column):
            labels = {*(item.label for item in scale.ranges), *rule.states[: scale.bin_count]}
            rows = np.flatnonzero(codes >= 0 if values is None else (codes >= 0) & np.isnan(values))
            for row, cell in zip(rows.tolist(), encoding.format_cells(column, rows), strict=True):
                if cell.strip() in labels:
                    ranges.setdefault(row, {})[rule.column] = cell.strip()
        return codes, values

    plan = planning.create_plan(table.cells.column_names, network)
    data = pipeline.encode_table(table, plan, Choice(), encode=encode_column)
    return Cases(data, None, _find_new_values(network, data, unmatched_cells), ranges)


def _find_new_values(
    network: Network, data: Dataset, unmatched_cells: Mapping[str, Mapping[int, str]]
) -> dict[str, NewValues]:
    """Combine `unmatched_cells` with the numbers beyond the extremes of each numeric variable."""
    new_values = {}
    for name in filter(data.labels.__contains__, network.variables):
        cells, has_number = dict(unmatched_cells.get(name, {})), np.zeros(len(data), bool)
        numbers = data.measurements.get(name)
        if (scale := network.scales.get(name)) and numbers is not None:
            has_number = is_number(numbers)
            rows = np.flatnonzero((numbers < scale.minimum) | (numbers > scale.maximum))
            cells = dict(zip(rows.tolist(), map(format_exact, numbers[rows]), strict=True)) | cells
        if cells:
            rows = np.array(sorted(cells))
            texts = tuple(cells[row] for row in rows.tolist())
            new_values[name] = NewValues(rows, texts, data.get_column(name)[rows], has_number[rows])
    return new_values
