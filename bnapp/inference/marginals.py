"""All posterior marginals of a network of tables, from one forward and one backward pass."""

import numpy as np

from bnapp.inference.conflict import check_possible
from bnapp.inference.program import GradientTarget
from bnapp.inference.propagation import fits_memory_budget, propagate_evidence
from bnapp.inference.pruning import prune_network
from bnapp.model.arrays import Floats
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network


def compute_marginals(network: Network, evidence: Evidence) -> tuple[Floats, float]:
    """Return a probability for each state of each variable, and log P(evidence)."""

    def propagate_marginals(model: Network, model_evidence: Evidence) -> tuple[Floats, float]:
        result = propagate_evidence(model, model_evidence, GradientTarget.STATES)
        check_possible(result.log_probability, network, evidence)
        values, structure = result.state_gradient * model_evidence.weights, model.structure
        # Dividing by each variable's own sum, not by P(e), makes a certain state exactly 1.
        values /= np.add.reduceat(values, structure.state_starts)[structure.state_variable_indices]
        return values, result.log_probability

    if fits_memory_budget(network):
        values, log_probability = propagate_marginals(network, evidence)
    else:
        values = np.full(len(evidence.weights), np.nan)
        for target in reversed(network.graph.order):
            if np.isnan(network.slice_states(values, target)[0]):
                subnetwork, pruned_evidence = prune_network(network, evidence, [target])
                marginals, log_probability = propagate_marginals(subnetwork, pruned_evidence)
                for name in subnetwork.variables:
                    network.slice_states(values, name)[:] = subnetwork.slice_states(marginals, name)
    return values, log_probability
