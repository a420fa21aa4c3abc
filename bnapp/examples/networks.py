"""The bundled networks as projects, each with its credit and initial findings."""

from bnapp.examples.network_files import example_network
from bnapp.project.project import Project

_REPOSITORY = "from the bnlearn network repository, as shipped with pgmpy (MIT licence)."
_SOURCES = {
    "sprinkler": "A textbook example with invented probabilities.",
    "asia": f"The fictitious asia network, {_REPOSITORY}",
}
_FINDINGS = {
    "sprinkler": {"Grass Wet": "true"},
    "asia": {"dysp": "yes", "xray": "yes"},
    "child": {"XrayReport": "Oligaemic", "LVHreport": "yes"},
    "insurance": {"Age": "Adolescent", "MakeModel": "SportsCar"},
    "alarm": {"BP": "LOW", "CVP": "HIGH"},
    "hepar2": {"itching": "present", "ama": "present"},
}


def build_project(name: str) -> Project:
    source = _SOURCES.get(name, f"The {name} network, {_REPOSITORY}")
    return Project(name, example_network(name), source=source, given=_FINDINGS[name])
