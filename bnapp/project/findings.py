"""The evidence that a project keeps when its network is replaced."""

from collections.abc import Mapping
from typing import Any

from bnapp.model.errors import InputError
from bnapp.model.evidence import Evidence
from bnapp.model.network import Network


def filter_findings(findings: Mapping[str, Any], network: Network) -> dict[str, Any]:
    """Return the findings, or the interventions, that are valid in `network`."""

    def is_valid(name: str, finding: Any) -> bool:
        try:
            Evidence.from_findings(network, {name: finding})
        except InputError:
            return False
        return True

    return {name: finding for name, finding in findings.items() if is_valid(name, finding)}
