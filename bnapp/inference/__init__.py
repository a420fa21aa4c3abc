"""Exact inference: plan the elimination once, then run it forward and backward."""
