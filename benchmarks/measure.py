"""Timing helpers. Each `bench_*` module has a `run_benchmarks()` that yields `BenchmarkRow`s."""

import re
import statistics
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class BenchmarkRow:
    """The times of bnapp and of a peer, or in `measurement`, a result that is not a time."""

    feature: str
    interface: str
    """Python, page or command line."""
    case: str
    bnapp_seconds: float | None = None
    peer: str = ""
    peer_seconds: float | None = None
    measurement: str = ""
    goal: str = ""


def measure_seconds(function: Callable[[], object], budget_seconds: float = 0.5) -> float:
    """Return the median time of the runs that fit `budget_seconds`, excluding a fast first run."""
    times: list[float] = []
    while sum(times) < budget_seconds or (len(times) < 4 and times[0] < budget_seconds):
        start_time = time.perf_counter()
        function()
        times.append(time.perf_counter() - start_time)
    return statistics.median(times[1:] or times)


def measure_process(command: Sequence[object]) -> tuple[float, int]:
    """Run `command`, and return its seconds, including start-up, and its peak resident bytes."""
    start_time, peak_bytes = time.perf_counter(), 0
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        # `ru_maxrss` of a finished child includes its parent's size at the fork, so poll /proc.
        status_path = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            if match := re.search(r"VmHWM:\s*(\d+)", status_path.read_text()):
                peak_bytes = int(match[1]) * 1024
            time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    return time.perf_counter() - start_time, peak_bytes


def measure_fastest_process(command: Sequence[object]) -> tuple[float, int]:
    """Return `measure_process` for the fastest of three runs."""
    return min(measure_process(command) for _ in range(3))
