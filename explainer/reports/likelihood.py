"""The likelihood of the training rows, worked in numbers, and its value for the fitted model."""

import math
from dataclasses import replace

from sympy import Expr

from explainer.array_types import FloatArray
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
    format_text,
)
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.rational_evaluator import build_guess_evaluator
from explainer.reports.formatting import build_preview_rows, format_cell
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import ZERO, Frac, Neg, Variable, add
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.distributions import DISTRIBUTIONS
lazy from explainer.quantities.likelihood import compute_total_constant
lazy from explainer.reports.figures.distribution import build_distribution_plot
lazy from explainer.symbolic.model.likelihood import (
    build_row_likelihood,
    make_free_symbol,
    sum_over_rows,
)

_MAX_WRITTEN_ROWS = 6  # the terms of a longer product or sum are only in the table
_MAX_DISPLAYED_TARGETS = 2


def make_likelihood_formatter(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> EquationFormatter:
    """Return a formatter at `parameters`. It uses decimals, since logarithms are irrational."""
    style = replace(style, exact=False)
    return EquationFormatter(build_guess_evaluator(prepared, parameters, style)[0], style)


def build_likelihood_table(formatter: EquationFormatter) -> TableBlock:
    """Return the table of each row's target, prediction, probability and log-probability."""
    evaluator, model, style = formatter.evaluator, formatter.evaluator.model, formatter.style
    rows = evaluator.row_sums.get_row_numbers()
    pairs = model.compared_pairs[:_MAX_DISPLAYED_TARGETS]
    formulas = [] if model.classes else [*(observed, predicted) for predicted, observed in pairs]
    totals = [evaluator.build_quantity(kind) for kind in ("likelihood", "log-likelihood")]

    def format_operand(formula: Expr, row: int) -> Expr:
        value = evaluator.row_sums.evaluate_rows(formula, [row], batched=False)[0]
        return format_cell(value, style, getattr(formula, "role", Role.TARGET))

    def build_row(index: int) -> TableRow:
        row = int(rows[index])
        cells: list[Inline] = [evaluator.get_class_label(row)] if model.classes else []
        cells += [format_operand(formula, row) for formula in formulas]
        cells += [formatter.format_value(total._replace(row=row)) for total in totals]
        return TableRow((f"{row:,}", *cells), row)

    symbols = [*formulas, *(evaluator.get_symbol(total._replace(row=1)) for total in totals)]
    header = ["row", *["class"] * bool(model.classes), *map(strip_row_index, symbols)]
    return TableBlock(
        tuple((label,) for label in header), build_preview_rows(len(rows), style, build_row)
    )


def build_total_line(formatter: EquationFormatter, is_log: bool) -> EquationLine:
    """Return the line of the likelihood or of its logarithm, with the terms of a few rows."""
    evaluator = formatter.evaluator
    quantity = evaluator.build_quantity("log-likelihood" if is_log else "likelihood")
    row_count = evaluator.row_sums.count_rows()
    template = "Add the last column, over all {} rows." if is_log else "Multiply over all {} rows."
    explanation = format_text(template, f"{row_count:,}") if row_count > 1 else ()
    if row_count <= _MAX_WRITTEN_ROWS:
        return formatter.build_line(quantity, explanation, show_formula=False, expand_sums=True)
    sides = (formatter.format_value(quantity),)
    return EquationLine(evaluator.get_symbol(quantity), sides, explanation)


def build_loss_lines(formatter: EquationFormatter) -> list[EquationLine]:
    """Return the lines from the log-likelihood to the cost, less any penalty."""
    evaluator, model, style = formatter.evaluator, formatter.evaluator.model, formatter.style
    quantity = evaluator.build_quantity("log-likelihood")
    logarithm, row_count = evaluator.get_symbol(quantity), evaluator.row_sums.count_rows()
    loss = evaluate_expression(model.loss, evaluator.row_sums.get_scope())
    values: dict[Expr, float | DisplayValue] = {
        logarithm: formatter.get_display_value(quantity),
        model.row_count_symbol: row_count,
    }
    numerator, lines = logarithm, []
    if (row_constant := build_row_likelihood(model).constant) != ZERO:
        constant = make_free_symbol(model, "CD")
        values[constant] = value = compute_total_constant(model, evaluator.row_sums.get_scope())
        numerator = add(logarithm, constant)
        sides = (
            sum_over_rows(row_constant, model.row_count_symbol),
            DisplayValue(value).to_expr(style),
        )
        lines.append(EquationLine(constant, sides, ("The constant that drops out.",)))
    formula = Neg(Frac(numerator, model.row_count_symbol))
    equation = substitute_values(formula, values, style, DisplayValue(loss, Role.COST))
    if model.penalty is None:
        return [*lines, equation.to_line(COST, formula, ("The cost.",))]
    explanation = ("The cost, before its penalty.",)
    return [*lines, equation.to_line(Variable("loss", Role.COST), formula, explanation)]


def build_likelihood_blocks(formatter: EquationFormatter) -> list[Block]:
    """Return the table of probabilities, and the lines from its first row to the cost."""
    evaluator, model = formatter.evaluator, formatter.evaluator.model
    if not math.isfinite(evaluator.get_value(evaluator.build_quantity("log-likelihood"))):
        note = "With these parameters some row has no probability, so there is no likelihood."
        return [Paragraph((note,), "warning")]
    row = int(evaluator.row_sums.get_row_numbers()[0])
    first_density = evaluator.build_quantity("likelihood", row=row)
    lines = [formatter.build_line(first_density, (f"For row {row:,}.",), show_formula=False)]
    is_representable = evaluator.get_value(evaluator.build_quantity("likelihood")) > 0
    lines += [build_total_line(formatter, is_log=False)] if is_representable else []
    lines += [build_total_line(formatter, is_log=True), *build_loss_lines(formatter)]
    note = (
        "A probability that shows as 0, like the likelihood here, is too small for a computer to "
        "hold. Its logarithm is not, which is one more reason to take it."
    )
    return [
        build_likelihood_table(formatter),
        Equations(tuple(lines[bool(model.classes) :])),
        *([] if is_representable else [Paragraph((note,), "note")]),
    ]


def build_initial_likelihood_section(prepared: PreparedProblem, style: Style) -> list[Block]:
    """Return the subsection that works the likelihood at the start, if the model has one."""
    if not prepared.model.likelihood or style.detail == "brief":
        return []
    formatter = make_likelihood_formatter(prepared, prepared.initial_parameters, style)
    template = (
        "With the starting parameters, the model gives each row's true class the probability {}."
        if prepared.model.classes
        else "With the starting parameters, the model gives each row's target the density {}."
        if DISTRIBUTIONS[prepared.model.likelihood].is_continuous
        else "With the starting parameters, the model gives each row's target the probability {}."
    )
    symbol = strip_row_index(build_row_likelihood(prepared.model).row_symbol)
    return [
        Heading(("The likelihood in numbers",), 2),
        Paragraph(format_text(template, symbol)),
        *build_likelihood_blocks(formatter),
    ]


def build_distribution_blocks(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> list[Block]:
    """Return the plot of the distribution at `parameters`, with the log-likelihood there."""
    if not prepared.model.likelihood:
        return []
    formatters = [
        make_likelihood_formatter(prepared, values, style)
        for values in (prepared.initial_parameters, parameters)
    ]
    initial, final = (
        formatter.format_value(formatter.evaluator.build_quantity("log-likelihood"))
        for formatter in formatters
    )
    template = (
        "Each shape, on its side, is the distribution that the model gives the target there: it "
        "is widest at the most probable value. "
    )
    template += (
        "This is the start, where the log-likelihood is {initial}."
        if initial == final
        else "Training took the log-likelihood from {initial} to {final}."
    )
    return [
        build_distribution_plot(prepared, parameters),
        Paragraph(format_text(template, initial=initial, final=final)),
    ]
