"""The forward pass of a step: its predictions, errors and cost."""

import math
from collections.abc import Iterator
from dataclasses import replace

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    TableBlock,
    Text,
    format_text,
    join_texts,
)
from explainer.printing.number_format import is_indistinguishable
from explainer.quantities.registry import QuantityId
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.step.array_lines import build_quantity_lines
from explainer.reports.step.equation_formatter import (
    EquationFormatter,
    select_detailed_parameters,
    strip_row_index,
)
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.expressions import Variable, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.shapes import ROW_AXIS, format_shape
from explainer.text_format import format_count

_MAX_DETAILED_ROWS = {"brief": 1, "normal": 5, "full": 12}
_MAX_LISTED_ENTRIES = 6  # with more, an array parameter is listed by its shape


def format_parameter_values(formatter: EquationFormatter) -> Text:
    """Return the list `name = value` of the parameters, abbreviated if there are many."""
    evaluator = formatter.evaluator
    parameters = select_detailed_parameters(formatter)
    is_complete = len(parameters) == len(evaluator.model.parameters)
    if _lists_entries(evaluator.model):
        parameters = list(evaluator.model.layout.entries)
    items: list[Text] = [
        format_text("{} ({})", variable, _describe_shape(variable))
        if variable.shape
        else format_text(
            "{symbol} = {value}",
            symbol=variable,
            value=formatter.format_value(evaluator.build_quantity("parameter", variable.name)),
        )
        for variable in parameters
    ]
    if not is_complete:
        items.insert(-1, ("…",))
    return join_texts(items, ", ")


def _lists_entries(model: Model) -> bool:
    return model.layout.size <= _MAX_LISTED_ENTRIES


def _describe_shape(array: Variable) -> str:
    return (
        format_shape(array.shape)
        if array.shape[1:]
        else format_count(int(array.shape[0]), "number")
    )


def is_written_for_all_rows(model: Model) -> bool:
    """Return whether the model's formulas take all the rows at once, as in X W + b."""
    return any(variable.shape[:1] == (ROW_AXIS,) for variable in model.variables)


def build_parameters_paragraph(formatter: EquationFormatter) -> Paragraph:
    """Return the paragraph that states the current parameter values."""
    evaluator, values = formatter.evaluator, format_parameter_values(formatter)
    template = "We start from {}." if evaluator.step == 0 else "We now have {}."
    has_array_parameter = any(parameter.shape for parameter in evaluator.model.parameters)
    if has_array_parameter and not _lists_entries(evaluator.model):
        template = (
            "We start from the parameters {}." if evaluator.step == 0 else "The parameters are {}."
        )
    return Paragraph(format_text(template, values))


def select_detailed_rows(formatter: EquationFormatter) -> list[int]:
    """Return the row numbers to show in detail: all if few, else the selected or the first."""
    row_sums, detail = formatter.evaluator.row_sums, formatter.style.detail
    is_simple = len(formatter.evaluator.model.definitions) == 1 or detail == "full"
    if is_simple and row_sums.count_rows() <= _MAX_DETAILED_ROWS[detail]:
        return row_sums.get_row_numbers().tolist()
    if formatter.row is not None:
        return [formatter.row]
    return row_sums.get_row_numbers(batched=True)[: 3 if detail == "full" else 1].tolist()


def build_definition_lines(
    formatter: EquationFormatter, variables: list[Variable], row: int | None
) -> tuple[EquationLine, ...]:
    """Return the equation lines of each of `variables` in `row`."""
    evaluator = formatter.evaluator
    quantities = (
        evaluator.registry.get_quantity(variable, row, evaluator.step) for variable in variables
    )
    return tuple(*build_quantity_lines(formatter, quantity) for quantity in quantities)


def build_prediction_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the blocks of the predict phase."""
    evaluator, rows = formatter.evaluator, select_detailed_rows(formatter)
    variables = [
        variable  # x and X are shown where they are multiplied
        for variable, formula in evaluator.model.definitions.items()
        if not isinstance(formula, FeatureVector | DesignMatrix)
    ]
    if is_written_for_all_rows(evaluator.model):
        yield Paragraph(format_text("The forward pass, for all the rows at once:"))
        yield Equations(build_definition_lines(formatter, variables, None))
        return
    if len(evaluator.model.definitions) == 1 and not evaluator.model.has_arrays:
        yield Equations(tuple(_build_single_formula_lines(formatter, variables[0], rows)))
    else:
        for row in rows:
            template = "The forward pass for row {}, where each line uses those before it:"
            yield Paragraph(format_text(template, str(row)))
            yield Equations(build_definition_lines(formatter, variables, row))
    omitted_count = evaluator.row_sums.count_rows() - len(rows)
    if omitted_count and formatter.style.detail != "brief":
        template = (
            "The other {count} rows are predicted in the same way."
            if omitted_count > 1
            else "The other row is predicted in the same way."
        )
        yield Paragraph(format_text(template, count=f"{omitted_count:,}"), "note")


def _build_single_formula_lines(
    formatter: EquationFormatter, variable: Variable, rows: list[int]
) -> Iterator[EquationLine]:
    evaluator = formatter.evaluator
    formula = evaluator.model.definitions[variable]
    display_formula = formula if formatter.style.detail == "full" else elide_long_sums(formula)
    yield EquationLine(
        variable, (display_formula,), format_text("The model, for row {}.", Variable("i"))
    )
    for row in rows:
        quantity = evaluator.registry.get_quantity(variable, row, evaluator.step)
        line = formatter.build_line(quantity, format_text("Row {}.", str(row)), show_formula=False)
        indexed_variable = Variable(
            variable.name, variable.role, variable.style._replace(subscript=str(row))
        )
        yield line if variable.style.subscript else replace(line, left=indexed_variable)


def build_cost_blocks(formatter: EquationFormatter, table: TableBlock | None) -> Iterator[Block]:
    """Yield the blocks of the measure phase, including the error `table` if it is given."""
    evaluator, detail = formatter.evaluator, formatter.style.detail
    if not evaluator.model.targets:
        lines = build_definition_lines(formatter, list(evaluator.model.definitions), None)
        explanation = format_text("The height of the function here. Lower is better.")
        cost_lines = build_quantity_lines(formatter, evaluator.build_quantity("cost"), explanation)
        yield Equations((*lines, *cost_lines))
        return
    row_count = evaluator.row_sums.count_rows()
    if detail != "brief" or row_count == 1:
        yield from _build_row_error_blocks(
            formatter, formatter.row or select_detailed_rows(formatter)[0]
        )
    if table:
        yield table
    sums = [
        evaluator.build_quantity("sum", named_sum.name)
        for named_sum in evaluator.registry.sums_by_owner[COST].values()
    ]
    sum_lines = [
        formatter.build_line(quantity) for quantity in sums if detail == "full" and row_count > 1
    ]
    yield Equations(
        (
            *sum_lines,
            *build_quantity_lines(
                formatter, evaluator.build_quantity("cost"), _describe_cost(formatter)
            ),
        )
    )


def _build_row_error_blocks(formatter: EquationFormatter, row: int) -> Iterator[Block]:
    evaluator, terms = formatter.evaluator, []
    if evaluator.row_sums.count_rows() > 1:
        for named_sum in evaluator.registry.sums_by_owner[COST].values():
            if (term := evaluator.get_term_quantity(named_sum.name, row)).kind == "term":
                explanation = _describe_cost_term(formatter, row)
                *part_lines, line = build_quantity_lines(formatter, term, explanation)
                terms += [*part_lines, line if len(line.sides) > 1 else _add_saturation_note(line)]
    errors = [
        evaluator.build_quantity("error", output, row) for output in evaluator.registry.errors
    ]
    formatter = formatter.with_precision_of(*terms)
    if lines := (*(*_build_error_lines(formatter, error) for error in errors), *terms):
        yield Equations(lines)


def _build_error_lines(formatter: EquationFormatter, error: QuantityId) -> tuple[EquationLine, ...]:
    if not formatter.evaluator.get_shape(error):
        return (formatter.build_line(error, _describe_error(formatter, error)),)
    evaluator = formatter.evaluator
    adjoint_formulas = evaluator.prepared.derivation.definitions.values()
    if (
        evaluator.registry.errors[error.name] in adjoint_formulas
        and formatter.style.detail != "full"
    ):
        return ()  # the backward pass starts with it
    explanation = format_text("The error in row {}, for each class.", str(error.row))
    return build_quantity_lines(formatter, error, explanation, show_entry=False)


def _describe_cost_term(formatter: EquationFormatter, row: int) -> Text:
    evaluator = formatter.evaluator
    if evaluator.model.cost_preset != "cross-entropy" or not evaluator.model.classes:
        return format_text("Its share of the sum in the cost.")
    return format_text(
        "Its share of the sum in the cost. Only its true class, {}, counts.",
        evaluator.get_class_label(row),
    )


def _add_saturation_note(line: EquationLine) -> EquationLine:
    if isinstance(line.sides[-1], Variable) or not any(
        is_call(node, "log") for node in iter_subexpressions(line.left)
    ):
        return line
    note = " The prediction is too near 0 or 1 for a calculator, so its log comes from its formula."
    return EquationLine(line.left, line.sides, (*line.reason, note))


def _describe_error(formatter: EquationFormatter, error: QuantityId) -> Text:
    evaluator = formatter.evaluator
    definition = evaluator.get_definition(error)
    assert definition is not None
    values = {
        operand.kind: float(evaluator.get_value(operand))
        for operand in definition.operands.values()
        if isinstance(operand, QuantityId)
    }
    if transform := evaluator.model.target_transform:
        template = "The error in row {row}, measured in {formula}."
        return format_text(template, row=str(error.row), formula=strip_row_index(transform.formula))
    predicted = values.pop("prediction")
    (actual,) = values.values()
    if not math.isfinite(predicted):
        template = "The error in row {row}: there is no prediction to compare."
    elif predicted == actual:
        template = "The error in row {row}: the prediction is exactly right."
    elif is_indistinguishable(predicted, actual):
        template = (
            "The error in row {row}: the prediction is right, but for the computer's own rounding."
        )
    elif predicted > actual:
        template = "The error in row {row}: the prediction is too high."
    else:
        template = "The error in row {row}: the prediction is too low."
    return format_text(template, row=str(error.row))


def _describe_cost(formatter: EquationFormatter) -> Text:
    evaluator = formatter.evaluator
    if formatter.style.detail == "brief":
        return ()
    if not math.isfinite(evaluator.get_value(evaluator.build_quantity("cost"))):
        return format_text("The cost has no finite value here, so descent cannot go on.")
    scope = "all the rows" if evaluator.row_sums.count_rows() > 1 else "the prediction"
    template = (
        "The cost: one score for {scope}. Lower is better."
        if evaluator.model.penalty is None
        else "The cost: one score for {scope}, plus the penalty on large weights. Lower is better."
    )
    return format_text(template, scope=scope)
