"""Causal effects: identification from a graph, estimation from data, and robustness checks."""
