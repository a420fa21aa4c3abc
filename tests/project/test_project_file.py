import base64
import json
import re
import zlib
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest

import bnapp
from bnapp import Dataset, Graph, InputError, Network, Project, TooLargeError, read_project
from bnapp.model.cpds import LogisticCPD, NormalMixture, NumericCPD
from bnapp.model.numeric import NumericScale, StateRange, get_text_value
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.model.terms import Feature, LinearPredictor
from bnapp.project import json_format
from bnapp.project.files import serialize_project
from tests.oracles import get_repository_path

VERSION_1, VERSION_1_NUMERIC, VERSION_2 = (
    Path(__file__).with_name(f"version-{name}.bnapp.json") for name in ("1", "1-numeric", "2")
)


def make_full_project():
    """Set every field. The version 1 fixture stores this project, and must not be regenerated."""
    size, mood = "size <img src=x>", 'mood "; drop\n😀'
    labels = {size: ("(0, 3]", "élevé"), mood: ("None", "=1+1", "")}
    rules = (
        ColumnRule(size, "numbers", labels[size], cuts=(3.1,), as_labels=True),
        ColumnRule(mood, states=labels[mood]),
    )
    recipe = Recipe((*rules, ColumnRule("n", "weight")), notes=("One title row was skipped.",))
    tables = {size: [1 / 3, 2 / 3], mood: [[0.1, 0.2, 0.7], [5e-324, 0, 1]]}
    measurements = {
        size: np.array([0.1 + 0.2, np.nan, 7e300]),
        "day": np.array(["2024-02-29", "NaT", "1969-12-31T23:59:59"], "datetime64[us]"),
    }
    codes = np.array([[0, -1, 1], [2, 1, 0]], np.int8)
    return Project(
        name="Ünïcode \ud83d",
        network=Network(labels, {mood: [size]}, tables, recipe),
        data=Dataset(labels, codes, np.array([1, 2.5, 0]), recipe, measurements),
        source="Invented for a test.",
        learned=True,
        given={mood: {"None": 0.1, "=1+1": 2.0, "": 0.0}, size: "élevé"},
        do={size: "élevé"},
        layout={size: (0.1, -20.0)},
        causal_graph=Graph([size, mood, "U"], [("U", mood), (size, mood), ("U", size)]),
        hidden=("U",),
        settings={"seed": 2**70, "tiers": [["a"], []], "prior": 0.1, "more": {"on": None}},
        example="sample",
        report=({"title": "A *result*", "values": [1, 2.5, False]},),
    )


def make_numeric_project():
    """Set every field that version 2 added. Its fixture must not be regenerated either."""
    states = {"dose": ("0 to 1", "2 to 3", "4 to 5", "6 or more", "(blank)"), "ill": ("0", "1")}
    points = np.arange(4)[:, None] * 2 + np.repeat([0.0, 1.0], 4)
    ranges = (StateRange("under 4", 0, 2), StateRange("4 or more", 2, 4))
    scale = NumericScale((2, 4, 6), points, [0.4, 0.3, 0.2, 0.1], ranges, True, 0.0, 7.0)
    dose = NumericCPD(
        LinearPredictor.from_constant(1 / 3),
        LinearPredictor.from_constant(-0.5),
        Feature("dose", "line", (0, 2, 7), (-1, 0, 1)),
        NormalMixture((0.75, 0.25), (-0.1, 0.3), (0.8, 1.5)),
        (0, get_text_value(0)),
        LogisticCPD(LinearPredictor.from_constant(0, -1, -2)),
        minimum=0,
        is_integer=True,
    )
    line, curve = (Feature("dose", kind, (0, 7), (0, 1)) for kind in ("line", "curve"))
    terms = ((), (line, curve), (Feature("dose", "lookup", (get_text_value(0),), (1,)),))
    ill = LogisticCPD(LinearPredictor(terms, [[0, -1], [0, 2.5], [0, 0.1]]))
    rule = ColumnRule(
        "dose", "numbers", states["dose"], scale.cuts, "auto", missing_state="(blank)"
    )
    network = Network(
        states,
        {"ill": ["dose"]},
        {"ill": [[0.7, 0.3]] * 5},
        Recipe((rule,)),
        scales={"dose": scale},
        regressions={"dose": dose, "ill": ill},
    )
    return replace(make_full_project(), network=network, given={"ill": True}, do={"dose": 2.5})


def assert_projects_equal(actual, expected):
    for field in fields(Project):
        if field.name != "data":
            assert getattr(actual, field.name) == getattr(expected, field.name), field.name
    assert actual.network.recipe == expected.network.recipe
    assert actual.data.fingerprint == expected.data.fingerprint
    assert actual.data.recipe == expected.data.recipe
    assert actual.data.measurements["day"].dtype == expected.data.measurements["day"].dtype


def test_every_field_round_trips_exactly(tmp_path):
    project, empty_project = make_full_project(), Project("")
    assert all(getattr(project, f.name) != getattr(empty_project, f.name) for f in fields(Project))
    for name in ("work.bnapp.json", "work.bnapp.json.gz"):
        bnapp.write_project(project, tmp_path / name, with_data=True)
        assert_projects_equal(read_project(tmp_path / name), project)


def test_read_project_reads_version_1_fixture():
    assert_projects_equal(read_project(VERSION_1), make_full_project())
    assert bnapp.read_network(VERSION_1) == make_full_project().network


def test_read_project_reads_version_2_fixture():
    assert_projects_equal(read_project(VERSION_2), make_numeric_project())


def test_version_1_numeric_project_keeps_answers_and_migrates_rules():
    """Release 1 wrote the fixture from simulated rows, and computed the expected posterior."""
    project = read_project(VERSION_1_NUMERIC)
    result = bnapp.posteriors(project.network, project.given, project.do)
    assert result["death"]["yes"] == pytest.approx(0.6206594860255927, rel=1e-12)
    assert not project.network.scales and project.data.recipe == project.network.recipe
    methods = {r.column: r.method for r in project.data.recipe.rules if r.kind == "numbers"}
    assert methods == dict.fromkeys(["age", "dose", "spent"], "auto") | {
        "income": "quantile",
        "weight": "cuts",
        "height": "width",
    }
    network = bnapp.fit(project.data, project.network)
    assert len(network.states("age")) > 3 and "death" in network.regressions
    assert network.states("weight") == project.data.states("weight")


@pytest.mark.parametrize("max_readable_cells", [0, 50_000])
def test_learned_numeric_network_round_trips(max_readable_cells, monkeypatch):
    monkeypatch.setattr(json_format, "_MAX_READABLE_CELLS", max_readable_cells)
    network = bnapp.example_project("nhefs").network
    project = Project("", network, given={"age": np.int64(61)}, do={"weight in 1971": 80.5})
    loaded_project = read_project(serialize_project(project))
    assert network.regressions and loaded_project.network == network
    assert loaded_project.network.recipe == network.recipe
    tables = (bnapp.posteriors(p.network, p.given, p.do).table for p in (loaded_project, project))
    assert next(tables).equals(next(tables))


def test_data_is_omitted_by_default():
    project = read_project(serialize_project(make_full_project()))
    assert (project.data, project.example) == (None, "")
    assert project.network.recipe == make_full_project().network.recipe


def test_empty_and_large_projects_round_trip():
    with pytest.raises(InputError, match="no network yet"):
        bnapp.read_network(serialize_project(Project("Empty")), "empty.bnapp.json")
    zero_row_project = replace(
        make_full_project(), data=make_full_project().data.select_rows(slice(0))
    )
    assert_projects_equal(read_project(serialize_project(zero_row_project, True)), zero_row_project)
    large_network = bnapp.read_network(get_repository_path("barley"))
    content = serialize_project(Project("Barley", large_network))
    assert read_project(content).network == large_network
    assert len(content) < large_network.parameters.nbytes


def encode_zero_bytes(byte_count):
    return base64.b64encode(zlib.compress(bytes(byte_count))).decode()


@pytest.mark.parametrize(
    ("path", "value", "error_type", "message"),
    [
        ("version", 3, InputError, "format version 3, .* Update bnapp"),
        ("format", "other", InputError, "not a bnapp project"),
        ("given", {"a": [1]}, InputError, "damaged, in 'given'"),
        ("given", {"a": float("nan")}, InputError, "damaged, in 'given'"),
        ("do", {"a": {"x": 1}}, InputError, "damaged, in 'do'"),
        ("layout", {"a": [1]}, InputError, "damaged, in 'layout'"),
        ("settings", {"a": float("nan")}, InputError, "'settings' contains nan"),
        ("network/variables/0/table", [0.5, 0.4], InputError, "add up to 0.9"),
        ("data/rows", 10**12, TooLargeError, "limit"),
        ("data/rows", 2, InputError, "damaged, in 'codes'"),
        ("data/labels", {"a": ["x"], "b": ["y"]}, InputError, "damaged, in 'codes'"),
        ("data/codes/zlib", encode_zero_bytes(10**7), InputError, "damaged, in 'codes'"),
        ("data/weights/type", "|O", InputError, "damaged, in 'weights'"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_read_project_error_identifies_cause(path, value, error_type, message):
    with pytest.raises(error_type, match=message):
        read_edited_project(VERSION_1, path, value)


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("0/scale/cuts", [60, 40, 50], "`cuts` must be finite and increasing"),
        ("0/scale/points/0", [1], "damaged, in 'points'"),
        ("0/scale/ranges/0/stop", 3, "`ranges` must partition"),
        ("0/scale/ranges/0/stop", "2", "damaged, in 'stop'"),
        ("0/scale", None, "needs bins in `scales`"),
        ("0/regression/kind", "tree", "damaged, in 'kind'"),
        ("0/regression/noise/weights", [0.5, 0.6], "must add up to 1"),
        ("0/regression/selector", None, "`selector` needs one more output"),
        ("0/regression/transform/values", [2, 1, 0], "must be an increasing line"),
        ("0/has_table", True, "damaged, in 'table'"),
        ("1/regression/logits/coefficients/0/1", float("inf"), "damaged, in 'coefficients'"),
        ("1/regression/logits/terms/1/0/variable", "other", "not one of its parents"),
        ("1/regression/logits/terms", [], "needs a row for each of 0 terms"),
    ],
)
def test_read_project_rejects_invalid_scale_or_regression(path, value, message):
    with pytest.raises(InputError, match=message):
        read_edited_project(VERSION_2, f"network/variables/{path}", value)


def test_size_limit_applies_to_compiled_tables():
    parents = {f"p{index}": list("0123456789") for index in range(5)}
    children = {f"c{index}": list("0123456789") for index in range(130)}
    cpd = LogisticCPD(LinearPredictor.from_constant(*range(10)))
    states, arcs = parents | children, dict.fromkeys(children, tuple(parents))
    network = Network(states, arcs, {}, regressions=dict.fromkeys(states, cpd))
    with pytest.raises(TooLargeError, match="130,000,050 cells"):
        serialize_project(Project("Wide", network))


def read_edited_project(fixture, path, value):
    record = container = json.loads(fixture.read_bytes())
    *keys, last_key = (int(key) if key.isdigit() else key for key in path.split("/"))
    for key in keys:
        container = container[key]
    container[last_key] = value
    return read_project(json.dumps(record).encode(), "edited.bnapp.json")


@pytest.mark.parametrize("value", [{1: "a"}, {"a"}, float("inf"), np.arange(2)])
def test_write_project_rejects_non_json_value_and_preserves_existing_file(value, tmp_path):
    (tmp_path / "work.json").write_text("older")
    with pytest.raises(InputError, match="'settings' contains"):
        bnapp.write_project(Project("x", settings={"choice": value}), tmp_path / "work.json")
    assert (tmp_path / "work.json").read_text() == "older"


def test_serialized_project_matches_version_2_fixture():
    # The compressed arrays are excluded, since their bytes depend on the zlib implementation.
    actual, expected = (
        re.sub(rb'"zlib":"[^"]*"', b"", content).splitlines()
        for content in (serialize_project(make_numeric_project(), True), VERSION_2.read_bytes())
    )
    assert actual == expected
