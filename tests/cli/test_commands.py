import io
import sys

import pandas as pd
import pytest

import bnapp
from bnapp import cli
from tests.college.helpers import make_institution_table, serve_directory
from tests.numeric_projects import build_numeric_project
from tests.prediction.simulations import simulate_loans


@pytest.fixture
def run_cli(monkeypatch, capsysbinary, tmp_path):
    monkeypatch.chdir(tmp_path)

    def invoke_main(*arguments):
        monkeypatch.setattr(sys, "argv", ["bnapp", *arguments])
        with pytest.raises(SystemExit) as exc_info:
            cli.main()
        output = capsysbinary.readouterr()
        return exc_info.value.code, output.out.decode(), output.err.decode()

    return invoke_main


def test_learned_model_can_be_converted_queried_and_reported(run_cli, tmp_path):
    rows = bnapp.sample(bnapp.example_network("asia"), 3000).to_frame()
    rows.assign(id=range(3000)).to_csv("rows.csv", index=False, sep=";")
    exit_code, stdout, stderr = run_cli(
        "learn", "rows.csv", "-o", "m.bnapp.json", "--require", "asia->tub"
    )
    assert (exit_code, stdout) == (0, "") and "id:" in stderr
    network = bnapp.read_network("m.bnapp.json")
    assert ("asia", "tub") in network.arcs

    assert (
        run_cli("convert", "m.bnapp.json", "m.xdsl")[0]
        == run_cli("convert", "m.xdsl", "m.dot")[0]
        == 0
    )
    assert set(bnapp.read_graph((tmp_path / "m.dot").read_text()).graph.arcs) == set(network.arcs)

    exit_code, stdout, _ = run_cli("query", "m.xdsl", "lung", "-g", "xray=yes", "--do", "smoke=no")
    expected = bnapp.posteriors(network, {"xray": "yes"}, {"smoke": "no"})["lung"]
    table = pd.read_csv(io.StringIO(stdout))
    assert dict(zip(table.state, table.probability, strict=True)) == pytest.approx(expected)

    scores_csv = run_cli("query", "m.bnapp.json", "lung", "--cases", "rows.csv")[1]
    assert len(pd.read_csv(io.StringIO(scores_csv))) == 3000
    assert run_cli("report", "m.bnapp.json", "-o", "r.html")[0] == 0
    assert "8 variables" in (tmp_path / "r.html").read_text()


def test_evaluate_prints_held_out_figures_and_flags_leaks(run_cli):
    frame = simulate_loans(200).assign(written_off=lambda loans: loans["default"])
    frame.to_csv("loans.csv", index=False, sep=";")
    arguments = "evaluate", "loans.csv", "--target", "default", "--folds", "2"
    exit_code, stdout, _ = run_cli(*arguments, "--omit", "written_off")
    expected = bnapp.evaluate_predictions(frame, "default", 2, omit=["written_off"]).table
    assert exit_code == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(stdout)), expected)
    _, stdout, stderr = run_cli(*arguments, "--importance")
    assert stdout.splitlines()[1].startswith("written_off,")
    assert "written_off is a copy of default" in stderr
    assert run_cli("evaluate", "loans.csv", "--target", "absent")[0] == 1


def test_query_bins_numeric_finding_with_model_recipe(run_cli):
    frame = pd.DataFrame({"age": range(20, 80), "old": ["no"] * 30 + ["yes"] * 30})
    frame.sample(300, replace=True, random_state=0).to_csv("ages.csv", index=False)
    run_cli("learn", "ages.csv", "-o", "m.bnapp.json", "--bins", "3")
    table = pd.read_csv(io.StringIO(run_cli("query", "m.bnapp.json", "age", "-g", "age=75")[1]))
    assert list(table.probability) == [0, 0, 1]
    assert run_cli("learn", "ages.csv", "-o", "t.bnapp.json", "--target", "age")[0] == 0
    network = bnapp.read_project("t.bnapp.json").network
    assert network.arcs == (("old", "age"),) and len(network.states("age")) > 3


def test_query_takes_numbers_and_prints_mean_and_range(run_cli):
    bnapp.write_project(build_numeric_project(), "m.bnapp.json")
    _, stdout, stderr = run_cli("query", "m.bnapp.json", "cost", "drug", "--do", "age = 62.5")
    table = pd.read_csv(io.StringIO(stdout)).set_index("variable")
    assert stderr == "" and table.loc["drug", "mean"].isna().all()
    assert len(table.loc["cost"]) == 3 and table.probability.sum() == pytest.approx(2)
    summary = table.loc["cost", ["mean", "low", "high"]].iloc[0].tolist()
    assert summary == pytest.approx([1_350, 1_350 - 82, 1_350 + 82], abs=10)
    assert "extrapolated" in run_cli("query", "m.bnapp.json", "drug", "-g", "age=200")[2]
    assert "finite number" in run_cli("query", "m.bnapp.json", "-g", "age=old")[2]


def test_query_explain_prints_bayes_factors(run_cli):
    stdout = run_cli("query", "asia", "bronc", "lung", "tub", "-g", "dysp=yes", "--explain")[1]
    assert pd.read_csv(io.StringIO(stdout)).gbf[0] == pytest.approx(6.1391, abs=5e-5)


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["query", "asia", "-g", "xrai=yes"], 1, "Did you mean 'xray'"),
        (["query", "missing.bif"], 1, "cannot be opened"),
        (["learn", "rows.csv", "-o", "m.pdf"], 1, "End the name"),
        (["learn"], 2, "Missing"),
        (["query", "asia", "-g", "tub=yes", "-g", "either=no"], 3, "cannot happen together"),
    ],
)
def test_errors_set_exit_code_and_message(run_cli, arguments, code, message):
    actual_code, stdout, stderr = run_cli(*arguments)
    assert (actual_code, stdout) == (code, "") and message in stderr


def test_fetch_stores_downloaded_table(run_cli, monkeypatch, tmp_path):
    make_institution_table().to_csv("table.csv", index=False)
    monkeypatch.setenv("BNAPP_CACHE", str(tmp_path / "cache"))
    with serve_directory(tmp_path) as (base_url, _):
        monkeypatch.setenv("BNAPP_OFFICIAL_URL", f"{base_url}/table.csv")
        assert run_cli("fetch")[0] == 0
    assert len(bnapp.stored_colleges().names) == 4
