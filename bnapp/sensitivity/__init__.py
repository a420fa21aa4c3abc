"""Sensitivity analysis of discrete and linear Gaussian networks."""
