"""Run the monitors in two stages: a fast result first, then the simulations with progress."""

from collections.abc import Callable

from bnapp.monitors.config import MonitorConfig
from bnapp.monitors.overview import MonitorOverview, run_direct_tests
from bnapp.ui import jobs


def is_small_input(config: MonitorConfig, factor: int = 1) -> bool:
    """Return whether simulations, or work `factor` times cheaper, need no worker process."""
    cell_count, parameter_count = config.data.codes.size, len(config.network.parameters)
    return cell_count <= 12_000 * factor and parameter_count <= 300 * factor


def run_first_stage[T](
    title: str, function: Callable[..., T], config: MonitorConfig, *args: object
) -> T | None:
    """Return the cached `function(config, *args)`, or None if the visitor stopped the job."""
    args = (config, *args)
    return jobs.run_inline_or_job(is_small_input(config, 10), title, args, function, *args)


def get_direct_overview(config: MonitorConfig) -> MonitorOverview | None:
    return run_first_stage("Checking each table", run_direct_tests, config)
