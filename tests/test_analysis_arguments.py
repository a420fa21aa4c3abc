"""Edge-case arguments to the analyses: each gives the from_tuple result, or a specific error."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bnapp

ASIA, DYSP, TUB = bnapp.example_network("asia"), {"dysp": "yes"}, {"tub": "yes"}
HITS, ART = bnapp.example_project("hits"), {"discipline": "Arts"}
ARCS, DATA = HITS.graph.arcs, HITS.data


@pytest.fixture(scope="module")
def effect():
    return bnapp.effect(DATA, ARCS, "days", {"hit": "yes"}, draws=200)


@pytest.fixture(scope="module")
def colleges():
    return bnapp.read_colleges()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bnapp.explain(HITS, DYSP), "`network` must be of type Network, not Project"),
        (lambda: bnapp.explain(ASIA, DYSP, 3), "must be text, not 3"),
        (lambda: bnapp.explain(ASIA, DYSP, without=["tub"]), "`without` maps a variable"),
        (lambda: bnapp.weigh_findings(ASIA, "tub", DYSP), "`hypothesis` maps a variable"),
        (lambda: bnapp.score_cases(HITS.network, DATA, "hit").sentence("days"), "no target"),
        (lambda: bnapp.rank_parameters(None, TUB), "not NoneType"),
        (lambda: bnapp.rank_parameters(ASIA, TUB).top(-1), "at least 0"),
        (lambda: bnapp.sensitivity_curve(ASIA, TUB, DYSP, ("asia", "yes")), "type Parameter"),
        (lambda: bnapp.arc_influence(DATA), "not Dataset"),
        (lambda: bnapp.check_graph(DATA, ARCS, hidden="Rating"), "Did you mean 'rating'"),
        (lambda: bnapp.check_graph(DATA, [("mood", "hit")]), "mark it as hidden"),
        (lambda: bnapp.effect(DATA, ARCS, "days", {"days": None}), "one variable and its state"),
        (lambda: bnapp.correlate([[1, 2]]), "type DataFrame"),
        (lambda: bnapp.compare_regressions(["a", "b"]), "type Regression"),
        (lambda: bnapp.regress(DATA, "hit", baselines=["days"]), "type Mapping"),
        (lambda: bnapp.Assumptions(sat_cuts=("low", "high")), r"`sat_cuts`\) must be a number"),
        (lambda: bnapp.Assumptions().regrouped("Arts", ["50"]), "CIP code"),
        (lambda: bnapp.read_colleges().rank(ART, min_size=np.nan), "`min_size` must be"),
        (lambda: bnapp.read_colleges().profiles(166027, without=["Arts"]), "list of pairs"),
    ],
)
def test_invalid_argument_raises_specific_error(call, message):
    with pytest.raises(bnapp.InputError, match=message):
        call()


def test_scalar_is_accepted_as_single_item_list(effect, colleges):
    paths = bnapp.list_paths(effect.verdict.query, "rating").table
    assert paths["after adjusting"].tolist() == ["open", "blocked by rating"]
    actual = bnapp.explain(ASIA, DYSP, top=np.int64(3), without={"bronc": "yes"})
    assert actual == bnapp.explain(ASIA, DYSP, top=3, without=[{"bronc": "yes"}])
    assert len(bnapp.correlate(bnapp.spiders_frame(), without=2004).table) == 10
    assert colleges.compare(np.int64(166027)).names[0] == "Harvard University"


def test_effect_diagnostics_accept_data_frame():
    study = bnapp.example_project("berkeley")
    frame = study.data.to_frame()
    effect = bnapp.effect(frame, study.graph, "gender", {"admitted": "yes"})
    assert [reversal.variable for reversal in bnapp.reversals(frame, effect)] == ["department"]
    assert bnapp.balance(frame, "gender", "department").shares.shape == (2, 6)


def test_over_equivalent_graphs_rejects_negative_seed(effect):
    with pytest.raises(bnapp.InputError, match="seed"):
        bnapp.over_equivalent_graphs(DATA, effect, seed=-1)


def test_doubly_robust_estimate_is_invariant_to_weight_scale():
    def estimate_effect(weight):
        data = replace(DATA, weights=np.full(len(DATA), weight))
        return bnapp.effect(data, ARCS, "days", {"hit": "yes"}, method="doubly robust").do

    assert estimate_effect(1e13) == pytest.approx(estimate_effect(1e4), abs=1e-4)


def test_fit_gaussian_includes_index_like_column_named_in_arcs():
    noise = np.random.default_rng(0).normal(size=(2, 30))
    frame = pd.DataFrame({"week": range(1, 31), "height": 2 * np.arange(30) + noise[0]})
    frame["rain"] = noise[1]
    table = bnapp.fit_gaussian(frame, [("week", "height")]).table.set_index("variable")
    slope = np.polyfit(frame["week"], frame["height"], 1)[0]
    assert table["coefficients"]["height"] == {"week": pytest.approx(slope)}
    assert list(bnapp.fit_gaussian(frame).left_out) == ["week"]


def test_assumptions_accept_lists(colleges):
    from_list, from_tuple = bnapp.Assumptions(sat_cuts=[900, 1300]), bnapp.Assumptions((900, 1300))
    assert colleges.firmness(ART, from_list).table.equals(colleges.firmness(ART, from_tuple).table)


def test_ranking_factors_multiply_to_gbf_including_zero(colleges):
    table = colleges.rank(ART | {"debt": "up to $20k"}).table
    product = table.filter(like="factor from").prod(axis=1, skipna=False)
    assert (table["factor from discipline"] == 0).any()
    assert product.tolist() == pytest.approx(table["gbf"].tolist())
