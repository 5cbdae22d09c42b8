"""Minimization from one starting point, within the work budget."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.objective import Objective
from explainer.numeric.work import WORK_BUDGET
from explainer.solvers.cost_structure import CostStructure
from explainer.solvers.cost_terms import CostTerms
from explainer.solvers.results import NoOptimum, Optimum
from explainer.solvers.smooth import count_lbfgs_operations, minimize_lbfgs
from explainer.solvers.stationary_points import find_local_minimum
lazy from explainer.solvers.nonsmooth import minimize_nonsmooth

SEARCH_BUDGET = WORK_BUDGET * 4 // 15  # for each attempt
_LARGE_MODEL_BUDGET = WORK_BUDGET // 25  # for each half of the only attempt on a large model
MAX_NEARBY_ITERATIONS = 60  # of Newton's method, from a point near a minimum
_MIN_LBFGS_EVALUATIONS = 20
_RETRY_EFFORT = 0.15  # as a fraction of the first search's
MAX_SMALL_PARAMETERS = 12
# An array model with more entries, or a more expensive Hessian, gets no reference optimum.
_MAX_CONVEX_ENTRIES, _MAX_NONCONVEX_ENTRIES = 500, 100
_MAX_CONVEX_HESSIAN_OPERATIONS = WORK_BUDGET
_MAX_NONSMOOTH_HESSIAN_OPERATIONS = WORK_BUDGET // 3500  # many kinks stall Newton's method


class LocalSolver:
    """Finds a local minimum of one objective, by the method that suits its size and its kinks."""

    def __init__(
        self,
        objective: Objective,
        initial_parameters: FloatArray,
        structure: CostStructure | None = None,
        is_start_given: bool = False,
    ) -> None:
        self._is_start_given = is_start_given  # then the minimum of its basin is preferred
        self.objective, self.initial_parameters = objective, initial_parameters
        self.structure = structure or CostStructure(objective.model)
        self.terms = CostTerms(self.structure, objective)

    @cached_property
    def is_convex(self) -> bool:
        """Whether the cost is known to be convex, so that every minimum is global."""
        if self.terms.is_convex:
            return True
        if self.structure.is_quadratic and not self.is_skipped:
            hessian = self.objective.compute_hessian(self.initial_parameters)
            if np.isfinite(hessian).all():
                eigenvalues = np.linalg.eigvalsh(hessian)
                return bool(eigenvalues[0] >= -1e-14 * eigenvalues[-1])
        return False

    @cached_property
    def is_skipped(self) -> bool:
        """Whether the model's arrays are too large for a search, or for a dense Hessian."""
        objective, entry_count = self.objective, len(self.initial_parameters)
        if not objective.model.has_arrays or entry_count <= MAX_SMALL_PARAMETERS:
            return False
        max_entries, max_operations = (
            (_MAX_CONVEX_ENTRIES, _MAX_CONVEX_HESSIAN_OPERATIONS)
            if self.structure.is_quadratic or self.terms.is_convex
            else (_MAX_NONCONVEX_ENTRIES, _LARGE_MODEL_BUDGET)
        )
        if objective.model.has_nonsmooth_loss and max_entries == _MAX_NONCONVEX_ENTRIES:
            max_operations = _MAX_NONSMOOTH_HESSIAN_OPERATIONS
        return (
            entry_count > max_entries
            or entry_count * objective.gradient_operations > max_operations
        )

    def _solve_large_model(
        self, parameters: FloatArray, is_retry: bool = False
    ) -> Optimum | NoOptimum:
        """Run L-BFGS, and then Newton's method if L-BFGS converged or Newton steps are cheap.

        A retry after a failed search gets less effort: it can only confirm a minimum that is near.
        """
        effort = _RETRY_EFFORT if is_retry else 1
        evaluations = _LARGE_MODEL_BUDGET / count_lbfgs_operations(self.objective)
        parameters, has_converged = minimize_lbfgs(
            self.objective, parameters, int(effort * max(evaluations, _MIN_LBFGS_EVALUATIONS))
        )
        if has_converged:
            return self._minimize_locally(parameters)
        if self._max_iterations >= MAX_NEARBY_ITERATIONS // 2:
            return self._minimize_locally(
                parameters, max_iterations=int(effort * self._max_iterations)
            )
        return NoOptimum("unknown", parameters, self.objective.compute_cost(parameters))

    def _is_zero(self, cost: float) -> bool:
        initial_cost = abs(self._initial_cost)
        return initial_cost < np.inf and abs(cost) <= self.objective.compute_zero_tolerance(
            initial_cost
        )

    @cached_property
    def _initial_cost(self) -> float:
        return self.objective.compute_cost(self.initial_parameters)

    def _minimize_locally(
        self,
        parameters: FloatArray,
        tolerance: float = 1e-11,
        max_iterations: int = 300,
        max_curvature: FloatArray | float = 0,
    ) -> Optimum | NoOptimum:
        iterations = min(self._max_iterations, max_iterations)
        if self.has_kinks and self.objective.row_count * len(parameters) ** 2 > SEARCH_BUDGET:
            # Even one Hessian exceeds the budget.
            return NoOptimum("unknown", parameters, self.objective.compute_cost(parameters))
        if self.has_kinks:
            return minimize_nonsmooth(
                self.terms, parameters, min(iterations, 50 if self.is_convex else 25)
            )
        return find_local_minimum(
            self.objective, parameters, iterations, self.is_convex, tolerance, max_curvature
        )

    @cached_property
    def has_kinks(self) -> bool:
        """Whether the cost has terms of the form |u|."""
        return self.structure.is_separable and any(
            term.kind == "kink" for term in self.structure.terms
        )

    @cached_property
    def _is_large_model(self) -> bool:
        """Whether the cost is nonconvex in many parameters, so that its minima are degenerate."""
        return len(self.initial_parameters) > MAX_SMALL_PARAMETERS and not self.is_convex

    @property
    def _max_iterations(self) -> int:
        """The iterations of Newton's method that the work budget allows."""
        objective = self.objective
        iteration_operations = (
            objective.hessian_operations
            + 8 * objective.cost_operations
            + 5 * len(self.initial_parameters) ** 3
        )
        if self._is_large_model:
            return int(np.clip(_LARGE_MODEL_BUDGET / iteration_operations, 3, 60))
        return int(np.clip(SEARCH_BUDGET / iteration_operations, 40, 300))

    def _normalize_result(self, result: Optimum | NoOptimum) -> Optimum | NoOptimum:
        """Return `result` with a perfect fit flagged, and rounding-level parameters set to 0."""
        if isinstance(result, NoOptimum):
            return result
        if result.is_local and self._is_zero(result.cost) and self.terms.is_sum_of_squares:
            result = replace(result, is_local=False, is_perfect_fit=True)
        origin = 0 * self.initial_parameters if self.is_convex else self.initial_parameters
        magnitude = float(max(np.abs(result.parameters).max(), np.abs(origin).max()))
        if not self.has_kinks and np.abs(result.parameters).min() >= 1e-8 * magnitude:
            return result
        cost_decrease = np.nan_to_num(self.objective.compute_cost(origin) - result.cost, posinf=0)
        if self.has_kinks and cost_decrease <= 1e-15 * abs(result.cost) and not origin.any():
            magnitude = np.inf  # smoothing alone moved the point off the initial kink
        parameters = np.where(np.abs(result.parameters) < 1e-8 * magnitude, 0.0, result.parameters)
        if np.array_equal(parameters, result.parameters):
            return result
        cost = self.objective.compute_cost(parameters)
        tolerance = 1e-9 if self.has_kinks else 1e-13
        max_cost = result.cost + tolerance * abs(result.cost) + tolerance**2 * max(cost_decrease, 0)
        return replace(result, parameters=parameters, cost=cost) if cost <= max_cost else result
