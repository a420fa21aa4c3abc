from dataclasses import dataclass

import pytest

import bnapp
from bnapp.ui.cache import Cache, get_or_compute_shared
from bnapp.ui.components.widgets import to_markdown
from bnapp.ui.session import Session


def test_only_a_content_change_turns_an_example_into_own_work():
    session, example = Session(), bnapp.example_project("asia")
    queried_project = session.update_project(example, given={"smoke": "yes"})
    assert (queried_project.example, session.own_project, session.has_unsaved_work) == (
        "asia",
        None,
        False,
    )
    edited_project = session.update_project(
        queried_project, network=bnapp.example_network("sprinkler"), given={}
    )
    assert (edited_project.example, session.own_project, session.has_unsaved_work) == (
        "",
        edited_project,
        True,
    )
    session.mark_saved()
    assert not session.has_unsaved_work
    session.undo()
    assert session.project is queried_project


def test_view_state_is_per_session():
    @dataclass
    class CounterState:
        count: int = 0

    first_session, second_session = Session(), Session()
    first_session.get_view_state(CounterState).count += 1
    assert [
        session.get_view_state(CounterState).count for session in (first_session, second_session)
    ] == [1, 0]


def test_error_queue_delivers_each_error_once_to_its_slot():
    errors = Session().errors
    with errors.capture_error("upload"):
        raise bnapp.CycleError("a cycle", ["a", "a"])
    assert errors.pop("other") == []
    (error,) = errors.pop("upload")
    assert (str(error), error.cycle, error.__traceback__) == ("a cycle", ("a", "a"), None)
    assert errors.pop("upload") == []


def test_cache_recomputes_when_the_signature_changes():
    cache, values = Cache(), iter(range(9))
    results = [cache.get_or_compute("slot", key, lambda: next(values)) for key in "aaba"]
    assert results == [0, 0, 1, 2]


def test_none_is_cached_unless_it_may_be_a_stopped_job():
    cache, values = Cache(), iter([None, None, 1, None, 2])
    assert [cache.get_or_compute("a", 0, lambda: next(values)) for _ in range(2)] == [None, None]
    assert [cache.get_or_raise("b", 0, lambda: next(values)) for _ in range(3)] == [None, 1, 1]
    key = object()
    assert [get_or_compute_shared(key, lambda: next(values)) for _ in range(3)] == [None, 2, 2]


def test_cache_reads_invalid_input_once():
    cache, calls = Cache(), []

    def read_invalid_input():
        calls.append(1)
        raise bnapp.TooLargeError("too large")

    for _ in range(3):
        with pytest.raises(bnapp.TooLargeError, match="too large"):
            cache.get_or_raise("slot", "file", read_invalid_input)
    assert len(calls) == 1


def test_markdown_template_escapes_interpolations_only():
    name, value = "a*b", 1234.5
    assert to_markdown(t"**{name}** {value:,.0f} {name!r}") == r"**a\*b** 1\,234 \'a\*b\'"
