"""The methods by which an effect is identified and estimated."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from bnapp.model.progress import Progress


class IdentificationKind(StrEnum):
    NO_PATH = "no causal path"
    UNCONFOUNDED = "nothing to adjust for"
    ADJUSTMENT = "adjustment"
    FRONT_DOOR = "front door"
    ID_ALGORITHM = "ID algorithm"
    UNIDENTIFIABLE = "not identifiable"


class EstimationMethod(StrEnum):
    STRATA = "strata"
    DOUBLY_ROBUST = "doubly robust"
    FORMULA = "formula"
    NETWORK = "network"


class EstimationOptions(NamedTuple):
    method: EstimationMethod | None
    """The adjustment method, or None to select it from the data."""
    draw_count: int
    rng: np.random.Generator
    progress: Progress
