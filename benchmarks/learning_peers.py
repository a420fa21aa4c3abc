"""R's bnlearn and pyAgrum on the same rows. Each runs in a subprocess and times only the call."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import pandas as pd

from bnapp.model.dataset import Dataset
from bnapp.model.graph import Arc

_BNLEARN_SCRIPT = """
suppressMessages(library(bnlearn))
d <- read.csv(commandArgs(TRUE)[1], colClasses = {classes}, check.names = FALSE, na.strings = "?")
cat(system.time(result <- suppressWarnings({call}))[["elapsed"]], "\\n")
if (inherits(result, "bn")) writeLines(paste(arcs(result)[, 1], arcs(result)[, 2]))
"""
_PYAGRUM_SCRIPT = """
import sys, time, pyagrum
learner = pyagrum.BNLearner(sys.argv[1])
learner.useGreedyHillClimbing().useScoreBIC().useNoPrior()
start = time.perf_counter()
result = learner.learnDAG()
print(time.perf_counter() - start)
for a, b in result.arcs():
    print(learner.nameFromId(a), learner.nameFromId(b))
"""


@dataclass(frozen=True)
class SearchRun:
    peer: str
    seconds: float
    arcs: list[Arc]


def run_bnlearn(data: Dataset | pd.DataFrame, call: str = "hc(d)") -> SearchRun | None:
    """Time the R expression `call` on the frame `d`. Return None if bnlearn is not installed.

    The float columns of a data frame stay numeric. Every other column is a factor.
    """
    if not has_bnlearn():
        return None
    frame = data.to_frame() if isinstance(data, Dataset) else data
    classes = ", ".join('"numeric"' if dtype.kind == "f" else '"factor"' for dtype in frame.dtypes)
    script = _BNLEARN_SCRIPT.format(call=call, classes=f"c({classes})")
    return _run_peer("bnlearn", ["Rscript", "-e", script], frame)


def run_pyagrum(data: Dataset, timeout: float | None = None) -> SearchRun | None:
    """Time plain hill climbing. Return None if it takes more than `timeout` seconds."""
    try:
        return _run_peer(
            "pyAgrum", [sys.executable, "-c", _PYAGRUM_SCRIPT], data.to_frame(), timeout
        )
    except subprocess.TimeoutExpired:
        return None


@cache
def has_bnlearn() -> bool:
    probe = ["Rscript", "-e", "library(bnlearn)"]
    return (
        bool(shutil.which("Rscript")) and not subprocess.run(probe, capture_output=True).returncode
    )


def _run_peer(
    peer: str, command: list[str], frame: pd.DataFrame, timeout: float | None = None
) -> SearchRun:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "rows.csv"
        frame.to_csv(path, index=False, na_rep="?")
        output = subprocess.check_output([*command, str(path)], text=True, timeout=timeout)
    seconds, *lines = output.splitlines()
    return SearchRun(peer, float(seconds), [(tail, head) for tail, head in map(str.split, lines)])
