"""BIF, the Bayesian Interchange Format, and its predecessor, Microsoft's DSC.

DSC has the keyword `node` in place of `variable`, and labels a row with the indices of the parents'
states in place of their names.
"""

import re
from collections.abc import Mapping
from itertools import product

import numpy as np

from bnapp.formats import syntax
from bnapp.formats.networks import network_builder
from bnapp.formats.networks.network_builder import NetworkBuilder, PendingTable
from bnapp.formats.networks.renaming import create_sanitizer
from bnapp.formats.networks.writer import ExportNode, NetworkWriter, format_array
from bnapp.formats.syntax import QUOTED, Statement, StatementScanner, split_names, unquote_name
from bnapp.model.arrays import Bools, Floats
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list
from bnapp.model.rows import format_parent_configuration

_KEYWORDS = "network variable probability property type discrete default table"
_NAME = r"[A-Za-z_][A-Za-z0-9_.\-]*"

# DSC's header has no semicolon, and some writers omit it from properties too.
_DSC_HEADER = re.compile(rf"\A\s*+belief\s++network\s*+(?:{QUOTED}|[^\s{{]*+)", re.I)
_TYPE = re.compile(r"[\s:]*+(\w*+)\s*+(?:\[\s*+(\d{1,9})\s*+\])?")
_POSITION = re.compile(r'\s*+"?position\s*+=?(.*)', re.S)
_FAMILY = re.compile(rf'((?:[^|"]++|{QUOTED})*+)\|(.*)', re.S)
_PRIOR = re.compile(r"\s*+table\s([^;]*+);\s*+")
_ROW_LABEL = rf'\(((?:[^);"]++|{QUOTED})*+)\)'
_ENTRY = re.compile(rf'\s*+(?:{_ROW_LABEL}|([A-Za-z]*+))\s*+:?((?:[^;"]++|{QUOTED})*+);?', re.S)


def parse_network(text: str) -> NetworkBuilder:
    scanner = StatementScanner(text, syntax.C_COMMENTS, "/")
    if header := _DSC_HEADER.match(scanner.text):
        scanner.text = "\n" * header[0].count("\n") + "network;" + scanner.text[header.end() :]
    builder = NetworkBuilder(scanner.get_line)
    probability_blocks, kinds, is_dsc = [], [], False
    for block in scanner.iter_statements():
        if block.keyword in ("variable", "node") and block.body is not None:
            is_dsc = block.keyword == "node"
            kinds.append((_parse_variable(scanner, builder, block), unquote_name(block.arguments)))
        elif block.keyword == "probability" and block.body is not None:
            probability_blocks.append(block)
        elif block.keyword not in ("network", "properties") and (block.keyword or block.arguments):
            problem = "is not a network, variable or probability block"
            raise scanner.build_block_error(block, problem)
    network_builder.check_node_kinds(kinds, ["discrete"])
    parser = _ProbabilityParser(builder, is_dsc)
    for block in probability_blocks:
        parser.parse_block(block)
    if names := format_list(parser.noisy_max_names):
        builder.notes.append(
            f"The probabilities of {names} were worked out by noisy-MAX, from the leak and each "
            "parent's own effect, as the file's `function max` asks."
        )
    return builder


def _parse_variable(scanner: StatementScanner, builder: NetworkBuilder, block: Statement) -> str:
    """Return the variable's kind, and add the variable to `builder` if it is discrete."""
    name, states, position, has_properties = unquote_name(block.arguments), [], None, False
    for keyword, arguments, body, offset, _ in scanner.iter_statements(block):
        if keyword == "type" and (match := _TYPE.match(arguments)):
            kind, state_count = match[1].lower(), match[2]
            if kind != "discrete":
                return kind or "untyped"
            states = split_names(body or "")
            if state_count == "1" and '"' not in (body or "") and states:
                states = [" ".join(states)]
            if state_count and int(state_count) != len(states):
                problem = f"{name!r} is declared with {state_count} states and lists {len(states)}."
                advice = "Correct the number, or quote the names that contain commas."
                raise builder.build_error(offset, f"{problem} {advice}")
        elif keyword == "position":
            position = syntax.parse_position(arguments.lstrip(" :="))
        elif keyword == "property" and (match := _POSITION.match(arguments)):
            position = syntax.parse_position(match[1])
        elif keyword == "property":
            has_properties = True
    builder.add_variable(name, states, block.offset, position)
    if position and has_properties:
        builder.editor_nodes.add(name)
    return "discrete"


class _ProbabilityParser:
    def __init__(self, builder: NetworkBuilder, is_dsc: bool) -> None:
        self.builder, self.is_dsc = builder, is_dsc
        self.noisy_max_names: list[str] = []
        self._row_indices: dict[tuple[tuple[str, ...], ...], dict[str, int]] = {}
        self._state_indices: dict[str, dict[str, int]] = {}

    def parse_block(self, block: Statement) -> None:
        header = syntax.strip_parentheses(block.arguments)
        if family := _FAMILY.match(header):
            name, parents = unquote_name(family[1]), self._split_variables(family[2])
        else:
            name, *parents = self._split_variables(header) or [""]
        table = self.builder.add_table(name, parents, block.offset)
        if not parents and (prior := _PRIOR.fullmatch(block.body or "")):
            self.builder.fill_table(table, prior[1], block.body_offset + prior.start(1))
        elif self.is_dsc or not self._parse_rows_in_bulk(table, block):
            self._parse_entries(table, block)

    def _split_variables(self, text: str) -> list[str]:
        return [name] if (name := text.strip()) in self.builder.states else split_names(name)

    def _parse_rows_in_bulk(self, table: PendingTable, block: Statement) -> bool:
        """Fast path for one `(a, b) 0.1, 0.9;` per row. Return False for any other block."""
        body, row_count, width = block.body or "", table.row_count, table.width
        parts = body.replace(")", ";").split(";")
        if len(parts) != 2 * row_count + 1 or parts.pop().strip():
            return False
        states = tuple(self.builder.states[parent] for parent in table.parents)
        if states not in self._row_indices:
            # Do not generate labels whose total length exceeds that of the block.
            if sum(len("".join(names)) * row_count // len(names) for names in states) > len(body):
                return False
            labels = map("(".__add__, map(", ".join, product(*states)))
            self._row_indices[states] = dict(zip(labels, range(row_count), strict=True))
        try:
            order = list(map(self._row_indices[states].__getitem__, map(str.strip, parts[::2])))
            # A NaN sentinel terminates each row, which verifies the length of every row at once.
            tokens = (" nan ".join(parts[1::2]) + " nan").replace(",", " ").split()
            if len(set(order)) < row_count or tokens[width :: width + 1] != ["nan"] * row_count:
                return False
            del tokens[width :: width + 1]
            values = np.empty((row_count, width))
            values[order] = np.array(tokens, float).reshape(row_count, width)
        except KeyError, ValueError:
            return False

        def get_row_line(row: int) -> int:
            prefix = ";".join(parts[: 2 * order.index(row) + 1])
            return self.builder.get_line(block.body_offset + len(prefix))

        table.values, table.get_row_line = values.ravel(), get_row_line
        return True

    def _parse_entries(self, table: PendingTable, block: Statement) -> None:
        builder, row_label = self.builder, f"This row of {table.name!r}"
        values, offsets = np.zeros((table.row_count, table.width)), np.full(table.row_count, -1)
        default_entry, function = None, ""
        for entry in _ENTRY.finditer(block.body or ""):
            label, keyword, text = entry.groups()
            offset, keyword = block.body_offset + entry.start(3), (keyword or "").lower()
            if keyword in ("property", "function"):
                tokens = re.findall(r"\w+", f"{keyword} {text}".lower().removeprefix("property"))
                function = tokens[-1] if tokens[:1] == ["function"] else function
            elif keyword == "default":
                default_entry = builder.parse_numbers(row_label, text, table.width, offset), offset
            elif label is not None or keyword or text:
                rows = slice(None) if label is None else self._get_row_index(table, label, offset)
                if offsets[rows].max() >= 0:
                    raise builder.build_error(offset, f"{row_label} is given twice. Keep only one.")
                offsets[rows] = offset
                if label is not None:
                    values[rows] = builder.parse_numbers(row_label, text, table.width, offset)
                else:
                    text = text if keyword == "table" else keyword + text
                    numbers = builder.parse_numbers(table.label, text, values.size, offset)
                    # After `table`, the variable's own state varies slowest.
                    values[:] = numbers.reshape(values.shape, order="F" if keyword else "C")
        if default_entry:
            values[offsets < 0], offsets[offsets < 0] = default_entry
        is_listed = offsets >= 0
        offsets[~is_listed] = table.location
        # In BIF the function is only a property, so a complete table takes precedence over it.
        if function == "max" and (self.is_dsc or not is_listed.all()):
            values = self._expand_function_max(table, values, is_listed)
            self.noisy_max_names.append(repr(table.name))
        elif not is_listed.all():
            raise self._build_missing_row_error(table, int(is_listed.argmin()))
        table.values = values.ravel()
        table.get_row_line = lambda row: builder.get_line(offsets[row])

    def _get_row_index(self, table: PendingTable, label: str, offset: int) -> int:
        is_single_state = len(table.parents) == 1 and '"' not in label
        states = [label.strip()] if is_single_state else split_names(label)
        if len(states) != len(table.parents):
            message = f"{syntax.format_excerpt(label)} needs a state per parent of {table.name!r}."
            raise self.builder.build_error(offset, message)
        row = 0
        for parent, state, state_count in zip(table.parents, states, table.shape, strict=False):
            if (indices := self._state_indices.get(parent)) is None:
                indices = dict(zip(self.builder.states[parent], range(state_count), strict=True))
                if self.is_dsc:
                    indices |= {str(index): index for index in range(state_count)}
                self._state_indices[parent] = indices
            row = row * state_count + self.builder.get_state_index(parent, state, indices, offset)
        return row

    def _expand_function_max(self, table: PendingTable, values: Floats, is_listed: Bools) -> Floats:
        """Expand a noisy-MAX table, whose first row is the leak.

        A row with one active parent is that parent's effect alone, so the leak applies to it too.
        """
        effect_rows, stride = [], table.row_count
        for state_count in table.shape[:-1]:
            stride //= state_count
            effect_rows.append(np.arange(state_count) * stride)
        required_rows = np.unique(np.concatenate([[0], *effect_rows]))
        if len(missing_rows := required_rows[~is_listed[required_rows]]):
            raise self._build_missing_row_error(table, missing_rows[0])
        label, parameters = f"The `function max` table of {table.name!r}", values[required_rows]
        values[required_rows] = self.builder.normalise_parameters(label, parameters, table.location)
        is_inactive = np.arange(table.width) == 0
        effects = [np.vstack([is_inactive, values[rows[1:]]]) for rows in effect_rows]
        full_table = network_builder.expand_noisy_max(values[0], effects).reshape(values.shape)
        is_listed[required_rows] = False
        return np.where(is_listed[:, None], values, full_table)

    def _build_missing_row_error(self, table: PendingTable, row: int) -> InputError:
        condition = format_parent_configuration(self.builder.states, table.parents, row)
        message = f"{table.name!r} has no probabilities{condition}. Add that row."
        return self.builder.build_error(table.location, message)


def _format_network(nodes: Mapping[str, ExportNode]) -> str:
    variables, tables = [], []
    for name, node in nodes.items():
        position = f"  property position = {node.position};\n" if node.position else ""
        states = f"[ {len(node.states)} ] {{ {', '.join(node.states)} }}"
        variables.append(f"variable {name} {{\n  type discrete {states};\n{position}}}\n")
        rows = format_array(node.table.reshape(-1, len(node.states)))[2:-2].split("],[")
        family, body = name, f"table {rows[0]}"
        if node.parents:
            family = f"{name} | {', '.join(node.parents)}"
            labels = map(", ".join, product(*(nodes[parent].states for parent in node.parents)))
            body = "(" + ";\n  (".join(map(") ".join, zip(labels, rows, strict=True)))
        tables.append(f"probability ( {family} ) {{\n  {body};\n}}\n")
    return "".join(["network unknown {\n}\n", *variables, *tables])


# pgmpy parses the end of "vegetable1" as a table, and matches variable names case-insensitively.
_sanitize_variable = create_sanitizer(_NAME, _KEYWORDS, r"(?:table|default)(?=[-.\deE])")
_sanitize_state = create_sanitizer(_NAME + "|-?[0-9]+", _KEYWORDS)
WRITER = NetworkWriter(_format_network, _sanitize_variable, _sanitize_state, "// {}\n", str.lower)
