import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bnapp
from bnapp import InputError, effect

ARCS = [("z", "x"), ("z", "y"), ("x", "y")]


def simulate_confounded_frame(row_count, seed=0):
    """Return a frame with P(y | do(x)) = 0.35 and 0.55, and its generator."""
    rng = np.random.default_rng(seed)
    z = rng.integers(0, 2, row_count)
    x = 1 * (rng.random(row_count) < 0.2 + 0.6 * z)
    y = 1 * (rng.random(row_count) < 0.1 + 0.2 * x + 0.5 * z)
    return pd.DataFrame({"z": z, "x": x, "y": y}), rng


def simulate_missing_confounder(row_count, missingness_cause, seed=0):
    frame, rng = simulate_confounded_frame(row_count, seed)
    return frame.assign(
        z=frame.z.mask((frame[missingness_cause] == 1) & (rng.random(row_count) < 0.7))
    )


@pytest.mark.parametrize("method", [None, "doubly robust"])
@pytest.mark.parametrize("missingness_cause", ["x", "y"])
def test_confounder_missing_at_random_is_unbiased(missingness_cause, method):
    frame = simulate_missing_confounder(40_000, missingness_cause)
    result = effect(frame, ARCS, "x", {"y": "1"}, method=method)
    assert result.do == approx([0.35, 0.55], abs=0.02)
    assert result.seen == approx(frame.groupby("x").y.mean().to_numpy())
    assert result.left_out == frame.z.isna().sum()


def test_interval_coverage_includes_reweighting_variance():
    results = (
        effect(simulate_missing_confounder(2_000, "x", seed), ARCS, "x", {"y": "1"}, draws=500)
        for seed in range(150)
    )
    differences = [result.contrast().difference for result in results]
    assert 0.91 < np.mean([interval.low < 0.2 < interval.high for interval in differences]) < 0.99


@pytest.mark.parametrize("outcome", ["y", {"y": "1"}])
def test_mediator_missing_at_random_is_unbiased(outcome):
    frame, rng = simulate_confounded_frame(60_000)
    m = pd.Series(1 * (rng.random(60_000) < 0.2 + 0.6 * frame.x))
    y = 1 * (rng.random(60_000) < 0.1 + 0.3 * m + 0.4 * frame.z)
    frame = frame.assign(y=y, m=m.mask((frame.x == 1) & (rng.random(60_000) < 0.7)))
    result = effect(frame, [*ARCS[:2], ("x", "m"), ("m", "y")], "x", outcome, hidden=["z"])
    assert result.do == approx([0.36, 0.54], abs=0.015)


def test_integer_identifier_confounder_is_treated_as_categorical():
    rng = np.random.default_rng(0)
    site, quality = rng.integers(0, 40, 3_000), rng.random(40)
    x = 1 * (rng.random(3_000) < 0.1 + 0.8 * quality[site])
    frame = pd.DataFrame({"z": site, "x": x, "y": 5 * quality[site] + rng.normal(size=3_000)})
    result = effect(frame, ARCS, "x", "y").contrast()
    assert result.seen_difference > 1 and result.difference.value == approx(0, abs=0.12)


def test_effect_rejects_treatment_determined_by_confounder():
    frame = simulate_confounded_frame(2_000)[0]
    with pytest.raises(InputError, match="x is determined by z"):
        effect(frame.assign(x=frame.z), ARCS, "x", {"y": "1"})


def test_error_distinguishes_excluded_column_from_absent_column():
    with pytest.raises(InputError, match="'z' was not read as a variable"):
        effect(simulate_confounded_frame(100)[0].assign(z=1), ARCS, "x", {"y": "1"})


def test_quitting_example_has_network_over_data_columns():
    project = bnapp.example_project("quitting")
    assert project.network.variables == project.data.variables
    assert "background" in project.graph
