"""The project file that the setting BNAPP_MODEL names, without its report."""

import os
from dataclasses import replace

from bnapp.project.files import read_project
from bnapp.project.project import Project


def build_project(name: str) -> Project:
    return replace(read_project(os.environ["BNAPP_MODEL"]), report=())
