"""Alarms and their messages. benchmarks/bench_calibration.py measures the error rates."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import bnapp
from bnapp.examples.tables import DIABETES_MMHC
from bnapp.learning.independence_tests import _compute_null_mean, compute_g_statistics
from bnapp.learning.parameters import count_families
from bnapp.monitors import messages
from bnapp.monitors.messages import TABLE_MODES
from bnapp.monitors.null_distribution import sample_within_strata
from bnapp.monitors.order import Shuffled
from bnapp.monitors.overview import monitor_overview
from tests.oracles import make_random_network

DIABETES = bnapp.example_project("diabetes")
NET, DATA = DIABETES.network, DIABETES.data
ASIA = bnapp.example_network("asia")


def simulate_bernoulli(initial_rate, final_rate, seed):
    net = bnapp.Network({"x": ["no", "yes"]}, {}, {"x": [1 - initial_rate, initial_rate]})
    draws = np.random.default_rng(seed).random(1000) < np.repeat([initial_rate, final_rate], 500)
    return net, bnapp.Dataset({"x": ("no", "yes")}, draws[None].astype(np.int8))


def test_fair_coin_crosses_1_96_but_rarely_alarms():
    monitors = [bnapp.node_monitor(*simulate_bernoulli(0.5, 0.5, seed), "x") for seed in range(40)]
    assert sum((abs(monitor.z[20:]) > 1.96).any() for monitor in monitors) >= 36
    assert sum(monitor.alarm for monitor in monitors) <= 5


@pytest.mark.parametrize("tables", ["learned", "fixed"])
@pytest.mark.parametrize("shift", [(0.5, 0.7), (0.55, 0.35)])
def test_probability_shift_raises_alarm(shift, tables):
    monitors = [
        bnapp.node_monitor(*simulate_bernoulli(*shift, seed), "x", tables=tables)
        for seed in range(10)
    ]
    assert sum(monitor.alarm for monitor in monitors) >= 8
    monitor = next(monitor for monitor in monitors if monitor.alarm)
    table = monitor.table
    outside_masks = [
        (table[f"{prefix}z"] < table[f"{prefix}low"])
        | (table[f"{prefix}z"] > table[f"{prefix}high"])
        for prefix in ("", "surplus of yes: ")
    ]
    row = table.row[outside_masks[0] | outside_masks[1]].iloc[0]
    assert f"leave the band at row {row}" in messages.describe_monitor(monitor, monitor.band)


def test_drift_is_located_and_attributed_to_its_variable():
    drifted_network = NET.with_tables({"GLUC": [0.02, 0.98]})
    code_blocks = [bnapp.sample(NET, 1200, 1).codes, bnapp.sample(drifted_network, 800, 2).codes]
    overview = monitor_overview(NET, bnapp.Dataset(DATA.labels, np.hstack(code_blocks)))
    worst_row, *other_rows = overview.table[overview.table.alarm].itertuples()
    assert (worst_row.variable, worst_row.verdict) == ("GLUC", "drift")
    assert abs(worst_row.from_row - 1200) < 40
    assert "GLUC = high rises from" in worst_row.message
    assert other_rows and all("follows from the fault at GLUC" in row.message for row in other_rows)


def test_overview_passes_hc_and_reports_missing_arc_of_mmhc():
    assert not monitor_overview(NET, DATA).alarm
    overview = monitor_overview(bnapp.fit(DATA, DIABETES_MMHC), DATA)
    assert overview.arcs_to_try[0] == ("INS", "TRIC")
    assert "Try the arc INS → TRIC" in overview.table.message[0]


def test_removed_alarm_arc_is_found_from_weighted_rows():
    alarm = bnapp.example_network("alarm")
    data = bnapp.sample(alarm, 5000)
    net = bnapp.fit(data, [arc for arc in alarm.arcs if arc != ("HR", "CO")])
    unique_codes, weights = np.unique(data.codes, axis=1, return_counts=True)
    overview = monitor_overview(
        net, bnapp.Dataset(data.labels, unique_codes, weights.astype(float))
    )
    assert overview.arcs_to_try == [("HR", "CO")]


@pytest.mark.parametrize("tables", ["fixed", "updated"])
def test_wrong_table_is_reported_only_with_network_tables(tables):
    data = bnapp.sample(ASIA.with_tables({"smoke": [0.35, 0.65]}), 1000)
    verdict = monitor_overview(ASIA, data, tables=tables).table.iloc[0]
    assert (verdict.variable, verdict.verdict) == ("smoke", "wrong probabilities")
    assert "smoke = no is 50% in its table" in verdict.message
    assert not monitor_overview(ASIA, data).alarm


@pytest.mark.parametrize("missing_variable", [None, "tub"])
def test_impossible_row_is_reported(missing_variable):
    frame = bnapp.sample(ASIA, 200).to_frame()
    frame.loc[41, ["lung", "either"]] = ["yes", "no"]
    if missing_variable:
        frame.loc[41, missing_variable] = None
    overview = monitor_overview(ASIA, frame, tables="fixed")
    assert "rules out the value of either in row 42" in overview.sentence
    monitor = bnapp.node_monitor(ASIA, frame, "either", "conditional", tables="fixed")
    assert monitor.alarm and list(monitor.impossible) == [42]
    assert not np.isinf(monitor.z).any()


def test_ordering_by_model_variable_raises_no_alarm():
    data = bnapp.sample(NET, 1000, 0)
    assert not monitor_overview(NET, data, order_by="DIAB").alarm
    assert not bnapp.node_monitor(NET, data, "GLUC", order_by="DIAB").alarm
    sorted_data = data.select_rows(data.get_column("DIAB").argsort(kind="stable"))
    assert monitor_overview(NET, sorted_data).alarm
    assert not monitor_overview(NET, sorted_data, order_by=Shuffled(0)).alarm


def test_unobserved_variable_gets_no_data_verdict():
    data = bnapp.sample(ASIA, 300).select([name for name in ASIA.variables if name != "either"])
    overview = monitor_overview(ASIA, data, tables="fixed")
    assert list(overview.table.iloc[-1][["variable", "verdict"]]) == ["either", "no data"]
    assert "no values of either" in messages.describe_rows(overview.trial)


@pytest.mark.parametrize("tables", TABLE_MODES)
@pytest.mark.parametrize("row_count", [1, 2, 40])
def test_small_incomplete_data_raises_no_alarm(row_count, tables):
    net = make_random_network(row_count, zero_proportion=0.2)
    data = bnapp.sample(net, row_count)
    codes = data.codes.copy()
    codes[:, 1:][np.random.default_rng(0).random(codes[:, 1:].shape) < 0.3] = -1
    data = replace(data, codes=codes)
    assert not monitor_overview(net, data, tables=tables).alarm
    band = bnapp.node_monitor(net, data, "v0", "conditional", tables=tables).band
    assert (band.low <= band.high).all()


def test_stratified_sample_preserves_family_counts_of_tree():
    tree = bnapp.fit(DATA, [("GLUC", "INS"), ("INS", "TRIC"), ("GLUC", "DIAB")], prior=0)
    incomplete_masks = dict.fromkeys(tree.variables, np.zeros(392, bool))
    codes = sample_within_strata(tree, incomplete_masks, 2, np.random.default_rng(0))
    assert (codes[:, :392] != codes[:, 392:]).any()
    for block in np.hsplit(codes, 2):
        counts = count_families(bnapp.Dataset(DATA.labels, block), tree.graph)
        for name, table in count_families(DATA, tree.graph).items():
            assert (counts[name] == table).all()


def test_g_statistic_matches_scipy_and_null_mean_matches_enumeration():
    from scipy.stats import chi2_contingency

    joint = np.random.default_rng(0).integers(1, 30, (2, 3, 6)).astype(float)
    statistics, dof = compute_g_statistics(joint, np.array([2, 4]))
    for candidate, block in enumerate([joint[:, :, :2], joint[:, :, 2:]]):
        tests = [chi2_contingency(table, False, "log-likelihood") for table in block]
        assert statistics[candidate] == pytest.approx(sum(test.statistic for test in tests))
        assert dof[candidate] == sum(test.dof for test in tests)
    tables = [
        np.histogram2d([0, 0, 0, 1, 1, 2], order, 3)[0][None]
        for order in set(itertools.permutations([0, 0, 0, 0, 1, 2]))
    ]
    mean = np.mean([compute_g_statistics(table, np.array([3]))[0] for table in tables])
    assert _compute_null_mean(tables[0]) == pytest.approx(mean)
