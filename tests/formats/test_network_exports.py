"""Writing network files, and exchanging models with pgmpy."""

import gzip
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import bnapp
from bnapp import InputError, Network, example_network, read_network, read_project, write_network
from bnapp.examples.network_files import EXAMPLE_NETWORKS
from bnapp.model.paths import DATA_DIRECTORY
from bnapp.project.exports import export_project
from bnapp.project.files import NETWORK_FORMATS, export_network
from data.build_networks import read_network_source
from tests.inference.numeric_networks import build_logistic, build_network, build_normal
from tests.oracles import make_random_network

SUFFIXES = [*NETWORK_FORMATS, ".bnapp.json"]
VARIABLES = ["Grass Wet", "Grass_Wet", "âge", "lymph node", "vegetable1", "A", "a", "table", "1"]
STATES = ["(0, 3]", "élevé", "<5", ">=5", "-1", "1", "<img src=x>", '"; drop', "a//b %c", "", "--"]


def make_special_name_network():
    rng = np.random.default_rng(0)
    states = {name: STATES[index : index + 3] for index, name in enumerate(VARIABLES)}
    parents = {name: VARIABLES[index + 1 : index + 3] for index, name in enumerate(VARIABLES)}
    tables = {name: rng.dirichlet([0.3] * 3, [3] * len(parents[name])) for name in VARIABLES}
    return Network(states, parents, tables)


def compute_pgmpy_posteriors(path, evidence):
    from pgmpy import readwrite
    from pgmpy.inference import VariableElimination

    reader = getattr(readwrite, f"{path.suffix[1:].upper()}Reader")
    model = reader(str(path)).get_model()
    engine = VariableElimination(model)
    factors = {
        name: engine.query([name], evidence, show_progress=False)
        for name in model
        if name not in evidence
    }
    return {
        name: dict(zip(factor.state_names[name], factor.values, strict=True))
        for name, factor in factors.items()
    }


def has_pyagrum_xdsl_order_bug(path):
    """Detect pyAgrum 3.3.1's order: its first parent varies fastest, GeNIe's and pgmpy's last."""
    import pyagrum as gum

    write_network(example_network("asia"), path)
    model = gum.loadBN(str(path))
    return model.cpt("dysp")[{"bronc": "yes", "either": "no", "dysp": "yes"}] == pytest.approx(0.7)


def compute_pyagrum_posteriors(path, evidence):
    import pyagrum as gum

    if path.suffix == ".xdsl" and has_pyagrum_xdsl_order_bug(path.with_stem("probe")):
        parent_list_pattern = r"(?<=<parents>)[^<]*"
        path.write_text(
            re.sub(
                parent_list_pattern,
                lambda match: " ".join(match[0].split()[::-1]),
                path.read_text(),
            )
        )
    model = gum.loadBN(str(path.rename(str(path).replace(".xmlbif", ".bifxml"))))
    engine = gum.LazyPropagation(model)
    engine.setEvidence(evidence)
    return {
        name: dict(zip(model.variable(name).labels(), engine.posterior(name).tolist(), strict=True))
        for name in model.names() - evidence.keys()
    }


# Importing pgmpy.inference imports a module that pgmpy itself has deprecated.
@pytest.mark.filterwarnings("ignore:`pgmpy.estimators.StructureScore` is deprecated:FutureWarning")
@pytest.mark.parametrize(
    "compute_reference", [compute_pgmpy_posteriors, compute_pyagrum_posteriors]
)
@pytest.mark.parametrize("suffix", NETWORK_FORMATS)
@pytest.mark.parametrize("example", ["special names", "child"])
def test_other_libraries_compute_same_posteriors_from_export(
    example, suffix, compute_reference, tmp_path
):
    network = (
        make_special_name_network() if example == "special names" else example_network(example)
    )
    path, evidence_name = tmp_path / f"export{suffix}", network.variables[0]
    substitutes = {
        (renaming.variable, renaming.state): renaming.written
        for renaming in write_network(network, path)
    }

    def get_exported_name(variable, state=None):
        return substitutes.get((variable, state), variable if state is None else state)

    state = network.states(evidence_name)[1]
    posteriors = bnapp.posteriors(network, {evidence_name: state})
    reference = compute_reference(
        path, {get_exported_name(evidence_name): get_exported_name(evidence_name, state)}
    )
    assert len(reference) == len(network.variables) - 1
    for name in network.variables[1:]:
        expected = {
            get_exported_name(name, state): posteriors[name][state]
            for state in network.states(name)
        }
        assert reference[get_exported_name(name)] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_network_and_layout_round_trip_exactly(suffix):
    networks = [make_random_network(seed, zero_proportion=0.2) for seed in range(10)]
    for network in [
        *networks,
        make_special_name_network(),
        *map(example_network, EXAMPLE_NETWORKS),
    ]:
        layout = {name: (70 * index, index * index) for index, name in enumerate(network.variables)}
        project = read_project(export_network(network, suffix, layout).content, f"x{suffix}")
        assert (project.network, project.layout) == (network, layout)


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(st.lists(st.text(st.characters(), min_size=1), min_size=2, max_size=2, unique=True))
def test_arbitrary_names_round_trip(names):
    parent, child = names
    tables = {parent: [0.25, 0.75], child: np.eye(2)}
    network = Network(dict.fromkeys(names, names), {child: [parent]}, tables)
    for suffix in SUFFIXES:
        assert read_network(export_network(network, suffix).content, f"x{suffix}") == network


def test_export_reports_only_substituted_names():
    network = Network({"x": ["(0, 3]", "élevé"]}, {}, {"x": [0.5, 0.5]})
    messages = {
        suffix: [str(renaming) for renaming in export_network(network, suffix).renamings]
        for suffix in SUFFIXES
    }
    assert messages[".xmlbif"] == messages[".bnapp.json"] == []
    assert messages[".xdsl"] == ["The state '(0, 3]' of 'x' is written as 'x_0_3'."]
    assert messages[".bif"][1] == "The state 'élevé' of 'x' is written as 'eleve'."


def test_file_suffix_selects_format_and_invalid_paths_raise(tmp_path):
    asia = example_network("asia")
    write_network(asia, tmp_path / "ASIA.NET.GZ")
    assert gzip.decompress((tmp_path / "ASIA.NET.GZ").read_bytes()).startswith(b"net")
    assert read_network(tmp_path / "ASIA.NET.GZ") == asia
    with pytest.raises(InputError, match=r"\.xdsl"):
        write_network(asia, tmp_path / "asia.dne")
    with pytest.raises(InputError, match="cannot be written"):
        write_network(asia, tmp_path / "absent" / "asia.bif")
    with pytest.raises(InputError, match="not a network file"):
        read_network(b"a,b\n1,2\n", "table.csv")


@pytest.mark.parametrize("name", EXAMPLE_NETWORKS)
def test_example_matches_source_and_round_trips_through_pgmpy(name):
    assert (DATA_DIRECTORY / "networks" / f"{name}.bif").read_bytes() == read_network_source(name)
    project = bnapp.example_project(name)
    assert project.source
    assert -8 < bnapp.log_evidence(project.network, project.given) < 0
    model = bnapp.to_pgmpy(project.network)
    assert model.check_model()
    assert bnapp.from_pgmpy(model) == project.network


def test_from_pgmpy_matches_states_by_label():
    from pgmpy.factors.discrete import TabularCPD
    from pgmpy.models import DiscreteBayesianNetwork

    model = DiscreteBayesianNetwork([(1, "b")])
    model.add_cpds(TabularCPD(1, 2, [[0.3], [0.7]], state_names={1: [False, True]}))
    with pytest.raises(InputError, match="no probability table for 'b'"):
        bnapp.from_pgmpy(model)
    names = {"b": ["u", "v"], 1: [True, False]}
    model.add_cpds(TabularCPD("b", 2, [[0.9, 0.2], [0.1, 0.8]], [1], [2], state_names=names))
    assert bnapp.from_pgmpy(model).factor("b")[{"1": "True", "b": "u"}] == 0.9
    with pytest.raises(InputError, match="DiscreteBayesianNetwork, not str"):
        bnapp.from_pgmpy("asia")


@pytest.mark.parametrize("suffix", NETWORK_FORMATS)
def test_export_has_tables_over_bins(suffix, tmp_path):
    regressions = {"x": build_normal(0, 1), "y": build_normal(1, 0.5, x=2)}
    network = build_network(regressions | {"z": build_logistic(-1, x=1, y=0.3)}, bin_count=8)
    write_network(network, path := tmp_path / f"numeric{suffix}")
    assert read_network(path) == Network(*network.to_dicts())
    actual = compute_pyagrum_posteriors(path, {"z": "yes"})
    expected = bnapp.posteriors(network, {"z": "yes"})
    for name in "xy":
        assert list(actual[name].values()) == pytest.approx(expected.get_vector(name), abs=1e-6)
    assert bnapp.from_pgmpy(bnapp.to_pgmpy(network)) == Network(*network.to_dicts())


def test_regression_above_table_limit_exports_only_as_project_or_graph():
    regressions = {name: build_normal(0, 1) for name in "abcde"}
    network = build_network(regressions | {"y": build_logistic(0, **dict.fromkeys("abcde", 1))})
    project = bnapp.Project("Wide", network)
    for suffix in NETWORK_FORMATS:
        with pytest.raises(bnapp.TooLargeError, match=r"'y'.* 5 parents .* Save a bnapp project"):
            export_project(project, suffix, with_data=False)
    with pytest.raises(bnapp.TooLargeError, match="Save a bnapp project"):
        bnapp.to_pgmpy(network)
    assert read_network(export_project(project, ".bnapp.json", False).content) == network
    assert (
        len(bnapp.read_graph(export_project(project, ".dot", False).content.decode()).graph.arcs)
        == 5
    )
