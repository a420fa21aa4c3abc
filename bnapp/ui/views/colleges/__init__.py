"""The views of the College Explorer."""
