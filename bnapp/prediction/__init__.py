"""Prediction of one column: held-out evaluation, its predictors, and the scoring of cases."""
