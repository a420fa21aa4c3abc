"""Findings that are typed as text, such as "balance = 2200"."""

from bnapp.model.errors import InputError
from bnapp.model.network import Network


def split_finding(network: Network, text: str) -> tuple[str, str]:
    """Return the variable and the value of "name=value". Spaces around "=" are ignored."""
    if "=" not in text:
        raise InputError(f"{text!r} has no '='. Write a finding as 'name=value'.")
    splits = [(text[:index], text[index + 1 :]) for index, char in enumerate(text) if char == "="]
    # A variable's name may contain "=", so the longest matching name takes precedence.
    for prefix, value in reversed(splits):
        for name in (prefix, prefix.strip()):
            if name in network.graph:
                return name, value if value in network.states(name) else value.strip()
    return network.graph.check_variable(splits[0][0].strip()), splits[0][1]
