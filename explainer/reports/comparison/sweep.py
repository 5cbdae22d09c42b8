"""The report of a sweep: its table, the training and validation curves, and parameter paths."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explainer.document import (
    Axis,
    Block,
    Document,
    Paragraph,
    Plot,
    Role,
    Series,
    Style,
    TableBlock,
    TableRow,
    format_text,
)
from explainer.pipeline.sweep import SweepResult, SweepRun
from explainer.printing.inline import format_inline
from explainer.reports.formatting import format_cell, highlight_options
from explainer.reports.sections import SectionBuilder, build_sections
from explainer.text_format import format_truncated_list

_MAX_PATH_COUNT = 6


def _describe_method(sweep: SweepResult) -> str:
    if sweep.fold_count:
        return (
            "One run for each value of the hyperparameter {key}. For cross-validation, the "
            "training rows are shuffled into {folds} folds. Each fold is scored by a model that "
            "was scaled and trained on the others, and the validation cost is the mean of those "
            "scores. Neither cost includes a penalty."
        )
    if sweep.has_validation:
        return (
            "One run for each value of the hyperparameter {key}. The validation cost is measured "
            "on the held-out rows. Neither cost includes a penalty."
        )
    return "One run for each value of the hyperparameter {key}."


def _get_plotted_cost(run: SweepRun) -> float:
    """Return the training cost, or the cost of an objective."""
    return run.cost if math.isnan(run.training_cost) else run.training_cost


def _build_table(sweep: SweepResult, style: Style) -> TableBlock:
    rows = []
    for index, (label, run) in enumerate(zip(sweep.variation.labels, sweep.runs, strict=True)):
        costs = [_get_plotted_cost(run), *[run.validation_cost] * sweep.has_validation]
        cells = ["–" if math.isnan(c) else format_cell(c, style, Role.COST) for c in costs]
        row = (label, run.outcome, format_cell(run.step_count, style), *cells)
        rows.append(TableRow(row, is_highlighted=index == sweep.best_index))
    cost_title = "training cost" if sweep.problem.objective is None else "cost"
    header = [sweep.variation.key, "outcome", "steps", cost_title]
    header += ["validation cost"] * sweep.has_validation
    return TableBlock(tuple((title,) for title in header), tuple(rows))


def _iter_verdict_blocks(sweep: SweepResult, style: Style) -> Iterator[Block]:
    key, labels = sweep.variation.key, sweep.variation.labels
    if (index := sweep.best_index) is not None:
        template = "The best value is {key} = {value}, with the lowest validation cost: {cost}."
        cost = format_cell(sweep.runs[index].validation_cost, style, Role.COST)
        yield Paragraph(format_text(template, key=key, value=labels[index], cost=cost), "good")
    elif not sweep.is_comparable:
        yield Paragraph(("These costs measure different things, so none is the best.",), "note")
    elif not sweep.has_validation and sweep.problem.objective is None:
        text = (
            "No rows are held out, so no value is called the best: the training cost rewards "
            "overfitting. To choose, add --test 0.2, or for cross-validation --folds 5."
        )
        yield Paragraph(highlight_options(text), "note")
    failed_labels = [
        label
        for label, run in zip(labels, sweep.runs, strict=True)
        if np.isnan([run.cost, *run.fold_costs]).any()
    ]
    if failed_labels:
        template = (
            "With {key} = {values}, a run diverged or had no finite cost, so it has no score."
        )
        values = format_truncated_list(failed_labels)
        yield Paragraph(format_text(template, key=key, values=values), "warning")
    unconverged_labels = [
        label
        for label, run in zip(labels, sweep.runs, strict=True)
        if run.outcome == "converged"
        and label not in failed_labels
        and set(run.fold_outcomes) - {"converged"}
    ]
    if unconverged_labels:
        template = "With {key} = {values}, the run of some fold did not converge."
        values = format_truncated_list(unconverged_labels)
        yield Paragraph(format_text(template, key=key, values=values), "note")
    for note in dict.fromkeys(*run.notes for run in sweep.runs):
        yield Paragraph((note,), "note")


def _build_value_axis(sweep: SweepResult) -> tuple[Axis, Any]:
    """Return the horizontal axis, and the position of each run on it."""
    variation = sweep.variation
    if variation.is_numeric:
        values = np.array(variation.values, float)
        positive_values = values[values > 0]
        is_wide = positive_values.size and positive_values.max() > 50 * positive_values.min()
        if not is_wide or values.min() > 0:
            return Axis(variation.key, is_log=bool(is_wide)), values
    axis = Axis(f"{variation.key} (row of the table)", has_integer_ticks=True)
    return axis, np.arange(1.0, len(sweep.runs) + 1)


def _build_series(x: Any, y: Sequence[float], label: str, **style: Any) -> list[Series]:
    order = np.argsort(x, kind="stable")
    x, values = x[order], np.array(y)[order]
    return [Series("curve", x, values, label=label, **style), Series("points", x, values, **style)]


def build_sweep_plots(sweep: SweepResult) -> list[Plot]:
    """Return the cost curves and the parameter paths, if at least two runs have a cost."""
    runs, (axis, x) = sweep.runs, _build_value_axis(sweep)
    costs = [_get_plotted_cost(run) for run in runs]
    if np.isfinite(costs).sum() < 2:
        return []
    series = _build_series(x, costs, "training", role=Role.COST)
    if sweep.has_validation:
        validation_costs = [run.validation_cost for run in runs]
        series += _build_series(x, validation_costs, "validation", role=Role.TEST, marker="ring")
    if (best := sweep.best_index) is not None:
        point = [x[best]], [runs[best].validation_cost]
        series.append(Series("points", *point, Role.OPTIMUM, "best", marker="star"))
    key = sweep.variation.key
    plots = [Plot(f"The cost against {key}", axis, Axis("cost"), tuple(series))]
    if len({run.is_scaled for run in runs if not math.isnan(run.cost)}) > 1:
        return plots  # the parameters are in different units
    entries = list(dict.fromkeys(*run.entries for run in runs))
    paths = []
    for number, entry in enumerate(entries[:_MAX_PATH_COUNT], 1):
        values = [run.entries.get(entry, math.nan) for run in runs]
        paths += _build_series(x, values, format_inline(entry), branch=number)[:1]
    title = f"The parameters against {key}"
    if len(entries) > _MAX_PATH_COUNT:
        title = f"The first {_MAX_PATH_COUNT} of {len(entries):,} parameters against {key}"
    y_axis = Axis("value (scaled)" if any(run.is_scaled for run in runs) else "value")
    return [*plots, Plot(title, axis, y_axis, tuple(paths))]


def build_sweep_blocks(sweep: SweepResult, style: Style) -> list[Block]:
    """Return the method, the table, the verdict and the plots."""
    fields = {"key": sweep.variation.key, "folds": str(sweep.fold_count)}
    builders: dict[str, SectionBuilder] = {
        "result": lambda: [_build_table(sweep, style), *_iter_verdict_blocks(sweep, style)],
        "figures": lambda: build_sweep_plots(sweep),
    }
    return [
        Paragraph(format_text(_describe_method(sweep), **fields)),
        *build_sections(builders, style),
    ]


def build_sweep_document(sweep: SweepResult, style: Style) -> Document:
    """Return the report of `sweep`."""
    title = sweep.problem.title or f"Choosing {sweep.variation.key}"
    return Document(title, tuple(build_sweep_blocks(sweep, style)))


def build_sweep_dict(sweep: SweepResult) -> dict[str, Any]:
    """Return the JSON output of `sweep`."""
    runs = [
        {
            "value": value,
            "outcome": run.outcome,
            "steps": run.step_count,
            "cost": run.cost,
            "training_cost": run.training_cost,
            "validation_cost": run.validation_cost,
            "fold_costs": run.fold_costs,
            "fold_outcomes": run.fold_outcomes,
            "parameters": run.parameters,
            "scaled": run.is_scaled,
        }
        for value, run in zip(sweep.variation.values, sweep.runs, strict=True)
    ]
    key = sweep.variation.key
    return {"key": key, "folds": sweep.fold_count, "runs": runs, "best": sweep.best_index}
