"""Where rows are stored: the choice of memory, DuckDB or Spark, and the queries of the engines."""
