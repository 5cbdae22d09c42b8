"""Content of the prediction screen: the prediction for the entered inputs, and its plot."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

from explainer.array_types import FloatArray
from explainer.data.cell_editing import format_cell_value
from explainer.dataset.features import find_predictors, list_input_columns
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.diagnostics.metrics import predict_targets
from explainer.document import Block, Equations, Paragraph, Plot, Role, Series, Style, format_text
from explainer.errors import InputError
from explainer.problem.options import parse_number
from explainer.reports.comparison.branch_summary import format_parameter_values
from explainer.reports.evaluation.prediction import build_prediction_blocks
from explainer.reports.figures.fit import choose_fit_kind, draw_fit
from explainer.reports.figures.plot_data import mask_undrawable
from explainer.reports.figures.scene import Fit, Scene
from explainer.text_format import format_truncated_list

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved eagerly
    from explainer.pipeline.solve import TrainingResult
    from explainer.prepared_problem import PreparedProblem

_FAILURE_WARNINGS = {
    "diverged": "This run diverged, so its predictions mean nothing. Press esc, then f to fix it.",
    "undefined": "This run reached an undefined cost, so its predictions mean nothing. Press esc, "
    "then f to fix it.",
}


class PredictionRequest(NamedTuple):
    """The inputs to predict for, with the parameters of `result` at `step`."""

    result: TrainingResult
    step: int
    input_texts: Mapping[str, str]  # keyed by column name


def get_default_inputs(prepared: PreparedProblem) -> dict[str, str]:
    """Return the text of the problem's first `predict` entry, or else of its first training row."""
    if prepared.table is None or prepared.train is None:
        return {}
    columns = {column.name: column for column in prepared.table.columns}
    row_index = int(prepared.train.row_numbers[0]) - 1
    cells = {
        name: columns[name].values[row_index]
        for name in list_input_columns(find_predictors(prepared.model))
    }
    if requested_inputs := prepared.problem.predict:
        cells = parse_prediction_inputs(prepared, requested_inputs[0]).cells
    return {name: format_cell_value(columns[name], value) for name, value in cells.items()}


def format_input_hint(prepared: PreparedProblem, column_name: str) -> str:
    """Return a description of the values that the column `column_name` accepts."""
    assert prepared.table is not None
    return (
        f"one of {format_truncated_list(levels, 6)}"
        if (levels := prepared.table[column_name].levels)
        else "a number"
    )


def build_prediction_view(
    request: PredictionRequest, style: Style
) -> tuple[list[Block], Plot | None]:
    """Return the blocks of the prediction, and a plot if one can show it."""
    prepared = request.result.prepared
    parameters = request.result.run.get_record(request.step).parameters
    inputs = _parse_inputs(prepared, request.input_texts)
    # The result comes first because the equations may overflow the screen.
    blocks = build_prediction_blocks(prepared, parameters, inputs, replace(style, detail="brief"))
    if warning := _FAILURE_WARNINGS.get(request.result.outcome):
        blocks.insert(0, Paragraph((warning,), "warning"))
    elif request.result.outcome != "converged":
        blocks.append(
            Paragraph(("The run has not converged, so this is not its best fit.",), "note")
        )
    if prepared.scaling.scalers:
        template = "The parameters, for the scaled inputs, are {values}."
    else:
        template = "The parameters are {values}."
    parameters_text = format_text(template, values=format_parameter_values(prepared, parameters))
    blocks.append(Paragraph(parameters_text, "note"))
    blocks += [
        block
        for block in build_prediction_blocks(prepared, parameters, inputs, style)
        if isinstance(block, Equations)
    ]
    if (point := _locate_prediction(prepared, parameters, inputs)) is None:
        return blocks, None
    plot = draw_fit(Scene([Fit(prepared, parameters)], [parameters]))
    x, y = map(mask_undrawable, point)
    prediction_series = Series("points", x, y, Role.OPTIMUM, "prediction", marker="star")
    fit_series = (series for series in plot.series if series.kind != "segments")
    return blocks, replace(plot, series=(*fit_series, prediction_series))


def _locate_prediction(
    prepared: PreparedProblem, parameters: FloatArray, inputs: dict[str, float | str]
) -> tuple[float, float] | None:
    """Return the prediction's coordinates on the fit plot, or None if that plot cannot show it."""
    numbers = [value for value in inputs.values() if isinstance(value, float)]
    if len(numbers) != len(inputs) or len(prepared.model.targets) != 1:
        return None
    if prepared.model.classes:
        return (numbers[0], numbers[1]) if choose_fit_kind(prepared) == "regions" else None
    if len(numbers) != 1:
        return None
    (y,) = predict_targets(prepared, parameters, inputs).values()
    return numbers[0], y


def _parse_inputs(
    prepared: PreparedProblem, input_texts: Mapping[str, str]
) -> dict[str, float | str]:
    categorical_names = (
        {column.name for column in prepared.table.columns if column.levels}
        if prepared.table
        else ()
    )
    if empty_names := [name for name, text in input_texts.items() if not text.strip()]:
        raise InputError(
            f"{empty_names[0]} must have a value: {format_input_hint(prepared, empty_names[0])}."
        )
    return {
        name: text if name in categorical_names else parse_number(name, text)
        for name, text in input_texts.items()
    }
