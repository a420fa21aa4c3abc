"""Edits of networks that have scales and regressions."""

from dataclasses import replace

import numpy as np
import pytest

import bnapp
from bnapp.inference.projection import with_graph
from bnapp.model.editing import edited_graph, extract_subgraph, rename_variable, replace_states
from bnapp.model.graph import Graph
from bnapp.project import edits
from bnapp.project.data_edits import replace_data
from bnapp.project.refitting import get_measured_variables
from tests.inference.numeric_networks import build_logistic, build_network, build_normal
from tests.numeric_projects import (
    ARCS,
    build_numeric_project,
    build_targeted_project,
    simulate_frame,
)


def apply_edit(project, edit, *args):
    return replace(project, **edit(project, *args).changes)


def edit_arc(project, action, *arc):
    graph = edited_graph(project.network.graph, action, arc)
    return apply_edit(project, edits.replace_graph, graph)


def compute_mean(network, name, **given):
    return bnapp.posteriors(network, given).summarise(name).mean


@pytest.fixture(scope="module")
def chain():
    """A project without data: group -> x -> y -> flag."""
    regressions = {"group": build_logistic(0), "x": build_normal(0, 1, group=2)}
    regressions |= {"y": build_normal(0, 1, x=1), "flag": build_logistic(0, y=1)}
    return bnapp.Project("chain", build_network(regressions), given={"x": 1.5}, do={"y": "high"})


def test_edited_arcs_give_the_network_that_fit_gives():
    project = edit_arc(build_numeric_project(), "reverse", "age", "cost")
    expected = bnapp.fit(project.data, project.network.arcs)
    for given in ({"cost": 1_500}, {"age": 70.5}):
        actual_flat = bnapp.posteriors(project.network, given).flat
        assert actual_flat == pytest.approx(bnapp.posteriors(expected, given).flat)
    assert not any(map(project.network.has_given_table, project.network.variables))


def test_network_drawn_from_columns_is_numeric():
    data = build_numeric_project().data
    project = apply_edit(bnapp.Project("p", data=data), edits.add_variable, "age", ())
    project = apply_edit(project, edits.replace_graph, Graph(data.variables, ARCS))
    assert compute_mean(project.network, "cost", age=70) == pytest.approx(1_500, abs=10)
    assert get_measured_variables(project.network, data) == set(data.variables)
    assert project.network.recipe.get_rule("cost").states == project.network.states("cost")


def test_findings_stay_valid_when_bins_change():
    project = build_numeric_project()
    old_network, range_label = project.network, project.data.states("noise 0")[0]
    given = {"age": 61.5, "noise 0": range_label, "noise 1": old_network.states("noise 1")[5]}
    arcs = [*ARCS, ("noise 0", "cost"), ("noise 1", "cost")]
    graph = Graph(old_network.variables, arcs)
    project = apply_edit(replace(project, given=given), edits.replace_graph, graph)
    assert len(project.network.states("age")) < len(old_network.states("age"))
    assert project.given == given
    result = bnapp.posteriors(project.network, given)
    assert result.exact and result.summarise("cost").mean == pytest.approx(1_330, abs=15)


def test_refit_with_missing_values_keeps_regressions():
    frame = simulate_frame()[["age", "cost"]].head(400).copy()
    frame.loc[frame["cost"] > 1_300, "age"] = np.nan
    data = bnapp.read_data(frame)
    project = edit_arc(bnapp.Project("p", bnapp.fit(data), data), "add", "age", "cost")
    with pytest.warns(UserWarning, match="approximate"):
        expected = compute_mean(bnapp.fit(data, [("age", "cost")]), "cost", age=65)
    assert compute_mean(project.network, "cost", age=65) == pytest.approx(expected)


def test_target_without_a_table_can_lose_a_parent_and_be_refitted():
    project = build_targeted_project()
    assert not project.network.can_compile("y")
    remaining_names = [name for name in project.network.variables if name != "x0"]
    graph = extract_subgraph(project.network.graph, remaining_names)
    for source in (project, replace(project, data=None)):
        network = apply_edit(source, edits.replace_graph, graph).network
        given = dict.fromkeys(remaining_names[:-1], 0.6)
        assert bnapp.posteriors(network, given)["y"]["yes"] > 0.95


def test_reversal_without_data_approximates_bayes_rule_and_says_so(chain):
    graph = Graph(
        chain.network.variables, [("group", "x"), ("group", "y"), ("y", "x"), ("y", "flag")]
    )
    edit = edits.replace_graph(chain, graph)
    network = edit.changes["network"]
    assert (
        "simulated" in edit.note
        and network.regressions["flag"] is chain.network.regressions["flag"]
    )
    assert compute_mean(network, "x", y=3, group="no") == pytest.approx(1.5, abs=0.05)


def test_added_arc_and_variable_keep_every_regression(chain):
    project = edit_arc(apply_edit(chain, edits.add_variable, "new", ("a", "b")), "add", "new", "y")
    assert project.network.regressions == chain.network.regressions
    assert project.network.scales == chain.network.scales


def test_projection_of_a_regression_is_the_old_conditional(chain):
    network = with_graph(chain.network, edited_graph(chain.network.graph, "remove", ("y", "flag")))
    assert network.table("flag") == pytest.approx(bnapp.joint(chain.network, "flag").values)
    assert set(network.regressions) == {"group", "x", "y"}


def test_renaming_keeps_regressions_and_numeric_findings(chain):
    project = apply_edit(chain, edits.redefine_variable, "x", "z", chain.network.states("x"))
    project = apply_edit(project, edits.redefine_variable, "y", "w", chain.network.states("y"))
    assert (project.given, project.do) == ({"z": 1.5}, {"w": "high"})
    assert compute_mean(project.network, "w", z=1.5) == pytest.approx(1.5)


def test_state_edits_recode_regressions(chain):
    network = replace_states(chain.network, "group", ["yes", "other", "no"])
    means = [compute_mean(network, "x", group=state) for state in network.states("group")]
    assert means == pytest.approx([2, 1, 0], abs=1e-6)
    flag = bnapp.posteriors(replace_states(network, "flag", ["yes", "no"]), {"y": 1})["flag"]
    assert flag["yes"] == pytest.approx(1 / (1 + np.exp(-1)))
    with pytest.raises(bnapp.InputError, match="'x' is numeric"):
        replace_states(network, "x", ["low", "high"])


@pytest.mark.parametrize(
    ("changes", "is_kept"), [({}, True), ({"as_labels": True}, False), ({"method": "cuts"}, False)]
)
def test_changed_encoding_drops_only_a_network_that_it_outdates(changes, is_kept):
    project = replace(build_numeric_project(), given={"age": 60.0})
    rules = [replace(r, **changes) if r.column == "age" else r for r in project.data.recipe.rules]
    project = replace_data(project, replace(project.data, recipe=bnapp.Recipe(tuple(rules))))
    assert (project.network is not None) == bool(project.given) == is_kept


def test_renamed_numeric_variable_reads_numbers_from_a_case_file():
    network, frame = build_numeric_project().network, simulate_frame().head(5)
    renamed_network = rename_variable(network, "age", "years")
    scores = bnapp.score_cases(renamed_network, frame.rename(columns={"age": "years"}), ["cost"])
    expected = bnapp.score_cases(network, frame, ["cost"]).table["log_probability"]
    assert scores.table["log_probability"].tolist() == pytest.approx(expected.tolist())
