"""Evaluation of the quantities and conditions in lesson text. Problems are trained on demand."""

import copy
import math
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, get_args

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.course.lesson import Lesson
from explainer.course.parser import PROBLEM_NAME
from explainer.course.problem_blocks import solve_problem_block
from explainer.data.table import Column, Table
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.metrics import compute_metrics, predict_targets
from explainer.diagnostics.outcome import Outcome
from explainer.document import Role
from explainer.errors import FormulaError, InputError
from explainer.names import NameIndex
from explainer.pipeline.branching import freeze_scaling
from explainer.pipeline.solve import TrainingResult, restart_training, solve_problem
from explainer.problem.options import update_problem
from explainer.problem.value_parsers import parse_index
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.parameter_lookup import resolve_parameter_names
from explainer.symbolic.parsing.parser import parse_formula

_IDENTIFIER = r"[^\W\d]\w*(?:-[^\W\d]\w*)*"
_ENTRY = r"(?:\[[0-9]+(?:, ?[0-9]+)?\])?"
_QUANTITY = re.compile(
    rf"(?<![\w.])(?:(?P<problem>{PROBLEM_NAME}):)?"
    rf"(?P<name>{_IDENTIFIER}{_ENTRY}(?:\.(?:{_IDENTIFIER}|[0-9]+|`[^`]+`){_ENTRY})*(?:@\w+)?)"
    r"(?![\w(])"
)
_OUTCOME = re.compile(rf"(?:({PROBLEM_NAME}):)?outcome\s+is\s+(not\s+)?([\w-]+)")
_COLUMN = re.compile(rf"(?:({PROBLEM_NAME}):)?(cell|new)\.({_IDENTIFIER})(?:\.[0-9]+)?")
_RELATIONS: dict[str, Callable[[float, float], bool]] = {
    "<=": operator.le,
    ">=": operator.ge,
    "<": operator.lt,
    ">": operator.gt,
    "=": lambda left, right: math.isclose(left, right, rel_tol=1e-4, abs_tol=1e-9),
}
_UPDATE_RULE_KEYS = {"rate", "beta"}  # they change neither the cost nor the start
_METRIC_FIELDS = {
    "error": "mae",
    "baseline": "baseline_mae",
    "rows": "row_count",
    **{name: name for name in ("cost", "rmse", "r2", "accuracy")},
}
_ROLES = {
    "cost": Role.COST,
    "parameter": Role.PARAMETER,
    "gradient": Role.GRADIENT,
    "prediction": Role.PREDICTION,
    "error": Role.ERROR,
    "learning-rate": Role.RATE,
    "unscaled": Role.INPUT,
}


class ValueResolver:
    """Evaluates a lesson's quantities. Names with no prefix refer to `problem_name`."""

    def __init__(self, lesson: Lesson) -> None:
        self.lesson, self.problem_name = lesson, ""
        self._results: dict[str, TrainingResult] = {}

    def with_problem(self, problem_name: str) -> ValueResolver:
        """Return a resolver that shares this one's cache and defaults to `problem_name`."""
        resolver = copy.copy(self)
        resolver.problem_name = problem_name
        return resolver

    def with_changes(self, changes: Mapping[str, Any]) -> ValueResolver:
        """Return a resolver with `changes` applied to the default problem, keeping its scaling."""
        result = self.get_result()
        prepared = result.prepared
        problem = update_problem(freeze_scaling(prepared), changes)
        if not changes.keys() <= _UPDATE_RULE_KEYS:
            return self.with_result(solve_problem(problem, prepared.table))
        # A restart shares the search for the optimum.
        scaling = replace(prepared.scaling, is_automatic=False)
        changed = replace(result, prepared=replace(prepared, problem=problem, scaling=scaling))
        return self.with_result(restart_training(changed, prepared.initial_parameters))

    def with_result(self, result: TrainingResult) -> ValueResolver:
        """Return a resolver in which `result` is the run of the default problem."""
        resolver = copy.copy(self)
        resolver._results = self._results | {self.problem_name: result}
        return resolver

    def get_result(self, name: str = "") -> TrainingResult:
        """Return the cached training result of problem `name`, or of the default problem."""
        name = name or self.problem_name
        if not name:
            raise InputError("No problem is defined before this line. Add a problem block.")
        if name not in self.lesson.problems:
            advice = NameIndex(self.lesson.problems).format_advice(name, "problems")
            raise InputError(f"There is no problem called {name}. {advice}")
        if name not in self._results:
            self._results[name] = solve_problem_block(self.lesson, name)
        return self._results[name]

    def find_quantity(self, text: str) -> tuple[TrainingResult, QuantityId] | None:
        """Return the result and quantity that `text` names, or None if it is no step quantity."""
        match = _QUANTITY.fullmatch(text.strip())
        if not match or _find_run_value_getter(
            result := self.get_result(match["problem"]), match["name"]
        ):
            return None
        return result, parse_quantity(result.prepared, match["name"], result.run.last_step)

    def find_array(self, text: str) -> FloatArray | None:
        """Return the value of `text` if it names a vector or a matrix, and otherwise None."""
        match = _QUANTITY.fullmatch(text.strip())
        if not match or not self.get_result(match["problem"]).prepared.model.has_arrays:
            return None
        resolved = self.find_quantity(text)
        value = get_quantity_value(*resolved) if resolved else 0.0
        return np.asarray(value, float) if np.ndim(value) else None

    def get_role(self, text: str) -> Role:
        """Return the role that sets the colour of the value of `text`."""
        if resolved := self.find_quantity(text):
            return _ROLES.get(resolved[1].kind, Role.PLAIN)
        if not (match := _COLUMN.fullmatch(text)):
            return Role.PLAIN
        if match[3] not in self.get_result(match[1]).prepared.model.targets.values():
            return Role.INPUT
        return Role.PREDICTION if match[2] == "new" else Role.TARGET

    def evaluate(self, text: str) -> float:
        """Return the value of `text`: a quantity, or an arithmetic expression in quantities."""
        values_by_name: dict[str, float] = {}

        def replace_with_placeholder(match: re.Match[str]) -> str:
            if match[0] not in values_by_name:
                values_by_name[match[0]] = self._evaluate_name(
                    self.get_result(match["problem"]), match["name"]
                )
            return f"`{list(values_by_name).index(match[0])}`"

        try:
            template = _QUANTITY.sub(replace_with_placeholder, text)
            formula = _parse_template(template, len(values_by_name))
        except FormulaError as error:
            raise InputError(f"In {text}: {error.reason}") from None
        values = {Variable(str(i)): value for i, value in enumerate(values_by_name.values())}
        return float(evaluate_expression(formula, values))

    def _evaluate_name(self, result: TrainingResult, name: str) -> float:
        if getter := _find_run_value_getter(result, name):
            return getter()
        value = get_quantity_value(
            result, parse_quantity(result.prepared, name, result.run.last_step)
        )
        return _require_number(value, name)

    def evaluate_condition(self, condition: str) -> bool:
        """Return the truth value of `condition`: comparisons joined by `and`."""
        truth_values = [
            self._evaluate_comparison(comparison.strip())
            for comparison in re.split(r"\sand\s", condition)
        ]
        return all(truth_values)

    def _evaluate_comparison(self, comparison: str) -> bool:
        if match := _OUTCOME.fullmatch(comparison):
            if match[3] not in get_args(Outcome):
                raise InputError(f"An outcome is one of {', '.join(get_args(Outcome))}.")
            return (self.get_result(match[1]).outcome == match[3]) != bool(match[2])
        tokens = re.split(f"({'|'.join(_RELATIONS)})", comparison)
        if len(tokens) == 1:
            raise InputError(f"{comparison} compares nothing. Write one such as: cost@1 < cost@0")
        numbers = [self.evaluate(token) for token in tokens[::2]]
        comparisons = zip(tokens[1::2], numbers, numbers[1:], strict=False)
        return all(_RELATIONS[relation](left, right) for relation, left, right in comparisons)


@lru_cache(maxsize=1024)
def _parse_template(template: str, placeholder_count: int) -> Expr:
    """Return the formula `template`, whose only names are the placeholders `0`, `1` and so on."""

    def resolve_placeholder(placeholder: str) -> Expr:
        if placeholder not in map(str, range(placeholder_count)):
            raise InputError(f"There is no quantity {placeholder}.")
        return Variable(placeholder)

    return parse_formula(template, resolve_placeholder)


def contains_quantity(text: str) -> bool:
    """Return whether `text` contains a quantity name."""
    return bool(_QUANTITY.search(text))


def _find_run_value_getter(result: TrainingResult, name: str) -> Callable[[], float] | None:
    """Return a getter for a run-level value such as `best.cost`, or None for other names."""
    path, _, step_text = name.partition("@")
    namespace, _, member = path.partition(".")
    getters: dict[str, Callable[[], Any]] = {
        "best": lambda: _get_optimum_value(result, member),
        "original": lambda: _compute_unscaled_parameter(
            result, _get_step_parameters(result, step_text), member
        ),
        "train": lambda: _compute_metric(result, namespace, member, step_text),
        "test": lambda: _compute_metric(result, namespace, member, step_text),
        "cell": lambda: _get_cell_value(result, member),
        "new": lambda: _get_prediction_value(result, member.strip("`"), step_text),
    }
    if not member:
        getters = {"steps": lambda: result.run.last_step, "stable-rate": lambda: result.stable_rate}
    if namespace not in getters:
        return None

    def get_value() -> float:
        if (value := getters[namespace]()) is None:
            raise InputError(f"This problem has no {name}.")
        return _require_number(value, name)

    return get_value


def _require_number(value: Any, name: str) -> float:
    if np.ndim(value):
        raise InputError(
            f"{name} is an array, but one number is needed here. Name an entry, as in W[2,1]@1."
        )
    return float(value)


def _get_step_parameters(result: TrainingResult, step_text: str) -> Any:
    last_step = result.run.last_step
    if (step := parse_index(step_text or "last", last_step)) is None:
        raise InputError(f"There is no step {step_text}: the run has steps 0 to {last_step}.")
    return result.run.get_record(step).parameters


def _compute_unscaled_parameter(
    result: TrainingResult, parameter_values: Any, name: str
) -> float | None:
    """Return parameter `name` in original units, or None if it cannot be unscaled."""
    parameters = result.prepared.model.layout.entries
    index = parameters.index(resolve_parameter_names(parameters, [name], "This")[0])
    unscaled = to_original_units(result.prepared, parameter_values)
    return None if unscaled is None else unscaled[index]


def _get_optimum_value(result: TrainingResult, name: str) -> float | None:
    if (optimum := result.optimum) is None:
        return None
    return (
        optimum.cost
        if name == "cost"
        else _compute_unscaled_parameter(result, optimum.parameters, name)
    )


def _compute_metric(
    result: TrainingResult, split: str, metric: str, step_text: str
) -> float | None:
    if metric not in _METRIC_FIELDS:
        advice = NameIndex(_METRIC_FIELDS).format_advice(metric, "scores")
        raise InputError(f"There is no score {metric}. {advice}")
    if split == "test" and result.prepared.train and not result.prepared.test:
        raise InputError("No row is held back, so there is nothing to test on. Set test to a row.")
    dataset = getattr(result.prepared, split)
    return dataset and getattr(
        compute_metrics(result.prepared, _get_step_parameters(result, step_text), dataset),
        _METRIC_FIELDS[metric],
    )


def _get_cell_value(result: TrainingResult, address: str) -> float | None:
    """Return the cell at `address`, which is COLUMN.ROW. The model need not use the column."""
    (column_name, _, row_text), table = address.rpartition("."), result.prepared.table
    if table is None or not (row_number := parse_index(row_text, len(table))):
        raise InputError(f"There is no cell.{address}. Name a column and a row, as in cell.size.2.")
    return find_column(table, column_name.strip("`")).values[row_number - 1]


def find_column(table: Table, column_name: str) -> Column:
    """Return the column of `table` that matches `column_name`, or raise InputError."""
    name_index = NameIndex(column.name for column in table.columns)
    if (match := name_index.find(column_name)) is None:
        raise InputError(
            f"There is no column {column_name}. {name_index.format_advice(column_name, 'columns')}"
        )
    return table[match]


def _get_prediction_value(result: TrainingResult, column_name: str, step_text: str) -> float | None:
    """Return an input or the prediction of the problem's first `predict` entry."""
    if not (requests := result.prepared.problem.predict):
        raise InputError("new. needs inputs to predict for. Add: predict = [{ size = 1100 }]")
    prepared = result.prepared
    values_by_name = requests[0] | parse_prediction_inputs(prepared, requests[0]).cells
    values_by_name |= predict_targets(
        prepared, _get_step_parameters(result, step_text), requests[0]
    )
    value = values_by_name.get(NameIndex(values_by_name).find(column_name) or "")
    return None if isinstance(value, str) else value
