"""Second-order analysis of a cost: convexity, stationary points and eigenvalues."""

from contextlib import suppress
from copy import replace
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import sympy

from explainer.array_types import FloatArray
from explainer.data.table import Table
from explainer.errors import InputError
from explainer.numeric.nonconvexity import (
    Counterexample,
    find_counterexample,
    find_counterexample_without_data,
)
from explainer.numeric.stationary_search import (
    StationaryPoints,
    classify_hessian,
    compute_eigenvalues,
    find_stationary_points,
)
from explainer.numeric.work import WORK_BUDGET
from explainer.pipeline.prepare import prepare_problem
from explainer.prepared_problem import PreparedProblem
from explainer.problem.schema import Problem
from explainer.symbolic.convexity import SymbolicProof, prove_convexity
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.expressions import Variable, iter_nodes_of_type
from explainer.symbolic.functions import Call
from explainer.symbolic.intervals import NON_NEGATIVE, UNIT_INTERVAL, Interval
from explainer.symbolic.model.definition import Model

_MAX_NUMERIC_SIZE = 500  # entries of the parameters


@dataclass(frozen=True, eq=False)
class EigenvalueProof:
    """The Hessian is constant, and none of its `eigenvalues` is negative."""

    eigenvalues: FloatArray


@dataclass(frozen=True, eq=False)
class SecondOrderAnalysis:
    """The Hessian of a cost and what follows from it. Each property is computed on first use."""

    hessian: Hessian
    prepared: PreparedProblem | None  # None if the cost cannot be evaluated
    scaled: PreparedProblem | None = None  # as a run trains it, if that scales the inputs

    @classmethod
    def from_model(cls, problem: Problem, table: Table | None, model: Model) -> SecondOrderAnalysis:
        """Return the analysis of `model`, which was built from `problem` and `table`."""
        hessian = Hessian(model, differentiate_model(model))
        if table is None:
            with suppress(InputError):  # a constant or a size may be symbolic
                return cls(hessian, prepare_problem(problem))
            return cls(hessian, None)
        if any(isinstance(size, str) for p in model.parameters for size in p.shape):
            return cls(hessian, None)
        prepared = prepare_problem(problem, table)
        if not prepared.scaling.scalers:
            return cls.from_prepared(prepared)
        unscaled = prepare_problem(replace(problem, scale="none"), table)
        return replace(cls.from_prepared(unscaled), scaled=prepared)

    @classmethod
    def from_prepared(cls, prepared: PreparedProblem) -> SecondOrderAnalysis:
        """Return the analysis of the cost that `prepared` trains on."""
        return cls(Hessian(prepared.model, prepared.derivation), prepared)

    @cached_property
    def assumed_target_bounds(self) -> Interval | None:
        """The range of the targets on which `proof` relies, if there is no data to give it."""
        model = self.hessian.model
        has_logarithm = any(c.function == "log" for c in iter_nodes_of_type([model.loss], Call))
        if self.prepared or not (has_logarithm and model.targets):
            return None
        for bounds in (Interval(), NON_NEGATIVE, UNIT_INTERVAL):
            if prove_convexity(self.hessian, dict.fromkeys(model.targets, bounds)):
                return None if bounds == Interval() else bounds
        return None

    @cached_property
    def proof(self) -> SymbolicProof | EigenvalueProof | None:
        """The proof that the cost is convex, or None."""
        prepared = self.prepared
        bounds: dict[Variable, Interval] = {}
        if prepared and prepared.train:
            bounds = {x: Interval.from_values(cells) for x, cells in prepared.train.values.items()}
        elif self.assumed_target_bounds:
            bounds = dict.fromkeys(self.hessian.model.targets, self.assumed_target_bounds)
        if proof := prove_convexity(self.hessian, bounds):
            return proof
        if prepared and prepared.objective.is_quadratic:
            matrix = compute_hessian_matrix(prepared, prepared.initial_parameters)
            if matrix is not None and _is_positive_semidefinite(matrix):
                return EigenvalueProof(compute_eigenvalues(matrix))
        return None

    @cached_property
    def counterexample(self) -> Counterexample | None:
        """A chord that passes below the cost, or None."""
        if self.proof:
            return None
        if self.prepared:
            return find_counterexample(self.prepared.objective, self.prepared.initial_parameters)
        model = self.hessian.model
        return find_counterexample_without_data(model) if model.targets else None

    @property
    def is_convex(self) -> bool | None:
        """Whether the cost is convex, or None if that is undecided."""
        return True if self.proof else False if self.counterexample else None

    @cached_property
    def stationary_points(self) -> StationaryPoints | None:
        """The stationary points of an objective whose constants all have values, else None."""
        if (prepared := self.prepared) is None or prepared.train is not None:
            return None
        return find_stationary_points(
            self.hessian, prepared.objective, prepared.initial_parameters, bool(self.proof)
        )


def _is_positive_semidefinite(matrix: FloatArray) -> bool:
    """Return whether `matrix` is clearly positive definite, or else exactly semidefinite."""
    if (kind := classify_hessian(matrix)) != "degenerate" or len(matrix) > 12:
        return kind == "minimum"
    # The eigenvalues are all 0 or more if and only if these coefficients alternate in sign.
    coefficients = sympy.Matrix(matrix).applyfunc(sympy.Rational).charpoly().all_coeffs()
    return all((-1) ** index * value >= 0 for index, value in enumerate(coefficients))


def compute_hessian_matrix(prepared: PreparedProblem, parameters: FloatArray) -> FloatArray | None:
    """Return the Hessian at `parameters`, or None if it is too expensive or not finite."""
    objective = prepared.objective
    if len(parameters) > _MAX_NUMERIC_SIZE or objective.hessian_operations > WORK_BUDGET / 4:
        return None
    matrix = objective.compute_hessian(parameters)
    is_finite = np.isfinite(matrix).all() and np.isfinite(objective.compute_cost(parameters))
    return matrix if is_finite else None
