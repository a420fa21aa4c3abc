"""Replace a project's data with a re-encoded version."""

from dataclasses import replace

from bnapp.model.dataset import Dataset
from bnapp.model.recipe import ColumnRule
from bnapp.preprocessing.planning import get_column_rules
from bnapp.project.project import Project


def replace_data(project: Project, data: Dataset) -> Project:
    """Set `data`. Drop the network and the evidence if it was learned or its bins changed."""
    old_rules = get_column_rules(project.data or data)
    is_stale = project.learned or any(
        _get_encoding(rule) != _get_encoding(old_rules[name])
        for name, rule in get_column_rules(data).items()
        if rule.is_variable and project.network and name in project.network.variables
    )
    if is_stale:
        project = replace(project, network=None, learned=False, given={}, do={})
    return replace(project, data=data, example="")


def _get_encoding(rule: ColumnRule) -> tuple[object, ...]:
    """Return what determines a network's states for the column, and whether it is numeric."""
    is_numeric = rule.kind == "numbers" and not rule.as_labels
    return rule.states, rule.cuts, is_numeric, is_numeric and rule.method == "auto"
