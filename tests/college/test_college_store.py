import pytest

import bnapp
from bnapp.college import store
from tests.college.helpers import make_institution_table, serve_directory
from tests.oracles import get_shared_path


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("BNAPP_CACHE", str(tmp_path / "cache"))


def test_download_reports_progress_and_becomes_preferred_table(monkeypatch, tmp_path):
    make_institution_table().to_csv(tmp_path / "MERGED2019_20_PP.csv.zip", index=False)
    proportions = []
    with serve_directory(tmp_path) as (base_url, requested_paths):
        monkeypatch.setenv("BNAPP_OFFICIAL_URL", f"{base_url}/MERGED2019_20_PP.csv.zip")
        store.download_table("official", lambda proportion, step: proportions.append(proportion))
    assert len(requested_paths) == 1 and proportions[0] == 0 and proportions[-1] == 0.9
    assert store.list_tables() == ["official", "bundled"]
    colleges = store.stored_colleges()
    assert colleges.network == bnapp.read_colleges(tmp_path / "MERGED2019_20_PP.csv.zip").network
    assert "2019-20" in colleges.source


def test_thompson_download_matches_checksum(monkeypatch):
    path = get_shared_path("colleges/college_data.RData")
    with serve_directory(path.parent) as (base_url, _):
        monkeypatch.setenv("BNAPP_THOMPSON_URL", f"{base_url}/{path.name}")
        store.download_table("thompson")
    assert len(store.stored_colleges().names) == 1120


def test_failed_download_reports_cause_and_leaves_no_files(monkeypatch, tmp_path):
    (tmp_path / "login.zip").write_text("<html>Sign in to the guest network</html>")

    def get_download_error(name, url):
        monkeypatch.setenv(f"BNAPP_{name.upper()}_URL", url)
        with pytest.raises(bnapp.InputError, match="upload it") as error_info:
            store.download_table(name)
        return str(error_info.value)

    with serve_directory(tmp_path) as (base_url, _):
        assert "answered 404" in get_download_error("official", f"{base_url}/missing.zip")
        assert "other than the expected" in get_download_error("official", f"{base_url}/login.zip")
        assert "other than the expected" in get_download_error("thompson", f"{base_url}/login.zip")
    assert "could not be reached" in get_download_error("official", f"{base_url}/missing.zip")
    assert not list((tmp_path / "cache").iterdir())


def test_configured_table_is_preferred(monkeypatch, tmp_path):
    monkeypatch.setenv("BNAPP_COLLEGES", str(tmp_path / "colleges.csv"))
    with pytest.raises(bnapp.InputError, match="BNAPP_COLLEGES names no file"):
        store.stored_colleges()
    make_institution_table().to_csv(tmp_path / "colleges.csv", index=False)
    assert len(store.stored_colleges().names) == 4
