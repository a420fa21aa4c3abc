"""The `query` command."""

import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from click import argument, command, option

import bnapp
from bnapp.cli.arguments import MODEL_ARGUMENT, PATH, Values, load_model
from bnapp.cli.console import open_progress_bar, print_notes
from bnapp.model.errors import InputError

if TYPE_CHECKING:
    from bnapp.inference.queries import Posteriors


@command("query")
@MODEL_ARGUMENT
@argument("variables", nargs=-1)
@option("--given", "-g", multiple=True, help="A finding, as 'name=state' or 'name=number'.")
@option("--do", multiple=True, help="An intervention, in the same form.")
@option("--explain", is_flag=True, help="List the best explanations instead.")
@option("--cases", type=PATH, help="Score each row of this table instead.")
def run_query(
    model: Path, variables: Values, given: Values, do: Values, explain: bool, cases: Path | None
) -> None:
    """Print the posterior probabilities of some variables, or of all, as CSV.

    A numeric variable has a row per range, with its mean and 90% range (low, high).
    """
    network, targets = load_model(model).network, variables or None
    from bnapp.formats.csv_export import format_collection, frame_to_csv, rows_to_csv

    if network is None:
        raise InputError(f"MODEL {model} contains no network. Learn or draw one.")
    findings, interventions = _parse_findings(network, given), _parse_findings(network, do)
    if cases is not None:
        if findings or interventions or explain:
            raise InputError("--cases cannot be combined with --given, --do or --explain.")
        with open_progress_bar() as progress:
            table = bnapp.score_cases(network, cases, targets, progress).table
        content = frame_to_csv(table, include_bom=False)
    elif explain:
        from bnapp.explanation.result import tabulate_explanations

        result = bnapp.explain(network, findings, targets, do=interventions)
        print_notes(result.sentence)
        explanation_rows = tabulate_explanations(result.rows)
        content = rows_to_csv(map(format_collection, row) for row in explanation_rows)
    else:
        from bnapp.inference.messages import list_query_notes

        marginals = bnapp.posteriors(network, findings, interventions)
        content = rows_to_csv(_tabulate_marginals(marginals, targets or network.variables))
        print_notes(*list_query_notes(marginals, findings, interventions))
    sys.stdout.buffer.write(content)


def _tabulate_marginals(marginals: Posteriors, names: Values) -> Iterator[tuple[object, ...]]:
    """Yield the header and the rows. Only a numeric variable in `names` adds summary columns."""
    from bnapp.model.evidence import list_ranges

    network = marginals.network
    fields = () if network.scales.keys().isdisjoint(names) else ("mean", "low", "high")
    yield "variable", "state", "probability", *fields
    for name in names:
        summary = marginals.summarise(name) if name in network.scales else None
        values, distribution = [getattr(summary, field, "") for field in fields], marginals[name]
        for item in list_ranges(network, name):
            yield name, item.label, distribution[item.label], *values


def _parse_findings(network: bnapp.Network, texts: Values) -> dict[str, str | float]:
    from bnapp.model.finding_text import split_finding

    findings: dict[str, str | float] = {}
    for name, text in (split_finding(network, text) for text in texts):
        if findings.setdefault(name, value := _parse_value(network, name, text)) != value:
            raise InputError(
                f"{name!r} is given as both {findings[name]!r} and {value!r}. Keep one."
            )
    return findings


def _parse_value(network: bnapp.Network, name: str, text: str) -> str | float:
    """Return a state or a number. Other text is encoded by the recipe, e.g. a date as its year."""
    from bnapp.model.evidence import normalise_value

    if network.recipe and name not in network.scales and text not in network.states(name):
        import pandas as pd

        with suppress(InputError):
            state = bnapp.read_data(pd.DataFrame({name: [text]}), like=network).to_frame()[name][0]
            text = text if pd.isna(state) else state
    return normalise_value(network, name, text)
