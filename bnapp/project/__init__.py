"""The project, its edits and its file format, with import and export of networks."""
