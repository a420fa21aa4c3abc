"""A built-in example and its evidence in the URL. A visitor's own project never goes there."""

import json
from dataclasses import dataclass, replace

import streamlit as st

from bnapp.examples.catalog import example_project
from bnapp.model.errors import InputError
from bnapp.model.evidence import Evidence
from bnapp.project.project import Project
from bnapp.ui.session import session

_MAX_LENGTH = 20_000
_EVIDENCE_FIELDS = ("given", "do")


@dataclass
class _LinkState:
    is_loaded: bool = False


def load_project_from_url() -> None:
    """On the session's first run, open the example and evidence in the query parameters."""
    link = session.get_view_state(_LinkState)
    was_loaded, link.is_loaded = link.is_loaded, True
    if was_loaded or session.project or not (name := st.query_params.get("example")):
        return
    session.open_project(project := example_project(name), undoable=False)
    texts = {key: st.query_params.get(key, "")[:_MAX_LENGTH] for key in _EVIDENCE_FIELDS}
    try:
        given, do = (json.loads(t) if t else getattr(project, key) for key, t in texts.items())
        if project.network is not None:
            evidence = Evidence.from_findings(project.network, given, do)
            given, do = evidence.given, evidence.do
        session.open_project(replace(project, given=given or {}, do=do or {}), undoable=False)
    except ValueError, RecursionError:
        raise InputError("The findings in this link are damaged, so they are left out.") from None


def write_project_to_url(project: Project | None) -> None:
    parameters = dict.fromkeys(("example", *_EVIDENCE_FIELDS), "")
    if project is not None and project.example:
        parameters["example"] = project.example
        for key in _EVIDENCE_FIELDS:
            if getattr(project, key) != getattr(example_project(project.example), key):
                parameters[key] = json.dumps(getattr(project, key), separators=(",", ":"))
    for key in [key for key, value in parameters.items() if not value]:
        st.query_params.pop(key, None)
    # Sent even if unchanged on the server: Streamlit discards the messages of a stopped script run.
    st.query_params.update({key: value for key, value in parameters.items() if value})
