"""The built-in example projects and datasets."""
