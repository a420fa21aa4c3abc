import math
from itertools import product

import numpy as np
import pytest

import bnapp
from bnapp.explanation import search
from bnapp.explanation.messages import describe_strength
from tests.oracles import enumerate_joint, make_random_network


def enumerate_explanations(network, given, targets, rule, refuted):
    prior, posterior = enumerate_joint(network), enumerate_joint(network, given)
    bayes_factors = {}
    for states in product(*[[None, *network.states(name)] for name in targets]):
        hypothesis = {name: state for name, state in zip(targets, states, strict=True) if state}
        mask = enumerate_joint(network, hypothesis) > 0
        if prior[mask].sum() and prior[~mask].sum():
            with np.errstate(divide="ignore"):
                gbf = (posterior[mask].sum() / prior[mask].sum()) / (
                    posterior[~mask].sum() / prior[~mask].sum()
                )
                bayes_factors[frozenset(hypothesis.items())] = (gbf, 1 / gbf if refuted else gbf)

    def satisfies_rule(clauses, score):
        subset_scores = [bayes_factors[other][1] for other in bayes_factors if other < clauses]
        superset_scores = [bayes_factors[other][1] for other in bayes_factors if other > clauses]
        is_concise = not any(other * (1 + 1e-9) >= score for other in subset_scores)
        is_dominated = any(other > score * (1 + 1e-9) for other in superset_scores)
        return rule == "all" or (is_concise and (rule == "concise" or not is_dominated))

    return {
        clauses: gbf
        for clauses, (gbf, score) in bayes_factors.items()
        if score > 1 + 1e-9 and satisfies_rule(clauses, score)
    }


def get_gbf_by_hypothesis(result):
    return {frozenset(row.hypothesis.items()): row.gbf for row in result.rows}


@pytest.mark.parametrize("refuted", [False, True])
@pytest.mark.parametrize("rule", ["all", "concise", "minimal"])
def test_explain_matches_enumeration(rule, refuted):
    for seed in range(25):
        network = make_random_network(
            seed, variable_count=6, state_range=(2, 3), zero_proportion=0.25 * (seed % 2)
        )
        given = {"v5": bnapp.most_probable(network).assignment["v5"]}
        targets = ["v3", "v0", "v1", "v2"][: 1 + seed % 4]
        result = bnapp.explain(network, given, targets, None, rule, refuted)
        assert result.exact
        assert get_gbf_by_hypothesis(result) == pytest.approx(
            enumerate_explanations(network, given, targets, rule, refuted)
        )
        factors = [row.gbf for row in result.rows]
        assert factors == pytest.approx(sorted(factors, reverse=not refuted))
        assert bnapp.explain(network, given, targets, 2, rule, refuted).rows == result.rows[:2]


@pytest.mark.parametrize(
    ("finding", "expected"),
    [
        ("dysp", {"bronc": 6.1391, "lung": 1.9678, "tub": 1.8276}),
        ("xray", {"lung": 16.4231, "tub": 9.6886, "bronc": 1.2535}),
    ],
)
def test_explain_matches_asia_reference_values(finding, expected):
    asia = bnapp.example_network("asia")
    actual = get_gbf_by_hypothesis(
        bnapp.explain(asia, {finding: "yes"}, list(expected), None, "all")
    )
    for name, gbf in expected.items():
        assert actual[frozenset({(name, "yes")})] == pytest.approx(gbf, abs=5e-5)


@pytest.fixture
def circuit():
    states = dict.fromkeys("ABCD", ("ok", "defective"))
    states |= dict.fromkeys(["a", "b", "c", "d", "output"], ("none", "current"))
    tables = {gate: [1 - p, p] for gate, p in zip("ABCD", (0.016, 0.1, 0.15, 0.1), strict=True)}
    for wire, p in zip("abcd", (0.999, 0.99, 0.985, 0.995), strict=True):
        tables[wire] = [[1, 0]] * (1 if wire in "ab" else 3) + [[1 - p, p]]
    no_output = [0.1**a * 0.01**c * 0.005**d for a, c, d in product((0, 1), repeat=3)]
    tables["output"] = [[p, 1 - p] for p in no_output]
    parents = {"a": ["A"], "b": ["B"], "c": ["C", "b"], "d": ["D", "b"], "output": list("acd")}
    return bnapp.Network(states, parents, tables)


def test_explain_matches_circuit_reference_values(circuit):
    given = {"output": "current"}
    assert bnapp.posteriors(circuit, given).evidence_probability == pytest.approx(
        0.0369055, abs=5e-8
    )
    table = bnapp.explain(circuit, given, list("ABCD"), top=3).table
    assert list(table.hypothesis) == [
        dict.fromkeys(gates, "defective") for gates in ("BC", "A", "BD")
    ]
    assert list(table.gbf) == pytest.approx([42.6152, 39.4513, 35.8848], abs=5e-5)
    assert table.prior[1] == pytest.approx(0.016)
    assert table.update_ratio[1] == pytest.approx(table.posterior[1] / 0.016)
    single_fault = frozenset({("B", "defective")})
    concise_gbfs = get_gbf_by_hypothesis(
        bnapp.explain(circuit, given, list("ABCD"), None, "concise")
    )
    assert concise_gbfs[single_fault] == pytest.approx(16.6545, abs=5e-5)
    assert single_fault not in get_gbf_by_hypothesis(
        bnapp.explain(circuit, given, list("ABCD"), None)
    )


def test_certain_hypotheses_have_infinite_gbf_and_tie_by_target_order(circuit):
    result = bnapp.explain(circuit, {"c": "current"}, ["C", "B", "A"])
    assert [(row.hypothesis, row.gbf) for row in result.rows] == [
        ({"C": "defective"}, math.inf),
        ({"B": "defective"}, math.inf),
    ]
    assert "leaves no doubt" in result.sentence


def test_nearly_certain_hypothesis_avoids_cancellation():
    network = bnapp.Network(
        {"h": ["no", "yes"], "e": ["no", "yes"]},
        {"e": ["h"]},
        {"h": [0.5, 0.5], "e": [[1, 1e-30], [0.5, 0.5]]},
    )
    assert bnapp.explain(network, {"e": "yes"}).rows[0].gbf == pytest.approx(0.5e30)


@pytest.mark.parametrize("refuted", [False, True])
def test_beam_search_is_flagged_and_has_exact_factors(monkeypatch, refuted):
    alarm = bnapp.example_network("alarm")
    arguments = (alarm, {"BP": "LOW", "CVP": "HIGH"}, alarm.variables[2:9])
    exact_result = bnapp.explain(*arguments, None, "concise", refuted)
    top_row = bnapp.explain(*arguments, 1, "minimal", refuted).rows[0]
    monkeypatch.setattr(search, "MAX_EXACT_HYPOTHESES", 0)
    beam_result = bnapp.explain(*arguments, 10, "concise", refuted)
    assert not beam_result.exact and "bounded search" in beam_result.sentence
    assert len(beam_result.rows) == 10
    for clauses, gbf in get_gbf_by_hypothesis(beam_result).items():
        assert get_gbf_by_hypothesis(exact_result)[clauses] == pytest.approx(gbf)
    assert bnapp.explain(*arguments, 1, "minimal", refuted).rows[0].gbf == pytest.approx(
        top_row.gbf
    )


def test_beam_search_rows_are_minimal_under_one_clause_extension():
    hepar2 = bnapp.example_network("hepar2")
    given = {"carcinoma": "present", "fatigue": "present"}
    targets = sorted(hepar2.graph.ancestors(given) - set(given))
    result = bnapp.explain(hepar2, given, targets)
    assert not result.exact and result.rows
    for row in result.rows:
        for name in set(targets) - set(row.hypothesis):
            extended_result = bnapp.explain(hepar2, given, [*row.hypothesis, name], None, "minimal")
            assert frozenset(row.hypothesis.items()) in get_gbf_by_hypothesis(extended_result)


def test_explain_enumerates_ten_million_hypotheses():
    alarm = bnapp.example_network("alarm")
    targets = [name for name in alarm.variables if len(alarm.states(name)) == 4]
    targets += ["HR", "CO", "LVFAILURE", "HYPOVOLEMIA"]
    result = bnapp.explain(alarm, {"BP": "LOW"}, targets, top=1)
    assert result.exact and result.weighed > 10_000_000
    top_row = result.rows[0]
    assert top_row.prior == pytest.approx(math.exp(bnapp.log_evidence(alarm, top_row.hypothesis)))


def test_describe_strength_returns_label():
    assert describe_strength(1.7) == "supports: not worth mentioning"
    assert describe_strength(10) == "supports: strong"
    assert describe_strength(1 / 5) == "refutes: substantial"
    assert describe_strength(0) == "refutes: decisive"


def test_explain_rejects_invalid_query(circuit):
    with pytest.raises(bnapp.InputError, match="nothing to explain"):
        bnapp.explain(circuit, {})
    with pytest.raises(bnapp.InputError, match="already known"):
        bnapp.explain(circuit, {"A": "ok"}, ["A"])
    with pytest.raises(bnapp.ImpossibleEvidenceError, match="A = ok and a = current"):
        bnapp.explain(circuit, {"A": "ok", "a": "current"}, ["B"])


def test_explanations_are_immutable(circuit):
    result = bnapp.explain(circuit, {"output": "current"}, ["A"])
    for mapping in (result.given, result.rows[0].hypothesis):
        with pytest.raises(TypeError, match="immutable"):
            mapping["A"] = "ok"
