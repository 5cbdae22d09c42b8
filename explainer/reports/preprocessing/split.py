"""The report section on the data and its train/test split."""

from collections.abc import Callable

from explainer.dataset.features import Dataset
from explainer.document import (
    Block,
    Inline,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.printing.matrices import build_number_matrix
from explainer.reports.derivation.model import format_feature
from explainer.reports.formatting import (
    MAX_COLUMN_COUNT,
    build_preview_rows,
    format_cell,
    highlight_options,
)
from explainer.symbolic.expressions import Variable, remove_prime
from explainer.text_format import format_count, format_truncated_list

_SPLIT_TEMPLATES = {  # keyed by (is a single row, is random)
    (True, False): "Row {rows} is held out for testing: a split of {ratio}.",
    (False, False): "Rows {rows} are held out for testing: a split of {ratio}.",
    (True, True): "Row {rows} is held out for testing, drawn at random with seed {seed}: "
    "a split of {ratio}.",
    (False, True): "Rows {rows} are held out for testing, drawn at random with seed {seed}: "
    "a split of {ratio}.",
}
_TEST_SET_EXPLANATION = (
    "Training never sees the test rows, so they show how the model does on data that is new to it."
)


def build_data_blocks(
    prepared: PreparedProblem, style: Style, rewrite_note: Callable[[str], str] = str
) -> list[Block]:
    """Return the task, rows, split and data notes. `rewrite_note` is applied to each note."""
    notes: list[Block] = [
        Paragraph(highlight_options(rewrite_note(note)), "note") for note in prepared.data_notes
    ]
    if prepared.train is None:
        return notes
    blocks: list[Block] = [Paragraph(_describe_task(prepared, prepared.train))]
    if style.detail != "brief":
        blocks.append(_build_dataset_table(prepared, prepared.train, style))
    if prepared.model.classes:
        blocks.append(Paragraph(_describe_one_hot_encoding(prepared, prepared.train)))
    blocks += notes
    if prepared.test:
        blocks.append(Paragraph(_describe_split(prepared, prepared.train, prepared.test)))
        blocks += [_build_dataset_table(prepared, prepared.test, style)] * (style.detail != "brief")
    return blocks


def _get_column_labels(prepared: PreparedProblem) -> dict[Variable, Inline]:
    return {
        x: format_feature(feature) for x, feature in prepared.model.inputs.items()
    } | prepared.model.targets


def _format_column_label(variable: Variable, label: Inline) -> Text:
    """Return `label`, followed by the symbol of `variable` if that differs."""
    symbol = remove_prime(variable)
    is_redundant = (
        format_inline(symbol, show_row_index=False) == label
        or symbol.style.base + symbol.style.subscript == label
    )
    return (
        (symbol,) if is_redundant else format_text("{name} ({detail})", name=label, detail=symbol)
    )


def _format_column_list(variables: list[Variable], labels: dict[Variable, Inline]) -> Text:
    items = [
        _format_column_label(variable, labels[variable])
        for variable in variables[:MAX_COLUMN_COUNT]
    ]
    if len(variables) > MAX_COLUMN_COUNT:
        items.append((f"{len(variables) - MAX_COLUMN_COUNT:,} more",))
    return format_inline_list(items)


def _describe_task(prepared: PreparedProblem, train: Dataset) -> Text:
    assert prepared.table is not None
    model, labels = prepared.model, _get_column_labels(prepared)
    if model.inputs:
        template = "The model learns to predict {targets} from {inputs}, using {rows} of {source}."
    else:
        template = "The model learns to predict {targets}, using {rows} of {source}."
    return format_text(
        template,
        targets=_format_column_list(list(model.targets), labels),
        inputs=_format_column_list(list(model.inputs), labels) if model.inputs else (),
        rows=format_count(len(train), "row"),
        source=prepared.table.source,
    )


def _describe_one_hot_encoding(prepared: PreparedProblem, train: Dataset) -> Text:
    (target,), classes = prepared.model.targets, prepared.model.classes
    one_hot = train.values[target][0]
    return format_text(
        "The classes, in order, are {classes}. A row's target is one-hot: 1 for its class and 0 "
        "for the others. Row {row} is {label}, so its target is {vector}.",
        classes=format_truncated_list(classes),
        row=f"{train.row_numbers[0]:,}",
        label=classes[one_hot.argmax()],
        vector=format_inline(build_number_matrix(one_hot[None], max_columns=10)),
    )


def _build_dataset_table(prepared: PreparedProblem, dataset: Dataset, style: Style) -> TableBlock:
    model, labels = prepared.model, _get_column_labels(prepared)
    variables = [*list(model.inputs)[:MAX_COLUMN_COUNT], *list(model.targets)[:MAX_COLUMN_COUNT]]

    def build_row(index: int) -> TableRow:
        row_number = int(dataset.row_numbers[index])
        cells: list[Inline] = [
            model.classes[dataset.values[variable][index].argmax()]
            if model.classes and variable in model.targets
            else format_cell(dataset.raw_values[variable][index], style, variable.role)
            for variable in variables
        ]
        return TableRow((f"{row_number:,}", *cells), row_number)

    caption = "Training rows" if dataset is prepared.train else "Test rows"
    hidden_count = len(labels) - len(variables)
    caption_items = [caption] if prepared.test else []
    if hidden_count > 0:
        caption_items.append(f"{format_count(hidden_count, 'column')} not shown")
    return TableBlock(
        (("row",), *(_format_column_label(variable, labels[variable]) for variable in variables)),
        build_preview_rows(len(dataset), style, build_row),
        caption=("; ".join(caption_items),) if caption_items else (),
    )


def _describe_split(prepared: PreparedProblem, train: Dataset, test: Dataset) -> Text:
    test_percent = round(100 * len(test) / (len(train) + len(test)))
    is_random = not isinstance(prepared.problem.test, tuple)
    if 0 < test_percent < 100:
        ratio = f"{100 - test_percent}:{test_percent}"
    else:
        ratio = f"{len(train):,}:{len(test):,}"
    is_single_row = len(test) == 1
    rows = f"{test.row_numbers[0]:,}" if is_single_row else format_truncated_list(test.row_numbers)
    template = _SPLIT_TEMPLATES[is_single_row, is_random]
    return join_texts(
        [template.format(rows=rows, seed=prepared.problem.seed, ratio=ratio), _TEST_SET_EXPLANATION]
    )
