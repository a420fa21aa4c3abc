"""The `evaluate` command."""

import sys
from pathlib import Path
from typing import Any

from click import argument, command, option

import bnapp
from bnapp.cli.arguments import PATH, Values, add_reader_options, load_model
from bnapp.cli.console import open_progress_bar, print_notes
from bnapp.model.errors import InputError
from bnapp.model.progress import scale_progress


@command("evaluate")
@argument("data", type=PATH)
@option("--target", "-t", required=True, help="The column to predict.")
@option("--folds", default=5)
@option("--order-by", help="A date or number column: hold out its last cases instead of folds.")
@option("--test-fraction", default=0.25, help="With --order-by, the proportion to hold out.")
@option("--state", help="The positive class. By default, a label such as 'yes', or the rarest.")
@option("--model", type=PATH, help="A network to compare with, refitted in each fold.")
@option("--seed", default=0)
@option("--importance", is_flag=True, help="Print the importance of each column instead.")
@add_reader_options
def evaluate_target(
    data: Path,
    target: str,
    folds: int,
    order_by: str | None,
    test_fraction: float,
    state: str | None,
    model: Path | None,
    seed: int,
    importance: bool,
    omit: Values,
    **read_options: Any,
) -> None:
    """Print how well one column of a table is predicted in held-out rows, as CSV."""
    network = None if model is None else load_model(model).network
    if model is not None and network is None:
        raise InputError(f"--model {model} contains no network. Learn or draw one.")
    from bnapp.formats.csv_export import frame_to_csv
    from bnapp.prediction.leaks import find_leaks

    with open_progress_bar() as progress:
        read_progress = scale_progress(progress, 0, 0.1)
        dataset = bnapp.read_data(data, measure_all=True, progress=read_progress, **read_options)
        evaluation = bnapp.evaluate_predictions(
            dataset,
            target,
            folds,
            seed,
            order_by=order_by,
            test_fraction=test_fraction,
            omit=omit,
            state=state,
            network=network,
            progress=scale_progress(progress, 0.1, 1),
        )
        table = (bnapp.rank_predictors(evaluation) if importance else evaluation).table
    if recipe := dataset.recipe:
        unused_rules = [rule for rule in recipe.rules if not rule.is_variable]
        print_notes(*recipe.notes, *(f"{rule.column}: {rule.note}" for rule in unused_rules))
    print_notes(evaluation.design, *evaluation.notes, evaluation.sentence)
    print_notes(*(leak.sentence for leak in find_leaks(evaluation.data, target)))
    sys.stdout.buffer.write(frame_to_csv(table, include_bom=False))
