"""Sensitivity results on the diabetes network, compared with published values."""

import numpy as np
import pytest

import bnapp
from bnapp.sensitivity.covariation import replace_parameter
from bnapp.sensitivity.curves import sensitivity_curve
from bnapp.sensitivity.parameters import Parameter

TARGET, GIVEN = {"DIAB": "pos"}, {"PRES": "high"}
EXPECTED_CHANGES = [
    ("GLUC", "high", {}, 0.512755, 0.559074, 0.186374),
    ("DIAB", "pos", {"GLUC": "high", "MASS": "high"}, 0.592920, 0.656789, 0.272968),
    ("DIAB", "pos", {"GLUC": "high", "MASS": "low"}, 0.431818, 0.504187, 0.291185),
    ("DIAB", "pos", {"GLUC": "low", "MASS": "high"}, 0.223529, 0.298203, 0.389344),
    ("PRES", "high", {"AGE": "low"}, 0.391534, 0.300699, 0.403104),
    ("DIAB", "pos", {"GLUC": "low", "MASS": "low"}, 0.056604, 0.125056, 0.868010),
    ("MASS", "high", {"TRIC": "low"}, 0.260638, 0.481769, 0.969697),
    ("AGE", "high", {"TRIC": "high", "DIAB": "neg"}, 0.512821, 0.267030, 1.061038),
    ("MASS", "high", {"TRIC": "high"}, 0.730392, 0.934462, 1.660722),
    ("AGE", "high", {"TRIC": "low", "DIAB": "neg"}, 0.296552, 0.073313, 1.673106),
    ("PRES", "high", {"AGE": "high"}, 0.729064, 0.949300, 1.939925),
    ("AGE", "high", {"TRIC": "high", "DIAB": "pos"}, 0.724138, 0.981724, 3.018643),
]


@pytest.fixture(scope="module")
def network():
    return bnapp.example_project("diabetes").network


@pytest.mark.parametrize("pressure, expected", [("low", 0.2661819), ("high", 0.3814392)])
def test_answer_matches_published_value(network, pressure, expected):
    ranking = bnapp.rank_parameters(network, target=TARGET, given={"PRES": pressure})
    assert ranking.answer == pytest.approx(expected, abs=5e-8)
    assert list(ranking.table.columns[:5]) == [
        "variable",
        "state",
        "parents",
        "value",
        "derivative",
    ]
    assert len(ranking.table) == len(network.parameters)
    assert ranking.table.variable[0] == "GLUC"


@pytest.mark.parametrize(
    "given, expected",
    [({}, [0.174483, 0.326867, 0.479250]), ({"INS": "low"}, [0.145183, 0.222139, 0.408331])],
)
def test_glucose_curve_matches_published_values(network, given, expected):
    curve = sensitivity_curve(network, TARGET, given, Parameter("GLUC", "high"))
    answers = np.interp([0.1, 0.5, 0.9], curve.values, curve.answers)
    assert answers == pytest.approx(expected, abs=5e-7)


def test_tuning_matches_published_changes(network):
    table = bnapp.tune(network, target=TARGET, given=GIVEN, goal=0.4).table
    assert table[["variable", "state", "parents"]].values.tolist() == [
        [*row[:3]] for row in EXPECTED_CHANGES
    ]
    actual_values = table[["value", "new_value", "cd_distance"]].to_numpy()
    assert actual_values == pytest.approx(np.array([row[3:] for row in EXPECTED_CHANGES]), abs=6e-7)


def test_met_goal_has_no_changes(network):
    tuning = bnapp.tune(network, TARGET, GIVEN, goal=0.3, relation="at least")
    assert tuning.met and tuning.table.empty and not tuning.whole_tables and not tuning.nearest
    tuned_network = bnapp.tune(network, TARGET, GIVEN, goal=0.4).top(1)[0].apply(network)
    assert bnapp.tune(tuned_network, TARGET, GIVEN, goal=0.4, relation="at least").met


def test_unreachable_goal_reports_nearest_change(network):
    tuning = bnapp.tune(network, TARGET, GIVEN, goal=0.95)
    endpoint_answers = [
        bnapp.posteriors(replace_parameter(network, Parameter(*row[:3]), end), GIVEN)["DIAB"]["pos"]
        for row in bnapp.rank_parameters(network, TARGET, GIVEN).table.values
        for end in (0, 1)
    ]
    assert not tuning.met and tuning.table.empty
    assert tuning.nearest.answer == pytest.approx(max(endpoint_answers))
    assert tuning.whole_tables[0].variable == "DIAB"


@pytest.mark.parametrize(
    "call, message",
    [
        (lambda net: bnapp.rank_parameters(net, "DIAB"), "maps a variable"),
        (lambda net: bnapp.rank_parameters(net, {"DIAB": "po"}), "Did you mean 'pos'"),
        (lambda net: bnapp.rank_parameters(net, TARGET, TARGET), "already known"),
        (
            lambda net: bnapp.rank_parameters(net, TARGET, by="size"),
            r"no ranking criterion \(`by`\) called 'size'",
        ),
        (lambda net: bnapp.tune(net, TARGET, goal=40), r"\(`goal`\) .* from 0 to 1, not 40"),
        (lambda net: bnapp.tune(net, TARGET, goal=0.4).top(-1), r"\(`count`\) .* not -1"),
        (lambda _: bnapp.curves_table([]), "`curves` is empty"),
        (lambda net: bnapp.tune(net, TARGET, goal=float("nan")), "from 0 to 1"),
        (lambda net: bnapp.tune(net, TARGET, goal=0.4, relation=">"), "no relation"),
        (
            lambda net: replace_parameter(net, Parameter("INS", "low"), 0.2),
            "a state for each of GLUC",
        ),
        (
            lambda net: replace_parameter(net, Parameter("GLUC", "low"), 0.9, "order-preserving"),
            "0 to 0.5",
        ),
    ],
)
def test_invalid_arguments_raise_input_error(network, call, message):
    with pytest.raises(bnapp.InputError, match=message):
        call(network)


def test_impossible_evidence_error_names_findings():
    with pytest.raises(bnapp.ImpossibleEvidenceError, match="either = no"):
        bnapp.rank_parameters(
            bnapp.example_network("asia"), {"smoke": "yes"}, {"tub": "yes", "either": "no"}
        )


def test_results_are_immutable(network):
    ranking = bnapp.rank_parameters(network, TARGET, GIVEN)
    tuning = bnapp.tune(network, TARGET, GIVEN, goal=0.4)
    curve = sensitivity_curve(network, TARGET, GIVEN, Parameter("GLUC", "high"))
    arrays = [ranking.order, ranking.functions.derivative, ranking.verdict.margin, curve.answers]
    arrays += [tuning.new_values, tuning.whole_tables[0].new_table]
    assert not any(array.flags.writeable for array in arrays)
    bits = bnapp.mutual_information(network, "DIAB").bits
    for mapping in (bits, ranking.functions.target, tuning.top(2)[1].parameter.parents):
        with pytest.raises(TypeError):
            mapping["GLUC"] = "low"
    table = tuning.table
    table.loc[0, "new_value"] = -1.0
    assert tuning.table.new_value[0] > 0
