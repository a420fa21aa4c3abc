"""An argument of the wrong type raises an `InputError` that names the parameter."""

import pandas as pd
import pytest

import bnapp

NET, PROJECT = bnapp.example_network("asia"), bnapp.example_project("asia")
FRAME = pd.DataFrame({"a": ["x", "y"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bnapp.posteriors(PROJECT), "`network`"),
        (lambda: bnapp.write_project(NET, "net.bnapp.json"), "`project`"),
        (lambda: bnapp.write_report(NET, "net.html"), "`project`"),
        (lambda: bnapp.write_graph(NET.arcs, "dot"), "`graph`"),
        (lambda: bnapp.preview(FRAME), "`data`"),
        (lambda: bnapp.read_data(FRAME, columns=["a"]), "`columns`"),
        (lambda: bnapp.read_data(b"a\nx\n", "t.csv", sep=";"), "separator"),
        (lambda: bnapp.read_data(b"a\nx\n", "t.csv", header="1"), "column names"),
    ],
)
def test_wrong_argument_type_error_names_parameter(call, message):
    with pytest.raises(bnapp.InputError, match=message):
        call()
