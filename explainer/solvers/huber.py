"""Minimizes a Huber cost whose curvature is too small for Newton's method."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.linalg import has_eigenvalues_above, scale_to_unit_diagonal
from explainer.numeric.objective import Objective
from explainer.solvers.cost_structure import CostStructure
from explainer.solvers.cost_terms import CostTerms
from explainer.solvers.results import NoOptimum, Optimum
from explainer.symbolic.expressions import rewrite_nodes
from explainer.symbolic.functions import is_call, make_call
lazy from explainer.solvers.nonsmooth import interpolate_kinks
lazy from explainer.solvers.piecewise import PiecewiseCost, minimize_piecewise

_LARGE_RESIDUAL_THRESHOLD = 100  # for the mean loss at zero parameters


class HuberSolver:
    """Starts from the minimum of |u|, which approximates huber(u) if the residuals are large."""

    def __init__(
        self, objective: Objective, minimize_locally: Callable[[FloatArray], Optimum | NoOptimum]
    ) -> None:
        self._objective, self._minimize_locally = objective, minimize_locally
        model = objective.model
        loss = rewrite_nodes(
            model.loss, lambda u: make_call("abs", *u.operands) if is_call(u, "huber") else None
        )
        terms = (
            None
            if loss == model.loss
            else CostTerms(CostStructure(replace(model, loss=loss)), objective)
        )
        self._absolute_terms = terms if terms and terms.is_linear and terms.is_convex else None

    def solve_directly(self) -> Optimum | None:
        """Return the minimum if the fit is exact or the residuals are large, else None."""
        if (absolute_terms := self._absolute_terms) is None:
            return None
        cost_at_zeros = self._objective.compute_cost(
            np.zeros(absolute_terms.structure.model.layout.size)
        )
        has_large_residuals = (
            cost_at_zeros > _LARGE_RESIDUAL_THRESHOLD * absolute_terms.weights.sum()
        )
        return interpolate_kinks(absolute_terms) or (
            self._solve_from_absolute_minimum(absolute_terms) if has_large_residuals else None
        )

    def refine_result(self, result: Optimum | NoOptimum) -> Optimum | NoOptimum:
        """Return `result`, unless it is degenerate and the minimum of |u| leads to a lower cost."""
        hessian_functions = (self._objective.estimate_hessian, self._objective.compute_hessian)
        definiteness_checks = (
            has_eigenvalues_above(
                scale_to_unit_diagonal(compute_hessian(result.parameters))[0], 1e-10
            )
            for compute_hessian in hessian_functions
        )
        if self._absolute_terms is None or (
            isinstance(result, Optimum) and any(definiteness_checks)
        ):
            return result
        alternative = self._solve_from_absolute_minimum(self._absolute_terms)
        if alternative and (
            isinstance(result, NoOptimum) or alternative.cost < (1 - 1e-12) * result.cost
        ):
            return alternative
        return result

    def _solve_from_absolute_minimum(self, absolute_terms: CostTerms) -> Optimum | None:
        solution = minimize_piecewise(PiecewiseCost.from_terms(absolute_terms))
        result = solution and self._minimize_locally(solution.parameters)
        return result if isinstance(result, Optimum) else None
