"""Export of a project in any format: the whole project, its network or its graph."""

from pathlib import Path

from bnapp.formats.files import write_file
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.project import files
from bnapp.project.files import PROJECT_SUFFIX, ExportedFile
from bnapp.project.project import Project

_GRAPH_FORMATS = {".dot": "DOT graph", ".dagitty": "dagitty graph"}
_GRAPH_FORMATS[".bnlearn"] = "bnlearn model string"
FORMATS = {PROJECT_SUFFIX: "bnapp project", **files.NETWORK_FORMATS, **_GRAPH_FORMATS}
MAX_LISTED_RENAMINGS = 20
COMPILED_TABLES_NOTE = "Each regression is written as its table over the bins."


def export_project(project: Project, suffix: str, with_data: bool) -> ExportedFile:
    """Serialize `project` in the format of `suffix`, a key of `FORMATS`."""
    if suffix == PROJECT_SUFFIX:
        return ExportedFile(files.serialize_project(project, with_data))
    if suffix in _GRAPH_FORMATS and (graph := project.graph):
        from bnapp.formats.graphs.text import write_graph

        hidden_names = [name for name in project.hidden if name in graph]
        return ExportedFile(write_graph(graph, suffix[1:], hidden_names, project.layout).encode())
    if project.network is None:
        raise InputError(f"{project.name} has no network yet. Learn or draw one.")
    return files.export_network(project.network, suffix, project.layout)


def get_export_format(path: Path) -> str:
    """Return the key of `FORMATS` that `path` selects, and check that its directory exists."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    suffix = {".json": PROJECT_SUFFIX, ".xml": ".xmlbif", ".gv": ".dot"}.get(suffix, suffix)
    if suffix not in FORMATS:
        raise InputError(f"End the name of {path.name} with {format_list(list(FORMATS), 'or')}.")
    if not path.expanduser().parent.is_dir():
        raise InputError(f"The directory {path.parent} does not exist. Check the path.")
    return suffix


def write_export(project: Project, path: Path, with_data: bool) -> list[str]:
    """Write `project` to `path`, and return a note for each loss that the format causes."""
    export = export_project(project, suffix := get_export_format(path), with_data)
    write_file(export.content, path)
    notes = list(map(str, export.renamings[:MAX_LISTED_RENAMINGS]))
    if omitted_count := len(export.renamings[MAX_LISTED_RENAMINGS:]):
        notes.append(f"Further names that are written differently: {omitted_count:,}.")
    if suffix != PROJECT_SUFFIX and project.network and project.network.recipe:
        notes.append(f"Only a {PROJECT_SUFFIX} file keeps how the columns were binned.")
    if suffix in files.NETWORK_FORMATS and project.network and project.network.regressions:
        notes.append(COMPILED_TABLES_NOTE)
    return notes
