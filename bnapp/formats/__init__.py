"""Readers and writers for files and for other libraries' objects."""
