import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp.examples.admissions import berkeley_frame
from bnapp.regression.comparison import compare_models, compare_regressions, list_candidate_models
from bnapp.regression.role_inference import ColumnRoles, infer_roles

COUNTS = berkeley_frame().assign(rejected=lambda frame: frame["applied"] - frame["admitted"])
FREQUENCIES = COUNTS.melt(["department", "gender"], ["admitted", "rejected"], "result", "Freq")
CASES = FREQUENCIES.loc[FREQUENCIES.index.repeat(FREQUENCIES["Freq"])].drop(columns="Freq")
MODEL = {"predictors": ["gender"], "groups": ["department"], "draws": 2000}
EXPECTED = bnapp.regress(COUNTS, "admitted", "applied", family="beta-binomial", **MODEL).table


@pytest.mark.parametrize(
    ("table", "roles"),
    [
        (COUNTS, {"successes": "admitted", "failures": "rejected"}),
        (FREQUENCIES, {"successes": "result", "cases": "Freq"}),
        (CASES, {"successes": "result"}),
        (CASES.assign(y=CASES["result"] == "admitted"), {"successes": "y"}),
        (CASES.assign(y=(CASES["result"] == "admitted") * 1.0), {"successes": "y"}),
        (CASES.assign(y=1 + (CASES["result"] == "admitted")), {"successes": "y", "success": 2}),
        (bnapp.read_data(FREQUENCIES), {"successes": "result"}),
        (bnapp.read_data(COUNTS), {"successes": "admitted", "trials": "applied"}),
    ],
)
def test_all_input_layouts_give_same_posterior(table, roles):
    actual = bnapp.regress(table, family="beta-binomial", **roles, **MODEL).table
    pd.testing.assert_frame_equal(actual, EXPECTED, rtol=1e-5)


def test_file_with_preamble_and_inconsistent_labels_gives_same_posterior(tmp_path):
    text_frame = COUNTS.astype(str)
    text_frame.loc[0, "gender"], text_frame.loc[3, "gender"] = " MALE", "Female"
    path = tmp_path / "admissions.csv"
    extra_lines = "G;NA;3;9;6\nH;male;0;0;0\n"
    path.write_text("Autumn 1973\n\n" + text_frame.to_csv(sep=";", index=False) + extra_lines)
    options = {"baselines": {"gender": "Male"}, "family": "beta-binomial"}
    fit = bnapp.regress(path, "admitted", "applied", **MODEL, **options)
    pd.testing.assert_frame_equal(fit.table, EXPECTED, rtol=1e-5)
    assert fit.rows.notes == (
        "Left out 1 row with no value for 'gender'.",
        "Left out 1 row with no trials.",
    )


@pytest.mark.parametrize("name", ["1 + 1", "a:b ~ C(c)", "print('x')", "`q`", "phi", "Intercept"])
def test_column_names_are_not_parsed_as_formulas(name):
    frame = COUNTS.assign(**{name: (COUNTS["gender"] == "female") * 1})
    table = bnapp.regress(frame, "admitted", "applied", [name], "beta-binomial", draws=2000).table
    assert table["term"].is_unique and table["term"][1].startswith(name)
    assert table["mean"].tolist() == pytest.approx(EXPECTED["mean"].tolist())


def test_total_rows_are_dropped():
    subtotals = COUNTS.groupby("department", as_index=False)[["admitted", "applied"]].sum()
    total_row = pd.DataFrame([["Total", "All", 1755, 4526]], columns=COUNTS.columns[:4])
    frame = pd.concat([COUNTS, subtotals.assign(gender="Subtotal"), total_row])
    fit = bnapp.regress(frame, "admitted", "applied", draws=200)
    assert len(fit.rows) == 12 and fit.rows.notes == ("Left out 7 rows with totals of the others.",)
    mislabelled_frame = pd.concat([COUNTS, total_row.assign(admitted=3)])
    assert len(bnapp.regress(mislabelled_frame, "admitted", "applied", draws=200).rows) == 13


def test_numeric_column_with_baseline_is_categorical():
    frame = COUNTS.assign(code=COUNTS["department"].cat.codes % 3 + 1)
    fit = bnapp.regress(frame, "admitted", "applied", ["code"], baselines={"code": 2}, draws=200)
    assert fit.table["term"].tolist() == ["Intercept", "code = 1", "code = 3"]


@pytest.mark.parametrize(
    ("changes", "options", "message"),
    [
        ({"admitted": 900}, {}, "Row 1 has more successes"),
        ({"admitted": 0.4}, {}, "Row 1, column 'admitted': 0.4 is not a count"),
        ({"applied": -1}, {}, "-1 is not a count"),
        ({"applied": "many"}, {}, "'many' is not a number"),
        ({"applied": np.nan}, {}, "No row can be used"),
        ({"gender": None}, {}, "no value for 'gender'"),
        ({"gender": "male"}, {}, "'gender' is male in every usable row"),
        ({"gender": [*map(str, range(11)), "1O 2"]}, {}, "Row 12, column 'gender'"),
        ({"gender": [*"12345123451", "about 2"]}, {}, "'about 2' is not a number"),
        ({"gender": np.arange(12) * 1e200}, {}, "Rescale"),
        ({}, {"predictors": ["gendre"]}, "Did you mean 'gender'"),
        ({}, {"predictors": ["admitted"]}, "holds the outcome"),
        ({}, {"predictors": 3}, "no column called '3'"),
        ({}, {"trials": None}, "If these are counts"),
        ({}, {"failures": "rejected"}, "more than once"),
        ({}, {"family": "poisson"}, r"no model family \(`family`\) called"),
        ({}, {"prior_sd": 0}, r"standard deviation \(`prior_sd`\) must be"),
        ({}, {"baselines": {"gender": "x"}}, "no value of 'gender'"),
    ],
)
def test_regress_rejects_invalid_input(changes, options, message):
    roles = {"successes": "admitted", "trials": "applied", "predictors": ["gender"]}
    with pytest.raises(bnapp.InputError, match=message):
        bnapp.regress(COUNTS.assign(**changes), **(roles | options))


def test_regress_enforces_size_limits():
    frame = pd.DataFrame({"y": 1, "n": 2, "who": [f"p{k % 300}x" for k in range(250_001)]})
    with pytest.raises(bnapp.TooLargeError, match="250,001 rows"):
        bnapp.regress(frame, "y", "n")
    with pytest.raises(bnapp.TooLargeError, match=r"300 coefficients.*'who'"):
        bnapp.regress(frame[:900], "y", "n", ["who"])


def test_comparison_requires_identical_rows():
    frame = COUNTS.assign(gender=COUNTS["gender"].mask(COUNTS.index == 0))
    fits = [
        bnapp.regress(frame, "admitted", "applied", predictors, draws=500)
        for predictors in (["gender"], [])
    ]
    with pytest.raises(bnapp.InputError, match="different rows"):
        compare_regressions(fits)
    table = compare_models(
        frame, list_candidate_models(fits[0]), successes="admitted", trials="applied"
    ).table
    assert sorted(table["model"]) == ["As a beta-binomial", "This model", "Without gender"]


@pytest.mark.parametrize(
    ("frame", "roles"),
    [
        (COUNTS, ColumnRoles("admitted", "trials", "applied", ("department",))),
        (
            COUNTS.drop(columns="applied"),
            ColumnRoles("admitted", "failures", "rejected", ("department",)),
        ),
        (FREQUENCIES, ColumnRoles("result", "cases", "Freq", ("department",))),
        (
            pd.DataFrame({"id": [1, 2, 3, 4], "age": [30, 41, 41, 60], "sold": [0, 1, 0, 1]}),
            ColumnRoles("sold", "cases", None, ("age",)),
        ),
        (COUNTS.assign(admitted=0), ColumnRoles("admitted", "trials", "applied", ("department",))),
        (
            COUNTS.drop(columns="applied").assign(admitted=0),
            ColumnRoles("admitted", "failures", "rejected", ("department",)),
        ),
        (
            COUNTS.drop(columns="applied").assign(rejected=0),
            ColumnRoles("admitted", "failures", "rejected", ("department",)),
        ),
        *(
            (
                pd.DataFrame({"dose": [1, 2, 2, 4], "dead": death_counts, size_column: 20}),
                ColumnRoles("dead", "trials", size_column, ("dose",)),
            )
            for death_counts in (0, [0, 3, 5, 9])
            for size_column in ("n", "mice")
        ),
        (
            pd.DataFrame({"outcome": 0, "treated": [0, 1, 0, 1]}),
            ColumnRoles("outcome", "cases", None, ("treated",)),
        ),
        (FREQUENCIES.assign(spare=0), ColumnRoles("result", "cases", "Freq", ("department",))),
    ],
)
def test_infer_roles_matches_expected_roles(frame, roles):
    assert infer_roles(frame.astype(str)) == roles
