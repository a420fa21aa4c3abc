import numpy as np

from bnapp.inference.blanket import compute_blanket_weights, iter_blanket_factors, normalise_columns
from tests.oracles import enumerate_joint, make_random_network


def test_blanket_weights_match_enumeration_with_per_case_tables():
    rng = np.random.default_rng(0)
    network = make_random_network(2, state_range=(1, 3))
    reversed_tables = {name: network.table(name)[..., ::-1] for name in network.variables}
    networks = [network, network.with_tables(reversed_tables)]
    parameters = np.stack([model.parameters for model in networks], axis=1)
    joints = [enumerate_joint(model) for model in networks]
    codes = np.array([rng.integers(size, size=20) for size in network.structure.sizes], np.int8)
    columns = rng.integers(2, size=20)
    for axis, name in enumerate(network.variables):
        weights = compute_blanket_weights(network, name, parameters, codes, columns)
        for case, actual in enumerate(normalise_columns(weights).T):
            index = (*codes[:axis, case], slice(None), *codes[axis + 1 :, case])
            expected = joints[columns[case]][index]
            np.testing.assert_allclose(actual, expected / expected.sum())


def test_log_factors_sum_to_log_weights_and_ignore_target_code():
    network = make_random_network(5, state_range=(2, 3))
    codes = np.ones((len(network.variables), 3), np.int8)
    for axis, name in enumerate(network.variables):
        expected = np.log(compute_blanket_weights(network, name, network.parameters, codes))
        masked_codes = codes.copy()
        masked_codes[axis] = -1
        factors = iter_blanket_factors(network, name, np.log(network.parameters), masked_codes)
        np.testing.assert_allclose(sum(factors), expected)
