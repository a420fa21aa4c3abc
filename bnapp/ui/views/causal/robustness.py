"""The "Should I believe it?" tab: independence tests, the E-value and equivalent graphs."""

from functools import partial

from bnapp.causal import e_value, implications, messages
from bnapp.causal.equivalent_graphs import over_equivalent_graphs
from bnapp.causal.methods import IdentificationKind
from bnapp.causal.result import CausalEffect
from bnapp.charts.causal import plot_e_value, plot_equivalent_graphs, plot_implications
from bnapp.ui.components import widgets
from bnapp.ui.views.causal.effect_details import render_note
from bnapp.ui.views.causal.question import CausalQuestion


def render_robustness(question: CausalQuestion) -> None:
    with widgets.catch_input_errors():
        _render_implications(question)
    if question.project.data is not None and not question.identification.identifiable:
        render_note(f"There is no estimate to test. {question.identification.sentence}")
    elif effect := question.estimate_effect():
        levels = question.render_level_inputs(effect.levels)
        with widgets.catch_input_errors():
            _render_e_value(question, effect, *levels)
        if question.project.learned:
            _render_equivalent_graphs(question, effect, *levels)


def _render_implications(question: CausalQuestion) -> None:
    data, graph, hidden = question.project.data, question.query.graph, question.assumptions.hidden
    if data is None:
        render_note("With data, the independences that the graph implies would be tested here.")
        return
    title, task = "Testing the graph", partial(implications.check_graph, data, graph, hidden)
    if (tests := question.run_task(title, None, len(graph.variables), task)) is None:
        return
    code = f"result = bnapp.check_graph(data, {question.graph_expr}, {list(hidden)!r})"
    sentence = messages.describe_implications(tests)
    figure = plot_implications(tests) if tests.claims else None
    widgets.render_result(question.build_view(title, sentence, figure, tests, code))
    if tests.claims:
        render_note(messages.BINNING_NOTE if tests.binned else messages.INDEPENDENCE_NOTE)


def _render_e_value(question: CausalQuestion, effect: CausalEffect, *levels: str) -> None:
    if effect.verdict.kind not in (IdentificationKind.ADJUSTMENT, IdentificationKind.UNCONFOUNDED):
        text = "The strength of a hidden confounder is given for effects that rest on adjustment."
        render_note(f"{text} This one's argument is: {effect.verdict.label}.")
        return
    title, strength = "Hidden confounding", e_value.confounder_strength(effect, *levels)
    code = f"result = bnapp.confounder_strength({question.format_effect_call()}, *{levels!r})"
    sentence, figure = messages.describe_e_value(strength), plot_e_value(strength)
    view = question.build_view(title, sentence, figure, strength, code, levels=" to ".join(levels))
    widgets.render_result(view)
    render_note(messages.CURVE_NOTE)


def _render_equivalent_graphs(question: CausalQuestion, effect: CausalEffect, *levels: str) -> None:
    task = partial(over_equivalent_graphs, question.source, effect, levels[0], levels[1])
    if (result := question.run_task(title := "Equivalent graphs", levels, 50, task)) is None:
        return
    code = f"effect = {question.format_effect_call()}\n"
    code += f"result = bnapp.over_equivalent_graphs({question.source_expr}, effect, *{levels!r})"
    sentence = messages.describe_equivalent_graphs(result, effect.outcome)
    figure = plot_equivalent_graphs(result, effect.outcome)
    view = question.build_view(title, sentence, figure, result, code, levels=" to ".join(levels))
    widgets.render_result(view)
