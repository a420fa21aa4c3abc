"""The Causal Lab: the question's inputs, and one module per tab."""
