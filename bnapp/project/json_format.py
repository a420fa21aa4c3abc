"""The project file format: one JSON object, whose fields docs/formats.md specifies."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from bnapp.formats.syntax import build_line_error
from bnapp.model import json_values
from bnapp.model.dataset import MISSING, Dataset, require_rows
from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.graph import Graph
from bnapp.model.json_values import build_field_error, decode_array, encode_array, get_field
from bnapp.model.limits import MAX_PROJECT_BYTES, check_table_size
from bnapp.model.network import Network
from bnapp.model.recipe import Recipe
from bnapp.model.variable import Variable, check_distinct
from bnapp.project import json_regressions
from bnapp.project.migrations import migrate_version_1_recipe
from bnapp.project.project import Project

FORMAT = "bnapp project"
VERSION = 2
MAX_VALUES = 5_000_000
# Up to this many probabilities are written as decimal numbers, so that the file stays editable.
_MAX_READABLE_CELLS = 50_000
_FIELD_SCHEMAS: dict[str, Any] = {"name": str, "source": str, "example": str, "learned": bool}
_FIELD_SCHEMAS |= {"layout": {str: [float]}, "hidden": [str], "report": [dict]}
_FIELD_SCHEMAS |= dict.fromkeys(
    ["network", "data", "causal_graph", "given", "do", "settings"], dict
)


def encode_project(project: Project, with_data: bool) -> bytes:
    data, graph = project.data if with_data else None, project.causal_graph
    record = {
        "format": FORMAT,
        "version": VERSION,
        "name": project.name,
        "source": project.source,
        "example": project.example if data is project.data else "",
        "learned": bool(project.learned),
        "given": {name: _encode_finding(finding) for name, finding in project.given.items()},
        "do": {name: _encode_finding(value) for name, value in project.do.items()},
        "layout": {name: [float(x), float(y)] for name, (x, y) in project.layout.items()},
        "causal_graph": graph and {"variables": graph.variables, "arcs": graph.arcs},
        "hidden": project.hidden,
        "settings": project.settings,
        "report": project.report,
    }
    for key, value in record.items():
        json_values.check_json_value(key, value)
    record["network"] = project.network and _encode_network(project.network)
    record["data"] = None if data is None else _encode_data(require_rows(data))
    encoder = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))
    lines = (f'"{key}": {encoder.encode(value)}' for key, value in record.items())
    # A lone surrogate has no UTF-8 encoding, and its backslash form is a valid JSON escape.
    content = ("{\n" + ",\n".join(lines) + "\n}\n").encode(errors="backslashreplace")
    _check_size(len(content), content)
    return content


def decode_project(content: bytes) -> Project:
    record = _parse_record(content)
    keys = ["name", *(key for key in _FIELD_SCHEMAS if record.get(key) is not None)]
    fields = {key: get_field(record, key, _FIELD_SCHEMAS[key]) for key in keys}
    if any(len(xy) != 2 or max(map(abs, xy)) > 1e12 for xy in fields.get("layout", {}).values()):
        raise build_field_error("layout")
    for key in fields.keys() & {"given", "do"}:
        fields[key] = {name: _decode_finding(key, value) for name, value in fields[key].items()}
    network, data, graph = (fields.pop(key, None) for key in ("network", "data", "causal_graph"))
    if graph is not None:
        graph = Graph(get_field(graph, "variables", [str]), get_field(graph, "arcs", [[str]]))
    network = None if network is None else _decode_network(network, record["version"])
    data = None if data is None else _decode_data(data, record["version"])
    project = Project(network=network, data=data, causal_graph=graph, **fields)
    # Python's parser accepts NaN and Infinity. `Project` has already limited the nesting depth.
    json_values.check_json_value("settings", project.settings)
    json_values.check_json_value("report", project.report)
    return project


def _parse_record(content: bytes) -> dict[str, Any]:
    """Parse the top-level object, and check its format and version."""
    _check_size(len(content), content)
    try:
        record = json.loads(content)
    except json.JSONDecodeError as error:
        message = f"The JSON is malformed ({error.msg}). Check that the file is complete."
        raise build_line_error(error.lineno, message) from None
    except ValueError, RecursionError:
        raise build_field_error("JSON") from None
    if not isinstance(record, dict) or record.get("format") != FORMAT:
        raise InputError("The file is JSON, but not a bnapp project. Open one that bnapp saved.")
    if (version := get_field(record, "version", int)) > VERSION:
        problem = f"The project is in format version {version}, and this bnapp reads up to version"
        raise InputError(f"{problem} {VERSION}. Update bnapp to open it.")
    if version < 1:
        raise build_field_error("version")
    return record


def _check_size(byte_count: int, content: bytes = b"") -> None:
    """Enforce the limits on reading, and on writing so that every saved file can be read."""
    if byte_count > MAX_PROJECT_BYTES or sum(map(content.count, b",[{")) > MAX_VALUES:
        limit = f"{MAX_PROJECT_BYTES / 1e6:,.0f} MB, uncompressed, or {MAX_VALUES:,} values"
        raise TooLargeError(f"The project exceeds the limit of {limit}. Omit its data or report.")


def _encode_finding(finding: object) -> object:
    if isinstance(finding, Mapping):
        return {state: float(weight) for state, weight in finding.items()}
    return finding.item() if isinstance(finding, np.generic) else finding


def _decode_finding(key: str, value: object) -> object:
    """Validate a label, a boolean, a finite number or, if `key` is "given", likelihoods."""
    if isinstance(value, str | bool):
        return value
    is_likelihoods = key == "given" and isinstance(value, dict)
    return json_values.parse_value(key, value, {str: float} if is_likelihoods else float)


def _decode_recipe(record: dict[str, Any], version: int) -> Recipe | None:
    if record.get("recipe") is None:
        return None
    recipe = Recipe.from_json(record["recipe"])
    return migrate_version_1_recipe(recipe) if version == 1 else recipe


def _encode_network(network: Network) -> dict[str, Any]:
    """Store only the given tables, since a regression's is compiled on demand."""
    _check_compiled_size(network)
    tables = {v: network.table(v).ravel() for v in network.variables if network.has_given_table(v)}
    is_packed = (cell_count := sum(map(len, tables.values()))) > _MAX_READABLE_CELLS
    _check_size(8 * cell_count)
    entries = []
    for name in network.variables:
        entry: dict[str, Any] = {"name": name, "states": network.states(name)}
        entry["parents"] = network.parents(name)
        if name in network.scales:
            entry["scale"] = json_regressions.encode_scale(network.scales[name])
        if name in network.regressions:
            entry["regression"] = json_regressions.encode_regression(network.regressions[name])
            entry["has_table"] = name in tables
        if name in tables and not is_packed:
            entry["table"] = tables[name].tolist()
        entries.append(entry)
    record: dict[str, Any] = {"variables": entries}
    record["recipe"] = network.recipe and network.recipe.to_json()
    if is_packed:
        record["tables"] = encode_array(np.concatenate(list(tables.values())))
    return record


def _decode_network(record: dict[str, Any], version: int) -> Network:
    entries = get_field(record, "variables", [dict])
    names = [get_field(entry, "name", str) for entry in entries]
    check_distinct("variable", names)
    variables = dict(zip(names, entries, strict=True))
    states = {name: get_field(entry, "states", [str]) for name, entry in variables.items()}
    parents = {name: get_field(entry, "parents", [str], ()) for name, entry in variables.items()}
    scales, regressions = {}, {}
    for name, entry in variables.items():
        if (scale := get_field(entry, "scale", dict, None)) is not None:
            scales[name] = json_regressions.decode_scale(scale)
        if (regression := get_field(entry, "regression", dict, None)) is not None:
            regressions[name] = json_regressions.decode_regression(regression)
    names = [v for v in names if v not in regressions or get_field(variables[v], "has_table", bool)]
    if record.get("tables") is None:
        tables = {name: get_field(variables[name], "table", [float]) for name in names}
    else:
        shapes = ([len(states.get(axis, ())) for axis in (*parents[name], name)] for name in names)
        sizes = [check_table_size("A table", shape) for shape in shapes]
        _check_size(8 * sum(sizes))
        values = decode_array("tables", record["tables"], sum(sizes), "f")
        tables = dict(zip(names, np.split(values, np.cumsum(sizes, dtype=int)), strict=False))
    recipe = _decode_recipe(record, version)
    network = Network(states, parents, tables, recipe, scales=scales, regressions=regressions)
    _check_compiled_size(network)
    return network


def _check_compiled_size(network: Network) -> None:
    """Apply the size limit to the tables that the first query compiles from the regressions."""
    families = map(network.get_family, filter(network.can_compile, network.regressions))
    cell_count = sum(math.prod(len(network.states(v)) for v in family) for family in families)
    if 8 * cell_count > MAX_PROJECT_BYTES:
        raise TooLargeError(
            f"The tables of the network's regressions have {cell_count:,} cells, above the limit "
            f"of {MAX_PROJECT_BYTES // 8:,}. Learn it with fewer `bins` or `max_parents`."
        )


def _encode_data(data: Dataset) -> dict[str, Any]:
    weights = None if data.weights is None else np.asarray(data.weights, float)
    arrays = [data.codes, *data.measurements.values(), weights]
    _check_size(sum(array.nbytes for array in arrays if array is not None))
    return {
        "rows": len(data),
        "labels": dict(data.labels),
        "recipe": data.recipe and data.recipe.to_json(),
        "codes": encode_array(data.codes),
        "weights": None if weights is None else encode_array(weights),
        "measurements": {name: encode_array(values) for name, values in data.measurements.items()},
    }


def _decode_data(record: dict[str, Any], version: int) -> Dataset:
    row_count, labels = get_field(record, "rows", int), get_field(record, "labels", {str: [str]})
    columns, weights = get_field(record, "measurements", dict, {}), record.get("weights")
    if row_count < 0 or not labels or "" in labels:
        raise build_field_error("data")
    row_bytes = len(labels) * json_values.get_dtype("codes", record.get("codes"), "i").itemsize
    for column in columns.values():
        row_bytes += json_values.get_dtype("measurements", column, "fM").itemsize
    _check_size(row_count * (row_bytes + 8 * (weights is not None)))
    shape = len(labels), row_count
    codes = decode_array("codes", record["codes"], math.prod(shape), "i").reshape(shape)
    sizes = [len(Variable(name, states)) for name, states in labels.items()]
    if row_count and (codes.min() < MISSING or (codes.max(axis=1) >= sizes).any()):
        raise build_field_error("codes")
    if weights is not None:
        weights = decode_array("weights", weights, row_count, "f")
        if not ((weights >= 0) & (weights < math.inf)).all():
            raise build_field_error("weights")
    arrays = {key: decode_array("measurements", columns[key], row_count, "fM") for key in columns}
    return Dataset(labels, codes, weights, _decode_recipe(record, version), arrays)
