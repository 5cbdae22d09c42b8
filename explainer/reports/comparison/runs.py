"""Tables, details and plots that compare the branches of a run."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from explainer.dataset.unscaling import to_original_units
from explainer.document import (
    Block,
    DefinitionList,
    Document,
    Heading,
    Inline,
    Paragraph,
    Plot,
    Role,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.printing.number_format import make_number
from explainer.reports.comparison.branch_summary import format_parameter_values
from explainer.reports.diagnosis.formatting import format_rate
from explainer.reports.figures import build_cost_plot, build_fit_plot
from explainer.symbolic.model.definition import COST
from explainer.text_format import format_truncated_list, truncate_text

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved eagerly
    from explainer.pipeline.solve import TrainingResult

_MAX_LABEL_LENGTH = 24


class RunEntry(NamedTuple):
    """A labelled run and its position in the tree of branches."""

    label: str
    result: TrainingResult
    parent_number: int | None = None  # None for a root, or if the parent was dropped
    parent_step: int = 0  # the step of the parent at which this run starts
    step_offset: int = 0  # the number of updates before step 0, summed over all ancestors


def _format_origin(entry: RunEntry) -> str:
    if not entry.parent_step:
        return "start"
    if entry.parent_number:
        return f"run {entry.parent_number} step {entry.parent_step:,}"
    return f"dropped step {entry.parent_step:,}"


def _format_final_cost(entry: RunEntry, style: Style) -> Inline:
    cost = float(entry.result.run.history.costs[-1])
    return make_number(cost, style.digits, Role.COST) if math.isfinite(cost) else "none"


def _format_cost_name(entry: RunEntry) -> str:
    prepared = entry.result.prepared
    name = prepared.model.cost_preset or prepared.problem.cost or prepared.problem.objective or ""
    strengths = [
        f"{penalty.key} {prepared.model.fixed[penalty.strength]:g}"
        for penalty in prepared.model.penalties
    ]
    return f"{name} with {' and '.join(strengths)}" if strengths else name


def _get_comparability_key(entry: RunEntry) -> object:
    """Return a key that is equal for runs whose costs are comparable."""
    prepared = entry.result.prepared
    targets = tuple(prepared.model.targets.values())
    target_column_ids = [id(prepared.table[name]) for name in targets] if prepared.table else []
    return (
        _format_cost_name(entry),
        targets,
        tuple(target_column_ids),
        prepared.objective.row_count,
        prepared.problem.test,
    )


def build_branch_tables(entries: Sequence[RunEntry], style: Style) -> list[TableBlock]:
    """Return variants of the comparison table, in order of decreasing column count."""
    columns: dict[str, list[Inline]] = {
        "#": [str(number) for number in range(1, len(entries) + 1)],
        "run": [truncate_text(entry.label, _MAX_LABEL_LENGTH) for entry in entries],
        "from": [*map(_format_origin, entries)],
        "cost": [truncate_text(_format_cost_name(entry), 16) for entry in entries],
        "optimizer": [entry.result.run.config.optimizer.name for entry in entries],
        "scale": [entry.result.prepared.scaling.method for entry in entries],
        "rate": [_format_rate(entry.result) for entry in entries],
        "steps": [f"{entry.result.run.last_step:,}" for entry in entries],
        "last": [_format_final_cost(entry, style) for entry in entries],
        "outcome": [entry.result.outcome for entry in entries],
    }
    caption: Text = ()
    if len(entries) == 1:
        caption = format_text(
            "There is one run so far. In the walk-through, e branches off another."
        )
    elif len(set(map(_get_comparability_key, entries))) > 1:
        caption = format_text(
            "Not all have the same cost and rows, so a lower {} may not be better.", COST
        )

    def build_table(*omitted_keys: str) -> TableBlock:
        keys = [key for key in columns if key not in omitted_keys]
        header = tuple(format_text("last {}", COST) if key == "last" else (key,) for key in keys)
        cells = zip(*map(columns.__getitem__, keys), strict=True)
        return TableBlock(
            header, tuple(TableRow(row, number) for number, row in enumerate(cells, 1)), (), caption
        )

    optional_keys = ("scale", "optimizer", "cost", "rate", "from")
    return [build_table(*optional_keys[:omitted_count]) for omitted_count in (0, 3, 4, 5)]


def _format_rate(result: TrainingResult) -> Inline:
    config = result.run.config
    return str(result.prepared.problem.rate) if config.line_search else format_rate(config.rate)


def build_branch_details(entry: RunEntry) -> list[Block]:
    """Return the origin, final parameters and configuration of `entry` as blocks."""
    prepared, run = entry.result.prepared, entry.result.run
    problem, final_parameters = prepared.problem, run.history.parameters[-1]
    unscaled_parameters = to_original_units(prepared, final_parameters)
    origin = f"its step 0 is {_format_origin(entry)}" if entry.parent_step else "its own start"
    update_template = (
        "{optimizer}, rate {rate}, batches of {batch_size}"
        if problem.batch
        else "{optimizer}, rate {rate}"
    )
    details: dict[str, Text] = {
        "From": (origin,),
        "Ends": format_text(
            "{values} (scaled)", values=format_parameter_values(prepared, final_parameters)
        )
        if unscaled_parameters is None
        else format_parameter_values(prepared, unscaled_parameters),
        "Update": format_text(
            update_template,
            optimizer="gd" if problem.optimizer == "auto" else problem.optimizer,
            rate=_format_rate(entry.result),
            batch_size=f"{problem.batch or 0:,}",
        ),
        "Cost": (_format_cost_name(entry),),
    }
    if input_labels := [feature.label for feature in prepared.model.inputs.values()]:
        model_text = problem.model or prepared.model.preset or ""
        details["Model"] = ("; ".join(model_text.splitlines()),)
        details["Inputs"] = (format_truncated_list(input_labels, 6),)
        details["Scale"] = (prepared.scaling.method,)
    return [Paragraph((Span(entry.label, "strong"),)), DefinitionList(tuple(details.items()))]


def build_branch_plots(entries: Sequence[RunEntry]) -> tuple[Plot, Plot]:
    """Return the cost plot and the fit plot of all `entries` at their last steps."""
    results, offsets = [entry.result for entry in entries], [entry.step_offset for entry in entries]
    labels = [truncate_text(entry.label, 12) for entry in entries]
    end_steps = [entry.step_offset + entry.result.run.last_step for entry in entries]
    # The active run sets the axis limits, so a diverged one would flatten the other curves.
    active_index = max(
        range(len(results)),
        key=lambda index: (results[index].outcome != "diverged", end_steps[index]),
    )
    step = max(end_steps) - offsets[active_index]
    return (
        build_cost_plot(
            results, step, True, active_index=active_index, labels=labels, offsets=offsets
        ),
        build_fit_plot(results, step, active_index=active_index, labels=labels, offsets=offsets),
    )


def build_branches_document(entries: Sequence[RunEntry], style: Style) -> Document:
    """Return the comparison of `entries` as an exportable Document."""
    blocks: list[Block] = [build_branch_tables(entries, style)[1], *build_branch_plots(entries)]
    for number, entry in enumerate(entries, 1):
        blocks += [Heading(format_text("Run {}", str(number)), 2), *build_branch_details(entry)]
    return Document("Runs side by side", tuple(blocks))
