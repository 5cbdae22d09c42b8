"""Formats a quantity as the line `symbol = formula = substituted formula = result`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal, Unpack

from sympy import Add, Expr

from explainer.document import EquationLine, Role, Style, Text, format_text, join_texts
from explainer.printing.matrices import MatrixOptions, build_matrix
from explainer.printing.number_format import (
    choose_literal_digits,
    compute_distinguishing_digits,
    count_significant_digits,
)
from explainer.quantities import data_definitions
from explainer.quantities.arithmetic import DisplayValue, SubstitutedEquation, substitute_values
from explainer.quantities.array_structure import Index
from explainer.quantities.data_definitions import REMAINDER, Definition, Remainder
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.quantities.step_evaluator import EXPANDED_KINDS, StepEvaluator
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.graph.equations import build_move_line
from explainer.symbolic.expressions import (
    NumberLiteral,
    RowSum,
    Variable,
    add,
    iter_subexpressions,
    remove_row_index,
    rewrite_nodes,
    substitute_nodes,
)

_MAX_SUM_TERMS = 8  # a longer sum shows only its first `_LEADING_COUNT` terms
_MAX_DETAILED_PARAMETERS = 9  # enough for a network with two inputs and two hidden units
_MAX_PARAMETER_DIGITS = 10  # except in the line of the parameter's update
_LEADING_COUNT = 3
_MAX_MATRIX_SHAPES = {"brief": (4, 4), "normal": (6, 4), "full": (12, 8)}  # rows and columns
_INPUT_KINDS = (*data_definitions.DATA_KINDS, "constant", "learning-rate")
_ROLES = {
    "log-likelihood": Role.COST,
    "gradient": Role.GRADIENT,
    "adjoint": Role.GRADIENT,
    "node-gradient": Role.GRADIENT,
    "error": Role.ERROR,
}


@dataclass(frozen=True)
class EquationFormatter:
    """Formats the quantities of `evaluator` as literals and equation lines in `style`."""

    evaluator: StepEvaluator
    style: Style
    min_digits: Mapping[str, int] = field(default_factory=dict)  # by quantity name
    row: int | None = None  # the training row to show in detail, if only one is shown
    # The parts that already have lines in this report.
    shown_parts: set[QuantityId] = field(default_factory=set, compare=False)
    _values: dict[QuantityId, DisplayValue] = field(default_factory=dict, init=False, compare=False)

    def with_precision_of(self, *lines: EquationLine) -> EquationFormatter:
        """Return a copy that shows each quantity with at least the digits it has in `lines`."""
        min_digits = dict(self.min_digits)
        nodes = (*iter_subexpressions(side) for line in lines for side in line.sides)
        for literal in (node for node in nodes if isinstance(node, NumberLiteral)):
            min_digits[literal.quantity] = max(
                min_digits.get(literal.quantity, 0), count_significant_digits(literal)
            )
        return replace(self, min_digits=min_digits)

    def get_display_value(self, quantity: QuantityId) -> DisplayValue:
        """Return the value of `quantity` with its role and digit count."""
        if quantity not in self._values:
            number = self.evaluator.get_value(quantity)
            is_traceable = (
                self.evaluator.step is not None or quantity.kind in data_definitions.DATA_KINDS
            )
            name = str(quantity)
            digits = self._choose_digits(quantity, float(number), self.min_digits.get(name, 0))
            self._values[quantity] = DisplayValue(
                number, self.get_role(quantity), name * is_traceable, digits
            )
        return self._values[quantity]

    def format_value(self, quantity: QuantityId) -> Expr:
        """Return the value of `quantity` as a rounded literal, or as a matrix of them."""
        if self.evaluator.get_shape(quantity):
            return self.format_array(quantity)
        return self.get_display_value(quantity).to_expr(self.style)

    def format_array(
        self,
        quantity: QuantityId,
        label: Expr | None = None,
        *,
        is_transposed: bool = False,
        is_batched: bool = False,
        **options: Unpack[MatrixOptions],
    ) -> Expr:
        """Return the array `quantity` as a matrix, with only the batch's rows if `is_batched`."""
        evaluator = self.evaluator
        shape, rows = evaluator.get_shape(quantity), None
        if is_batched and quantity.row is None and evaluator.spans_rows(quantity):
            rows = evaluator.row_sums.get_row_numbers(batched=True)
            shape = (len(rows), *shape[1:])

        def make_cell(position: Index) -> Expr:
            index = position[::-1][: len(shape)] if is_transposed else position
            entry = (
                evaluator.get_entry(quantity, index)
                if rows is None
                else quantity._replace(row=int(rows[index[0]])).with_index(index[1:])
            )
            return self.format_value(evaluator.resolve_feature(entry))

        options["max_rows"], options["max_columns"] = _MAX_MATRIX_SHAPES[self.style.detail]
        displayed_shape = (*shape, 1)[1::-1] if is_transposed else shape
        return build_matrix(displayed_shape, make_cell, label, **options)

    def get_role(self, quantity: QuantityId) -> Role:
        """Return the role that determines the color of `quantity`."""
        quantity = self.evaluator.registry.split_entry(quantity)[0]
        if quantity.kind == "part":
            return Role.INTERMEDIATE
        if quantity.kind in ("sum", "term"):
            named_sum = self.evaluator.registry.sums[quantity.name]
            return (
                Role.ERROR
                if named_sum.term in self.evaluator.registry.errors.values()
                else named_sum.role
            )
        return _ROLES.get(quantity.kind) or self.evaluator.get_array_symbol(quantity).role

    def _choose_digits(self, quantity: QuantityId, number: float, min_digits: int) -> int:
        """Return the digit count: all for a user's input, and enough to show a parameter move."""
        evaluator, min_digits = self.evaluator, max(self.style.digits, min_digits)
        if quantity.kind in _INPUT_KINDS or (quantity.kind == "parameter" and not quantity.step):
            min_digits = choose_literal_digits(number, min_digits)
        if quantity.kind != "parameter" or evaluator.step is None:
            return min_digits
        if evaluator.is_converged and quantity.step == evaluator.step:
            return min_digits  # the update line still gets the digits that it needs
        steps = (evaluator.step, evaluator.step + 1)
        before, after = (float(evaluator.get_value(quantity._replace(step=step))) for step in steps)
        digits = compute_distinguishing_digits(before, after, min_digits)
        return (
            digits
            if quantity.step != evaluator.step
            else min(digits, max(min_digits, _MAX_PARAMETER_DIGITS))
        )

    def build_equation(
        self, quantity: QuantityId, definition: Definition | None = None
    ) -> SubstitutedEquation:
        """Return the substituted equation of `definition`, by default that of `quantity`."""
        definition = definition or self.evaluator.get_definition(quantity)
        assert definition is not None
        values = {
            node: self.get_display_value(operand) if isinstance(operand, QuantityId) else operand
            for node, operand in definition.operands.items()
        }
        if REMAINDER in values and not isinstance(remainder := values[REMAINDER], DisplayValue):
            values[REMAINDER] = DisplayValue(
                remainder, quantity=self.get_display_value(quantity).quantity
            )
        return substitute_values(
            definition.formula, values, self.style, self.get_display_value(quantity)
        )

    def build_line(
        self,
        quantity: QuantityId,
        explanation: Text = (),
        *,
        show_formula: bool = True,
        expand_sums: bool = False,
    ) -> EquationLine:
        """Return the line of `quantity`. A long sum is truncated unless `expand_sums` is set."""
        evaluator = self.evaluator
        if quantity.kind in NODE_KINDS:
            return build_move_line(*evaluator.evaluate_node(quantity), self.style)
        left = strip_row_index(evaluator.get_symbol(quantity))
        definition = evaluator.get_definition(quantity)
        if definition is None or evaluator.get_shape(quantity):
            return EquationLine(left, (self.format_value(quantity),), explanation)
        should_truncate = not expand_sums and self.style.detail != "full"
        if evaluator.model.has_arrays and quantity.kind in EXPANDED_KINDS:
            if not expand_sums:
                definition = self._define_for_report(quantity, should_truncate)
        elif should_truncate:
            definition = self._truncate_definition(quantity, definition) or definition
        explanation = join_texts([explanation, describe_remainders(definition.remainders)])
        is_feature = evaluator.resolve_feature(quantity) != quantity
        display_formula = (
            strip_row_index(definition.display_formula) if show_formula and not is_feature else left
        )
        visible_formula = display_formula if display_formula != left else None
        return self.build_equation(quantity, definition).to_line(
            left, visible_formula, explanation, self.get_relation(quantity)
        )

    def _define_for_report(self, quantity: QuantityId, should_truncate: bool) -> Definition:
        """Return the definition in entries, displayed as its formula in whole arrays."""
        evaluator = self.evaluator
        is_abbreviated = should_truncate and not evaluator.is_exact
        definition = evaluator.define_in_array_model(
            quantity,
            _MAX_SUM_TERMS if is_abbreviated else data_definitions.MAX_EXPANDED_TERMS,
            inlines_row_sums=bool(evaluator.registry.split_entry(quantity)[1]),
        )
        if quantity.kind in ("error", "term"):  # the symbol is the formula, with any row index
            return replace(definition, compact_formula=evaluator.get_symbol(quantity))
        return replace(definition, compact_formula=evaluator.get_array_formula(quantity)[0])

    def get_relation(self, quantity: QuantityId) -> Literal["←", "="]:
        """Return ← if `quantity` replaces a value that persists between steps, and = otherwise."""
        return "←" if quantity.kind == "parameter" or self._is_persistent_state(quantity) else "="

    def _is_persistent_state(self, quantity: QuantityId) -> bool:
        if quantity.kind != "state":
            return False
        variable = self.evaluator.slots[quantity.slot][0]
        return variable.role is Role.PARAMETER or variable in self.evaluator.config.optimizer.state

    def _truncate_definition(
        self, quantity: QuantityId, definition: Definition
    ) -> Definition | None:
        if (
            self.evaluator.is_exact
            or definition.compact_formula
            or not (truncation := _truncate_sum(definition.formula))
        ):
            return None
        formula, omitted, compact_formula = truncation
        if not math.isfinite(remainder := self.evaluator.evaluate_subexpression(quantity, omitted)):
            return None
        operands = definition.explicit_operands | {REMAINDER: float(remainder)}
        return Definition(
            formula,
            operands,
            compact_formula,
            definition.resolve_operand,
            remainders=(Remainder(len(omitted.args)),),
        )


def describe_remainders(remainders: Sequence[Remainder]) -> Text:
    """Return the note that explains the numbers that stand for omitted terms, or ()."""
    if len(remainders) > 1:
        return format_text("In each long sum, one number stands for the other terms, added up.")
    if not remainders:
        return ()
    ((omitted_count, term_number),) = remainders
    template = (
        "The last term stands for the other {count} terms, added up."
        if term_number is None
        else "Term {number} of the sum stands for the other {count} terms, added up."
    )
    return format_text(template, count=f"{omitted_count:,}", number=str(term_number))


@lru_cache(maxsize=256)
def _truncate_sum(formula: Expr) -> tuple[Expr, Expr, Expr] | None:
    """Return `formula` with a long sum's tail as `REMAINDER`, the tail, and the display form."""
    for node in iter_subexpressions(formula):
        if isinstance(node, Add) and len(node.args) > _MAX_SUM_TERMS:
            leading, omitted = node.args[:_LEADING_COUNT], node.args[_LEADING_COUNT:]
            return (
                substitute_nodes(formula, {node: add(*leading, REMAINDER)}),
                add(*omitted),
                elide_long_sums(formula),
            )
    return None


@lru_cache(maxsize=256)
def strip_row_index(formula: Expr) -> Expr:
    """Return `formula` without the row subscript i, except inside sums over rows."""

    def strip_index(node: Expr) -> Expr | None:
        if isinstance(node, Variable):
            return remove_row_index(node) if node.is_per_row else node
        return node if isinstance(node, RowSum) else None

    return rewrite_nodes(formula, strip_index)


def select_detailed_parameters(
    formatter: EquationFormatter, max_count: int = _MAX_DETAILED_PARAMETERS
) -> list[Variable]:
    """Return the parameters that get their own lines: all of them at full detail."""
    variables = list(formatter.evaluator.model.parameters)
    return (
        variables
        if formatter.style.detail == "full"
        else select_first_and_last(variables, max_count)
    )


def select_first_and_last(variables: list[Variable], max_count: int) -> list[Variable]:
    """Return `variables`, or the first three and the last if there are over `max_count`."""
    return (
        variables if len(variables) <= max_count else [*variables[:_LEADING_COUNT], variables[-1]]
    )
