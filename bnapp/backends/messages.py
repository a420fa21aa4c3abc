"""The notes that a backend adds to a recipe."""

UNORDERED_ROWS = "The engine counts the rows as cases, so their order is not kept."
