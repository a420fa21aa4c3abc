import numpy as np
import pandas as pd
import pytest

from bnapp import Factor, InputError, example_network, read_factor, write_factor
from bnapp.formats.csv_export import frame_to_csv
from bnapp.preprocessing.factor_csv import factor_to_csv


def test_boolean_labels_align_with_network_states():
    rain = read_factor(b"Rain;value\nTRUE;0,3\nFalse;0,7\n", "rain.csv")
    product = example_network("sprinkler").factor("Sprinkler") * rain
    assert product.values.ravel() == pytest.approx([0.315, 0.385, 0.285, 0.015])
    assert b"FALSE,TRUE,0.385" in factor_to_csv(product)


@pytest.mark.parametrize(
    "states",
    [
        {},
        {"=1+1": ["=2", "(0, 3]", "élevé", "None", "NA", "a", "A", "Total"]},
        {"Value": ["1", "01", "1.0"], "b": ["false", "true"]},
    ],
)
def test_factor_round_trips_through_csv(states, tmp_path):
    factor = Factor(states, np.random.default_rng(0).random([len(s) for s in states.values()]))
    write_factor(factor, tmp_path / "f.csv")
    assert read_factor(tmp_path / "f.csv").table.equals(factor.table)


def test_read_factor_uses_state_spelling_of_network():
    alarm = example_network("alarm")
    factor = alarm.factor("HISTORY")
    assert read_factor(factor_to_csv(factor), "f.csv", like=alarm).table.equals(factor.table)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,p\nx,1\n", "called 'Value'"),
        ("a,Value\nx,1\ny,-1\n", "Row 2"),
        ("a,Value\nx,1\ny,\n", "Row 2"),
        ("a,Value\nx,1\n,2\n", "Row 2 has no state"),
        ("a,Value\nx,1\ny,1\nx,2\n", "Rows 1 and 3"),
        ("a,b,Value\nx,u,1\ny,v,1\nx,v,1\n", "no row for a = y, b = u"),
    ],
)
def test_read_factor_rejects_malformed_table(text, message):
    with pytest.raises(InputError, match=message):
        read_factor(text.encode(), "f.csv")


def test_case_variants_are_distinct_states_only_with_rows_for_both():
    rows = b"a,b,Value\nx,wet,1\nx,dry,2\ny,Wet.,3\ny,dry,4\n"
    assert read_factor(rows, "f.csv").states("b") == ("wet", "dry")
    assert read_factor(b"gene,Value\nA,1\na,2\n", "f.csv").states("gene") == ("A", "a")


def test_frame_to_csv_matches_pandas_for_each_dtype():
    table = pd.DataFrame(
        {
            "text": ["a,b", None, "x\ny"],
            "single": np.float32([0.1, np.nan, -1e-7]),
            "double": [np.inf, 1e-7, np.nan],
            "whole": pd.array([1, None, -3], dtype="Int64"),
            "day": pd.to_datetime(["2020-01-01", None, "2020-02-02"]),
            "label": pd.Categorical(["b", None, "a"]),
        }
    )
    assert frame_to_csv(table, include_bom=False).decode() == table.to_csv(
        index=False, lineterminator="\n"
    )
