"""The settings of one training run."""

from dataclasses import dataclass
from functools import cached_property

from explainer.array_types import FloatArray
from explainer.errors import InputError
from explainer.numeric.objective import Objective
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import Variable
from explainer.training.algorithms.assignments import AssignmentAlgorithm
from explainer.training.algorithms.backtracking import BacktrackingLineSearch
from explainer.training.algorithms.base import Algorithm, DirectionAlgorithm
from explainer.training.algorithms.exact_line_search import ExactLineSearch
from explainer.training.algorithms.line_search import LineSearch
from explainer.training.algorithms.newton import MAX_PARAMETER_COUNT, NewtonMethod
from explainer.training.optimizers import MULTIPLIER, SHRINKAGE, Optimizer, create_optimizer

# By the value of the key `rate`.
LINE_SEARCHES: dict[str, type[LineSearch]] = {
    "backtracking": BacktrackingLineSearch,
    "exact": ExactLineSearch,
}


@dataclass(frozen=True, eq=False)
class TrainingConfig:
    """The settings with every automatic choice resolved. Fields match the problem's keys."""

    optimizer: Optimizer
    start: FloatArray
    rate: float  # of the first update; a line search starts from it at every step
    decay: float = 0.0
    steps: int = 0  # the maximum
    tolerance: float | None = None
    batch: int | None = None
    shuffle: bool = False
    seed: int = 0
    line_search: str | None = None  # a key of LINE_SEARCHES
    multipliers: FloatArray | None = None  # of the learning rate, for each parameter
    shrinkage: FloatArray | None = None  # λ/m of `l1` for each weight, and 0 for each bias

    @property
    def vector_constants(self) -> dict[Variable, FloatArray]:
        """The constants of the assignments that have a value for each parameter."""
        vectors = {MULTIPLIER: self.multipliers, SHRINKAGE: self.shrinkage}
        return {variable: vector for variable, vector in vectors.items() if vector is not None}

    @cached_property
    def algorithm(self) -> Algorithm:
        """The algorithm that computes each update."""
        algorithm: DirectionAlgorithm = AssignmentAlgorithm(self.optimizer, self.vector_constants)
        if self.optimizer.uses_hessian:
            algorithm = NewtonMethod(algorithm, is_damped=bool(self.line_search))
        return LINE_SEARCHES[self.line_search](algorithm) if self.line_search else algorithm

    def compute_learning_rate(self, step: int) -> float:
        """Return the scheduled learning rate at `step`. `Iteration` has the rate that was used."""
        return self.rate / (1 + self.decay * step)


def _validate_newton_problem(problem: Problem, parameter_count: int) -> None:
    if parameter_count > MAX_PARAMETER_COUNT:
        raise InputError(
            f"Newton's method solves one equation for each parameter in every update, and takes at "
            f"most {MAX_PARAMETER_COUNT:,} parameters. This model has {parameter_count:,}. "
            "Use --optimizer adam, or a smaller model."
        )
    if problem.l1:
        raise InputError(
            "Newton's method needs second derivatives, and the penalty of --l1 has none where a "
            "weight is 0. Use --optimizer gd, whose soft threshold handles it, or use --l2."
        )


def create_training_config(
    problem: Problem, objective: Objective, initial_parameters: FloatArray
) -> TrainingConfig:
    """Return the settings that `problem` gives, with rate 1 for `auto` and no steps yet."""
    line_search = str(problem.rate) if problem.rate in LINE_SEARCHES else None
    optimizer = create_optimizer(problem)
    if optimizer.uses_hessian:
        _validate_newton_problem(problem, len(initial_parameters))
        line_search = "backtracking" if problem.rate == "auto" else line_search
    if line_search and problem.decay:
        raise InputError(
            f"--rate {problem.rate} picks the rate of every update, so --decay {problem.decay:g} "
            "has nothing to shrink. Leave out --decay, or give --rate a number."
        )
    return TrainingConfig(
        optimizer=optimizer,
        start=initial_parameters,
        rate=1.0 if isinstance(problem.rate, str) else problem.rate,
        decay=problem.decay or 0.0,
        tolerance=problem.tolerance,
        batch=problem.batch,
        shuffle=problem.shuffle,
        seed=problem.seed,
        line_search=line_search,
        shrinkage=objective.shrinkage if optimizer.is_proximal else None,
    )
