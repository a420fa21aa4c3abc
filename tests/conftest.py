import os

import plotly.graph_objects as go
import pytest
from streamlit.testing.v1 import AppTest

from bnapp.model.paths import SITE_DIRECTORY
from bnapp.ui.components import widgets
from bnapp.ui.server import SHELL_SCRIPT
from tests import browser
from tests.ui.app_state import get_session


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Isolate the tests from the user's BNAPP_* settings and cache directory."""
    for name in [name for name in os.environ if name.startswith("BNAPP_")]:
        del os.environ[name]
    os.environ["BNAPP_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture
def result_views(monkeypatch):
    """Record every result that a page renders, and pass each chart through plotly's validation."""
    views = []
    render_export_controls, render_chart = widgets.render_export_controls, widgets.render_chart

    def record_view(view):
        views.append(view)
        render_export_controls(view)

    def validate_chart(figure, *args, **kwargs):
        go.Figure(figure.to_dict())
        render_chart(figure, *args, **kwargs)

    monkeypatch.setattr(widgets, "render_export_controls", record_view)
    monkeypatch.setattr(widgets, "render_chart", validate_chart)
    return views


@pytest.fixture
def open_page(result_views):
    """Run a page without a browser: `open_page("network", project, view="Explain")`."""

    def run_page(name, project=None, **query):
        app = AppTest.from_file(str(SHELL_SCRIPT), default_timeout=120)
        app.switch_page(str(SITE_DIRECTORY / "pages" / f"{name}.py"))
        app.query_params.update(query)
        if project is not None:
            get_session(app).project = project
        app.run()
        assert not app.exception
        return app

    return run_page


@pytest.fixture(scope="session")
def server(isolated_environment):
    with browser.start_server() as base_url:
        yield base_url


@pytest.fixture(scope="session")
def chromium():
    if browser.CHROMIUM is None:
        pytest.skip("Chromium is not on PATH, and CHROMIUM does not name it")
    with browser.launch_chromium() as instance:
        yield instance


@pytest.fixture
def page(chromium):
    """A page in a new browser context."""
    browser_page = browser.open_page(chromium)
    yield browser_page
    browser_page.context.close()


def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames:
            item.add_marker("browser")
    # The slowest files go first, so that no worker is left idle at the end of a parallel run.
    browser_paths = {item.path for item in items if "chromium" in item.fixturenames}
    items.sort(key=lambda item: item.path not in browser_paths)
