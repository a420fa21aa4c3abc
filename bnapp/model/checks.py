"""Range checks of numeric arguments. `label` is the subject of the error message."""

import math
from numbers import Integral, Real

from bnapp.model.errors import InputError


def check_integer(value: object, label: str, minimum: int, maximum: float = math.inf) -> None:
    if not (isinstance(value, Integral) and minimum <= int(value) <= maximum):
        raise _build_range_error(f"{label} must be an integer", value, minimum, maximum)


def check_number(value: object, label: str, minimum: float, maximum: float = math.inf) -> None:
    if not (isinstance(value, Real) and minimum <= float(value) <= maximum) or math.isinf(value):
        raise _build_range_error(f"{label} must be a number", value, minimum, maximum)


def _build_range_error(prefix: str, value: object, minimum: float, maximum: float) -> InputError:
    if maximum == math.inf:
        return InputError(f"{prefix} of at least {minimum:,}, not {value!r}.")
    return InputError(f"{prefix} from {minimum:,} to {maximum:,}, not {value!r}.")
