"""The views of the Sensitivity page, one per tab."""
