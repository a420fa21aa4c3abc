"""From encoded data to a network: counts, scores, searches, parameters and imputation."""
