"""The false alarm rate and the power of the monitors, on simulated data.

Every run has its own seed, and uses the same calls and defaults as the page.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import count
from typing import Any

import numpy as np

import bnapp
from benchmarks.measure import BenchmarkRow
from bnapp import Dataset, Network
from bnapp.model.graph import Arc

type Sampler = Callable[[int], Dataset]
type AlarmTest = Callable[[Dataset, int], bool]

FALSE_ALARM_GOAL, POWER_GOAL = "at most 7%", "at least 80%"
MIN_ARC_INFORMATION = 0.05
"""The minimum mutual information of a strong arc, in nats and given the other parents."""
MONITOR_OPTIONS: dict[str, dict[str, Any]] = {
    "marginal": {},
    "conditional": {},
    "parent-child": {"parents": {"a": "yes"}},
}
_SEEDS = count(1_000_000)


def build_collider_network(probability: float) -> Network:
    """Return a → x → c ← b, with P(x = yes | a) = `probability` for both states of a."""
    x_table = [[1 - probability, probability]] * 2
    c_table = [[[0.7, 0.3], [0.5, 0.5]], [[0.5, 0.5], [0.3, 0.7]]]
    return Network(
        dict.fromkeys("axbc", ("no", "yes")),
        {"x": ["a"], "c": ["x", "b"]},
        {"a": [0.1, 0.9], "x": x_table, "b": [0.5, 0.5], "c": c_table},
    )


def sample_halves(
    network_before: Network, network_after: Network, row_count: int, seed: int
) -> Dataset:
    rng = np.random.default_rng(seed)
    halves = [
        bnapp.sample(network, row_count // 2, rng) for network in (network_before, network_after)
    ]
    return replace(halves[0], codes=np.hstack([half.codes for half in halves]))


def sample_with_missing_values(sampler: Sampler, seed: int) -> Dataset:
    data = sampler(seed)
    is_missing = np.random.default_rng([seed, 1]).random(data.codes.shape) < 0.1
    return replace(data, codes=np.where(is_missing, np.int8(-1), data.codes))


def make_node_test(network: Network, name: str, kind: str, **options: Any) -> AlarmTest:
    def has_alarm(data: Dataset, seed: int) -> bool:
        return bnapp.node_monitor(network, data, name, kind, seed=seed, **options).alarm

    return has_alarm


def make_overview_test(network: Network, variable: str = "") -> AlarmTest:
    def has_alarm(data: Dataset, seed: int) -> bool:
        result = bnapp.monitor_overview(network, data, seed=seed)
        return variable in result.flagged if variable else result.alarm

    return has_alarm


def measure_alarm_rate(
    goal: str, feature: str, case: str, sampler: Sampler, test: AlarmTest, run_count: int
) -> BenchmarkRow:
    alarm_count = sum(test(sampler(next(_SEEDS)), next(_SEEDS)) for _ in range(run_count))
    measurement = format_rate(alarm_count, run_count)
    return BenchmarkRow(feature, "Python", case, measurement=measurement, goal=goal)


def format_rate(alarm_count: int, run_count: int) -> str:
    standard_error = math.sqrt(alarm_count * (run_count - alarm_count) / run_count**3)
    return f"{alarm_count / run_count:.1%} ± {standard_error:.1%} of {run_count} runs"


def measure_false_alarms() -> Iterator[BenchmarkRow]:
    measure_rate = partial(measure_alarm_rate, FALSE_ALARM_GOAL)
    for probability in (0.5, 0.3):
        network = build_collider_network(probability)
        case = f"{probability * 100:.0f}/{100 - probability * 100:.0f}, 1,000 rows"
        sampler = partial(sample_halves, network, network, 1_000)
        for kind, options in MONITOR_OPTIONS.items():
            test = make_node_test(network, "x", kind, **options)
            yield measure_rate(f"False alarms, {kind}", case, sampler, test, 400)
        test = make_overview_test(network)
        yield measure_rate("False alarms, overview", case, sampler, test, 200)
    diabetes = bnapp.example_project("diabetes").network
    assert diabetes is not None
    sampler = partial(sample_halves, diabetes, diabetes, 392)
    variants: dict[str, dict[str, Any]] = {
        "learned tables": {},
        "fixed tables": {"tables": "fixed"},
        "updated tables": {"tables": "updated"},
        "in-sample": {"tables": "in-sample"},
        "Brier": {"score": "brier"},
    }
    for variant, options in variants.items():
        test = make_node_test(diabetes, "MASS", "conditional", **options)
        yield measure_rate("False alarms, conditional", f"diabetes, {variant}", sampler, test, 300)
    test, case = make_node_test(diabetes, "DIAB", "marginal"), "diabetes, 10% missing"
    incomplete_sampler = partial(sample_with_missing_values, sampler)
    yield measure_rate("False alarms, marginal", case, incomplete_sampler, test, 300)
    test = make_overview_test(diabetes)
    yield measure_rate("False alarms, overview", "diabetes", sampler, test, 200)


def measure_shift_power() -> Iterator[BenchmarkRow]:
    measure_rate = partial(measure_alarm_rate, POWER_GOAL)
    for probability_before, probability_after in ((0.5, 0.7), (0.3, 0.5), (0.55, 0.35)):
        network = build_collider_network(probability_before)
        case = f"{probability_before} to {probability_after} half-way through 1,000 rows"
        sampler = partial(sample_halves, network, build_collider_network(probability_after), 1_000)
        for kind, options in MONITOR_OPTIONS.items():
            test = make_node_test(network, "x", kind, **options)
            yield measure_rate(f"Power, {kind}", case, sampler, test, 80)
        yield measure_rate("Power, overview", case, sampler, make_overview_test(network, "x"), 40)


def compute_arc_information(network: Network, arc: Arc) -> float:
    """Return the mutual information of parent and child, given the child's other parents."""
    parent, child = arc
    joint = bnapp.joint(network, network.get_family(child)).values
    marginal = joint.sum(axis=network.parents(child).index(parent), keepdims=True)
    ratio = network.table(child) * marginal.sum(-1, keepdims=True) / (marginal + (marginal == 0))
    return float(joint[joint > 0] @ np.log(ratio[joint > 0]))


def measure_removed_arc_power() -> Iterator[BenchmarkRow]:
    alarm = bnapp.example_network("alarm")
    arcs = [arc for arc in alarm.arcs if compute_arc_information(alarm, arc) >= MIN_ARC_INFORMATION]
    flagged_count = suggested_count = 0
    for arc in arcs:
        data = bnapp.sample(alarm, 5_000, next(_SEEDS))
        network = bnapp.fit(data, [other_arc for other_arc in alarm.arcs if other_arc != arc])
        result = bnapp.monitor_overview(network, data, seed=next(_SEEDS))
        flagged_count += not set(arc).isdisjoint(result.flagged)
        suggested_count += set(arc) in map(set, result.arcs_to_try)
    for feature, success_count, goal in (
        ("Removed arc flagged at an end", flagged_count, POWER_GOAL),
        ("Removed arc named", suggested_count, ""),
    ):
        case, rate = (
            "alarm, 5,000 rows, each strong arc in turn",
            format_rate(success_count, len(arcs)),
        )
        yield BenchmarkRow(feature, "Python", case, measurement=rate, goal=goal)


def run_benchmarks() -> Iterator[BenchmarkRow]:
    yield from measure_false_alarms()
    yield from measure_shift_power()
    yield from measure_removed_arc_power()
