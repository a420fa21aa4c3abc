import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import bnapp
from bnapp import InputError, Project


def make_arguments():
    return {
        "given": {"a": {"yes": 0.8, "no": 0.1}},
        "do": {"b": "no"},
        "layout": {"a": [1.0, 2.0]},
        "hidden": ["u"],
        "settings": {"tiers": [["a"], ["b"]], "search": {"seed": 1}},
        "report": ({"table": [["x"]]},),
    }


def iter_containers(value):
    if isinstance(value, dict | list):
        yield value
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from iter_containers(item)


def get_fields(project):
    return {name: getattr(project, name) for name in make_arguments()}


def test_example_project_cannot_be_modified():
    with pytest.raises(TypeError, match="immutable"):
        bnapp.example_project("asia").given["x"] = "y"
    assert bnapp.example_project("asia").given == {"dysp": "yes", "xray": "yes"}


def test_project_copies_its_arguments():
    arguments = make_arguments()
    project = Project("test", **arguments)
    for container in list(iter_containers(arguments)):
        container.clear()
    assert get_fields(project) == make_arguments()


@pytest.mark.parametrize(
    "copy_project", [replace, lambda project: pickle.loads(pickle.dumps(project))]
)
def test_project_copy_is_equal_json_serializable_and_deeply_immutable(copy_project):
    fields = get_fields(copy_project(Project("test", **make_arguments())))
    assert fields == make_arguments()
    assert json.dumps(fields) == json.dumps(make_arguments())
    for container in iter_containers(tuple(fields.values())):
        with pytest.raises(TypeError, match="immutable"):
            container.clear()
        with pytest.raises(TypeError, match="immutable"):
            container[0] = None


def test_project_stores_read_only_copy_of_array():
    position = np.array([1.0, 2.0])
    project = Project("test", layout={"a": position})
    position[0] = 9
    assert project.layout["a"].tolist() == [1, 2]
    assert not project.layout["a"].flags.writeable


def test_project_rejects_circular_settings():
    settings = {}
    settings["self"] = settings
    with pytest.raises(InputError, match="'settings' is nested more than 50 deep"):
        Project("test", settings=settings)
