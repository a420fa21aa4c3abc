import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bnapp
from benchmarks.bench_causal import build_simulations, measure_coverage
from bnapp import Dataset, InputError, Network, effect
from bnapp.causal import aipw, messages
from bnapp.causal.bounds import NotIdentifiableError
from bnapp.causal.identification import identify_query
from tests.causal.random_queries import make_random_query
from tests.oracles import compute_marginal, enumerate_joint, get_shared_path

HITS_ARCS = [
    ("product_type", "rating"),
    ("product_type", "days"),
    ("rating", "hit"),
    ("days", "hit"),
]
FORK_ARCS = [("z", "x"), ("z", "y"), ("x", "y")]


def build_binary_network(parents, probabilities):
    tables = {name: np.stack([1 - np.array(p), p], -1) for name, p in probabilities.items()}
    return Network(dict.fromkeys(probabilities, ("0", "1")), parents, tables)


def build_exact_dataset(network, hidden=()):
    """Return the exact observed distribution as weighted rows."""
    measured_names = [name for name in network.variables if name not in hidden]
    table = compute_marginal(network, enumerate_joint(network), measured_names)
    codes = np.indices(table.shape).reshape(len(measured_names), -1).astype(np.int8)
    return Dataset(
        {name: network.states(name) for name in measured_names}, codes, 1e9 * table.ravel()
    )


def simulate_fork(row_count=4_000, seed=0):
    rng = np.random.default_rng(seed)
    z = rng.integers(0, 3, row_count)
    x = 1 * (rng.random(row_count) < 0.2 + 0.3 * z)
    return pd.DataFrame({"z": z, "x": x, "y": 2 * x + 3 * z + rng.normal(size=row_count)})


@pytest.mark.parametrize(
    ("adjust", "expected"),
    [
        (["product_type", "rating"], [0.565343, 0.397330, 0.240322, 0.215639]),
        (["rating"], [0.555910, 0.402746, 0.272675, 0.200540]),
        (None, [0.555910, 0.402746, 0.272675, 0.200540]),
        (["product_type"], [0.562881, 0.396650, 0.245312, 0.211601]),
    ],
)
def test_hit_rates_match_published_values(adjust, expected):
    data = bnapp.read_data(get_shared_path("tables/hits.csv"))
    table = effect(data, HITS_ARCS, treatment="days", outcome={"hit": "1"}, adjust=adjust).table
    assert list(table) == ["level", "seen", "do", "low", "high"]
    assert list(table.level) == ["0", "1", "2", "3"]
    assert list(table.seen) == approx([0.532706, 0.442064, 0.330519, 0.174006], abs=1e-6)
    assert list(table.do) == approx(expected, abs=1e-6)
    assert (table.low < table.do).all() and (table.do < table.high).all()


def test_relative_changes_and_fitted_network_match_published_values():
    data = bnapp.read_data(get_shared_path("tables/hits.csv"))
    result = effect(data, HITS_ARCS, "days", {"hit": "1"}, ["product_type", "rating"])
    contrasts = [result.contrast(a, b) for a, b in ["01", "12", "23"]]
    assert [1 - contrast.seen_ratio for contrast in contrasts] == approx(
        [0.170153, 0.252329, 0.473538], abs=1e-6
    )
    reductions = [-contrast.relative_change.value for contrast in contrasts]
    assert reductions == approx([0.297187, 0.395158, 0.102707], abs=1e-6)
    fitted_result = effect(bnapp.fit(data, HITS_ARCS, prior=0), HITS_ARCS, "days", {"hit": "1"})
    assert fitted_result.do == approx([0.555910, 0.402746, 0.272675, 0.200540], abs=1e-6)


def test_karma_effect_matches_published_values():
    arcs = [("karma", "hours"), ("karma", "weight"), ("hours", "weight")]
    frame = pd.read_csv(get_shared_path("tables/karma_weights.csv"))
    result = effect(frame, arcs, "hours", {"weight": "1"})
    assert (result.seen[1], result.do[1]) == approx((0.775769, 0.837758), abs=1e-6)


@pytest.mark.parametrize("to_source", [build_exact_dataset, lambda network: network])
def test_conditional_and_joint_interventions_are_exact(to_source):
    sprinkler = build_binary_network(
        {"S": "C", "R": "C", "W": "SR"},
        {"C": 0.5, "S": [0.5, 0.1], "R": [0.2, 0.8], "W": [[0, 0.9], [0.9, 0.99]]},
    )
    assert effect(to_source(sprinkler), sprinkler, "S", {"W": "1"}, given={"R": "1"}).do[
        1
    ] == approx(0.99)
    triangle = build_binary_network(
        {"B": "A", "C": "AB"}, {"A": 0.4, "B": [0.3, 0.8], "C": [[0.5, 0.5], [0.5, 1]]}
    )
    result = effect(to_source(triangle), triangle, ["A", "B"], {"C": "1"})
    assert result.do[result.index("A = 1, B = 1")] == approx(1)


def test_effect_rejects_impossible_subgroup_independent_of_outcome():
    sprinkler = build_binary_network(
        {"S": "C", "R": "C", "W": "SR"},
        {"T": 0.5, "C": 0.5, "S": [0.5, 0.1], "R": [0.2, 0.8], "W": [[0, 0.9], [0.9, 0.99]]},
    )
    for source in (sprinkler, build_exact_dataset(sprinkler)):
        with pytest.raises(InputError, match="W = 1"):
            effect(source, sprinkler, "T", {"C": "1"}, given={"S": "0", "R": "0", "W": "1"})


def test_estimates_equal_and_bounds_contain_truth_on_exact_data():
    narrowed_count = 0
    for seed in range(150):
        network, query = make_random_query(seed)
        arguments = (network, query.treatments, {query.outcome: "b"}, None, query.hidden)
        given = dict.fromkeys(query.given, "b")
        truth = effect(network, *arguments, given=given)
        try:
            result = effect(
                build_exact_dataset(network, query.hidden), *arguments, given=given, draws=100
            )
            assert result.do == approx(truth.do, abs=1e-9) and result.seen == approx(truth.seen), (
                seed
            )
        except NotIdentifiableError as error:
            assert not identify_query(query).identifiable
            if bounds := error.bounds:
                assert (bounds.low <= truth.do).all() and (truth.do <= bounds.high).all(), seed
                narrowed_count += bool(bounds.instruments)
    assert narrowed_count


def test_mean_by_id_formula_equals_rescaled_probability():
    checked_count = 0
    for seed in range(400):
        network, query = make_random_query(seed)
        outcome_descendants = network.graph.descendants([query.outcome]).intersection(query.given)
        if outcome_descendants or identify_query(query).kind != "ID algorithm":
            continue
        data, name = bnapp.sample(network, 3_000, seed), query.outcome
        data = replace(data, measurements={name: 7 + 50.0 * (data.get_column(name) == 1)})
        options = {"hidden": query.hidden, "given": dict.fromkeys(query.given, "b"), "draws": 100}
        probability_effect = effect(data, network, query.treatments, {name: "b"}, **options)
        mean_effect = effect(data, network, query.treatments, name, **options)
        if not probability_effect.estimate.gaps:
            assert mean_effect.do == approx(7 + 50 * probability_effect.do), seed
            checked_count += 1
    assert checked_count > 10


def test_front_door_mean_preserves_scale_and_offset():
    rng = np.random.default_rng(0)
    u, noise = rng.integers(0, 2, 40_000), rng.random((2, 40_000))
    x = 1 * (noise[0] < 0.2 + 0.6 * u)
    m = 1 * (noise[1] < 0.1 + 0.7 * x)
    frame = pd.DataFrame({"x": x, "m": m, "y": 1e6 + 10 * m + 20 * u + rng.normal(size=40_000)})
    result = effect(frame, map(tuple, ["ux", "uy", "xm", "my"]), "x", "y", hidden=["u"])
    assert result.do - 1e6 == approx([11, 18], abs=0.3)
    difference = result.contrast().difference
    assert difference.low < 7 < difference.high < difference.low + 0.6


def test_quitting_effect_matches_ols():
    import statsmodels.api as sm

    project = bnapp.example_project("quitting")
    data, arguments = project.data, ("quit smoking", "kilograms gained", None, project.hidden)
    result = effect(data, project.causal_graph, *arguments)
    frame = data.to_frame().assign(**data.measurements).dropna()
    y = frame.pop("kilograms gained")
    design = pd.get_dummies(frame, drop_first=True, dtype=float)
    design = sm.add_constant(design.join((frame.select_dtypes(float) ** 2).add_suffix("²")))
    contrast = result.contrast()
    assert contrast.seen_difference == approx(np.diff(y.groupby(frame["quit smoking"]).mean())[0])
    expected = sm.OLS(y, design).fit().params["quit smoking_yes"]
    assert contrast.difference.value == approx(expected, abs=0.2)
    assert "doubly robust" in messages.describe_method(result) and result.left_out == 63


@pytest.mark.parametrize("misspecified_model", ["outcome", "treatment"])
def test_aipw_is_consistent_with_one_misspecified_model(misspecified_model, monkeypatch):
    monkeypatch.setattr(aipw, "MAX_BATCH_CELLS", 400_000)
    rng = np.random.default_rng(1)
    a, b = rng.integers(0, 2, (2, 100_000))
    odds = np.exp(2 * a * b - 1 if misspecified_model == "treatment" else 1.5 * (a + b) - 1.5)
    x = 1 * (rng.random(100_000) < odds / (1 + odds))
    y = (
        x
        + (6 * a * b if misspecified_model == "outcome" else 3 * (a + b))
        + rng.normal(size=100_000)
    )
    frame = pd.DataFrame({"a": a, "b": b, "c": rng.normal(size=100_000), "x": x, "y": y})
    arcs = [("x", "y"), *((cause, child) for cause in "abc" for child in "xy")]
    contrast = effect(frame, arcs, "x", "y").contrast()
    assert contrast.seen_difference > 2 and contrast.difference.value == approx(1, abs=0.06)


def test_numeric_confounder_leaves_no_residual_confounding():
    rng = np.random.default_rng(0)
    z = rng.normal(size=5_000)
    x = 1 * (rng.random(5_000) < 1 / (1 + np.exp(-z)))
    frame = pd.DataFrame({"z": z, "x": x, "y": 5 * z + rng.normal(size=5_000)})
    assert effect(frame, FORK_ARCS, "x", "y").contrast().difference.value == approx(0, abs=0.1)
    assert effect(frame, FORK_ARCS, "x", "y", method="strata").contrast().difference.low > 0.5
    data = bnapp.read_data(frame)
    top_bin_result = effect(data, FORK_ARCS, "x", "y", given={"z": data.states("z")[-1]})
    assert top_bin_result.contrast().difference.value == approx(0, abs=0.15)


@pytest.mark.parametrize("method", [None, "doubly robust"])
@pytest.mark.parametrize("jitter", [0, 0.01])
def test_outcome_missing_at_random_is_unbiased(method, jitter):
    frame, rng = simulate_fork(20_000), np.random.default_rng(1)
    frame["y"] = (frame.y + frame.x * frame.z).mask(rng.random(len(frame)) < 0.4 * frame.z)
    frame["z"] += jitter * rng.normal(size=len(frame))
    result = effect(frame, FORK_ARCS, "x", "y", method=method)
    assert result.do == approx([3, 6], abs=0.1) and result.left_out == frame.y.isna().sum()


def test_empty_stratum_is_reported_and_extrapolated():
    frame = simulate_fork().query("not (z == 0 and x == 1)")
    result = effect(frame, FORK_ARCS, "x", "y")
    assert (
        result.estimate.gaps == ("z = 0, x = 1",)
        and "z = 0, x = 1" in messages.list_warnings(result)[0]
    )
    assert result.contrast().difference.value == approx(2, abs=0.15)
    complete_width, extrapolated_width = (
        interval.high - interval.low for interval in result.intervals
    )
    assert extrapolated_width > 2 * complete_width
    with pytest.raises(InputError, match="No row has z = 0, x = 1"):
        effect(frame, FORK_ARCS, "x", "y", method="strata")


def test_empty_formula_cell_is_reported_and_widens_interval():
    network = build_binary_network(
        {"x": "u", "m": "x", "y": "um"},
        {"u": 0.5, "x": [0.3, 0.7], "m": [0, 0.8], "y": [[0.1, 0.5], [0.4, 0.9]]},
    )
    result = effect(build_exact_dataset(network, "u"), network, "x", {"y": "1"}, hidden="u")
    assert result.estimate.gaps == ("x = 0, m = 1",)
    assert result.intervals[1].low < 0.61 < result.intervals[1].high


def test_effect_handles_absent_level_and_zero_probability():
    frame = pd.DataFrame({"x": pd.Categorical(["a"] * 20 + ["c"] * 20, list("abc"))})
    result = effect(frame.assign(y=[0] * 30 + [1] * 10), [("x", "y")], "x", {"y": "1"})
    assert result.absent == ("b",) and result.table.notna().all(axis=None)
    assert result.do[0] == 0 and 0.08 < result.intervals[0].high < 0.17
    assert result.contrast().ratio is None
    with pytest.raises(InputError, match="level='b' never occurs"):
        result.contrast("a", "b")


def test_effect_respects_subgroup_weights_and_seed():
    frame = simulate_fork()
    expected = frame[frame.z == 2].groupby("x").y.mean()
    assert effect(frame, FORK_ARCS, "x", "y", given={"z": "2"}).do == approx(expected.to_numpy())
    data = bnapp.read_data(frame)
    duplicated_result = effect(
        data.select_rows(np.tile(np.arange(len(data)), 2)), FORK_ARCS, "x", "y"
    )
    weighted_result = effect(replace(data, weights=np.full(len(data), 2.0)), FORK_ARCS, "x", "y")
    pd.testing.assert_frame_equal(
        duplicated_result.table, pickle.loads(pickle.dumps(weighted_result)).table
    )
    assert (
        effect(data, FORK_ARCS, "x", "y", seed=1).intervals
        != effect(data, FORK_ARCS, "x", "y").intervals
    )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"treatment": "X"}, "Did you mean 'x'"),
        ({"treatment": []}, "`treatment` is empty. Choose at least one treatment"),
        ({"treatment": "y"}, "used twice"),
        ({"outcome": {"y": 1}}, "no state of 'y' called 1"),
        ({"outcome": {}}, "one variable and its state"),
        ({"arcs": [*FORK_ARCS, ("u", "x")]}, "mark it as hidden"),
        ({"arcs": [*FORK_ARCS, ("y", "z")]}, "cycle"),
        ({"arcs": "x -> y"}, "pairs"),
        ({"hidden": ["z"]}, "Not identifiable: z is a hidden cause"),
        ({"adjust": []}, "x ← z → y stays open"),
        ({"method": "magic"}, "no method called"),
        ({"seed": -1}, "seed"),
    ],
)
def test_effect_rejects_invalid_arguments(overrides, message):
    with pytest.raises(InputError, match=message):
        effect(
            simulate_fork(200), **{"arcs": FORK_ARCS, "treatment": "x", "outcome": "y", **overrides}
        )


@pytest.mark.parametrize("name", ["strata, 2,000 rows", "front door, 1,000 rows", "numeric"])
def test_intervals_have_nominal_coverage(name):
    simulation = next(
        simulation for case, simulation in build_simulations(1_000).items() if case.startswith(name)
    )
    assert all(0.93 <= coverage <= 0.97 for coverage in measure_coverage(simulation, 800))


def test_results_are_immutable():
    frame, given = simulate_fork(200).assign(w=[0, 1] * 100), {"w": "1"}
    result = effect(frame, FORK_ARCS, "x", "y", given=given)
    given["w"] = "0"
    assert result.given == {"w": "1"}
    with pytest.raises(TypeError):
        result.given["w"] = "0"
    proportions = bnapp.balance(frame, "x", "z").shares
    for array in (result.do, result.seen, result.cases, result.estimate.draws, proportions):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    query = result.verdict.query
    assert {type(query.causes), type(query.affected), type(query.on_causal_paths)} == {frozenset}
