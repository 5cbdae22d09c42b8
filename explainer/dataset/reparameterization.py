"""Unscaling for any model: propose parameters, and verify that the predictions are equal.

Throughout, the given `parameters` apply to the scaled inputs (x − center)/scale, and the result
applies to x.
"""

from collections.abc import Mapping
from functools import lru_cache
from itertools import product

import numpy as np
from sympy import Add, Expr, Mul

from explainer.array_types import FloatArray
from explainer.dataset.scaling import Scaler
from explainer.dataset.weighted_sums import unscale_weighted_sums
from explainer.symbolic.arrays import MatrixProduct, is_array_call
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Frac, MatrixTranspose, Neg, Variable
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import find_linear_form
from explainer.symbolic.prediction import run_forward_pass

Inputs = dict[Variable, FloatArray]
Scalers = Mapping[str, Scaler]
Ranges = Mapping[Variable, tuple[float, float]]

_MAX_PARAMETERS = 120  # the running time is cubic in the parameter count


def reparameterize(
    model: Model, scaled_model: Model, parameters: FloatArray, scalers: Scalers, ranges: Ranges
) -> FloatArray | None:
    """Return the equivalent of `parameters` for unscaled inputs in `ranges`, or None.

    `scaled_model` is `model` with its means taken over the scaled inputs.
    """
    if len(parameters) > _MAX_PARAMETERS or model.has_arrays:
        return None
    generator = np.random.default_rng(0)
    sample_count = 4 * len(parameters) + 40
    fit_inputs, validation_inputs = (
        _sample_inputs(ranges, sample_count, generator) for _ in range(2)
    )
    # Powers of an input far from 0 are nearly collinear; sampling both signs separates them.
    symmetric_ranges = {
        x: (-max(-low, high), max(-low, high)) if x.name in scalers else (low, high)
        for x, (low, high) in ranges.items()
    }
    symmetric_inputs = _sample_inputs(symmetric_ranges, 2 * sample_count, generator)
    expected = _evaluate_outputs(scaled_model, parameters, scale_inputs(validation_inputs, scalers))

    guesses = [
        unscale_weighted_sums(model, parameters, scalers),
        _unscale_by_symmetries(model, parameters, scalers),
    ]
    for guess in guesses:
        if _is_close(_evaluate_outputs(model, guess, validation_inputs), expected, 1e-11):
            return guess
    for guess, inputs in product(guesses, (symmetric_inputs, fit_inputs)):
        expected_preactivations = _evaluate_stacked(
            scaled_model, get_preactivations(model), parameters, scale_inputs(inputs, scalers)
        )
        solution = _solve_linear_parameters(model, guess, inputs, expected_preactivations)
        if solution is not None and _is_close(
            _evaluate_outputs(model, solution, validation_inputs), expected, 1e-7
        ):
            return solution
    return None


def _sample_inputs(ranges: Ranges, sample_count: int, generator: np.random.Generator) -> Inputs:
    return {
        x: low + (high - low) * generator.random(sample_count) for x, (low, high) in ranges.items()
    }


def scale_inputs(inputs: Inputs, scalers: Scalers) -> Inputs:
    """Return `inputs`, each transformed by the scaler of the same name."""
    return {x: scalers.get(x.name, Scaler()).apply(values) for x, values in inputs.items()}


def _evaluate_stacked(
    model: Model, formulas: list[Expr], parameters: FloatArray, inputs: Inputs
) -> FloatArray:
    values = run_forward_pass(model, parameters, inputs)
    sample_count = len(next(iter(inputs.values())))
    return np.concatenate(
        [
            np.broadcast_to(evaluate_expression(formula, values), sample_count)
            for formula in formulas
        ]
    )


def _evaluate_outputs(model: Model, parameters: FloatArray, inputs: Inputs) -> FloatArray:
    """Return the predictions and the other model variables that the loss uses, concatenated."""
    loss_variables = [
        variable for variable in model.loss_dependencies if variable in model.definitions
    ]
    return _evaluate_stacked(
        model, list(dict.fromkeys([*model.predictions, *loss_variables])), parameters, inputs
    )


def _is_close(actual: FloatArray, expected: FloatArray, tolerance: float) -> bool:
    is_finite = np.isfinite(expected)
    if is_finite.sum() < 10:
        return False
    return bool(
        np.abs(actual - expected)[is_finite].max() <= tolerance * np.abs(expected[is_finite]).max()
    )


def _unscale_by_symmetries(model: Model, parameters: FloatArray, scalers: Scalers) -> FloatArray:
    """Return `parameters` rescaled by each input's unit and shifted by its center."""
    centers, scales = np.array([scalers.get(x.name, Scaler()) for x in model.inputs]).T
    unit_exponents, shift_coefficients = _estimate_symmetries(model)
    return parameters * np.prod(scales**unit_exponents, axis=1) + shift_coefficients @ centers


@lru_cache(maxsize=8)
def _estimate_symmetries(model: Model) -> tuple[FloatArray, FloatArray]:
    """Return the unit exponent and the shift coefficient of each parameter for each input.

    At every point, a change of the parameters must cancel a small change of an input. That is a
    linear condition on the model's partial derivatives.
    """
    parameter_count, dimension = model.layout.size, model.layout.size + len(model.inputs)
    points = np.random.default_rng(0).uniform(0.5, 1.5, (dimension, 3 * dimension + 20))

    def evaluate_at(point: FloatArray) -> FloatArray:
        return _evaluate_outputs(
            model,
            point[:parameter_count],
            dict(zip(model.inputs, point[parameter_count:], strict=True)),
        )

    perturbations = 1e-5 * np.eye(dimension)[:, :, None]
    differences = np.array(
        [evaluate_at(points + h) - evaluate_at(points - h) for h in perturbations]
    )
    differences = np.where(np.isfinite(differences).all(axis=0), differences, 0.0)
    scaled_differences = differences * np.tile(points, differences.shape[1] // points.shape[1])

    def solve_coefficients(sensitivities: FloatArray) -> FloatArray:
        by_parameter, by_input = sensitivities[:parameter_count], sensitivities[parameter_count:]
        coefficients = np.linalg.lstsq(by_parameter.T, -by_input.T, rcond=1e-7)[0]
        return np.round(12 * coefficients) / 12

    return solve_coefficients(scaled_differences), solve_coefficients(differences)


def _solve_linear_parameters(
    model: Model, guess: FloatArray, inputs: Inputs, expected_preactivations: FloatArray
) -> FloatArray | None:
    """Return `guess` with its linear parameters solved for, or None if the fit is inexact."""
    preactivations, is_linear_parameter = get_preactivations(model), find_linear_parameters(model)
    if not is_linear_parameter.any():
        return None
    parameters = np.where(is_linear_parameter, 0.0, guess)
    offset = _evaluate_stacked(model, preactivations, parameters, inputs)
    basis = np.eye(len(parameters))[is_linear_parameter]
    design_matrix = np.array(
        [
            _evaluate_stacked(model, preactivations, parameters + basis_vector, inputs) - offset
            for basis_vector in basis
        ]
    ).T
    expected = expected_preactivations - offset
    is_finite = np.isfinite(expected) & np.isfinite(design_matrix).all(axis=1)
    if is_finite.sum() <= len(basis):
        return None
    design_matrix, expected = design_matrix[is_finite], expected[is_finite]
    column_scales = np.abs(design_matrix).max(axis=0)
    column_scales[column_scales == 0] = 1
    parameters[is_linear_parameter] = (
        np.linalg.lstsq(design_matrix / column_scales, expected, rcond=None)[0] / column_scales
    )
    return (
        parameters
        if _is_close(design_matrix @ parameters[is_linear_parameter], expected, 1e-11)
        else None
    )


def get_preactivations(model: Model) -> list[Expr]:
    """Return each prediction without its outer unary functions, such as sigmoid or softmax."""

    def unwrap_calls(expr: Expr) -> Expr:
        if isinstance(expr, Call) and len(expr.operands) == 1:
            return unwrap_calls(expr.operands[0])
        if is_array_call(expr, "softmax"):
            return unwrap_calls(expr.operand)
        return unwrap_calls(model.definitions[expr]) if expr in model.definitions else expr

    return [unwrap_calls(variable) for variable in model.predictions]


def is_linear(model: Model) -> bool:
    """Return whether the preactivations of `model` are linear in all its parameters."""
    if find_linear_form(model) is not None:
        return True
    return len(model.parameters) <= _MAX_PARAMETERS and bool(find_linear_parameters(model).all())


@lru_cache(maxsize=8)
def find_linear_parameters(model: Model) -> np.ndarray:
    """Return a mask of parameters in which the preactivations are jointly linear."""
    linear_degrees: dict[Expr, int] = {}
    for parameter in model.parameters:
        degrees = linear_degrees | {parameter: 1}
        for variable, formula in model.definitions.items():
            degrees[variable] = _compute_degree(formula, degrees)
        if all(
            _compute_degree(preactivation, degrees) <= 1
            for preactivation in get_preactivations(model)
        ):
            linear_degrees[parameter] = 1
    return np.array([parameter in linear_degrees for parameter in model.parameters])


def _compute_degree(expr: Expr, known_degrees: Mapping[Expr, int]) -> int:
    """Return 0 if `expr` is constant, 1 if it is linear, and 2 otherwise."""
    degrees = [_compute_degree(operand, known_degrees) for operand in expr.args]
    if not any(degrees):
        return known_degrees.get(expr, 0)
    if isinstance(expr, Add | Neg | MatrixTranspose) or (isinstance(expr, Frac) and not degrees[1]):
        return max(degrees)
    return min(sum(degrees), 2) if isinstance(expr, Mul | MatrixProduct) else 2
