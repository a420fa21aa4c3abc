"""The format of the UAI competitions, in which variables and states are named by their indices."""

import re

from bnapp.formats import syntax
from bnapp.formats.networks.network_builder import PYAGRUM_ORDER_NOTE, NetworkBuilder, PendingTable
from bnapp.model.errors import InputError

# This comment after each family is the only signature of pyAgrum's files.
_PYAGRUM_FAMILY = re.compile(r"^\d++(?: \d++)++   # \S", re.M)


def parse_network(text: str) -> NetworkBuilder:
    signature_count = len(_PYAGRUM_FAMILY.findall(text))
    text = re.sub(r"#[^\n]*+", "", text)
    tokens, cursor = syntax.split_tokens(text), 0
    last_index = len(tokens) - 1
    builder = NetworkBuilder(lambda i: syntax.count_lines_before(text, min(i, last_index)) + 1)
    if (kind := tokens[0].upper() if tokens else "") == "MARKOV":
        raise InputError("The file has a Markov network. Only BAYES files, with arcs, can be read.")
    if kind != "BAYES":
        raise InputError(f"A UAI file begins with BAYES, not {syntax.format_excerpt(kind)}.")

    def read_integer(label: str) -> int:
        nonlocal cursor
        if (cursor := cursor + 1) > last_index:
            raise builder.build_error(cursor, f"The file ends before {label}. It is incomplete.")
        if not (tokens[cursor].isdecimal() and len(tokens[cursor]) < 10):
            excerpt = syntax.format_excerpt(tokens[cursor])
            raise builder.build_error(cursor, f"Expected {label}, not {excerpt}. Correct it.")
        return int(tokens[cursor])

    for index in range(read_integer("the number of variables")):
        states = builder.create_numbered_states(read_integer("a number of states"))
        builder.add_variable(str(index), states, cursor)
    if is_reversed := signature_count == len(builder.states):
        builder.notes.append(PYAGRUM_ORDER_NOTE)
    tables = []
    for _ in range(read_integer("the number of tables")):
        if not (family_size := read_integer("the size of a family")):
            raise builder.build_error(cursor, "This table has no variable. Remove it.")
        *parents, name = [str(read_integer("a variable's index")) for _ in range(family_size)]
        tables.append(builder.add_table(name, parents[::-1] if is_reversed else parents, cursor))
    for table in tables:
        cell_count = read_integer("the size of a table")
        _fill_table(builder, table, tokens[cursor + 1 : cursor + 1 + cell_count], cursor + 1)
        cursor += cell_count
    if cursor < last_index:
        excerpt = syntax.format_excerpt(tokens[cursor + 1])
        raise builder.build_error(cursor + 1, f"{excerpt} is after the last table. Remove it.")
    return builder


def _fill_table(builder: NetworkBuilder, table: PendingTable, cells: list[str], start: int) -> None:
    try:
        builder.fill_table(table, " ".join(cells), start)
    except InputError:
        # The joined text has no line breaks, so locate an invalid token by parsing each alone.
        for index, token in enumerate(cells, start):
            builder.parse_numbers(table.label, token, 1, index)
        raise
    table.get_row_line = lambda row: builder.get_line(start + row * table.width)
