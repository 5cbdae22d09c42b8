"""The expression printer for terminals, which returns boxes and breakpoints."""

from collections.abc import Callable, Sequence
from typing import Any

from sympy import Add, Expr, Mul, Pow

from explainer.printing.array_notation import (
    FUNCTION_NAMES,
    expand_inputs,
    get_identity_symbol,
    get_norm_subscript,
    is_square_matrix_power,
    join_indices,
)
from explainer.printing.box_layout import (
    Box,
    TextStyle,
    compute_max_unbreakable_width,
    compute_total_width,
    compute_vertical_extent,
    get_baseline_text,
    join_horizontally,
    pad_box_height,
    stack_vertically,
)
from explainer.printing.characters import to_subscript, to_superscript
from explainer.printing.number_format import format_literal
from explainer.printing.terminal_boxes import TerminalBoxBuilder, format_symbol, is_number
from explainer.symbolic import expressions as nodes
from explainer.symbolic.arrays import ArrayCall, DesignMatrix, FeatureVector, MatrixProduct, Ones
from explainer.symbolic.expressions import NumberLiteral, SymbolStyle, Variable
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.precedence import (
    OperandPosition,
    find_elementwise_factors,
    get_display_shape,
    has_function_name,
    needs_brackets,
    split_factors,
    split_terms,
    unwrap_highlight,
)

# Line-break penalties. Each enclosing pair of brackets adds _NESTING_PENALTY.
_TERM_PENALTY = 2
_FACTOR_PENALTY = 3
_OPERAND_PENALTY = 6
_NESTING_PENALTY = 3
_MAX_INDENT = 6  # cells before the first box of a continuation line


class TerminalPrinter(TerminalBoxBuilder):
    """Prints expressions as terminal boxes, left to right, with one method per node type."""

    __slots__ = ()

    def build_boxes(self, expr: Expr, penalty: int = 0) -> list[Box]:
        """Return the boxes of `expr`, with `penalty` added to its breakpoints."""
        return _PRINT_METHODS[type(expr)](self, expr, penalty)

    def build_fitting_boxes(self, expr: Expr, width: int) -> list[Box]:
        """Return boxes that wrap to `width`: inline ones if a multirow box is too wide."""
        if not self.is_inline and (max_width := width - _MAX_INDENT - 4) >= 2 * _MAX_INDENT:
            boxes = self._replace(max_width=max_width).build_boxes(expr)
            if (
                compute_total_width(boxes) <= width - 2
                or compute_max_unbreakable_width(boxes) <= width - _MAX_INDENT
            ):
                return boxes
        return self._replace(is_inline=True).build_boxes(expr)

    def _print_operand(self, expr: Expr, position: OperandPosition, penalty: int) -> list[Box]:
        if needs_brackets(expr, position, self.is_inline):
            return self._add_brackets(self.build_boxes(expr, penalty + _NESTING_PENALTY))
        return self.build_boxes(expr, penalty)

    def _print_variable(self, variable: Variable, penalty: int) -> list[Box]:
        tone = "strong" if variable.style.is_bold else self.style.tone
        text = format_symbol(
            variable.style, self.show_row_index and variable.is_per_row, self.is_ascii
        )
        return [self.make_text_box(text, TextStyle(variable.role, tone, self.style.is_highlighted))]

    def _print_number(self, number: NumberLiteral, penalty: int) -> list[Box]:
        style = TextStyle(number.role, self.style.tone, self.style.is_highlighted, number.quantity)
        text = format_literal(number)
        if self.is_inline or "/" not in text:
            return [self.make_text_box(text, style)]
        numerator, denominator = text.lstrip("−").split("/")
        fraction = self._replace(style=style)._make_fraction_box(
            [self.make_text_box(numerator, style)], [self.make_text_box(denominator, style)]
        )
        return [self.make_text_box("− ", style), fraction] if text.startswith("−") else [fraction]

    def _print_sum(self, expr: Add, penalty: int) -> list[Box]:
        boxes: list[Box] = []
        break_box = self._make_breakpoint(1, penalty + _TERM_PENALTY)
        for sign, term, position in split_terms(expr):
            if sign:
                boxes += [break_box, self.make_text_box("+ " if sign == "+" else "− ")]
            boxes += self._print_operand(term, position, penalty)
        return boxes

    def _print_negation(self, expr: Expr, penalty: int) -> list[Box]:
        operand = self._print_operand(expr.args[0], OperandPosition.NEGATED, penalty)
        return [self.make_text_box("− " if operand[0].is_multirow else "−"), *operand]

    def _print_product(self, expr: Expr, penalty: int) -> list[Box]:
        boxes: list[Box] = []
        left: list[Box] = []
        elementwise_indices = find_elementwise_factors(expr)
        for index, (factor, position) in enumerate(split_factors(expr)):
            right = self._print_operand(factor, position, penalty)
            if index in elementwise_indices:
                boxes += [
                    self._make_breakpoint(1, penalty + _FACTOR_PENALTY),
                    self.make_text_box("⊙ "),
                ]
            elif index:
                boxes += self._build_factor_separator(
                    expr.args[index - 1], left, factor, right, penalty + _FACTOR_PENALTY
                )
            boxes += (left := right)
        return boxes

    def _print_fraction(self, expr: Expr, penalty: int) -> list[Box]:
        if not self.is_inline:
            return [
                self._make_fraction_box(
                    *(
                        self.build_fitting_boxes(operand, self.max_width - 2)
                        for operand in expr.args
                    )
                )
            ]
        numerator = self._print_operand(expr.args[0], OperandPosition.NUMERATOR, penalty + 1)
        denominator = self._print_operand(expr.args[1], OperandPosition.DENOMINATOR, penalty + 1)
        is_long_number = is_number(expr.args[0]) and compute_total_width(numerator) > 1
        needs_space = is_long_number or (
            compute_total_width(numerator + denominator) > 6 and not expr.has(Variable)
        )
        slash = [
            self._make_breakpoint(needs_space, penalty + _FACTOR_PENALTY),
            self.make_text_box("/ " if needs_space else "/"),
        ]
        return numerator + slash + denominator

    def _print_power(self, expr: Pow, penalty: int) -> list[Box]:
        base = self._print_operand(expr.base, OperandPosition.BASE, penalty)
        if is_square_matrix_power(expr):
            exponent = self._replace(is_inline=True)._print_operand(
                expr.exp, OperandPosition.EXPONENT, penalty
            )
            return [*base, self.make_text_box(".^" if self.is_ascii else "^⊙"), *exponent]
        return self._attach_exponent(base, expr.exp, penalty)

    def _attach_exponent(self, base: list[Box], exponent: Expr, penalty: int) -> list[Box]:
        exponent_boxes = self._replace(is_inline=True)._print_operand(
            exponent, OperandPosition.EXPONENT, penalty + _NESTING_PENALTY
        )
        text = get_baseline_text(exponent_boxes)
        if self.is_ascii or not (
            superscript := to_superscript(text.removeprefix("(").removesuffix(")"))
        ):
            return [*base, self.make_text_box("^"), *exponent_boxes]
        first_box = next(box for box in exponent_boxes if get_baseline_text([box]).strip("("))
        _, style = first_box.rows[0][0]
        return self._attach_superscript(base, self.make_text_box(superscript, style))

    def _print_transpose(self, expr: Expr, penalty: int) -> list[Box]:
        return self._attach_superscript(
            self._print_operand(expr.args[0], OperandPosition.BASE, penalty),
            self.make_text_box("ᵀ"),
        )

    def _print_call(self, expr: Call, penalty: int) -> list[Box]:
        function, operand = expr.function, expr.operands[0]
        if function == "exp" and not get_display_shape(operand):
            exponent = self._replace(is_inline=True)._print_operand(
                operand, OperandPosition.EXPONENT, penalty + _NESTING_PENALTY
            )
            return [self.make_text_box("e^"), *exponent]
        if function == "abs":
            return self._add_brackets(self.build_boxes(operand, penalty + _NESTING_PENALTY), "|")
        if function == "sqrt" and not self.is_ascii:
            return [
                self.make_text_box("√"),
                *self._print_operand(operand, OperandPosition.BASE, penalty),
            ]
        name = "σ" if is_call(expr, "sigmoid") and not self.is_ascii else function
        return [self.make_text_box(name), *self._print_arguments(expr.operands, penalty)]

    def _print_factorial(self, expr: Expr, penalty: int) -> list[Box]:
        return [*self.build_boxes(expr.args[0], penalty), self.make_text_box("!")]

    def _print_application(self, expr: Expr, penalty: int) -> list[Box]:
        return self.build_boxes(expr.args[0], penalty) + self._print_arguments(
            expr.args[1:], penalty
        )

    def _print_arguments(self, arguments: Sequence[Expr], penalty: int) -> list[Box]:
        penalty += _NESTING_PENALTY
        return self._add_brackets(
            self._join_items(
                [self.build_boxes(argument, penalty) for argument in arguments], penalty
            )
        )

    def _print_row_sum(self, expr: Expr, penalty: int) -> list[Box]:
        sigma = self.make_text_box("Σ")
        if self.show_row_index and not self.is_inline:
            sigma = stack_vertically(
                [
                    join_horizontally(self.build_boxes(expr.args[1])),
                    sigma,
                    self.make_text_box("i=1"),
                ],
                1,
                0.5,
                self.style,
            )
        return self._print_prefix_operator([sigma], expr.args[0], OperandPosition.OPERAND, penalty)

    def _print_index_sum(self, expr: nodes.IndexSum, penalty: int) -> list[Box]:
        index, *limits = (
            self._replace(is_inline=True).build_boxes(operand) for operand in expr.args[1:]
        )
        if self.is_inline or not limits:
            sigma = self.make_text_box(
                format_symbol(SymbolStyle(expr.symbol, get_baseline_text(index)))
            )
        else:
            first, last = limits
            lower_limit = join_horizontally([*index, self.make_text_box("="), *first])
            sigma = stack_vertically(
                [join_horizontally(last), self.make_text_box(expr.symbol), lower_limit],
                1,
                0.5,
                self.style,
            )
        return self._print_prefix_operator([sigma], expr.args[0], OperandPosition.OPERAND, penalty)

    def _print_derivative(self, expr: Expr, penalty: int) -> list[Box]:
        function, variable = expr.args
        is_named_function = isinstance(unwrap_highlight(function), Variable | nodes.ArrayEntry)
        numerator = [
            self.make_text_box("∂"),
            *(self.build_boxes(function) if is_named_function else []),
        ]
        denominator = [
            self.make_text_box("∂"),
            *self._print_operand(variable, OperandPosition.BASE, penalty),
        ]
        operator = (
            [*numerator, self.make_text_box("/"), *denominator]
            if self.is_inline
            else [self._make_fraction_box(numerator, denominator)]
        )
        return (
            operator
            if is_named_function
            else self._print_prefix_operator(
                operator, function, OperandPosition.DIFFERENTIATED, penalty
            )
        )

    def _print_prefix_operator(
        self, operator: list[Box], operand: Expr, position: OperandPosition, penalty: int
    ) -> list[Box]:
        boxes = self._print_operand(operand, position, penalty)
        is_adjacent = (
            not operator[0].is_multirow
            and get_baseline_text(operator) == "Σ"
            and get_baseline_text(boxes[:1]) in ("(", "|")
        )
        return [
            *operator,
            self._make_breakpoint(not is_adjacent, penalty + _OPERAND_PENALTY),
            *boxes,
        ]

    def _print_array_call(self, expr: ArrayCall, penalty: int) -> list[Box]:
        if identity := get_identity_symbol(expr):
            return self.build_boxes(identity)
        if has_function_name(expr):
            name = self.make_text_box(FUNCTION_NAMES.get(expr.function, expr.function))
            return [name, *self._print_arguments([expr.operand], penalty)]
        if expr.function == "inv":
            base = self._print_operand(expr.operand, OperandPosition.BASE, penalty)
            return self._attach_exponent(base, NumberLiteral(-1), penalty)
        boxes = self._add_brackets(self.build_boxes(expr.operand, penalty + _NESTING_PENALTY), "‖")
        return self._attach_subscript(boxes, get_norm_subscript(expr))

    def _print_ones(self, expr: Ones, penalty: int) -> list[Box]:
        size = get_baseline_text(self.build_boxes(expr.size))
        if self.is_ascii or not (subscript := to_subscript(size)):
            return [self.make_text_box(f"ones({size})")]
        return [self.make_text_box("1" + subscript, self.style._replace(tone="strong"))]

    def _print_entry(self, expr: Expr, penalty: int) -> list[Box]:
        if isinstance(array := expr.args[0], Variable):
            array = array.with_shape(())  # an entry is not bold
        base = self._print_operand(array, OperandPosition.GROUPED, penalty)
        indices = expr.args[1].name
        subscript = None if self.is_ascii else to_subscript(join_indices(indices))
        return [*base, self.make_text_box(subscript or f"[{indices}]")]

    def _print_inputs(self, expr: Expr, penalty: int) -> list[Box]:
        printer = self
        if self.is_inline and isinstance(expr, DesignMatrix):  # whole columns, without row i
            printer = self._replace(show_row_index=False)
        return printer._print_matrix(expand_inputs(expr, self.is_inline), penalty)

    def _print_matrix(self, expr: Expr, penalty: int, label: Box | None = None) -> list[Box]:
        penalty += _NESTING_PENALTY
        printer = self._replace(is_inline=True)
        cells = [[printer.build_boxes(cell, penalty + 2) for cell in row] for row in expr.args]
        if (
            not self.is_inline
            and (box := self._layout_matrix(expr, cells, label)).width <= self.max_width
        ):
            return [box]
        rows = [self._join_items(row, penalty + 1) for row in cells]
        return self._add_brackets(self._join_items(rows, penalty, ";"), "[")

    def _print_labeled_matrix(self, expr: Expr, penalty: int) -> list[Box]:
        matrix, shape_text, *labels = expr.args
        boxes = [
            box for label in labels for box in self._replace(is_inline=True).build_boxes(label)
        ]
        if shape_text.name:
            boxes.append(self.make_text_box(" " * bool(labels) + f"({shape_text.name})"))
        return self._print_matrix(matrix, penalty, join_horizontally(boxes))

    def _print_equation_list(self, expr: Expr, penalty: int) -> list[Box]:
        boxes: list[Box] = []
        for left, right in expr.args:
            boxes += [self._make_breakpoint(4, penalty)] * bool(boxes)
            boxes += self._replace(is_inline=True).build_boxes(left, penalty + _NESTING_PENALTY)
            boxes += [
                self.make_text_box(" = "),
                *self.build_boxes(right, penalty + _NESTING_PENALTY),
            ]
        return boxes

    def _print_highlight(self, expr: Expr, penalty: int) -> list[Box]:
        style = self.style._replace(is_highlighted=True)
        boxes = self._replace(style=style).build_boxes(expr.args[0], penalty)
        ascent, descent = compute_vertical_extent(boxes)
        if not ascent and not descent:
            return boxes
        return [pad_box_height(box, ascent, descent, style) for box in boxes]

    def _print_ellipsis(self, expr: nodes.Dots, penalty: int) -> list[Box]:
        return [self.make_text_box(expr.symbol)]

    def _print_blank(self, expr: Expr, penalty: int) -> list[Box]:
        return [self.make_text_box("[ ? ]", self.style._replace(is_highlighted=True))]


_PRINT_METHODS: dict[type, Callable[[TerminalPrinter, Any, int], list[Box]]] = {
    Variable: TerminalPrinter._print_variable,
    NumberLiteral: TerminalPrinter._print_number,
    Add: TerminalPrinter._print_sum,
    Mul: TerminalPrinter._print_product,
    Pow: TerminalPrinter._print_power,
    Call: TerminalPrinter._print_call,
    nodes.Neg: TerminalPrinter._print_negation,
    nodes.Frac: TerminalPrinter._print_fraction,
    nodes.RowSum: TerminalPrinter._print_row_sum,
    nodes.IndexSum: TerminalPrinter._print_index_sum,
    nodes.Diff: TerminalPrinter._print_derivative,
    nodes.Highlighted: TerminalPrinter._print_highlight,
    nodes.Factorial: TerminalPrinter._print_factorial,
    nodes.Application: TerminalPrinter._print_application,
    nodes.MatrixTranspose: TerminalPrinter._print_transpose,
    nodes.IndexProduct: TerminalPrinter._print_index_sum,
    MatrixProduct: TerminalPrinter._print_product,
    ArrayCall: TerminalPrinter._print_array_call,
    Ones: TerminalPrinter._print_ones,
    FeatureVector: TerminalPrinter._print_inputs,
    DesignMatrix: TerminalPrinter._print_inputs,
    nodes.ArrayEntry: TerminalPrinter._print_entry,
    nodes.MatrixLiteral: TerminalPrinter._print_matrix,
    nodes.EquationList: TerminalPrinter._print_equation_list,
    nodes.LabeledMatrix: TerminalPrinter._print_labeled_matrix,
    nodes.VerticalDots: TerminalPrinter._print_ellipsis,
    nodes.DiagonalDots: TerminalPrinter._print_ellipsis,
    nodes.Dots: TerminalPrinter._print_ellipsis,
    nodes.Blank: TerminalPrinter._print_blank,
}
