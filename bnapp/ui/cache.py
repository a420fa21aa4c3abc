"""The pages' cache. Each session has one; results on built-in examples are shared."""

from collections.abc import Callable, Hashable
from copy import copy
from functools import lru_cache
from typing import Any

from bnapp.model.errors import InputError


class Cache:
    """Each slot holds one value, which is valid for one signature of its inputs."""

    def __init__(self) -> None:
        self._entries: dict[Hashable, tuple[object, Any]] = {}

    def get(self, slot: Hashable, signature: object) -> Any:
        """Return the value in `slot` if it was stored with an equal `signature`, else None."""
        entry = self._entries.get(slot)
        return entry[1] if entry and entry[0] == signature else None

    def put(self, slot: Hashable, signature: object, value: object) -> None:
        self._entries[slot] = (signature, value)

    def pop(self, slot: Hashable) -> Any:
        return self._entries.pop(slot, (None, None))[1]

    def get_or_compute[T](self, slot: Hashable, signature: object, compute: Callable[[], T]) -> T:
        if slot not in self._entries or self._entries[slot][0] != signature:
            self.put(slot, signature, compute())
        return self._entries[slot][1]

    def get_or_raise[T](self, slot: Hashable, signature: object, compute: Callable[[], T]) -> T:
        """Like `get_or_compute`, but cache an `InputError` too, so invalid input is read once.

        None, as from a stopped job, is not cached.
        """
        try:
            if (value := self.get(slot, signature)) is None:
                self.put(slot, signature, value := compute())
        except InputError as error:
            self.put(slot, signature, copy(error))  # The copy has no traceback to retain the input.
            raise
        if isinstance(value, InputError):
            raise copy(value)
        return value


@lru_cache(maxsize=256)
def _get_shared_cache(key: Hashable) -> Cache:
    return Cache()


def get_or_compute_shared[T](key: Hashable, compute: Callable[[], T]) -> T:
    """Cache a result for all visitors. Use it for built-in examples only, never for their data.

    None, as from a stopped job, is not cached.
    """
    cache = _get_shared_cache(key)
    if (value := cache.get(key, None)) is None and (value := compute()) is not None:
        cache.put(key, None, value)
    return value
