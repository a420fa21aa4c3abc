import inspect
import re

import pytest

from docs import build_reference
from tests.browser import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = {
    page.name: blocks
    for page in PAGES
    if (blocks := re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S))
}
PUBLIC_OBJECTS = dict(build_reference.iter_public_objects())


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for block in EXAMPLES[name]:
        exec(compile(block, name, "exec"), namespace)
    assert any("bnapp" in block for block in EXAMPLES[name]) and len(namespace) > 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("path", PUBLIC_OBJECTS)
def test_public_docstring_documents_signature(path):
    value = PUBLIC_OBJECTS[path]
    assert value.__name__ == path.rpartition(".")[2], "a public name must not be an alias"
    sections = build_reference.split_sections(value.__doc__ or "")
    assert sections[""]
    entries = " ".join(re.findall(r"^\S[^:\n]*", sections.get("Parameters", ""), re.M))
    parameters = {parameter.name for parameter in build_reference.get_parameters(value)}
    assert parameters - set(re.findall(r"\w+", entries)) == set()
    if not inspect.isclass(value):
        assert sections.get("Returns")
        assert sections.get("Raises") or not parameters


def test_reference_is_up_to_date():
    is_current = (
        build_reference.REFERENCE_PATH.read_text("utf-8") == build_reference.build_reference()
    )
    assert is_current, "run `python docs/build_reference.py`"
