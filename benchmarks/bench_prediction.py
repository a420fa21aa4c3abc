"""Scoring a file with a learned classifier, compared with pyAgrum's."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pyagrum.skbn import createBNClassifier
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import bnapp
from benchmarks.measure import BenchmarkRow, measure_seconds

_TRAINING_ROWS, _COLUMN_COUNT, _LABEL_COLUMN_COUNT = 5_000, 20, 5


def run_benchmarks() -> Iterator[BenchmarkRow]:
    frame = _simulate_table(_TRAINING_ROWS + 100_000)
    train_frame = frame[:_TRAINING_ROWS]
    network = bnapp.learn(train_frame, target="y")
    peer = createBNClassifier().fit(train_frame.drop(columns="y"), train_frame["y"])
    with TemporaryDirectory() as directory:
        for row_count in (10_000, 100_000):
            cases = frame[_TRAINING_ROWS:][:row_count]
            yield _measure_scoring(network, peer, cases, Path(directory) / "cases.csv")


def _simulate_table(row_count: int) -> pd.DataFrame:
    features, codes = make_classification(row_count, _COLUMN_COUNT, n_informative=8, random_state=0)
    frame = pd.DataFrame(features.round(3)).add_prefix("x")
    for name in frame.columns[:_LABEL_COLUMN_COUNT]:
        frame[name] = pd.qcut(frame[name], 4, labels=[*"abcd"]).astype(str)
    return frame.assign(y=np.array(["no", "yes"])[codes])


def _measure_scoring(
    network: bnapp.Network, peer: Any, cases: pd.DataFrame, path: Path
) -> BenchmarkRow:
    """Time both from the CSV file to the probabilities."""
    cases.drop(columns="y").to_csv(path, index=False)
    probabilities: dict[str, np.ndarray] = {}

    def score_with_bnapp() -> None:
        probabilities["bnapp"] = bnapp.score_cases(network, path, ["y"]).forecasts["y"].T

    def score_with_pyagrum() -> None:
        probabilities["pyAgrum"] = peer.predict_proba(pd.read_csv(path))

    seconds, peer_seconds = measure_seconds(score_with_bnapp), measure_seconds(score_with_pyagrum)
    loss, peer_loss = (log_loss(cases["y"], values) for values in probabilities.values())
    return BenchmarkRow(
        "Score a file",
        "Python",
        f"{len(cases):,} simulated rows, {_COLUMN_COUNT} mixed columns",
        seconds,
        f"pyAgrum's BNClassifier (log loss {peer_loss:.3f})",
        peer_seconds,
        f"log loss {loss:.3f}",
        "10×",
    )
