"""The report section that computes a prediction for new inputs, line by line."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import find_feature_columns
from explainer.dataset.prediction_inputs import PredictionInputs, parse_prediction_inputs
from explainer.diagnostics.metrics import get_binary_classes
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    Style,
    format_text,
)
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.printing.number_format import format_number
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.reports.formatting import MAX_COLUMN_COUNT, format_cell
from explainer.symbolic.expressions import (
    Variable,
    remove_prime,
    remove_row_index,
    remove_row_indices,
)
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import has_softmax_output, run_forward_pass
from explainer.text_format import format_list, format_truncated_list
lazy from explainer.reports.evaluation.array_lines import iter_array_model_lines

_MAX_LINE_COUNT = 24
_MAX_LISTED_CLASSES = 5
_CONCLUSION_TEMPLATES = {
    "undefined": "The model has no finite prediction: its formula is undefined here, or overflows.",
    "classes": "The model answers {predicted_class}. The {outputs} are {values}.",
    "regression": "The model predicts {values}.",
    "probability": "The model gives {positive_class} a probability of {value}, so it answers "
    "{predicted_class}.",
    "score": "The model gives {value}, which is nearest to {predicted_class}.",
}
_BRIEF_TEMPLATES = {
    "undefined": "{context}, the model has no finite prediction: its formula is undefined here, "
    "or overflows.",
    "classes": "{context}, the model answers {predicted_class}. The {outputs} are {values}.",
    "regression": "{context}, the model predicts {values}.",
    "probability": "{context}, the model gives {positive_class} a probability of {value}, so it "
    "answers {predicted_class}.",
    "score": "{context}, the model gives {value}, which is nearest to {predicted_class}.",
}


def build_prediction_blocks(
    prepared: PreparedProblem,
    parameters: FloatArray,
    inputs: Mapping[str, float | str],
    style: Style,
) -> list[Block]:
    """Return the blocks that compute the prediction for `inputs` at `parameters`."""
    model, new_inputs = prepared.model, parse_prediction_inputs(prepared, inputs)
    row: Mapping[Variable, Any] = new_inputs.dataset.values
    if not model.has_arrays:
        row = {x: float(column[0]) for x, column in row.items()}
    values = run_forward_pass(model, parameters, row)
    assignments = [
        f"{name} = {_format_input_value(prepared, name, value, style)}"
        for name, value in new_inputs.cells.items()
    ]
    context = (
        format_text("For {}", format_truncated_list(assignments, MAX_COLUMN_COUNT))
        if assignments
        else ("For any row",)
    )
    kind, fields = _describe_prediction(prepared, values, style)
    is_short = len(new_inputs.dataset.values) + len(model.definitions) <= _MAX_LINE_COUNT
    if style.detail == "brief" or not is_short:
        return [
            Paragraph(format_text(_BRIEF_TEMPLATES[kind], context=context, **fields)),
            *_build_extrapolation_note(prepared, new_inputs, style),
        ]
    lines = (
        *_iter_input_lines(prepared, new_inputs, style),
        *(iter_array_model_lines if model.has_arrays else _iter_model_lines)(model, values, style),
    )
    return [
        Paragraph(format_text("{}:", context)),
        Equations(lines),
        Paragraph(format_text(_CONCLUSION_TEMPLATES[kind], **fields)),
        *_build_extrapolation_note(prepared, new_inputs, style),
    ]


def _format_input_value(prepared: PreparedProblem, column: str, value: float, style: Style) -> str:
    assert prepared.table is not None
    levels = prepared.table[column].levels
    return levels[int(value)] if levels else format_inline(format_cell(value, style, Role.INPUT))


def _iter_input_lines(
    prepared: PreparedProblem, new_inputs: PredictionInputs, style: Style
) -> Iterator[EquationLine]:
    for x, raw_values in new_inputs.dataset.raw_values.items():
        feature, raw_value = prepared.model.inputs[x], float(raw_values[0])
        if feature.level is not None:
            explanation = format_text("1 where {}, and otherwise 0.", feature.label)
            yield EquationLine(
                remove_prime(x), (format_cell(raw_value, style, x.role),), explanation
            )
        elif not isinstance(feature.formula, Variable):
            cells = {
                variable: new_inputs.cells[variable.name]
                for variable in find_feature_columns(feature)
            }
            equation = substitute_values(
                feature.formula, cells, style, DisplayValue(raw_value, x.role)
            )
            yield equation.to_line(remove_prime(x), remove_row_indices(feature.formula))
        if x.name in prepared.scaling.scalers:
            scaled = build_scaled_input(prepared, x, style)
            scaled_value = DisplayValue(float(new_inputs.dataset.values[x][0]), x.role)
            equation = substitute_values(
                scaled.formula, {**scaled.values, scaled.raw: raw_value}, style, scaled_value
            )
            is_first = x.name == next(iter(prepared.scaling.scalers))
            explanation = ("Scale it just as the training rows were scaled.",) * is_first
            yield equation.to_line(remove_row_index(x), scaled.formula, explanation)


def _iter_model_lines(
    model: Model, values: dict[Variable, float], style: Style
) -> Iterator[EquationLine]:
    for variable, formula in model.definitions.items():
        equation = substitute_values(
            formula, values, style, DisplayValue(float(values[variable]), variable.role)
        )
        yield equation.to_line(remove_row_index(variable), remove_row_indices(formula))


def _describe_prediction(
    prepared: PreparedProblem, values: dict[Variable, float], style: Style
) -> tuple[str, dict[str, str]]:
    """Return the key of the template that states the prediction, and the template's fields."""
    model, classes = prepared.model, get_binary_classes(prepared)
    if model.classes:
        return _describe_class_prediction(model, np.ravel(values[model.predictions[0]]), style)
    predicted_values = {
        column: float(np.ravel(values[variable])[0])
        for column, variable in zip(model.targets.values(), model.predictions, strict=True)
    }
    if not all(map(math.isfinite, predicted_values.values())):
        return "undefined", {}
    assignments = [
        f"{column} = {format_number(value, style.digits)}"
        for column, value in predicted_values.items()
    ]
    if classes is None:
        return "regression", {"values": format_truncated_list(assignments)}
    ((column, value),) = predicted_values.items()
    is_probability = is_call(model.definitions[model.predictions[0]], "sigmoid")
    return "probability" if is_probability else "score", {
        "value": format_number(value, style.digits),
        "positive_class": f"{column} = {classes.labels[1]}",
        "predicted_class": f"{column} = {classes.labels[value >= classes.threshold]}",
    }


def _describe_class_prediction(
    model: Model, outputs: FloatArray, style: Style
) -> tuple[str, dict[str, str]]:
    """Return the same as `_describe_prediction`, for one output per class."""
    if not np.isfinite(outputs).all():
        return "undefined", {}
    ranking = np.argsort(-outputs, kind="stable")
    items = [
        f"{model.classes[index]} {format_number(float(outputs[index]), style.digits)}"
        for index in ranking[:_MAX_LISTED_CLASSES]
    ]
    (column,) = model.targets.values()
    return "classes", {
        "predicted_class": f"{column} = {model.classes[ranking[0]]}",
        "outputs": "probabilities" if has_softmax_output(model) else "outputs",
        "values": format_list(items, len(outputs) - len(items)),
    }


def _build_extrapolation_note(
    prepared: PreparedProblem, new_inputs: PredictionInputs, style: Style
) -> list[Block]:
    """Return a note on the first input outside its training range, or no blocks."""
    assert prepared.train is not None
    for x, raw_values in new_inputs.dataset.raw_values.items():
        low, high = prepared.train.raw_values[x].min(), prepared.train.raw_values[x].max()
        if not low <= raw_values[0] <= high:
            text = format_text(
                "In the training rows, {feature} runs only from {low} to {high}. A prediction "
                "outside that range is less sure.",
                feature=prepared.model.inputs[x].label,
                low=format_cell(low, style, x.role),
                high=format_cell(high, style, x.role),
            )
            return [Paragraph(text, "note")]
    return []
