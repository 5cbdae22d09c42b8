"""The partial derivatives of a model's cost. The result of each is the compiler's input."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, lru_cache

import numpy as np
from sympy import Expr

from explainer.symbolic.differentiation.scalar_gradient import ParameterGroup, ScalarDifferentiator
from explainer.symbolic.differentiation.steps import (
    PartialDerivation,
)
from explainer.symbolic.expressions import (
    Diff,
    Variable,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST, Model
lazy from explainer.symbolic.differentiation.array_gradient import ArrayDifferentiator


@dataclass(frozen=True, eq=False)
class Derivation:
    """The step-by-step derivation of a model's gradient. Each partial is derived on demand."""

    parameters: tuple[Variable, ...]
    derive_partial: Callable[[Variable], PartialDerivation]  # memoized
    generic_group: ParameterGroup | None = None  # printed once, as θⱼ with the input xⱼ
    # The weights of each unit. Their steps differ only in variables; their substeps differ more.
    unit_groups: tuple[ParameterGroup, ...] = ()
    # With a backward pass: the row costs, the loss in terms of them, and their derivatives.
    row_costs: dict[Variable, Expr] = field(default_factory=dict)
    loss: Expr | None = None
    backward_partials: tuple[PartialDerivation, ...] = ()
    definitions: dict[Variable, Expr] = field(default_factory=dict)  # the δs, in evaluation order
    # The names that an array derivation introduces, such as r = Xw − y. Those that the gradient
    # needs also precede the δs in `definitions`.
    intermediates: dict[Variable, Expr] = field(default_factory=dict)
    # `intermediates`, and the definitions and costs rewritten with them, in evaluation order.
    restated_formulas: dict[Variable, Expr] = field(default_factory=dict)

    @property
    def groups(self) -> tuple[ParameterGroup, ...]:
        """The generic group if there is one, else the unit groups."""
        return (self.generic_group,) if self.generic_group else self.unit_groups

    @cached_property
    def gradient(self) -> dict[Variable, Expr]:
        """The formula of the partial derivative for each parameter."""
        results: dict[Variable, Expr] = {}
        for group in self.groups:
            result = group.partial.result
            results |= {
                variable: substitute_nodes(result, group.get_substitutions(variable))
                for variable in group.members
            }
        return {
            parameter: results[parameter]
            if parameter in results
            else self.get_partial(parameter).result
            for parameter in self.parameters
        }

    def get_partial(self, parameter: Variable) -> PartialDerivation:
        """Return the derivation of ∂J/∂`parameter`."""
        if (group := self.generic_group) is None or parameter not in group.members:
            return self.derive_partial(parameter)
        steps = (
            step.substitute(group.get_substitutions(parameter)) for step in group.partial.steps
        )
        return PartialDerivation(Diff(COST, parameter), tuple(steps))


@dataclass(frozen=True)
class _ModelCacheKey:
    content: tuple[object, ...]
    model: Model = field(compare=False)


def differentiate_model(model: Model) -> Derivation:
    """Return the derivation for `model`, cached by content so that equal models share it."""
    values = (getattr(model, model_field.name) for model_field in fields(model))
    return _differentiate_cached(_ModelCacheKey(tuple(map(_to_hashable, values)), model))


def _to_hashable(value: object) -> object:
    if isinstance(value, dict):
        return tuple((key, _to_hashable(item)) for key, item in value.items())
    return value.tobytes() if isinstance(value, np.ndarray) else value


def _differentiate_scalars(model: Model) -> Derivation:
    differentiator = ScalarDifferentiator(model)
    backward_passes = differentiator.backward_passes.values()
    return Derivation(
        parameters=model.parameters,
        derive_partial=differentiator.derive_partial,
        generic_group=differentiator.build_generic_group(),
        unit_groups=differentiator.build_unit_groups(),
        row_costs=differentiator.row_costs,
        loss=differentiator.loss if backward_passes else None,
        backward_partials=tuple([*item.partials for item in backward_passes]),
        definitions={**item.deltas for item in backward_passes},
    )


def _differentiate_arrays(model: Model) -> Derivation:
    differentiator = ArrayDifferentiator(model)
    return Derivation(
        parameters=model.parameters,
        derive_partial=differentiator.partials.__getitem__,
        row_costs=differentiator.row_costs,
        loss=differentiator.loss,
        backward_partials=tuple([*item.partials for item in differentiator.backward_passes]),
        definitions=differentiator.collect_definitions(),
        intermediates=differentiator.intermediates,
        restated_formulas={
            **item.forward_pass.restated_formulas for item in differentiator.backward_passes
        },
    )


@lru_cache(maxsize=16)
def _differentiate_cached(key: _ModelCacheKey) -> Derivation:
    model = key.model
    return _differentiate_arrays(model) if model.has_arrays else _differentiate_scalars(model)
