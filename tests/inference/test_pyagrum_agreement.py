import numpy as np
import pyagrum as gum
import pytest

import bnapp
from tests.oracles import get_repository_path, to_pyagrum

NETWORKS = """asia cancer earthquake sachs survey alarm barley child insurance mildew water
hailfinder hepar2 win95pts andes diabetes link pathfinder pigs munin munin1 munin2 munin3
munin4"""


@pytest.mark.parametrize("name", NETWORKS.split())
def test_marginals_agree_with_pyagrum(name):
    network = bnapp.read_network(get_repository_path(name))
    rng = np.random.default_rng(1)
    case = bnapp.sample(network, 1, seed=1).to_frame().iloc[0]
    shuffled_names = [str(variable) for variable in rng.permutation(network.variables)]
    given = {variable: case[variable] for variable in shuffled_names[:3]}
    actual = bnapp.posteriors(network, given)
    engine = gum.LazyPropagation(to_pyagrum(network))
    engine.setEvidence(given)
    # pyAgrum needs minutes for every variable of the largest networks.
    targets = shuffled_names if len(shuffled_names) < 150 else shuffled_names[:25]
    engine.setTargets(set(targets))
    for variable in targets:
        assert actual.get_vector(variable) == pytest.approx(
            engine.posterior(variable).toarray(), abs=1e-6
        )
