"""A table as plain HTML.

Its text wraps on a phone, and it renders in half the time of Streamlit's data grid.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path
from string.templatelib import Template

import streamlit as st

from bnapp.model.formatting import format_template

type Cell = str | list[float]
"""Plain text, or the bar heights of a small histogram."""

MAX_ROWS_WITHOUT_SCROLLING = 20

_NUMBER = re.compile(r"[-+$]?[\d,.]+(e[-+]\d+)?[%×]?")
# A column with longer text gets a minimum width, or a phone would wrap it to many lines.
_MAX_SHORT_TEXT_LENGTH = 24
_STYLE = f"<style>{Path(__file__).with_suffix('.css').read_text('utf-8')}</style>"


def render_table(headings: Iterable[str], rows: Iterable[Sequence[Cell]], alt: str) -> None:
    """Render `rows`, with the first cell as the row header and numeric columns right-aligned."""
    rows, columns = list(rows), []
    for index, heading in enumerate(headings):
        texts = [cell for row in rows if isinstance(cell := row[index], str)]
        css_class = " class=long-text" * any(len(text) > _MAX_SHORT_TEXT_LENGTH for text in texts)
        if index and any(map(_NUMBER.fullmatch, texts)):
            css_class = " class=number"
        start_tag, end_tag = (f"<td{css_class}>", "</td>") if index else ("<th scope=row>", "</th>")
        cells = [start_tag + _format_cell(row[index]) + end_tag for row in rows]
        columns.append([_to_html(t"<th scope=col{css_class}>{heading}</th>"), *cells])
    head, *body = (f"<tr>{''.join(cells)}</tr>" for cells in zip(*columns, strict=True))
    classes = "plain scrolling" if len(rows) > MAX_ROWS_WITHOUT_SCROLLING else "plain"
    region = _to_html(t'<div class="{classes}" tabindex=0 role=region aria-label="{alt}">')
    hint = "<div class=scroll-hint aria-hidden=true>Scroll sideways for more columns →</div>"
    table = f"<table><thead>{head}</thead><tbody>{''.join(body)}</tbody></table>"
    st.html(f"{_STYLE}{region}{hint}{table}</div>")


def _format_cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    max_height = max(cell, default=0) or 1
    bars = "".join(f'<i style="height:{height / max_height:.0%}"></i>' for height in cell)
    return f"<div class=histogram aria-hidden=true>{bars}</div>"


def _to_html(template: Template) -> str:
    return format_template(template, escape)
