"""The college model as a project, for the pages that accept any network."""

from bnapp.college.reading import read_colleges
from bnapp.project.project import Project


def build_project(name: str) -> Project:
    colleges = read_colleges()
    given = {"discipline": "Science and engineering"}
    return Project(name, colleges.network, source=colleges.source, given=given)
