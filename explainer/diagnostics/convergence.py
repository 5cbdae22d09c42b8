"""A convergence test against the reference optimum that is independent of the units."""

from functools import cached_property

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.separability import LIKELIHOOD_COSTS
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.reference_solver import Optimum
from explainer.training.optimizers import create_optimizer

# Both tolerances bound the relative error of every parameter.
STOP_TOLERANCE = 1e-6  # stops an open-ended run, with five correct digits
CONVERGENCE_TOLERANCE = 1e-4


class ConvergenceCriterion:
    """Measures the distance from parameters to `optimum`, in scaled and in original units."""

    def __init__(self, prepared: PreparedProblem, optimum: Optimum) -> None:
        self.prepared, self.optimum = prepared, optimum
        optimal_norm = float(np.abs(optimum.parameters).max())
        initial_norm = float(np.abs(prepared.initial_parameters).max())
        # The scale is capped, so that large initial parameters do not mask real errors.
        self._parameter_scale = (
            min(max(optimal_norm, initial_norm), 1000 * optimal_norm) or initial_norm or 1.0
        )

    def is_satisfied(self, parameters: FloatArray, tolerance: float) -> bool:
        """Return whether `parameters` and their cost match the optimum within `tolerance`."""
        error = self._compute_scaled_error(parameters)
        if not self.optimum.is_unique and self._is_exact_fit(parameters):
            return True
        if not error <= tolerance or not self.compute_error(parameters) <= tolerance:
            return False
        if error < 1e-12 and self.optimum.is_unique:
            return True
        min_cost = self.optimum.cost
        # Near a smooth minimum, the cost error is quadratic in the parameter error.
        gap_fraction = tolerance if self.is_nonsmooth else 100 * tolerance**2
        return (
            self.prepared.objective.compute_cost(parameters) - min_cost
            <= 10 * tolerance * abs(min_cost) + gap_fraction * self._initial_gap
        )

    def compute_error(self, parameters: FloatArray) -> float:
        """Return the maximum relative error of any parameter, in scaled or original units."""
        error = self._compute_scaled_error(parameters)
        if not self.prepared.scaling.scalers or self._original_unit_scales is None:
            return error
        original = to_original_units(self.prepared, parameters)
        optimal = (
            to_original_units(self.prepared, self.project_to_optima(parameters))
            if self.optimum.null_space.size
            else self._unscaled_optimum
        )
        if original is None or optimal is None:
            return error
        scales = self._original_unit_scales
        units = _compute_error_units(optimal, np.abs(optimal) < 1e-9 * scales, scales)
        return max(error, _compute_max_error(original, optimal, units))

    def project_to_optima(self, parameters: FloatArray) -> FloatArray:
        """Return the orthogonal projection of `parameters` onto the set of optima."""
        optimal, null_space = self.optimum.parameters, self.optimum.null_space
        return (
            optimal + null_space @ (null_space.T @ (parameters - optimal))
            if null_space.size
            else optimal
        )

    @cached_property
    def is_nonsmooth(self) -> bool:
        """Whether the gradient does not vanish at the minimum: |x|, or RMSE at an exact fit."""
        model = self.prepared.model
        if model.l1_penalty and create_optimizer(self.prepared.problem).is_proximal:
            return model.has_nonsmooth_loss  # the soft threshold returns exactly 0 at its own kinks
        if model.is_nonsmooth:
            return True
        if (
            self.prepared.objective.is_quadratic
            or self.prepared.model.cost_preset in LIKELIHOOD_COSTS
        ):
            return False
        displacement = self.prepared.initial_parameters - self.optimum.parameters
        return (
            self._compute_gradient_norm(1e-4 * displacement)
            > 0.9 * self._compute_gradient_norm(1e-3 * displacement)
            > 0.01 * self._compute_gradient_norm(displacement)
            > 0
        )

    def is_degenerate_along(self, parameters: FloatArray) -> bool:
        """Return whether the gradient vanishes superlinearly from `parameters`, as for x⁴."""
        displacement = parameters - self.project_to_optima(parameters)
        return all(
            self._compute_gradient_norm(displacement / divisor)
            > 3.5 * self._compute_gradient_norm(displacement / (2 * divisor))
            for divisor in (1, 4)
        )

    def _is_exact_fit(self, parameters: FloatArray) -> bool:
        """Return whether both costs are 0, which holds even if the null space is inaccurate."""
        zero_threshold = self.prepared.objective.compute_zero_tolerance(self._initial_gap)
        return (
            abs(self.optimum.cost) < zero_threshold
            and abs(self.prepared.objective.compute_cost(parameters)) < zero_threshold
        )

    def _compute_gradient_norm(self, offset: FloatArray) -> float:
        return float(
            np.abs(self.prepared.objective.compute_gradient(self.optimum.parameters + offset)).max()
        )

    def _compute_scaled_error(self, parameters: FloatArray) -> float:
        optimal = self.project_to_optima(parameters)
        is_unique = optimal is self.optimum.parameters
        units = self._optimum_units if is_unique else self._compute_scaled_units(optimal)
        return _compute_max_error(parameters, optimal, units)

    @cached_property
    def _optimum_units(self) -> FloatArray:
        return self._compute_scaled_units(self.optimum.parameters)

    def _compute_scaled_units(self, optimal: FloatArray) -> FloatArray:
        return _compute_error_units(optimal, self.optimum.parameters == 0, self._parameter_scale)

    @cached_property
    def _unscaled_optimum(self) -> FloatArray | None:
        return to_original_units(self.prepared, self.optimum.parameters)

    @cached_property
    def _initial_gap(self) -> float:
        gap = (
            self.prepared.objective.compute_cost(self.prepared.initial_parameters)
            - self.optimum.cost
        )
        return max(gap, 0.0) if np.isfinite(gap) else 0.0

    @cached_property
    def _original_unit_scales(self) -> FloatArray | None:
        """`_parameter_scale` in the original units of each parameter, or None if undefined."""
        optimal, step_size = self.optimum.parameters, 1e-4
        perturbations = (
            np.random.default_rng(0).uniform(-1, 1, (3, len(optimal)))
            * step_size
            * self._parameter_scale
        )
        originals = [
            to_original_units(self.prepared, optimal + perturbation)
            for perturbation in (0, *perturbations)
        ]
        if any(parameters is None for parameters in originals):
            return None
        return np.ptp(np.array(originals), axis=0).clip(1e-300) / step_size


def _compute_error_units(
    optimal: FloatArray, is_zero: np.ndarray, scale: FloatArray | float
) -> FloatArray:
    """Return the denominators of relative errors: |`optimal`|, or `scale` where `is_zero`."""
    return np.where(is_zero, scale, np.maximum(abs(optimal), 1e-8 * scale))


@np.errstate(all="ignore")
def _compute_max_error(parameters: FloatArray, optimal: FloatArray, units: FloatArray) -> float:
    return float((abs(parameters - optimal) / units).max())
