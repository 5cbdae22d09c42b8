"""Alternative course conventions, each defined by the problem option that selects it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import format_shell_options, update_problem
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.model.cost_presets import COST_PRESETS
from explainer.training.optimizers import create_optimizer
from explainer.tutor.mistakes.faulty_formulas import get_faulty_formulas
from explainer.tutor.mistakes.search import WrongValue
from explainer.tutor.mistakes.simulated_run import SimulatedRun, get_source_step, is_computed

_COST_FAMILIES = (
    {
        "half-mse": "the cost has 1/(2m) in front",
        "mse": "the cost has 1/m in front",
        "half-sse": "the cost is half the sum of the squares",
        "sse": "the cost is the plain sum of the squares",
    },
    {"mae": "the cost is the mean absolute error", "sae": "the cost is the total absolute error"},
)
_SCALING_DESCRIPTIONS = {
    "zscore": "the standard deviation divides by m",
    "zscore-sample": "the standard deviation divides by m − 1",
    "minmax": "inputs are scaled as (x − min)/range",
    "mean-range": "inputs are scaled as (x − mean)/range",
    "max": "inputs are divided by their largest size",
    "none": "inputs are not scaled",
}
_OPTIONS_BY_MISTAKE = {
    "factor-of-two": ("cost", "l2", "l1"),
    "missed-average": ("cost", "l2", "l1"),
    "wrong-threshold": ("l1",),
    "unscaled-input": ("scale",),
}
_FIRST_MOMENT_RULE = "v = beta*v + (1 - beta)*g; "
_EPSILON_UNDER_ROOT_RULE = "theta = theta - rate*g/sqrt(s + eps)"
_OPTIMIZER_VARIANTS = {
    "momentum": {
        _FIRST_MOMENT_RULE
        + "theta = theta - rate*v": "momentum averages the gradients, with 1 − β",
        "v = beta*v + rate*g; theta = theta - v": "the rate is inside the velocity",
        "v = beta*v - rate*g; theta = theta + v": "the velocity holds the rate and the minus",
    },
    "adagrad": {"s = s + g^2; " + _EPSILON_UNDER_ROOT_RULE: "ε is under the root"},
    "rmsprop": {"s = beta*s + (1 - beta)*g^2; " + _EPSILON_UNDER_ROOT_RULE: "ε is under the root"},
    "adam": {
        _FIRST_MOMENT_RULE
        + "s = beta2*s + (1 - beta2)*g^2; theta = theta - rate*v/(sqrt(s) + eps)": (
            "Adam's averages are not corrected for starting at 0"
        )
    },
}


class Convention(NamedTuple):
    """An alternative convention, selected by setting the option `key` to `value`."""

    description: str  # completes "where ..."
    key: str
    value: Any

    def format_options(self, result: TrainingResult) -> str:
        """Return the command-line options that select this convention.

        They include the automatic settings of `result`, which would otherwise be chosen again.
        """
        automatic_options = {
            key: value for key, value in result.automatic_settings.items() if key != "steps"
        }
        options = {self.key: self.value}
        return format_shell_options(
            options | {key: value for key, value in automatic_options.items() if key != self.key}
        )

    def prepare_problem(self, result: TrainingResult) -> PreparedProblem:
        """Return the problem of `result`, prepared under this convention."""
        return _prepare_with_convention(result, self)

    def _can_reuse_config(self, result: TrainingResult) -> bool:
        config = result.run.config
        has_fixed_rate = not config.algorithm.traits.selects_learning_rate
        return self.key not in ("optimizer", "l1") and config.batch is None and has_fixed_rate

    def compute_value(self, result: TrainingResult, quantity: QuantityId) -> Any | None:
        """Return `quantity` under this convention, or None if it does not exist there."""
        try:
            if (
                is_computed(quantity)
                and not get_source_step(quantity)
                and self._can_reuse_config(result)
            ):
                # Step 0 needs no training run, which dominates the time on a wide table.
                prepared = self.prepare_problem(result)
                first_step = SimulatedRun(result).simulate_step(0)
                inputs = first_step.inputs._replace(dataset=prepared.train)
                simulated_step = replace(
                    first_step, formulas=get_faulty_formulas(prepared, ()), inputs=inputs
                )
                return simulated_step.compute_value(quantity)
            return get_quantity_value(
                _solve_with_convention(result, self, max(get_source_step(quantity), 2)), quantity
            )
        except InputError, KeyError:  # the run has no such quantity
            return None


def iter_conventions(
    result: TrainingResult, quantity: QuantityId, matches: Sequence[WrongValue] = ()
) -> Iterator[Convention]:
    """Yield the conventions that can change `quantity`.

    If mistakes explain the answer (`matches`), yield only conventions with the same effect.
    """
    keys = {
        key
        for wrong_value in matches
        for mistake in wrong_value.mistakes
        for key in _OPTIONS_BY_MISTAKE.get(mistake, ())
    }
    return (
        convention
        for convention in _iter_all_conventions(result, quantity)
        if not matches or convention.key in keys or quantity.kind == "error"
    )


def _iter_all_conventions(result: TrainingResult, quantity: QuantityId) -> Iterator[Convention]:
    prepared, is_after_update = result.prepared, bool(quantity.step)
    preset, problem = prepared.model.cost_preset, prepared.problem
    if is_after_update or quantity.kind in ("cost", "gradient", "parameter", "value", "adjoint"):
        for family in (family for family in _COST_FAMILIES if preset in family):
            yield from (
                Convention(description, "cost", cost)
                for cost, description in family.items()
                if cost != preset
            )
        for base in (10, 2) * (preset == "log-loss"):
            rebased_cost = f"{COST_PRESETS['log-loss']}/log({base})"
            yield Convention(f"logarithms are to base {base}", "cost", rebased_cost)
        if problem.l1:
            row_count = len(prepared.train or ())
            yield Convention("the lasso penalty has λ/(2m) in front", "l1", problem.l1 / 2)
            yield Convention("the lasso penalty has only λ in front", "l1", row_count * problem.l1)
        if problem.l2:
            yield Convention("there is no penalty", "l2", 0)
            yield Convention("the penalty has λ/m in front", "l2", 2 * problem.l2)
            row_count = len(prepared.train or ())
            yield Convention("the penalty has λ/2 in front", "l2", row_count * problem.l2)
            yield Convention("the penalty has only λ in front", "l2", 2 * row_count * problem.l2)
    if quantity.kind == "error" and preset in COST_PRESETS and "yhat - y" in COST_PRESETS[preset]:
        negated_error_cost = COST_PRESETS[preset].replace("yhat - y", "y - yhat")
        yield Convention("the error is actual minus predicted", "cost", negated_error_cost)
    if prepared.scaling.scalers:
        method = prepared.scaling.method
        yield from (
            Convention(description, "scale", scale)
            for scale, description in _SCALING_DESCRIPTIONS.items()
            if scale != method
        )
    if is_after_update:
        assignments = result.run.config.optimizer.assignments
        for preset, variants in _OPTIMIZER_VARIANTS.items():
            if (
                create_optimizer(update_problem(problem, {"optimizer": preset})).assignments
                == assignments
            ):
                yield from (
                    Convention(description, "optimizer", rule)
                    for rule, description in variants.items()
                )


@lru_cache(maxsize=32)
def _prepare_with_convention(result: TrainingResult, convention: Convention) -> PreparedProblem:
    return prepare_problem(
        update_problem(result.resolved_problem, {convention.key: convention.value}),
        result.prepared.table,
    )


@lru_cache(maxsize=32)
def _solve_with_convention(
    result: TrainingResult, convention: Convention, steps: int
) -> TrainingResult:
    changes = {convention.key: convention.value, "steps": steps, "tolerance": None}
    return solve_problem(update_problem(result.resolved_problem, changes), result.prepared.table)
