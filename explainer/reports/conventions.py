"""The report section that states the conventions on which textbooks differ."""

from collections.abc import Iterator

from explainer.document import (
    Block,
    DefinitionList,
    Paragraph,
    Span,
    Style,
    Text,
    format_text,
    join_texts,
)
from explainer.prepared_problem import PreparedProblem
from explainer.reports.formatting import format_cell
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.reports.step.forward_pass import is_written_for_all_rows
from explainer.symbolic.expressions import (
    iter_subexpressions,
    subtract,
)
from explainer.symbolic.model.definition import Model
from explainer.text_format import format_count, format_truncated_list
from explainer.training.config import TrainingConfig

_COST_DESCRIPTIONS = {
    "half-mse": "Half the mean squared error",
    "mse": "The mean squared error",
    "sse": "The sum of the squared errors",
    "half-sse": "Half the sum of the squared errors",
    "mae": "The mean absolute error",
    "sae": "The sum of the absolute errors",
    "rmse": "The root of the mean squared error",
    "huber": "The mean Huber loss",
    "log-loss": "The mean log-loss, with natural logarithms",
    "cross-entropy": "The mean cross-entropy, with natural logarithms",
    "hinge": "The mean hinge loss, with the labels −1 and 1",
    "poisson": "The mean Poisson loss, with natural logarithms",
}
_PENALTY_TEMPLATES = {
    "l2": "{cost}, plus a penalty on large weights with {strength} = {value}",
    "l1": "{cost}, plus a lasso penalty on the weights' absolute values with {strength} = {value}",
}
_INTRODUCTION = "Courses differ on these. If your numbers do not match, look here first."


def build_convention_blocks(prepared: PreparedProblem, config: TrainingConfig) -> list[Block]:
    """Return the conventions for the cost, error sign, scaling, update and step numbering."""
    return [Paragraph((_INTRODUCTION,)), DefinitionList(tuple(_iter_conventions(prepared, config)))]


def _format_option(key: str, value: str) -> Span:
    return Span(f"--{key} {value}", "code")


def _iter_conventions(
    prepared: PreparedProblem, config: TrainingConfig
) -> Iterator[tuple[str, Text]]:
    model = prepared.model
    if model.has_arrays:
        yield "Arrays", _describe_arrays(model)
    if model.classes:
        template = "In this order: {}. The target is 1 for the true class and 0 for the others."
        yield "Classes", format_text(template, format_truncated_list(model.classes, 10))
    if prepared.train is not None:
        yield "Cost", _describe_cost(model)
        yield from (("Error", description) for description in _iter_error_descriptions(model))
        template = "The inputs are scaled ({}), and the steps are in scaled units."
        scale_option = _format_option("scale", prepared.scaling.method)
        yield (
            "Scaling",
            format_text(template, scale_option)
            if prepared.scaling.scalers
            else format_text("None."),
        )
    yield "Update", _describe_update(config, len(prepared.train or ()))
    yield "Steps", format_text("Step 0 is the start, and step k is the state after k updates.")


def _describe_arrays(model: Model) -> Text:
    sentences = [
        "A vector is a column, indices count from 1, and a gradient has its parameter's shape."
    ]
    if is_written_for_all_rows(model):
        sentences.append("The formulas take all the data at once, one matrix row for each row.")
    elif model.targets:
        sentences.append("The formulas take one row of the data at a time.")
    return join_texts(sentences)


def _describe_cost(model: Model) -> Text:
    description = format_text("Given as a formula")
    if model.cost_preset in _COST_DESCRIPTIONS:
        description = format_text(
            "{name} ({option})",
            name=_COST_DESCRIPTIONS[model.cost_preset],
            option=_format_option("likelihood", model.likelihood)
            if model.likelihood
            else _format_option("cost", model.cost_preset),
        )
    for penalty in model.penalties:
        description = format_text(
            _PENALTY_TEMPLATES[penalty.key],
            cost=description,
            strength=penalty.strength,
            value=format_cell(model.fixed[penalty.strength], Style()),
        )
    return format_text("{cost}.", cost=description)


def _iter_error_descriptions(model: Model) -> Iterator[Text]:
    yhat, y = model.compared_pairs[0]
    subexpressions = set(iter_subexpressions(model.loss))
    if subtract(yhat, y) in subexpressions or model.cost_preset:
        yield format_text(
            "Predicted minus actual: {}.", subtract(strip_row_index(yhat), strip_row_index(y))
        )
    elif subtract(y, yhat) in subexpressions:
        yield format_text(
            "Actual minus predicted: {}.", subtract(strip_row_index(y), strip_row_index(yhat))
        )


def _describe_update(config: TrainingConfig, row_count: int) -> Text:
    method = format_text(config.algorithm.traits.title)
    if config.optimizer.option_value:
        method = format_text(
            "{name} ({detail})",
            name=method,
            detail=_format_option("optimizer", config.optimizer.option_value),
        )
    if config.line_search:
        method = format_text(
            "{method}, with a line search ({option})",
            method=method,
            option=_format_option("rate", config.line_search),
        )
    if not row_count:
        return format_text("{}.", method)
    if config.batch is None or config.batch >= row_count:
        return format_text("{}, on all the training rows at once.", method)
    if config.shuffle:
        template = "{method}, on {rows} at a time, shuffled for each epoch."
    else:
        template = "{method}, on {rows} at a time, in the table's order."
    batching = format_text(template, method=method, rows=format_count(config.batch, "row"))
    update_count = -(-row_count // config.batch)
    return join_texts(
        [batching, f"An epoch, one pass over the rows, takes {update_count:,} updates."]
    )
