"""The directories of the files that are distributed with the package."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parent.parent

SITE_DIRECTORY = _PACKAGE / "site" if (_PACKAGE / "site").is_dir() else _PACKAGE.parent
"""Contains `app.py`, `pages/` and `data/`: inside an installed package, or a checkout's root."""
DATA_DIRECTORY = SITE_DIRECTORY / "data"
