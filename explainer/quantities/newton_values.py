"""The Hessian of a step, and the symbols of Newton's method."""

from fractions import Fraction

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.quantities.step_inputs import StepInputs
from explainer.symbolic.expressions import SymbolStyle, Variable
from explainer.symbolic.model.definition import Model
from explainer.training.optimizers import DIRECTION
lazy from explainer.prepared_problem import PreparedProblem

_NOISE_LEVEL = 1e-14
_MAX_RECOVERED_DENOMINATOR = 10**4  # so that 1 float in 100,000 matches a fraction by chance


def compute_step_hessian(prepared: PreparedProblem, inputs: StepInputs) -> FloatArray:
    """Return the Hessian at the parameters of `inputs`, over the same rows as the gradient."""
    objective = prepared.objective
    if inputs.dataset is not prepared.train:
        objective = Objective(prepared.model, prepared.derivation, inputs.dataset)
    cost_function = objective if inputs.batch is None else objective.select_batch(inputs.batch)
    hessian = cost_function.compute_hessian(inputs.parameters)
    # A sum that is 0 by hand, such as that of a centered input, leaves rounding error.
    scales = np.sqrt(abs(np.nan_to_num(hessian.diagonal(), posinf=0, neginf=0)))
    return np.where(abs(hessian) <= _NOISE_LEVEL * np.outer(scales, scales), 0.0, hessian)


def get_direction_symbol(model: Model, parameter: Variable) -> Variable:
    """Return the part of Newton's d for `parameter`: numbered like g, or named if it has arrays."""
    subscript = parameter.name if model.has_arrays else str(model.parameters.index(parameter) + 1)
    style = SymbolStyle(DIRECTION.name, subscript * (len(model.parameters) > 1))
    return Variable(f"d_{subscript}", DIRECTION.role, style).with_shape(parameter.shape)


def recover_fraction(value: float) -> Fraction | None:
    """Return the fraction with a small denominator that `value` equals up to rounding, or None."""
    fraction = Fraction(value).limit_denominator(_MAX_RECOVERED_DENOMINATOR)
    return fraction if abs(fraction - value) <= min(1e-13 * abs(value), 1e-12) else None
