"""Reading other programs' network files."""

import csv
import gzip
import itertools
import re

import numpy as np
import pytest

import bnapp
from bnapp import InputError, TooLargeError, read_network, read_project
from tests.formats.network_samples import SAMPLES, TABLE
from tests.oracles import (
    SHARED_DATA_DIRECTORY,
    get_repository_path,
    get_shared_path,
    read_repository_text,
    to_pyagrum,
)

ROW_MAJOR_SUFFIXES = [suffix for suffix in SAMPLES if suffix != "javabayes.bif"]


def parse_text(text, suffix):
    return read_network(text.encode(), f"test.{suffix}")


def edit_sample(suffix, old_text, new_text):
    assert old_text in SAMPLES[suffix]
    return SAMPLES[suffix].replace(old_text, new_text)


@pytest.mark.parametrize("suffix", SAMPLES)
def test_every_format_parses_to_same_network(suffix):
    project = read_project(SAMPLES[suffix].encode(), f"test.{suffix}")
    network = project.network
    a, c, b = network.variables
    assert network.parents(b) == (a, c)
    assert network.table(a).tolist() == [0.25, 0.75]
    np.testing.assert_array_equal(network.table(b), TABLE)
    if suffix != "uai":
        assert (b, network.states(c), project.layout) == ("b", ("p", "q", "r"), {"a": (10, 20)})


@pytest.mark.parametrize("suffix", SAMPLES)
def test_reader_ignores_encoding_newlines_compression_and_suffix(suffix):
    text, expected = SAMPLES[suffix], parse_text(SAMPLES[suffix], suffix)
    for content, name in [
        (text.replace("\n", "\r\n").encode("utf-8-sig"), f"TEST.{suffix.upper()}"),
        (text.replace("\n", "\r").encode(), f"test.{suffix}"),
        (("\n\n" + text.replace("\n", " \n\n")).encode("utf-16"), f"test.{suffix}"),
        (gzip.compress(text.encode()), f"test.{suffix}.gz"),
        (text.encode(), "test.txt"),
        (text.encode(), None),
    ]:
        assert read_network(content, name) == expected


@pytest.mark.parametrize("suffix", ROW_MAJOR_SUFFIXES)
def test_invalid_row_reports_line_and_rounded_row_is_normalised(suffix):
    row = re.search(r"0\.5,? 0\.5\b", SAMPLES[suffix])
    line = SAMPLES[suffix].count("\n", 0, row.start()) + 1
    with pytest.raises(
        InputError, match=rf"Line {line}: .* given . = [y1], . = [q1] add up to 0.9"
    ):
        parse_text(edit_sample(suffix, row[0], row[0][:-1] + "4"), suffix)
    with pytest.raises(InputError, match=rf"Line {line}: .*'O.5' where a number"):
        parse_text(edit_sample(suffix, row[0], row[0][:-3] + "O.5"), suffix)
    with pytest.raises(InputError, match=rf"Line {line}: .*include -0.5"):
        parse_text(edit_sample(suffix, row[0], "1.5 -0.5"), suffix)
    network = parse_text(edit_sample(suffix, row[0], row[0][:-1] + "49"), suffix)
    assert network.table(network.variables[2])[1, 1] == pytest.approx([50 / 99, 49 / 99])


@pytest.mark.parametrize(
    ("suffix", "old_text", "new_text", "message"),
    [
        ("bif", "(y, q) 0.5, 0.5;", "", "Line 7: 'b' has no probabilities given a = y, c = q"),
        ("bif", "(y, q)", "(y, p)", "Line 12: .* twice"),
        ("bif", "(y, q)", "(y, qq)", "Line 10: .*Did you mean 'q'"),
        ("bif", "0.9;\n  (y, q) 0.5,", "0.9, 0.5;\n  (y, q)", "Line 9: .* 3 numbers and needs 2"),
        ("bif", "0.25, 0.75", "0,25, 0,75", "Line 5: .*decimals with a point"),
        ("bif", "probability ( c ) { table 0.5, 0.25, 0.25; }", "", "'c' has no probability"),
        ("bif", "[ 3 ]", "[ 4 ]", "Line 3: 'c' is declared with 4 states"),
        ("bif", "variable c", "varible c", "Line 3: 'varible c' is not"),
        ("bif", "variable c", "variable a", "Line 3: 'a' is declared twice"),
        ("bif", "another */", "", "Line 4: This comment is never closed"),
        ("bif", "discrete [ 3 ] { p, q, r }", "continuous", "the continuous node 'c'"),
        ("bif", "( a ) { table 0.25, 0.75", "( a | b ) { default 0.25, 0.75", "cycle"),
        ("net", "discrete node c", "continuous node c", "the continuous node 'c'"),
        ("net", "node b", "utility b", "the utility node 'b'"),
        ("net", "data = (25 75);", "model_data = (Binomial(1, 0.2));", "Line 5: .* no data"),
        ("net", "(25 75)", "(0 0)", "Line 5: .* add up to 0"),
        ("xml", '"nature"', '"decision"', "the decision node 'a'"),
        ("xml", "</NETWORK>", "", "Line 11: The XML is malformed"),
        ("xml", "<BIF ", '<!DOCTYPE BIF [<!ENTITY e "e">]><BIF ', "Line 2: .* entity"),
        ("xdsl", "</nodes>", '<noisyadder id="n"/></nodes>', "the noisy-adder node 'n'"),
        ("xdsl", 'id="b"', 'id="b" dynamic="plate"', "the temporal node 'b'"),
        ("dne", "node b", "nod b", "Line 6: 'nod b' has a table but is not a node"),
        ("dne", "NATURE", "DECISION", "the decision node 'a'"),
        ("dne", "probs = (0.25, 0.75);", "", "Line 3: 'a' has no probability table"),
        ("uai", "\n0.5 0.5 0.6 0.4", "", "Line 10: .* 8 numbers and needs 12"),
    ],
)
def test_read_network_error_identifies_cause(suffix, old_text, new_text, message):
    with pytest.raises(InputError, match=message):
        parse_text(edit_sample(suffix, old_text, new_text), suffix)


@pytest.mark.parametrize("suffix", SAMPLES)
def test_truncated_file_never_parses_to_different_network(suffix):
    text, expected = SAMPLES[suffix], parse_text(SAMPLES[suffix], suffix)
    for end in range(0, len(text), 3):
        try:
            assert parse_text(text[:end], suffix) == expected
        except InputError:
            continue


def test_xml_reader_rejects_external_entity_in_name():
    text = edit_sample("xml", "<BIF ", '<!DOCTYPE BIF SYSTEM "bif.dtd"><BIF ')
    assert parse_text(text, "xml") == parse_text(SAMPLES["xml"], "xml")
    with pytest.raises(InputError, match=r"Line 3: .* entity 'eacute'"):
        parse_text(text.replace(">x<", ">caf&eacute;<"), "xml")


def test_read_network_enforces_size_limits():
    names = [f"v{index}" for index in range(24)]
    text = "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}" for name in names)
    text += f"probability ( v0 | {', '.join(names[1:])} ) {{ default 0.5, 0.5; }}"
    with pytest.raises(TooLargeError, match="10,000,000"):
        parse_text(text, "bif")
    with pytest.raises(TooLargeError, match="states"):
        parse_text("BAYES 1 999999999", "uai")
    with pytest.raises(TooLargeError, match="states"):
        parse_text(
            "bnet n {" + "".join(f"node n{n} {{numstates=9999;}}" for n in range(200)) + "}", "dne"
        )
    with pytest.raises(TooLargeError, match="XML tags"):
        parse_text("<a/>" * 2_000_001, "xml")
    with pytest.raises(TooLargeError, match="50 MB"):
        read_network(gzip.compress(b" " * 50_000_001, 1), "test.bif.gz")


def test_xdsl_noisy_max_matches_enumeration():
    # The parameter rows belong to a = y, a = x, then c = r, c = p, c = q, then the leak.
    rows = np.array(
        [[0.5, 0.3, 0.2], [0, 0, 1], [0.1, 0.6, 0.3], [0.2, 0.2, 0.6], [0, 0, 1], [0.01, 0.09, 0.9]]
    )
    node = f"""<noisymax id="n"><state id="high"/><state id="low"/><state id="none"/>
    <parents>a c</parents><strengths>1 0 2 0 1</strengths>
    <parameters>{" ".join(map(str, rows.ravel()))}</parameters></noisymax></nodes>"""
    expected = np.zeros((2, 3, 3))
    for a, c, *effects in itertools.product(range(2), *[range(3)] * 4):
        probabilities = rows[[[1, 0][a], [3, 4, 2][c], 5], effects]
        expected[a, c, min(effects)] += probabilities.prod()
    np.testing.assert_allclose(
        parse_text(edit_sample("xdsl", "</nodes>", node), "xdsl").table("n"), expected
    )


def test_function_max_applies_leak_to_every_row():
    text = SAMPLES["bif"].partition("probability ( b")[0] + (
        "probability ( b | a, c ) { property function max;"
        "(x, p) 0.9, 0.1; (y, p) 0.5, 0.5; (x, q) 0.2, 0.8; (x, r) 0.1, 0.9; }"
    )
    with pytest.warns(UserWarning, match="noisy-MAX"):
        first_state_probabilities = parse_text(text, "bif").table("b")[..., 0]
    np.testing.assert_allclose(first_state_probabilities, 0.9 * np.outer([1, 0.5], [1, 0.2, 0.1]))


def test_netica_reader_parses_intervals_function_tables_and_captions():
    nodes = """node size { discrete = FALSE; levels = (0, 5, INFINITY); parents = (c);
      functable = (1.5, #1, 70); };
    node TITLE1 { kind = CONSTANT; title = "A caption"; };\n};"""
    project = read_project((SAMPLES["dne"][:-2] + nodes).encode(), "test.dne")
    assert project.network.states("size") == ("0 to 5", "5 to INFINITY")
    assert project.network.table("size").tolist() == [[1, 0], [0, 1], [0, 1]]
    assert "'TITLE1'" in project.source


@pytest.mark.parametrize(
    ("levels", "values", "expected_indices"),
    [
        ("9, 6, 3, 0", "1, 8, 4", [2, 0, 1]),
        ("0, 0, 5, 9", "0, 5, 9", [0, 2, 2]),
        ("0, 3, 6, 9", "1, 4, 10", None),
    ],
)
def test_netica_function_values_map_to_containing_intervals(levels, values, expected_indices):
    node = f"discrete = FALSE; levels = ({levels}); parents = (c); functable = ({values});"
    text = SAMPLES["dne"][:-2] + f"node size {{ {node} }}; }};"
    if expected_indices is None:
        with pytest.raises(InputError, match="'size' called '10'"):
            parse_text(text, "dne")
    else:
        assert parse_text(text, "dne").table("size").argmax(axis=1).tolist() == expected_indices


def test_hugin_reader_parses_classes_and_interval_states():
    text = """class C { inputs = (); node n { subtype = interval; states = ("" "");
    state_values = (0 1 5); } potential (n) { data = (1 1); } }"""
    assert parse_text(text, "net").states("n") == ("0 to 1", "1 to 5")


@pytest.mark.parametrize("name", ["alarm", "hailfinder", "win95pts", "munin1"])
def test_repository_network_matches_pyagrum(name, tmp_path):
    import pyagrum as gum

    (tmp_path / "peer.bif").write_text(read_repository_text(name))
    reference, network = (
        gum.loadBN(str(tmp_path / "peer.bif")),
        read_network(get_repository_path(name)),
    )
    assert set(network.variables) == reference.names()
    for variable in network.variables:
        table = reference.cpt(variable).reorganize(network.get_family(variable)[::-1])
        assert network.states(variable) == reference.variable(variable).labels()
        np.testing.assert_allclose(network.table(variable), table.toarray(), atol=1e-6)


@pytest.mark.parametrize("suffix", ["bif", "bifxml", "net", "xdsl", "uai"])
def test_reader_preserves_table_order_of_pyagrum_export(suffix, tmp_path):
    import pyagrum as gum

    network = parse_text(SAMPLES["bif"], "bif")
    gum.saveBN(to_pyagrum(network), str(tmp_path / f"peer.{suffix}"))
    actual = read_project(tmp_path / f"peer.{suffix}").network
    family = ["0", "1", "2"] if suffix == "uai" else ["a", "c", "b"]
    np.testing.assert_allclose(actual.factor(family[2]).reorder(family).values, TABLE)


@pytest.mark.parametrize("format_name", ["BIF", "XMLBIF", "NET", "XDSL"])
def test_reader_preserves_table_order_of_pgmpy_export(format_name, tmp_path):
    from pgmpy import readwrite

    model = bnapp.to_pgmpy(parse_text(SAMPLES["bif"], "bif"))
    getattr(readwrite, f"{format_name}Writer")(model).write(str(tmp_path / "peer"))
    actual = read_network(tmp_path / "peer").factor("b").reorder(["a", "c", "b"])
    np.testing.assert_allclose(actual.values, TABLE)


def read_expected_rows():
    if not (path := SHARED_DATA_DIRECTORY / "networks" / "expected.tsv").exists():
        return [{"file": "expected.tsv"}]
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t"))


EXPECTED_ERRORS = {
    "paskin.uai": "Markov network",
    "Pinball.xdsl": "decision nodes 'BusinessDecision', .*; the utility node 'TotalRevenue'",
    "CostOfTesting.dne": "decision nodes 'Test' and 'Instruction'; the utility nodes 'Benefit'",
    "gauss.xdsl": "equation nodes 'A', 'B'",
}
# Two priors in expected.tsv are wrong, because pyAgrum multiplies unnormalised rows.
CORRECTED_PRIORS = {
    # P(N69) = (0.97, 0.03) and P(N91 = 0 | N69) = (0.95, 0.25). pyAgrum zeroes the noisy-MAX rows.
    "carpo.bif": 0.97 * 0.95 + 0.03 * 0.25,
    # C4 has no parents and the weights (10 90).
    "test1.net": 0.1,
}


@pytest.mark.parametrize("row", read_expected_rows(), ids=lambda row: row["file"])
def test_third_party_file_gives_expected_prior_or_error(row):
    path = get_shared_path(f"networks/{row['file']}")
    if row["note"].startswith("refuse"):
        with pytest.raises(InputError, match=EXPECTED_ERRORS[row["file"]]):
            read_project(path)
        return
    network = read_project(path).network
    assert len(network.variables) == int(row["variables"])
    if row["variable"]:
        prior = bnapp.posteriors(network)[row["variable"]][row["state"]]
        assert prior == pytest.approx(
            CORRECTED_PRIORS.get(row["file"], float(row["prior"])), abs=5e-6
        )


def test_editor_node_without_table_gets_uniform_table_and_note():
    positioned_node = "variable d { type discrete [2] { u, v }; property position = (1, 2);"
    with pytest.raises(InputError, match="'d' has no probability table"):
        parse_text(SAMPLES["bif"] + positioned_node + "}", "bif")
    editor_node = positioned_node + "property cost = 0; }"
    project = read_project((SAMPLES["bif"] + editor_node).encode(), "test.bif")
    assert project.network.table("d").tolist() == [0.5, 0.5]
    assert "no arcs and no table for 'd'" in project.source
