"""The cost of a model on a dataset, with its gradient and Hessian."""

import threading
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.dataset.features import Dataset
from explainer.errors import InputError
from explainer.numeric.compiler import forward_mode
from explainer.numeric.compiler.compiled_cost import CompiledCost
from explainer.numeric.compiler.design_matrix import AccessPattern
from explainer.numeric.compiler.residuals import compute_residual_matrix
from explainer.numeric.compiler.tape import Tape
from explainer.numeric.linalg import ExtremeEigenvalues, compute_extreme_eigenvalues
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.evaluation import evaluate_definitions
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model

_MAX_BATCHED_COST_OPERATIONS = 125_000  # a cheaper cost is mostly call overhead, so batching helps
_MAX_DENSE_HESSIAN_OPERATIONS = 12_500_000
_EIGENVECTOR_TOLERANCE = 3e-4  # the error in the eigenvalue is about its square
_BLOCK_SAMPLE_STRIDE = 16  # for the sample that gives the initial eigenvector estimate

_MAX_SMALL_PARAMETERS = 12
_MAX_EIGVALSH_PARAMETERS = 150  # above this, ARPACK finds the largest eigenvalue faster
_MAX_DENSE_HESSIAN_PARAMETERS = 700  # above this, only Hessian-vector products are used
_MAX_HESSIAN_SIZE = 4096  # entries of an array model's parameters; the Hessian takes 128 MiB
_MAX_CACHE_SIZE = 3  # the first points, the start and near the minimum, are requested most often


class Objective:
    """A model's cost on a dataset. It is thread-safe, and returns non-finite values as is."""

    def __init__(
        self,
        model: Model,
        derivation: Derivation,
        dataset: Dataset | None,
        access_pattern: AccessPattern = "whole",
    ) -> None:
        self.model, self.derivation, self.dataset = model, derivation, dataset
        self.row_count = 0 if dataset is None else len(dataset)
        self.layout = model.layout
        self._access_pattern = access_pattern
        self._lock = threading.Lock()  # a tape writes to its buffers
        self._caches: dict[str, dict[bytes, Any]] = {}

    @cached_property
    def compiled(self) -> CompiledCost:
        """The compiled cost and gradient."""
        data = {} if self.dataset is None else self.dataset.values
        return CompiledCost(self.model, self.derivation, data, self.row_count, self._access_pattern)

    @property
    def is_quadratic(self) -> bool:
        """Whether the cost has degree 2 or less, so that its Hessian is constant."""
        return self.compiled.cost.degree <= 2

    @property
    def supports_dense_hessian(self) -> bool:
        """Whether the Hessian fits in memory. `compute_extreme_eigenvalues` works at any size."""
        return self.layout.size <= _MAX_HESSIAN_SIZE or not self.model.has_arrays

    @cached_property
    def shrinkage(self) -> FloatArray:
        """The factor of each parameter's absolute value in the cost: λ/m of `l1`, or 0."""
        factors = np.zeros(self.layout.size)
        if penalty := self.model.l1_penalty:
            for weight in penalty.weights:
                strength = self.model.fixed[penalty.strength]
                factors[self.layout.slices[weight]] = strength / self.row_count
        return factors

    @cached_property
    def cost_operations(self) -> int:
        """The operation count of one cost, to compare with `numeric.work.WORK_BUDGET`."""
        return self.compiled.cost_program.count_operations(self.compiled.block_row_count)

    @cached_property
    def gradient_operations(self) -> int:
        """The operation count of one gradient."""
        return self.compiled.gradient_program.count_operations(self.compiled.block_row_count)

    @cached_property
    def hessian_operations(self) -> int:
        """The operation count of one Hessian."""
        return forward_mode.count_jacobian_operations(
            self.compiled.hessian_program, self.compiled.block_row_count
        )

    def select_batch(self, indices: IntArray) -> BatchObjective:
        """Return the objective over the training rows at `indices`."""
        return BatchObjective(self, indices)

    def compute_values(
        self, parameters: FloatArray, dataset: Dataset | None = None
    ) -> dict[Variable, Any]:
        """Return the value of every variable at `parameters`, on `dataset` or the training rows."""
        model, dataset = self.model, self.dataset if dataset is None else dataset
        values: dict[Variable, Any] = self.layout.unflatten(np.asarray(parameters)) | model.fixed
        if dataset is not None:
            values |= dataset.values
            counts = (
                (model.total_count_symbol, self.row_count),
                (model.row_count_symbol, len(dataset)),
            )
            values |= {variable: float(count) for variable, count in counts if variable is not None}
        return evaluate_definitions(model.definitions | self.derivation.definitions, values)

    def compute_cost(self, parameters: FloatArray) -> float:
        """Return the cost at `parameters`."""
        return float(self._evaluate_tape(self._cost_tape, parameters)[0])

    def compute_zero_tolerance(self, reference_cost: float) -> float:
        """Return the largest cost that is only rounding error relative to `reference_cost`.

        The cost at zero parameters caps `reference_cost`, so that a distant start does not inflate
        the tolerance.
        """
        return 1e-24 * (
            min(reference_cost, self.cost_at_zeros) if self.cost_at_zeros > 0 else reference_cost
        )

    @cached_property
    def cost_at_zeros(self) -> float:
        """The magnitude of the cost at zero parameters, a scale for rounding errors."""
        return abs(self.compute_cost(np.zeros(self.layout.size)))

    def compute_gradient(self, parameters: FloatArray, batch: IntArray | None = None) -> FloatArray:
        """Return the gradient at `parameters`, over all the rows or over the indices in `batch`."""
        if batch is None:
            return self._evaluate_tape(self._gradient_tape, parameters)
        return self.select_batch(batch).compute_gradient(parameters)

    def compute_gradient_and_cost(self, parameters: FloatArray) -> FloatArray:
        """Return one vector that holds the gradient at `parameters`, followed by the cost."""
        return self._evaluate_tape(self._joint_tape, parameters)

    def compute_costs(self, parameter_vectors: FloatArray) -> FloatArray:
        """Return the cost at each row of `parameter_vectors`."""
        if self.cost_operations > _MAX_BATCHED_COST_OPERATIONS:
            return np.array([self.compute_cost(parameters) for parameters in parameter_vectors])
        compiled, parameter_vectors = self.compiled, np.asarray(parameter_vectors, dtype=float)
        with np.errstate(all="ignore"):
            return forward_mode.evaluate_outputs(
                compiled.cost_program, compiled.blocks, self.row_count, parameter_vectors
            )[:, 0]

    def compute_hessian(self, parameters: FloatArray) -> FloatArray:
        """Return the exact Hessian at `parameters`. A kink contributes 0."""
        return self._compute_cached(self._compute_dense_hessian, parameters).copy()

    def estimate_hessian(self, parameters: FloatArray) -> FloatArray:
        """Return the Hessian estimated from evenly spaced rows, a few for each parameter."""
        return self._compute_cached(self._estimate_hessian, parameters).copy()

    def compute_extreme_eigenvalues(self, parameters: FloatArray) -> tuple[float, float]:
        """Return an estimate of the Hessian's λmin, and its λmax; both nan if it is not finite."""
        return self._compute_cached(self._compute_extreme_eigenvalues, parameters)

    def _compute_cached[Result](
        self, compute: Callable[[FloatArray], Result], parameters: FloatArray
    ) -> Result:
        parameters = (
            np.zeros(len(parameters)) if self.is_quadratic else np.asarray(parameters, dtype=float)
        )
        cache = self._caches.setdefault(compute.__name__, {})
        if (result := cache.get(key := parameters.tobytes())) is None:
            with np.errstate(all="ignore"):
                result = compute(parameters)
            if len(cache) < _MAX_CACHE_SIZE:
                cache[key] = result
        return result

    def _compute_extreme_eigenvalues(self, parameters: FloatArray) -> tuple[float, float]:
        program, blocks = self.compiled.hessian_program, self.compiled.blocks
        # With several dots the Hessian is expensive, and its largest eigenvalue is well separated.
        has_multiple_dots = len(parameters) > _MAX_SMALL_PARAMETERS and not (
            self.is_quadratic or forward_mode.has_one_dot(program)
        )
        is_expensive = has_multiple_dots and self.hessian_operations > _MAX_DENSE_HESSIAN_OPERATIONS
        if not (len(parameters) > _MAX_DENSE_HESSIAN_PARAMETERS or is_expensive):
            if not np.isfinite(hessian := self.compute_hessian(parameters)).all():
                return np.nan, np.nan
            if len(parameters) > _MAX_EIGVALSH_PARAMETERS:
                return compute_extreme_eigenvalues(hessian.dot, np.zeros(len(parameters)))[:2]
            eigenvalues = np.linalg.eigvalsh(hessian)
            return float(eigenvalues[0]), float(eigenvalues[-1])
        eigenvector = np.zeros(len(parameters))
        if len(blocks) > _BLOCK_SAMPLE_STRIDE:
            sample_tape = Tape(
                self.compiled.gradient_program, blocks[::_BLOCK_SAMPLE_STRIDE], self.row_count
            )
            eigenvector = self._estimate_eigenvalues_by_differences(
                sample_tape, parameters, eigenvector
            ).max_eigenvector
        if not self.is_quadratic:
            min_eigenvalue, max_eigenvalue, eigenvector = self._estimate_eigenvalues_by_differences(
                self._gradient_tape, parameters, eigenvector
            )
            if max_eigenvalue > -min_eigenvalue / 10:
                return min_eigenvalue, max_eigenvalue
        multiply_hessian = partial(
            forward_mode.compute_jacobian, program, blocks, self.row_count, parameters
        )
        return compute_extreme_eigenvalues(
            lambda vector: multiply_hessian(vector[None])[:, 0],
            eigenvector,
            0 if self.is_quadratic else _EIGENVECTOR_TOLERANCE,
        )[:2]

    def _estimate_eigenvalues_by_differences(
        self, gradient_tape: Tape, parameters: FloatArray, initial_guess: FloatArray
    ) -> ExtremeEigenvalues:
        """Use gradient differences, which cost a fifth of an exact Hessian-vector product.

        The result is nan if the step is too long, is too short or crosses a kink.
        """
        base_gradient = self._evaluate_tape(gradient_tape, parameters)
        step_size = 1e-7 * (np.abs(parameters).max() or 1)

        def multiply_hessian(direction: FloatArray) -> FloatArray:
            gradient = self._evaluate_tape(gradient_tape, parameters + step_size * direction)
            return (gradient - base_gradient) / step_size

        return compute_extreme_eigenvalues(multiply_hessian, initial_guess, _EIGENVECTOR_TOLERANCE)

    def _estimate_hessian(self, parameters: FloatArray) -> FloatArray:
        compiled = self.compiled
        stride = max(compiled.block_row_count // (2 * len(parameters) + 200), 1)
        sample = np.hstack([block[:, ::stride] for block in compiled.blocks])
        return stride * _compute_gradient_jacobian(compiled, [sample], self.row_count, parameters)

    @cached_property
    def least_squares_factor(self) -> FloatArray | None:
        """The R for which the squared residuals sum to |R·(θ, −1)|², or None for other costs.

        R excludes the constant factor of the cost, and its penalty.
        """
        if not (self.is_quadratic and self.supports_dense_hessian):
            return None
        if (r_factor := self.compiled.design_matrix.r_factor) is None:
            return None
        with np.errstate(all="ignore"):
            residuals = compute_residual_matrix(self.compiled, r_factor, self.row_count)
        return None if residuals is None else np.vstack([residuals[:-1], -residuals[-1]]).T

    def _compute_dense_hessian(self, parameters: FloatArray) -> FloatArray:
        return _compute_symmetric_hessian(
            self.compiled, self.compiled.blocks, self.row_count, parameters
        )

    @cached_property
    def _cost_tape(self) -> Tape:
        return Tape(self.compiled.cost_program, self.compiled.blocks, self.row_count)

    @cached_property
    def _gradient_tape(self) -> Tape:
        return Tape(self.compiled.gradient_program, self.compiled.blocks, self.row_count)

    @cached_property
    def _joint_tape(self) -> Tape:
        return Tape(self.compiled.joint_program, self.compiled.blocks, self.row_count)

    def _evaluate_tape(self, tape: Tape, parameters: FloatArray) -> FloatArray:
        with self._lock, np.errstate(all="ignore"):
            return tape.evaluate(parameters) + 0.0  # a copy, with no −0


def _compute_gradient_jacobian(
    compiled: CompiledCost, blocks: list[FloatArray], row_count: int, parameters: FloatArray
) -> FloatArray:
    if len(parameters) > _MAX_HESSIAN_SIZE and compiled.hessian_program.uses_arrays:
        raise InputError(
            f"The Hessian is computed for at most {_MAX_HESSIAN_SIZE:,} parameters, and this "
            f"model has {len(parameters):,}. Use a smaller model."
        )
    return forward_mode.compute_jacobian(compiled.hessian_program, blocks, row_count, parameters)


def _compute_symmetric_hessian(
    compiled: CompiledCost, blocks: list[FloatArray], row_count: int, parameters: FloatArray
) -> FloatArray:
    jacobian = _compute_gradient_jacobian(compiled, blocks, row_count, parameters)
    return jacobian / 2 + jacobian.T / 2


class BatchObjective:
    """The cost over one batch of an objective's rows. It is not thread-safe."""

    def __init__(self, objective: Objective, indices: IntArray) -> None:
        self.layout, self._compiled = objective.layout, objective.compiled
        self._blocks = [self._compiled.design_matrix.select_rows(indices)]
        self._row_count, self.is_quadratic = len(indices), objective.is_quadratic

    @property
    def cost_operations(self) -> int:
        """The operation count of one cost."""
        return self._compiled.cost_program.count_operations(self._row_count)

    @property
    def gradient_operations(self) -> int:
        """The operation count of one gradient."""
        return self._compiled.gradient_program.count_operations(self._row_count)

    def compute_cost(self, parameters: FloatArray, /) -> float:
        """Return the cost at `parameters`."""
        with np.errstate(all="ignore"):
            return float(self._cost_tape.evaluate(parameters)[0] + 0.0)

    def compute_costs(self, parameter_vectors: FloatArray, /) -> FloatArray:
        """Return the cost at each row of `parameter_vectors`."""
        return np.array([self.compute_cost(parameters) for parameters in parameter_vectors])

    def compute_gradient(self, parameters: FloatArray, /) -> FloatArray:
        """Return the gradient at `parameters`."""
        with np.errstate(all="ignore"):
            return self._gradient_tape.evaluate(parameters) + 0.0

    def compute_hessian(self, parameters: FloatArray, /) -> FloatArray:
        """Return the Hessian at `parameters`."""
        with np.errstate(all="ignore"):
            return _compute_symmetric_hessian(
                self._compiled, self._blocks, self._row_count, parameters
            )

    @cached_property
    def _cost_tape(self) -> Tape:
        return Tape(self._compiled.cost_program, self._blocks, self._row_count)

    @cached_property
    def _gradient_tape(self) -> Tape:
        return Tape(self._compiled.gradient_program, self._blocks, self._row_count)
