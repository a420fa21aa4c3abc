"""The views of the Regression page."""
