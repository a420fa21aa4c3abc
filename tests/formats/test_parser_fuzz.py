"""Fuzz tests: a mutated file either parses or raises `InputError`."""

import json
import random
import re
from contextlib import suppress
from pathlib import Path

import pytest

from bnapp import InputError, example_network, read_project
from bnapp.formats.graphs.text import read_graph
from bnapp.project.files import export_network
from tests.formats.network_samples import SAMPLES

MUTANT_COUNT = 600
PROJECT = (Path(__file__).parents[1] / "project/version-1.bnapp.json").read_text(encoding="utf-8")
RANDOM_TOKENS = [
    *"{}[]()<>\"'\\|,;:=%#*/&-\n\0é²",
    "",
    "/*",
    "->",
    "nan",
    "-1",
    "0",
    "1e999",
    "9" * 5000,
]
NOISY_MAX_NODES = """<noisymax id="n"><state id="y"/><state id="n"/><parents>a</parents>
<strengths>1 0</strengths><parameters>0.8 0.2 0 1 0.1 0.9</parameters></noisymax>
<deterministic id="d"><state id="y"/><state id="n"/><parents>n</parents>
<resultingstates>n y</resultingstates></deterministic></nodes>"""
FILES = {
    **SAMPLES,
    "noisy.xdsl": SAMPLES["xdsl"].replace("</nodes>", NOISY_MAX_NODES),
    "max.dsc": SAMPLES["dsc"].replace("default : 0.6, 0.4", "function : max"),
    "function.dne": SAMPLES["dne"][:-2]
    + "node f { discrete = FALSE; levels = (0, 1, 2); parents = (a); functable = (0.5, #1); }; };",
    "renamed.bif": export_network(example_network("sprinkler"), ".bif").content.decode(),
    "json": PROJECT,
}
GRAPHS = [
    'dag { bb="0,0,1,1" a [exposure,pos="1,2"] "b c" [latent] a -> { "b c" d } d <-> a }',
    'digraph g { edge [dir=both]; a [pos="1,2!"]; a:n -> { "b" c } [a=b]; subgraph s { d } }',
    "[a][b|a][c|a:b]",
]


def generate_mutants(text, mutant_count=MUTANT_COUNT):
    rng = random.Random(0)
    for _ in range(mutant_count):
        tokens = re.findall(r"[\w.]+|\W", text)
        for _ in range(rng.randint(1, 3)):
            start, source = rng.randrange(len(tokens)), rng.randrange(len(tokens))
            replacement = rng.choice(
                [[rng.choice(RANDOM_TOKENS)], tokens[source : source + 5], [tokens[source]]]
            )
            tokens[start : start + rng.choice([0, 1, 1, 1, 6])] = replacement
        yield "".join(tokens)


def is_accepted(reader, *arguments):
    with suppress(InputError):
        return bool(reader(*arguments))
    return False


@pytest.mark.parametrize("suffix", FILES)
def test_mutated_file_parses_or_raises_input_error(suffix):
    assert is_accepted(read_project, FILES[suffix].encode(), f"x.{suffix}")
    acceptance_flags = [
        is_accepted(read_project, mutant.encode(), f"x.{suffix}")
        for mutant in generate_mutants(FILES[suffix])
    ]
    assert 0 < sum(acceptance_flags) < len(acceptance_flags)


@pytest.mark.parametrize("text", GRAPHS, ids=["dagitty", "dot", "bnlearn"])
def test_mutated_graph_parses_or_raises_input_error(text):
    acceptance_flags = [
        is_accepted(read_graph, mutant) for mutant in generate_mutants(text, MUTANT_COUNT // 3)
    ]
    assert 0 < sum(acceptance_flags) < len(acceptance_flags)


def test_project_value_of_wrong_type_parses_or_raises_input_error():
    record, rejected_count = json.loads(PROJECT), 0
    containers = [record]
    for container in containers:
        for key in list(container) if isinstance(container, dict) else range(len(container)):
            original_value = container[key]
            containers += [original_value] if isinstance(original_value, dict | list) else []
            for container[key] in (
                None,
                True,
                -1,
                10**400,
                1e308,
                "",
                [],
                [[]],
                ["a"],
                {},
                {"a": 1},
            ):
                rejected_count += not is_accepted(
                    read_project, json.dumps(record).encode(), "x.json"
                )
            container[key] = original_value
    assert rejected_count > 500


@pytest.mark.parametrize("token", ["{", "(", "[", '"', '\\"', "/*", "<a>", "(;", " ", "a"])
def test_repeated_token_causes_no_stack_overflow_or_backtracking(token):
    # A scan that restarted at every character would take quadratic time on this input.
    repeated_text = token * 30_000
    for suffix, text in SAMPLES.items():
        is_accepted(read_project, text.replace("0.6", repeated_text).encode(), f"x.{suffix}")
        assert not is_accepted(read_project, repeated_text.encode(), f"x.{suffix}")
    assert not is_accepted(read_project, ('{"a":' + repeated_text).encode(), "x.json")
    for prefix in ("dag {", "digraph {", "["):
        assert not is_accepted(read_graph, prefix + repeated_text)
