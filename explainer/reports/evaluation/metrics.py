"""The report section on test errors, and on the metrics of the training and test sets."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.labels import BinaryClasses
from explainer.diagnostics.metrics import Metrics, compute_metrics, get_binary_classes
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Inline,
    Paragraph,
    Role,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.prepared_problem import PreparedProblem
from explainer.printing.number_format import compute_last_digit_exponent, format_rounded
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.reports.formatting import (
    build_preview_rows,
    format_cell,
    highlight_options,
    select_preview_indices,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    NumberLiteral,
    Variable,
    power,
    remove_row_index,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.prediction import compute_predictions
from explainer.text_format import format_count

_NUMERATOR, _DENOMINATOR = Variable("top", Role.ERROR), Variable("bottom")
_MAX_OUTPUT_COLUMNS = 4
_MAX_CONFUSION_CLASSES = 20


def build_metrics_blocks(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> list[Block]:
    """Return the blocks that evaluate `parameters` on the training and test sets."""
    if prepared.train is None:
        return []
    metrics_by_split = {"training rows": compute_metrics(prepared, parameters, prepared.train)}
    if prepared.test:
        metrics_by_split["test rows"] = compute_metrics(prepared, parameters, prepared.test)
    heading = Heading(("Testing the model" if prepared.test else "How well it fits",))
    if not all(math.isfinite(metrics.rmse) for metrics in metrics_by_split.values()):
        text = "Some predictions are undefined or too large to hold, so there is nothing to score."
        return [heading, Paragraph((text,), "note")] if prepared.test else []
    blocks: list[Block] = [heading]
    labels, reported_metrics = _get_class_labels(prepared), [*metrics_by_split.values()][-1]
    if prepared.test and style.detail != "brief":
        blocks += _build_test_blocks(prepared, prepared.test, parameters, reported_metrics, style)
    blocks.append(
        _build_metrics_table(
            metrics_by_split, bool(labels), prepared.model.penalty is not None, style
        )
    )
    if 0 < len(labels) <= _MAX_CONFUSION_CLASSES and reported_metrics.confusion_matrix:
        blocks.append(
            _build_confusion_table(
                reported_metrics.confusion_matrix, labels, [*metrics_by_split][-1]
            )
        )
    return [*blocks, Paragraph(_interpret_metrics(prepared, metrics_by_split, style))]


def _get_class_labels(prepared: PreparedProblem) -> Sequence[str]:
    """Return the labels of a binary or one-hot target, or none for regression."""
    binary_classes = get_binary_classes(prepared)
    return prepared.model.classes or (binary_classes.labels if binary_classes else ())


def _build_test_blocks(
    prepared: PreparedProblem, test: Dataset, parameters: FloatArray, metrics: Metrics, style: Style
) -> list[Block]:
    model, classes = prepared.model, get_binary_classes(prepared)
    predicted = np.array(compute_predictions(model, parameters, test.values, len(test)))
    actual = np.array([test.values[target] for target in model.targets])
    if metrics.confusion_matrix:
        correct_count = int(np.trace(metrics.confusion_matrix))
        accuracy = substitute_values(
            Frac(_NUMERATOR, _DENOMINATOR),
            {_NUMERATOR: correct_count, _DENOMINATOR: len(test)},
            style,
        )
        line = accuracy.to_line(
            Variable("accuracy"), explanation=("The share of rows that it gets right.",)
        )
        table = (
            _build_classification_table(prepared, test, predicted[0], classes, style)
            if classes and not model.classes
            else _build_one_hot_table(prepared, test, predicted[0], style)
        )
        return [table, Equations((line,))]
    tables = [
        _build_error_table(prepared, test, target_index, target_predictions, style)
        for target_index, target_predictions in enumerate(predicted[:4])
    ]
    return [*tables, Equations(tuple(_build_metric_lines(predicted, actual, metrics, style)))]


def _build_metric_lines(
    predicted: FloatArray, actual: FloatArray, metrics: Metrics, style: Style
) -> list[EquationLine]:
    mae_operands = {_NUMERATOR: float(np.abs(predicted - actual).sum()), _DENOMINATOR: actual.size}
    mae_equation = substitute_values(
        Frac(_NUMERATOR, _DENOMINATOR), mae_operands, style, DisplayValue(metrics.mae, Role.ERROR)
    )
    lines = [
        mae_equation.to_line(
            Variable("average error", Role.ERROR), explanation=("How far off it is, per row.",)
        )
    ]
    if math.isfinite(metrics.r2):
        r2_operands = {
            _NUMERATOR: float(np.square(predicted - actual).sum()),
            _DENOMINATOR: float(np.square(actual - actual.mean(axis=1, keepdims=True)).sum()),
        }
        explanation = "The model's squared errors, over those of always answering these rows' mean."
        r2_equation = substitute_values(
            subtract(ONE, Frac(_NUMERATOR, _DENOMINATOR)), r2_operands, style, metrics.r2
        )
        lines.append(r2_equation.to_line(power(Variable("R"), TWO), explanation=(explanation,)))
    return lines


def _build_error_table(
    prepared: PreparedProblem, test: Dataset, target_index: int, predicted: FloatArray, style: Style
) -> TableBlock:
    target = [*prepared.model.targets][target_index]
    prediction = prepared.model.predictions[target_index]
    actual, row_indices = test.values[target], select_preview_indices(len(test), style)
    errors = predicted - actual
    decimal_place = _choose_decimal_place(np.abs(errors), actual, None in row_indices, style)

    def make_literal(value: float, role: Role) -> NumberLiteral:
        return NumberLiteral(format_rounded(float(value), decimal_place), role)

    def build_row(index: int) -> TableRow:
        row_number = int(test.row_numbers[index])
        error_cells = (
            make_literal(errors[index], Role.ERROR),
            make_literal(abs(errors[index]), Role.ERROR),
        )
        value_cells = (
            make_literal(actual[index], Role.TARGET),
            make_literal(predicted[index], Role.PREDICTION),
        )
        return TableRow((f"{row_number:,}", *value_cells, *error_cells), row_number)

    error = subtract(remove_row_index(prediction), remove_row_index(target))
    return TableBlock(
        (
            ("row",),
            (remove_row_index(target),),
            (remove_row_index(prediction),),
            (error,),
            (make_call("abs", error),),
        ),
        build_preview_rows(len(test), style, build_row),
        (TableRow(("sum", "", "", "", make_literal(np.abs(errors).sum(), Role.ERROR))),),
        format_text("The test rows: actual and predicted {}", prepared.model.targets[target]),
    )


def _choose_decimal_place(
    absolute_errors: FloatArray, actual: FloatArray, is_truncated: bool, style: Style
) -> int:
    """Return the decimal exponent at which the rounded errors add up to their rounded sum."""
    max_error = max(absolute_errors.max(), 1e-6 * np.abs(actual).max()) or 1.0
    coarsest_decimal_place = min(
        compute_last_digit_exponent(max_error, style.digits),
        compute_last_digit_exponent(np.abs(actual).max() or 1, style.digits),
    )
    for decimal_place in (
        () if is_truncated else range(coarsest_decimal_place, coarsest_decimal_place - 6, -1)
    ):
        *terms, total = (
            Fraction(format_rounded(float(value), decimal_place))
            for value in (*absolute_errors, absolute_errors.sum())
        )
        if abs(sum(terms) - total) <= Fraction(10) ** decimal_place:
            return decimal_place
    return coarsest_decimal_place


def _build_classification_table(
    prepared: PreparedProblem,
    test: Dataset,
    predicted: FloatArray,
    classes: BinaryClasses,
    style: Style,
) -> TableBlock:
    ((target, column),) = prepared.model.targets.items()

    def build_row(index: int) -> TableRow:
        row_number = int(test.row_numbers[index])
        actual_class, predicted_class = (
            int(values[index] >= classes.threshold) for values in (test.values[target], predicted)
        )
        output = DisplayValue(float(predicted[index]), Role.PREDICTION).to_expr(style)
        grade = "right" if actual_class == predicted_class else "wrong"
        return TableRow(
            (
                f"{row_number:,}",
                classes.labels[actual_class],
                output,
                classes.labels[predicted_class],
                grade,
            ),
            row_number,
        )

    prediction = remove_row_index(prepared.model.predictions[0])
    threshold = format_cell(classes.threshold, style)
    return TableBlock(
        (("row",), (column,), (prediction,), ("answer",), ("result",)),
        build_preview_rows(len(test), style, build_row),
        caption=format_text(
            "The test rows. The answer is {positive_class} where {prediction} is {threshold} or "
            "more",
            positive_class=classes.labels[1],
            prediction=prediction,
            threshold=threshold,
        ),
    )


def _build_one_hot_table(
    prepared: PreparedProblem, test: Dataset, predicted: FloatArray, style: Style
) -> TableBlock:
    """Return the test rows with each class's output, or only the largest if there are many."""
    ((target, column),) = prepared.model.targets.items()
    labels = prepared.model.classes
    lists_all_classes = len(labels) <= _MAX_OUTPUT_COLUMNS

    def build_row(index: int) -> TableRow:
        row_number, outputs = int(test.row_numbers[index]), predicted[index]
        actual_label, answer = labels[test.values[target][index].argmax()], labels[outputs.argmax()]
        cells = (
            DisplayValue(float(output), Role.PREDICTION).to_expr(style)
            for output in (outputs if lists_all_classes else [outputs.max()])
        )
        grade = "right" if actual_label == answer else "wrong"
        return TableRow((f"{row_number:,}", actual_label, *cells, answer, grade), row_number)

    prediction = remove_row_index(prepared.model.predictions[0])
    output_headers = labels if lists_all_classes else ("largest",)
    return TableBlock(
        tuple((header,) for header in ("row", column, *output_headers, "answer", "result")),
        build_preview_rows(len(test), style, build_row),
        caption=format_text(
            "The test rows. The answer is the class with the largest entry of {}", prediction
        ),
    )


def _build_metrics_table(
    metrics_by_split: dict[str, Metrics],
    has_classes: bool,
    has_penalty: bool,
    style: Style,
) -> TableBlock:
    if has_classes:
        cost_header = "cost, less the penalty" if has_penalty else "cost"
        fields_by_header = {"accuracy": "accuracy", cost_header: "cost"}
    else:
        fields_by_header = {"average error": "mae", "root mean square error": "rmse", "R²": "r2"}

    def format_metric(value: float) -> Inline:
        return "undefined" if math.isnan(value) else DisplayValue(value).to_expr(style)

    rows = (
        TableRow(
            (
                f"{split_name} ({metrics.row_count:,})",
                *(format_metric(getattr(metrics, key)) for key in fields_by_header.values()),
            )
        )
        for split_name, metrics in metrics_by_split.items()
    )
    return TableBlock((("",), *((header,) for header in fields_by_header)), tuple(rows))


def _build_confusion_table(
    counts: tuple[tuple[int, ...], ...], labels: Sequence[str], split_name: str
) -> TableBlock:
    rows = (
        TableRow((f"actually {label}", *map(NumberLiteral, row)))
        for label, row in zip(labels, counts, strict=True)
    )
    if len(labels) == 2:
        header = (("",), *((f"answered {label}",) for label in labels))
    else:
        header = (("answered:",), *((label,) for label in labels))
    return TableBlock(header, tuple(rows), caption=(f"The confusion table of the {split_name}",))


def _interpret_metrics(
    prepared: PreparedProblem, metrics_by_split: dict[str, Metrics], style: Style
) -> Text:
    """Return sentences that compare the metrics with those of a constant baseline model."""
    split_name, metrics = [*metrics_by_split.items()][-1]
    if metrics.accuracy is not None and metrics.baseline_accuracy is not None:
        text = format_text(
            "The model is right on {accuracy} of the {split}. Always answering the {most_common} "
            "training class would be right on {baseline_accuracy}.",
            most_common="commonest" if len(prepared.model.classes) > 2 else "commoner",
            accuracy=_format_percentage(metrics.accuracy),
            split=split_name,
            baseline_accuracy=_format_percentage(metrics.baseline_accuracy),
        )
    else:
        text = format_text(
            "On the {split} the model is off by {error} on average. Always answering the training "
            "rows' mean would be off by {baseline_error}. {r2_description}",
            split=split_name,
            error=DisplayValue(metrics.mae).to_expr(style),
            baseline_error=DisplayValue(metrics.baseline_mae).to_expr(style),
            r2_description=_describe_r2(metrics),
        )
    if not prepared.test and metrics.row_count > 4:
        text += highlight_options(
            " To see how it does on rows that it has not seen, add --test 0.2."
        )
    elif prepared.test and metrics.row_count < 10:
        text += format_text(
            " With only {}, the score is a rough guide.",
            format_count(metrics.row_count, "test row"),
        )
    return text


def _describe_r2(metrics: Metrics) -> str:
    if not math.isfinite(metrics.r2):
        return "R² needs at least two rows whose targets differ."
    description = "R² is 1 for a perfect fit, and 0 for one that is no better than the mean."
    return f"{description} Below 0, as here, it is worse." if metrics.r2 < -1e-9 else description


def _format_percentage(fraction: float) -> str:
    """Return `fraction` as a percentage, which is 100% only if `fraction` is 1."""
    text = f"{100 * fraction:.3g}"
    return f"{100 * fraction:.10g}%" if text == "100" and fraction < 1 else f"{text}%"
