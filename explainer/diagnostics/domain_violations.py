"""Locates the row and the operation at which a formula becomes non-finite."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from sympy import Expr, Pow

from explainer.array_types import FloatArray
from explainer.prepared_problem import PreparedProblem
from explainer.symbolic.array_kernels import align_operands
from explainer.symbolic.arrays import get_shape, is_array_call, make_array_call
from explainer.symbolic.evaluation import Bindings, evaluate_expression
from explainer.symbolic.expressions import Frac
from explainer.symbolic.functions import is_call
from explainer.symbolic.shapes import ROW_AXIS
from explainer.training.history import TrainingRun

Operation = Literal["log", "root", "division", "power", "overflow"]


@dataclass(frozen=True, eq=False)
class DomainViolation:
    """The operation that made the cost, the gradient or the update non-finite."""

    operation: Operation
    step: int  # the step of `parameters`
    parameters: FloatArray
    stage: Literal["cost", "gradient", "update"]
    formula: Expr | None = None  # the innermost non-finite subexpression
    operand: Expr | None = None  # the argument outside the domain of `operation`
    operand_value: float = 0.0
    row_number: int | None = None  # the table row number of the first affected row
    row_count: int = 0  # the number of affected rows


def find_domain_violation(prepared: PreparedProblem, run: TrainingRun) -> DomainViolation:
    """Return the violation that ended `run` with a non-finite value."""
    record, model, derivation = run.get_record(run.last_step), prepared.model, prepared.derivation
    cost_formulas = [*model.definitions.values(), model.cost]
    gradient_formulas = [*derivation.definitions.values(), *derivation.gradient.values()]
    if not np.isfinite(record.cost):
        return _locate_violation(prepared, cost_formulas, record.step, record.parameters, "cost")
    if not np.isfinite(record.gradient).all():
        return _locate_violation(
            prepared, cost_formulas + gradient_formulas, record.step, record.parameters, "gradient"
        )
    if np.isnan(record.next_parameters).any() and np.abs(record.gradient).max() < 1e150:
        return DomainViolation("division", record.step, record.parameters, "update")
    return _locate_violation(
        prepared, cost_formulas, record.step + 1, record.next_parameters, "cost"
    )


def _locate_violation(
    prepared: PreparedProblem,
    formulas: list[Expr],
    step: int,
    parameters: FloatArray,
    stage: Literal["cost", "gradient"],
) -> DomainViolation:
    values = prepared.objective.compute_values(parameters)
    candidates = (_find_non_finite_subexpression(formula, values) for formula in formulas)
    node = next((node for node in candidates if node is not None), None)
    if not np.isfinite(parameters).all() or node is None:
        return DomainViolation("overflow", step, parameters, stage)
    invalid_indices = np.flatnonzero(~np.isfinite(result := evaluate_expression(node, values)))
    operation, operand = _classify_operation(node)
    index = invalid_indices[0]
    operand_values, _ = align_operands(
        [np.asarray(evaluate_expression(operand, values)), np.asarray(result)],
        [get_shape(operand), get_shape(node)],
    )
    operand_values = np.broadcast_to(operand_values, np.shape(result))
    operand_value = float(operand_values.flat[index])
    if (
        operand_value > 0
        or (operation == "division" and operand_value)
        or not np.isfinite(operand_value)
        or (operation == "power" and operand_value and not np.isnan(np.ravel(result)[index]))
    ):
        operation = "overflow"
    row_number, row_count = None, 1
    if prepared.train and has_row_axis(node, result):
        row_indices = np.unique(np.unravel_index(invalid_indices, result.shape)[0])
        row_number, row_count = int(prepared.train.row_numbers[row_indices[0]]), len(row_indices)
    return DomainViolation(
        operation,
        step,
        parameters,
        stage,
        node,
        operand,
        operand_value,
        row_number,
        row_count,
    )


def has_row_axis(expr: Expr, value: FloatArray | float) -> bool:
    """Return whether the first axis of `value`, the value of `expr`, runs over the data rows."""
    shape = get_shape(expr)
    return np.ndim(value) > len(shape) or shape[:1] == (ROW_AXIS,)


def _find_non_finite_subexpression(expr: Expr, values: Bindings) -> Expr | None:
    """Return the innermost non-finite subexpression of `expr`, or None if `expr` is finite."""
    if not isinstance(expr, Expr) or np.isfinite(evaluate_expression(expr, values)).all():
        return None
    candidates = (_find_non_finite_subexpression(arg, values) for arg in expr.args)
    return next((node for node in candidates if node is not None), expr)


def _classify_operation(node: Expr) -> tuple[Operation, Expr]:
    if is_call(node, "log", "sqrt"):
        return "log" if node.function == "log" else "root", node.operands[0]
    if is_array_call(node, "inv"):
        return "division", make_array_call("det", node.operand)
    if isinstance(node, Frac):
        return "division", node.args[1]
    return ("power", node.base) if isinstance(node, Pow) else ("overflow", node)
