"""The linear Gaussian network, compared with direct matrix algebra."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.linalg import det, eigvalsh, inv
from scipy.stats import multivariate_normal, norm

import bnapp
from bnapp.inference.numeric_cases import compute_row_log_likelihoods
from bnapp.sensitivity.gaussian_fitting import fit_gaussian
from bnapp.sensitivity.gaussian_schemes import SCHEMES
from bnapp.sensitivity.gaussian_variation import vary_gaussian

GIVEN = {"INS": 200.0, "AGE": 45.0}


@pytest.fixture(scope="module")
def data():
    return bnapp.example_project("diabetes").data


@pytest.fixture(scope="module")
def model(data):
    with pytest.warns(UserWarning, match="leaves out 'DIAB'"):
        return fit_gaussian(data)


def simulate_frame(row_count=2000):
    """Simulate the graph a -> c <- b, c -> d."""
    a, b, c, d = np.random.default_rng(0).normal(size=(4, row_count))
    c = a - b + c
    return pd.DataFrame({"a": a, "b": b, "c": c, "d": 2 * c + d})


def compute_implied_covariance(coefficients, noise):
    effects = inv(np.eye(len(noise)) - coefficients.T)
    return effects @ np.diag(noise) @ effects.T


def compute_kl_divergence(old_mean, old_covariance, new_mean, new_covariance):
    precision, shift = inv(new_covariance), new_mean - old_mean
    trace = np.trace(precision @ old_covariance) - len(shift)
    log_ratio = np.log(det(new_covariance) / det(old_covariance))
    return (trace + shift @ precision @ shift + log_ratio) / 2


def test_fit_equals_least_squares(data, model):
    for row in model.table.itertuples():
        design = np.array([np.ones(392), *(data.measurements[p] for p in row.coefficients)]).T
        expected, (residual_sum,), *_ = np.linalg.lstsq(design, data.measurements[row.variable])
        assert [row.intercept, *row.coefficients.values()] == pytest.approx(expected)
        assert row.noise_variance == pytest.approx(residual_sum / 392)
    assert model.covariance == pytest.approx(
        compute_implied_covariance(model.coefficients, model.noise)
    )


def test_complete_graph_reproduces_sample_covariance(data, model):
    arcs = list(itertools.combinations(model.variables, 2))
    saturated_model = fit_gaussian(data, arcs, model.variables)
    assert saturated_model.covariance == pytest.approx(
        np.cov(list(data.measurements.values()), bias=True)
    )


def test_search_recovers_true_arcs_at_any_scale():
    for scale in (1, [1e-6, 1, 1e9, 1e3]):
        model = fit_gaussian(simulate_frame() * scale)
        assert set(model.graph.arcs) == {("a", "c"), ("b", "c"), ("c", "d")}
    unscaled_curve = vary_gaussian(fit_gaussian(simulate_frame()), "covariance", "a", "c").curve(
        "d", {"a": 1}
    )
    scaled_curve = vary_gaussian(model, "covariance", "a", "c").curve("d", {"a": 1e-6})
    assert scaled_curve.means[[0, -1]] == pytest.approx(1e3 * unscaled_curve.means[[0, -1]])
    assert scaled_curve.kl_divergence[[0, -1]] == pytest.approx(
        unscaled_curve.kl_divergence[[0, -1]]
    )


@pytest.mark.parametrize("kind", ["mean", "coefficient", "variance", "covariance"])
def test_curves_equal_matrix_algebra(model, kind):
    arc_names = next(arc for arc in model.graph.arcs if set(arc) == {"GLUC", "INS"})
    names = arc_names if kind.startswith("co") else ("INS",)
    i, j, target = model.index(names[0]), model.index(names[-1]), model.index("GLUC")
    given_indices, values = [*map(model.index, GIVEN)], np.array([*GIVEN.values()])
    for point in vary_gaussian(model, kind, *names).curve("GLUC", GIVEN).table[::10].itertuples():
        means, covariance, coefficients = (
            model.means.copy(),
            model.covariance.copy(),
            model.coefficients.copy(),
        )
        if kind == "mean":
            means[i] = point.value
        elif kind == "coefficient":
            coefficients[i, j] = point.value
            covariance = compute_implied_covariance(coefficients, model.noise)
        else:
            covariance[i, j] = covariance[j, i] = point.value
        regression_weights = covariance[target, given_indices] @ inv(
            covariance[np.ix_(given_indices, given_indices)]
        )
        forward_kl = compute_kl_divergence(model.means, model.covariance, means, covariance)
        assert point[3:] == pytest.approx(
            (
                means[target] + regression_weights @ (values - means[given_indices]),
                covariance[target, target] - regression_weights @ covariance[given_indices, target],
                forward_kl,
                forward_kl
                + compute_kl_divergence(means, covariance, model.means, model.covariance),
                np.sqrt(((covariance - model.covariance) ** 2).sum()),
            ),
            abs=1e-8,
        )


def compute_max_dependence(model, covariance):
    """Return the largest partial correlation that the graph constrains to 0."""
    graph, correlations = model.graph.to_networkx(), [0]
    for name in model.variables:
        parents = model.graph.parents(name)
        for other_name in set(graph) - nx.descendants(graph, name) - {name, *parents}:
            indices = [*map(model.index, (name, other_name, *parents))]
            precision = inv(covariance[np.ix_(indices, indices)])
            correlations.append(abs(precision[0, 1]) / np.sqrt(precision[0, 0] * precision[1, 1]))
    return max(correlations)


@pytest.mark.parametrize("scheme", SCHEMES)
def test_schemes_give_exact_ranges_and_preserve_independences(model, scheme):
    violations = []
    for entry_names in itertools.combinations_with_replacement(model.variables, 2):
        entry, names = tuple(map(model.index, entry_names)), dict.fromkeys(entry_names)
        if model.covariance[entry] == 0:
            continue
        kind = "variance" if len(names) == 1 else "covariance"
        variation = vary_gaussian(model, kind, *names, scheme=scheme)
        for limit, span_end in zip(variation.valid, variation.span, strict=True):
            _, covariance = variation.compute_moments(span_end)
            assert covariance[entry] == pytest.approx(span_end) and eigvalsh(covariance)[0] > 0
            violations.append(compute_max_dependence(model, covariance) > 1e-7)
            direction = (covariance - model.covariance) / (span_end - variation.value)
            if np.isfinite(limit):
                assert (
                    eigvalsh(model.covariance + 0.999 * (limit - variation.value) * direction)[0]
                    > 0
                )
                assert (
                    eigvalsh(model.covariance + 1.001 * (limit - variation.value) * direction)[0]
                    < 0
                )
            else:
                assert (
                    eigvalsh(model.covariance + 1e3 * (span_end - variation.value) * direction)[0]
                    > 0
                )
    assert any(violations) == (scheme == "standard")


def test_fit_handles_missing_values_weights_and_redundant_columns():
    frame = simulate_frame(300).assign(total=lambda f: f.a + f.b, rare=lambda f: f.a[:40] ** 2)
    frame.loc[:9, "d"] = np.nan
    model = fit_gaussian(frame)
    assert (model.rows, model.skipped_rows, set(model.left_out)) == (290, 10, {"total", "rare"})
    assert model.means == pytest.approx(frame.iloc[10:, :4].mean().to_numpy())
    with pytest.raises(bnapp.InputError, match="'total' follows exactly"):
        fit_gaussian(frame, columns=["a", "b", "total"])
    row_weights, arcs = np.arange(300) % 3 + 1, [("a", "c")]
    weighted_model = fit_gaussian(
        bnapp.read_data(simulate_frame(300).assign(w=row_weights), weight="w"), arcs
    )
    repeated_model = fit_gaussian(simulate_frame(300).loc[np.repeat(range(300), row_weights)], arcs)
    assert weighted_model.covariance == pytest.approx(repeated_model.covariance)


def test_invalid_arguments_raise_input_error(data, model):
    independent_model = fit_gaussian(data, [], model.variables)
    for call, message in [
        (lambda: fit_gaussian(data, [("GLUC", "DIAB")]), "no numeric column called 'DIAB'"),
        (lambda: fit_gaussian(data, columns=["AGE"]), "at least two"),
        (lambda: fit_gaussian(simulate_frame() * [1, 1e200, 1, 1]), "'b' has values too large"),
        (
            lambda: vary_gaussian(bnapp.example_network("asia"), "mean", "tub"),
            "not linear Gaussian",
        ),
        (lambda: model.predict("AGE", {"AGE": 3}), "both the target and in `given`"),
        (lambda: model.predict("AGE", {"INS": "high"}), "must be a number"),
        (lambda: vary_gaussian(model, "variance", "AGE").compute_moments(1), "Keep it above"),
        (lambda: vary_gaussian(independent_model, "coefficient", "AGE", "INS"), "no arc"),
        (
            lambda: vary_gaussian(independent_model, "covariance", "AGE", "INS", scheme="row"),
            "independent",
        ),
    ]:
        with pytest.raises(bnapp.InputError, match=message):
            call()


def test_model_is_network_that_agrees_with_closed_form(data, model):
    assert isinstance(model, bnapp.Network) and model.left_out == {"DIAB": "is not numeric"}
    assert isinstance(model.table, pd.DataFrame) and model.table("AGE").shape[-1] > 8
    mean, variance = model.predict("GLUC", GIVEN)
    result = bnapp.posteriors(model, GIVEN)
    assert result.summarise("GLUC")[:2] == pytest.approx((mean, np.sqrt(variance)))
    expected = norm.sf(data.recipe.get_rule("GLUC").cuts[0], mean, np.sqrt(variance))
    assert result["GLUC"]["high"] == pytest.approx(expected, abs=0.005)
    expected = multivariate_normal(model.means, model.covariance).logpdf(
        np.transpose([data.measurements[name] for name in model.variables])
    )
    log_likelihoods = compute_row_log_likelihoods(model, data.to_columns(model))
    assert np.ravel(log_likelihoods) == pytest.approx(expected)
    assert len(bnapp.score_cases(model, data, "GLUC").table) == 392


def test_model_is_sampled_and_intervened_on():
    model = fit_gaussian(simulate_frame())
    assert bnapp.posteriors(model, do={"c": 2}).summarise("d").mean == pytest.approx(4, abs=0.1)
    assert bnapp.posteriors(model, do={"c": 2}).summarise("a").mean == pytest.approx(model.means[0])
    measurements = bnapp.sample(model, 20_000).measurements
    covariance = np.cov([measurements[name] for name in model.variables])
    assert covariance == pytest.approx(model.covariance, rel=0.05, abs=0.05)


def test_saved_model_can_be_varied(model, tmp_path):
    bnapp.write_project(bnapp.Project("Mine", model), tmp_path / "model.bnapp")
    bnapp.write_network(model, tmp_path / "model.bif")
    assert bnapp.read_network(tmp_path / "model.bif").arcs == model.arcs
    expected = vary_gaussian(model, "variance", "INS").curve("GLUC", GIVEN).table
    unpickled_model = pickle.loads(pickle.dumps(model))
    assert unpickled_model.left_out == model.left_out
    for network in bnapp.read_project(tmp_path / "model.bnapp").network, unpickled_model:
        assert network == model
        table = vary_gaussian(network, "variance", "INS").curve("GLUC", GIVEN).table
        pd.testing.assert_frame_equal(table, expected)


def test_model_is_immutable(model):
    for array in (model.means, model.coefficients, model.noise, model.covariance, model.spreads):
        assert not array.flags.writeable
    with pytest.raises(TypeError):
        model.left_out["AGE"] = "excluded"
