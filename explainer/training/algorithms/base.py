"""The protocol of an optimization algorithm, and the record of one update."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import NamedTuple, Protocol

from sympy import Expr

from explainer.array_types import FloatArray
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.layout import ParameterLayout
from explainer.training.algorithms.newton_equations import NewtonSystem

OptimizerState = dict[Variable, FloatArray]  # each array has one element for each parameter


class CostFunction(Protocol):
    """The cost over all the training rows, or over one batch."""

    layout: ParameterLayout

    @property
    def is_quadratic(self) -> bool:
        """Whether the Hessian is constant."""

    @property
    def cost_operations(self) -> int:
        """The operation count of one cost."""

    @property
    def gradient_operations(self) -> int:
        """The operation count of one gradient."""

    def compute_cost(self, parameters: FloatArray, /) -> float:
        """Return the cost at `parameters`."""

    def compute_costs(self, parameter_vectors: FloatArray, /) -> FloatArray:
        """Return the cost at each row of `parameter_vectors`."""

    def compute_gradient(self, parameters: FloatArray, /) -> FloatArray:
        """Return the gradient at `parameters`."""

    def compute_hessian(self, parameters: FloatArray, /) -> FloatArray:
        """Return the Hessian at `parameters`."""


class StageEntry(NamedTuple):
    """One quantity that an update computes."""

    quantity: Expr
    formula: Expr | None  # None for a value that only `description` defines
    value: float | FloatArray  # a scalar, or a vector or matrix whose axes run over the parameters
    description: str = ""  # one sentence for the reader
    operands: Mapping[Expr, float] = MappingProxyType({})  # the values of the formula's symbols


class Stage(NamedTuple):
    """A named part of an update. Consecutive stages with one name are repetitions of a loop."""

    name: str
    entries: tuple[StageEntry, ...]
    description: str = ""  # what the stage does, for the reader
    result: str = ""  # a word or two for how it ended, such as "accepted"
    is_elementwise: bool = False  # the entries are the optimizer's assignments, for each parameter
    system: NewtonSystem | None = None  # the linear system that the stage solves


class Iteration(NamedTuple):
    """The result of one update, and the stages that produced it."""

    learning_rate: float  # the one that was used
    next_parameters: FloatArray
    next_state: OptimizerState
    stages: tuple[Stage, ...]
    path: UpdatePath | None = None  # if the rate was searched for


type UpdatePath = Callable[[float], Iteration]  # an update as a function of its learning rate


class UpdateInputs(NamedTuple):
    """What an update starts from."""

    objective: CostFunction  # over the rows of this step's batch
    step: int
    parameters: FloatArray
    gradient: FloatArray
    state: OptimizerState
    learning_rate: float  # as scheduled
    stages: tuple[Stage, ...] = ()  # already computed; the assignments may read their entries


@dataclass(frozen=True)
class AlgorithmTraits:
    """What reports and diagnostics may know of an algorithm, in place of its name."""

    title: str
    is_plain_descent: bool = False  # θ ← θ − αg with the scheduled α
    selects_learning_rate: bool = False  # so the scheduled rate does not apply
    momentum: float | None = None  # β of the heavy-ball method
    stability_factor: float | None = None  # on a quadratic it converges if α < this × 2/λmax
    needs_decay: bool = False  # its steps do not shrink as the gradient does
    uses_hessian: bool = False  # so conditioning and the stable rate do not apply
    is_proximal: bool = False  # a soft threshold handles the kinks of `l1`


class Algorithm(Protocol):
    """An optimization algorithm. It holds no state of its own, so any step can be replayed."""

    @property
    def traits(self) -> AlgorithmTraits:
        """The properties that reports and diagnostics depend on."""

    def init_state(self, parameters: FloatArray) -> OptimizerState:
        """Return the optimizer state before the first update."""

    def compute_update(self, inputs: UpdateInputs) -> Iteration:
        """Return the update that leaves `inputs.step`. Non-finite values are returned as is."""

    def count_operations(self, objective: CostFunction) -> int:
        """Return the typical operation count of one `compute_update`."""


class DirectionAlgorithm(Algorithm, Protocol):
    """An algorithm whose learning rate a line search can select."""

    def prepare_update(self, inputs: UpdateInputs) -> UpdatePath:
        """Return the update that leaves `inputs.step`, as a function of the learning rate."""
