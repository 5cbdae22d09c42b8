"""Reports a run's outcome, cause and fix, and compares its result with the optimum."""

import math
import re
from typing import Literal

import numpy as np

from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.causes import find_ill_conditioning, find_ill_scaled_feature
from explainer.diagnostics.identifiability import build_optimum_notes
from explainer.diagnostics.outcome import RunAnalysis
from explainer.diagnostics.separability import is_xor
from explainer.document import (
    Block,
    DefinitionList,
    Inline,
    Paragraph,
    Role,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
    join_texts,
)
from explainer.pipeline.fix_search import VerifiedFix
from explainer.pipeline.solve import TrainingResult
from explainer.printing.number_format import make_number
from explainer.reports.derivation.model import format_feature
from explainer.reports.diagnosis.causes import describe_cause, explain_long_run
from explainer.reports.diagnosis.formatting import format_cost, format_estimate, format_options
from explainer.solvers.reference_solver import Optimum
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.structure import find_linear_form
from explainer.text_format import capitalize_first, format_count

_MAX_TABLE_ROWS, _MAX_ARRAY_TABLE_ROWS = 12, 20
_STAGE_LABELS = {"cost": "the cost", "gradient": "a partial derivative", "update": "the update"}


def build_outcome_blocks(result: TrainingResult, style: Style) -> list[Block]:
    """Return the blocks for the outcome, its cause, a verified fix and the comparison table."""
    blocks: list[Block] = [*_build_solved_blocks(result), _build_headline(result, style)]
    if result.outcome != "converged":
        entries = [("Why", describe_cause(result.analysis, result.diagnosis.cause))]
        if fix := result.diagnosis.verified_fix:
            entries.append(("Fix", _describe_fix(result, fix, style)))
        blocks.append(DefinitionList(tuple(entries)))
    elif explanation := explain_long_run(result.analysis):
        blocks.append(Paragraph(join_texts([Span("Why so many steps?", "strong"), explanation])))
    notes = build_optimum_notes(result.analysis)
    note_blocks = (
        Paragraph(_substitute_symbols(note, result.prepared.model), "note") for note in notes
    )
    return [*blocks, *_build_comparison_blocks(result, style), *note_blocks]


def _build_solved_blocks(result: TrainingResult) -> list[Block]:
    """Return a paragraph if a network has put every training row in the right class."""
    if not result.analysis.is_solved_by_network:
        return []
    template = (
        "the network has solved XOR. It puts all {row_count:,} rows in the right class, which no "
        "straight line can do."
        if is_xor(result.prepared)
        else "the network puts all {row_count:,} training rows in the right class."
    )
    sentence = template.format(row_count=result.prepared.objective.row_count)
    return [Paragraph(join_texts([Span("Solved:", "strong"), sentence]), "good")]


def _substitute_symbols(note: str, model: Model) -> Text:
    """Return `note` with parameter names such as theta1 replaced by their symbols (θ₁)."""
    variables = {
        variable.name: variable for variable in model.parameters if variable.style.subscript
    }
    return tuple(variables.get(token, token) for token in re.split(r"(\w+\d)\b", note) if token)


def _build_headline(result: TrainingResult, style: Style) -> Paragraph:
    """Return the outcome in one sentence, without running any trials."""
    outcome = result.outcome
    tone: Literal["plain", "good", "warning"] = "warning"
    if outcome in ("converged", "unfinished"):
        tone = "good" if outcome == "converged" else "plain"
    label = Span(outcome.replace("-", " ").capitalize() + ":", "strong")
    return Paragraph(join_texts([label, _summarize_outcome(result.analysis, style)]), tone)


def _summarize_outcome(analysis: RunAnalysis, style: Style) -> Text:
    if analysis.outcome == "undefined" or not math.isfinite(analysis.final_cost):
        assert analysis.violation is not None
        template = (
            "{stage} has no value at {step}."
            if analysis.outcome == "undefined"
            else "{stage} is too large to hold at {step}."
        )
        step = f"step {analysis.violation.step:,}" if analysis.violation.step else "the start"
        return format_text(template, stage=_STAGE_LABELS[analysis.violation.stage], step=step)
    minimum = ""
    match analysis.outcome:
        case "converged":
            assert analysis.criterion is not None
            optimum = analysis.criterion.optimum
            if optimum.is_local:
                minimum = "a local minimum"
            else:
                minimum = "the minimum" if optimum.is_unique else "a minimum"
            template = (
                "after {steps} the parameters are at {minimum}, where the cost is {cost}."
                if analysis.run.last_step
                else "from the start the parameters are at {minimum}, where the cost is {cost}."
            )
        case "diverged":
            return _describe_divergence(analysis, style)
        case "no-minimum":
            template = "the cost is {cost} after {steps}, and there is always a lower one."
        case "stuck" if analysis.resting_point == "unsolvable":
            template = "the updates have stopped at a cost of {cost}, though the gradient is not 0."
        case "stuck" if not analysis.optimality_gap > 0:
            template = "there is no gradient to follow, so the cost stays at {cost}."
        case "stuck":
            template = "there is no gradient to follow, but {cost} is not the least cost."
        case "bouncing":
            template = "after {steps} the parameters still jump to and fro, and get no closer."
        case "crawling":
            template = (
                "after {steps} the cost hardly changes, at {cost}, yet the parameters are still "
                "short of the minimum."
            )
        case _ if analysis.run.last_step == 0:
            template = "no update has been made, and the cost is {cost}."
        case _ if analysis.solver.is_skipped:
            template = "in {steps} the cost has gone from {initial} to {cost}."
        case _ if analysis.final_cost < analysis.initial_cost:
            template = "in {steps} the cost has fallen from {initial} to {cost}, with more to go."
        case _:
            template = "in {steps} the cost has gone from {initial} to {cost}, with more to go."
    return format_text(
        template,
        steps=format_count(analysis.run.last_step, "step"),
        initial=format_cost(analysis.initial_cost, style.digits),
        cost=format_cost(analysis.final_cost, style.digits),
        minimum=minimum,
    )


def _describe_divergence(analysis: RunAnalysis, style: Style) -> Text:
    costs, last_step = analysis.run.history.costs, analysis.run.last_step
    is_monotonic = last_step > 1 and (costs[1:] > costs[:-1]).all()
    if analysis.violation is not None:
        if not costs[-1] > costs[0]:
            template = "the cost overflows at step {step}."
        elif is_monotonic:
            template = "the cost has grown at every step, and overflows at step {step}."
        else:
            template = "the cost has grown, and overflows at step {step}."
        return format_text(template, step=f"{last_step + 1:,}")
    return format_text(
        "the cost has grown at every step, from {min_cost} to {cost} at step {step}."
        if is_monotonic
        else "the cost has grown, from {min_cost} to {cost} at step {step}.",
        min_cost=format_cost(costs.min(), style.digits),
        cost=format_cost(analysis.final_cost, style.digits),
        step=f"{last_step:,}",
    )


def _describe_fix(result: TrainingResult, fix: VerifiedFix[TrainingResult], style: Style) -> Text:
    fixed_result = fix.result
    if fixed_result.outcome == "converged":
        template = (
            "{advice}: {options}. Tried here, that converges in {steps}, at a cost of {cost}."
        )
    elif fixed_result.analysis.is_solved_by_network and not result.analysis.is_solved_by_network:
        template = (
            "{advice}: {options}. Tried here, that puts every row in the right class in {steps}, "
            "at a cost of {cost}."
        )
    else:
        template = (
            "{advice}: {options}. Tried here, that does not converge in {steps}, but it brings "
            "the cost down to {cost}."
        )
    text = format_text(
        template,
        advice=capitalize_first(_describe_changes(result, fixed_result)),
        options=format_options(fix.changes),
        steps=format_count(fixed_result.run.last_step, "step"),
        cost=format_cost(fixed_result.analysis.final_cost, style.digits),
    )
    return (
        text
        + _describe_smaller_rate(result, fixed_result)
        + _describe_penalty_scaling(result, fixed_result)
    )


def _describe_changes(result: TrainingResult, fixed_result: TrainingResult) -> str:
    """Return the most significant changes from `result` to `fixed_result`, as advice."""
    old_problem, new_problem = result.resolved_problem, fixed_result.resolved_problem
    old_config, new_config = result.run.config, fixed_result.run.config
    has_new_start = new_problem.start != old_problem.start or new_problem.seed != old_problem.seed
    is_warm_start = has_new_start and isinstance(new_problem.start, dict)
    optimizer = f"change the optimizer to {new_config.optimizer.name}"
    changes = [
        (new_problem.model != old_problem.model, "put the prediction through a sigmoid"),
        (new_problem.cost != old_problem.cost, "let the preset turn the labels into 0 and 1"),
        (new_problem.l2 != old_problem.l2, "put a penalty on large weights"),
        (new_problem.scale != old_problem.scale, "scale the inputs"),
        (new_problem.eps != old_problem.eps, "keep the update from dividing by 0"),
        (is_warm_start, "start near the optimum"),
        (has_new_start and not is_warm_start, "start somewhere else"),
        (new_problem.shuffle != old_problem.shuffle, "shuffle the rows"),
        (new_problem.batch != old_problem.batch, "use all the rows in each update"),
        (new_config.optimizer.name != old_config.optimizer.name, optimizer),
        (
            new_problem.multipliers not in (None, old_problem.multipliers),
            "give each parameter its own learning rate",
        ),
        (
            new_problem.optimizer == old_problem.optimizer and new_problem.beta != old_problem.beta,
            "keep more of the velocity",
        ),
        (new_config.decay > old_config.decay, "let the rate shrink"),
        (
            new_config.decay < old_config.decay,
            "shrink the rate less" if new_config.decay else "keep the rate steady",
        ),
    ]
    phrases = [text for is_changed, text in changes if is_changed]
    phrases = phrases[: 1 if new_problem.model != old_problem.model else 3 if is_warm_start else 2]
    if not phrases and new_config.line_search != old_config.line_search:
        if new_config.line_search:
            return "damp the updates"
        return "use a set rate in place of the line search"
    if not phrases and new_config.rate != old_config.rate:
        return "use a smaller rate" if new_config.rate < old_config.rate else "use a larger rate"
    return " and ".join(phrases) or "take more steps"


def _describe_penalty_scaling(result: TrainingResult, fixed_result: TrainingResult) -> Text:
    """Return a warning that scaling the inputs changes the optimum under a penalty, or ()."""
    prepared = result.prepared
    if not prepared.model.penalties:
        return ()
    if fixed_result.prepared.scaling.method != prepared.scaling.method:
        return (" The penalty then falls on the scaled weights, so the best fit is another one.",)
    curvature = find_ill_conditioning(result.analysis)
    if curvature is None or find_ill_scaled_feature(prepared, curvature) is None:
        return ()
    return (
        " Scaling the inputs is the usual cure, but the penalty would then fall on the scaled "
        "weights, and the best fit would be another one.",
    )


def _describe_smaller_rate(result: TrainingResult, fixed_result: TrainingResult) -> Text:
    """Return the step count that a smaller rate would need without rescaling, or ()."""
    analysis, curvature = result.analysis, result.analysis.initial_curvature
    is_rescaled = fixed_result.prepared.scaling.method != result.prepared.scaling.method
    is_exact = (
        result.is_quadratic
        and not analysis.is_batched
        and result.run.config.algorithm.traits.is_plain_descent
    )
    if not (is_rescaled and is_exact and curvature and result.outcome == "diverged"):
        return ()
    if math.isinf(step_count := curvature.estimate_step_count(curvature.max_stable_rate)):
        return ()
    return (f" A smaller rate alone would need about {format_estimate(step_count, 1)} steps.",)


def _build_comparison_blocks(result: TrainingResult, style: Style) -> list[Block]:
    """Return a table of the final parameters and cost beside the reference optimum."""
    prepared, analysis, optimum = result.prepared, result.analysis, result.optimum
    if result.outcome == "stuck" and not analysis.optimality_gap > 0:
        optimum = None  # the solver stopped on the same plateau
    columns = [
        (
            f"step {result.run.last_step:,}",
            analysis.final_parameters,
            analysis.final_cost,
            Role.PARAMETER,
        )
    ]
    if not math.isfinite(analysis.final_cost):
        columns = []
    if optimum is not None:
        label = "local minimum" if optimum.is_local else "optimum"
        columns.append((label, optimum.parameters, optimum.cost, Role.OPTIMUM))
    if not columns:
        return []
    originals = [to_original_units(prepared, parameters) for _, parameters, _, _ in columns]
    is_in_original_units = all(parameters is not None for parameters in originals)
    values = np.array(
        originals if is_in_original_units else [parameters for _, parameters, _, _ in columns]
    ).T
    roles = [role for *_, role in columns]
    feature_cells = _build_feature_cells(prepared.model)
    layout = prepared.model.layout
    indices: list[int | None] = list(range(layout.size))
    is_complete = style.detail == "full" and not analysis.solver.is_skipped
    if (
        layout.size > (_MAX_ARRAY_TABLE_ROWS if prepared.model.has_arrays else _MAX_TABLE_ROWS)
        and not is_complete
    ):
        indices[_MAX_TABLE_ROWS - 3 : -2] = [None]
    rows = [
        None
        if index is None
        else TableRow(
            (
                variable := layout.get_entry(index),
                *(
                    make_number(value, style.digits, cell_role)
                    for value, cell_role in zip(values[index], roles, strict=True)
                ),
                *feature_cells.get(variable, ()),
            )
        )
        for index in indices
    ]
    cost_row = TableRow(
        (
            COST,
            *(format_cost(cost, style.digits) for _, _, cost, _ in columns),
            *[""] * bool(feature_cells),
        )
    )
    header = (("",), *((label,) for label, *_ in columns), *[("weight of",)] * bool(feature_cells))
    return [
        TableBlock(header, tuple(rows), (cost_row,)),
        *_build_legend(result, optimum, is_in_original_units),
    ]


def _build_feature_cells(model: Model) -> dict[Variable, tuple[Inline]]:
    """Return the feature label of each weight, for a preset model with several features."""
    if not model.preset or len(model.inputs) < 2 or not (form := find_linear_form(model)):
        return {}
    labels = {x: format_feature(feature) for x, feature in model.inputs.items()}
    return {
        variable: (labels.get(x, "(the intercept)"),) for variable, x in form.coefficients.items()
    }


def _build_legend(
    result: TrainingResult, optimum: Optimum | None, is_in_original_units: bool
) -> list[Block]:
    sentences = []
    if result.prepared.scaling.scalers:
        sentences.append(
            "The parameters are in the file's units."
            if is_in_original_units
            else "The parameters are in scaled units."
        )
    if optimum is not None:
        sentences.append(
            "A separate solver found the local minimum; there may be a lower one elsewhere."
            if optimum.is_local
            else "A separate solver found the optimum, without gradient descent."
        )
    return [Paragraph((" ".join(sentences),), "note")] if sentences else []
