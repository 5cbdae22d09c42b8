"""One simulated step, and the inputs that it produces for the next."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.printing.number_format import is_short_decimal
from explainer.quantities.graph_nodes import to_node_quantity
from explainer.quantities.overrides import Overrides, Rounding
from explainer.quantities.registry import NODE_KINDS, UPDATED_KINDS, QuantityId
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.quantities.step_inputs import StepInputs
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.layout import ParameterLayout
from explainer.training.config import TrainingConfig
from explainer.training.optimizers import THETA
from explainer.tutor.mistakes.faulty_formulas import FaultyFormulas


@dataclass(frozen=True, eq=False)
class SimulatedStep:
    """Chooses the inputs and overrides of a StepEvaluator, which computes every number."""

    formulas: FaultyFormulas
    config: TrainingConfig
    inputs: StepInputs
    typed_values: Mapping[QuantityId, float] = field(default_factory=dict)
    rounding: Rounding = field(default_factory=Rounding)
    correct_step: SimulatedStep | None = None  # with the same inputs, and no mistake rule

    @property
    def step(self) -> int:
        """The step number."""
        assert self.inputs.step is not None
        return self.inputs.step

    @cached_property
    def parameters(self) -> dict[Variable, Any]:
        """The parameter values before the update, as floats or arrays."""
        return self._layout.unflatten(self.inputs.parameters)

    @property
    def _layout(self) -> ParameterLayout:
        return self.formulas.prepared.model.layout

    @cached_property
    def evaluator(self) -> StepEvaluator:
        """The evaluator with this step's formulas, typed values and rounding."""
        overrides = Overrides(self.formulas, self.typed_values, self.rounding)
        inputs = self.inputs._replace(extra_values=self._compute_updated_weights())
        evaluator = StepEvaluator(self.formulas.prepared, inputs, self.config, overrides)
        if (
            self.correct_step
            and self.correct_step.formulas.definitions == self.formulas.definitions
        ):
            evaluator.share_caches(self.correct_step.evaluator)
        return evaluator

    def with_formulas(self, formulas: FaultyFormulas) -> SimulatedStep:
        """Return this step, which must have no mistake rule, evaluated with `formulas`."""
        # A typed sum applies only under its own parameter, and a substitution changes the inputs.
        is_shared = not formulas.chain_overrides.substitutions and not any(
            quantity.kind in ("sum", "term") for quantity in self.typed_values
        )
        return replace(self, formulas=formulas, correct_step=self if is_shared else None)

    def _replace_inputs(self, **changes: Any) -> SimulatedStep:
        return replace(self, inputs=self.inputs._replace(**changes), correct_step=None)

    def _compute_updated_weights(self) -> Mapping[Variable, Any]:
        """Return the updated values of the weights that a faulty backward pass reads.

        Each is computed from those of the later layers, so the last layer comes first.
        """
        substitutions = self.formulas.chain_overrides.substitutions
        if self.inputs.extra_values or not substitutions:
            return self.inputs.extra_values
        values = {symbol: self.parameters[weight] for weight, symbol in substitutions.items()}
        for _ in self.formulas.prepared.model.definitions:  # bounds the number of layers
            step = self._replace_inputs(extra_values=values)
            previous_values, values = (
                values,
                {
                    symbol: step._compute_next_parameter(weight)
                    for weight, symbol in substitutions.items()
                },
            )
            if all(map(np.array_equal, previous_values.values(), values.values(), strict=True)):
                break
        return values

    def resolve_quantity(self, quantity: QuantityId) -> QuantityId:
        """Return `quantity`, as a node if it follows from values that were typed for nodes."""
        if self.formulas.mistake_rules or not any(
            typed.kind in NODE_KINDS and (typed.row, typed.step) == (quantity.row, self.step)
            for typed in self.typed_values
        ):
            return quantity
        return to_node_quantity(self.formulas.prepared, quantity) or quantity

    def compute_value(self, quantity: QuantityId) -> Any:
        """Return the quantity in this step, whatever step it names.

        For what an update sets, that is the value after it. A per-row quantity that names no row
        gives an array.
        """
        quantity = self.resolve_quantity(quantity)
        step = self.step + (quantity.kind in UPDATED_KINDS)
        evaluator = self.evaluator
        if quantity.kind in ("gradient", *UPDATED_KINDS):
            registry = self.formulas.registry
            owner = registry.get_owner(registry.split_entry(quantity)[0])
            evaluator = self.get_gradient_step(owner).evaluator
        return evaluator.compute(quantity._replace(step=step))

    def get_gradient_step(self, owner: Variable) -> SimulatedStep:
        """Return the step that computes ∂J/∂`owner`, after any earlier sequential updates."""
        return self._gradient_steps.get(owner, self)

    @cached_property
    def _gradient_steps(self) -> dict[Variable, SimulatedStep]:
        gradient_steps: dict[Variable, SimulatedStep] = {}
        gradient_step = self
        for group in self.formulas.update_groups:
            gradient_steps |= dict.fromkeys(group, gradient_step)
            if len(gradient_steps) < len(self.parameters):
                updated = gradient_step.parameters | {
                    variable: gradient_step._compute_next_parameter(variable) for variable in group
                }
                gradient_step = gradient_step._replace_inputs(
                    parameters=self._layout.flatten(updated)
                )
        return gradient_steps

    def _compute_next_parameter(self, variable: Variable) -> Any:
        """Return the updated value of `variable`: as typed if it was, and otherwise rounded."""
        value = self.evaluator.compute_update(variable)[THETA.name].value
        rounded = round_parameters(self.rounding, value, self.parameters[variable])
        return override_parameter(self.typed_values, variable, self.step + 1, rounded)

    @cached_property
    def _next_values(self) -> tuple[FloatArray, dict[Variable, FloatArray]]:
        """The parameters and optimizer state that the next step starts from."""
        gradient_steps = {
            variable: self.get_gradient_step(variable) for variable in self.parameters
        }
        parameters = {
            variable: gradient_step._compute_next_parameter(variable)
            for variable, gradient_step in gradient_steps.items()
        }
        updates = {
            variable: gradient_step.evaluator.compute_update(variable)
            for variable, gradient_step in gradient_steps.items()
        }
        return self._layout.flatten(parameters), {
            state: self._layout.flatten(
                {variable: update[state.name].operand for variable, update in updates.items()}
            )
            for state in self.inputs.optimizer_state
        }

    def advance(self, formulas: FaultyFormulas, inputs: StepInputs) -> SimulatedStep:
        """Return the next step: this one's results, with the batch and rate of `inputs`."""
        parameters, optimizer_state = self._next_values
        inputs = inputs._replace(parameters=parameters, optimizer_state=optimizer_state)
        return SimulatedStep(formulas, self.config, inputs, self.typed_values, self.rounding)


def override_parameter(
    typed_values: Mapping[QuantityId, float], parameter: Variable, step: int, value: Any
) -> Any:
    """Return `value` with each entry that `typed_values` has for `parameter` at `step`."""
    quantity = QuantityId("parameter", parameter.name, step=step)
    if not (parameter.shape and typed_values):
        return typed_values.get(quantity, value)
    entries = [
        typed_values.get(quantity.with_index(index), entry)
        for index, entry in np.ndenumerate(value)
    ]
    return np.reshape(entries, np.shape(value))


def round_parameters(rounding: Rounding, values: Any, previous: Any | None) -> Any:
    """Return `values` with each entry rounded, unless that distorts its change from `previous`.

    If `previous` is None, a short decimal is taken as a given initial value and is not rounded.
    """
    if "parameter" not in rounding.stages:
        return values
    rounded = rounding("parameter", values)
    if previous is None:
        is_rounded = ~np.vectorize(is_short_decimal, [bool])(values)
    else:
        with np.errstate(all="ignore"):
            is_rounded = abs(rounded - values) <= abs(values - previous) / 4
    return np.where(is_rounded, rounded, values)[()]
