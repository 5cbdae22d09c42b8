"""One training run for each value of a key, scored on held-out rows or by cross-validation."""

import math
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass
from typing import Any

import numpy as np

from explainer.array_types import IntArray
from explainer.client_limits import check_client_limit
from explainer.data.loader import load_table
from explainer.data.table import Table
from explainer.dataset.features import Dataset
from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.metrics import compute_metrics
from explainer.diagnostics.outcome import FAILED_OUTCOMES
from explainer.errors import InputError
from explainer.numeric.parallel import limit_blas_threads
from explainer.pipeline.solve import ProgressCallback, TrainingResult, solve_problem
from explainer.problem.options import TABLE_KEYS, update_problem
from explainer.problem.schema import Problem
from explainer.problem.variation import Variation
from explainer.symbolic.expressions import Variable

MAX_RUN_COUNT = 1000
_PROGRESS_UNITS = 1000  # for each run


@dataclass(frozen=True)
class SweepRun:
    """The summary of one value's run. A cost is nan if it is missing or its run failed."""

    outcome: str
    step_count: int
    cost: float  # with the penalty
    training_cost: float  # without the penalty, as are the validation costs
    validation_cost: float
    fold_costs: tuple[float, ...]
    fold_outcomes: tuple[str, ...]
    entries: dict[Variable, float]  # the final value of each entry of the parameters
    parameters: dict[str, Any]  # the same by name, with nested lists for arrays
    is_scaled: bool  # the parameters apply to scaled inputs
    cost_key: object  # equal for runs whose costs measure the same thing
    notes: tuple[str, ...]


@dataclass(frozen=True)
class SweepResult:
    """The runs of a sweep, in the order of its values."""

    problem: Problem
    variation: Variation
    fold_count: int | None
    runs: tuple[SweepRun, ...]
    has_validation: bool

    @property
    def is_comparable(self) -> bool:
        """Whether all the runs have the same cost function and target."""
        return len({run.cost_key for run in self.runs}) == 1

    @property
    def best_index(self) -> int | None:
        """The index of the first run with the lowest validation cost, or None."""
        costs = np.array([run.validation_cost for run in self.runs])
        return int(np.nanargmin(costs)) if self.is_comparable and np.isfinite(costs).any() else None


def _compute_final_loss(result: TrainingResult, dataset: Dataset | None) -> float:
    if dataset is None or result.outcome in FAILED_OUTCOMES:
        return math.nan
    parameters = result.run.get_record(result.run.last_step).parameters
    return float(compute_metrics(result.prepared, parameters, dataset).cost)


def _select_rows(table: Table, indices: IntArray) -> Table:
    columns = tuple(replace(column, values=column.values[indices]) for column in table.columns)
    return replace(table, columns=columns, line_numbers=table.line_numbers[indices])


def _split_folds(result: TrainingResult, fold_count: int) -> tuple[Table, list[tuple[int, ...]]]:
    """Return the table of the training rows, and the row numbers in it of each fold."""
    prepared = result.prepared
    if prepared.table is None or prepared.train is None:
        raise InputError("An objective has no rows to split. Remove --folds.")
    if fold_count > (row_count := len(prepared.train)):
        raise InputError(f"folds must be at most {row_count:,}, the number of training rows.")
    row_numbers = np.random.default_rng(prepared.problem.seed).permutation(row_count) + 1
    folds = [tuple(sorted(fold.tolist())) for fold in np.array_split(row_numbers, fold_count)]
    return _select_rows(prepared.table, prepared.train.row_numbers - 1), folds


def _summarize_run(result: TrainingResult, fold_scores: Sequence[tuple[float, str]]) -> SweepRun:
    prepared, model = result.prepared, result.prepared.model
    record = result.run.get_record(result.run.last_step)
    has_failed = result.outcome in FAILED_OUTCOMES
    unscaled = None if has_failed else to_original_units(prepared, record.parameters)
    vector = record.parameters if unscaled is None else unscaled
    vector = np.full_like(vector, np.nan) if has_failed else vector
    fold_costs = tuple(cost for cost, _ in fold_scores)
    return SweepRun(
        outcome=result.outcome,
        step_count=record.step,
        cost=math.nan if has_failed else float(record.cost),
        training_cost=_compute_final_loss(result, prepared.train),
        validation_cost=sum(fold_costs) / len(fold_costs)
        if fold_costs and not has_failed
        else _compute_final_loss(result, prepared.test),
        fold_costs=fold_costs,
        fold_outcomes=tuple(outcome for _, outcome in fold_scores),
        entries=dict(zip(model.layout.entries, vector.tolist(), strict=True)),
        parameters=model.layout.to_dict(vector),
        is_scaled=bool(prepared.scaling.scalers) and unscaled is None and not has_failed,
        cost_key=(model.cost_preset or str(model.loss), *model.targets.values()),
        notes=prepared.data_notes,
    )


@limit_blas_threads()
def run_sweep(
    problem: Problem,
    variation: Variation,
    fold_count: int | None = None,
    table: Table | None = None,
    progress: ProgressCallback | None = None,
) -> SweepResult:
    """Return the result of training `problem` with each value of `variation`.

    With `fold_count`, each value is also trained once without each fold of the training rows, which
    the scaling does not see either. If `progress(done, total)` returns True, raise InputError.
    """
    if fold_count is not None and (type(fold_count) is not int or fold_count < 2):
        raise InputError(f"folds must be a whole number, 2 or more, not {fold_count!r}.")
    if (run_count := len(variation.values) * (1 + (fold_count or 0))) > MAX_RUN_COUNT:
        raise InputError(
            f"That takes {run_count:,} runs, and a sweep takes at most {MAX_RUN_COUNT:,}. "
            "Use fewer values or folds."
        )
    problems = [update_problem(problem, {variation.key: value}) for value in variation.values]
    if variation.key in (*TABLE_KEYS, "objective"):
        table = None
    elif table is None:
        table = load_table(problem)
    finished_count = total_step_count = 0

    def report_progress(done: int, total: int) -> bool:
        units = int((finished_count + min(done / max(total, 1), 1)) * _PROGRESS_UNITS)
        if progress and progress(units, run_count * _PROGRESS_UNITS):
            raise InputError("The sweep was stopped.")
        return False

    def train_model(candidate: Problem, rows: Table | None, context: str) -> TrainingResult:
        nonlocal finished_count, total_step_count
        report_progress(0, 1)
        try:
            result = solve_problem(candidate, rows, report_progress)
        except InputError as error:
            raise InputError(f"With {context}: {error}") from error
        finished_count += 1
        total_step_count += result.run.last_step
        check_client_limit("steps", total_step_count)
        return result

    runs, has_validation = [], bool(fold_count)
    for candidate, label in zip(problems, variation.labels, strict=True):
        context = f"{variation.key} = {label}"
        result, fold_scores = train_model(candidate, table, context), []
        training_table, folds = _split_folds(result, fold_count) if fold_count else (None, [])
        for number, fold in enumerate(folds, 1):
            fold_problem = replace(candidate, test=fold)
            fit = train_model(fold_problem, training_table, f"{context}, in fold {number}")
            fold_scores.append((_compute_final_loss(fit, fit.prepared.test), fit.outcome))
        has_validation |= result.prepared.test is not None
        runs.append(_summarize_run(result, fold_scores))
    return SweepResult(problem, variation, fold_count, tuple(runs), has_validation)
