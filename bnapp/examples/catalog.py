"""The registry of built-in examples."""

import os
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path

from bnapp.model.errors import build_name_error
from bnapp.model.immutable import FrozenDict
from bnapp.project.project import Project

HOSTED_EXAMPLE = "hosted"
"""The file that the setting BNAPP_MODEL names, which is then every page's default project."""

_HOSTED_PATH = os.environ.get("BNAPP_MODEL", "")
_HOSTED = {HOSTED_EXAMPLE: (Path(_HOSTED_PATH).name.partition(".")[0], "hosted")}

EXAMPLES = FrozenDict(
    _HOSTED if _HOSTED_PATH else {},
    diabetes=("Diabetes", "tables"),
    nhefs=("Smoking and weight (NHEFS)", "tables"),
    titanic=("Titanic", "tables"),
    pima=("Diabetes measurements (Pima)", "tables"),
    hits=("Quote hit rate (simulated)", "causal"),
    karma=("Karma and the gym (simulated)", "causal"),
    berkeley=("Berkeley admissions", "causal"),
    quitting=("Quitting smoking (NHEFS)", "causal"),
    colleges=("The college model", "colleges"),
    sprinkler=("Sprinkler", "networks"),
    asia=("Chest clinic (asia)", "networks"),
    child=("Newborn hearts (child)", "networks"),
    insurance=("Car insurance (insurance)", "networks"),
    alarm=("Patient monitoring (alarm)", "networks"),
    hepar2=("Liver disorders (hepar2)", "networks"),
)
"""Each example's title, and the module with its `build_project`, which is imported on demand."""


@cache
def example_project(name: str) -> Project:
    """Load a built-in example project. The result is cached and immutable.

    Parameters
    ----------
    name
        With data: "diabetes", "nhefs", "titanic", "pima", "hits", "karma", "berkeley" or
        "quitting".
        Without: "colleges", "sprinkler", "asia", "child", "insurance", "alarm" or "hepar2".

    Returns
    -------
    Project
        It has `network`, `data` (or None), initial findings in `given`, and a credit in `source`.

    Raises
    ------
    UnknownNameError
        If `name` is not an example.
    """
    if name not in EXAMPLES:
        raise build_name_error("example", name, EXAMPLES)
    title, module = EXAMPLES[name]
    project = import_module(f"bnapp.examples.{module}").build_project(name)
    return replace(project, name=title, example=name)
