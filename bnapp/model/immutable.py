"""Containers that cannot be modified, for values that are cached or shared."""

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

if TYPE_CHECKING:
    import pandas as pd

_MUTABLE_TYPES = (np.ndarray, dict)


class FrozenDict[K, V](dict[K, V]):
    """A `dict` that rejects writes. Unlike `MappingProxyType`, it pickles and is valid JSON."""

    def _reject_write(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError("This mapping is immutable. Modify a copy, as in `dict(mapping)`.")

    __setitem__ = __delitem__ = __ior__ = _reject_write
    clear = pop = popitem = setdefault = update = _reject_write

    def __reduce__(self) -> tuple[type, tuple[dict[K, V]]]:
        return type(self), (dict(self),)


class FrameField:
    """A data frame field of a frozen dataclass. Each read returns a copy-on-write copy."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, instance: object, owner: type) -> pd.DataFrame:
        if instance is None:
            raise AttributeError(self._name)  # `dataclass` then gives the field no default.
        return vars(instance)[self._name].copy(deep=False)

    def __set__(self, instance: object, frame: pd.DataFrame) -> None:
        vars(instance)[self._name] = frame


def freeze_value(value: Any) -> Any:
    """Return a dict as a `FrozenDict`, recursively, and an array as a read-only view."""
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    elif isinstance(value, dict):
        return FrozenDict({key: freeze_value(item) for key, item in value.items()})
    return value


def freeze_fields(instance: object) -> None:
    """Apply `freeze_value` to each field of a dataclass. Call it from `__post_init__`."""
    for name, value in vars(instance).items():
        if isinstance(value, _MUTABLE_TYPES):
            vars(instance)[name] = freeze_value(value)
