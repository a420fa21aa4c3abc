"""Reading and writing of projects and networks. Any network file also opens as a project."""

import re
import warnings
from dataclasses import replace
from os import PathLike
from pathlib import PurePath
from typing import NamedTuple

from bnapp.formats import files
from bnapp.formats.files import FileSource, get_file_name, read_file, write_file
from bnapp.formats.networks.registry import WRITERS, import_format, parse_network_text
from bnapp.formats.networks.renaming import Renaming
from bnapp.formats.syntax import Positions
from bnapp.model.arguments import check_type
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list
from bnapp.model.limits import MAX_PROJECT_BYTES
from bnapp.model.network import Network
from bnapp.project.project import Project

PROJECT_SUFFIX = ".bnapp.json"
NETWORK_FORMATS = {".bif": "BIF", ".xmlbif": "XMLBIF", ".net": "Hugin NET", ".xdsl": "GeNIe XDSL"}
"""The writable formats of other programs, by suffix."""
MAX_NETWORK_BYTES = 50_000_000

_JSON_START = re.compile(rb"[\s\x00\xef\xbb\xbf\xfe\xff]*+\{")


class ExportedFile(NamedTuple):
    content: bytes
    renamings: tuple[Renaming, ...] = ()


def read_project(source: FileSource, name: str | None = None) -> Project:
    """Read a project file, or any network file as a project.

    Parameters
    ----------
    source
        A path, or the file's bytes. The file may be compressed as .gz, .bz2, .xz, .zst or .zip.
    name
        The file's name, if `source` is bytes. Its suffix selects the decompression, and the format
        if the content does not identify one.

    Returns
    -------
    Project
        For a network file, it has the `network` and its `layout`, and its `source` names the file
        and lists the assumptions made while reading.

    Raises
    ------
    InputError
        If the file cannot be opened, is malformed, has unsupported nodes, or has a newer version.
    TooLargeError
        If the file exceeds a size limit.
    """
    project, notes = read_project_with_notes(source, name)
    return replace(project, source=" ".join([project.source, *notes])) if notes else project


def read_network(source: FileSource, name: str | None = None) -> Network:
    """Read a network from BIF, XMLBIF, Hugin NET, XDSL, DSC, Netica DNE, UAI or a project file.

    Each assumption made while reading, such as a fallback encoding, is issued as a `UserWarning`.

    Parameters
    ----------
    source
        A path, or the file's bytes. The file may be compressed as .gz, .bz2, .xz, .zst or .zip.
    name
        The file's name, if `source` is bytes. Its suffix selects the decompression, and the format
        if the content does not identify one.

    Returns
    -------
    Network
        In another program's format, a row that sums to within 0.02 of 1 is scaled to 1.

    Raises
    ------
    InputError
        If the file cannot be opened, is malformed, has unsupported nodes, or has no network.
    TooLargeError
        If the file exceeds a size limit.
    """
    project, notes = read_project_with_notes(source, name)
    if project.network is None:
        raise InputError(f"{get_file_name(source, name)} has no network yet. Learn or draw one.")
    for note in notes:
        warnings.warn(note, stacklevel=2)
    return project.network


def read_project_with_notes(source: FileSource, name: str | None) -> tuple[Project, list[str]]:
    """Return the project in a file of any format, and the assumptions made while reading it."""
    is_project = ".json" in get_file_name(source, name).lower()
    content, name = read_file(source, name, MAX_PROJECT_BYTES if is_project else MAX_NETWORK_BYTES)
    if _JSON_START.match(content) or name.lower().endswith(".json"):
        from bnapp.project.json_format import decode_project

        return decode_project(content), []
    if len(content) > MAX_NETWORK_BYTES:
        raise TooLargeError(f"{name} exceeds the limit of {MAX_NETWORK_BYTES / 1e6:.0f} MB.")
    text, notes = files.decode_text_with_notes(content)
    builder = parse_network_text(text, name)
    network, title = builder.build_network(), PurePath(name).stem
    project = Project(title, network, source=f"Read from {name}.", layout=builder.layout)
    return project, notes + builder.notes


def write_project(project: Project, path: str | PathLike[str], with_data: bool = False) -> None:
    """Write a project file, from which `read_project` restores every name and number exactly.

    Parameters
    ----------
    project
        The project to write.
    path
        The output path, conventionally ending in .bnapp.json. With .gz, the file is compressed.
    with_data
        Whether to include the rows of `project.data`.

    Returns
    -------
    None

    Raises
    ------
    InputError
        If `path` cannot be written, or the settings or the report contain a non-JSON value.
    TooLargeError
        If the file would exceed the limits of `read_project`.
    """
    check_type(project, "project", Project)
    write_file(serialize_project(project, with_data), path)


def write_network(
    network: Network, path: str | PathLike[str], layout: Positions | None = None
) -> tuple[Renaming, ...]:
    """Write a network in the format that the suffix of `path` selects.

    Names that the format cannot represent are substituted. A trailing comment records the original
    names, which `read_network` restores. In another program's format, a regression becomes its
    table over the bins.

    Parameters
    ----------
    network
        The network to write.
    path
        The output path, ending in .bif, .xmlbif, .bifxml, .xml, .net, .xdsl or .bnapp.json. With
        .gz appended, the file is compressed.
    layout
        The `(x, y)` position of any variables, in pixels with y downward.

    Returns
    -------
    tuple of Renaming
        The substitutions, each with `variable`, `state` (None for the variable's own name) and
        `written`. Each prints as a sentence.

    Raises
    ------
    InputError
        If the suffix is not a writable format, or `path` cannot be written.
    TooLargeError
        If the format needs the table of a regression, and that would exceed a million cells.
    """
    export = export_network(network, PurePath(path).name.lower().removesuffix(".gz"), layout)
    write_file(export.content, path)
    return export.renamings


def serialize_project(project: Project, with_data: bool = False) -> bytes:
    from bnapp.project.json_format import encode_project

    return encode_project(project, with_data)


def export_network(network: Network, suffix: str, layout: Positions | None = None) -> ExportedFile:
    """Serialize `network` in the format of `suffix`, which may also be a whole file name."""
    extension = "." + suffix.lower().rpartition(".")[2]
    if extension == ".json":
        return ExportedFile(serialize_project(Project("Network", network, layout=layout or {})))
    if extension not in WRITERS:
        advice = f"End the file name with {format_list([PROJECT_SUFFIX, *NETWORK_FORMATS], 'or')}."
        raise InputError(f"A network cannot be written as {suffix!r}. {advice}")
    return ExportedFile(*import_format(WRITERS[extension]).WRITER(network, layout or {}))
