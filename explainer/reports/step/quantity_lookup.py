"""Looks up the value, symbol, formula and label of a quantity in a run."""

from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import Style, Text, format_text
from explainer.errors import InputError
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import NODE_KINDS, QuantityId, get_quantity_registry
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.reports.step.finite_difference import (
    FINITE_DIFFERENCE_KINDS,
    build_difference_symbols,
    compute_finite_difference,
)
from explainer.reports.step.quantity_parser import (
    STEP_INDEPENDENT_KINDS,
    needs_row,
)
lazy from explainer.pipeline.solve import TrainingResult


def get_quantity_evaluator(
    result: TrainingResult, quantity: QuantityId, style: Style
) -> StepEvaluator:
    """Return the evaluator of `quantity`: the previous step's for a value that an update sets.

    Raises InputError if `quantity` names no step, or one that the run does not have.
    """
    step, last_step = quantity.step, result.run.last_step
    if step is None and quantity.kind not in STEP_INDEPENDENT_KINDS:
        raise InputError(f"{quantity} changes from step to step. Name one, as in {quantity}@0.")
    step = step or 0
    source_step = max(step - 1, 0) if quantity.kind in ("parameter", "state") else step
    if source_step > last_step:
        raise InputError(
            f"There is no step {step} for {quantity}: the run has steps 0 to {last_step}."
        )
    evaluator = get_step_evaluator(result, source_step, style)
    is_initial_state = quantity.kind == "state" and step == 0
    if (
        is_initial_state
        and evaluator.slots[quantity.slot][0] not in evaluator.config.optimizer.state
    ):
        raise InputError(f"{quantity.slot} is first set by the first update: ask for it @1.")
    return evaluator


def get_quantity_value(result: TrainingResult, quantity: QuantityId) -> Any:
    """Return the value of `quantity`: a float, which may be nan or inf, or an array."""
    evaluator = get_quantity_evaluator(result, quantity, Style())
    if quantity.kind not in FINITE_DIFFERENCE_KINDS:
        value = evaluator.get_value(quantity)
        return np.array(value, float) if np.ndim(value) else float(value)
    check = compute_finite_difference(evaluator, quantity.name)
    return (check.derivative, *check)[FINITE_DIFFERENCE_KINDS.index(quantity.kind)]


def _fill_default_step_and_row(
    result: TrainingResult, quantity: QuantityId
) -> tuple[StepEvaluator, QuantityId]:
    """Return an evaluator, and `quantity` with the first step and row where it names none."""
    train = result.prepared.train
    if quantity.step is None:
        quantity = quantity._replace(step=int(quantity.kind in ("parameter", "state")))
    if quantity.row is None and train and needs_row(result.prepared, quantity):
        quantity = quantity._replace(row=int(train.row_numbers[0]))
    return get_quantity_evaluator(result, quantity, Style()), quantity


def get_quantity_symbol(result: TrainingResult, quantity: QuantityId) -> Expr:
    """Return the symbol of `quantity`, such as ∂J/∂θ₁."""
    evaluator, quantity = _fill_default_step_and_row(result, quantity)
    if quantity.kind not in FINITE_DIFFERENCE_KINDS:
        return strip_row_index(evaluator.get_symbol(quantity))
    symbols = build_difference_symbols(
        evaluator.model, evaluator.registry.parameters[quantity.name]
    )
    return symbols[FINITE_DIFFERENCE_KINDS.index(quantity.kind)]


def get_quantity_formula(result: TrainingResult, quantity: QuantityId) -> Expr | None:
    """Return the formula that defines `quantity`, or None if it is an input of the run."""
    evaluator, quantity = _fill_default_step_and_row(result, quantity)
    if quantity.kind in NODE_KINDS:
        values, move = evaluator.evaluate_node(quantity)
        return values.formulas[move]
    if quantity.kind in ("cost", "gradient") and not evaluator.registry.split_entry(quantity)[1]:
        return evaluator.registry.formulas[evaluator.registry.get_owner(quantity)]
    definition = evaluator.get_definition(quantity)
    return definition and definition.display_formula


def format_quantity_label(result: TrainingResult, quantity: QuantityId) -> Text:
    """Return the label of `quantity`, such as "the error in row 2 at step 0"."""
    kind, name, row, step, _ = quantity
    symbol = get_quantity_symbol(result, quantity._replace(row=None) if kind == "sum" else quantity)
    registry = get_quantity_registry(result.prepared)
    array, index = registry.split_entry(quantity)
    is_parameter = array.name in registry.parameters
    parameter = registry.parameters[name] if is_parameter else name
    name = array.name
    model, scaled_inputs = result.prepared.model, result.prepared.scaling.scalers
    columns = {x.name: feature.label for x, feature in model.inputs.items()}
    column = (columns | {y.name: text for y, text in model.targets.items()}).get(name) or name
    is_array_parameter = is_parameter and not index and bool(registry.parameters[name].shape)
    templates = {
        "cost": "the cost",
        "likelihood": "the likelihood {symbol}",
        "log-likelihood": "the log-likelihood",
        "gradient": "the gradient {symbol}"
        if is_array_parameter
        else "the partial derivative {symbol}",
        "node-gradient": "the gradient {symbol}",
        "adjoint": "the partial derivative {symbol}",
        "prediction": "the prediction of {name}" if name else "the prediction",
        "error": "the error of {name}" if name else "the error",
        "hessian": "the second derivative {symbol}" if index else "the Hessian",
        "direction": "Newton's move {symbol} for {parameter}",
        "shrinkage": "the shrinkage {symbol} for {parameter}",
        "sum": "the sum {symbol}",
        "state": "{symbol} for {parameter}",
        "learning-rate": "the learning rate",
        "update": "the number of the next update",
        "rows": "the number of training rows",
        "batch-rows": "the number of rows in the batch",
        "data": "the scaled {column}" if name in scaled_inputs else "{column}",
        "unscaled": "{column}",
        "shift": "the shift that scales {column}",
        "spread": "the spread that scales {column}",
        "nudge": "the derivative for {parameter}, measured by a nudge",
        "nudge-size": "the nudge to {parameter}",
    }
    label = format_text(
        templates.get(kind, "{symbol}"),
        symbol=symbol,
        name=name,
        parameter=parameter,
        column=column,
    )
    if index and kind in ("prediction", "error", "data") and model.classes:
        label = format_text("{} for {}", label, model.classes[index[0]])
    if row is not None:
        template = "{label} from row {row} on" if kind == "sum" else "{label} in row {row}"
        label = format_text(template, label=label, row=str(row))
    if step is None:
        return label
    template = "{label} at step {step}"
    if kind in ("parameter", "state"):
        template = "{label} after step {step}" if step else "{label} at the start"
    return format_text(template, label=label, step=str(step))
