"""`python -m benchmarks [NAME ...]` prints the benchmark tables as Markdown."""

import compileall
import importlib
import sys
from pathlib import Path

import bnapp
from benchmarks.measure import BenchmarkRow

PREFIX = "bench_"


def format_duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def format_row(row: BenchmarkRow) -> str:
    ratio = ""
    if row.bnapp_seconds and row.peer_seconds:
        ratio = f"{row.peer_seconds / row.bnapp_seconds:,.2f}×"
    result = "; ".join(filter(None, [format_duration(row.bnapp_seconds), row.measurement]))
    peer_result = f"{row.peer} {format_duration(row.peer_seconds)}".strip()
    cells = [row.feature, row.interface, row.case, result, peer_result, ratio, row.goal]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    paths = sorted(Path(__file__).parent.glob(f"{PREFIX}*.py"))
    names = [path.stem.removeprefix(PREFIX) for path in paths]
    if invalid_names := set(sys.argv[1:]) - set(names):
        sys.exit(f"No benchmark is called {min(invalid_names)}. Choose from: {', '.join(names)}.")
    # The peers are installed with bytecode, which a checkout may lack.
    compileall.compile_dir(Path(bnapp.__file__).parent, quiet=1)
    for name in sys.argv[1:] or names:
        print(f"\n## {name.capitalize()}\n")
        print("| Feature | Through | Input | bnapp | Peer | Peer's time / ours | Goal |")
        print("|---" * 7 + "|")
        module = importlib.import_module(f"benchmarks.{PREFIX}{name}")
        for row in module.run_benchmarks():
            print(format_row(row), flush=True)


main()
