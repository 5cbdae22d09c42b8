"""The report section that solves the normal equations of a quadratic cost."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np
from sympy import Expr, Matrix

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Role,
    Style,
    format_text,
    join_texts,
)
from explainer.printing.number_format import (
    MAX_DIGITS,
    compute_last_digit_exponent,
    format_decimal,
    make_number,
)
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.calculator import InexactError
from explainer.quantities.rational_evaluator import RationalStepEvaluator
from explainer.quantities.step_inputs import StepInputs
from explainer.reports.step.equation_formatter import select_first_and_last
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    ZERO,
    Diff,
    Frac,
    MatrixTranspose,
    Neg,
    SymbolStyle,
    Variable,
    add,
    mul,
    subtract,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.structure import find_linear_form
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.reports.least_squares import build_least_squares_blocks, find_least_squares_form

AugmentedMatrix = Any  # one row per equation: the coefficients, then the right side

_MAX_EQUATION_COUNT = 4
_MAX_LISTED_PARAMETERS = 8
_ZERO_TOLERANCE = 1e-13
_MAX_FACTOR_DENOMINATOR = 10**9


def build_normal_equations_blocks(result: TrainingResult, style: Style) -> list[Block]:
    """Return the section, or no blocks unless the model is linear and the cost is quadratic."""
    model = result.prepared.model
    if not (result.is_quadratic and (optimum := result.optimum)):
        return []
    form = find_least_squares_form(result.prepared) if model.has_arrays else None
    if form is None and not (model.targets and find_linear_form(model)):
        return []
    variables, optimum_values = list(model.layout.entries), optimum.parameters.tolist()
    blocks: list[Block] = [
        Heading(format_text("Where descent is heading"), 2),
        *_iter_introduction_blocks(result),
        *(build_least_squares_blocks(model, form, style) if form else ()),
    ]
    system = None
    if len(variables) <= _MAX_EQUATION_COUNT:
        factor = (
            Fraction(form.factor).limit_denominator(_MAX_FACTOR_DENOMINATOR)
            if form
            else _compute_common_factor(result)
        )
        system = _build_linear_system(result, factor or Fraction(1), style)
    digits = style.digits
    if system is not None:
        if optimum.is_unique and system.dtype == object:
            exact_solution = Matrix(system[:, :-1]).solve(Matrix(system[:, -1]))
            optimum_values = [Fraction(value.p, value.q) for value in exact_solution]
        elif optimum.is_unique:
            digits = _count_required_digits(system, optimum_values, style.digits)
        introduction = (
            "With these numbers, each row of the matrix equation is one equation:"
            if form
            else "With the sums over the rows filled in, they are:"
        )
        blocks.append(Paragraph((introduction,)))
        blocks.append(Equations(tuple(_iter_equation_lines(system, variables, digits))))
    values = [DisplayValue(value, Role.OPTIMUM) for value in optimum_values]
    if not optimum.is_unique:
        blocks.append(
            Paragraph(format_text("Many solutions fit these equations. The smallest is:"))
        )
    elif system is not None and len(variables) <= 2:
        lines = _iter_elimination_lines(system, variables, values, digits, style)
        return [*blocks, Equations(tuple(lines)), _build_closing_paragraph(result)]
    else:
        blocks.append(Paragraph(format_text("Removing one unknown at a time gives:")))
    listed_variables = (
        variables
        if style.detail == "full"
        else select_first_and_last(variables, _MAX_LISTED_PARAMETERS)
    )
    solution_lines = (
        EquationLine(variable, (values[variables.index(variable)].to_expr(style),))
        for variable in listed_variables
    )
    blocks.append(Equations(tuple(solution_lines)))
    if omitted_count := len(variables) - len(listed_variables):
        blocks.append(
            Paragraph(format_text("The other {} come out with them.", f"{omitted_count:,}"))
        )
    return [*blocks, _build_closing_paragraph(result)]


def _iter_introduction_blocks(result: TrainingResult) -> Iterator[Block]:
    model = result.prepared.model
    yield Paragraph(
        format_text(
            "At the lowest point the gradient is 0. Its entries are straight-line formulas in the "
            "parameters, so setting them to 0 gives equations that can be solved directly: the "
            "normal equations."
        )
    )
    form = find_linear_form(model)
    is_ordinary_least_squares = (
        form
        and form.offset == ZERO
        and form.variable in model.predictions
        and model.penalty is None
    )
    if is_ordinary_least_squares and model.cost_preset and len(model.parameters) > 2:
        design_matrix, parameter_vector, y = (
            Variable(letter, style=SymbolStyle(letter, is_bold=True)) for letter in "Xθy"
        )
        explanation = format_text(
            "Each column of {} holds what one parameter multiplies, row by row.", design_matrix
        )
        left = mul(MatrixTranspose(design_matrix), design_matrix, parameter_vector)
        right = mul(MatrixTranspose(design_matrix), y)
        yield Equations((EquationLine(left, (right,), explanation),))


def _build_closing_paragraph(result: TrainingResult) -> Paragraph:
    sentences = [
        "Descent creeps towards this answer. Most models have no such short cut, and descent "
        "works for them too."
    ]
    if result.prepared.scaling.scalers:
        sentences.append("These values are for the scaled inputs.")
    return Paragraph(join_texts(sentences))


def _compute_common_factor(result: TrainingResult) -> Fraction:
    """Return the factor, such as 1/m, that multiplies the row sum in every partial derivative."""
    summed_terms = [term for term in result.analysis.solver.structure.terms if term.is_summed]
    if len(summed_terms) != 1 or summed_terms[0].kind != "square":
        return Fraction(1)
    model, row_count = result.prepared.model, len(result.prepared.train or ())
    assert model.row_count_symbol is not None
    try:
        weight = evaluate_expression(
            summed_terms[0].weight, {**model.fixed, model.row_count_symbol: row_count}
        )
    except KeyError:  # the weight differs by row
        return Fraction(1)
    return 2 * Fraction(weight).limit_denominator(10**12) or Fraction(1)


def _build_linear_system(
    result: TrainingResult, factor: Fraction, style: Style
) -> AugmentedMatrix | None:
    """Return the normal equations, in fractions if `style.exact` allows; None if not finite."""
    prepared = result.prepared
    parameter_count = prepared.model.layout.size
    if style.exact:
        with suppress(InexactError):
            evaluators = [
                RationalStepEvaluator(prepared, StepInputs(parameters, prepared.train))
                for parameters in np.eye(parameter_count + 1, parameter_count)
            ]
            gradients: np.ndarray = np.array(
                [
                    [
                        evaluator.get_value(evaluator.build_quantity("gradient", variable.name))
                        for evaluator in evaluators
                    ]
                    for variable in prepared.model.layout.entries
                ]
            )
            augmented = gradients - gradients[:, -1:]
            augmented[:, -1] = -gradients[:, -1]
            return augmented / factor
    origin = np.zeros(parameter_count)
    system = np.column_stack(
        [prepared.objective.compute_hessian(origin), -prepared.objective.compute_gradient(origin)]
    )
    with np.errstate(all="ignore"):
        column_norms = np.sqrt(np.abs(system.diagonal()))
        target_norm = np.abs(system[:, -1] / np.where(column_norms, column_norms, 1)).max()
        thresholds = _ZERO_TOLERANCE * np.outer(column_norms, [*column_norms, target_norm])
        system[np.abs(system) < thresholds] = 0
        system /= float(factor)
    return system if np.isfinite(system).all() else None


def _count_required_digits(
    system: AugmentedMatrix, optimum_values: list[float], min_digits: int
) -> int:
    """Return the digit count at which the rounded `system` still solves to `optimum_values`."""
    tolerances = [
        0.5 * 10.0 ** compute_last_digit_exponent(value, min_digits) for value in optimum_values
    ]
    for digits in range(min_digits, MAX_DIGITS):
        rounded_system = np.array(
            [[float(format_decimal(entry, digits)) for entry in row] for row in system]
        )
        with suppress(np.linalg.LinAlgError):
            solution = np.linalg.solve(rounded_system[:, :-1], rounded_system[:, -1])
            if (np.abs(solution - optimum_values) <= tolerances).all():
                return digits
    return MAX_DIGITS


def _iter_equation_lines(
    system: AugmentedMatrix, variables: list[Variable], digits: int
) -> Iterator[EquationLine]:
    for row, row_variable in zip(system, variables, strict=True):
        terms = []
        for coefficient, variable in zip(row, variables, strict=False):
            term = mul(make_number(abs(coefficient), digits), variable)
            terms += [Neg(term) if coefficient < 0 else term] if coefficient else []
        yield EquationLine(
            add(*terms),
            (make_number(row[-1], digits),),
            format_text("From {} = 0.", Diff(COST, row_variable)),
        )


def _iter_elimination_lines(
    system: AugmentedMatrix,
    variables: list[Variable],
    optimum_values: list[DisplayValue],
    digits: int,
    style: Style,
) -> Iterator[EquationLine]:
    """Yield the lines that solve a `system` of one or two equations by elimination."""
    entries = [
        [Variable(f"cell {i} {j}") for j in range(len(variables) + 1)]
        for i in range(len(variables))
    ]
    values: dict[Expr, DisplayValue] = dict(zip(variables, optimum_values, strict=True))
    for row, numbers in zip(entries, system.tolist(), strict=True):
        values |= {
            entry: DisplayValue(number, min_digits=digits)
            for entry, number in zip(row, numbers, strict=True)
        }

    def build_line(
        variable: Variable, formula: Expr, template: str, *arguments: Variable
    ) -> EquationLine:
        return substitute_values(formula, values, style, values[variable]).to_line(
            variable, explanation=format_text(template, *arguments)
        )

    if len(variables) == 1 or not system[0, 1]:
        for index, variable in enumerate(variables):
            yield build_line(
                variable, Frac(entries[index][-1], entries[index][index]), "Divide through."
            )
        return
    (a, b, p), (c, d, q) = entries
    elimination = Frac(subtract(mul(a, q), mul(c, p)), subtract(mul(a, d), mul(c, b)))
    template = "Multiply each equation by the other's first number, and subtract: {} drops out."
    yield build_line(variables[1], elimination, template, variables[0])
    back_substitution = Frac(subtract(p, mul(b, variables[1])), a)
    yield build_line(
        variables[0], back_substitution, "Put {} back into the first equation.", variables[1]
    )
