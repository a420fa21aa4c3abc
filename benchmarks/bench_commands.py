"""The command line, start-up included, compared with equivalent pyAgrum scripts."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path

import bnapp
from benchmarks.measure import BenchmarkRow, measure_fastest_process
from tests.oracles import get_repository_path

BNAPP = Path(sys.executable).with_name("bnapp")

_LOAD = "net = gum.loadBN('model.bif'); ie = gum.LazyPropagation(net)\n"
_QUERY = f"{_LOAD}print([ie.posterior(v).tolist() for v in net.nodes()])"
_CONVERT = "gum.saveBN(gum.loadBN('model.bif'), 'out.net')"
_LEARN = """learner = gum.BNLearner('rows.csv')
learner.useGreedyHillClimbing().useScoreBIC().useSmoothingPrior(1e-9)
gum.saveBN(learner.learnBN(), 'out.bifxml')"""
_SCORE = f"""{_LOAD}import csv; ie.addTarget('HYPOVOLEMIA')
for case in csv.DictReader(open('rows.csv')):
    ie.setEvidence({{k: v for k, v in case.items() if v}})
    print(ie.posterior('HYPOVOLEMIA').tolist())"""
# The prior and posterior joint tables, from which the Bayes factors would follow.
_EXPLAIN = f"""{_LOAD}import sys; targets = set(sys.argv[1:]); ie.addJointTarget(targets)
ie.jointPosterior(targets).toarray(); ie.setEvidence({{'BP': 'LOW'}})
ie.jointPosterior(targets).toarray()"""


def run_benchmarks() -> Iterator[BenchmarkRow]:
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for case in ("hailfinder", "munin2"):
            bnapp.write_network(bnapp.read_network(get_repository_path(case)), "model.bif")
            yield _measure_command("query", case, "query model.bif", _QUERY)
            yield _measure_command("convert", case, "convert model.bif out.net", _CONVERT)
            yield _measure_command("report", case, "report model.bif -o out.html")
        alarm = bnapp.example_network("alarm")
        bnapp.write_network(alarm, "model.bif")
        for target_count in (8, 10):
            names = [name for name in alarm.graph.order if name != "BP"][:target_count]
            command_line = f"query model.bif {' '.join(names)} --given BP=LOW --explain"
            yield _measure_command(
                "query --explain", f"{target_count} alarm variables", command_line, _EXPLAIN, *names
            )
        for row_count in (2_000, 20_000):
            cases = bnapp.simulated_cases(alarm, row_count).to_frame().drop(columns="HYPOVOLEMIA")
            cases.to_csv("rows.csv", index=False)
            command_line = "query model.bif HYPOVOLEMIA --cases rows.csv"
            yield _measure_command(
                "query --cases", f"{row_count:,} alarm rows", command_line, _SCORE
            )
        child = bnapp.example_network("child")
        for row_count in (20_000, 200_000):
            bnapp.sample(child, row_count).to_frame().to_csv("rows.csv", index=False)
            yield _measure_command(
                "learn", f"{row_count:,} child rows", "learn rows.csv -o out.xmlbif", _LEARN
            )


def _measure_command(
    command: str, case: str, command_line: str, script: str = "", *arguments: str
) -> BenchmarkRow:
    bnapp_seconds, _ = measure_fastest_process([BNAPP, *command_line.split()])
    if not script:
        return BenchmarkRow(f"bnapp {command}", "command line", case, bnapp_seconds)
    peer_seconds, _ = measure_fastest_process(
        [sys.executable, "-c", f"import pyagrum as gum\n{script}", *arguments]
    )
    return BenchmarkRow(
        f"bnapp {command}", "command line", case, bnapp_seconds, "pyAgrum", peer_seconds, goal="2×"
    )
