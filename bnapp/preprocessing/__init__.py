"""Type inference, discretization and encoding: a `RawTable` in, a `Dataset` out."""
