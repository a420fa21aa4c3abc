from dataclasses import replace

import numpy as np
import pytest

import bnapp
from bnapp.inference.projection import with_graph
from bnapp.model import editing
from bnapp.project import edits
from tests.oracles import compute_marginal, enumerate_joint, make_random_network


@pytest.fixture
def asia():
    return bnapp.example_network("asia")


def apply_edit(project, edit, *arguments):
    return replace(project, **edit(project, *arguments).changes)


def apply_arc_edit(project, action, arc):
    return apply_edit(
        project, edits.replace_graph, editing.edited_graph(project.network.graph, action, arc)
    )


def test_arc_edit_rejects_cycle_and_invalid_arcs(asia):
    with pytest.raises(bnapp.CycleError) as error_info:
        editing.edited_graph(asia.graph, "add", ("xray", "asia"))
    assert set(error_info.value.cycle) == {"asia", "tub", "either", "xray"}
    for action, arc in [("add", ("asia", "tub")), ("remove", ("tub", "asia")), ("add", ("a", "b"))]:
        with pytest.raises(bnapp.InputError):
            editing.edited_graph(asia.graph, action, arc)


@pytest.mark.parametrize("seed", range(12))
def test_projected_tables_equal_original_conditionals(seed):
    old_network, graph = (
        make_random_network(seed, zero_proportion=0.2),
        make_random_network(seed + 100).graph,
    )
    new_network, joint = with_graph(old_network, graph), enumerate_joint(old_network)
    assert new_network.graph == graph
    for name in new_network.variables:
        family_marginal = compute_marginal(old_network, joint, new_network.get_family(name))
        assert new_network.table(name) * family_marginal.sum(-1, keepdims=True) == pytest.approx(
            family_marginal
        )


@pytest.mark.parametrize("edit", [("add", ("asia", "dysp")), ("reverse", ("asia", "tub"))])
def test_added_arc_or_covered_reversal_preserves_joint(asia, edit):
    new_network = with_graph(asia, editing.edited_graph(asia.graph, *edit))
    assert enumerate_joint(new_network) == pytest.approx(enumerate_joint(asia))


def test_replace_states_adds_removes_renames_and_reorders(asia):
    reordered_network = editing.replace_states(asia, "lung", ["no", "yes"])
    assert bnapp.posteriors(reordered_network)["dysp"] == pytest.approx(
        bnapp.posteriors(asia)["dysp"]
    )
    assert editing.replace_states(asia, "lung", ["ill", "no"]).parameters == pytest.approx(
        asia.parameters
    )
    extended_network = editing.replace_states(asia, "asia", ["yes", "maybe", "no"])
    assert extended_network.table("asia") == pytest.approx([0.01 * 2 / 3, 1 / 3, 0.99 * 2 / 3])
    assert extended_network.table("tub")[:, 0] == pytest.approx([0.05, 0.03, 0.01])
    restored_network = editing.replace_states(extended_network, "asia", ["yes", "no"])
    assert restored_network.parameters == pytest.approx(asia.parameters)
    assert editing.replace_states(asia, "either", ["yes"]).table("either").min() == 1


def test_replace_cells_rescales_unedited_cells():
    network = bnapp.Network({"a": ["x", "y", "z"]}, {}, {"a": [0.2, 0.2, 0.6]})
    assert editing.replace_cells(network, "a", {(0, 0): 0.6}).table("a") == pytest.approx(
        [0.6, 0.1, 0.3]
    )
    counts = {(0, 0): 1, (0, 1): 1, (0, 2): 2}
    assert editing.replace_cells(network, "a", counts, True).table("a").tolist() == [
        0.25,
        0.25,
        0.5,
    ]
    for cells in (counts, {(0, 0): 1.2}, {(0, 0): np.nan}, {(0, 0): -0.1}):
        with pytest.raises(bnapp.InputError, match="'a'"):
            editing.replace_cells(network, "a", cells)


def test_edits_build_network_without_data():
    project = apply_edit(bnapp.Project("mine"), edits.add_variable, "rain", ["yes", "no"])
    project = apply_edit(project, edits.add_variable, "wet", ["yes", "no"])
    project = apply_arc_edit(project, "add", ("rain", "wet"))
    project = apply_edit(project, edits.set_table_cells, "wet", {(0, 0): 0.9, (1, 0): 0.3})
    assert bnapp.posteriors(project.network, {"wet": "yes"})["rain"]["yes"] == pytest.approx(0.75)
    with pytest.raises(bnapp.InputError, match="already a variable"):
        edits.add_variable(project, "wet", ["a"])


def test_rename_and_removal_update_hidden_variables(asia):
    project = bnapp.Project("a", asia, hidden=("tub", "lung"))
    project = apply_edit(project, edits.redefine_variable, "tub", "tb", ["yes", "no"])
    remaining_names = [name for name in project.network.variables if name != "lung"]
    project = apply_edit(
        project,
        edits.replace_graph,
        editing.extract_subgraph(project.network.graph, remaining_names),
    )
    assert project.hidden == ("tb",)


def test_rename_and_removal_update_evidence_and_layout(asia):
    evidence = {"xray": "yes", "dysp": {"yes": 0.8, "no": 0.1}}
    project = bnapp.Project("a", asia, given=evidence, do={"smoke": "no"}, layout={"xray": (1, 2)})
    project = apply_edit(project, edits.redefine_variable, "xray", "scan", ["shadow", "no"])
    project = apply_edit(project, edits.redefine_variable, "dysp", "dysp", ["yes", "never"])
    assert project.given == {"scan": "shadow", "dysp": {"yes": 0.8, "never": 0.1}}
    assert project.layout == {"scan": (1, 2)}
    remaining_names = [name for name in project.network.variables if name not in ("scan", "smoke")]
    project = apply_edit(
        project,
        edits.replace_graph,
        editing.extract_subgraph(project.network.graph, remaining_names),
    )
    assert (list(project.given), project.do, project.layout) == (["dysp"], {}, {})
    assert project.network.table("lung") == pytest.approx([0.055, 0.945])


@pytest.fixture
def fitted_project(asia):
    data = bnapp.sample(asia, 500)
    return bnapp.Project("a", bnapp.fit(data, asia.arcs), data)


def test_arc_edit_with_data_matches_full_fit(fitted_project):
    project = apply_arc_edit(
        apply_arc_edit(fitted_project, "add", ("asia", "dysp")), "reverse", ("smoke", "lung")
    )
    assert project.network == bnapp.fit(project.data, project.network.arcs)


def test_arc_edit_fits_incomplete_rows(fitted_project):
    is_missing = np.random.default_rng(0).random(fitted_project.data.codes.shape) < 0.2
    data = replace(fitted_project.data, codes=np.where(is_missing, -1, fitted_project.data.codes))
    project = apply_arc_edit(replace(fitted_project, data=data), "add", ("smoke", "dysp"))
    expected = bnapp.fit(data, project.network.arcs).table("dysp")
    assert project.network.table("dysp") == pytest.approx(expected)


def test_manual_table_is_preserved_until_refit(fitted_project):
    project = apply_edit(fitted_project, edits.set_table_cells, "xray", {(0, 0): 0.7, (1, 0): 0.2})
    project = apply_arc_edit(
        apply_arc_edit(project, "add", ("smoke", "xray")), "remove", ("asia", "tub")
    )
    assert project.network.table("xray")[..., 0].tolist() == [[0.7, 0.7], [0.2, 0.2]]
    assert edits.get_manual_tables(project) == ["xray"]
    project = apply_edit(project, edits.refit_tables)
    assert project.network == bnapp.fit(project.data, project.network.arcs)
    assert edits.get_manual_tables(project) == []


def test_unmeasured_parent_preserves_fitted_table(fitted_project):
    project = apply_arc_edit(
        apply_edit(fitted_project, edits.add_variable, "new", ["a", "b"]), "add", ("new", "tub")
    )
    assert (project.network.table("tub")[:, 1] == fitted_project.network.table("tub")).all()
    with pytest.raises(bnapp.InputError, match="Data page"):
        edits.redefine_variable(project, "tub", "other", ["yes", "no"])
