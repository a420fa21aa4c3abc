"""Fitting of regression CPDs. `fitting` is the entry point."""
