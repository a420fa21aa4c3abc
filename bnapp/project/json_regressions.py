"""The bins and regressions of a project file's variables. docs/formats.md lists their fields."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np

from bnapp.model.arrays import Floats
from bnapp.model.cpds import LogisticCPD, NormalMixture, NumericCPD, RegressionCPD
from bnapp.model.json_values import build_field_error, get_field
from bnapp.model.numeric import NumericScale, StateRange
from bnapp.model.terms import Feature, LinearPredictor

type _Record = dict[str, Any]

_FEATURE_SCHEMA: _Record = {"variable": str, "kind": str, "knots": [float], "values": [float]}
_RANGE_SCHEMA: _Record = {"label": str, "start": int, "stop": int}
_NOISE_SCHEMA: _Record = {key: [float] for key in ("weights", "means", "deviations")}


def encode_scale(scale: NumericScale) -> _Record:
    return {
        "cuts": scale.cuts,
        "points": scale.points.tolist(),
        "proportions": scale.proportions.tolist(),
        "ranges": [state_range._asdict() for state_range in scale.ranges],
        **_encode_domain(scale),
    }


def decode_scale(record: _Record) -> NumericScale:
    ranges = get_field(record, "ranges", [dict], ())
    return NumericScale(
        get_field(record, "cuts", [float]),
        _decode_matrix(record, "points"),
        get_field(record, "proportions", [float]),
        tuple(StateRange(**_decode_fields(item, _RANGE_SCHEMA)) for item in ranges),
        **_decode_domain(record),
    )


def encode_regression(cpd: RegressionCPD) -> _Record:
    if isinstance(cpd, LogisticCPD):
        return {"kind": "logistic", "logits": _encode_predictor(cpd.logits)}
    return {
        "kind": "numeric",
        "location": _encode_predictor(cpd.location),
        "log_scale": _encode_predictor(cpd.log_scale),
        "transform": cpd.transform and asdict(cpd.transform),
        "noise": asdict(cpd.noise),
        "atoms": cpd.atoms,
        "selector": cpd.selector and _encode_predictor(cpd.selector.logits),
        **_encode_domain(cpd),
    }


def decode_regression(record: _Record) -> RegressionCPD:
    if (kind := get_field(record, "kind", str)) == "logistic":
        return LogisticCPD(_decode_predictor(record, "logits"))
    if kind != "numeric":
        raise build_field_error("kind")
    transform, selector = get_field(record, "transform", dict, None), record.get("selector")
    return NumericCPD(
        _decode_predictor(record, "location"),
        _decode_predictor(record, "log_scale"),
        None if transform is None else _decode_feature(transform),
        NormalMixture(**_decode_fields(get_field(record, "noise", dict), _NOISE_SCHEMA)),
        get_field(record, "atoms", [float], ()),
        None if selector is None else LogisticCPD(_decode_predictor(record, "selector")),
        **_decode_domain(record),
    )


def _encode_domain(value: NumericScale | NumericCPD) -> _Record:
    """JSON has no infinity, so an unbounded side is null."""
    bounds = {"minimum": value.minimum, "maximum": value.maximum}
    finite_bounds = {key: None if math.isinf(bound) else bound for key, bound in bounds.items()}
    return {**finite_bounds, "is_integer": value.is_integer}


def _decode_domain(record: _Record) -> _Record:
    return {
        "minimum": get_field(record, "minimum", float, -math.inf),
        "maximum": get_field(record, "maximum", float, math.inf),
        "is_integer": get_field(record, "is_integer", bool, False),
    }


def _encode_predictor(predictor: LinearPredictor) -> _Record:
    terms = [list(map(asdict, term)) for term in predictor.terms]
    return {"terms": terms, "coefficients": predictor.coefficients.tolist()}


def _decode_predictor(regression: _Record, key: str) -> LinearPredictor:
    record = get_field(regression, key, dict)
    terms = (tuple(map(_decode_feature, term)) for term in get_field(record, "terms", [[dict]]))
    return LinearPredictor(tuple(terms), _decode_matrix(record, "coefficients"))


def _decode_feature(record: _Record) -> Feature:
    return Feature(**_decode_fields(record, _FEATURE_SCHEMA))


def _decode_fields(record: _Record, schemas: _Record) -> _Record:
    return {key: get_field(record, key, schema) for key, schema in schemas.items()}


def _decode_matrix(record: _Record, key: str) -> Floats:
    if len(set(map(len, rows := get_field(record, key, [[float]])))) != 1:
        raise build_field_error(key)
    return np.array(rows)
