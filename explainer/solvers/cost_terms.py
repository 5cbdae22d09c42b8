"""Numeric values and derivatives of a cost's terms, with an entry per term, row and element."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from sympy import Add, Expr, Mul, Pow

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.solvers.cost_structure import CostStructure, Term
from explainer.symbolic.array_kernels import align_operands
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.evaluation import Bindings, evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import ONE, Frac, Neg, Variable, mul, power, subtract
from explainer.symbolic.functions import FUNCTIONS, make_base_log
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Dimension

_TREE_WALK_OPERATIONS = 300_000  # the overhead of one uncompiled evaluation of a model


class CostTerms:
    """The terms of `structure`, evaluated on the dataset of `objective`."""

    def __init__(self, structure: CostStructure, objective: Objective) -> None:
        self.structure, self.objective = structure, objective
        self._has_arrays = structure.model.has_arrays
        self._latest_differences: dict[bytes, FloatArray] = {}  # shared by gradient and Hessian
        self._shapes = [self._get_entry_shape(term) for term in structure.terms]
        self._sizes = [math.prod(shape) for shape in self._shapes]

    def _get_entry_shape(self, term: Term) -> tuple[int, ...]:
        row_count = self.objective.row_count
        sizes: dict[Dimension, int] = {ROW_AXIS: row_count, UNIT_AXIS: 1}
        shape = get_shape(term.argument) if self._has_arrays else ()
        return (row_count,) * term.is_summed + tuple(int(sizes.get(size, size)) for size in shape)

    @cached_property
    def _constants(self) -> dict[Variable, Any]:
        model, dataset = self.structure.model, self.objective.dataset
        counts = {
            variable: self.objective.row_count
            for variable in (model.row_count_symbol, model.total_count_symbol)
            if variable
        }
        return {**model.fixed, **counts, **(dataset.values if dataset else {})}

    @cached_property
    def _weights(self) -> list[Any]:
        model = self.structure.model
        constant_definitions = {
            variable: formula
            for variable, formula in model.definitions.items()
            if not self.structure.compute_degree(formula)
        }
        values = evaluate_definitions(constant_definitions, self._constants)
        weights = [evaluate_expression(term.weight, values) for term in self.structure.terms]
        if not self._has_arrays:
            return weights
        return [
            align_operands(
                [np.asarray(weight), np.float64(0)],
                [get_shape(term.weight), get_shape(term.argument)],
            )[0]
            for term, weight in zip(self.structure.terms, weights, strict=True)
        ]

    @cached_property
    def weights(self) -> FloatArray:
        """The weight of each entry."""
        return self._concatenate_entries(self._weights)

    def get_kind_mask(self, kind: str) -> np.ndarray:
        """Return a mask of the entries whose term is of `kind`."""
        return np.repeat([term.kind == kind for term in self.structure.terms], self._sizes)

    @cached_property
    def is_linear(self) -> bool:
        """Whether every term's argument is linear in the parameters."""
        return self.structure.is_separable and all(
            map(self.structure.is_linear, self.structure.terms)
        )

    @cached_property
    def is_convex(self) -> bool:
        """Whether every weighted term is known to be convex."""
        convexity_signs = [self.structure.get_convexity_sign(term) for term in self.structure.terms]
        return None not in convexity_signs and all(
            np.all(weight * sign >= 0)
            for weight, sign in zip(self._weights, convexity_signs, strict=True)
        )

    @cached_property
    def is_sum_of_squares(self) -> bool:
        """Whether the cost is a sum of squares with non-negative weights."""
        has_only_squares = {term.kind for term in self.structure.terms} == {"square"}
        return (
            has_only_squares
            and self.structure.is_separable
            and all(np.all(weight >= 0) for weight in self._weights)
        )

    def evaluate_arguments(self, parameters: FloatArray) -> FloatArray:
        """Return the argument u of each entry at `parameters`."""
        return self._evaluate_arguments(self._compute_values(parameters))

    def compute_residuals(self, points: FloatArray) -> FloatArray:
        """Return √weight·u for each entry, for the parameters along the last axis of `points`."""
        model = self.structure.model
        parameters = dict(
            zip(model.parameters, np.unstack(points[..., None], axis=-2), strict=True)
        )
        values = evaluate_definitions(model.definitions, self._constants | parameters)
        arguments = [
            np.broadcast_to(evaluate_expression(term.argument, values), (*points.shape[:-1], size))
            for term, size in zip(self.structure.terms, self._sizes, strict=True)
        ]
        return np.sqrt(self.weights) * np.concatenate(arguments, axis=-1)

    def compute_jacobian(self, parameters: FloatArray) -> FloatArray:
        """Return the derivative of each argument (row) with respect to each parameter (column)."""
        if self._has_arrays:
            return self._compute_differences(parameters).T
        transposed_jacobian = np.zeros((len(parameters), sum(self._sizes)))
        self._accumulate_jacobian(
            transposed_jacobian, self._compute_values(parameters), [1.0] * len(self._sizes)
        )
        return transposed_jacobian.T

    def compute_coefficients(self) -> FloatArray:
        """Return, for linear terms, the matrix C such that (θ, 1)·C holds the weighted arguments.

        Each argument is multiplied by its weight, or for a square by the square root of its weight.
        """
        parameter_count = self.structure.model.layout.size
        pairs = zip(self.structure.terms, self._weights, strict=True)
        scales = [np.sqrt(weight) if term.kind == "square" else weight for term, weight in pairs]
        values = self._compute_values(np.zeros(parameter_count))
        coefficients = np.zeros((parameter_count + 1, sum(self._sizes)))
        coefficients[-1] = self._evaluate_arguments(values) * self._concatenate_entries(scales)
        if self._has_arrays:
            coefficients[:-1] = self._linear_differences * self._concatenate_entries(scales)
        else:
            self._accumulate_jacobian(coefficients[:-1], values, scales)
        return coefficients

    @property
    def jacobian_operations(self) -> int:
        """The operation count of `compute_jacobian`, which walks the formulas uncompiled."""
        is_differenced = self._has_arrays and not self.is_linear
        walk_count = 2 * self.structure.model.layout.size if is_differenced else 2
        return walk_count * (_TREE_WALK_OPERATIONS + self.objective.cost_operations)

    def _compute_values(self, parameters: FloatArray) -> Bindings:
        model = self.structure.model
        values = self._constants | model.layout.unflatten(parameters)
        return evaluate_definitions(model.definitions, values)

    def _compute_differences(self, parameters: FloatArray) -> FloatArray:
        """Return the transposed Jacobian by central differences, for terms of arrays."""
        if self.is_linear:
            return self._linear_differences
        if (key := parameters.tobytes()) not in self._latest_differences:
            step_size = 1e-6 * (np.abs(parameters).max() or 1)
            self._latest_differences = {key: self._evaluate_differences(parameters, step_size)}
        return self._latest_differences[key]

    @cached_property
    def _linear_differences(self) -> FloatArray:
        # A long step leaves no rounding error from the constant, and a power of 2 adds none.
        return self._evaluate_differences(np.zeros(self.structure.model.layout.size), 2.0**100)

    def _evaluate_differences(self, parameters: FloatArray, step_size: float) -> FloatArray:
        differences = [
            self.evaluate_arguments(parameters + step) - self.evaluate_arguments(parameters - step)
            for step in step_size * np.eye(len(parameters))
        ]
        return np.array(differences) / (2 * step_size)

    def _evaluate_arguments(self, values: Bindings) -> FloatArray:
        return self._concatenate_entries(
            [evaluate_expression(term.argument, values) for term in self.structure.terms]
        )

    def _accumulate_jacobian(
        self, transposed_jacobian: FloatArray, values: Bindings, scales: list[Any]
    ) -> None:
        model, offset = self.structure.model, 0
        for term, size, scale in zip(self.structure.terms, self._sizes, scales, strict=True):
            term_columns = transposed_jacobian[:, offset : offset + size]
            adjoints: dict[Variable, Any] = dict(zip(model.parameters, term_columns, strict=True))
            self._propagate_adjoint(term.argument, scale, values, adjoints)
            for variable in reversed(model.definitions):
                if variable in adjoints:
                    self._propagate_adjoint(
                        model.definitions[variable], adjoints.pop(variable), values, adjoints
                    )
            offset += size

    def _propagate_adjoint(
        self, expr: Expr, adjoint: Any, values: Bindings, adjoints: dict[Variable, Any]
    ) -> None:
        """Backpropagate `adjoint` from `expr` to its variables, accumulating in `adjoints`."""
        if isinstance(expr, Variable):
            if expr in self.structure.model.definitions:
                adjoints[expr] = adjoints.get(expr, 0) + adjoint
            else:
                adjoints[expr] += adjoint  # in place, in the parameter's row of the matrix
            return
        for operand, derivative in _list_partial_derivatives(expr):
            if self.structure.compute_degree(operand):
                operand_adjoint = (
                    adjoint
                    if derivative is ONE
                    else adjoint * evaluate_expression(derivative, values)
                )
                self._propagate_adjoint(operand, operand_adjoint, values, adjoints)

    def _concatenate_entries(self, values: list[Any]) -> FloatArray:
        pairs = zip(values, self._shapes, strict=True)
        return np.concatenate([np.broadcast_to(value, shape) for value, shape in pairs], axis=None)


def _list_partial_derivatives(expr: Expr) -> list[tuple[Expr, Expr]]:
    """Return each operand of `expr`, with the derivative of `expr` with respect to it."""
    args = expr.args
    match expr:
        case Add():
            return [(arg, ONE) for arg in args]
        case Mul():
            return [(arg, mul(*args[:i], *args[i + 1 :])) for i, arg in enumerate(args)]
        case Neg():
            return [(args[0], Neg(ONE))]
        case Frac(args=(numerator, denominator)):
            return [
                (numerator, Frac(ONE, denominator)),
                (denominator, Neg(Frac(expr, denominator))),
            ]
        case Pow(args=(base, exponent)):
            reduced_power = power(base, subtract(exponent, ONE))
            return [
                (base, mul(exponent, reduced_power)),
                (exponent, mul(expr, make_base_log(base))),
            ]
    return list(
        zip(expr.operands, FUNCTIONS[expr.function].differentiate(*expr.operands), strict=True)
    )
