"""Streaming, counting and long factors in DuckDB and Spark, against the results in memory."""

import gc
import os
import pickle
import shutil
import tempfile

import duckdb
import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest

import bnapp
from bnapp import Factor, InputError, TooLargeError, read_data
from bnapp.backends import engine_dataset, streaming
from bnapp.backends.code_table import CodeTable
from bnapp.backends.long_factors import long_factor
from bnapp.examples.tables import messy_sample
from bnapp.formats.tables import layout
from bnapp.learning.counts import count_states
from bnapp.learning.cross_validation import compute_log_probabilities
from bnapp.learning.search import METHODS
from bnapp.learning.summary import summarise
from tests.learning.datasets import mask_values, simulate_dataset

LABEL_COLUMNS = {name: {"as_labels": True} for name in ("size", "spent")}


@pytest.fixture(scope="module")
def frame():
    """A simulated table that is sorted by one column and longer than an engine's sample."""
    rng, row_count = np.random.default_rng(0), 30_000
    size = np.sort(rng.lognormal(3, 1, row_count))
    treatment = rng.random(row_count) < size / (size + 20)
    level = treatment + rng.integers(0, 3, row_count)
    return pd.DataFrame(
        {
            "row": np.arange(row_count),
            "size": size,
            'a."b"; drop': np.where(treatment, rng.choice(["Yes ", "yes"], row_count), "None"),
            "spent": np.where(treatment, rng.gamma(2, 900, row_count).round(2), 0).astype(str),
            "code": np.where(rng.random(row_count) < 0.05, np.nan, level),
            "when": np.datetime64("2022-01-01") + rng.integers(0, 6e7, row_count).astype("m8[s]"),
        }
    ).replace({"spent": {"0.0": "0"}}).assign(
        spent=lambda f: f["spent"].mask(f["row"] % 50 == 0, "?").mask(f["row"] == 77, "1,234.5")
    )  # fmt: skip


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql", reason="pyspark, an optional extra, is not installed")
    if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
        pytest.skip("Spark needs Java, which is not on PATH")
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    session = (
        sql.SparkSession.builder.master("local[1]")
        .config(map={"spark.ui.enabled": False, "spark.sql.shuffle.partitions": 1})
        .config("spark.sql.session.timeZone", "America/St_Johns")
        # On small tables, the optimizing JIT compiler takes more CPU time than the queries.
        .config("spark.driver.extraJavaOptions", "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC")
        .getOrCreate()
    )
    yield session
    session.stop()


def assert_same_values(data, expected):
    assert data.numeric_variables == expected.numeric_variables != ()
    for name in expected.variables:
        np.testing.assert_allclose(data.get_values(name), expected.get_values(name), rtol=1e-14)


def assert_same_network(data, expected):
    assert data.labels == expected.labels
    actual, reference = bnapp.learn(data, seed=0), bnapp.learn(expected, seed=0)
    assert actual.arcs == reference.arcs and len(actual.arcs) >= 3
    np.testing.assert_allclose(actual.parameters, reference.parameters, atol=1e-6)


@pytest.mark.parametrize("name", ["t.parquet", "t[1].csv.gz"])
def test_duckdb_streaming_matches_in_memory_codes_and_order(frame, name, tmp_path, monkeypatch):
    monkeypatch.setattr(streaming, "MAX_VALUE_BYTES", 1_000 if name.endswith("gz") else 10**9)
    path = tmp_path / name
    frame.to_parquet(path) if name.endswith("parquet") else frame.to_csv(path, index=False)
    data, expected = read_data(path, stream=True), read_data(frame)
    assert np.array_equal(data.codes, expected.codes)
    assert_same_values(data, expected)
    assert pickle.loads(pickle.dumps(data)).fingerprint == data.fingerprint
    assert data.labels == expected.labels
    assert np.array_equal(read_data(path, stream=True, like=expected.recipe).codes, expected.codes)


@pytest.mark.parametrize("options", [{}, {"weight": "Visits a month", "method": "width"}])
def test_file_above_row_limit_is_streamed(options, tmp_path, monkeypatch):
    path = tmp_path / "messy.csv"
    path.write_bytes(messy_sample() + b";;;;;;;;\r\nTotal;;;;3000;;;;\r\n")
    expected = read_data(path, **options)
    monkeypatch.setattr(layout, "MAX_ROWS", 100)
    data = read_data(path, **options)
    assert data.recipe == expected.recipe and "Joined" not in data.measurements
    assert_same_values(data, expected)
    assert np.array_equal(data.codes, expected.codes)
    np.testing.assert_array_equal(data.weights, expected.weights)


def test_rows_above_memory_limits_are_merged_then_left_in_engine(frame, tmp_path, monkeypatch):
    frame.to_parquet(path := tmp_path / "t.parquet")
    monkeypatch.setattr(streaming, "MAX_CODES", 100_000)
    assert_same_values(read_data(path, stream=True), read_data(frame))
    columns = {"when": "omit", **LABEL_COLUMNS}
    data = read_data(path, stream=True, columns=columns)
    assert len(data) < 200 and data.weights.sum() == len(frame)
    assert_same_network(data, read_data(frame, columns=columns))
    monkeypatch.setattr(engine_dataset, "MAX_FETCH_BYTES", 500)
    engine_data = read_data(path, stream=True, columns=columns)
    assert "in an engine" in repr(engine_data) and len(engine_data) == len(data)
    with pytest.raises(TooLargeError, match="different rows"):
        engine_data.select(engine_data.variables)


def test_streaming_errors_name_row_and_line(tmp_path):
    recipe = read_data(messy_sample(), "s.csv").recipe
    for text, message in [
        ("Age,Plan\n30,Student\nold,Student\n", "Row 2, column 'Age'"),
        ("Age,Plan\n30,Student\n30,Gold\n", "Row 2, column 'Plan'"),
        ("Age,Plan\n30,Student\n30,Student\n1,2,3\n", "Line: 4"),
    ]:
        (tmp_path / "t.csv").write_text(text)
        with pytest.raises(InputError, match=message):
            read_data(tmp_path / "t.csv", stream=True, like=recipe)


def test_spark_fetches_small_results_and_ignores_session_time_zone(spark, tmp_path):
    times = pd.date_range("2022-03-12", periods=1000, freq="7min")
    frame = pd.DataFrame({"plain": times, "zoned": times.tz_localize("UTC")})
    frame.to_parquet(path := tmp_path / "t.parquet", coerce_timestamps="us")
    data, expected = read_data(spark.read.parquet(str(path))), read_data(frame)
    assert data.labels == expected.labels and data.weights.sum() == len(frame)
    assert np.array_equal(count_states(data, list(frame)), count_states(expected, list(frame)))


@pytest.fixture
def read_in_engine(request, tmp_path):
    """A function that reads a frame with `in_engine`, in DuckDB unless the parameter is "spark"."""

    def read_frame(frame, **options):
        frame.to_parquet(source := tmp_path / "t.parquet", coerce_timestamps="us")
        if getattr(request, "param", "") == "spark":
            source = request.getfixturevalue("spark").read.parquet(str(source))
        return read_data(source, in_engine=True, **options)

    return read_frame


@pytest.fixture
def scan_widths(monkeypatch):
    """The number of variables that each query fetched."""
    widths, fetch_arrays = [], CodeTable.fetch_arrays

    def record_fetch(table, dtype):
        widths.append(sum(key[1:].isdigit() for key in table.frame.columns))
        return fetch_arrays(table, dtype)

    monkeypatch.setattr(CodeTable, "fetch_arrays", record_fetch)
    return widths


@pytest.mark.parametrize("read_in_engine", ["duckdb", "spark"], indirect=True)
def test_engine_counts_match_in_memory_results(frame, read_in_engine, scan_widths, monkeypatch):
    """Cover missing values, bins, dates and unnormalised labels, with scans of column subsets."""
    monkeypatch.setattr(engine_dataset, "MAX_SCAN_CELLS", 200)
    data, expected = (read(frame, columns=LABEL_COLUMNS) for read in (read_in_engine, read_data))
    sources = data, expected
    assert_same_network(data, expected)
    network, treatment = bnapp.learn(expected), 'a."b"; drop'
    arcs = [("size", treatment), ("size", "code"), (treatment, "code")]
    # Only the incomplete rows are fetched with all columns: once to search and once to fit.
    assert scan_widths.count(len(data.variables)) == 2 < len(scan_widths)
    for analysis in (
        lambda rows: bnapp.global_monitor(network, rows),
        lambda rows: bnapp.effect(rows, arcs, treatment, {"code": "3"}, method="strata"),
    ):
        pd.testing.assert_frame_equal(*(analysis(rows).table for rows in sources), rtol=1e-9)


def test_engine_samples_and_rebins_unbinned_values(frame, read_in_engine):
    frame = frame[["size", "spent", "code"]]
    data, expected = read_in_engine(frame), read_data(frame)
    assert data.numeric_variables == ("size", "spent")
    sample, same_seed_sample = (data.sample_rows(3_000, np.random.default_rng(0)) for _ in "ab")
    assert sample.fingerprint == same_seed_sample.fingerprint
    assert len(sample) == sample.case_count == pytest.approx(3_000, abs=200)
    indices = frame["size"].to_numpy().searchsorted(sample.get_values("size"))
    assert_same_values(sample, expected.select_rows(indices))
    assert kstest(indices / len(frame), "uniform").pvalue > 0.001
    cuts = {"size": [5, 10, 20, 40, 80], "spent": [100, 1234.5, 1235, 5000]}
    network = bnapp.fit(read_data(frame, columns={name: {"cuts": cuts[name]} for name in cuts}))
    counts = (count_states(rows.align_to(network), list(frame)) for rows in (data, expected))
    np.testing.assert_array_equal(*counts)


@pytest.mark.parametrize("read_in_engine", ["duckdb", "spark"], indirect=True)
def test_numeric_confounder_gives_no_false_arc_in_engine(read_in_engine, monkeypatch):
    """Age drives a drug and death, and the drug does nothing."""
    rng = np.random.default_rng(0)
    age = rng.uniform(20, 90, 12_000)
    drug, death = rng.random((2, len(age))) < 1 / (1 + np.exp((55 - age) / 6))
    frame = pd.DataFrame({"age": age, "drug": drug, "death": death})
    data, tiers = read_in_engine(frame), [["age"], ["drug"], ["death"]]
    for module in ("search", "structure"):
        monkeypatch.setattr(f"bnapp.learning.{module}.MAX_SEARCH_ROWS", 8_000)
    with pytest.warns(UserWarning, match="sample of"):
        network = bnapp.learn(data, tiers=tiers)
    assert set(network.arcs) == {("age", "drug"), ("age", "death")}
    expected_counts = np.bincount(network.scales["age"].find_states(age))
    np.testing.assert_array_equal(count_states(data.align_to(network), ["age"]), expected_counts)
    binned_data = read_data(frame, columns={"age": {"as_labels": True}})
    assert ("drug", "death") in bnapp.learn(binned_data, tiers=tiers).arcs


@pytest.mark.parametrize("in_engine", [False, True])
def test_sample_of_frequency_table_has_binomial_noise(in_engine, read_in_engine):
    weights = np.random.default_rng(0).integers(1, 400, 3_000)
    table = pd.DataFrame({"x": np.arange(3_000) / 7, "n": weights})
    data = (read_in_engine if in_engine else read_data)(table, weight="n")
    sample = data.sample_rows(2_500, np.random.default_rng(0))
    counts = np.bincount(np.rint(sample.get_values("x") * 7).astype(int), sample.weights, 3_000)
    expected_counts = weights * 2_500 / weights.sum()
    assert counts.sum() == pytest.approx(2_500, abs=150)
    assert np.mean((counts - expected_counts) ** 2 / expected_counts) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_search_method_gives_same_network_in_engine(method, read_in_engine, monkeypatch):
    monkeypatch.setattr(engine_dataset, "MAX_SCAN_CELLS", 300)
    monkeypatch.setattr(engine_dataset, "_MAX_CACHE_BYTES", 5_000)
    expected = simulate_dataset(9, 3000, variable_count=7)
    options = {"method": method, "group": "v0" if METHODS[method].uses_group else None}
    data = read_in_engine(expected.to_frame(), like=bnapp.fit(expected))
    actual, reference = (bnapp.learn(rows, **options) for rows in (data, expected))
    assert actual.arcs == reference.arcs and np.array_equal(actual.parameters, reference.parameters)


def test_search_needs_few_scans(read_in_engine, scan_widths):
    expected = simulate_dataset(0, 20_000, variable_count=20)
    data = read_in_engine(expected.to_frame(), like=bnapp.fit(expected))
    bnapp.fit(data, arcs := bnapp.learn(expected).arcs)
    assert len(scan_widths) <= 4
    assert bnapp.learn(data).arcs == arcs
    assert len(scan_widths) <= 40 and max(scan_widths) < 20


def test_count_based_analyses_match_in_engine(read_in_engine):
    table = mask_values(simulate_dataset(3, 2000), 0.1).to_frame().astype(object)
    table["n"] = np.random.default_rng(0).random(len(table)) * 3
    sources = read_in_engine(table, weight="n"), read_data(table, weight="n")
    network = bnapp.learn(sources[1])
    states = {name: network.states(name)[::-1] for name in ("v2", "v1")} | {"absent": ("a", "b")}
    uniform_network = bnapp.Network(
        states, {}, {n: np.full(len(s), 1 / len(s)) for n, s in states.items()}
    )
    for analysis in (
        lambda rows: summarise(rows, network),
        lambda rows: bnapp.compare_structures(network, [("v0", "v1")], rows),
        lambda rows: bnapp.credible_intervals(network, rows, {"v1": network.states("v1")[0]}),
        lambda rows: bnapp.global_monitor(uniform_network, rows, 1, tables="updated"),
    ):
        pd.testing.assert_frame_equal(*(analysis(rows).table for rows in sources))
    assert count_states(sources[0].align_to(uniform_network), ["v1"]) == pytest.approx(
        count_states(sources[1], ["v1"])[::-1]
    )
    with pytest.raises(InputError, match="In column 'v1': There is no state"):
        bnapp.global_monitor(bnapp.Network({"v1": ["x", "y"]}, {}, {"v1": [0.5, 0.5]}), sources[0])


def test_incomplete_rows_above_limit_are_sampled_with_warning(read_in_engine, monkeypatch):
    rows = mask_values(complete_data := simulate_dataset(4, 60_000, variable_count=9), 0.2)
    exact_network = bnapp.learn(rows)
    data = read_in_engine(rows.to_frame(), like=exact_network)
    monkeypatch.setattr("bnapp.learning.imputation.MAX_IMPUTED_CASES", 10_000)
    with pytest.warns(UserWarning, match="search weighed only 19%.* a sample of"):
        bnapp.learn(data)
    with pytest.warns(UserWarning, match="approximate"):
        sampled_network, same_seed_network, other_seed_network = (
            bnapp.fit(data, exact_network, seed=seed) for seed in (0, 0, 1)
        )
    assert sampled_network == same_seed_network != other_seed_network
    # The expected loss from sampling is 0.5 nats per parameter, divided by the sample size.
    loss = (
        compute_log_probabilities(exact_network, complete_data)
        - compute_log_probabilities(sampled_network, complete_data)
    ).mean()
    assert loss < len(exact_network.parameters) / 2 / 10_000
    sample, _ = data.fetch_incomplete(10_000, np.random.default_rng(0))
    assert sample.weights.sum() == pytest.approx(rows.incomplete_cases, rel=0.03)


def test_effect_reports_bins_if_numbers_exceed_fetch_limit(frame, read_in_engine, monkeypatch):
    treatment = 'a."b"; drop'
    arcs = [("size", treatment), ("size", "code"), (treatment, "code")]
    data = read_in_engine(frame)
    actual, expected = (bnapp.effect(rows, arcs, treatment, "code") for rows in (data, frame))
    assert actual.coarse == () and actual.do == pytest.approx(expected.do)
    monkeypatch.setattr(engine_dataset, "MAX_FETCH_BYTES", 100_000)
    assert bnapp.effect(data, arcs, treatment, {"code": "3"}).coarse == ("size",)
    with pytest.raises(InputError, match="'size' is kept only as ranges"):
        bnapp.effect(data, [(treatment, "size")], treatment, "size")


def test_row_based_functions_reject_engine_data_and_files_are_released(
    read_in_engine, tmp_path, monkeypatch
):
    (directory := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(directory))
    data = read_in_engine(simulate_dataset(0, 100).to_frame())
    network = bnapp.fit(data)
    for function in (
        bnapp.Dataset.to_frame,
        bnapp.arc_strength,
        pickle.dumps,
        bnapp.preview,
        bnapp.natural_order,
        lambda rows: bnapp.regress(rows, "v0"),
        lambda rows: bnapp.global_monitor(network, rows, order_by="v0"),
        lambda rows: bnapp.row_monitor(network, rows),
        lambda rows: bnapp.monitor_overview(network, rows),
        lambda rows: bnapp.cross_validate(rows, {"none": []}),
        lambda rows: bnapp.node_monitor(network, rows, "v0"),
        lambda rows: bnapp.score_cases(network, rows),
    ):
        with pytest.raises(TooLargeError, match="needs the rows themselves"):
            function(data)
    assert bnapp.arc_strength(data.select(["v0", "v1"]), 2).resamples == 2
    assert [file.name for file in directory.glob("*/*")] == ["rows.parquet"]
    del data
    gc.collect()
    assert not list(directory.iterdir())


@pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas:FutureWarning")
@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_long_factor_operations_match_factor(engine, request):
    load_table = (
        duckdb.from_df if engine == "duckdb" else request.getfixturevalue("spark").createDataFrame
    )
    rng = np.random.default_rng(0)
    left_factor = Factor({"a b": ["x", "y"], "c": ["p", "q", "r"]}, rng.random((2, 3)))
    right_factor = Factor({"d": ["u", "v'"], "c": ["p", "q", "r"]}, rng.random((2, 3)))
    left_long_factor, right_long_factor = (
        long_factor(load_table(left_factor.table)),
        long_factor(load_table(right_factor.table)),
    )

    def evaluate_expression(left, right):
        return ((left * right).sum_out("c") * right.condition({"d": "v'"})).normalise()

    actual, expected = (
        evaluate_expression(left_long_factor, right_long_factor).to_factor(),
        evaluate_expression(left_factor, right_factor),
    )
    pd.testing.assert_frame_equal(actual.table, expected.table)
    assert left_long_factor.sum_out("a b", "c").to_factor().values == pytest.approx(
        left_factor.values.sum()
    )


def test_long_factor_rejects_invalid_table():
    table = Factor({"a": ["x", "y"], "b": ["u", "v"]}, [1, 2, 3, 4]).table
    for invalid_table in (
        table[:3],
        table.iloc[[0, 0, 1, 2]],
        table.assign(Value=-1),
        table[["a"]],
    ):
        with pytest.raises(InputError):
            long_factor(duckdb.from_df(invalid_table))
    with pytest.raises(InputError, match="states of 'a' differ"):
        long_factor(duckdb.from_df(table)) * long_factor(duckdb.from_df(table[:2]))


def test_streaming_converts_durations_to_days_and_lists_to_labels(tmp_path):
    durations = pd.to_timedelta(np.arange(300) * 3.5, "h")
    pd.DataFrame({"wait": durations, "tags": [["a"], ["a", "b"]] * 150}).to_parquet(
        path := tmp_path / "t.parquet"
    )
    streamed_data, in_memory_data = read_data(path, stream=True), read_data(path)
    assert streamed_data.states("wait") == in_memory_data.states("wait")
    assert count_states(streamed_data, ["tags"]).tolist() == [150, 150]
