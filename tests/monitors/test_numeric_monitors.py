"""The monitors on networks with regressions, against simulations whose model is known."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from scipy.stats import norm

import bnapp
from bnapp.monitors.messages import TABLE_MODES
from tests.inference.numeric_networks import build_logistic, build_network, build_normal


@pytest.fixture(scope="module")
def network():
    """`x` confounds `y` and `z` so strongly that its two ranges leave them dependent."""
    regressions = {"x": build_normal(0, 1), "y": build_normal(0, 0.5, x=1)}
    return build_network(regressions | {"z": build_logistic(0, x=3)})


@pytest.fixture(scope="module")
def data(network):
    return bnapp.sample(network, 3_000, seed=1)


@pytest.mark.parametrize(
    ("tables", "order_by"),
    [*((tables, None) for tables in TABLE_MODES), ("learned", "x"), ("fixed", "x")],
)
def test_correct_model_raises_no_alarm(network, data, tables, order_by):
    overview = bnapp.monitor_overview(network, data, tables=tables, order_by=order_by)
    assert not overview.alarm, overview.sentence


def test_rows_sorted_by_numeric_parent_stay_inside_band(network, data):
    assert not bnapp.node_monitor(network, data, "y", order_by="x").alarm


@pytest.mark.parametrize("tables", ["learned", "fixed", "updated"])
def test_marginal_monitor_of_correct_model_raises_no_alarm(network, data, tables):
    monitor = bnapp.node_monitor(network, data.select_rows(slice(500)), "y", tables=tables)
    assert not monitor.alarm and set(monitor.table["state"]) == {"low", "high"}


def test_same_arcs_on_ranges_alone_raise_alarm(network, data):
    frame = pd.DataFrame({**data.measurements, "z": data.to_frame()["z"]})
    ranges = bnapp.read_data(frame, columns={name: {"as_labels": True} for name in "xy"})
    assert bnapp.monitor_overview(bnapp.fit(ranges, network), ranges).alarm


@pytest.mark.parametrize("tables", ["learned", "fixed"])
def test_drift_is_reported_in_readable_ranges(network, tables):
    rows = bnapp.simulated_rows(network, drift=True)
    verdict = bnapp.monitor_overview(network, rows, tables=tables).verdicts["x"]
    assert verdict.verdict == "drift" and verdict.faults[0].row == pytest.approx(500, abs=60)
    assert "x = low" in verdict.message or "x = high" in verdict.message
    assert bnapp.node_monitor(network, rows, "x", tables=tables).alarm


def test_comparison_rejects_false_arc_and_keeps_true_ones(network, data):
    comparison = bnapp.compare_structures(network, [*network.arcs, ("z", "y")], data)
    assert 0 < comparison.log_bayes_factor < 20 and "BIC" in comparison.sentence()
    comparison = bnapp.compare_structures(network, [("x", "z")], data)
    # The arc x -> y has a mutual information of log(1.25 / 0.25) / 2 per row.
    checkpoints, values = comparison.running
    assert values == pytest.approx(checkpoints * np.log(5) / 2, rel=0.15) and len(values) == 8


def test_fixed_forecasts_use_regressions_on_values(network, data):
    x, y, is_yes = data.measurements["x"], data.measurements["y"], data.get_column("z") == 1
    x_cut, y_cut = (network.scales[name].cuts[14] for name in "xy")
    surprises = {
        "x": -norm.logcdf(np.where(x < x_cut, x_cut, -x_cut)),
        "y": -norm.logcdf(np.where(y < y_cut, 1, -1) * (y_cut - x) / 0.5),
        "z": -np.log(expit(np.where(is_yes, 3, -3) * x)),
    }
    scores = bnapp.global_monitor(network, data, tables="fixed").scores
    assert scores == pytest.approx({name: values.sum() for name, values in surprises.items()})
    row_scores = bnapp.row_monitor(network, data, tables="fixed")
    assert row_scores.values == pytest.approx(sum(surprises.values()))
    monitor = bnapp.node_monitor(network, data, "z", "conditional", tables="fixed")
    assert monitor.sums[0, 0] == pytest.approx(surprises["z"])
    monitor = bnapp.node_monitor(
        network, data, "z", "parent-child", parents={"x": 2}, tables="fixed"
    )
    assert monitor.parents == {"x": "high"}
    assert monitor.sums[0, 0] == pytest.approx(surprises["z"][x >= x_cut])


def test_fixed_model_with_wrong_slope_raises_alarm(network, data):
    arguments = network.to_arguments()
    arguments["regressions"]["z"] = build_logistic(0, x=2)
    overview = bnapp.monitor_overview(bnapp.Network(**arguments), data, tables="fixed")
    assert overview.faults[0].variable == "z" and overview.faults[0].kind == "wrong probabilities"


@pytest.mark.parametrize("tables", ["learned", "fixed"])
def test_regression_too_large_for_table_is_monitored_with_missing_values(tables):
    names = [f"x{index}" for index in range(10)]
    regressions = {name: build_normal(0, 1) for name in names}
    slopes = dict(zip(names, np.linspace(0.1, 1.5, 10), strict=True))
    network = build_network(regressions | {"y": build_logistic(0, **slopes)}, bin_count=8)
    data = bnapp.sample(network, 500, seed=0)
    is_missing = np.random.default_rng(0).random(data.codes.shape) < 0.02
    data = replace(data, codes=np.where(is_missing, -1, data.codes))
    overview = bnapp.monitor_overview(network, data, tables=tables)
    assert not network.can_compile("y") and not overview.alarm
    assert "x9" in overview.trial.network.parents("y")
    sentence = bnapp.global_monitor(network, data, tables=tables).sentence
    assert ("Only the strongest parents forecast y" in sentence) == (tables == "learned")
    assert np.isfinite(bnapp.row_monitor(network, data, tables=tables).values).all()
