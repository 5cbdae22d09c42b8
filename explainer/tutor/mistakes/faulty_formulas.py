"""Mistake rules, and the formulas of a step after such rules rewrite them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from operator import or_
from typing import Any, Literal

from sympy import Expr

from explainer.document import Text
from explainer.quantities.adjoints import ChainOverrides
from explainer.quantities.overrides import Slots, StepFormulas
from explainer.quantities.registry import QuantityId
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.symbolic.expressions import Variable, substitute_nodes
from explainer.symbolic.model.definition import COST
lazy from explainer.prepared_problem import PreparedProblem

# Model definitions; a row's error or input; the cost; a partial derivative; the update rule;
# and the values that no formula gives: the Hessian, Newton's direction, a line search's rate.
# In a computation graph: the formula of a node's value, and that of its gradient.
Stage = Literal[
    "model",
    "row",
    "cost",
    "gradient",
    "update",
    "hessian",
    "direction",
    "rate",
    "node",
    "node-gradient",
]
UpdateGroups = tuple[tuple[Variable, ...], ...]
_NO_OVERRIDES = ChainOverrides()


@dataclass(frozen=True, eq=False)
class MistakeRule:
    """One variant of a mistake. `rewrite` receives each formula of `stages` and its owner."""

    mistake: str
    description: Text
    stages: tuple[Stage, ...]
    rewrite: Callable[[Expr, Variable], Expr] = lambda formula, _: formula
    # Groups of parameters, each updated before the gradient of the next group is computed.
    update_groups: UpdateGroups = ()
    is_rare: bool = False  # tried only if no common mistake matches
    # Worksheets choose their numbers by the other rules, so a printed sheet's key stays valid.
    is_marking_only: bool = False
    chain_overrides: ChainOverrides | None = None  # for a mistake inside the backward pass
    rewrite_value: Callable[[Any, StepEvaluator], Any] = lambda value, _: value

    @property
    def is_simulated(self) -> bool:
        """Whether it changes a simulation. If not, it describes a mistake undone in an answer."""
        return bool(self.stages or self.update_groups)


class FaultyFormulas(StepFormulas):
    """The formulas of `prepared`, with `mistake_rules` applied in order.

    If `is_chained`, or if a rule overrides the chain rule, each adjoint and each gradient is
    computed from the adjoints before it, so that a faulty or typed adjoint is carried on.
    """

    def __init__(
        self,
        prepared: PreparedProblem,
        mistake_rules: tuple[MistakeRule, ...],
        is_chained: bool = False,
    ) -> None:
        super().__init__(prepared)
        overrides = [rule.chain_overrides for rule in mistake_rules if rule.chain_overrides]
        self.is_chained = (is_chained or bool(overrides)) and self.registry.adjoints.is_defined
        self.chain_overrides = reduce(or_, overrides) if overrides else _NO_OVERRIDES
        self.mistake_rules = mistake_rules
        self.update_groups = next(
            (rule.update_groups for rule in mistake_rules if rule.update_groups), ()
        )
        self._formulas: dict[Variable, Expr] = {}

    def apply_mistakes(self, stage: Stage, formula: Expr, owner: Variable = COST) -> Expr:
        """Return `formula` rewritten by each mistake rule that applies to `stage`."""
        for mistake_rule in self.mistake_rules:
            if stage in mistake_rule.stages:
                formula = mistake_rule.rewrite(formula, owner)
        return formula

    def rewrite_value(self, stage: str, value: Any, evaluator: Any) -> Any:
        """Return `value` rewritten by each mistake rule that applies to `stage`."""
        for mistake_rule in self.mistake_rules:
            if stage in mistake_rule.stages:
                value = mistake_rule.rewrite_value(value, evaluator)
        return value

    def get_row_formula(self, quantity: QuantityId) -> Expr:
        """Return the rewritten formula of the per-row `quantity`."""
        if quantity.kind != "adjoint":
            return self.apply_mistakes("row", super().get_row_formula(quantity))
        adjoints, symbol = self.registry.adjoints, self.registry.get_owner(quantity)
        if symbol not in self._formulas:
            variable, overrides = adjoints.variable_by_symbol[symbol], self.chain_overrides
            if self.is_chained:
                formula = adjoints.build_chained_formula(variable, overrides)
                formula = substitute_nodes(formula, overrides.substitutions)
            else:
                formula = adjoints.get_formula(variable)
            self._formulas[symbol] = self.apply_mistakes("gradient", formula, symbol)
        return self._formulas[symbol]

    def get_formula(self, quantity: QuantityId) -> Expr:
        """Return the formula of `quantity`. A chained gradient does not have the named sums."""
        if self.is_chained and quantity.kind in ("sum", "term"):
            return get_faulty_formulas(self.prepared, ()).get_formula(quantity)
        return super().get_formula(quantity)

    def get_total(self, owner: Variable) -> Expr:
        """Return the rewritten cost, or partial derivative with respect to `owner`."""
        if owner not in self._formulas and self.is_chained and owner != COST:
            formula = self.registry.adjoints.build_chained_gradient(owner, self.chain_overrides)
            self._formulas[owner] = self.apply_mistakes("gradient", formula, owner)
        if owner not in self._formulas:
            stage: Stage = "cost" if owner == COST else "gradient"
            *earlier_rules, last_rule = self.mistake_rules or [None]
            if last_rule is None:
                return super().get_total(owner)
            formula = get_faulty_formulas(self.prepared, tuple(earlier_rules)).get_total(owner)
            self._formulas[owner] = (
                last_rule.rewrite(formula, owner) if stage in last_rule.stages else formula
            )
        return self._formulas[owner]

    @cached_property
    def definitions(self) -> dict[Variable, Expr]:
        """The rewritten definitions of the model."""
        definitions = self.registry.definitions
        if self.is_chained:
            chained = self.registry.adjoints.build_chained_definitions(self.chain_overrides)
            forward = self.prepared.model.definitions
            # The derivation's other definitions may read a δ, so they come last.
            definitions = forward | chained | definitions | chained
        return {
            variable: self.apply_mistakes("model", formula, variable)
            for variable, formula in definitions.items()
        }

    @cached_property
    def slots(self) -> Slots:
        """The rewritten assignments of the optimizer."""
        if not self.mistake_rules:
            return super().slots
        correct_slots = get_faulty_formulas(self.prepared, ()).slots
        return {
            slot: (variable, self.apply_mistakes("update", formula, variable))
            for slot, (variable, formula) in correct_slots.items()
        }


get_faulty_formulas = lru_cache(maxsize=512)(FaultyFormulas)
