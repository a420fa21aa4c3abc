"""The prediction for one case, compared with enumeration and the general queries."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import entropy

import bnapp
from tests.oracles import compute_marginal, enumerate_joint
from tests.prediction.simulations import simulate_loans


def test_information_and_weights_match_enumeration():
    asia, given = bnapp.example_network("asia"), {"smoke": "yes"}
    result = bnapp.predict_case(asia, "lung", given)
    assert len(result.information) == 6
    for name, bits in result.information.items():
        joint = compute_marginal(asia, enumerate_joint(asia, given), ["lung", name])
        entropies = [entropy(p, base=2) for p in (joint.sum(0), joint.sum(1), joint.ravel())]
        assert bits == pytest.approx(np.dot(entropies, [1, 1, -1]), abs=1e-9)
    assert result.information_sentence.startswith("Collect either next")
    assert (result.state, result.probability) == ("yes", pytest.approx(0.1))
    assert result.table.log_gbf[0] == pytest.approx(np.log10((0.1 / 0.9) / (0.055 / 0.945)))


def test_case_from_file_agrees_with_scores_and_queries(loan_network):
    cases = simulate_loans(3, seed=1).assign(room=None)
    scores = bnapp.score_cases(loan_network, cases, ["default"])
    given = scores.get_findings(2, "default")
    assert given["balance"] == cases["balance"][2]
    result = bnapp.predict_case(loan_network, "default", given)
    assert result.probability == pytest.approx(scores.table["P(default = yes)"][2])
    assert result.distribution == pytest.approx(bnapp.posteriors(loan_network, given)["default"])
    weights = bnapp.weigh_findings(loan_network, {"default": "yes"}, given).table
    columns = ["finding", "bayes_factor", "without"]
    assert result.table[columns].equals(weights[columns])
    assert list(result.information) == ["room"]
    new_case = bnapp.predict_case(loan_network, "default", {**given, "term": 72})
    assert "extrapolated to term = 72" in new_case.sentence


def test_numeric_target_has_mean_and_range(price_network):
    result = bnapp.predict_case(price_network, "price", {"area": 100, "garden": "no"})
    summary = result.summary
    assert [summary.low, summary.mean, summary.high] == pytest.approx([283.6, 300, 316.4], abs=4)
    assert len(result.distribution) == 3
    assert result.probability == max(result.distribution.values())


def test_case_without_findings_has_prior_and_finding_on_target_is_rejected(loan_network):
    result = bnapp.predict_case(loan_network, "default")
    assert result.probability == result.prior and result.table.empty
    assert result.information_table.column[0] == "balance"
    with pytest.raises(bnapp.InputError, match="finding on the target"):
        bnapp.predict_case(loan_network, "default", {"default": "yes"})


@pytest.mark.parametrize("prior", [0, 1])
def test_sentence_states_the_probability_of_a_text_state(prior):
    rng = np.random.default_rng(0)
    is_private, incomes = rng.random(300) < 0.2, rng.normal(50, 9, 300).round(1).astype(str)
    frame = pd.DataFrame(
        {"private": is_private, "income": np.where(is_private, "refused", incomes)}
    )
    network = bnapp.fit(bnapp.read_data(frame, bins=3), [("private", "income")], prior=prior)
    case = bnapp.predict_case(network, "income", {"private": True})
    assert case.text_probability == pytest.approx(1, abs=0.02)
    assert case.sentence.startswith("The chance that income is not a number is")
    assert ("Otherwise" in case.sentence) == bool(prior) and "nan" not in case.sentence


def test_sentence_names_the_most_likely_of_several_classes():
    network = bnapp.Network({"plan": ["basic", "plus", "premium"]}, {}, {"plan": [0.2, 0.7, 0.1]})
    assert "The most likely is plus, at 70%." in bnapp.predict_case(network, "plan").sentence
