"""The report of `data`: parsing notes, column summaries, anomalies and a suggested command."""

from dataclasses import asdict
from typing import Any

import numpy as np

from explainer.data.readers.message_formatting import format_line_numbers
from explainer.data.summary import Anomaly, count_levels, iter_anomalies, summarize_column
from explainer.data.table import Column, Table
from explainer.dataset.features import list_input_columns
from explainer.dataset.sampling import SAMPLE_ROW_COUNT
from explainer.document import (
    Axis,
    Block,
    BulletList,
    CodeBlock,
    Document,
    Heading,
    Inline,
    Paragraph,
    Plot,
    Role,
    Series,
    Span,
    Style,
    TableBlock,
    TableRow,
    format_text,
)
from explainer.errors import InputError
from explainer.printing.number_format import choose_literal_digits, format_number, make_number
from explainer.problem.options import format_shell_options
from explainer.problem.schema import Problem
from explainer.reports.figures.plot_data import compute_limits, format_axis_label, mask_undrawable
from explainer.reports.formatting import format_cell
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.definition import Model
from explainer.text_format import format_count, format_list, format_truncated_list

_MAX_COLUMN_COUNT = 100
_MAX_PLOT_COUNT = 12
_MAX_NOTE_COUNT = 20
_MAX_LEVEL_COUNT = 6
_KIND_LABELS = {"number": "numbers", "yes-no": "yes or no", "date": "dates", "empty": "nothing"}


def build_data_document(table: Table, problem: Problem, arguments: str, style: Style) -> Document:
    """Return the report of `data`. `arguments` identifies `problem` in the suggested command."""
    blocks: list[Block] = []
    if has_summary := style.includes_section("data"):
        blocks += build_parsing_blocks(table) + _build_column_blocks(table)
        blocks += build_anomaly_blocks(table)
    try:
        model = build_model(problem, table.columns)
    except InputError as error:
        blocks += [
            Heading(format_text("What next")),
            Paragraph(format_text("{}", str(error)), "warning"),
        ]
    else:
        if style.includes_section("figures"):
            blocks += _build_plot_blocks(table, model)
        if has_summary:
            blocks += _build_next_command_blocks(table, problem, model, arguments)
    return Document(problem.title or table.source, tuple(blocks))


def build_data_dict(table: Table) -> dict[str, Any]:
    """Return the JSON output of `data`."""
    return {
        "source": table.source,
        "rows": len(table),
        "columns": [_serialize_column(column) for column in table.columns],
        "suspects": [
            {
                "column": anomaly.column_name,
                "reason": anomaly.reason,
                "lines": table.line_numbers[anomaly.row_indices[:100]].tolist(),
                "why": _describe_anomaly(table, anomaly),
            }
            for anomaly in iter_anomalies(table)
        ],
        "notes": _collect_notes(table),
    }


def _serialize_column(column: Column) -> dict[str, Any]:
    attributes = {"name": column.name, "kind": column.kind, "index": column.is_index}
    levels = {"levels": count_levels(column)} if column.kind in ("yes-no", "category") else {}
    return attributes | asdict(summarize_column(column)) | levels


def _collect_notes(table: Table) -> list[str]:
    notes = [*table.notes, *(*column.notes for column in table.columns)]
    return list(dict.fromkeys(notes))


def _build_bullets(texts: list[str]) -> list[Block]:
    omitted_count = len(texts) - _MAX_NOTE_COUNT
    items = texts[:_MAX_NOTE_COUNT]
    if omitted_count > 0:
        items.append(f"And {omitted_count:,} more; --format json lists all.")
    return [BulletList(tuple(format_text("{}", text) for text in items))] if texts else []


def build_parsing_blocks(table: Table) -> list[Block]:
    """Return the section on the size and format of `table`, with its parsing notes."""
    rows, columns = format_count(len(table), "row"), format_count(len(table.columns), "column")
    if table.format_description:
        sentences = [f"The table has {rows} and {columns}, read from {table.format_description}."]
    else:
        sentences = [f"The table has {rows} and {columns}."]
    if not (notes := _collect_notes(table)):
        sentences.append("Nothing had to be skipped or converted.")
    introduction = Paragraph((" ".join(sentences),))
    return [Heading(format_text("How it was read")), introduction, *_build_bullets(notes)]


def _build_column_blocks(table: Table) -> list[Block]:
    headers = ("column", "holds", "count", "missing", "minimum", "mean", "maximum")
    columns = table.columns[:_MAX_COLUMN_COUNT]
    rows: list[TableRow | None] = [*map(build_column_summary_row, columns)]
    caption = format_text("")
    if omitted_count := len(table.columns) - len(columns):
        rows.append(None)
        caption = format_text("{} more are in --format json.", f"{omitted_count:,}")
    summary_table = TableBlock(
        tuple(format_text(header) for header in headers), tuple(rows), caption=caption
    )
    level_texts = [
        _format_levels(column) for column in columns if column.kind in ("yes-no", "category")
    ]
    return [Heading(format_text("The columns")), summary_table, *_build_bullets(level_texts)]


def build_column_summary_row(column: Column) -> TableRow:
    """Return the name, kind, counts, minimum, mean and maximum of `column` as a table row."""
    summary = summarize_column(column)
    kind_label = "row labels" if column.is_index else _KIND_LABELS.get(column.kind, "text")
    if column.kind == "category":
        kind_label = "categories"
    statistics: list[Inline] = ["", "", ""]
    if summary.minimum is not None and summary.mean is not None and summary.maximum is not None:
        role = Role.INPUT if summary.minimum >= 1000 and summary.maximum < 3000 else Role.PLAIN
        low, high = (
            format_cell(extreme, Style(), role) for extreme in (summary.minimum, summary.maximum)
        )
        statistics = [low, make_number(summary.mean, role=role), high]
    return TableRow(
        (
            column.name,
            kind_label,
            make_number(summary.count),
            make_number(summary.missing),
            *statistics,
        )
    )


def _format_levels(column: Column) -> str:
    counts = count_levels(column)
    if column.kind == "yes-no":
        items = [
            f"{level} is {code} ({format_count(row_count, 'row')})"
            for code, (level, row_count) in enumerate(counts.items())
        ]
    else:
        frequent_levels = sorted(counts, key=counts.__getitem__, reverse=True)[:_MAX_LEVEL_COUNT]
        items = [f"{level} ({format_count(counts[level], 'row')})" for level in frequent_levels]
    return f"{column.name}: {format_list(items, len(counts) - len(items))}."


def build_anomaly_blocks(table: Table) -> list[Block]:
    """Return the section on anomalous values in `table`, or no blocks if there are none."""
    texts = [_describe_anomaly(table, anomaly) for anomaly in iter_anomalies(table)]
    return [Heading(format_text("Values to check")), *_build_bullets(texts)] if texts else []


def _describe_anomaly(table: Table, anomaly: Anomaly) -> str:
    low, high = map(_format_input_number, anomaly.inlier_range)
    if anomaly.reason == "constant":
        return (
            f"{anomaly.column_name} is {low} in every row, so it cannot help to predict anything."
        )
    values = np.unique(table[anomaly.column_name].values[anomaly.row_indices])
    value_list = format_list([*map(_format_input_number, values[:3])], len(values) - 3)
    lines = format_line_numbers(table.line_numbers[anomaly.row_indices])
    description = (
        f"{anomaly.column_name} is {value_list} on {lines}, but lies between {low} and {high} "
        "elsewhere."
    )
    if anomaly.reason == "code":
        return (
            f'{description} If {value_list} stands for "not known", replace it with NA in the file.'
        )
    return f"{description} Check for a typing error: one far value can pull the whole fit."


def _format_input_number(value: float) -> str:
    return format_number(value, choose_literal_digits(value))


def _build_plot_blocks(table: Table, model: Model) -> list[Block]:
    if not model.targets:
        return []
    target = table[next(iter(model.targets.values()))]
    features = [table[name] for name in list_input_columns(model.inputs)]
    introduction = (
        "Each dot is a row. The closer the dots lie to a sloping line, the better that column "
        f"alone predicts {target.name}."
    )
    if model.classes:
        introduction = (
            "Each dot is a row, at the height of its class. The less the classes overlap from left "
            f"to right, the better that column alone predicts {target.name}."
        )
    if len(table) > SAMPLE_ROW_COUNT:
        introduction += (
            f" A sample of about {SAMPLE_ROW_COUNT} rows is drawn, with the most extreme."
        )
    if len(features) > _MAX_PLOT_COUNT:
        introduction += (
            f" These are the first {_MAX_PLOT_COUNT} of {len(features):,}; "
            "--features chooses others."
        )
    plots = [build_scatter_plot(feature, target) for feature in features[:_MAX_PLOT_COUNT]]
    heading = Heading(format_text("Each feature against {}", target.name))
    return [heading, Paragraph(format_text("{}", introduction)), *plots] if plots else []


def build_scatter_plot(feature: Column, target: Column) -> Plot:
    """Return a plot of `target` against `feature`. A sampled plot keeps the extreme rows."""
    x, y = mask_undrawable(feature.values), mask_undrawable(target.values)
    row_indices = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if len(row_indices) > SAMPLE_ROW_COUNT:
        extreme_indices = [
            find_extreme(values[row_indices])
            for values in (x, y)
            for find_extreme in (np.argmin, np.argmax)
        ]
        sampled_indices = np.random.default_rng(0).choice(
            len(row_indices), SAMPLE_ROW_COUNT, replace=False
        )
        row_indices = row_indices[np.union1d(sampled_indices, extreme_indices)]
    points = Series("points", x[row_indices], y[row_indices], Role.TARGET, rows=row_indices + 1)
    x_axis, y_axis = (
        Axis(
            format_axis_label(column.name, column.levels),
            compute_limits(values[row_indices]),
            has_integer_ticks=bool(column.levels),
        )
        for column, values in ((feature, x), (target, y))
    )
    return Plot(f"{target.name} against {feature.name}", x_axis, y_axis, (points,))


def _build_next_command_blocks(
    table: Table, problem: Problem, model: Model, arguments: str
) -> list[Block]:
    targets, features = list(model.targets.values()), list_input_columns(model.inputs)
    if not targets:
        return []
    changes: dict[str, Any] = {}
    if model.preset and problem.target is None:
        changes["target"] = targets[0]
    goal = f"To predict {format_list(targets)}"
    if features:
        goal = f"To predict {format_list(targets)} from {format_truncated_list(features, 5)}"
    template = "{goal}:"
    values = table[targets[0]].values
    if (
        model.preset == "linear"
        and "--model" not in arguments
        and {*np.unique(values[~np.isnan(values)])[:3]} == {0, 1}
    ):
        changes["model"] = "logistic"
        template = "{goal}, with the model for two classes:"
    elif model.classes:
        template = f"{{goal}}, with the model for {len(model.classes):,} classes:"
    command = "run" if problem.data == "-" else "walk"
    blocks: list[Block] = [
        Heading(format_text("What next")),
        Paragraph(format_text(template, goal=goal)),
        CodeBlock(f"explainer {command} {arguments} {format_shell_options(changes)}".strip(), "sh"),
    ]
    if model.preset:
        note = format_text(
            "{target_option} and {features_option} choose other columns.",
            target_option=Span("--target", "code"),
            features_option=Span("--features", "code"),
        )
        blocks.append(Paragraph(note, "note"))
    return blocks
