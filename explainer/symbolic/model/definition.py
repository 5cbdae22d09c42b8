"""The Model record: definitions and cost, with every name resolved."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, Literal, NamedTuple

from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.symbolic.dependencies import find_dependencies
from explainer.symbolic.expressions import (
    Variable,
    add,
    find_variables,
    iter_nodes_of_type,
    substitute_nodes,
)
from explainer.symbolic.functions import FUNCTIONS, Call
from explainer.symbolic.model.layout import ParameterLayout
lazy from explainer.symbolic.matrix_algebra import simplify_array_expression
lazy from explainer.symbolic.simplify import simplify_expression

COST = Variable("J", Role.COST)


class Feature(NamedTuple):
    """The source of an input's values, before scaling."""

    formula: Expr  # each variable with the role INPUT has the exact name of a column
    level: int | None = None  # for an indicator: 1 where the column has this level, else 0
    label: str = ""  # for display: size, x^2, town = Ashby


class Penalty(NamedTuple):
    """A regularization term of the cost."""

    key: Literal["l2", "l1"]  # of the problem
    strength: Variable  # λ, whose value is in `Model.fixed`
    weights: tuple[Variable, ...]
    formula: Expr  # a product of a constant factor and a sum over `weights`


class TargetTransform(NamedTuple):
    """A function of the target on the left of a model, which the cost compares with `fitted`."""

    fitted: Variable  # the right side; the prediction is the inverse function of it
    formula: Expr  # of the target


@dataclass(frozen=True, eq=False)
class Model:
    """The function to minimize. An objective has only `parameters`, `definitions` and `loss`."""

    parameters: tuple[Variable, ...]
    # Intermediate variables and predictions, in topological order.
    definitions: dict[Variable, Expr]
    loss: Expr  # the cost without its penalty; per-row variables occur only inside a RowSum
    inputs: dict[Variable, Feature] = field(default_factory=dict)
    targets: dict[Variable, str] = field(default_factory=dict)  # each with its column's name
    predictions: tuple[Variable, ...] = ()  # one for each target
    row_count_symbol: Variable | None = None  # with `batch`, it denotes the batch size
    row_count: int | None = None  # the value of `row_count_symbol`, if known and constant
    has_numeric_limit: bool = False  # a sum of the cost has `row_count` as its upper limit
    # Their row count, `total_count_symbol`, counts all the training rows.
    penalties: tuple[Penalty, ...] = ()
    total_count_symbol: Variable | None = None
    fixed: dict[Variable, Any] = field(default_factory=dict)  # `fixed`, and the penalty's λ
    # The means extracted from definitions and nested sums. They are taken over all the training
    # rows; `bind_mean_values` stores their values in `fixed`.
    means: dict[Variable, Expr] = field(default_factory=dict)
    classes: tuple[str, ...] = ()  # sorted, if the target is one-hot
    intercept: Variable | None = None  # the last bias parameter
    preset: str | None = None  # linear or logistic, if the model is a preset
    cost_preset: str | None = None  # if the cost is a preset
    likelihood: str | None = None  # the key in DISTRIBUTIONS, if the cost is derived from one
    target_transform: TargetTransform | None = None
    notes: tuple[str, ...] = ()  # assumptions to report, such as the choice of target

    @cached_property
    def penalty(self) -> Expr | None:
        """The sum of the penalties, or None if there is none."""
        return add(*(penalty.formula for penalty in self.penalties)) if self.penalties else None

    @cached_property
    def l1_penalty(self) -> Penalty | None:
        """The penalty of `l1`, or None."""
        return next((penalty for penalty in self.penalties if penalty.key == "l1"), None)

    @cached_property
    def cost(self) -> Expr:
        """The loss plus the penalty, if there is one."""
        return add(self.loss, *(penalty.formula for penalty in self.penalties))

    @cached_property
    def layout(self) -> ParameterLayout:
        """The position of each parameter in the flat vector. All sizes must be numbers."""
        return ParameterLayout(self.parameters)

    @cached_property
    def has_arrays(self) -> bool:
        """Whether any variable is a vector or a matrix."""
        return any(variable.shape for variable in self.variables)

    def simplify_formula(self, formula: Expr) -> Expr:
        """Return `formula` simplified, by the rules of matrix algebra if the model has arrays."""
        return (simplify_array_expression if self.has_arrays else simplify_expression)(formula)

    @property
    def compared_pairs(self) -> list[tuple[Variable, Expr]]:
        """Each predicted value, with the observed value that the cost compares it with."""
        if self.target_transform:
            return [self.target_transform]
        return list(zip(self.predictions, self.targets, strict=True))

    @property
    def variables(self) -> list[Variable]:
        """The parameters, inputs, targets, defined variables and constants."""
        constants = self.fixed | self.means
        return [*self.parameters, *self.inputs, *self.targets, *self.definitions, *constants]

    @cached_property
    def loss_dependencies(self) -> list[Variable]:
        """The variables in the loss, and those that its means depend on."""
        variables = find_variables(self.loss)
        mean_dependencies = find_dependencies(
            self.definitions_and_means,
            [variable for variable in variables if variable in self.means],
        )
        return list(dict.fromkeys([*variables, *mean_dependencies]))

    @cached_property
    def mean_dependencies(self) -> list[Variable]:
        """The means and the variables that they read, directly or through definitions."""
        return list(find_dependencies(self.definitions_and_means, self.means))

    @cached_property
    def definitions_and_means(self) -> dict[Variable, Expr]:
        """The formulas of the definitions and the means, in topological order."""
        formulas = self.definitions | self.means
        if not self.means:
            return formulas
        dependencies = {variable: find_variables(formula) for variable, formula in formulas.items()}
        order = TopologicalSorter(dependencies).static_order()
        return {variable: formulas[variable] for variable in order if variable in formulas}

    @cached_property
    def is_nonsmooth(self) -> bool:
        """Whether the cost or a definition calls a nonsmooth function."""
        return self.has_nonsmooth_loss or self.l1_penalty is not None

    @cached_property
    def has_nonsmooth_loss(self) -> bool:
        """Whether the loss or a definition calls a nonsmooth function."""
        calls = iter_nodes_of_type([self.loss, *self.definitions.values()], Call)
        return any(FUNCTIONS[node.function].is_nonsmooth for node in calls)

    def with_row_count(self, row_count: int | None) -> Model:
        """Return the model for `row_count` training rows; None if sums run over batches."""
        if self.has_numeric_limit and row_count != self.row_count:
            raise InputError(
                f"The cost sums over {self.row_count} rows, but {row_count} rows are usable. "
                "Write m for the row count."
            )
        return replace(self, row_count=row_count)

    def with_scaled_inputs(self, inputs: list[Variable]) -> Model:
        """Return the model with a prime on each of `inputs`, to distinguish scaled x′ from x."""
        primed_inputs = {
            x: Variable(x.name, x.role, x.style._replace(accent="prime"), True) for x in inputs
        }
        return replace(
            self,
            definitions={
                variable: substitute_nodes(formula, primed_inputs)
                for variable, formula in self.definitions.items()
            },
            means={
                variable: substitute_nodes(mean, primed_inputs)
                for variable, mean in self.means.items()
            },
            loss=substitute_nodes(self.loss, primed_inputs),
            inputs={
                primed_inputs.get(variable, variable): feature
                for variable, feature in self.inputs.items()
            },
        )
