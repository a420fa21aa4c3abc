"""The `learn` command."""

from pathlib import Path
from typing import Any

from click import argument, command, option

import bnapp
from bnapp.cli.arguments import OUTPUT_OPTION, PATH, add_reader_options, split_pair
from bnapp.cli.console import open_progress_bar, print_notes
from bnapp.model.formatting import format_count
from bnapp.model.progress import scale_progress

_READ_OPTIONS = ("bins", "as_labels", "weight", "header", "separator", "sheet", "encoding")


@command("learn")
@argument("data", type=PATH)
@OUTPUT_OPTION
@option("--method", default="hill-climbing", help="Or mmhc, pc, ges, chow-liu, naive-bayes, tan.")
@option("--score", default="bic", help="Or bdeu.")
@option("--prior", default=1.0, help="Pseudo-counts per table row; 0 is maximum likelihood.")
@option("--seed", default=0)
@option("--target", help="A column to predict from the others.")
@option("--group", help="The root of naive Bayes or TAN.")
@option("--max-parents", type=int)
@option("--require", multiple=True, help="An arc, as 'a->b'.")
@option("--forbid", multiple=True, help="An arc, as 'a->b'.")
@option("--tier", multiple=True, help="Columns, as 'a,b'. Earliest tier first.")
@option("--bins", type=int, help="For each numeric column. By default, as fine as the data allows.")
@option("--as-labels", is_flag=True, help="Use the bins as categories, and not the numbers.")
@add_reader_options
@option("--with-data", is_flag=True, help="Keep the rows in a project file.")
def learn_network(data: Path, output: Path, with_data: bool, **options: Any) -> None:
    """Learn a network from a CSV, TSV, Excel or Parquet file, which may be compressed."""
    from bnapp.project.exports import get_export_format, write_export

    get_export_format(output)  # Reject an unknown suffix before the search runs.
    read_options = {name: options.pop(name) for name in _READ_OPTIONS}
    read_options["columns"] = dict.fromkeys(options.pop("omit"), "omit")
    options["required"] = [split_pair(arc, "->") for arc in options.pop("require")]
    options["forbidden"] = [split_pair(arc, "->") for arc in options.pop("forbid")]
    options["tiers"] = [list(map(str.strip, tier.split(","))) for tier in options.pop("tier")]
    with open_progress_bar() as progress:
        dataset = bnapp.read_data(data, progress=scale_progress(progress, 0, 0.4), **read_options)
        network = bnapp.learn(dataset, progress=scale_progress(progress, 0.4, 1), **options)
    if recipe := dataset.recipe:
        print_notes(*recipe.notes, *(f"{rule.column}: {rule.note}" for rule in recipe.rules))
    settings = {"prior": options["prior"]}
    project = bnapp.Project(data.stem, network, dataset, data.name, learned=True, settings=settings)
    print_notes(*write_export(project, output, with_data))
    case_count_text = format_count(round(dataset.case_count), "case")
    print_notes(f"Learned {format_count(len(network.arcs), 'arc')} from {case_count_text}.")
