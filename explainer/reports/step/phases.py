"""The report of one step, in four phases: predict, measure, gradient and adjust."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Style,
    format_text,
)
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.quantities.rational_evaluator import get_inexact_reason, get_step_evaluator
from explainer.reports.figures.update_path import build_update_plots
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.error_table import build_table
from explainer.reports.step.forward_pass import (
    build_cost_blocks,
    build_parameters_paragraph,
    build_prediction_blocks,
)
from explainer.reports.step.gradient import build_gradient_blocks
from explainer.reports.step.parameter_update import build_update_blocks, build_update_effect_blocks
from explainer.training.algorithms.newton import find_newton_system
lazy from explainer.pipeline.solve import TrainingResult

PHASES = ("predict", "measure", "slopes", "adjust")
PHASE_TITLES = {
    "predict": "Predict",
    "measure": "Measure the cost",
    "slopes": "Find the gradient",
    "adjust": "Adjust the parameters",
}
_MAX_LISTED_PREDICTIONS = 20


class Phase(NamedTuple):
    """The blocks of one phase of a step."""

    name: str
    blocks: tuple[Block, ...]


def get_phase_names(result: TrainingResult) -> tuple[str, ...]:
    """Return the phases of each step; there is no predict phase without a dataset."""
    return PHASES if result.prepared.model.targets else PHASES[1:]


def build_phase(
    result: TrainingResult,
    step: int,
    name: str,
    style: Style,
    include_table: bool = False,
    row: int | None = None,
) -> Phase:
    """Return the phase `name` of `step`.

    `include_table` adds the error table to the measure phase. `row` is the training row to show in
    detail.
    """
    formatter = EquationFormatter(get_step_evaluator(result, step, style), style, row=row)
    if name == "slopes":  # the earlier phases show the parts of the model and of the cost
        formatter.shown_parts.update(formatter.evaluator.list_forward_parts())
    blocks = list(_build_phase_blocks(formatter, name, include_table))
    if name == get_phase_names(result)[0]:
        blocks.insert(0, build_parameters_paragraph(formatter))
        if reason := get_inexact_reason(result, step, style):
            blocks.insert(
                0, Paragraph(format_text("This step is in decimals: {}.", reason), "note")
            )
    if name == "adjust":
        if step == result.run.last_step and result.run.stop_reason != "not-finite":
            blocks.insert(0, Paragraph((_describe_final_step(result, formatter),), "note"))
        blocks += build_update_effect_blocks(result, formatter)
        if style.detail != "brief" and step < result.run.last_step:
            for plot, caption in build_update_plots(result, step):
                blocks += [
                    Heading((plot.title,), 2),
                    replace(plot, title=""),
                    Paragraph(caption, "note"),
                ]
    return Phase(name, tuple(blocks))


def _describe_final_step(result: TrainingResult, formatter: EquationFormatter) -> str:
    evaluator = formatter.evaluator
    is_at_kink = (
        evaluator.model.is_nonsmooth
        and result.run.stop_reason == "until"
        and not (evaluator.is_converged or evaluator.registry.is_batched)
        and result.run.get_record(result.run.last_step).gradient.any()
        and result.outcome == "converged"
    )
    note = "The run ends here, so this update is not made."
    kink_note = "The minimum lies on a corner of the cost, where the gradient need not be 0."
    return f"{note} {kink_note}" if is_at_kink else note


def build_phases(result: TrainingResult, step: int, style: Style) -> list[Phase]:
    """Return all phases of `step`, including the error table."""
    return [
        build_phase(result, step, name, style, include_table=True)
        for name in get_phase_names(result)
    ]


def _build_phase_blocks(
    formatter: EquationFormatter, name: str, include_table: bool
) -> Iterator[Block]:
    if name == "measure":
        has_table = include_table and formatter.evaluator.row_sums.count_rows() > 1
        return build_cost_blocks(formatter, build_table(formatter) if has_table else None)
    return {
        "predict": build_prediction_blocks,
        "slopes": build_gradient_blocks,
        "adjust": build_update_blocks,
    }[name](formatter)


def serialize_step(result: TrainingResult, step: int, style: Style | None = None) -> dict[str, Any]:
    """Return the JSON object of `step`; `arithmetic` has the equations shown in `style`."""
    style = style or Style()
    evaluator = get_step_evaluator(result, step, style)
    record, layout = evaluator.record, result.prepared.objective.layout
    assert record is not None
    formatter = EquationFormatter(evaluator, style)
    blocks = (*_build_phase_blocks(formatter, name, False) for name in get_phase_names(result))
    lines: list[EquationLine] = [*block.lines for block in blocks if isinstance(block, Equations)]
    system = find_newton_system(record.stages)
    return {
        "step": step,
        "parameters": layout.to_dict(record.parameters),
        "cost": record.cost,
        "gradient": layout.to_dict(record.gradient),
        "rate": record.learning_rate,
        **({"hessian": system.hessian.tolist(), "damping": system.damping} if system else {}),
        "predictions": list_predictions(formatter),
        "arithmetic": serialize_arithmetic(lines),
    }


def list_predictions(formatter: EquationFormatter) -> list[Any]:
    """Return the predictions for the first rows, each a dict by column for several targets."""
    row_sums, outputs = formatter.evaluator.row_sums, formatter.evaluator.registry.predictions
    rows = row_sums.get_row_numbers()[:_MAX_LISTED_PREDICTIONS].tolist()
    columns = [row_sums.evaluate_rows(variable, rows).tolist() for variable in outputs.values()]
    row_predictions = zip(*columns, strict=True)
    return [
        dict(zip(outputs, row, strict=True)) if len(row) > 1 else row[0] for row in row_predictions
    ]
