"""The expression printer shared by LaTeX, Typst and MathML, parametrized by a `Dialect`.

It returns a list of boxes, and a line may break between any two of them.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

from sympy import Add, Expr, Mul, Pow

from explainer.printing.array_notation import (
    FUNCTION_NAMES,
    expand_inputs,
    get_identity_symbol,
    get_norm_subscript,
    has_number_cells,
    is_square_matrix_power,
    join_indices,
)
from explainer.printing.markup_boxes import (
    Box,
    BoxList,
    MarkupBoxBuilder,
    compute_total_width,
    estimate_text_width,
)
from explainer.symbolic import expressions as nodes
from explainer.symbolic.arrays import ArrayCall, DesignMatrix, FeatureVector, MatrixProduct, Ones
from explainer.symbolic.expressions import EULER, NumberLiteral, Variable
from explainer.symbolic.functions import Call
from explainer.symbolic.precedence import (
    OperandPosition,
    find_elementwise_factors,
    get_display_shape,
    has_function_name,
    needs_brackets,
    needs_dot,
    split_factors,
    split_terms,
    unwrap_highlight,
)

_ROW_INDEX = Variable("i")


@dataclass(frozen=True, eq=False)
class MarkupPrinter(MarkupBoxBuilder):
    """Prints expressions in the markup language of `dialect`."""

    def to_source(self, expr: Expr) -> str:
        """Return the markup of `expr`."""
        return self.build_box(expr).source

    def build_box(self, expr: Expr) -> Box:
        """Return `expr` as one unbreakable box."""
        return (
            _print_variable_cached(self, expr)
            if type(expr) is Variable
            else self.merge_boxes(self.build_boxes(expr))
        )

    def build_boxes(self, expr: Expr) -> BoxList:
        """Return `expr` as boxes between which a line may break."""
        return (
            [_print_variable_cached(self, expr)]
            if type(expr) is Variable
            else _print_compound_cached(self, expr).copy()
        )

    def _print_compound(self, expr: Expr) -> BoxList:
        match expr:
            case NumberLiteral():
                return [self._print_number(expr)]
            case Add():
                return self._print_sum(expr)
            case Mul() | MatrixProduct():
                return self._print_product(expr)
            case Pow():
                return self._print_power(expr)
            case Call():
                return self._print_call(expr.function, expr.operands)
        return self._print_node(expr, *expr.args)

    def _print_node(self, expr: Expr, *args: Expr) -> BoxList:
        match expr:
            case nodes.Neg():
                first, *rest = self._print_operand(args[0], OperandPosition.NEGATED)
                return [self._prepend_minus(first), *rest]
            case nodes.Frac():
                return self._print_quotient(*args)
            case nodes.RowSum():
                return self._print_summation("Σ", args[0], _ROW_INDEX, nodes.ONE, args[1])
            case nodes.IndexSum():
                return self._print_summation(expr.symbol, *args)
            case nodes.Diff():
                return self._print_derivative(*args)
            case nodes.Highlighted():
                return self._highlight_boxes(self.build_boxes(args[0]))
            case nodes.Application():
                return self.join_unbreakable(
                    self.build_boxes(args[0]), self._print_arguments(args[1:])
                )
            case nodes.Factorial():
                return self.join_unbreakable(self.build_boxes(args[0]), [self.make_symbol_box("!")])
            case nodes.Dots():
                return [self.make_symbol_box(expr.symbol)]
            case nodes.Blank():
                return [Box(self.dialect.symbols["blank"], 5, is_tall=True)]
        return self._print_array_node(expr, *args)

    def _print_array_node(self, expr: Expr, *args: Expr) -> BoxList:
        match expr:
            case nodes.MatrixTranspose():
                boxes = self._attach_superscript(
                    self._print_operand(args[0], OperandPosition.BASE), self.make_symbol_box("T")
                )
                return [*boxes[:-1], self._apply_template("group", boxes[-1])]
            case ArrayCall():
                return self._print_array_call(expr)
            case Ones():
                one = self._apply_template("bold", self._print_text("1"))
                return self._attach_subscript([one], self.build_box(expr.size))
            case nodes.ArrayEntry() if isinstance(args[0], Variable):
                return [self._print_variable(args[0], join_indices(args[1].name))]
            case nodes.ArrayEntry():
                return self._attach_subscript(
                    self._print_operand(args[0], OperandPosition.GROUPED),
                    self._print_indices(join_indices(args[1].name)),
                )
            case FeatureVector() | DesignMatrix():
                return [self._print_matrix(expand_inputs(expr))]
            case nodes.MatrixLiteral():
                return [self._print_matrix(expr)]
            case nodes.EquationList():
                equals = self.make_symbol_box("=")
                *leading, last = (
                    self.merge_boxes([self.build_box(left), equals, self.build_box(right)])
                    for left, right in args
                )
                return [
                    *(self._apply_template("spaced", box, width=box.width + 2) for box in leading),
                    last,
                ]
            case nodes.LabeledMatrix():
                return [self._print_labeled_matrix(args[0], args[1].name, *args[2:])]
        raise TypeError(f"Cannot print an expression of type {type(expr).__name__}.")

    def _print_operand(
        self, expr: Expr, position: OperandPosition, is_inline: bool = False
    ) -> BoxList:
        if type(expr) is Variable:
            return [_print_variable_cached(self, expr)]
        boxes = self.build_boxes(expr)
        return self._add_brackets(boxes) if needs_brackets(expr, position, is_inline) else boxes

    def _print_sum(self, expr: Add) -> BoxList:
        boxes: BoxList = []
        for sign, term, position in split_terms(expr):
            operand_boxes = self._print_operand(term, position)
            boxes += (
                self.join_unbreakable([self.make_symbol_box(sign)], operand_boxes)
                if sign
                else operand_boxes
            )
        return boxes

    def _print_product(self, expr: Expr) -> BoxList:
        boxes: BoxList = []
        previous = None
        elementwise_indices = find_elementwise_factors(expr)
        for index, (factor, position) in enumerate(split_factors(expr)):
            operand_boxes = self._print_operand(factor, position)
            if index in elementwise_indices:
                operand_boxes = self.join_unbreakable([self.make_symbol_box("⊙")], operand_boxes)
            elif previous is not None and needs_dot(previous, factor):
                operand_boxes = self.join_unbreakable([self.make_symbol_box("·")], operand_boxes)
            elif previous is not None and _has_leading_function_name(factor):
                operand_boxes = self.join_unbreakable([self.make_symbol_box("thin")], operand_boxes)
            is_summation = isinstance(unwrap_highlight(factor), nodes.RowSum | nodes.IndexSum)
            boxes = (
                self.join_unbreakable(boxes, operand_boxes)
                if boxes and is_summation
                else boxes + operand_boxes
            )
            previous = factor
        return (
            [merged] if (merged := self.merge_boxes(boxes)).width <= 0.8 * self.max_width else boxes
        )

    def _print_power(self, expr: Pow) -> BoxList:
        exponent = self.build_box(expr.exp)
        if is_square_matrix_power(expr):
            exponent = self.merge_boxes(
                [self.make_symbol_box("⊙"), *self._print_operand(expr.exp, OperandPosition.FACTOR)]
            )
        return self._attach_superscript(
            self._print_operand(expr.base, OperandPosition.BASE), exponent
        )

    def _print_quotient(self, numerator: Expr, denominator: Expr) -> BoxList:
        """Return a fraction, or a breakable product such as (1/b)(a) if it is too wide."""
        numerator_boxes = self.build_boxes(numerator)
        denominator_boxes = self.build_boxes(denominator)
        if (
            max(compute_total_width(numerator_boxes), compute_total_width(denominator_boxes))
            <= self.max_width + self.max_overflow
        ):
            return [
                self._make_fraction_box(
                    self.merge_boxes(numerator_boxes), self.merge_boxes(denominator_boxes)
                )
            ]
        # Both forms below are products, so the enclosing expression needs no extra brackets.
        if compute_total_width(denominator_boxes) <= self.max_width:
            reciprocal = self._make_fraction_box(
                self._print_text("1"), self.merge_boxes(denominator_boxes)
            )
            return self.join_unbreakable([reciprocal], self._add_brackets(numerator_boxes))
        inverse = self._attach_superscript(
            self._add_brackets(denominator_boxes), self._print_number(NumberLiteral(-1))
        )
        return [
            *self._add_brackets(numerator_boxes),
            *self.join_unbreakable([self.make_symbol_box("·")], inverse),
        ]

    def _print_summation(self, symbol: str, term: Expr, index: Expr, *limits: Expr) -> BoxList:
        boxes = [self.make_symbol_box(symbol), self.build_box(index)]
        if limits:
            first, last = map(self.build_box, limits)
            boxes[1:] = self.merge_boxes([boxes[1], self.make_symbol_box("="), first]), last
        sigma = self._apply_template(
            "limits" if limits else "lower limit", *boxes, width=1.8, is_tall=True
        )
        return self.join_unbreakable([sigma], self._print_operand(term, OperandPosition.OPERAND))

    def _print_derivative(self, function: Expr, variable: Expr) -> BoxList:
        partial = self.make_symbol_box("∂")
        denominator = self.merge_boxes([partial, self.build_box(variable)])
        if isinstance(unwrap_highlight(function), Variable | nodes.ArrayEntry):
            return [
                self._make_fraction_box(
                    self.merge_boxes([partial, self.build_box(function)]), denominator
                )
            ]
        return self.join_unbreakable(
            [self._make_fraction_box(partial, denominator)],
            self._print_operand(function, OperandPosition.DIFFERENTIATED),
        )

    def _print_arguments(self, arguments: Iterable[Expr]) -> BoxList:
        *leading, last = map(self.build_boxes, arguments)
        return self._add_brackets(
            [box for boxes in leading for box in (*boxes[:-1], self._append_comma(boxes[-1]))]
            + last
        )

    def _print_call(self, function: str, operands: tuple[Expr, ...]) -> BoxList:
        if function == "abs":
            return self._add_brackets(self.build_boxes(operands[0]), "|", "|")
        max_width = self.max_width + self.max_overflow
        if (
            function in ("sqrt", "exp")
            and (content := self.build_box(operands[0])).width <= max_width
        ):
            if function == "sqrt":
                return [self._apply_template("sqrt", content, width=content.width + 1)]
            if not content.is_tall and not get_display_shape(operands[0]):
                return self._attach_superscript(self.build_boxes(EULER), content)
        if letter := {"sigmoid": "σ", "sqrt": "√"}.get(function):
            return self.join_unbreakable(
                [self._print_text(letter)], self._print_arguments(operands)
            )
        name = Box(self.dialect.templates["function"] % function, estimate_text_width(function))
        return self.join_unbreakable([name], self._print_arguments(operands))

    def _print_array_call(self, expr: ArrayCall) -> BoxList:
        if identity := get_identity_symbol(expr):
            return self.build_boxes(identity)
        if has_function_name(expr):
            return self._print_call(
                FUNCTION_NAMES.get(expr.function, expr.function), (expr.operand,)
            )
        if expr.function == "inv":
            return self._attach_superscript(
                self._print_operand(expr.operand, OperandPosition.BASE),
                self._print_number(NumberLiteral(-1)),
            )
        boxes = self._add_brackets(self.build_boxes(expr.operand), "‖", "‖")
        subscript = get_norm_subscript(expr)
        return self._attach_subscript(boxes, self._print_text(subscript)) if subscript else boxes

    def _print_matrix(self, matrix: Expr) -> Box:
        def join_boxes(template_name: str, boxes: list[Box]) -> Box:
            return Box(self.dialect.templates[template_name].join(box.source for box in boxes), 0)

        def print_cell(cell: Expr) -> Box:
            box = self.build_box(cell)
            is_highlighted = isinstance(cell, nodes.Highlighted)
            return self._apply_template("marked cell", box) if is_highlighted else box

        cells = [[print_cell(cell) for cell in row] for row in matrix.args]
        width = sum(max(box.width for box in column) + 1 for column in zip(*cells, strict=False))
        body = join_boxes("next row", [join_boxes("next cell", row) for row in cells])
        if not has_number_cells(nodes.remove_highlights(matrix)):
            return self._apply_template("array", body, width=width + 0.6, is_tall=True)
        alignments = Box("r" * len(cells[0]), 0)  # only LaTeX uses it; `%.0s` discards it
        return self._apply_template("number array", alignments, body, width=width + 1, is_tall=True)

    def _print_label(self, label: Expr) -> Box:
        """Return `label`, with a slash in a derivative so that it is one line high."""
        if not (isinstance(label, nodes.Diff) and isinstance(label.args[0], Variable)):
            return self.build_box(label)
        partial, (function, variable) = self.make_symbol_box("∂"), map(self.build_box, label.args)
        return self.merge_boxes([partial, function, self._print_text("/"), partial, variable])

    def _print_labeled_matrix(self, matrix: Expr, shape_text: str, *labels: Expr) -> Box:
        boxes = [self._print_label(label) for label in labels]
        if shape_text:
            boxes += [self.make_symbol_box("thin"), self._print_text(f"({shape_text})")]
        content, label = self.build_box(matrix), self.merge_boxes(boxes)
        return self._apply_template(
            "labeled", content, label, width=max(content.width, label.width)
        )


# The lines of a derivation share most of their subexpressions.
_print_compound_cached = lru_cache(maxsize=1024)(MarkupPrinter._print_compound)
_print_variable_cached = lru_cache(maxsize=4096)(MarkupPrinter._print_variable)


def _has_leading_function_name(factor: Expr) -> bool:
    """Return whether `factor` prints with a function name, which needs a thin space."""
    factor = unwrap_highlight(factor)
    if isinstance(factor, Call):
        is_array_exp = factor.function == "exp" and bool(get_display_shape(factor))
        return is_array_exp or factor.function not in ("abs", "sqrt", "exp")
    return has_function_name(factor)
