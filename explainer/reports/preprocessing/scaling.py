"""The report section that computes the scaling of the inputs."""

from collections.abc import Iterator

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Role,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.prepared_problem import PreparedProblem
from explainer.printing.matrices import build_number_matrix
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.scaling_formulas import (
    SCALING_DESCRIPTIONS,
    ScaledInput,
    build_scaled_input,
)
from explainer.reports.formatting import build_preview_rows, format_cell, highlight_options
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    MatrixTranspose,
    NumberLiteral,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    iter_subexpressions,
    power,
    remove_row_index,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.text_format import capitalize_first

_MAX_DEFINITION_COUNT = 4
_MAX_EXPANDED_ROWS = 6  # a sum over at most this many rows is printed term by term
_METHOD_TEMPLATES = {  # keyed by (has a reason, is centered)
    (False, False): "Each input is divided by its {scale} (--scale {method}), after which it "
    "{effect}.",
    (False, True): "Each input has its {center} taken away and is divided by its {scale} "
    "(--scale {method}), after which it {effect}.",
    (True, False): "{reason}. So each input is divided by its {scale} (--scale {method}), after "
    "which it {effect}.",
    (True, True): "{reason}. So each input has its {center} taken away and is divided by its "
    "{scale} (--scale {method}), after which it {effect}.",
}


def build_scaling_blocks(prepared: PreparedProblem, style: Style) -> list[Block]:
    """Return the scaling section, or no blocks if no input is scaled."""
    scaling, train = prepared.scaling, prepared.train
    inputs = [x for x in prepared.model.inputs if x.name in scaling.scalers]
    if train is None or not inputs:
        return []
    blocks: list[Block] = [Heading(("Scaling the inputs",)), Paragraph(_describe_scaling(prepared))]
    for x in inputs[: {"brief": 0, "normal": 1, "full": 3}[style.detail]]:
        if len(inputs) > 1:
            blocks.append(Paragraph(format_text("For {}:", prepared.model.inputs[x].label)))
        blocks.append(Equations(tuple(_iter_scaling_lines(prepared, train, x, style))))
    if len(inputs) > 1 or style.detail == "brief":
        blocks.append(_build_statistics_table(prepared, train, inputs, style))
    is_vector = prepared.model.has_arrays and 1 < len(inputs) == len(prepared.model.inputs)
    if is_vector and style.detail != "brief":
        blocks.append(Equations((_build_vector_line(prepared, train, inputs, style),)))
    return blocks


def build_scaling_definitions(prepared: PreparedProblem, style: Style) -> list[Block]:
    """Return the formulas of the first scaled inputs, for a report without the scaling section."""
    inputs = prepared.scaled_inputs
    if prepared.train is None or not inputs:
        return []
    lines = []
    for x in inputs[:_MAX_DEFINITION_COUNT]:
        scaled = build_scaled_input(prepared, x, style)
        values = {variable: value.to_expr(style) for variable, value in scaled.values.items()}
        sides = (scaled.formula, substitute_nodes(scaled.formula, values))
        explanation = format_text("“{}”, scaled.", prepared.model.inputs[x].label)
        lines.append(EquationLine(remove_row_index(x), sides, explanation))
    blocks: list[Block] = [Equations(tuple(lines))]
    if len(inputs) > len(lines):
        blocks.append(Paragraph(("The other inputs are scaled in the same way.",), "note"))
    return blocks


def _build_vector_line(
    prepared: PreparedProblem, train: Dataset, inputs: list[Variable], style: Style
) -> EquationLine:
    """Return the scaling of the first row's feature vector, written as row vectors."""
    formulas = [build_scaled_input(prepared, x, style) for x in inputs]

    def transpose_symbol(symbol_style: SymbolStyle, role: Role) -> Expr:
        vector_style = symbol_style._replace(subscript="", is_bold=True)
        return MatrixTranspose(Variable(vector_style.base, role, vector_style))

    def build_row(values: list[float], label: Expr | None = None) -> Expr:
        return build_number_matrix([values], label, digits=style.digits, max_columns=4)

    raw_values = [train.raw_values[x][0] for x in inputs]
    numerator = build_row(raw_values, transpose_symbol(SymbolStyle("x"), Role.INPUT))
    method = SCALING_DESCRIPTIONS[prepared.scaling.method]
    if method.center:
        centers = [float(scaled.values[scaled.center].number) for scaled in formulas]
        numerator = subtract(numerator, build_row(centers, Variable(method.center)))
    scales = [float(scaled.values[scaled.scale].number) for scaled in formulas]
    return EquationLine(
        transpose_symbol(SymbolStyle("x", accent="prime"), Role.INPUT),
        (
            Frac(numerator, build_row(scales, Variable(method.scale))),
            build_row([train.values[x][0] for x in inputs]),
        ),
        (f"Row {train.row_numbers[0]:,} as a vector, scaled entry by entry.",),
    )


def _describe_scaling(prepared: PreparedProblem) -> Text:
    scaling = prepared.scaling
    method = SCALING_DESCRIPTIONS[scaling.method]
    template = _METHOD_TEMPLATES[bool(scaling.reason), bool(method.center)]
    sentences = [
        template.format(
            reason=capitalize_first(scaling.reason or ""),
            center=method.center,
            scale=method.scale,
            method=scaling.method,
            effect=method.effect,
        )
    ]
    if prepared.test:
        sentences.append("The figures come from the training rows alone.")
    sentences.append(
        "A prime (′) marks a scaled input. Descent works with the scaled inputs; the target "
        "stays as it is."
    )
    return highlight_options(" ".join(sentences))


def _iter_scaling_lines(
    prepared: PreparedProblem, train: Dataset, x: Variable, style: Style
) -> Iterator[EquationLine]:
    method = SCALING_DESCRIPTIONS[prepared.scaling.method]
    scaled = build_scaled_input(prepared, x, style)
    column = train.raw_values[x]
    if scaled.center is not None and method.center == "mean":
        yield from _iter_mean_and_deviation_lines(prepared, scaled, column, style)
    elif scaled.center is not None:
        yield EquationLine(
            scaled.center, (format_cell(column.min(), style, x.role),), ("The smallest value.",)
        )
    if method.scale == "range":
        high, low = Variable("largest", x.role), Variable("smallest", x.role)
        extremes = {high: float(column.max()), low: float(column.min())}
        yield substitute_values(subtract(high, low), extremes, style).to_line(
            scaled.scale, explanation=("Largest less smallest.",)
        )
    elif scaled.center is None:
        max_magnitude = scaled.values[scaled.scale].to_expr(style)
        yield EquationLine(scaled.scale, (max_magnitude,), ("The largest value, ignoring signs.",))
    scaled_value = DisplayValue(float(train.values[x][0]), x.role)
    equation = substitute_values(
        scaled.formula, {**scaled.values, scaled.raw: float(column[0])}, style, scaled_value
    )
    yield equation.to_line(
        remove_row_index(x), scaled.formula, (f"Row {train.row_numbers[0]:,}, scaled.",)
    )


def _iter_mean_and_deviation_lines(
    prepared: PreparedProblem, scaled: ScaledInput, column: FloatArray, style: Style
) -> Iterator[EquationLine]:
    mean, row_count = scaled.center, prepared.model.row_count_symbol
    assert mean is not None and row_count is not None
    x = Variable(scaled.raw.name, Role.INPUT, scaled.raw.style, is_per_row=True)
    known_values: dict[Expr, float | DisplayValue] = {**scaled.values, row_count: len(column)}

    def build_line(
        left: Variable, formula: Expr, total: Expr, terms: FloatArray, explanation: str
    ) -> EquationLine:
        values, displayed_formula = known_values | {total: float(terms.sum())}, formula
        if len(column) <= _MAX_EXPANDED_ROWS:
            cells = {
                Variable(f"row {index}", Role.INPUT): float(value)
                for index, value in enumerate(column)
            }
            expanded_sum = add(
                *(substitute_nodes(total.args[0], {x: variable}) for variable in cells)
            )
            values = known_values | cells
            displayed_formula = substitute_nodes(formula, {total: expanded_sum})
        return substitute_values(displayed_formula, values, style, scaled.values[left]).to_line(
            left, formula, (explanation,)
        )

    yield build_line(
        mean, Frac(RowSum(x, row_count), row_count), RowSum(x, row_count), column, "The mean."
    )
    if prepared.scaling.method.startswith("zscore"):
        squares = RowSum(power(subtract(x, mean), TWO), row_count)
        divisor = row_count if prepared.scaling.method == "zscore" else subtract(row_count, ONE)
        with np.errstate(over="ignore"):
            terms = np.square(column - float(scaled.values[mean].number))
        explanation = "The standard deviation: a typical distance from the mean."
        yield build_line(
            scaled.scale, make_call("sqrt", Frac(squares, divisor)), squares, terms, explanation
        )


def _build_statistics_table(
    prepared: PreparedProblem, train: Dataset, inputs: list[Variable], style: Style
) -> TableBlock:
    method = SCALING_DESCRIPTIONS[prepared.scaling.method]
    first_row_label = f"row {train.row_numbers[0]:,}"
    header = ["input", first_row_label, *filter(None, method[:2]), f"{first_row_label}, scaled"]

    def build_row(x: Variable) -> TableRow:
        scaled = build_scaled_input(prepared, x, style)
        scaled_value = DisplayValue(float(train.values[x][0]), x.role)
        raw_value = float(train.raw_values[x][0])
        equation = substitute_values(
            scaled.formula, {**scaled.values, scaled.raw: raw_value}, style, scaled_value
        )
        # Reuse the equation's operands, so that the printed numbers give the printed result.
        operands = [
            expr
            for expr in iter_subexpressions(equation.substituted or ONE)
            if isinstance(expr, NumberLiteral)
        ]
        if len(operands) != len(header) - 2:
            operands = [
                format_cell(raw_value, style),
                *(
                    scaled.values[variable].to_expr(style)
                    for variable in find_variables(scaled.formula)[1:]
                ),
            ]
        return TableRow((prepared.model.inputs[x].label, *operands, equation.result))

    rows = build_preview_rows(len(inputs), style, lambda index: build_row(inputs[index]))
    return TableBlock(tuple((title,) for title in header), rows)
