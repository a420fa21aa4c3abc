"""Spurious correlation between two short time series."""
