"""Row order: by date, in sorted files, and for weighted rows, which have none."""

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.monitors.global_score import compare_structures
from bnapp.monitors.messages import describe_rows
from bnapp.monitors.node import z_paths
from bnapp.monitors.order import Shuffled, find_sort_variable, natural_order
from bnapp.monitors.overview import monitor_overview
from bnapp.monitors.row_scores import row_monitor

DAYS = np.datetime64("2024-01-01") + np.arange(600).astype("timedelta64[D]")


def make_frame(**columns):
    busy_labels = np.random.default_rng(0).choice(["no", "yes"], len(DAYS))
    return pd.DataFrame({"busy": busy_labels, **columns})


def test_natural_order_prefers_complete_date_then_sorted_number_then_shuffle():
    def get_order(frame):
        return natural_order(bnapp.read_data(frame))

    shuffled_days = np.random.default_rng(0).permutation(DAYS)
    sparse_days = pd.Series(DAYS).where(np.arange(600) % 3 == 0)
    assert get_order(make_frame()) is None
    assert get_order(make_frame(closed=sparse_days)) is None
    assert get_order(make_frame(closed=sparse_days, born=shuffled_days)) == "born"
    assert get_order(make_frame(born=shuffled_days, seen=DAYS[::-1])) == "seen"
    assert get_order(make_frame(week=np.arange(600) // 7)) == "week"
    assert get_order(make_frame().sort_values("busy")) == Shuffled()


@pytest.mark.parametrize("codes", [[0, 0, 1, 1], [0] * 99 + [1], [0] * 100, [0, 1, 0] * 30])
def test_find_sort_variable_ignores_coincidental_runs(codes):
    assert (
        find_sort_variable(bnapp.Dataset({"x": ("a", "b", "c")}, np.array([codes], np.int8)))
        is None
    )


def test_overview_reports_sorted_file_instead_of_drift():
    titanic = bnapp.example_project("titanic")
    overview = monitor_overview(titanic.network, titanic.data)
    assert overview.sentence.startswith("The rows are sorted by class")
    assert "This is drift" not in overview.table.message[0]


def test_ordering_by_weekday_binned_date_raises_no_alarm():
    is_weekend = pd.DatetimeIndex(DAYS).day_of_week >= 5
    is_busy = np.random.default_rng(1).random(600) < np.where(is_weekend, 0.8, 0.2)
    frame = pd.DataFrame({"day": DAYS, "busy": is_busy})
    data = bnapp.read_data(frame, columns={"day": {"period": "weekday"}})
    net = bnapp.fit(data, [("day", "busy")])
    overview = monitor_overview(net, data, order_by="day")
    assert not overview.alarm and "already lets busy vary with day" in describe_rows(overview.trial)
    assert not bnapp.node_monitor(net, data, "busy", order_by="day").alarm


def test_drift_is_located_by_date_in_unordered_file():
    frame = make_frame(day=DAYS)
    frame.loc[400:, "busy"] = "yes"
    net = bnapp.fit(frame[["busy"]], [])
    sentence = monitor_overview(net, frame.sample(frac=1, random_state=0), order_by="day").sentence
    date = sentence.removeprefix("busy changes its behaviour from about day = ")[:10]
    assert DAYS[390] < np.datetime64(date) < DAYS[410]


def test_row_surprise_conditions_on_ordering_variable():
    data = bnapp.read_data(make_frame(day=DAYS))
    result = row_monitor(bnapp.fit(data, []), data, order_by="day", alpha=2)
    monitor = bnapp.node_monitor(bnapp.fit(data, []), data, "busy", alpha=2)
    assert result.values == pytest.approx(monitor.sums[0, 0])
    assert set(result.table.least_expected) == {"busy"}


def test_sequential_monitors_reject_aggregated_rows(tmp_path, monkeypatch):
    """Above its size limit, DuckDB aggregates the rows, as Spark always does."""
    monkeypatch.setattr("bnapp.backends.streaming.MAX_CODES", 100)
    frame = make_frame(open=np.random.default_rng(1).choice(["early", "late"], 600))
    frame.to_csv(tmp_path / "shop.csv", index=False)
    data = bnapp.read_data(tmp_path / "shop.csv", stream=True)
    net = bnapp.fit(data, [("open", "busy")])
    checks = {
        "The marginal monitor": lambda: bnapp.node_monitor(net, data, "busy"),
        "A Z path": lambda: z_paths(net, data),
        "The surprise of each row": lambda: row_monitor(net, data),
        "The running Bayes factor": lambda: compare_structures(net, [], data).running,
    }
    for name, check in checks.items():
        with pytest.raises(bnapp.InputError, match=f"{name} needs the cases in order.*Spark"):
            check()
    assert "Drift is not checked" in monitor_overview(net, data).sentence
    expected = bnapp.global_monitor(net, frame).total
    assert bnapp.global_monitor(net, data).total == pytest.approx(expected)
