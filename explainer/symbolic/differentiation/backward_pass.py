"""Symbolic backpropagation: the derivative of one row's cost with respect to each statement."""

from abc import ABC, abstractmethod

from sympy import Expr

from explainer.document import Role
from explainer.symbolic.dependencies import find_consumers
from explainer.symbolic.differentiation.steps import DerivationStep, PartialDerivation
from explainer.symbolic.expressions import ONE, Diff, SymbolStyle, Variable, find_variables
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import Model
from explainer.symbolic.simplify import count_nodes

_MIN_DELTA_NODES = 40  # an adjoint with this many nodes is named δ even if it is used once


class BackwardPass(ABC):
    """The adjoint ∂root/∂v of each v in `statements`, derived from `root` backwards.

    `statements` are in evaluation order and include that of `root`. Subclasses supply the chain
    rule for one statement, and their notation's conventions for δ.
    """

    def __init__(
        self, model: Model, root: Variable, statements: dict[Variable, Expr], used_names: set[str]
    ) -> None:
        self.model, self.root, self.statements = model, root, statements
        self.used_names, self.parameters = used_names, set(model.parameters)
        self.inputs = {
            variable: [
                other
                for other in find_variables(formula)
                if other in statements or other in self.parameters
            ]
            for variable, formula in statements.items()
        }
        self.consumers = find_consumers(statements, root)
        self.adjoints: dict[Variable, Expr] = {root: ONE}  # each is a δ or a formula
        self.deltas: dict[Variable, Expr] = {}
        self.partials: list[PartialDerivation] = []
        for variable in reversed(statements):
            if variable in self.consumers:
                self._add_adjoint(variable)

    @abstractmethod
    def _derive_adjoint(self, variable: Variable) -> tuple[DerivationStep, ...]:
        """Return the steps that write ∂root/∂`variable` with the adjoints of its consumers."""

    @abstractmethod
    def _is_reused(self, variable: Variable, node_count: int) -> bool:
        """Return whether later lines repeat the adjoint of `variable`, so that it needs a name."""

    @abstractmethod
    def _suggest_delta_suffixes(self, variable: Variable) -> list[str]:
        """Return the suffixes for the name of the δ of `variable`, the preferred one first."""

    def _format_delta_subscript(self, suffix: str) -> str:
        return suffix.replace("yhat", "ŷ").replace("Yhat", "Ŷ")

    def _add_adjoint(self, variable: Variable) -> None:
        derivative, steps = Diff(self.root, variable), self._derive_adjoint(variable)
        adjoint, delta = PartialDerivation(derivative, steps).result, None
        node_count = count_nodes(adjoint)
        if node_count >= _MIN_DELTA_NODES or self._is_reused(variable, node_count):
            delta = self._make_delta(variable)
            self.deltas[delta] = adjoint
        self.adjoints[variable] = adjoint if delta is None else delta
        self.partials.append(PartialDerivation(derivative, steps, delta))

    def _make_delta(self, variable: Variable) -> Variable:
        names = [f"delta_{suffix}" for suffix in self._suggest_delta_suffixes(variable)]
        name = choose_unused_name(names, self.used_names)
        self.used_names.add(name)
        subscript = self._format_delta_subscript(name.removeprefix("delta_"))
        style = SymbolStyle("Δ" if len(variable.shape) == 2 else "δ", subscript)
        return Variable(name, Role.GRADIENT, style, self.root.is_per_row).with_shape(variable.shape)
