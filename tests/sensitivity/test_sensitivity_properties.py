"""Closed forms compared with enumeration, on networks with zeros, ones and soft evidence."""

import itertools

import numpy as np
import pytest
from scipy.optimize import linprog

import bnapp
from bnapp.inference import propagation
from bnapp.sensitivity.covariation import SCHEMES, covary_row, replace_parameter
from bnapp.sensitivity.curves import sensitivity_curve
from bnapp.sensitivity.functions import compute_sensitivity_functions
from bnapp.sensitivity.information import arc_influence, mutual_information
from bnapp.sensitivity.parameters import Parameter, get_parameter_value, locate_parameter
from bnapp.sensitivity.surfaces import sensitivity_surface
from tests.oracles import compute_marginal, enumerate_joint, make_random_network

SEEDS = range(16)


def make_query(seed):
    """Return a network, a target and possible evidence with one hard and one soft finding."""
    rng = np.random.default_rng(seed)
    if seed % 4 == 3:
        net, name = make_classifier(rng), "class"
    else:
        net = make_random_network(
            seed, 5, (1 + (seed > 2), 3), zero_proportion=0.3 * (seed % 2), max_parents=2
        )
        name = max(net.variables, key=lambda v: (len(net.states(v)) > 1, rng.random()))
    row = bnapp.sample(net, 1, seed=seed).to_frame().iloc[0]
    hard_name, soft_name = rng.permutation([v for v in net.variables if v != name])[:2].tolist()
    soft_name = name if seed % 5 == 0 else soft_name
    given = {
        hard_name: row[hard_name],
        soft_name: {state: rng.random() + 0.1 for state in net.states(soft_name)},
    }
    return net, {name: str(rng.choice(net.states(name)))}, given


def make_classifier(rng):
    states = {"a": ["x", "y"], "class": list("pqrs"), "b": list("uvw")}
    tables = {
        "class": rng.dirichlet([4] * 4),
        "a": rng.dirichlet([2] * 2, 4),
        "b": rng.dirichlet([2] * 3, (2, 4)),
    }
    return bnapp.Network(states, {"a": ["class"], "b": ["a", "class"]}, tables)


def compute_posterior(net, names, given, tables=None, do=None):
    masses = compute_marginal(net, enumerate_joint(net, given, do, tables), list(names))
    return masses / masses.sum() if masses.sum() else np.full(masses.shape, np.nan)


def compute_answer(net, target, given, tables=None, do=None):
    cell = tuple(net.states(name).index(state) for name, state in target.items())
    return compute_posterior(net, target, given, tables, do)[cell]


def covary_table(net, parameter, value):
    """Return the changed table, by a reference implementation of proportional covariation."""
    table = net.table(parameter.variable).copy()
    row_index, column = locate_parameter(net, parameter)
    row = table[row_index]
    row[column] = 0
    if not row.any():
        row[np.arange(len(row)) != column] = 1
    row *= (1 - value) / row.sum()
    row[column] = value
    return {parameter.variable: table}


def list_free_parameters(net, table):
    rows = [row for row in table.itertuples() if len(net.states(row.variable)) > 1]
    return [(Parameter(row.variable, row.state, row.parents), row) for row in rows]


def compute_joint_cd_distance(old_network, new_network):
    old_joint, new_joint = enumerate_joint(old_network), enumerate_joint(new_network)
    with np.errstate(divide="ignore"):
        ratios = new_joint[old_joint + new_joint > 0] / old_joint[old_joint + new_joint > 0]
        return np.log(ratios.max()) - np.log(ratios.min())


@pytest.mark.parametrize("seed", SEEDS)
def test_derivatives_and_ranges_match_enumeration(seed):
    net, target, given = make_query(seed)
    if seed % 3 == 2:
        second_target = next(
            v for v in net.variables if v not in target and not isinstance(given.get(v), str)
        )
        target[second_target] = net.states(second_target)[0]
    ranking = bnapp.rank_parameters(net, target, given)
    assert ranking.answer == pytest.approx(compute_answer(net, target, given))
    assert (np.diff(ranking.table.derivative.abs()) < 1e-6).all()
    for parameter, row in list_free_parameters(net, ranking.table):
        assert row.value == get_parameter_value(net, parameter)

        def evaluate_answer(value, parameter=parameter):
            return compute_answer(net, target, given, covary_table(net, parameter, value))

        lower_value, upper_value = max(row.value - 1e-7, 0), min(row.value + 1e-7, 1)
        assert row.derivative == pytest.approx(
            (evaluate_answer(upper_value) - evaluate_answer(lower_value))
            / (upper_value - lower_value),
            1e-4,
            1e-6,
        )
        answers = [evaluate_answer(0), evaluate_answer(1), ranking.answer]
        assert (row.low, row.high) == pytest.approx((np.nanmin(answers), np.nanmax(answers)))


@pytest.mark.parametrize("seed", SEEDS)
def test_mode_changes_at_reported_thresholds(seed):
    net, target, given = make_query(seed)
    mode = compute_posterior(net, target, given).argmax()
    table = bnapp.rank_parameters(net, target, given, by="margin").table
    assert (np.diff(table.margin.dropna()) > -1e-6).all()
    for parameter, row in list_free_parameters(net, table):

        def is_mode_unchanged(value, parameter=parameter):
            posterior = compute_posterior(net, target, given, covary_table(net, parameter, value))
            return posterior[mode] >= posterior.max() - 1e-12

        for threshold, endpoint in ((row.flips_below, 0), (row.flips_above, 1)):
            if np.isnan(threshold):
                assert is_mode_unchanged(abs(endpoint - 1e-9))
            else:
                assert is_mode_unchanged(threshold + 1e-5 * (row.value - threshold))
                assert not is_mode_unchanged(threshold + 1e-5 * (endpoint - threshold))


@pytest.mark.parametrize("scheme", SCHEMES)
@pytest.mark.parametrize("seed", SEEDS[:8])
def test_curves_equal_inference_on_changed_network(seed, scheme):
    net, target, given = make_query(seed)
    old_joint = enumerate_joint(net)
    table = bnapp.rank_parameters(net, target, given).table
    for parameter, _ in list_free_parameters(net, table)[::9]:
        curve = sensitivity_curve(net, target, given, parameter, scheme)
        for point in curve.table.iloc[[0, 30, 70, -1]].itertuples():
            new_network = replace_parameter(net, parameter, point.value, scheme)
            assert get_parameter_value(new_network, parameter) == pytest.approx(point.value)
            assert point.answer == pytest.approx(
                compute_answer(new_network, target, given), nan_ok=True
            )
            new_joint = enumerate_joint(new_network)
            with np.errstate(all="ignore"):
                log_ratios = np.log(old_joint / new_joint)
                forward_kl = (old_joint * log_ratios)[old_joint > 0].sum()
                backward_kl = -(new_joint * log_ratios)[new_joint > 0].sum()
            assert point.kl_divergence == pytest.approx(forward_kl, abs=1e-10)
            assert point.jeffreys_distance == pytest.approx(forward_kl + backward_kl, abs=1e-10)
            assert point.cd_distance == pytest.approx(
                compute_joint_cd_distance(net, new_network), abs=1e-10
            )


def test_covary_row_follows_each_scheme():
    row, values = np.array([0.3, 0.1, 0.6]), np.array([0.15, 0.4, 0.6])
    assert covary_row(row, 0, values, "proportional")[1] == pytest.approx([0.4, 0.6 / 7, 3.6 / 7])
    assert covary_row(row, 0, values, "uniform")[1] == pytest.approx([0.4, 0.3, 0.3])
    expected = np.array([[0.15, 0.05, 0.8], [0.4, 0.05, 0.55], [np.nan] * 3])
    assert covary_row(row, 0, values, "order-preserving") == pytest.approx(expected, nan_ok=True)
    for row in np.random.default_rng(0).dirichlet(np.ones(5), 10):
        for column in range(5):
            rows = covary_row(row, column, np.linspace(0, 1, 50), "order-preserving")
            assert (np.diff(rows[~np.isnan(rows[:, 0])][:, row.argsort()]) >= -1e-15).all()


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_surfaces_equal_inference_after_both_changes(seed):
    net, target, given = make_query(seed)
    parameters = list_free_parameters(net, bnapp.rank_parameters(net, target, given).table)
    x_parameter = parameters[0][0]
    y_parameter = next(
        p
        for p, _ in parameters
        if (p.variable, p.parents) != (x_parameter.variable, x_parameter.parents)
    )
    surface = sensitivity_surface(net, target, given, x_parameter, y_parameter)
    for point in surface.table.iloc[::211].itertuples():
        new_network = replace_parameter(
            replace_parameter(net, x_parameter, point.first), y_parameter, point.second
        )
        assert point.answer == pytest.approx(
            compute_answer(new_network, target, given), nan_ok=True
        )


def test_surface_supports_parameters_in_one_row():
    net, target, given = make_query(3)
    p, q = Parameter("class", "p"), Parameter("class", "q")
    surface = sensitivity_surface(net, target, given, p, q)
    other_entries = net.table("class")[2:]
    row = np.array([0.25, 0.5, *(0.25 * other_entries / other_entries.sum())])
    assert surface.answers[10, 20] == pytest.approx(
        compute_answer(net, target, given, {"class": row})
    )
    assert np.isnan(surface.answers[30, 20])
    with pytest.raises(bnapp.InputError, match="cannot vary independently"):
        sensitivity_surface(net, target, given, p, p)


@pytest.mark.parametrize("goal", [0, 0.2, 0.6, 1])
@pytest.mark.parametrize("seed", SEEDS)
def test_each_change_meets_goal_and_cd_bound(seed, goal):
    net, target, given = make_query(seed)
    tuning = bnapp.tune(net, target, given, goal=goal)
    changes = tuning.top(len(tuning))
    for change, max_shift in zip(changes, tuning.table.largest_shift, strict=True):
        new_network = change.apply(net)
        assert compute_answer(new_network, target, given) == pytest.approx(goal, abs=1e-9)
        assert change.cd_distance == pytest.approx(compute_joint_cd_distance(net, new_network))
        for name in net.variables:
            shifts = compute_posterior(new_network, [name], given)
            shifts -= compute_posterior(net, [name], given)
            assert np.abs(shifts).max() <= max_shift + 1e-12
    for change in tuning.whole_tables:
        assert compute_answer(change.apply(net), target, given) == pytest.approx(goal, abs=1e-9)
        assert change.cd_distance == pytest.approx(
            compute_joint_cd_distance(net, change.apply(net))
        )
    changed_rows = {(c.parameter.variable, str(c.parameter.parents)) for c in changes}
    for _, row in list_free_parameters(net, bnapp.rank_parameters(net, target, given).table):
        assert (row.variable, str(row.parents)) in changed_rows or not row.low < goal < row.high


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_table_change_has_minimum_cd_distance(seed):
    """The oracle is a linear programme: minimum r with old <= y <= r old and equal row sums s."""
    net, target, given = make_query(seed)
    goal = 0.8 * compute_answer(net, target, given) + 0.15
    tuning = bnapp.tune(net, target, given, goal=goal)
    distances = {change.variable: change.cd_distance for change in tuning.whole_tables}
    for name in net.variables:
        old_values, state_count = net.table(name).ravel(), len(net.states(name))
        gradient = []
        for cell in np.eye(len(old_values)):
            joint = enumerate_joint(net, given, tables={name: cell.reshape(net.table(name).shape)})
            (target_name, state), *_ = target.items()
            masses = compute_marginal(net, joint, [target_name])
            gradient.append(masses[net.states(target_name).index(state)] - goal * masses.sum())
        row_sums = np.kron(np.eye(len(old_values) // state_count), np.ones(state_count))
        solution = linprog(
            [*np.zeros(len(old_values)), 0, 1],
            np.c_[np.eye(len(old_values)), 0 * old_values, -old_values],
            0 * old_values,
            np.r_[
                np.c_[row_sums, -np.ones(len(row_sums)), np.zeros(len(row_sums))],
                [[*gradient, 0, 0]],
            ],
            np.zeros(len(row_sums) + 1),
            [*((value, None) for value in old_values), (1, None), (1, None)],
        )
        assert distances.get(name) == (
            pytest.approx(np.log(solution.fun), 1e-5) if solution.success else None
        )


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_pruned_query_gives_same_result(seed, monkeypatch):
    net, target, given = make_query(seed)
    unpruned_ranking = bnapp.rank_parameters(net, target, given)
    monkeypatch.setattr(propagation, "PRUNING_THRESHOLD_CELLS", 0)
    pruned_ranking = bnapp.rank_parameters(net, target, given)
    assert pruned_ranking.functions.endpoints == pytest.approx(unpruned_ranking.functions.endpoints)
    assert pruned_ranking.verdict.margin == pytest.approx(
        unpruned_ranking.verdict.margin, nan_ok=True
    )


def test_unlikely_evidence_does_not_underflow():
    names = [f"f{number}" for number in range(200)]
    rows = {name: [[1e-3, 0.999], [1.001e-3, 0.998999]] for name in names}
    net = bnapp.Network(
        dict.fromkeys(["c", *names], ("a", "b")),
        dict.fromkeys(names, ("c",)),
        {"c": [0.5, 0.5], **rows},
    )
    functions = compute_sensitivity_functions(net, {"c": "a"}, dict.fromkeys(names, "a"))
    expected = 1 / (1 + 1.001**200)
    assert functions.answer == pytest.approx(expected)
    assert functions.derivative[0] == pytest.approx(expected * (1 - expected) / 0.25)


@pytest.mark.parametrize("target", [{"college": 0}, {"earnings": -1}])
def test_thresholds_and_tuning_hold_on_college_model(target):
    net, given = bnapp.read_colleges().network, {"discipline": "Arts"}
    ((name, state_index),) = target.items()
    state = net.states(name)[state_index]
    ranking = bnapp.rank_parameters(net, {name: state}, given, by="margin")
    mode = bnapp.posteriors(net, given).get_vector(name).argmax()
    for influence in ranking.top(2):
        new_value = influence.flips_at + 1e-3 * (influence.flips_at - influence.value)
        new_posteriors = bnapp.posteriors(
            replace_parameter(net, influence.parameter, new_value), given
        )
        assert new_posteriors.get_vector(name).argmax() != mode
    tuning = bnapp.tune(net, {name: state}, given, goal=0.3)
    for change in (*tuning.top(1), *tuning.whole_tables[:1]):
        assert bnapp.posteriors(change.apply(net), given)[name][state] == pytest.approx(0.3)


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_mutual_information_and_arc_strength_match_enumeration(seed):
    net, (target,), given = make_query(seed)
    information = mutual_information(net, target, given)
    assert len(information.bits) == len(net.variables) - 2

    def compute_entropy(*names):
        probabilities = compute_posterior(net, names, given)
        return -(probabilities[probabilities > 0] * np.log2(probabilities[probabilities > 0])).sum()

    assert information.entropy == pytest.approx(compute_entropy(target))
    for name, bits in information.bits.items():
        assert bits == pytest.approx(
            compute_entropy(target) + compute_entropy(name) - compute_entropy(target, name),
            abs=1e-9,
        )
    for (parent, child), strength in arc_influence(net).strengths.items():
        rows = np.moveaxis(net.table(child), net.parents(child).index(parent), 0)
        distances = [np.abs(a - b).sum(-1).max() / 2 for a, b in itertools.product(rows, repeat=2)]
        assert strength == pytest.approx(max(distances))


@pytest.mark.parametrize("fits_memory", [True, False])
@pytest.mark.parametrize("seed", range(8))
def test_every_analysis_applies_interventions(seed, fits_memory, monkeypatch):
    net, target, given = make_query(seed)
    if not fits_memory:
        monkeypatch.setattr("bnapp.inference.pruning.fits_memory_budget", lambda *_: False)
    (name,), given = (
        target,
        {v: finding for v, finding in given.items() if isinstance(finding, dict)},
    )
    do_variable = next(v for v in net.graph.order if v != name and v not in given)
    do = {do_variable: net.states(do_variable)[-1]}
    ranking = bnapp.rank_parameters(net, target, given, do=do)
    mode = compute_posterior(net, target, given, do=do).argmax()
    assert ranking.answer == pytest.approx(compute_answer(net, target, given, do=do))
    rows = list_free_parameters(net, ranking.table)
    for parameter, row in rows:
        endpoint_tables = [covary_table(net, parameter, end) for end in (0, 1)]
        answers = sorted(
            compute_answer(net, target, given, tables, do) for tables in endpoint_tables
        )
        assert [row.low, row.high] == pytest.approx(answers)
        posteriors = [
            compute_posterior(net, target, given, tables, do) for tables in endpoint_tables
        ]
        has_mode_change = any(p.max() > p[mode] + 1e-9 for p in posteriors)
        assert has_mode_change == (not np.isnan(row.margin))
    goal = 0.9 * ranking.answer + 0.05
    tuning = bnapp.tune(net, target, given, do=do, goal=goal)
    for change in [*tuning.top(5), *tuning.whole_tables]:
        assert compute_answer(change.apply(net), target, given, do=do) == pytest.approx(goal)
    x_parameter = rows[0][0]
    y_parameter = next(
        parameter for parameter, _ in rows if parameter.variable != x_parameter.variable
    )
    curve = sensitivity_curve(net, target, given, x_parameter, do=do)
    assert curve.answers[0] == pytest.approx(
        compute_answer(net, target, given, covary_table(net, x_parameter, 0), do)
    )
    fractions = []
    surface = sensitivity_surface(
        net,
        target,
        given,
        x_parameter,
        y_parameter,
        do=do,
        progress=lambda fraction, _: fractions.append(fraction),
    )
    changed_tables = covary_table(net, x_parameter, 0.25) | covary_table(net, y_parameter, 0.5)
    assert surface.answers[10, 20] == pytest.approx(
        compute_answer(net, target, given, changed_tables, do)
    )
    assert len(fractions) == 4
    information = mutual_information(net, name, given, do=do)
    assert do_variable not in information.bits
    for other_name, bits in information.bits.items():
        joint = compute_posterior(net, [name, other_name], given, do=do)
        product, is_positive = np.outer(joint.sum(axis=1), joint.sum(axis=0)), joint > 0
        assert bits == pytest.approx(
            joint[is_positive] @ np.log2(joint[is_positive] / product[is_positive]), abs=1e-9
        )
    with pytest.raises(bnapp.InputError, match="remove that intervention"):
        bnapp.rank_parameters(net, do, do=do)


@pytest.mark.parametrize("do", [{}, {"MINVOLSET": "LOW"}, {"ANAPHYLAXIS": "TRUE"}])
def test_ranking_is_unchanged_by_pruning_to_ancestors(monkeypatch, do):
    query = bnapp.example_network("alarm"), {"VENTTUBE": "LOW"}, {"PRESS": "HIGH"}
    unpruned_table = bnapp.rank_parameters(*query, do=do).table
    monkeypatch.setattr("bnapp.sensitivity.evaluators._MIN_PRUNED_PARAMETERS", 0)
    pruned_table = bnapp.rank_parameters(*query, do=do).table
    for column in unpruned_table.columns[3:]:
        assert pruned_table[column].tolist() == pytest.approx(
            unpruned_table[column].tolist(), nan_ok=True
        )
