"""The worksheet parts for one training step of a problem with vectors and matrices."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
from sympy import Expr, Tuple

from explainer.document import (
    AnswerSpace,
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    TableBlock,
    TableRow,
    format_inline_list,
    format_text,
)
from explainer.printing.inline import format_equation
from explainer.printing.matrices import build_matrix
from explainer.quantities.registry import QuantityId
from explainer.reports.step.array_lines import build_quantity_lines
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.expressions import Blank, EquationList, RowSum, Variable, add
from explainer.symbolic.model.layout import make_entry_variable
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.variant import Part, QuizContent

_MAX_AXIS_SIZE = 12  # of a printed matrix; a sheet must show every entry


def _build_value_list(
    formatter: EquationFormatter, quantities: Iterable[QuantityId], is_blank: bool = False
) -> Equations:
    """Return `quantities` side by side after their symbols, as numbers or as empty boxes."""
    evaluator = formatter.evaluator

    def build_cell(quantity: QuantityId) -> Expr:
        def format_entry(index: tuple[int, ...]) -> Expr:
            entry = evaluator.get_entry(quantity, index)
            return Blank() if is_blank else formatter.format_value(entry)

        if not (shape := evaluator.get_shape(quantity)):
            return format_entry(())
        return build_matrix(
            shape, format_entry, max_rows=_MAX_AXIS_SIZE, max_columns=_MAX_AXIS_SIZE
        )

    pairs = (Tuple(evaluator.get_symbol(quantity), build_cell(quantity)) for quantity in quantities)
    return Equations((EquationLine(None, (EquationList(*pairs),)),))


def build_parameter_list(formatter: EquationFormatter) -> Equations:
    """Return the parameters at the step of `formatter`, side by side."""
    evaluator = formatter.evaluator
    names = (parameter.name for parameter in evaluator.model.parameters)
    quantities = (evaluator.build_quantity("parameter", name) for name in names)
    return _build_value_list(formatter, quantities)


def _get_row_quantity(formatter: EquationFormatter, variable: Variable, row: int) -> QuantityId:
    evaluator = formatter.evaluator
    return evaluator.registry.get_quantity(variable, row, evaluator.step)._replace(row=row)


def _build_row_table(
    formatter: EquationFormatter,
    given: Sequence[Variable],
    asked: Sequence[Variable] = (),
    is_blank: bool = False,
    is_batched: bool = False,
) -> TableBlock:
    """Return one line for each data row, and one column for each entry of the variables."""
    evaluator, variables = formatter.evaluator, (*given, *asked)
    rows = sorted(evaluator.row_sums.get_row_numbers(is_batched).tolist())

    def build_row(row: int) -> TableRow:
        cells = (
            Blank() if is_blank and variable in asked else formatter.format_value(entry)
            for variable in variables
            for entry in evaluator.list_entries(_get_row_quantity(formatter, variable, row))
        )
        return TableRow((str(row), *cells))

    header = (
        (make_entry_variable(strip_row_index(variable).with_shape(()), index),)
        for variable in variables
        for index in np.ndindex(tuple(map(int, variable.row_shape)))
    )
    return TableBlock((("row",), *header), tuple(map(build_row, rows)))


def _list_row_variables(formatter: EquationFormatter, is_backward: bool) -> list[Variable]:
    """Return the variables of the forward or the backward pass that have a value for each row."""
    return [
        variable
        for variable, formula in formatter.evaluator.registry.definitions.items()
        if variable.has_row_axis and not isinstance(formula, FeatureVector | DesignMatrix)
        if (variable.role is Role.GRADIENT) == is_backward
    ]


def _build_lines(formatter: EquationFormatter, quantities: Iterable[QuantityId]) -> Equations:
    lines: list[EquationLine] = []
    for quantity in quantities:
        lines += _iter_sum_lines(formatter, quantity)
        lines += build_quantity_lines(formatter, quantity)
    return Equations(tuple(lines))


def _iter_sum_lines(formatter: EquationFormatter, quantity: QuantityId) -> Iterator[EquationLine]:
    """Yield each sum over rows in the cost or gradient `quantity`, with one term for each row."""
    evaluator, registry = formatter.evaluator, formatter.evaluator.registry
    if quantity.kind not in ("cost", "gradient"):
        return
    for total, named_sum in registry.sums_by_owner[registry.get_owner(quantity)].items():
        rows = sorted(evaluator.row_sums.get_row_numbers(named_sum.is_batched).tolist())
        if isinstance(total, RowSum) and len(rows) > 1:
            terms = (evaluator.get_term_quantity(named_sum.name, row) for row in rows)
            value = formatter.format_value(evaluator.build_quantity("sum", named_sum.name))
            yield EquationLine(total, (add(*map(formatter.format_value, terms)), value))


def _build_pass_part(formatter: EquationFormatter, is_backward: bool, shows_formulas: bool) -> Part:
    """Return the part that asks for the forward or the backward pass of each row."""
    evaluator = formatter.evaluator
    asked = _list_row_variables(formatter, is_backward)
    given = [] if is_backward else [*evaluator.model.inputs, *evaluator.model.targets]
    last_row = max(evaluator.row_sums.get_row_numbers(is_backward).tolist())
    worked = (
        _get_row_quantity(formatter, variable, last_row)._replace(
            row=last_row if variable.is_per_row else None
        )
        for variable in asked
    )
    first_line, *other_lines = _build_lines(formatter, worked).lines
    if asked[0].is_per_row:
        first_line = replace(first_line, reason=(f"Row {last_row}.",))
    formulas = [
        EquationLine(strip_row_index(variable), (strip_row_index(formula),))
        for variable, formula in evaluator.prepared.derivation.definitions.items()
        if variable in asked and (shows_formulas or not is_backward)
    ]
    template = "Work backwards at step {}." if is_backward else "Work forwards at step {}."
    last_row_values = tuple(_get_row_quantity(formatter, variable, last_row) for variable in asked)
    return Part(
        format_text(template, str(evaluator.step)),
        (
            *[Equations(tuple(formulas))] * bool(formulas),
            _build_row_table(formatter, given, asked, is_blank=True, is_batched=is_backward),
        ),
        (
            Equations((first_line, *other_lines)),
            _build_row_table(formatter, given, asked, is_batched=is_backward),
        ),
        () if is_backward else step_parts.list_prediction_quantities(formatter),
        instructions=step_parts.format_function_notes(line.sides[0] for line in formulas),
        quiz=QuizContent(quantities=last_row_values) if is_backward else None,
    )


def _build_gradient_part(formatter: EquationFormatter, shows_formulas: bool) -> Part:
    """Return the part that asks for the cost and the gradient of each parameter."""
    evaluator, registry = formatter.evaluator, formatter.evaluator.registry
    gradients = step_parts.list_gradient_quantities(formatter)
    quantities = (evaluator.build_quantity("cost"), *gradients)
    shared_variables = [variable for variable in registry.definitions if not variable.has_row_axis]
    shared_values = [
        registry.get_quantity(variable, None, evaluator.step) for variable in shared_variables
    ]
    formulas = {
        variable: formula
        for variable, formula in evaluator.prepared.derivation.definitions.items()
        if variable in shared_variables
    } | {
        evaluator.get_symbol(gradient): registry.formulas[registry.get_owner(gradient)]
        for gradient in gradients
    }
    equations = [format_equation(*map(strip_row_index, pair)) for pair in formulas.items()]
    return Part(
        format_text("Find the cost and the gradient at step {}.", str(evaluator.step)),
        (
            *_iter_batch_note(formatter),
            AnswerSpace(2 if evaluator.model.targets else 4),
            _build_value_list(formatter, quantities, is_blank=True),
        ),
        (_build_lines(formatter, (*shared_values, *quantities)),),
        quantities,
        step_parts.build_labelled_answers(formatter, quantities),
        format_text("Use {}.", format_inline_list(equations)) * shows_formulas,
    )


def _iter_batch_note(formatter: EquationFormatter) -> Iterator[Block]:
    if formatter.evaluator.row_sums.batch is not None:
        yield Paragraph(step_parts.describe_batch(formatter))


def build_update_part(formatter: EquationFormatter) -> Part:
    """Return the part that asks for each parameter after the update."""
    evaluator, quantities = formatter.evaluator, step_parts.list_updated_parameters(formatter)
    assignments = (
        *evaluator.list_updated_quantities(parameter.name)
        for parameter in evaluator.model.parameters
    )
    return Part(
        format_text("Update every entry at once, to reach step {}.", str(quantities[0].step)),
        (_build_value_list(formatter, quantities, is_blank=True),),
        (_build_lines(formatter, assignments),),
        quantities,
        step_parts.build_labelled_answers(formatter, quantities),
    )


def iter_step_parts(formatter: EquationFormatter, shows_formulas: bool) -> Iterator[Part]:
    """Yield the parts up to the gradient. `shows_formulas` states those of the backward pass."""
    for is_backward in (False, True):
        if _list_row_variables(formatter, is_backward):
            yield _build_pass_part(formatter, is_backward, shows_formulas)
    yield _build_gradient_part(formatter, shows_formulas)
