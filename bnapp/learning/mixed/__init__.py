"""Structure learning and independence tests on unbinned numeric and categorical columns."""
