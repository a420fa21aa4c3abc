"""Validation of the JSON values in a project file, and the text encoding of arrays."""

import base64
import math
import re
import sys
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from bnapp.model.errors import InputError

_SCALAR = str | int | None
_DTYPE = re.compile(r"\|i1|<i[248]|<f[48]|<M8\[(?:[YMWDhms]|[mun]s)\]")


def build_field_error(key: str) -> InputError:
    return InputError(f"The project file is damaged, in {key!r}. Undo any edit, or use a backup.")


def parse_value(key: str, value: Any, schema: Any) -> Any:
    """Validate `value` against `schema`: a type, `[schema]` for a list or `{str: schema}`."""
    if isinstance(schema, list) and isinstance(value, list):
        return tuple(parse_value(key, item, schema[0]) for item in value)
    if isinstance(schema, dict) and isinstance(value, dict):
        return {name: parse_value(key, item, schema[str]) for name, item in value.items()}
    if schema is float and type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return float(value)
    if schema is not float and type(value) is schema:
        return value
    raise build_field_error(key)


def get_field(record: Mapping[str, Any], key: str, schema: Any, default: Any = ...) -> Any:
    """Return the validated `record[key]`, which is required unless `default` is given."""
    value = record.get(key)
    return default if value is None and default is not ... else parse_value(key, value, schema)


def check_json_value(key: str, value: object) -> None:
    """Reject anything in `value` that JSON cannot represent exactly."""
    if isinstance(value, dict) and all(isinstance(name, str) for name in value):
        value = list(value.values())
    if isinstance(value, list | tuple):
        for item in value:
            check_json_value(key, item)
    elif not (math.isfinite(value) if isinstance(value, float) else isinstance(value, _SCALAR)):
        advice = "Use only strings, finite numbers, booleans, None, lists and string-keyed dicts."
        raise InputError(f"The project's {key!r} contains {value!r:.60}, not JSON. {advice}")


def encode_array(array: np.ndarray) -> dict[str, str]:
    """Return the dtype and the little-endian bytes, zlib-compressed and Base64-encoded."""
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    content = zlib.compress(array.reshape(-1).view(np.uint8).data, 1)
    return {"type": array.dtype.str, "zlib": base64.b64encode(content).decode()}


def get_dtype(key: str, record: object, kinds: str) -> np.dtype:
    """Return the dtype of an encoded array, whose numpy kind must be one of `kinds`."""
    name = get_field(parse_value(key, record, dict), "type", str)
    if not _DTYPE.fullmatch(name) or np.dtype(name).kind not in kinds:
        raise build_field_error(key)
    return np.dtype(name)


def decode_array(key: str, record: Any, item_count: int, kinds: str) -> np.ndarray:
    """Return a read-only array of `item_count` items. Decompression stops at that size."""
    dtype, stream = get_dtype(key, record, kinds), zlib.decompressobj()
    text, byte_count = get_field(record, "zlib", str), item_count * dtype.itemsize
    try:
        content = stream.decompress(base64.b64decode(text), byte_count + 1)
    except ValueError, zlib.error:
        raise build_field_error(key) from None
    if len(content) != byte_count or not stream.eof:
        raise build_field_error(key)
    return np.frombuffer(content, dtype)
