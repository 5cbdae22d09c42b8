"""The order, values, choices and help text of the edit form's fields."""

from typing import Any

import numpy as np

from explainer.errors import FormulaError, InputError
from explainer.pipeline.branching import freeze_scaling, to_parameter_dict
from explainer.printing.number_format import format_number
from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import (
    FIELDS,
    TABLE_KEYS,
    describe_key,
    format_option_value,
    strip_option_dashes,
)
from explainer.symbolic.model.cost_presets import get_default_cost
from explainer.symbolic.parsing.lexer import tokenize_statements
from explainer.symbolic.shapes import format_shape
from explainer.text_format import format_truncated_list
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.prepared_problem import PreparedProblem

COMMON_KEYS = (
    "rate",
    "start",
    "cost",
    "optimizer",
    "batch",
    "scale",
    "model",
    "objective",
    "steps",
)
_TRAILING_KEYS = ("title", "show", "notation")
_KEYS_REQUIRING_DATA = (
    *("model", "target", "features", "cost", "likelihood", "l2", "l1", "scale"),
    *("batch", "shuffle", "epochs", "test", "predict", "notation"),
)
_FORMULA_KEYS = ("model", "objective", "cost", "optimizer")
_PREDICTION_SEPARATOR = " | "
_MAX_LISTED_PARAMETERS, _MAX_LISTED_ENTRIES = 6, 16  # of the value that `start` suggests
_EXAMPLES = {
    "start": "With these, the run starts afresh.",
    "cost": "For example, mean((yhat - y)^4).",
    "optimizer": "For example, theta = theta - rate*sign(g).",
    "features": "For example, x, x^2.",
    "predict": "Put | between two predictions.",
}


def list_editable_keys(result: TrainingResult) -> list[str]:
    """Return the keys that apply to `result`, common ones first, excluding read options."""
    inapplicable_keys = _KEYS_REQUIRING_DATA if result.prepared.train is None else ("objective",)
    sorted_keys = sorted(FIELDS, key=_TRAILING_KEYS.__contains__)
    array_keys = ["shapes"] * result.prepared.model.has_arrays
    return [
        key
        for key in dict.fromkeys([*COMMON_KEYS, *array_keys, *sorted_keys])
        if key not in (*inapplicable_keys, *TABLE_KEYS)
    ]


def format_field_value(result: TrainingResult, key: str) -> str:
    """Return the value of `key` on one line. `start` is empty, to use the origin step."""
    value = getattr(freeze_scaling(result.prepared), key)
    text = "" if value is None or key == "start" else format_option_value(value)
    if key in _FORMULA_KEYS and "\n" in text:
        table = result.prepared.table
        lines = tokenize_statements(
            text, [column.name for column in table.columns] if table else ()
        )
        text = "; ".join(text[line[0].start_pos : line[-1].end_pos] for line in lines)
    return text.replace("\n", _PREDICTION_SEPARATOR if key == "predict" else " ")


def normalize_field_value(key: str, text: str) -> Any:
    """Return `text` as an option value for `key`, or None, which resets it, if empty."""
    return (text.replace("|", "\n") if key == "predict" else text).strip() or None


def format_placeholder(result: TrainingResult, key: str) -> str:
    """Return a description of the default that applies while the field `key` is empty."""
    prepared = result.prepared
    match key:
        case "model":
            return prepared.model.preset or ("softmax" if prepared.model.classes else "linear")
        case "cost":
            if prepared.problem.likelihood:
                return "from the likelihood"
            return get_default_cost(prepared.model.preset)
        case "start":
            return "the parameters of that step"
        case "target":
            return ", ".join(prepared.model.targets.values())
        case "features":
            return ", ".join(feature.label for feature in prepared.model.inputs.values())
        case "shapes":
            return "from the data and the start"
        case "batch":
            return "all the rows"
        case "steps":
            return "until it converges"
    return "" if (default := FIELDS[key].default) in (None, ()) else format_option_value(default)


def list_choices(result: TrainingResult, key: str) -> list[str]:
    """Return the suggested values for the field `key`."""
    if key == "rate":
        learning_rate = result.run.get_record(0).learning_rate or result.run.config.rate
        numbers = (
            format_option_value(float(f"{learning_rate * factor:.3g}"))
            for factor in (0.1, 0.3, 3, 10)
        )
        automatic, *line_searches = OPTION_TYPES[key].keywords
        return [automatic, *numbers, *line_searches]
    if key == "start":
        return ["zeros", "random", *_list_start_choices(result.prepared)]
    if key == "batch":
        return [
            str(size) for size in (1, 2, 8, 32, 256) if size < result.prepared.objective.row_count
        ]
    return ["true", "false"] if key == "shuffle" else list(OPTION_TYPES[key].keywords)


def _list_start_choices(prepared: PreparedProblem) -> list[str]:
    """Return the rounded initial parameters as an option value, or [] if there are too many."""
    layout = prepared.model.layout
    if len(layout.slices) > _MAX_LISTED_PARAMETERS or layout.size > _MAX_LISTED_ENTRIES:
        return []
    rounded = np.array([float(f"{value:.5g}") for value in prepared.initial_parameters])
    return [format_option_value(to_parameter_dict(prepared, rounded))]


def format_field_help(result: TrainingResult, key: str) -> str:
    """Return the help text for the field `key`."""
    sentences = [describe_key(key), _EXAMPLES.get(key, "")]
    if key == "rate":
        sentences.append(f"This run's is {format_option_value(result.resolved_problem.rate)}.")
        if result.is_quadratic and result.stable_rate:
            sentences.append(f"Plain descent settles below {format_number(result.stable_rate, 4)}.")
    if key in ("start", "fixed") and result.prepared.model.has_arrays:
        sentences.append("A vector is [1,2], and a matrix is [[1,2],[3,4]].")
    if key in ("start", "shapes") and result.prepared.model.has_arrays:
        shapes = [
            f"{parameter.name}: {format_shape(parameter.shape)}"
            for parameter in result.prepared.model.parameters
        ]
        sentences.append(f"The shapes are {format_truncated_list(shapes, 6)}.")
    if key == "start" and result.prepared.scaling.scalers:
        sentences.append("The values are for the scaled inputs.")
    return " ".join(filter(None, sentences))


def format_field_error(error: InputError) -> str:
    """Return the message of `error` with field names for options and no position marker."""
    return strip_option_dashes(error.reason if isinstance(error, FormulaError) else str(error))
