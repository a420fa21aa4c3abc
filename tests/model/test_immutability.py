import pickle

import pytest

import bnapp
from bnapp.examples.catalog import EXAMPLES
from bnapp.model.evidence import Evidence

ASIA = bnapp.example_network("asia")
GIVEN = {"dysp": "yes", "xray": {"yes": 0.9, "no": 0.2}}


@pytest.mark.parametrize(
    ("value", "attribute"),
    [
        *[(ASIA, name) for name in ("graph", "parameters", "structure", "fingerprint")],
        *[(ASIA.graph, name) for name in ("variables", "arcs", "order")],
        (ASIA.factor("tub"), "values"),
    ],
)
def test_attribute_assignment_raises(value, attribute):
    with pytest.raises(AttributeError):
        setattr(value, attribute, None)


@pytest.mark.parametrize(
    "get_mapping",
    [
        lambda: bnapp.example_project("asia").given,
        lambda: bnapp.example_project("hits").settings,
        lambda: EXAMPLES,
        lambda: Evidence.from_findings(ASIA, GIVEN).given,
        lambda: Evidence.from_findings(ASIA, GIVEN).given["xray"],
        lambda: Evidence.from_findings(ASIA, GIVEN).do,
        lambda: bnapp.most_probable(ASIA).assignment,
    ],
)
def test_mapping_assignment_raises(get_mapping):
    mapping = get_mapping()
    with pytest.raises(TypeError, match="immutable"):
        mapping["x"] = "y"


@pytest.mark.parametrize(
    "get_array",
    [
        lambda: Evidence.from_findings(ASIA, GIVEN).weights,
        lambda: bnapp.posteriors(ASIA).flat,
        lambda: bnapp.derivatives(ASIA, GIVEN).scaled,
        lambda: pickle.loads(pickle.dumps(ASIA)).parameters,
        lambda: pickle.loads(pickle.dumps(ASIA.factor("tub"), protocol=4)).values,
    ],
)
def test_array_is_read_only(get_array):
    assert not get_array().flags.writeable


def test_evidence_copies_likelihoods():
    likelihoods = {"yes": 0.9, "no": 0.2}
    evidence = Evidence.from_findings(ASIA, {"xray": likelihoods})
    likelihoods["yes"] = 0
    assert evidence.given == {"xray": {"yes": 0.9, "no": 0.2}}


def test_modifying_table_does_not_change_factor():
    factor = ASIA.factor("tub")
    table = factor.table
    table.loc[0, "Value"] = 7
    assert factor.table.Value[0] == factor.values.flat[0] < 1
