"""Canvas events while a newer rerun stops the script run that handles them."""

import threading
from contextlib import nullcontext

import pytest
from streamlit.testing.v1 import AppTest

from bnapp.ui.components.canvas import events


def run_interrupted_dispatch():
    import streamlit as st
    from streamlit.runtime.scriptrunner import get_script_run_ctx

    from bnapp.ui.components.canvas.events import EventDispatcher

    def handle_event(name):
        get_script_run_ctx().script_requests.request_stop()
        st.session_state["log"].append(name)

    st.session_state["log"] = log = []
    EventDispatcher().dispatch_events("canvas", [(1, "asia"), (2, "smoke")], handle_event)
    st.session_state.get("log")
    log.append("not stopped")


def test_stop_request_takes_effect_after_all_handlers():
    app = AppTest.from_function(run_interrupted_dispatch).run()
    assert app.session_state["log"] == ["asia", "smoke"]


def test_concurrent_script_runs_handle_each_event_once_in_order(monkeypatch):
    monkeypatch.setattr(events, "defer_interrupts", nullcontext)
    dispatcher, log = events.EventDispatcher(), []
    batch = [(1, "asia"), (2, "smoke")]
    second_run = threading.Thread(
        target=dispatcher.dispatch_events, args=("canvas", batch, log.append)
    )

    def handle_slowly(name):
        second_run.start()
        second_run.join(timeout=0.1)
        log.append(name)

    dispatcher.dispatch_events("canvas", batch[:1], handle_slowly)
    second_run.join()
    assert log == ["asia", "smoke"]


def test_failed_event_is_acknowledged(monkeypatch):
    monkeypatch.setattr(events, "defer_interrupts", nullcontext)
    dispatcher = events.EventDispatcher()
    with pytest.raises(ValueError, match="asia"):
        dispatcher.dispatch_events("canvas", [(1, "asia")], float)
    assert dispatcher.get_last_timestamp("canvas") == 1


def test_resent_node_event_is_replayed_and_other_events_are_not(monkeypatch):
    monkeypatch.setattr(events, "defer_interrupts", nullcontext)
    dispatcher, log = events.EventDispatcher(), []
    for _ in range(2):
        dispatcher.dispatch_events("canvas", [(1, ["node"]), (2, ["state"])], log.extend)
    assert log == ["node", "state", "node"] and dispatcher.get_last_timestamp("canvas") == 2
