"""The views of the Factors page, one module per tab."""
