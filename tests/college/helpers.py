"""A synthetic institution file, and a loopback server for downloads."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd

from bnapp.college.subjects import SUBJECT_COLUMNS


def make_institution_table():
    """Return four eligible colleges (one of size 12, two with one name) and one for-profit."""
    columns = {
        "UNITID": [1, 2, 3, 4, 5],
        "INSTNM": ["North College", "Union College", "Union College", "Tiny <b>Hall</b>", "Shop"],
        "CITY": ["Salem", "Troy", "Lincoln", "Bend", "Reno"],
        "STABBR": ["MA", "NY", "NE", "OR", "NV"],
        "PREDDEG": 3,
        "CONTROL": [2, 1, 2, 2, 3],
        "UGDS": [2000, 9000, 800, 12, 5000],
        "SAT_AVG": [1460, 1150, None, 1550, 900],
        "SATVR25": [680, 520, None, None, None],
        "SATVR75": [760, 630, None, None, None],
        "SATMT25": [700, 510, None, None, None],
        "SATMT75": [780, 640, None, None, None],
        "UGDS_WOMEN": [0.5, 0.6, 0.55, 0.25, 0.7],
        "UGDS_WHITE": [0.4, 0.6, 0.7, 0.5, 0.3],
        "UGDS_BLACK": [0.1, 0.2, 0.1, 0.0, 0.3],
        "UGDS_ASIAN": [0.3, 0.05, 0.05, 0.5, 0.1],
        "UGDS_HISP": [0.1, 0.1, 0.1, 0.0, 0.2],
        "UGDS_NRA": [0.06, 0.01, 0.0, 0.0, 0.0],
        "UGDS_UNKN": [0.04, 0.04, 0.05, 0.0, 0.1],
        **dict.fromkeys(["UGDS_AIAN", "UGDS_NHPI", "UGDS_2MOR"], 0.0),
        "C150_4_WHITE": [0.95, 0.6, 0.5, 1.0, 0.2],
        "C150_4_BLACK": [0.9, 0.5, 0.4, None, 0.2],
        "C150_4_ASIAN": [0.97, None, 0.6, 1.0, 0.2],
        "C150_4_POOLED_SUPP": [0.94, 0.58, 0.5, None, 0.2],
        "NPT4_PUB": [None, 14000, None, None, None],
        "NPT4_PRIV": [31000, None, 22000, 9000, 18000],
        "ADM_RATE": [0.1, 0.7, 0.9, 0.5, None],
    }
    proportions = np.random.default_rng(0).dirichlet(np.ones(len(SUBJECT_COLUMNS)), 5).round(4)
    return pd.DataFrame(columns | dict(zip(SUBJECT_COLUMNS, proportions.T, strict=True)))


@contextmanager
def serve_directory(directory):
    """Yield the server's base URL and the list of requested paths."""
    requested_paths = []

    class RecordingHandler(SimpleHTTPRequestHandler):
        def log_request(self, *args):
            requested_paths.append(self.path)

    with ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(RecordingHandler, directory=directory)
    ) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", requested_paths
        server.shutdown()
