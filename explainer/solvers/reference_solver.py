"""Finds the minimum of a cost with the solver that suits its structure."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.weighted_sums import has_hidden_units
from explainer.numeric.curvature import Curvature, compute_curvature
from explainer.numeric.linalg import has_eigenvalues_above, scale_to_unit_diagonal
from explainer.numeric.objective import Objective
from explainer.numeric.work import WorkMeter
from explainer.solvers.huber import HuberSolver
from explainer.solvers.least_squares import (
    solve_linear_least_squares,
    solve_nonlinear_least_squares,
)
from explainer.solvers.local_solver import (
    MAX_NEARBY_ITERATIONS,
    MAX_SMALL_PARAMETERS,
    SEARCH_BUDGET,
    LocalSolver,
)
from explainer.solvers.results import NoOptimum, Optimum
from explainer.solvers.smooth import solve_stationary_point
from explainer.solvers.stationary_points import find_infimum_along_ray
from explainer.symbolic.expressions import iter_subexpressions
from explainer.symbolic.functions import is_call
lazy from explainer.solvers.gradient_flow import integrate_gradient_flow
lazy from explainer.solvers.lasso import minimize_lasso
lazy from explainer.solvers.nonsmooth import minimize_piecewise_terms
lazy from explainer.solvers.random_search import CurveSearch

__all__ = ["NoOptimum", "Optimum", "ReferenceSolver"]

_SAMPLE_ROWS = 4000
_MAX_RESTARTS = 3  # each with one new Hessian, before falling back to Newton's method
_MAX_RIDGE_SVD_PARAMETERS = 100
_MAX_NETWORK_ITERATIONS = 60
_MULTISTART_BUDGET_FRACTION = 1 / 4


class ReferenceSolver(LocalSolver):
    """Minimizes one objective, independently of the training run."""

    @cached_property
    def is_network(self) -> bool:
        """Whether the model has hidden units, whose permutations give many equal minima."""
        model = self.objective.model
        nodes = (*iter_subexpressions(formula) for formula in model.definitions.values())
        has_activation = any(is_call(node, "tanh", "sigmoid", "relu") for node in nodes)
        is_layered = model.has_arrays or (has_activation and has_hidden_units(model))
        return is_layered and not self.is_convex

    @cached_property
    def is_searchable(self) -> bool:
        """Whether the cost sums the squared or absolute errors of a curve, for `CurveSearch`."""
        structure, objective = self.structure, self.objective
        return bool(
            objective.row_count
            and not (self.is_convex or self._is_large_model or objective.model.has_arrays)
            and structure.is_separable
            and (self.terms.is_sum_of_squares or {t.kind for t in structure.terms} == {"kink"})
            and (self.terms.weights >= 0).all()
        )

    @cached_property
    def result(self) -> Optimum | NoOptimum:
        """The minimum, or the reason why none was found."""
        if self.is_skipped:
            return NoOptimum("unknown", self.initial_parameters, self._initial_cost)
        with np.errstate(all="ignore"):
            huber_solver = HuberSolver(self.objective, self._minimize_locally)
            result = self._solve_exactly() or huber_solver.solve_directly()
            return self._normalize_result(
                result
                or huber_solver.refine_result(
                    self._solve_from_sample() or self._solve_on_all_rows()
                )
            )

    @cached_property
    def curvature(self) -> Curvature | None:
        """The curvature at the optimum, or None without an optimum or positive curvature."""
        result = self.result
        if isinstance(result, NoOptimum):
            return None
        return compute_curvature(self.objective, result.parameters, result.null_space.shape[1])

    def find_nearby_minimum(self, parameters: FloatArray) -> Optimum | NoOptimum:
        """Return the minimum of the basin that contains `parameters`, or why none was found."""
        if self.is_skipped:
            return NoOptimum("unknown", parameters, self.objective.compute_cost(parameters))
        with np.errstate(all="ignore"):
            if self._supports_root_finding and self.objective.row_count > 3 * _SAMPLE_ROWS:
                parameters, has_converged = solve_stationary_point(
                    self.objective, parameters, self.objective.compute_hessian(parameters)
                )
                if has_converged:
                    return self._normalize_result(self._build_unique_optimum(parameters))
            if self._is_far_from_minimum(parameters):
                return self.result
            if not self._is_large_model:
                return self._normalize_result(
                    self._minimize_locally(parameters, max_iterations=MAX_NEARBY_ITERATIONS)
                )
            is_retry = not isinstance(self.result, Optimum)
            return self._normalize_result(self._solve_large_model(parameters, is_retry))

    def _is_far_from_minimum(self, parameters: FloatArray) -> bool:
        """Return whether a quick search shows `parameters` to be above `result`, and in transit."""
        if not (self.is_searchable and self.terms.is_sum_of_squares):
            return False
        cost = self.objective.compute_cost(parameters)
        (point,) = CurveSearch(self.terms).refine_points(parameters[None], max_iterations=12)
        return bool(
            self.result.cost < cost
            and self.objective.compute_cost(point) < cost
            and np.abs(point - parameters).max() > 0.1 * np.abs(parameters).max()
        )

    def find_inactive_parameters(self, parameters: FloatArray) -> list[int]:
        """Return the indices of the parameters that affect no term of the cost at `parameters`."""
        if not (self.structure.is_separable and self.structure.terms and self.objective.row_count):
            return []
        with np.errstate(all="ignore"):
            return np.flatnonzero(~self.terms.compute_jacobian(parameters).any(axis=0)).tolist()

    def _solve_exactly(self) -> Optimum | None:
        """Return the minimum of a lasso, or of squares and kinks of linear terms, else None."""
        model = self.objective.model
        is_lasso = model.l1_penalty and not model.has_nonsmooth_loss and self.is_convex
        if is_lasso and (optimum := minimize_lasso(self.objective)):
            return optimum
        if self.has_kinks:
            return (
                minimize_piecewise_terms(self.terms)
                if self.terms.is_linear and self.is_convex
                else None
            )
        factor = self.objective.least_squares_factor
        is_wide_ridge = (
            model.penalty is not None and len(self.initial_parameters) > _MAX_RIDGE_SVD_PARAMETERS
        )
        if factor is not None and model.cost_preset and model.penalty is None:
            matrix, target = factor[:, :-1], factor[:, -1]
        elif factor is not None and (self.objective.row_count > _SAMPLE_ROWS or is_wide_ridge):
            return None  # Newton's method on the compressed rows is faster
        elif self.terms.is_sum_of_squares and self.terms.is_linear:
            coefficients = self.terms.compute_coefficients()
            matrix, target = coefficients[:-1].T, -coefficients[-1]
        else:
            return None
        if not np.isfinite(np.square(matrix).sum() + target.sum()):
            return None
        parameters, null_space = solve_linear_least_squares(matrix, target)
        return Optimum(parameters, self.objective.compute_cost(parameters), False, null_space)

    def _solve_from_sample(self) -> Optimum | NoOptimum | None:
        """Refine the optimum of a sample on all the rows, or return None if not applicable."""
        objective = self.objective
        sample_size = max(_SAMPLE_ROWS, 20 * len(self.initial_parameters))
        if (
            objective.dataset is None
            or objective.row_count < (20 if self._should_reuse_hessian else 3) * sample_size
        ):
            return None
        if self.has_kinks or self.structure.is_quadratic:
            return None
        row_indices = np.sort(
            np.random.default_rng(0).choice(objective.row_count, sample_size, replace=False)
        )
        sample = Objective(
            objective.model, objective.derivation, objective.dataset.select(row_indices)
        )
        sample_result = ReferenceSolver(
            sample, self.initial_parameters, self.structure, self._is_start_given
        ).result
        if isinstance(sample_result, NoOptimum):
            if self._is_large_model and sample_result.reason == "unknown":
                return replace(sample_result, cost=objective.compute_cost(sample_result.parameters))
            return None if self.is_convex else self._minimize_locally(sample_result.parameters)
        parameters, has_converged = sample_result.parameters, False
        # A minimum that is unique on the sample stays unique on more rows.
        if self._supports_root_finding and sample_result.is_unique:
            # With many parameters, the full Hessian at the start is more accurate than a sample's.
            hessian_objective, hessian_point = (
                (objective, self.initial_parameters)
                if self._should_reuse_hessian
                else (sample, parameters)
            )
            parameters, has_converged = solve_stationary_point(
                objective, parameters, hessian_objective.compute_hessian(hessian_point)
            )
        elif self._supports_root_finding and (
            optimum := self._refine_nonunique_optimum(sample, sample_result)
        ):
            return optimum
        if not np.isfinite((result := self._build_unique_optimum(parameters)).cost):
            return None
        if has_converged:
            return result
        return self._minimize_locally(
            parameters, tolerance=1e-5 if sample_result.is_unique else 1e-8
        )

    def _refine_nonunique_optimum(self, sample: Objective, optimum: Optimum) -> Optimum | None:
        """Return the softmax optimum on all the rows if it has the null space of `optimum`."""
        objective, null_space = self.objective, optimum.null_space
        if not (objective.model.classes and self.is_convex):
            return None
        hessian = sample.compute_hessian(optimum.parameters)
        hessian += hessian.diagonal().mean() * null_space @ null_space.T
        parameters, has_converged = solve_stationary_point(objective, optimum.parameters, hessian)
        parameters = parameters - null_space @ (null_space.T @ parameters)
        cost = objective.compute_cost(parameters)
        offset = null_space @ np.random.default_rng(0).normal(size=(int(null_space.shape[1]),))
        is_constant = abs(objective.compute_cost(parameters + offset) - cost) <= 1e-12 * abs(cost)
        return (
            Optimum(parameters, cost, False, null_space) if has_converged and is_constant else None
        )

    def _build_unique_optimum(self, parameters: FloatArray) -> Optimum:
        return Optimum(
            parameters,
            self.objective.compute_cost(parameters),
            not self.is_convex,
            np.empty((len(parameters), 0)),
        )

    @property
    def _supports_root_finding(self) -> bool:
        return not (
            self.structure.is_quadratic or self.objective.model.is_nonsmooth or self._is_large_model
        )

    @property
    def _should_reuse_hessian(self) -> bool:
        """Whether the Hessian is expensive, and one can precondition every step."""
        return (
            len(self.initial_parameters) > MAX_SMALL_PARAMETERS
            and self._supports_root_finding
            and self.structure.is_separable
            and not self.objective.model.classes  # the Hessian of softmax is singular
        )

    def _solve_on_all_rows(self) -> Optimum | NoOptimum:
        objective, parameters = self.objective, np.zeros(len(self.initial_parameters))
        if not (
            self._should_reuse_hessian
            and np.isfinite(initial_hessian := objective.compute_hessian(parameters)).all()
        ):
            return self._solve_by_multistart()
        for _ in range(_MAX_RESTARTS):
            parameters, has_converged = solve_stationary_point(
                objective, parameters, objective.compute_hessian(parameters)
            )
            if has_converged:
                break
            if (infimum := find_infimum_along_ray(objective, parameters)) is not None:
                return NoOptimum("infimum-not-attained", parameters, infimum)
        if has_converged and self._has_retained_curvature(parameters, initial_hessian):
            return self._build_unique_optimum(parameters)
        if not np.isfinite(objective.compute_cost(parameters)):
            return self._solve_by_multistart()
        return self._minimize_locally(parameters, max_curvature=initial_hessian.diagonal())

    def _has_retained_curvature(self, parameters: FloatArray, initial_hessian: FloatArray) -> bool:
        """Return whether the curvature at `parameters` exceeds 1/1000 of `initial_hessian`.

        Steps also shrink on a plateau. A sample suffices, because the other rows only add
        curvature.
        """
        scaled_hessian, scales = scale_to_unit_diagonal(initial_hessian)
        return has_eigenvalues_above(
            self.objective.estimate_hessian(parameters) / scales / scales[:, None]
            - scaled_hessian / 1000,
            1e-10,
        )

    def _solve_by_multistart(self) -> Optimum | NoOptimum:
        """Return the first unique or exact minimum, or else the result with the lowest cost."""
        best_result: Optimum | NoOptimum = NoOptimum("unknown", self.initial_parameters, np.inf)
        if self._is_large_model:
            return (
                self._solve_large_model(self.initial_parameters)
                if np.isfinite(self._initial_cost)
                else best_result
            )
        meter = WorkMeter(_MULTISTART_BUDGET_FRACTION, self.objective.gradient_operations)
        for attempt_index, parameters in enumerate(self._iter_starting_points()):
            if not np.isfinite(self.objective.compute_cost(parameters)):
                continue
            is_short = attempt_index or self.is_searchable
            with meter.measure():
                result = self._minimize_locally(
                    parameters, max_iterations=MAX_NEARBY_ITERATIONS if is_short else 300
                )
            is_exact = self._is_zero(result.cost)
            margin = 1e-9 * abs(np.nan_to_num(result.cost))
            if result.cost + margin < best_result.cost:
                best_result = result
            is_conclusive = isinstance(result, Optimum) and (result.is_unique or is_exact)
            if self.is_convex or (is_conclusive and result.cost - margin <= best_result.cost):
                return result
            if isinstance(best_result, NoOptimum) and (
                is_exact or best_result.reason == "unbounded"
            ):
                break
            if self.is_network and meter.is_exhausted:  # its other minima are rarely much lower
                break
        return best_result

    def _iter_starting_points(self) -> Iterator[FloatArray]:
        """Yield starting points for Newton's method, the most promising first."""
        if self.is_convex:
            yield from (np.zeros(len(self.initial_parameters)), self.initial_parameters)
            return
        objective, start = self.objective, self.initial_parameters
        is_least_squares = self.is_searchable and not self.has_kinks

        def fit_curve(point: FloatArray) -> FloatArray:
            if not is_least_squares:
                return point
            return solve_nonlinear_least_squares(self.terms, point, self._max_evaluations)

        # A search finds the large weights of a saturated network, which descent would not reach.
        if self.is_searchable and not self.is_network:
            if self._is_start_given:
                yield fit_curve(start)
            for seed in range(2):  # the second search runs only if the first finds no minimum
                yield CurveSearch(self.terms, seed).find_best_point(start)
            return
        if is_least_squares or self.has_kinks:
            yield fit_curve(start)
        if not self.has_kinks:
            yield fit_curve(integrate_gradient_flow(objective, start, self._max_iterations))
        if objective.dataset is None:
            if not np.isfinite(self._initial_cost):  # the start is in no basin, so any is valid
                yield integrate_gradient_flow(objective, np.abs(start) + 1, self._max_iterations)
        elif not (objective.model.has_arrays and self.has_kinks):
            exponents, small_point, point = np.random.default_rng(0).uniform(-1, 1, (3, len(start)))
            # The initial magnitudes may be the only information on the parameters' scales.
            restarts = [point, start * 4**exponents, small_point / 1000, -point]
            yield from map(
                fit_curve, restarts[: 2 if self.has_kinks else self._max_evaluations // 35]
            )

    @property
    def _max_iterations(self) -> int:
        """The iterations of Newton's method. In a network, more would only grow the weights."""
        iteration_count = super()._max_iterations
        return min(iteration_count, _MAX_NETWORK_ITERATIONS) if self.is_network else iteration_count

    @property
    def _max_evaluations(self) -> int:
        """The evaluations of the residuals and their Jacobian that the work budget allows."""
        operations = len(self.initial_parameters) * 75 * (1000 + self.objective.row_count)
        return int(np.clip(SEARCH_BUDGET / operations, 40, 150 if self.is_network else 500))
