"""The monitors' values, against the published ones and against a naive refit for each row."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.charts.monitors import downsample_indices
from bnapp.examples.tables import DIABETES_MMHC
from bnapp.monitors import prequential
from bnapp.monitors.global_score import compare_structures
from bnapp.monitors.messages import TABLE_MODES
from bnapp.monitors.node import z_paths
from bnapp.monitors.order import Shuffled
from bnapp.monitors.row_scores import row_monitor
from tests.oracles import compute_marginal, enumerate_joint, get_shared_path, make_random_network

DIABETES = bnapp.example_project("diabetes")
NET, DATA = DIABETES.network, DIABETES.data
NAMES = ["PREG", "GLUC", "PRES", "TRIC", "INS", "MASS", "PED", "AGE", "DIAB"]
HC = [236.2658, 274.3482, 250.0871, 267.1841, 219.8782, 231.8470, 272.6041, 246.5046, 214.0108]
MMHC = [236.2658, 274.3482, 250.0871, 274.1497, 219.8782, 231.8470, 274.4754, 250.7684, 214.4055]


def approximate_published_values(values):
    return pytest.approx(values, abs=6e-5)


def test_global_scores_match_published_values():
    for net, scores, total in [
        (NET, HC, 2212.7299),
        (bnapp.fit(DATA, DIABETES_MMHC), MMHC, 2226.2253),
    ]:
        result = bnapp.global_monitor(net, DATA)
        assert list(
            result.table.set_index("variable").score[NAMES]
        ) == approximate_published_values(scores)
        assert result.total == approximate_published_values(total)


def test_global_score_from_published_file_matches():
    result = bnapp.global_monitor(NET, get_shared_path("tables/diabetes.csv"), alpha=2)
    assert result.total == approximate_published_values(2212.7299)


def test_bayes_factor_and_running_value_match_published_values():
    comparison = compare_structures(NET, DIABETES_MMHC, DATA)
    assert comparison.log_bayes_factor == approximate_published_values(13.4954)
    assert comparison.log_bayes_factors["TRIC"] == pytest.approx(274.1497 - 267.1841, abs=2e-4)
    assert "this model over the rival is decisive" in comparison.sentence()
    checkpoints, running_values = comparison.running
    candidate_network = bnapp.fit(DATA, DIABETES_MMHC)
    for row_count in (1, 57, 392):
        score, candidate_score = (
            bnapp.global_monitor(network, DATA.select_rows(slice(row_count))).total
            for network in (NET, candidate_network)
        )
        assert (checkpoints[row_count - 1], running_values[row_count - 1]) == pytest.approx(
            (row_count, candidate_score - score)
        )


@pytest.mark.parametrize(
    ("name", "kind", "tables", "values"),
    [
        ("PED", "marginal", "learned", [1.5052, 1.4673, 1.9704, 2.3429, 2.4279, 2.5708]),
        ("DIAB", "marginal", "learned", [0.2365, 0.0403, 0.8992, -0.4803, -1.6275, -1.4039]),
        ("PREG", "conditional", "learned", [1.9794, 0.1905, -0.8365, -0.5081, 0.4396, 0.7474]),
        ("PED", "marginal", "in-sample", [-0.2153, -1.3447, -0.7278, -0.7612, -0.891, -0.915]),
        ("DIAB", "marginal", "in-sample", [-0.1353, -0.68, 0.0355, -1.073, -2.0208, -1.7602]),
        ("PREG", "conditional", "in-sample", [-0.8135, -2.0269, -2.2917, -1.5193, -0.4675, -0.083]),
    ],
)
def test_z_path_matches_published_values(name, kind, tables, values):
    z = bnapp.node_monitor(NET, DATA, name, kind=kind, alpha=2, tables=tables).z
    assert math.isnan(z[0])
    assert z[[9, 49, 99, 199, 299, 391]] == approximate_published_values(values)


def test_parent_child_monitor_matches_published_values():
    monitor = bnapp.node_monitor(NET, DATA, "PREG", "parent-child", parents={"AGE": "low"})
    assert list(monitor.rows) == list(np.flatnonzero(DATA.to_frame().AGE == "low") + 1)
    assert len(monitor.z) == 189
    assert monitor.z[[9, 49, 99, 188]] == approximate_published_values(
        [1.9563, 2.5928, 0.9836, 1.2628]
    )


def mask_values(data, proportion, seed=0):
    mask = np.random.default_rng(seed).random(data.codes.shape) < proportion
    return replace(data, codes=np.where(mask, -1, data.codes).astype(data.codes.dtype))


def refit_tables(net, data, rows, tables, alpha):
    """Return the tables after `rows`, counting one row at a time."""
    fitted_tables = {}
    for name in net.variables:
        table = net.table(name)
        priors = {"learned": np.full(table.shape, alpha / table.shape[-1]), "in-sample": table * 0}
        counts = priors.get(tables, alpha * table)
        for row in rows if tables != "fixed" else ():
            cell = tuple(data.get_column(v)[row] for v in net.get_family(name))
            if -1 not in cell:
                counts[cell] += 1
        counts += counts.sum(axis=-1, keepdims=True) == 0
        fitted_tables[name] = counts / counts.sum(axis=-1, keepdims=True)
    return fitted_tables


def get_findings(data, row):
    return {
        v: data.states(v)[k]
        for v, k in zip(data.variables, data.codes[:, row], strict=True)
        if k >= 0
    }


def compute_naive_z(net, data, kind, tables, score, alpha):
    totals, path = np.zeros((len(net.variables), 2)), []
    for row in range(len(data)):
        fitted_tables = refit_tables(net, data, range(row + (tables == "in-sample")), tables, alpha)
        for cumulative_moments, name in zip(totals, net.variables, strict=True):
            evidence = get_findings(data, row)
            if evidence.pop(name, None) is None:
                continue
            forecast = compute_marginal(
                net,
                enumerate_joint(
                    net, evidence if kind == "conditional" else {}, tables=fitted_tables
                ),
                [name],
            )
            if tables == "in-sample" and not forecast.all():
                continue
            forecast = forecast / forecast.sum()
            loss = -np.log(np.where(forecast > 0, forecast, 1))
            if score == "brier":
                loss = ((forecast - np.eye(len(forecast))) ** 2).sum(axis=1)
            cumulative_moments += (
                loss[data.get_column(name)[row]] - forecast @ loss,
                forecast @ loss**2 - (forecast @ loss) ** 2,
            )
        path.append(
            [
                excess / math.sqrt(variance) if variance > 1e-13 else np.nan
                for excess, variance in totals
            ]
        )
    return np.array(path)


@pytest.mark.parametrize("kind", ["marginal", "conditional"])
@pytest.mark.parametrize("tables", TABLE_MODES)
@pytest.mark.parametrize("seed", range(4))
def test_z_paths_match_naive_refit(seed, tables, kind, monkeypatch):
    monkeypatch.setattr(prequential, "BATCH_ROWS", 7)
    net = make_random_network(seed, variable_count=5, zero_proportion=0.15)
    data = mask_values(bnapp.sample(net, 25, seed), 0.15 * (seed % 2))
    options = {"alpha": 1.5, "tables": tables, "score": "brier" if seed > 1 else "log"}
    expected = compute_naive_z(net, data, kind, **options)
    assert np.isfinite(expected).any()
    np.testing.assert_allclose(z_paths(net, data, kind, **options), expected, atol=1e-6)
    for name, path in zip(net.variables, expected.T, strict=True):
        z = bnapp.node_monitor(net, data, name, kind, **options).z
        np.testing.assert_allclose(z, path, atol=1e-6)


@pytest.mark.parametrize("tables", ["learned", "updated", "fixed"])
def test_surprise_and_influence_match_definitions(tables):
    net = make_random_network(3, variable_count=5)
    complete_data = bnapp.sample(net, 30)
    data, options = mask_values(complete_data, 0.15), {"alpha": 3, "tables": tables}
    probabilities = [
        enumerate_joint(
            net, get_findings(data, row), tables=refit_tables(net, data, range(row), tables, 3)
        ).sum()
        for row in range(30)
    ]
    assert row_monitor(net, data, **options).values == pytest.approx(-np.log(probabilities))
    total = bnapp.global_monitor(net, complete_data, **options).total
    assert row_monitor(net, complete_data, **options).values.sum() == pytest.approx(total)
    scores = [
        bnapp.global_monitor(net, data.select_rows(np.arange(30) != row), **options).total
        for row in range(-1, 30)
    ]
    influence = row_monitor(net, data, "influence", **options)
    assert influence.values == pytest.approx(scores[0] - np.array(scores[1:]))
    assert influence.table.influence.is_monotonic_decreasing


def test_conditional_forecast_with_1200_children_does_not_underflow():
    children = [f"c{k}" for k in range(1200)]
    states = dict.fromkeys(["x", *children], ("a", "b"))
    tables = {"x": [0.2, 0.8]} | dict.fromkeys(children, ((0.5, 0.5), (0.5, 0.5)))
    net = bnapp.Network(states, dict.fromkeys(children, ("x",)), tables)
    data = bnapp.sample(net, 20)
    marginal_z, conditional_z = (
        bnapp.node_monitor(net, data, "x", kind, tables="fixed").z
        for kind in ("marginal", "conditional")
    )
    assert marginal_z == pytest.approx(conditional_z)


def test_weighted_rows_score_like_expanded_rows():
    unique_codes, weights = np.unique(DATA.codes, axis=1, return_counts=True)
    weighted_data = bnapp.Dataset(DATA.labels, unique_codes, weights.astype(float))
    assert bnapp.global_monitor(NET, weighted_data).total == approximate_published_values(2212.7299)
    comparison = compare_structures(NET, DIABETES_MMHC, weighted_data, order_by="AGE")
    assert [comparison.log_bayes_factor, comparison.running[1][-1]] == approximate_published_values(
        [13.4954] * 2
    )
    with pytest.raises(bnapp.InputError, match="each row is a count of cases"):
        bnapp.node_monitor(NET, weighted_data, "PED")
    assert len(bnapp.node_monitor(NET, weighted_data, "PED", order_by=Shuffled(1)).z) == 392


def test_compare_structures_uses_same_rows_for_both():
    data = mask_values(DATA.select(["GLUC", "INS"]), 0.3)
    net = bnapp.fit(data, [("GLUC", "INS")])
    complete_data = data.select_rows((data.codes >= 0).all(axis=0))
    actual, expected = (
        compare_structures(net, [], rows).log_bayes_factor for rows in (data, complete_data)
    )
    assert actual == pytest.approx(expected)


def test_date_order_preserves_row_numbers():
    permutation = np.random.default_rng(0).permutation(392)
    dates = (np.datetime64("2020-01-01") + np.arange(392).astype("timedelta64[D]"))[permutation]
    dates[permutation == 391] = np.datetime64("NaT", "D")
    shuffled_data = replace(DATA.select_rows(permutation), measurements={"seen": dates})
    monitor = bnapp.node_monitor(NET, shuffled_data, "DIAB", order_by="seen")
    np.testing.assert_allclose(monitor.z, bnapp.node_monitor(NET, DATA, "DIAB").z[:391])
    assert list(permutation[monitor.rows - 1]) == list(range(391))
    assert monitor.trial.dropped_row_count == 1


def test_downsample_indices_includes_endpoints_and_extrema():
    values = np.random.default_rng(0).normal(size=100_003)
    values[:500] = np.nan
    indices = downsample_indices(values)
    assert len(indices) < 1_500
    assert {0, 100_002, np.nanargmin(values), np.nanargmax(values)} <= set(indices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"variable": "PEDD"}, "Did you mean 'PED'"),
        ({"kind": "joint"}, r"kind of monitor \(`kind`\)"),
        ({"score": "spherical"}, r"no scoring rule \(`score`\)"),
        ({"tables": "frozen"}, r"choice of tables \(`tables`\)"),
        ({"alpha": 0}, r"pseudo-count \(`alpha`\)"),
        ({"level": 2}, "level"),
        ({"seed": -1}, "seed"),
        ({"order_by": "day"}, "column to order by"),
        ({"kind": "parent-child"}, "a state for DIAB"),
        ({"parents": {"DIAB": "pos"}}, "parent-child"),
        ({"kind": "parent-child", "parents": {"DIAB": "yes"}}, "state of 'DIAB'"),
        ({"kind": "parent-child", "parents": {"DIAB": "pos"}, "order_by": "PED"}, "also sorts"),
        ({"data": DATA.select_rows(slice(0))}, "no rows"),
        ({"data": DATA.select(["PED"])}, "cannot be learned"),
        ({"data": DATA.select(["AGE"]), "tables": "fixed"}, "has a value of 'PED'"),
        ({"data": pd.DataFrame({"PED": ["low", "huge"]}), "tables": "fixed"}, "huge"),
    ],
)
def test_node_monitor_rejects_invalid_arguments(options, message):
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.node_monitor(**{"network": NET, "data": DATA, "variable": "PED"} | options)


@pytest.mark.parametrize("limit", ["MAX_PARAMETER_UPDATES", "MAX_PATH_POINTS"])
def test_z_paths_enforces_size_limits(limit, monkeypatch):
    monkeypatch.setattr(prequential, limit, 1_000)
    with pytest.raises(bnapp.TooLargeError, match="limit"):
        z_paths(NET, DATA)


def test_monitor_results_are_immutable():
    monitor = bnapp.node_monitor(NET, DATA, "PREG", "parent-child", parents={"AGE": "low"})
    comparison = compare_structures(NET, DIABETES_MMHC, DATA)
    overview = bnapp.monitor_overview(bnapp.fit(DATA, DIABETES_MMHC), DATA)
    for array in (monitor.z, monitor.rows, monitor.sums, monitor.band.low, *comparison.running):
        assert not array.flags.writeable
    scores = bnapp.global_monitor(NET, DATA).scores
    for mapping in (monitor.parents, comparison.scores, overview.verdicts, scores):
        with pytest.raises(TypeError, match="immutable"):
            mapping.clear()
    overview.faults.clear()
    assert overview.alarm
