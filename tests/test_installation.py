"""Each installation route, with pip itself, in a virtual environment that holds nothing else."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
import venv
from importlib.metadata import packages_distributions

import psutil
import pytest
from playwright.sync_api import expect

from tests.browser import ROOT, download_file, load_url, navigate_to, start_server

PIP_INSTALL = ("-m", "pip", "install", "--no-compile")


def run_python(python, *arguments, cwd):
    environment = os.environ | {"PYTHONPATH": ""}
    process = subprocess.run(
        [python, *arguments], cwd=cwd, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr


@pytest.fixture(scope="module")
def requirements_environment(chromium, tmp_path_factory):
    """The interpreter of a new environment with only requirements.txt installed."""
    directory = tmp_path_factory.mktemp("environment")
    venv.create(directory, with_pip=True, symlinks=os.name != "nt")
    python = directory / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    run_python(python, *PIP_INSTALL, "--requirement", ROOT / "requirements.txt", cwd=directory)
    yield python
    shutil.rmtree(directory)


@pytest.fixture
def python(requirements_environment, tmp_path):
    yield requirements_environment
    run_python(requirements_environment, "-m", "pip", "uninstall", "--yes", "bnapp", cwd=tmp_path)


def test_checkout_runs_with_requirements_only(python, page, tmp_path):
    """Streamlit Community Cloud installs the requirements, but not the package."""
    with start_server([python, "-m", "streamlit", "run", "app.py"], PYTHONPATH="") as base_url:
        load_url(page, base_url)
        sentence = page.locator("h3").first.inner_text()
        assert "times as common at" in sentence
        page.get_by_role("button", name="Add to report").first.click()
        expect(page.get_by_text("Added.")).to_be_visible()
        for title in ("Learn", "Sensitivity", "Monitors", "Causal Lab", "Regression", "Report"):
            navigate_to(page, title)
        report = download_file(page, "Download report", tmp_path / "report.html")
    assert "times as common at" in report.read_text("utf-8")


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_package_serves_first_page_on_loopback(origin, python, page, tmp_path):
    if origin == "wheel":
        run_python(sys.executable, "-m", "build", "--wheel", "--outdir", ".", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists() and shutil.which("git"):
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("the project is not a git checkout")
    run_python(python, *PIP_INSTALL, package, cwd=tmp_path)
    check_code = (
        "import sys, bnapp.model.paths as p; assert p.SITE_DIRECTORY.is_relative_to(sys.prefix)"
    )
    run_python(python, "-c", check_code, cwd=tmp_path)
    hosts = set()
    page.on("request", lambda request: hosts.add(request.url.split("/")[2]))
    with start_server([python.with_name("bnapp")], cwd=tmp_path, PYTHONPATH="") as base_url:
        load_url(page, base_url)
        expect(page.locator("h3").first).to_contain_text("times as common at")
        load_url(page, f"{base_url}/network")
        expect(page.locator("svg text", has_text="smoke").first).to_be_visible()
        sockets = psutil.Process(base_url.process.pid).net_connections()
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    assert hosts == {base_url.removeprefix("http://")}


def test_every_imported_package_is_declared():
    modules = set()
    for path in [ROOT / "app.py", *ROOT.glob("bnapp/**/*.py"), *ROOT.glob("pages/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules.update(alias.name.partition(".")[0] for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    modules -= {*sys.stdlib_module_names, "bnapp", "pyspark"}  # pyspark is an optional extra.
    distributions = packages_distributions()
    imported_packages = {distributions[module][0].lower().replace("_", "-") for module in modules}
    declared_packages = set(
        re.findall(r"^[\w-]+", (ROOT / "requirements.txt").read_text("utf-8"), re.M)
    )
    assert imported_packages - declared_packages == set()
    assert declared_packages - imported_packages == {"uvloop"}  # Streamlit's server imports it.


def test_python_version_is_the_same_everywhere():
    version = (ROOT / ".python-version").read_text().strip()
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert version == f"{sys.version_info.major}.{sys.version_info.minor}"
    assert project["requires-python"].startswith(f">={version},")
    assert f"FROM python:{version}-slim" in (ROOT / "Dockerfile").read_text()
    assert f"Python {version}" in (ROOT / "README.md").read_text("utf-8")
