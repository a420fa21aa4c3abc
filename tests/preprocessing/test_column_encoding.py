import json

import numpy as np
import pandas as pd
import pytest

import bnapp
from bnapp import InputError, Network, read_data
from bnapp.examples.tables import DIABETES_HC, DIABETES_MMHC, messy_sample
from bnapp.formats.tables import read_raw_table
from bnapp.model.recipe import ColumnRule, Recipe
from bnapp.preprocessing.choices import Choice, parse_cuts
from bnapp.preprocessing.preview import preview
from bnapp.preprocessing.reencoding import reconstruct_table, reencode_column
from tests.oracles import get_shared_path

AGES = [str(age) for age in range(20, 80)] * 2


def read_column(cells, name="x", **choice):
    """Read `cells` as the column `name`, beside a second column that is always a variable."""
    frame = pd.DataFrame({name: cells, "other": np.resize(["a", "b"], len(cells))})
    return read_data(frame, columns={name: choice})


def get_labels(data, name="x"):
    return data.to_frame()[name].astype(object).fillna("").tolist()


def test_missing_markers_are_distinguished_from_states():
    assert get_labels(read_column(["None", "Mild", "NA", "?", "Unknown"])) == [
        "None",
        "Mild",
        "",
        "",
        "Unknown",
    ]
    assert read_column(["NA", "EU", "AS", "n/a"]).states("x") == ("AS", "EU", "NA")
    assert read_column(["+", "-", "+"]).states("x") == ("+", "-")
    assert get_labels(read_column(["NA", "None", "b"], missing=["None"])) == ["NA", "", "b"]


def test_label_variants_merge_under_most_frequent_spelling():
    cells = ["Yes ", "yes", "yes", "NO", " no", "no."]
    assert get_labels(read_column(cells)) == ["yes"] * 3 + ["NO"] * 3
    assert len(read_column(cells, merge=False).states("x")) == 5
    assert get_labels(read_column(cells, rename={"no": "yes"})) == ["yes"] * 6
    assert get_labels(read_column(list("aaabbcd"), most=2)) == [*"aaabb", "Other", "Other"]


@pytest.mark.parametrize(
    "expected_states",
    [
        ("low", "medium", "high"),
        ("Mon", "Tue", "Fri"),
        ("under 9", "9 to 17", "18-64", "over 64"),
        ("0", "1", "2", "3+"),
        ("-2", "-1", "3", "10"),
        ("room 2", "room 10"),
    ],
)
def test_states_are_in_natural_order(expected_states):
    assert read_column(list(expected_states[::-1]) * 4).states("x") == expected_states


@pytest.mark.parametrize(
    ("name", "cells", "content"),
    [
        ("x", np.arange(4000) + 17, "Identifier"),
        ("x", [f"P-{n}" for n in range(40)], "Identifier"),
        ("customerId", np.arange(400) // 2 * 7, "Identifier"),
        ("x", [f"it was the best of times, part {n}" for n in range(40)], "Free text"),
        ("x", ["same", "SAME ", None] * 5, "Constant"),
        ("x", [3.0] * 5, "Constant"),
        ("x", ["?", None] * 5, "Empty"),
        ("x", ["01/02/2024", "03/04/2024"] * 5, "Dates (unclear)"),
    ],
)
def test_unusable_column_is_omitted_reported_and_overridable(name, cells, content):
    data = read_column(cells, name)
    assert data.variables == ("other",) and data.recipe.get_rule(name).content == content
    assert f"{name} is left out" in preview(data).sentence
    if content != "Empty":
        assert name in read_column(cells, name, kind="categories").variables


def test_declared_categories_are_preserved():
    data = read_column(pd.Categorical(["NA", "NA", None], ["z", "NA", "a"]))
    assert data.states("x") == ("z", "NA", "a") and data.get_column("x").tolist() == [1, 1, -1]
    assert read_column(["b", "a"], states=["b", "unseen", "a"]).get_column("x").tolist() == [0, 2]


def test_rare_text_does_not_make_numeric_column_categorical():
    data = read_column([*AGES, "?", "about 5", "-999", *["refused"] * 9])
    assert data.states("x") == ("under 40", "40 to 59", "60 or more", "refused")
    assert get_labels(data)[-12:-8] == ["", "", "", "refused"]
    assert "1 unreadable cell taken as missing: “about 5”" in data.recipe.get_rule("x").note
    assert np.nanmin(data.measurements["x"]) == 20


def test_small_integer_codes_are_categorical_in_any_notation():
    assert get_labels(read_column(["1", "2.0", "10", "1.0", "?"] * 4))[:5] == [
        "1",
        "2",
        "10",
        "1",
        "",
    ]
    assert get_labels(read_column([1.0, 0.0, np.nan] * 2))[:3] == ["1", "0", ""]
    assert get_labels(read_column(["1.0", "0"], rename={"1": "yes"})) == ["yes", "0"]
    assert read_column([True, False]).states("x") == ("False", "True")


def test_outlying_sentinel_is_missing():
    assert get_labels(read_column([*AGES, "-1", "999"]))[-2:] == ["", ""]
    assert get_labels(read_column([*AGES, "800", "999"]))[-1] != ""


def test_censored_value_maps_to_containing_end_bin():
    data = read_column([*AGES, "<18", "90+", "<50"], cuts=[30, 60])
    assert get_labels(data)[-3:] == ["under 30", "60 or more", ""]
    rebinned_data = reencode_column(data, reconstruct_table(data), "x", Choice(cuts=[40]))
    assert get_labels(rebinned_data)[-3:] == ["under 40", "40 or more", ""]


@pytest.mark.parametrize(
    "years", [(1935, 1950, 1968, 1985, 2004), (1925, 1950, 1975, 1999), (2024, 2035)]
)
def test_two_digit_years_minimize_date_span(years):
    data = read_column([*(f"28/02/{year % 100:02d}" for year in years), None], period="day")
    assert get_labels(data) == [*(f"{year}-02-28" for year in years), ""]


def test_invalid_date_among_two_digit_years_is_missing():
    data = read_column(["28/02/99", "28/02/01", "31/02/01"], period="year")
    assert get_labels(data) == ["1999", "2001", ""]


def test_monthly_dates_use_month_period():
    assert get_labels(read_column(["2023-01", "2023-02"])) == ["Jan 2023", "Feb 2023"]


def test_long_digit_strings_remain_distinct():
    assert len(read_column([f"1234567890123456789{digit}" for digit in "012"] * 3).states("x")) == 3


def test_note_reports_mixed_units():
    data = read_column([f"{n} {'kg' if n % 2 else 'lb'}" for n in range(99)])
    assert "units" in preview(data).column("x").rule.note


def test_initials_merge_with_full_labels():
    assert get_labels(read_column(["Y", "yes", "N", "no"])) == ["yes", "yes", "no", "no"]
    assert len(read_column(["M", "Male", "S", "L"]).states("x")) == 4


def test_column_name_distinguishes_codes_from_quantities():
    assert len(read_column(AGES[:15] * 9, "Zip code").states("Zip code")) == 15
    assert len(read_column(AGES, "minutes on phone").states("minutes on phone")) == 3
    assert "Emp No" not in read_column([str(7 * n) for n in range(99)], "Emp No").variables


def test_ordinal_scale_precedes_other_labels():
    scale = ["Very unlikely", "Somewhat unlikely", "Somewhat likely", "Very likely"]
    states = (*scale, "Don't know", "Prefer not to say")
    assert read_column(sorted(states) * 3).states("x") == states


@pytest.mark.parametrize(("name", "outcome"), [("nhefs", "died by 1992"), ("titanic", "survived")])
def test_example_arcs_respect_temporal_order(name, outcome):
    arcs = bnapp.example_project(name).network.arcs
    assert outcome in {child for _, child in arcs} - {parent for parent, _ in arcs}
    assert all(
        parent in ("age", "sex", "race") for parent, child in arcs if child in ("age", "sex")
    )


def test_zero_inflated_column_has_zero_bin():
    positive_values = np.random.default_rng(0).gamma(2, 10, 300)
    data = read_column(np.r_[np.zeros(700), positive_values])
    assert data.states("x")[0] == "0"
    assert np.bincount(data.get_column("x")) == pytest.approx([700, 150, 150], abs=4)
    assert read_column(np.r_[-positive_values, np.zeros(700), positive_values]).states("x") == (
        "under 0",
        "0",
        "over 0",
    )


@pytest.mark.parametrize("seed", range(40))
def test_bins_are_ordered_non_empty_and_match_pandas(seed):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, rng.choice([0.01, 1, 3]), 500) - rng.choice([0, 1, 1e6])
    values = np.round(values * 10.0 ** rng.integers(-3, 4), rng.choice([2, 5, 12]))
    has_ties = seed % 2
    values[: has_ties * rng.integers(100, 480)] = rng.choice([0, values.max(), values[0]])
    bin_count = int(rng.integers(2, 8))
    data = read_column(values, bins=bin_count)
    cuts, sizes = data.recipe.get_rule("x").cuts, np.bincount(data.get_column("x"))
    expected = pd.cut(values, [-np.inf, *cuts, np.inf], right=False, labels=False)
    assert np.array_equal(data.get_column("x"), expected)
    assert sizes.min() > 0 and len(sizes) == min(bin_count, len(set(values)))
    if len(set(values)) == 500:
        assert sizes == pytest.approx(500 / bin_count, abs=12)


def test_equal_width_and_explicit_cuts():
    data = read_column(np.linspace(0, 99.9, 50), method="width", bins=4)
    assert data.recipe.get_rule("x").cuts == (25, 50, 75)
    assert read_column(AGES, cuts=[65, 17.5]).states("x") == ("under 18", "18 to 64", "65 or more")
    assert parse_cuts("1,5; 2,5") == parse_cuts("1.5, 2.5") == parse_cuts("1.5,2.5") == [1.5, 2.5]
    for text in ["", "1,5", "low; high"]:
        with pytest.raises(InputError):
            parse_cuts(text)


@pytest.mark.parametrize(
    ("days", "first_state"),
    [(0.9, "night"), (5, "2021-03-01"), (25, "week of 2021-03-01"), (200, "Mar 2021"),
     (700, "2021 Q1"), (3000, "2021"), (20_000, "2020s")],
)  # fmt: skip
def test_period_is_selected_by_date_span(days, first_state):
    timestamps = pd.Timestamp("2021-03-01") + pd.to_timedelta(np.linspace(0, days, 90), unit="D")
    assert read_column(timestamps).states("x")[0] == first_state
    assert get_labels(read_column(timestamps, period="weekday")) == timestamps.day_name().tolist()


def test_day_first_resolves_ambiguous_dates():
    cells = ["01/02/2024", "01/03/2024"]
    assert get_labels(read_column(cells, day_first=True)) == ["Feb 2024", "Mar 2024"]
    assert get_labels(read_column(cells, day_first=False)) == ["2024-01-02", "2024-01-03"]


@pytest.mark.parametrize(
    "cells",
    [
        [20240101, 20240201],
        ["45292", "45323"],
        ["01/2024", "2/2024"],
        ["1st January 2024", "01-Feb-24"],
        pd.to_datetime(["2024-01-01", "2024-02-01"]).tz_localize("Asia/Tokyo"),
    ],
)
def test_alternative_date_formats_are_parsed(cells):
    assert get_labels(read_column(cells, "start date"), "start date") == ["Jan 2024", "Feb 2024"]


def test_omitted_columns_are_measured_only_with_measure_all():
    recipe = read_data(messy_sample(), "s.csv", columns={"Joined": "omit", "Spent": "omit"}).recipe
    default_data, measured_data = (
        read_data(messy_sample(), "s.csv", like=recipe, measure_all=m) for m in (0, 1)
    )
    assert measured_data.measurements.keys() - default_data.measurements.keys() == {
        "Joined",
        "Spent",
    }


def test_weight_column_equals_repeated_rows():
    frame = pd.DataFrame(
        {"a": list("xxyy") * 10, "v": np.arange(40) ** 1.5, "k": np.arange(40) % 7}
    )
    repeated_frame = frame.loc[frame.index.repeat(frame["k"])].drop(columns="k")
    for bins in (None, 3):
        weighted_data = read_data(frame, weight="k", bins=bins)
        repeated_data = read_data(repeated_frame, bins=bins)
        assert weighted_data.labels == repeated_data.labels
        actual, expected = (bnapp.fit(d, [("a", "v")]) for d in (weighted_data, repeated_data))
        assert actual.states("v") == expected.states("v")
        np.testing.assert_allclose(actual.parameters, expected.parameters, rtol=1e-5)
    with pytest.raises(InputError, match="Row 2, column 'k'"):
        read_data(frame.assign(k=[1, None] * 20), weight="k")


@pytest.mark.parametrize(
    ("options", "expected_method", "is_numeric"),
    [
        ({}, "auto", True),
        ({"columns": {"v": "numbers"}}, "auto", True),
        ({"bins": 3}, "quantile", True),
        ({"method": "width"}, "width", True),
        ({"columns": {"v": {"bins": 4}}}, "quantile", True),
        ({"columns": {"v": {"bins": 4, "method": "auto"}}}, "auto", True),
        ({"columns": {"v": {"kind": "numbers", "states": ["a", "b", "c"]}}}, "quantile", True),
        ({"columns": {"v": {"as_labels": True}}}, "quantile", False),
        ({"as_labels": True}, "quantile", False),
    ],
)
def test_bins_are_automatic_unless_chosen(options, expected_method, is_numeric):
    data = read_data(pd.DataFrame({"v": np.arange(40) ** 1.5}), **options)
    assert data.recipe.get_rule("v").method == expected_method
    assert data.numeric_variables == ("v",) * is_numeric


def test_new_weights_move_quantile_cuts_and_keep_the_method():
    frame = pd.DataFrame({"v": np.arange(40) ** 1.5, "k": np.arange(40) // 5})
    data = read_data(frame.assign(w=frame.v), columns={"w": {"as_labels": True}})
    result = reencode_column(data, reconstruct_table(data), "k", Choice("weight"))
    assert result.recipe.get_rule("v") == read_data(frame, weight="k").recipe.get_rule("v")
    assert result.recipe.get_rule("w").as_labels


def test_frequency_column_is_detected_as_weight():
    assert read_data(b"a,b,Freq\nx,u,9\nx,v,2\ny,u,5\n", "t.csv").weights.tolist() == [9, 2, 5]
    assert read_data(b"a,count\nx,9\nx,2\ny,5\n", "t.csv").weights is None


def test_like_applies_network_recipe():
    data = read_data(messy_sample(), "sample.csv", bins=3)
    network = bnapp.fit(data, [("Plan", "Age")])
    csv_content = (
        b"AGE,plan,extra,Spent,Joined\n18,STUDENT,x,99.5,2023-05-01\n59 or more,?,y,,2024 Q1\n"
    )
    assert read_data(csv_content, "new.csv", like=network).to_frame().astype(object).fillna(
        ""
    ).to_dict("list") == {
        "Age": [data.states("Age")[0], "59 or more"],
        "Plan": ["Student", ""],
        "Spent": [data.states("Spent")[-1], ""],
        "Joined": ["2023 Q2", "2024 Q1"],
    }
    for csv_content, message in [
        (b"Plan\nStudent\nPremum\n", r"Row 2, column 'Plan'.*Did you mean 'Premium'"),
        (b"Age\nold\n", "Row 1, column 'Age'"),
        (b"Visits a month\n-4\n", "Row 1, column 'Visits a month'"),
        (b"Joined\n1999-01-01\n", "Row 1, column 'Joined'"),
        (b"nothing\n1\n", "No column"),
    ]:
        with pytest.raises(InputError, match=message):
            read_data(csv_content, "new.csv", like=network)


def test_like_uses_states_of_network_without_recipe():
    states = {"a": ["no", "yes"], "b": ["2", "1", "NA"]}
    network = Network(states, {}, {"a": [0.5, 0.5], "b": [0.2, 0.3, 0.5]})
    data = read_data(pd.DataFrame({"a": [True, False], "b": ["1.0", "NA"]}), like=network)
    assert data.get_aligned_codes(network).tolist() == [[1, 0], [1, 2]]


def test_recipe_round_trips_through_json_and_rejects_malformed_fields():
    recipe = read_data(messy_sample(), "s.csv", columns={"Plan": {"most": 1}}).recipe
    assert Recipe.from_json(json.loads(json.dumps(recipe.to_json()))) == recipe
    for field_name in [
        "column",
        "kind",
        "states",
        "cuts",
        "aliases",
        "lowest",
        "day_first",
        "what",
    ]:
        for invalid_value in [{}, [[1]], [2, 1], 10**400]:
            recipe_json = recipe.to_json()
            recipe_json["rules"][2][field_name] = invalid_value
            with pytest.raises(InputError):
                Recipe.from_json(recipe_json)


@pytest.mark.parametrize(
    ("column", "choice"),
    [
        ("Age", Choice(cuts=[30, 50])),
        ("Joined", Choice(period="year")),
        ("Injury", Choice(missing=["None"])),
        ("Spent", Choice("omit")),
        ("Visits a month", Choice("weight")),
    ],
)
def test_reencode_column_equals_read_with_override(column, choice):
    data = read_data(messy_sample(), "s.csv")
    expected = read_data(messy_sample(), "s.csv", columns={column: choice})
    for table in (read_raw_table(messy_sample(), "s.csv"), reconstruct_table(data)):
        assert reencode_column(data, table, column, choice).fingerprint == expected.fingerprint


@pytest.mark.parametrize(
    "settings",
    [{"bins": 1}, {"method": "kmeans"}, {"weight": "nobody"}, {"columns": {"x": {"cutz": [1]}}},
     {"columns": {"x": {"cuts": [np.nan]}}}, {"columns": {"x": "dates"}}, {"like": "model.bif"}],
)  # fmt: skip
def test_read_data_rejects_invalid_arguments(settings):
    with pytest.raises(InputError):
        read_data(pd.DataFrame({"x": ["a", "b"]}), **settings)


@pytest.mark.parametrize(
    "cells",
    [
        ["2009-10", "2010-11", "2011-12"],
        ["2011-12", "2012-13", "2013-14"],
        ["Junior 2020", "Marathon 2020", "Market 2020"],
        ["18:05", "22:40", "31:15"],
    ],
)
def test_date_like_labels_remain_categorical(cells):
    assert get_labels(read_column(cells * 20)) == cells * 20


def test_choice_copies_and_freezes_its_arguments():
    rename, cuts = {"a": "b"}, [1, 2]
    choice = Choice(rename=rename, cuts=cuts)
    rename.clear()
    cuts.clear()
    assert choice == Choice(rename={"a": "b"}, cuts=[1, 2])
    with pytest.raises(TypeError):
        choice.rename["c"] = "d"


def test_recipe_converts_lists_to_tuples():
    recipe = Recipe([ColumnRule("x", states=["a"], aliases=[["A", "a"]])], ["note"])
    assert recipe == Recipe((ColumnRule("x", states=("a",), aliases=(("A", "a"),)),), ("note",))
    assert hash(recipe) == hash(Recipe.from_json(recipe.to_json()))


def test_preview_arrays_are_read_only():
    column = preview(read_column(AGES)).column("x")
    assert not any(array.flags.writeable for array in (column.cases, column.bars, column.edges))


def test_diabetes_example_matches_published_table():
    project = bnapp.example_project("diabetes")
    published_table = pd.read_csv(get_shared_path("tables/diabetes.csv"))
    pd.testing.assert_frame_equal(project.data.to_frame().astype(str), published_table)
    assert set(project.network.arcs) == set(DIABETES_HC) and len(DIABETES_MMHC) == 7
    assert "consented" in project.source and len(project.data.measurements) == 8
