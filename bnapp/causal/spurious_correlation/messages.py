"""The sentences of the spurious-correlation analysis, as plain text."""

from typing import TYPE_CHECKING

from bnapp.model.formatting import format_percent

if TYPE_CHECKING:
    from bnapp.causal.spurious_correlation.correlation import SeriesCorrelation, SimulatedSearch


def describe_correlation(result: SeriesCorrelation) -> str:
    x_name, y_name = result.table.columns
    subject = "The yearly changes in " * result.differenced + f"“{x_name}” and “{y_name}”"
    return f"{subject} have a correlation of {result.r:.2f} over {len(result.places)} years."


def describe_search(search: SimulatedSearch) -> str:
    subject = f"The best of {search.series:,}" if search.series > 1 else "A single"
    count_text = f"{round(search.share * len(search.best)):,} of {len(search.best):,} searches"
    predicate = f"matches that or beats it in {count_text} ({format_percent(search.share)})"
    return f"{subject} simulated, unrelated series {predicate}."


def describe_best_series(search: SimulatedSearch) -> str:
    return f"This series is random numbers. Its correlation is {search.best[0]:.2f}."
