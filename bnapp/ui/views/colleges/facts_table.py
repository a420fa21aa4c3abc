"""The table of facts about a list of colleges."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from bnapp.college.model import CollegeModel
from bnapp.model.formatting import format_rounded_percent
from bnapp.ui.components import plain_table

type Formatter = Callable[[Any], str]

_format_dollars = "${:,.0f}".format


def render_facts(
    model: CollegeModel, frame: pd.DataFrame, **columns: tuple[str, Formatter]
) -> None:
    """Render the name, `columns` (each a heading and a formatter), and every reported fact."""
    period = "6 years from entry" if model.scorecard.kind == "thompson" else "4 years on"
    facts: dict[str, tuple[str, Formatter]] = {
        "net_price": ("Price a year, after aid", _format_dollars),
        "earnings": (f"Earnings, {period}", _format_dollars),
        "debt": ("Typical debt", _format_dollars),
        "completion": ("Graduate", format_rounded_percent),
        "admission_rate": ("Accepted", format_rounded_percent),
        "size": (model.size_unit.capitalize(), "{:,}".format),
        "state": ("State", str),
        "control": ("Type", str),
    }
    columns |= {name: facts[name] for name in facts if name in model.known_facts}
    cells = [[_format_cell(value, columns[name][1]) for value in frame[name]] for name in columns]
    headings = ["College", *(heading for heading, _ in columns.values())]
    rows = zip(frame.name, *cells, strict=True)
    plain_table.render_table(headings, rows, "Facts about each college")


def _format_cell(value: float | str, formatter: Formatter) -> str:
    return "not reported" if pd.isna(value) else formatter(value).replace("inf×", "only here")
