"""Describes causes in the cost surface: no minimum, or a stationary point that is not one."""

from collections.abc import Callable

import numpy as np

from explainer.diagnostics import causes
from explainer.diagnostics.outcome import RunAnalysis
from explainer.diagnostics.separability import find_absent_classes, find_class_separation
from explainer.document import Inline, Text, format_inline_list, format_text
from explainer.printing.number_format import make_number
from explainer.reports.diagnosis.formatting import format_cost
from explainer.solvers.reference_solver import NoOptimum
from explainer.symbolic.model.layout import make_entry_variable
from explainer.text_format import format_truncated_list

_MAX_DIRECTION_CANDIDATES = 20
_NO_FIX_NOTE = "No rate or number of steps can reach a bottom that is not there."


def _describe_invalid_label(analysis: RunAnalysis) -> Text:
    invalid_label = causes.find_invalid_label(analysis.prepared)
    assert invalid_label is not None
    column, row, label = invalid_label
    return format_text(
        "Log-loss is made for labels of 0 and 1, but {column} is {label} in row {row}. With such a "
        "label the cost can fall below 0, and keep falling.",
        column=column,
        label=make_number(label),
        row=f"{row:,}",
    )


def _describe_separable_classes(analysis: RunAnalysis) -> Text:
    if analysis.is_solved_by_network:
        return (
            "It is the network that separates the classes: its hidden layer turns the inputs into "
            "new ones, which its last layer can divide. Larger weights keep that boundary and make "
            "the predictions surer, so the cost always falls a little further.",
        )
    if analysis.prepared.model.classes:
        return _describe_class_separation(analysis)
    template = (
        "The classes are separable: a boundary puts all {row_count:,} rows on the right side."
        if analysis.has_zero_infimum
        else "The classes are separable: a boundary puts some of the rows on the right side, and "
        "none on the wrong side."
    )
    return (
        template.format(row_count=analysis.prepared.objective.row_count),
        " Larger weights keep that boundary and make the predictions surer, so the cost always "
        "falls a little further and the weights grow for ever.",
    )


def _describe_class_separation(analysis: RunAnalysis) -> Text:
    """Return which classes of a one-hot target the reference solver's last point separates."""
    separation = find_class_separation(analysis.prepared, analysis.reference.parameters)
    consequence = (
        " Larger weights keep those boundaries and make the predictions surer, so the cost always "
        "falls a little further and the weights grow for ever."
    )
    if not separation.confused_pairs:
        row_count = analysis.prepared.objective.row_count
        return (
            f"The classes are separable: all {row_count:,} rows can be put on the right side.",
            consequence,
        )
    if labels := separation.separated_classes:
        template = (
            "The class {labels} is separable: a boundary divides it from each other class."
            if len(labels) == 1
            else "The classes {labels} are separable: boundaries divide them from all the others."
        )
    else:
        template = "Some classes are separable: a boundary divides {labels}."
        labels = [f"{first} from {second}" for first, second in separation.separated_pairs]
    confusions = [f"{first} with {second}" for first, second in separation.confused_pairs]
    return (
        template.format(labels=format_truncated_list(labels, 4)),
        consequence,
        *format_text(
            " Even the best fit confuses {confusions}, so the cost stays above {infimum}.",
            confusions=format_truncated_list(confusions, 4),
            infimum=_format_infimum(analysis),
        ),
    )


def _describe_absent_classes(analysis: RunAnalysis) -> Text:
    labels = format_truncated_list(find_absent_classes(analysis.prepared), 4)
    return (
        f"No training row has the label {labels}, so a lower probability for it is always better "
        "and its score falls for ever. The model needs rows of every class to learn from."
        if len(find_absent_classes(analysis.prepared)) == 1
        else f"No training row has the labels {labels}, so lower probabilities for them are always "
        "better and their scores fall for ever. The model needs rows of every class to learn from.",
    )


def _describe_single_class(analysis: RunAnalysis) -> Text:
    return (
        "Every training row has the same label, so a surer prediction of it is always better and "
        "the weights grow for ever. The model needs rows of both classes to learn from.",
    )


def _describe_descent_direction(analysis: RunAnalysis) -> Text:
    """Return a phrase for the parameter that the fall in cost depends on, and its direction."""
    initial, final = analysis.prepared.initial_parameters, analysis.reference.parameters
    displacement = final - initial
    candidates = np.argsort(-abs(displacement), kind="stable")[:_MAX_DIRECTION_CANDIDATES]
    # The longest move may not be the cause, so undo each move and compare the costs.
    is_undone = np.arange(len(final)) == candidates[:, None]
    costs = analysis.prepared.objective.compute_costs(np.where(is_undone, initial, final))
    with np.errstate(all="ignore"):
        increases = np.nan_to_num(costs - analysis.prepared.objective.compute_cost(final))
    index = int(candidates[np.argmax(increases >= increases.max() / 2)])
    template = "as {} grows" if displacement[index] > 0 else "as {} falls"
    return format_text(template, analysis.prepared.model.layout.get_entry(index))


def _describe_unbounded_cost(analysis: RunAnalysis) -> Text:
    text = format_text(
        "The cost has no floor: it falls without limit {direction}. {note}",
        direction=_describe_descent_direction(analysis),
        note=_NO_FIX_NOTE,
    )
    final_norm, initial_norm = (
        abs(analysis.run.get_record(step).gradient).max() for step in (analysis.run.last_step, 0)
    )
    stationary_note = (
        " The run itself has come to a level spot, with a gradient near 0 but no minimum."
    )
    return (*text, stationary_note) if final_norm <= 1e-2 * initial_norm else text


def _format_infimum(analysis: RunAnalysis) -> Inline:
    infimum = analysis.reference.cost
    return format_cost(infimum if abs(infimum) > 1e-14 * abs(analysis.final_cost) else 0)


def _describe_unattained_infimum(analysis: RunAnalysis) -> Text:
    return format_text(
        "The cost sinks towards {infimum} {direction}, but never gets there. {note}",
        infimum=_format_infimum(analysis),
        direction=_describe_descent_direction(analysis),
        note=_NO_FIX_NOTE,
    )


def _describe_domain_boundary(analysis: RunAnalysis) -> Text:
    return format_text(
        "The cost falls {}, right up to where it stops being defined, so there is no "
        "level bottom for descent to settle in.",
        _describe_descent_direction(analysis),
    )


def _describe_lower_cost(analysis: RunAnalysis) -> Text:
    if not analysis.optimality_gap > 0:
        return ()
    if isinstance(analysis.reference, NoOptimum) and analysis.reference.reason == "unbounded":
        return ()
    return format_text(" Elsewhere the cost comes down to {}.", _format_infimum(analysis))


def _describe_symmetry(analysis: RunAnalysis) -> Text:
    if symmetric_parameters := causes.find_symmetric_parameters(analysis):
        return format_text(
            "The start is symmetric: {parameters} begin equal and get the same gradient, so they "
            "stay equal, and their parts of the model can never learn different things.",
            parameters=format_inline_list(list(symmetric_parameters)),
        ) + _describe_lower_cost(analysis)
    frozen: list[Inline] = []
    for parameter, value in analysis.prepared.model.layout.unflatten(
        analysis.final_parameters
    ).items():
        if not np.any(value):
            frozen.append(parameter)
        elif parameter.shape:
            frozen += [
                make_entry_variable(parameter, tuple(index)) for index in np.argwhere(value == 0)
            ]
    if len(frozen) > 4:
        frozen[3:] = [f"{len(frozen) - 3:,} more"]
    template = (
        "Every parameter starts at 0. The partial derivatives for {} are each multiplied by "
        "something that is 0 there, so they never move, and nothing breaks the symmetry."
        if len(frozen) > 1
        else "Every parameter starts at 0. The partial derivative for {} is multiplied by "
        "something that is 0 there, so it never moves, and nothing breaks the symmetry."
    )
    return format_text(template, format_inline_list(frozen)) + _describe_lower_cost(analysis)


def _describe_dead_relus(analysis: RunAnalysis) -> Text:
    max_inputs = causes.find_dead_relu_inputs(analysis)
    template = (
        "A relu is dead: its input is at most {maximum} on every row."
        if len(max_inputs) == 1
        else "{count} relus are dead: their input is at most {maximum} on every row."
    )
    return (
        *format_text(template, count=str(len(max_inputs)), maximum=make_number(max_inputs[-1], 3)),
        " There a relu is flat, so no gradient reaches the weights that feed it.",
        *_describe_lower_cost(analysis),
    )


def _describe_piecewise_constant(analysis: RunAnalysis) -> Text:
    return (
        "The parameters act only through sign or step, which are flat on both sides of their jump. "
        "So the gradient is 0 everywhere, and no rate or start can help. Put tanh or sigmoid in "
        "their place. For the perceptron rule, with labels 1 and −1, leave the function out and "
        "use the cost sum(max(0, -y*yhat)).",
    )


def _make_stationary_describer(description: str) -> Callable[[RunAnalysis], Text]:
    return lambda analysis: (description, *_describe_lower_cost(analysis))


COST_SURFACE_DESCRIBERS: dict[causes.Cause, Callable[[RunAnalysis], Text]] = {
    "labels": _describe_invalid_label,
    "one-class": _describe_single_class,
    "absent-class": _describe_absent_classes,
    "separable": _describe_separable_classes,
    "unbounded": _describe_unbounded_cost,
    "infimum-not-attained": _describe_unattained_infimum,
    "edge": _describe_domain_boundary,
    "staircase": _describe_piecewise_constant,
    "symmetry": _describe_symmetry,
    "dead": _describe_dead_relus,
    "kink": _make_stationary_describer(
        "The parameters are at a corner or on a flat stretch of the cost, where the gradient used "
        "is 0."
    ),
    "peak": _make_stationary_describer(
        "The parameters are on a peak: it is level there, but every direction leads down."
    ),
    "saddle": _make_stationary_describer(
        "The parameters are on a saddle: it is level there, but the cost falls away to one side."
    ),
    "plateau": _make_stationary_describer(
        "The parameters are on a plateau, where a small change makes next to no difference to the "
        "cost."
    ),
}
