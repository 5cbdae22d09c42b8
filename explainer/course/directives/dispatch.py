"""Resolves a `Show:` directive, and selects the builder of its blocks."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace

from explainer.course.directives.graphs import build_graph_blocks, build_network_blocks
from explainer.course.directives.plots import (
    build_cost_history_plot,
    build_cost_map_plot,
    build_cost_slice_plot,
    build_labeled_fit_plot,
    build_model_curves_plot,
    build_scatter_plots,
    build_show_fit_plot,
    build_tangent_plot,
)
from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.directives.tables import (
    build_data_table,
    build_file_listing,
    build_step_table,
)
from explainer.course.lesson import ShowDirective
from explainer.course.value_resolution import ValueResolver
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Plot,
    Style,
)
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.problem.options import TABLE_KEYS
from explainer.reports import evaluation, preprocessing
from explainer.reports.derivation.cost import build_cost_lines
from explainer.reports.derivation.likelihood import build_likelihood_lines
from explainer.reports.derivation.matrix_form import build_matrix_form_blocks
from explainer.reports.derivation.model import build_model_blocks
from explainer.reports.derivation.partial_derivatives import (
    build_derivation_blocks,
    build_step_lines,
)
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from explainer.reports.figures.distribution import build_distribution_plot
from explainer.reports.figures.update_path import build_parabola_plot, build_search_plot
from explainer.reports.likelihood import (
    build_likelihood_blocks,
    build_likelihood_table,
    make_likelihood_formatter,
)
from explainer.reports.step.array_lines import build_quantity_lines
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.error_table import build_error_table, build_guess_table
from explainer.reports.step.phases import PHASES, build_phase, get_phase_names
from explainer.reports.step.quantity_lookup import get_quantity_evaluator
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.symbolic.model.parameter_lookup import resolve_parameter_names
lazy from explainer.pipeline.second_order import SecondOrderAnalysis
lazy from explainer.pipeline.sweep import run_sweep
lazy from explainer.problem.variation import parse_variation
lazy from explainer.reports.comparison.sweep import build_sweep_blocks
lazy from explainer.reports.second_order.report import get_second_order_builders

PANES = ("working", "errors", "fit", "cost", "map", "slope")
INTERACTIVE_KINDS = ("sliders", "walk")


def build_show_blocks(show: ResolvedShow) -> list[Block]:
    """Return the blocks of `show`, which are static even for an interactive kind."""
    if show.kind in _KINDS_REQUIRING_DATA and show.main_result.prepared.train is None:
        raise InputError(f"An objective has no rows, so it has no {show.kind} to show.")
    return list(_BLOCK_BUILDERS[show.kind](show))


def resolve_show(show: ShowDirective, resolver: ValueResolver, style: Style) -> ResolvedShow:
    """Return `show` with its problems trained and its step resolved to an integer."""
    if show.kind not in _BLOCK_BUILDERS:
        advice = NameIndex(_BLOCK_BUILDERS).format_advice(
            show.kind, "choices", len(_BLOCK_BUILDERS)
        )
        raise InputError(f"There is no {show.kind} to show. {advice}")
    is_log_cost = (show.kind, show.arguments) == ("cost", ("log",))
    if show.arguments and show.kind not in _KINDS_WITH_ARGUMENTS and not is_log_cost:
        raise InputError(
            f"Unknown argument {show.arguments[0]}. Write: Show: {show.kind} of PROBLEM at step 3"
        )
    names = show.problem_names or (resolver.problem_name,)
    results = tuple(map(resolver.get_result, names))
    last_step = max(result.run.last_step for result in results)
    is_last_step = show.step == "last" or (show.step is None and show.kind == "cost")
    if (step := last_step if is_last_step else int(show.step or 0)) > last_step:
        raise InputError(f"There is no step {step}: the run has steps 0 to {last_step}.")
    labels = tuple(name.replace("-", " ") for name in names)
    return ResolvedShow(show.kind, show.arguments, results, labels, step, style)


def _build_derivation(show: ResolvedShow) -> Iterable[Block]:
    """Yield the whole derivation, or the lines for each parameter in `show.arguments`."""
    prepared = show.main_result.prepared
    if not show.arguments:
        yield from build_derivation_blocks(prepared.model, prepared.derivation, show.style)
    for parameter in resolve_parameter_names(prepared.model.parameters, show.arguments, "This"):
        derivation = prepared.derivation.get_partial(parameter)
        yield Equations(build_step_lines(derivation.steps, derivation.derivative))


def _build_likelihood_figure(show: ResolvedShow) -> Iterable[Block]:
    """Return lines of the derivation, its `numbers` or `table`, or the distribution plot."""
    prepared = show.main_result.prepared
    if not prepared.model.likelihood:
        raise InputError(f'Show: {show.kind} needs a distribution. Add: likelihood = "normal"')
    if show.kind == "distribution":
        return [build_distribution_plot(prepared, show.parameters)]
    formatter = make_likelihood_formatter(prepared, show.parameters, show.style)
    lines = tuple(build_likelihood_lines(prepared.model))
    match show.arguments:
        case ():
            return [Equations(lines)]
        case ("numbers",):
            return build_likelihood_blocks(formatter)
        case ("table",):
            return [build_likelihood_table(formatter)]
        case numbers if all(number in map(str, range(1, len(lines) + 1)) for number in numbers):
            return [Equations(tuple(lines[int(number) - 1] for number in numbers))]
    raise InputError(
        f"After Show: likelihood, write numbers, table, or line numbers from 1 to {len(lines)}."
    )


def _build_matrix_form(show: ResolvedShow) -> Iterable[Block]:
    """Return the matrix form of a scalar model's gradient."""
    prepared = show.main_result.prepared
    if prepared.model.has_arrays:
        raise InputError("This model is in matrix form already. Use: Show: derivation")
    group = prepared.derivation.generic_group
    if not (blocks := build_matrix_form_blocks(prepared.model, group) if group else []):
        raise InputError("Only a weighted sum of several features has a matrix form.")
    return _remove_headings(blocks)


def _build_quantity_equations(show: ResolvedShow) -> Iterable[Block]:
    """Yield the substituted equation of each quantity in `show.arguments`."""
    if not show.arguments:
        raise InputError("Show: working needs quantities, as in: Show: working cost@0, theta1@1")
    lines: list[EquationLine] = []
    for text in show.arguments:
        quantity = parse_quantity(show.main_result.prepared, text, show.main_result.run.last_step)
        evaluator = get_quantity_evaluator(show.main_result, quantity, show.style)
        lines += build_quantity_lines(EquationFormatter(evaluator, show.style), quantity)
    yield Equations(tuple(lines))


def _build_phase_blocks(show: ResolvedShow) -> Iterable[Block]:
    if show.kind not in get_phase_names(show.main_result):
        raise InputError("An objective predicts nothing. Show measure, slopes or adjust.")
    return build_phase(show.main_result, show.step, show.kind, show.style).blocks


def _build_prediction_blocks(show: ResolvedShow) -> Iterable[Block]:
    prepared = show.main_result.prepared
    if not prepared.problem.predict:
        raise InputError("There is nothing to predict for. Add: predict = [{ size = 1100 }]")
    return _remove_headings(
        evaluation.build_prediction_blocks(
            prepared, show.parameters, prepared.problem.predict[0], show.style
        )
    )


def _build_static_walkthrough(show: ResolvedShow) -> Iterable[Block]:
    """Yield the blocks of each of `show.panes` at the last step."""
    if unknown_panes := [pane for pane in show.panes if pane not in PANES]:
        raise InputError(f"There is no pane {unknown_panes[0]}. Choose from {', '.join(PANES)}.")
    final_show = replace(
        show, arguments=(), step=max(result.run.last_step for result in show.results)
    )
    for pane in show.panes:
        if pane == "working":
            last_step = show.main_result.run.last_step
            yield from build_show_blocks(replace(final_show, kind="steps", step=last_step))
        elif pane == "cost":
            yield from build_show_blocks(replace(final_show, kind=pane, arguments=show.arguments))
        else:
            yield from build_show_blocks(replace(final_show, kind=pane))


def _require_plot(plot: Plot | None, setting: str) -> list[Plot]:
    if plot is None:
        raise InputError(
            f"This figure needs {setting}, and a step at which the cost still changes."
        )
    return [plot]


def _build_hessian(show: ResolvedShow) -> Iterable[Block]:
    """Yield the parts of the second-order report that `show.arguments` name, or all of them."""
    analysis = SecondOrderAnalysis.from_prepared(show.main_result.prepared)
    builders = get_second_order_builders(analysis, show.style)
    for part in show.arguments or builders:
        if part not in builders:
            raise InputError(f"There is no part {part}. Choose from {', '.join(builders)}.")
        yield from list(builders[part]())[1:]  # without the section's heading


def _build_sweep(show: ResolvedShow) -> Iterable[Block]:
    prepared = show.main_result.prepared
    match = re.fullmatch(r"(.+?)(?: with ([0-9]{1,9}) folds)?", ",".join(show.arguments))
    if match is None or (variation := parse_variation(match[1])).key in TABLE_KEYS:
        raise InputError("Show: sweep needs a setting, as in: Show: sweep l2=0, 1, 10 with 5 folds")
    fold_count = int(match[2]) if match[2] else None
    sweep = run_sweep(prepared.problem, variation, fold_count, prepared.table)
    return build_sweep_blocks(sweep, show.style)


def _remove_headings(blocks: Iterable[Block]) -> list[Block]:
    return [block for block in blocks if not isinstance(block, Heading)]


_BLOCK_BUILDERS: dict[str, Callable[[ResolvedShow], Iterable[Block]]] = {
    "table": build_data_table,
    "file": build_file_listing,
    "notes": lambda s: [Paragraph((note,), "note") for note in s.main_result.prepared.data_notes],
    "scatter": build_scatter_plots,
    "fit": build_labeled_fit_plot,
    "lines": build_model_curves_plot,
    "cost": build_cost_history_plot,
    "map": build_cost_map_plot,
    "slope": build_tangent_plot,
    "valley": build_cost_slice_plot,
    "parabola": lambda s: _require_plot(
        build_parabola_plot(s.main_result, s.step), "optimizer = newton"
    ),
    "line-search": lambda s: _require_plot(
        build_search_plot(s.main_result, s.step), "rate = backtracking or exact"
    ),
    "model": lambda s: build_model_blocks(s.main_result.prepared.model),
    "cost-formula": lambda s: [Equations(tuple(build_cost_lines(s.main_result.prepared.model)))],
    **dict.fromkeys(("likelihood", "distribution"), _build_likelihood_figure),
    "derivation": _build_derivation,
    "matrix": _build_matrix_form,
    "errors": lambda s: [build_guess_table(s.main_result.prepared, s.parameters, s.style)],
    "sums": lambda s: [build_error_table(s.main_result, s.step, s.style)],
    "working": _build_quantity_equations,
    **dict.fromkeys(PHASES, _build_phase_blocks),
    "graph": lambda s: build_graph_blocks(s.main_result, s.step, s.arguments, s.style),
    "network": lambda s: build_network_blocks(s.main_result, s.step, s.arguments, s.style),
    "steps": build_step_table,
    "scaling": lambda s: _remove_headings(
        preprocessing.build_scaling_blocks(s.main_result.prepared, s.style)
    ),
    "prediction": _build_prediction_blocks,
    "scores": lambda s: _remove_headings(
        evaluation.build_metrics_blocks(s.main_result.prepared, s.parameters, s.style)
    ),
    "verdict": lambda s: build_outcome_blocks(s.main_result, s.style),
    "hessian": _build_hessian,
    "sweep": _build_sweep,
    "sliders": lambda s: [build_show_fit_plot(s)],
    "walk": _build_static_walkthrough,
}
_KINDS_WITH_ARGUMENTS = (
    "fit",
    "graph",
    "network",
    "hessian",
    "sweep",
    "likelihood",
    "table",
    "scatter",
    "slope",
    "valley",
    "derivation",
    "working",
    "walk",
)
_KINDS_REQUIRING_DATA = ("table", "file", "scatter", "errors", "sums", "scores", "prediction")
