"""Numerical comparison of formulas at seeded random parameters, on training and generated rows."""

from collections.abc import Callable, Container
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.quantities.forward_pass import Scope
from explainer.quantities.registry import QuantityId
from explainer.symbolic.arrays import get_shape, is_array_call
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Variable, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import COST
from explainer.tutor.answers.calculations import compute_rounding_error
from explainer.tutor.answers.design_matrix import stack_row_values
from explainer.tutor.answers.generated_rows import RowVariation, choose_row_variation, generate_rows
from explainer.tutor.mistakes.array_differentiation import evaluate_array_derivatives
from explainer.tutor.mistakes.differentiation import evaluate_derivatives
from explainer.tutor.mistakes.faulty_formulas import FaultyFormulas
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.mistakes.simulated_step import SimulatedStep
lazy from explainer.pipeline.solve import TrainingResult

_PARAMETER_MAGNITUDES = (1, 1, 0.3, 3, 0.1, 10, 1e-2, 1e2, 1e-3, 1e3, 1e-5, 1e6)
_SATURATION_THRESHOLD = 12  # above it, equivalent forms of a sigmoid differ in floating point
_RELATIVE_TOLERANCE = 1e-7
_GENERATED_PROBE_COUNT = 3


@lru_cache(maxsize=8)
def build_probes(result: TrainingResult) -> tuple[SimulatedStep, ...]:
    """Return steps at random parameters: of many magnitudes, and near the run's endpoints."""
    probe, rng = SimulatedRun(result).simulate_step(0), np.random.default_rng(0)
    size, endpoints = len(probe.inputs.parameters), result.run.history.parameters[[0, -1, -1]]
    points = [magnitude * rng.uniform(0.3, 1, size) for magnitude in _PARAMETER_MAGNITUDES]
    points = [
        point * (rng.choice([-1, 1], size) if index % 4 else 1)
        for index, point in enumerate(points)
    ]
    points += [endpoint * rng.uniform(0.6, 1.4, size) for endpoint in endpoints if endpoint.all()]
    probes = [_create_probe(probe, index % 3, point, rng) for index, point in enumerate(points)]
    finite_probes = [
        probe for probe in probes if np.isfinite(probe.compute_value(QuantityId("cost")))
    ] or probes
    unsaturated_probes = [probe for probe in finite_probes if not is_saturated(probe)]
    return tuple(unsaturated_probes if len(unsaturated_probes) > 2 else finite_probes)


def _create_probe(
    template: SimulatedStep, step: int, parameters: FloatArray, rng: np.random.Generator
) -> SimulatedStep:
    """Return `template` on all rows at `parameters`, with a random optimizer state."""
    config, state_names = template.config, template.inputs.optimizer_state
    state = rng.uniform(0.2, 2, (len(parameters), len(state_names))).T
    learning_rate = config.compute_learning_rate(step)
    if config.algorithm.traits.selects_learning_rate:  # a formula must hold for any rate
        learning_rate = rng.uniform(0.1, 0.9)
    inputs = template.inputs._replace(
        parameters=parameters,
        step=step,
        batch=None,
        learning_rate=learning_rate,
        optimizer_state=dict(zip(state_names, state, strict=True)),
    )
    return replace(template, inputs=inputs)


@lru_cache(maxsize=16)
def _generate_probes(
    result: TrainingResult, variation: RowVariation | None
) -> tuple[SimulatedStep, ...]:
    """Return the first probes again, on generated rows."""
    if variation is None or result.prepared.train is None:
        return ()
    dataset = generate_rows(result.prepared.train, variation)
    probes = build_probes(result)[:_GENERATED_PROBE_COUNT]
    return tuple(replace(probe, inputs=probe.inputs._replace(dataset=dataset)) for probe in probes)


def is_saturated(probe: SimulatedStep, threshold: float = _SATURATION_THRESHOLD) -> bool:
    """Return whether the input of an exponential function exceeds `threshold` in magnitude."""
    formulas = (*probe.formulas.definitions.values(), probe.formulas.get_total(COST))
    calls = (
        node
        for formula in formulas
        for node in iter_subexpressions(formula)
        if is_call(node, "sigmoid", "tanh", "softplus", "exp") or is_array_call(node, "softmax")
    )
    scope = probe.evaluator.row_sums.get_scope()
    return any(
        np.max(np.abs(evaluate_expression(call.args[1], scope))) > threshold for call in calls
    )


class SampledFormula:
    """A formula with its value at each probe. For an update formula, `parameter` is its target."""

    def __init__(
        self, result: TrainingResult, formula: Expr, parameter: Variable | None = None
    ) -> None:
        prepared = result.prepared
        derivation = prepared.derivation
        self.costs = derivation.row_costs | {COST: prepared.model.cost}
        if prepared.model.has_arrays:
            self.formula = evaluate_array_derivatives(formula, prepared.model, derivation)
        else:
            definitions = prepared.model.definitions | derivation.definitions | self.costs
            self.formula = evaluate_derivatives(formula, definitions)
        self.parameter = parameter
        self.variation = choose_row_variation(prepared, self.formula, result.run.config.rate)
        self.table_probes = build_probes(result)
        self.probes = (*_generate_probes(result, self.variation), *self.table_probes)
        scopes = [self.build_scope(probe) for probe in self.probes]
        self.values = [evaluate_expression(self.formula, scope) for scope in scopes]
        self.rounding_errors = [compute_rounding_error(self.formula, scope) for scope in scopes]

    def build_scope(self, probe: SimulatedStep) -> Scope:
        """Return the variable values that `self.formula` needs at `probe`."""
        scope = dict(probe.evaluator.row_sums.get_scope())
        scope |= stack_row_values(self.formula, scope)
        if missing_variables := self.formula.free_symbols - scope.keys():
            parameter = self.parameter or next(iter(probe.parameters))
            update = probe.evaluator.compute_update(parameter).values()
            assigned = {assignment.variable: assignment.value for assignment in update}
            scope = assigned | probe.evaluator.build_update_scope(parameter) | scope
            scope |= {
                variable: evaluate_expression(formula, scope)
                for variable, formula in self.costs.items()
                if variable in missing_variables
            }
        return scope

    @property
    def is_per_row(self) -> bool:
        """Whether the formula has one value per row."""
        value = self.values[0]
        return np.ndim(value) > len(get_shape(self.formula)) and len(value) > 1

    def is_equivalent(self, other: SampledFormula) -> bool:
        """Return whether this formula and `other` agree at the probes that they share."""
        probes = self.probes if self.variation == other.variation else self.table_probes
        return self.matches_values(
            lambda probe: evaluate_expression(other.formula, other.build_scope(probe)), probes
        )

    def matches_quantity(
        self, quantity: QuantityId, formulas: FaultyFormulas | None = None, table_only: bool = False
    ) -> bool:
        """Return whether the formula equals `quantity`, computed with `formulas` if they are given.

        `table_only` excludes the probes on generated rows.
        """
        quantity = quantity._replace(row=None)
        probes = self.table_probes if table_only else self.probes
        return self.matches_values(
            lambda probe: with_formulas(formulas, probe).compute_value(quantity), probes
        )

    def matches_values(
        self, compute_expected: Callable[[SimulatedStep], Any], probes: Container[SimulatedStep]
    ) -> bool:
        """Return whether the formula equals `compute_expected` at `probes`, and is mostly finite.

        Probes at which the expected value is not finite are skipped.
        """
        match_count = undefined_count = 0
        for probe, actual, rounding_error in zip(
            self.probes, self.values, self.rounding_errors, strict=True
        ):
            if probe not in probes:
                continue
            if not np.isfinite(expected := compute_expected(probe)).all():
                continue
            if not np.isfinite(actual).all():
                undefined_count += 1
            elif _is_close(actual, expected, rounding_error, probe, self.parameter):
                match_count += 1
            else:
                return False
        return match_count > undefined_count


def with_formulas(formulas: FaultyFormulas | None, probe: SimulatedStep) -> SimulatedStep:
    """Return `probe` evaluated with `formulas`, or `probe` itself if they are None."""
    return probe if formulas is None else probe.with_formulas(formulas)


def _is_close(
    actual: Any,
    expected: Any,
    rounding_error: Any,
    probe: SimulatedStep,
    parameter: Variable | None,
) -> bool:
    """Return whether the values agree. For an update, the tolerance scales with the step size."""
    origin = 0.0
    if parameter is not None:
        origin = probe.formulas.registry.get_parameter_value(
            probe.inputs.parameters, parameter.name
        )
    with np.errstate(all="ignore"):
        tolerance = (
            _RELATIVE_TOLERANCE * np.max(np.abs(expected - origin))
            + 1e-13 * (np.max(np.abs(origin)) or 10)
            + rounding_error
        )
        return bool(np.all(np.abs(actual - expected) <= tolerance))
