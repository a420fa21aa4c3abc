"""Check that the Python under a result gives the numbers that the page shows."""

from contextlib import contextmanager
from functools import partial

import pandas as pd
import pytest

import bnapp


@contextmanager
def cache_model_fits():
    """Run each distinct fit once, since the code of several results starts with the same one."""
    results = {}

    def call_once(function, *args, **kwargs):
        values = [getattr(value, "fingerprint", value) for value in (*args, *kwargs.values())]
        if (key := repr([function, values, list(kwargs)])) not in results:
            results[key] = function(*args, **kwargs)
        return results[key]

    with pytest.MonkeyPatch.context() as patch:
        for name in ("evaluate_predictions", "learn"):
            patch.setattr(bnapp, name, partial(call_once, getattr(bnapp, name)))
        yield


def assert_code_reproduces(view, requires_frame=True):
    """Run `view.code`, and compare `result` with the view's table or, if it has none, sentence."""
    assert "from bnapp." not in view.code, "the code may use documented names only"
    exec(view.code, namespace := {})
    result = namespace["result"]
    if requires_frame:
        assert view.table is not None and isinstance(result, pd.DataFrame), view.title
    if view.table is None:
        assert result.sentence in view.sentence, view.title
    else:
        table = result if isinstance(result, pd.DataFrame) else result.table
        pd.testing.assert_frame_equal(table, view.table(), rtol=1e-9, atol=1e-12, obj=view.title)
