"""Immutable values that every package shares: variables, factors, graphs, networks and data."""
