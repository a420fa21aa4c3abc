"""Simulated visitors that use Streamlit's WebSocket protocol on loopback, without a browser."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.sync.client import connect

from tests.browser import start_server


@contextmanager
def start_bare_app() -> Iterator[str]:
    """Serve `bare_app.py` with Streamlit's defaults, but on loopback and without telemetry."""
    script = Path(__file__).with_name("bare_app.py")
    options = ["--server.address=127.0.0.1", "--browser.gatherUsageStats=false"]
    command = [sys.executable, "-m", "streamlit", "run", str(script), *options]
    with start_server(command, cwd=script.parent) as base_url:
        yield base_url


class WebSocketClient:
    """Opens `page`, and cycles through the first `max_options` of the select box `label`."""

    def __init__(self, base_url: str, page: str, label: str, max_options: int = 2) -> None:
        url = f"{base_url.replace('http', 'ws')}/_stcore/stream"
        self._socket = connect(url, max_size=None, proxy=None)
        self._page, self._label, self._max_options = page, label, max_options
        self._widget_id, self._options = "", [""]
        self.click_count = self.error_count = 0
        self.measure_click()

    def measure_click(self) -> float:
        """Select the next option, and return the seconds until the script finishes."""
        message = BackMsg()
        page, _, query = self._page.partition("?")
        message.rerun_script.page_name, message.rerun_script.query_string = page, query
        if self._widget_id:
            self.click_count += 1
            option = self._options[self.click_count % len(self._options)]
            message.rerun_script.widget_states.widgets.add(id=self._widget_id, string_value=option)
        start_time = time.perf_counter()
        self._socket.send(message.SerializeToString())
        while True:
            reply = ForwardMsg.FromString(self._socket.recv(60, decode=False))
            element = reply.delta.new_element
            if element.selectbox.label.startswith(self._label):
                self._widget_id = element.selectbox.id
                self._options = list(element.selectbox.options)[: self._max_options]
            if element.HasField("exception") or element.alert.format == element.alert.ERROR:
                self.error_count += 1
            has_finished = reply.HasField("script_finished")
            if has_finished and reply.script_finished == reply.FINISHED_SUCCESSFULLY:
                assert self._widget_id, f"/{self._page} has no select box called {self._label}"
                return time.perf_counter() - start_time

    def close(self) -> None:
        self._socket.close()
