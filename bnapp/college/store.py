"""The locally available tables: bundled, downloaded, and configured by `BNAPP_COLLEGES`.

A download is validated by parsing it. Only the used columns are cached, as a Parquet file.
"""

import os
import tempfile
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import platformdirs

from bnapp.college.colleges import Colleges
from bnapp.college.reading import read_colleges, read_scorecard
from bnapp.college.scorecard import Scorecard
from bnapp.model.arguments import check_choice
from bnapp.model.errors import InputError
from bnapp.model.progress import Progress, ignore_progress

BUNDLED, CONFIGURED = "bundled", "configured"

# Each table's URL, its checksum, and where to download it manually.
DOWNLOADS = {
    "official": (
        "https://ed-public-download.scorecard.network/downloads/"
        "Most-Recent-Cohorts-Institution_06102026.zip",
        None,
        "the most recent institution-level zip from https://collegescorecard.ed.gov/data/",
    ),
    "thompson": (
        "https://raw.githubusercontent.com/apollostream/College_Scorecard/"
        "438acb3e79f67f60153c4ba0d07727722f6b9d27/college_data.RData",
        "sha256:fbc6a89bcd485ce4cb98c14a9314f6ea6695c4ea8e96aec3630d8da26a00ac19",
        "college_data.RData from https://github.com/apollostream/College_Scorecard",
    ),
}


def list_tables() -> list[str]:
    """Return the names of the available tables, in order of preference."""
    names = [CONFIGURED] if os.environ.get("BNAPP_COLLEGES") else []
    return [*names, *(name for name in DOWNLOADS if _get_cache_path(name).exists()), BUNDLED]


def stored_colleges(name: str | None = None) -> Colleges:
    """Return the college model of a locally stored table.

    Parameters
    ----------
    name
        "configured" (the file that `BNAPP_COLLEGES` names), "official" or "thompson" (downloaded
        by `bnapp fetch`), or "bundled". By default, the first of these that is available.

    Returns
    -------
    Colleges
        As from `read_colleges`. Calls return the same instance until the file changes.

    Raises
    ------
    InputError
        If the table is unknown, not downloaded, missing or corrupt.
    """
    if (name := name or list_tables()[0]) == BUNDLED:
        return read_colleges()
    if name in DOWNLOADS and name not in list_tables():
        raise InputError(f"The {name} table is not downloaded yet. Run `bnapp fetch {name}`.")
    check_choice(name, "college table", list_tables())
    path = _get_cache_path(name) if name in DOWNLOADS else Path(os.environ["BNAPP_COLLEGES"])
    if not (path := path.expanduser()).is_file():
        raise InputError("The setting BNAPP_COLLEGES names no file. Correct it, or unset it.")
    return _load_table(name, path, path.stat().st_mtime_ns)


def download_table(name: str = "official", progress: Progress = ignore_progress) -> Path:
    """Download a table to the cache directory, and return the path of the cached file."""
    import pooch

    check_choice(name, "college table", DOWNLOADS)
    (url, checksum, manual_source), cache_path = DOWNLOADS[name], _get_cache_path(name)
    url = os.environ.get(f"BNAPP_{name.upper()}_URL", url)
    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(_ProgressAdapter(progress), chunk_size=1 << 18, timeout=20)
    progress(0, "connecting")
    try:
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache_path.parent) as directory:
            file_name = Path(urlsplit(url).path).name
            path = pooch.retrieve(url, checksum, file_name, directory, downloader=downloader)
            progress(0.9, "reading it")
            scorecard = read_scorecard(path)
            rows = scorecard.institutions
            rows.attrs = {"kind": scorecard.kind, "vintage": scorecard.vintage}
            rows.to_parquet(temporary_path := Path(directory) / cache_path.name)
            return temporary_path.replace(cache_path)
    except (OSError, ValueError) as error:
        cause = _describe_failure(error, urlsplit(url).hostname)
        raise InputError(
            f"The download failed: {cause}. Get {manual_source} and upload it."
        ) from error


def _describe_failure(error: Exception, host: str | None) -> str:
    import requests

    if isinstance(error, requests.HTTPError) and error.response is not None:
        error.response.close()  # pooch streams the response, and leaves it open after an error.
        return f"{host} answered {error.response.status_code} {error.response.reason}"
    if isinstance(error, requests.RequestException):
        return f"{host} could not be reached, or the connection was interrupted"
    if isinstance(error, OSError):
        return f"it could not be saved ({error.strerror})"
    return f"{host} sent something other than the expected table"


def _get_cache_path(name: str) -> Path:
    directory = os.environ.get("BNAPP_CACHE") or platformdirs.user_cache_dir("bnapp")
    return Path(directory).expanduser() / f"colleges-{name}.parquet"


@lru_cache(maxsize=4)
def _load_table(name: str, path: Path, mtime_ns: int) -> Colleges:
    """Load a table. `mtime_ns` is only part of the cache key."""
    if name == CONFIGURED:
        return read_colleges(path)
    try:
        rows = pd.read_parquet(path)
        return Colleges.from_scorecard(Scorecard(rows.attrs["kind"], rows.attrs["vintage"], rows))
    except (OSError, ValueError, KeyError) as error:
        raise InputError(f"The cached {name} table is corrupt. Download it again.") from error


@dataclass
class _ProgressAdapter:
    """The progress bar interface of pooch, forwarded to a `Progress` callback."""

    progress: Progress
    total: int = 0
    received_bytes: int = 0

    def update(self, byte_count: int) -> None:
        self.received_bytes += byte_count
        proportion = min(self.received_bytes / self.total, 1) if self.total else 0.5
        self.progress(0.9 * proportion, f"{self.received_bytes / 1e6:.0f} MB")

    def reset(self) -> None:
        self.received_bytes = 0

    close = reset
