from importlib import metadata

import bnapp


def test_write_report_needs_no_distribution_metadata(monkeypatch, tmp_path):
    find_distribution = metadata.distribution

    def hide_bnapp(name):
        if name == "bnapp":
            raise metadata.PackageNotFoundError(name)
        return find_distribution(name)

    monkeypatch.setattr(metadata, "distribution", hide_bnapp)
    bnapp.write_report(bnapp.example_project("asia"), tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text("utf-8")
    assert f"with bnapp {bnapp.__version__}." in html
    assert 'style="min-width: px"' not in html
