"""The networks that ship with the package."""

from functools import cache

from bnapp.model.arguments import check_choice
from bnapp.model.network import Network
from bnapp.model.paths import DATA_DIRECTORY
from bnapp.project.files import read_network

EXAMPLE_NETWORKS = ("sprinkler", "asia", "child", "insurance", "alarm", "hepar2")


@cache
def example_network(name: str) -> Network:
    """Return one of the networks that ship with bnapp.

    Parameters
    ----------
    name
        "sprinkler", "asia", "child", "insurance", "alarm" or "hepar2".

    Returns
    -------
    Network
        The network. It is immutable, so every call returns the same object.

    Raises
    ------
    UnknownNameError
        If `name` is not one of these.
    """
    check_choice(name, "example network (`name`)", EXAMPLE_NETWORKS)
    return read_network(DATA_DIRECTORY / "networks" / f"{name}.bif")
