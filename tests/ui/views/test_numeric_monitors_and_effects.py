"""Monitors and the Causal Lab on networks with regressions."""

from dataclasses import replace

import pytest

from tests.numeric_projects import build_numeric_project, build_targeted_project


def test_monitors_compare_network_too_large_for_tables(open_page, result_views):
    app = open_page("monitors", build_targeted_project(), **{"monitors-view": "Compare structures"})
    assert any("Only the strongest parents forecast y" in caption.value for caption in app.caption)
    next(box for box in app.selectbox if box.label == "Compare with").select("No arcs at all").run()
    assert not app.error and "for this model over the rival" in result_views[0].sentence


@pytest.mark.parametrize("build_project", [build_numeric_project, build_targeted_project])
def test_causal_lab_uses_ranges_of_network_without_data(open_page, result_views, build_project):
    project = build_project()
    app = open_page("causal", replace(project, data=None))
    levels = tuple(result_views[0].table()["level"])
    assert not app.error and levels in project.data.labels.values() and len(levels) == 3
