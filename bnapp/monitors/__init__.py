"""Prequential monitors: test whether a network forecasts its data, and locate the misfit."""
