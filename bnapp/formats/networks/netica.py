"""Netica's DNE text format."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

from bnapp.formats import syntax
from bnapp.formats.networks.network_builder import NetworkBuilder, check_node_kinds
from bnapp.formats.syntax import Attributes, get_attribute, get_list_attribute
from bnapp.model.errors import InputError
from bnapp.model.formatting import format_list


def parse_network(text: str) -> NetworkBuilder:
    scanner = syntax.StatementScanner(text, syntax.C_COMMENTS, "/")
    builder = NetworkBuilder(scanner.get_line)
    networks = [block for block in scanner.iter_statements() if block.keyword == "bnet"]
    if len(networks) != 1:
        raise InputError(f"The file has {len(networks)} bnet blocks. Save one network per file.")
    nodes = []
    for block in scanner.iter_statements(networks[0]):
        attributes = scanner.parse_attributes(block)
        if block.keyword == "node":
            nodes.append((block.arguments.strip(), block.offset, attributes))
        elif block.keyword != "define" and attributes.keys() & {"probs", "functable"}:
            raise scanner.build_block_error(block, "has a table but is not a node")
    kinds = {name: _get_node_kind(attributes) for name, _, attributes in nodes}
    check_node_kinds(((kind, name) for name, kind in kinds.items()), ("nature", "constant"))
    if constants := format_list([repr(name) for name in kinds if kinds[name] == "constant"]):
        builder.notes.append(f"Left out, as they are constants or captions: {constants}.")
    nodes = [node for node in nodes if kinds[node[0]] == "nature"]
    for name, offset, attributes in nodes:
        style = scanner.parse_attributes(attributes["visual"]) if "visual" in attributes else {}
        position = syntax.parse_position(get_attribute(style, "center"))
        builder.add_variable(name, _get_states(builder, attributes), offset, position)
    for name, offset, attributes in nodes:
        table = builder.add_table(name, get_list_attribute(attributes, "parents"), offset)
        if statement := attributes.get("probs"):
            builder.fill_table(table, statement.arguments.replace("=", " ", 1), statement.offset)
        elif statement := attributes.get("functable"):
            states = _parse_function_table(attributes, builder.states[name])
            builder.fill_deterministic(table, states, statement.offset)
        else:
            advice = "If it has an equation, use Equation to Table in Netica and save it again."
            raise builder.build_error(offset, f"{name!r} has no probability table. {advice}")
    return builder


def _is_continuous(attributes: Attributes) -> bool:
    return get_attribute(attributes, "discrete").upper() == "FALSE"


def _get_node_kind(attributes: Attributes) -> str:
    kind = get_attribute(attributes, "kind").lower() or "nature"
    if kind == "nature" and set(syntax.split_tokens(get_attribute(attributes, "delays"))) - {"0"}:
        return "time-delayed"
    if kind == "nature" and _is_continuous(attributes) and "levels" not in attributes:
        return "continuous"
    return kind


def _get_states(builder: NetworkBuilder, attributes: Attributes) -> list[str]:
    levels = get_list_attribute(attributes, "levels")
    if _is_continuous(attributes):
        levels = [f"{low} to {high}" for low, high in pairwise(levels)]
    labels = get_list_attribute(attributes, "states")
    labels = labels or get_list_attribute(attributes, "statetitles") or levels
    digits = get_attribute(attributes, "numstates")
    return labels or builder.create_numbered_states(int(digits[:10]) if digits.isdecimal() else 0)


def _parse_function_table(attributes: Attributes, states: tuple[str, ...]) -> list[str]:
    """Return each row's state. A token is a state, an index such as `#0`, or a numeric value."""
    tokens = syntax.split_tokens(get_attribute(attributes, "functable"))
    levels = get_list_attribute(attributes, "levels")
    state_by_token = {f"#{index}": state for index, state in enumerate(states)}
    if not _is_continuous(attributes):
        state_by_token |= dict(zip(levels, states, strict=False))
    elif len(levels) == len(states) + 1 and all(map(syntax.is_number, levels)):
        cuts = list(map(float, levels))
        labels = states if cuts[0] <= cuts[-1] else states[::-1]
        cuts.sort()
        for token in filter(syntax.is_number, set(tokens)):
            if cuts[0] <= (value := float(token)) <= cuts[-1]:
                # A level belongs to the interval above it, which has zero width if it is repeated.
                interval = min(bisect_left(cuts, value), bisect_right(cuts, value) - 1)
                state_by_token[token] = labels[min(interval, len(labels) - 1)]
    return [state_by_token.get(token, token) for token in tokens]
