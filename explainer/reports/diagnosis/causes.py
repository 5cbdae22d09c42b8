"""Describes the cause of a run's outcome, with the values of its problem."""

import math
from collections.abc import Callable

import numpy as np

from explainer.diagnostics import causes
from explainer.diagnostics.outcome import RunAnalysis
from explainer.document import Text, format_text, join_texts
from explainer.numeric.curvature import Curvature
from explainer.printing.number_format import format_number, make_number
from explainer.reports.diagnosis.cost_surface_causes import COST_SURFACE_DESCRIBERS
from explainer.reports.diagnosis.formatting import (
    format_cost,
    format_estimate,
    format_rate,
    format_rate_limit,
)
from explainer.reports.diagnosis.newton_causes import NEWTON_DESCRIBERS
from explainer.solvers.reference_solver import NoOptimum
from explainer.text_format import format_count
from explainer.training.optimizers import RATE

_LONG_RUN_STEPS = 100_000
_DOMAIN_RULES = {
    "log": "a logarithm needs a number above 0",
    "root": "a square root needs a number that is not negative",
    "division": "nothing can be divided by 0",
    "power": "this power of it is not a real number",
}
# Keyed by whether an ill-scaled input is the reason, and whether the stability limit is exact.
_OVERSHOOT_TEMPLATES = {
    (False, False): "An update jumps across the valley and lands {comparison}.",
    (False, True): "Each update jumps across the valley and lands {comparison}.",
    (True, False): "{reason}, so an update jumps across the valley and lands {comparison}.",
    (True, True): "{reason}, so each update jumps across the valley and lands {comparison}.",
}


def describe_cause(analysis: RunAnalysis, cause: causes.Cause) -> Text:
    """Return the explanation of `cause` for the run of `analysis`."""
    return _DESCRIBERS[cause](analysis)


def _format_rate_equation(analysis: RunAnalysis) -> Text:
    run = analysis.run
    learning_rate = (
        run.get_learning_rate(run.last_step) if run.config.line_search else run.config.rate
    )
    return format_text("{symbol} = {value}", symbol=RATE, value=format_rate(learning_rate))


def _describe_violation(analysis: RunAnalysis) -> Text:
    violation = analysis.violation
    assert violation is not None
    if violation.stage == "update":
        return ("The optimizer's own formula divides 0 by 0, or takes a root of less than 0.",)
    if violation.formula is None or violation.operand is None:
        return ("A value is larger than a computer can hold.",)
    if violation.operation == "overflow":
        reason = format_text("that is more than a computer can hold")
    else:
        operand: Text = (violation.operand,)
        if (definition := analysis.prepared.model.definitions.get(violation.operand)) is not None:
            operand = format_text("{symbol} = {formula}", symbol=operand, formula=definition)
        reason = format_text(
            "{operand} is {value}, and {rule}",
            operand=operand,
            value=make_number(violation.operand_value),
            rule=_DOMAIN_RULES[violation.operation],
        )
    text = format_text(
        "The {stage} needs {formula}, but {reason}."
        if violation.row_number is None
        else "In row {row}, the {stage} needs {formula}, but {reason}.",
        row=f"{violation.row_number or 0:,}",
        stage=violation.stage,
        formula=violation.formula,
        reason=reason,
    )
    note = f" The same goes for {format_count(violation.row_count - 1, 'more row')}."
    return (*text, note) if violation.row_count > 1 else text


def _describe_bad_row(analysis: RunAnalysis) -> Text:
    advice = " No parameters can change that: leave out such rows, or change the formula."
    return (*_describe_violation(analysis), advice)


def _describe_bad_start(analysis: RunAnalysis) -> Text:
    return (
        *_describe_violation(analysis),
        " No update has been made, so the rate is not to blame.",
    )


def _describe_left_domain(analysis: RunAnalysis) -> Text:
    if analysis.violation is not None and analysis.violation.stage == "update":
        return _describe_violation(analysis)
    text = _describe_violation(analysis) + format_text(
        " An update with {} carried the parameters there.", _format_rate_equation(analysis)
    )
    if isinstance(analysis.reference, NoOptimum) and analysis.reference.reason in (
        "edge",
        "unbounded",
    ):
        return (
            *text,
            " The cost falls all the way to that edge, so a smaller rate only delays it.",
        )
    return text


def _describe_invalid_probabilities(analysis: RunAnalysis) -> Text:
    explanation = (
        _describe_violation(analysis)
        if analysis.violation
        else ("Nothing in this model bounds its predictions.",)
    )
    return (*explanation, " Log-loss needs every prediction to lie between 0 and 1.")


def _describe_excessive_rate(analysis: RunAnalysis) -> Text:
    config, curvature, limit = analysis.run.config, analysis.initial_curvature, analysis.rate_limit
    rate = _format_rate_equation(analysis)
    comparison = "higher" if analysis.outcome == "diverged" else "no lower"
    if curvature is None or limit is None or config.rate < limit * (1 - 1e-9):
        template = (
            "{rate} is too large for single batches: an update jumps across the valley and lands "
            "{comparison}."
            if analysis.is_batched
            else "{rate} is too large where the run has got to: an update jumps across the valley "
            "and lands {comparison}."
        )
        return format_text(template, rate=rate, comparison=comparison)
    feature_text = (
        _describe_ill_scaled_feature(analysis, curvature)
        if causes.find_ill_conditioning(analysis)
        else ()
    )
    template = _OVERSHOOT_TEMPLATES[bool(feature_text), analysis.is_limit_exact]
    excess = (
        _describe_excess(rate, config.rate / limit)
        if analysis.is_limit_exact
        else format_text("{rate} is too large.", rate=rate)
    )
    mechanism = format_text(template, reason=feature_text, comparison=comparison)
    rule = format_text(_select_limit_template(analysis), rate=RATE, limit=format_rate_limit(limit))
    return join_texts([excess, mechanism, rule])


def _describe_excess(rate: Text, ratio: float) -> Text:
    """Return a sentence on how far `rate`, which is `ratio` times the exact limit, exceeds it."""
    if ratio < 1 + 1e-9:
        return format_text("{rate} is exactly at the limit.", rate=rate)
    if ratio < 2:
        percentage = format_estimate(100 * (ratio - 1))
        return format_text("{rate} is {percentage}% too large.", rate=rate, percentage=percentage)
    factor = format_estimate(ratio, 3)
    return format_text("{rate} is {factor} times too large.", rate=rate, factor=factor)


def _select_limit_template(analysis: RunAnalysis) -> str:
    """Return the strongest statement of the stability limit that is true of the run."""
    if not analysis.solver.structure.is_quadratic:
        return (
            "A local estimate at the start suggests {rate} < {limit}, but the curvature changes as "
            "the parameters move, so the true limit may be higher or lower."
        )
    if analysis.is_batched:
        return "Even on all the rows at once, a steady rate settles only for {rate} < {limit}."
    if analysis.run.config.decay:
        return "The updates overshoot until the decay brings the rate to {rate} < {limit}."
    return "Descent settles only for {rate} < {limit}."


def _describe_ill_scaled_feature(analysis: RunAnalysis, curvature: Curvature) -> Text:
    """Return a clause on the input that causes the ill-conditioning, or () if none does."""
    if (feature := causes.find_ill_scaled_feature(analysis.prepared, curvature)) is None:
        return ()
    extreme = max(feature.minimum, feature.maximum, key=abs)
    if abs(extreme) > 1:
        template = (
            "The values of {label} reach {extreme}, which makes the cost very steep along "
            "{parameter}"
        )
        index = curvature.steepest_parameter_index
    else:
        template = (
            "The values of {label} reach only {extreme}, which makes the cost very flat along "
            "{parameter}"
        )
        index = curvature.flattest_parameter_index
    parameter = analysis.prepared.model.layout.get_entry(index)
    return format_text(
        template, label=feature.label, extreme=format_number(extreme), parameter=parameter
    )


def _describe_condition_number(curvature: Curvature) -> str:
    ratio = format_estimate(curvature.condition_number)
    return f"The cost is a long, narrow valley: it bends {ratio} times as sharply across as along."


def explain_long_run(analysis: RunAnalysis) -> Text:
    """Return why a converged run was very long, or () if no cause accounts for its step count."""
    config, step_count = analysis.run.config, analysis.run.last_step
    if step_count <= _LONG_RUN_STEPS:
        return ()
    ill_conditioning = causes.find_ill_conditioning(analysis)
    if (
        ill_conditioning
        and ill_conditioning.estimate_step_count(ill_conditioning.max_stable_rate) > step_count / 20
    ):
        return format_text(
            "{condition} Steps must be short so as not to climb its steep sides, and so the way "
            "along its floor, mostly in {parameter}, is slow.",
            condition=_describe_condition_number(ill_conditioning),
            parameter=analysis.prepared.model.layout.get_entry(
                ill_conditioning.flattest_parameter_index
            ),
        )
    curvature = ill_conditioning or analysis.initial_curvature
    is_plain_descent = config.algorithm.traits.is_plain_descent and not config.decay
    if (
        is_plain_descent
        and curvature
        and step_count / 20 < curvature.estimate_step_count(config.rate) < 20 * step_count
    ):
        return format_text(
            "At {} each update covers only a tiny part of the way.", _format_rate_equation(analysis)
        )
    return ()


def _describe_ill_conditioning(analysis: RunAnalysis) -> Text:
    if analysis.outcome in ("diverged", "bouncing"):
        return _describe_excessive_rate(analysis)
    curvature, config = causes.find_ill_conditioning(analysis), analysis.run.config
    assert curvature is not None
    text = format_text(_describe_condition_number(curvature))
    if feature_text := _describe_ill_scaled_feature(analysis, curvature):
        text += (" ", *feature_text, ".")
    if (
        config.algorithm.traits.is_plain_descent
        and not config.decay
        and config.rate < curvature.max_stable_rate
    ):
        text += format_text(
            " The steep sides hold the rate down, and at {rate} the way along the floor, mostly in "
            "{parameter}, takes about {step_count} steps.",
            rate=_format_rate_equation(analysis),
            parameter=analysis.prepared.model.layout.get_entry(curvature.flattest_parameter_index),
            step_count=format_estimate(curvature.estimate_step_count(config.rate), 1),
        )
    if analysis.run.stop_reason == "tolerance":
        text += (" ", *_describe_tolerance_stop(analysis))
    return text


def _describe_ascent(analysis: RunAnalysis) -> Text:
    return (
        "The update moves with the gradient, which leads uphill. Descent subtracts the gradient.",
    )


def _describe_remaining_gap(analysis: RunAnalysis) -> Text:
    if analysis.criterion is None:
        return ()
    if analysis.optimality_gap <= 1e-4 * abs(analysis.final_cost):
        error = format_estimate(100 * analysis.criterion.compute_error(analysis.final_parameters))
        return (f" The cost is all but the least, yet a parameter is still {error}% out.",)
    return format_text(
        " The cost is still {} above the minimum.", format_cost(analysis.optimality_gap)
    )


def _describe_small_rate(analysis: RunAnalysis) -> Text:
    forecast = " The cost no longer falls by anything that can be measured."
    if math.isfinite(analysis.remaining_steps):
        step_count = format_estimate(analysis.remaining_steps, 1)
        forecast = f" At this pace the rest would take {step_count} steps or more."
    text = format_text("At {} the updates are tiny.", _format_rate_equation(analysis))
    return (*text, *_describe_remaining_gap(analysis), forecast)


def _describe_excessive_decay(analysis: RunAnalysis) -> Text:
    learning_rate = make_number(
        analysis.run.config.compute_learning_rate(analysis.run.last_step), 3
    )
    return format_text(
        "The rate has shrunk from {initial} to {final} too soon.",
        initial=_format_rate_equation(analysis),
        final=learning_rate,
    ) + _describe_remaining_gap(analysis)


def _describe_tolerance_stop(analysis: RunAnalysis) -> Text:
    return format_text(
        "The last update changed the cost by less than the tolerance, {}. That shows that the "
        "steps are small, not that the minimum is near.",
        format_rate(analysis.run.config.tolerance or 0),
    ) + _describe_remaining_gap(analysis)


def _describe_early_stop(analysis: RunAnalysis) -> Text:
    sentences = {
        "stopped": "The run was stopped.",
        "until": "The run ended when the cost had stopped falling.",
    }
    sentence = sentences.get(analysis.run.stop_reason, "The run ran out of steps.")
    text = (sentence, *_describe_remaining_gap(analysis))
    if (
        analysis.is_unstable
        and analysis.is_limit_exact
        and analysis.rate_limit
        and not analysis.solver.is_skipped
        and _has_unstable_component(analysis)
    ):
        limit = format_rate_limit(analysis.rate_limit)
        text += format_text(
            " More steps would diverge: descent settles only for {rate} < {limit}.",
            rate=RATE,
            limit=limit,
        )
    return text


def _has_unstable_component(analysis: RunAnalysis) -> bool:
    """Return whether the gradient has a component along the direction of largest curvature."""
    objective = analysis.prepared.objective
    eigenvalues, eigenvectors = np.linalg.eigh(objective.compute_hessian(analysis.final_parameters))
    steepest = eigenvectors[:, eigenvalues > eigenvalues[-1] * (1 - 1e-9)]
    return bool((objective.compute_gradient(analysis.final_parameters) @ steepest).any())


def _describe_degenerate_minimum(analysis: RunAnalysis) -> Text:
    return (
        "The cost is far flatter around this minimum than a bowl is, so the gradient, and each "
        "update with it, dies away long before the parameters arrive.",
        *_describe_remaining_gap(analysis),
    )


def _describe_short_batch(analysis: RunAnalysis) -> Text:
    row_count, batch_size = analysis.prepared.objective.row_count, analysis.run.config.batch or 1
    last_batch = format_count(row_count % batch_size, "row")
    return (
        f"Batches of {batch_size:,} leave {last_batch} of the {row_count:,} for the last "
        "update of each epoch. A row in that batch counts for more than the others, so the run "
        "settles beside the minimum.",
        *_describe_remaining_gap(analysis),
    )


def _make_oscillation_describer(reason: str) -> Callable[[RunAnalysis], Text]:
    def describe_oscillation(analysis: RunAnalysis) -> Text:
        text = format_text(
            "{reason}, so at {rate} the updates never get small.",
            reason=reason,
            rate=_format_rate_equation(analysis),
        )
        if analysis.trend.late_range > 1e-9 * abs(analysis.final_cost):
            text += format_text(
                " The cost wanders over a range of {}.", format_cost(analysis.trend.late_range, 3)
            )
        return text

    return describe_oscillation


_DESCRIBERS: dict[causes.Cause, Callable[[RunAnalysis], Text]] = {
    "none": lambda analysis: (),
    "bad-row": _describe_bad_row,
    "bad-start": _describe_bad_start,
    "not-probabilities": _describe_invalid_probabilities,
    "left-domain": _describe_left_domain,
    "too-fast": _describe_excessive_rate,
    "uphill": _describe_ascent,
    "ill-conditioned": _describe_ill_conditioning,
    "too-slow": _describe_small_rate,
    "decayed": _describe_excessive_decay,
    "tolerance": _describe_tolerance_stop,
    "too-few-steps": _describe_early_stop,
    "flat-bottom": _describe_degenerate_minimum,
    "short-batch": _describe_short_batch,
    "nonsmooth": _make_oscillation_describer(
        "This cost has sharp corners, where the gradient does not die away"
    ),
    "batches": _make_oscillation_describer("Each batch pulls its own way, even at the minimum"),
    "constant-step-size": _make_oscillation_describer(
        "This optimizer divides the gradient by its own recent size"
    ),
    **COST_SURFACE_DESCRIBERS,
    **NEWTON_DESCRIBERS,
}
