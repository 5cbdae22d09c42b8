"""One pass over parsed formulas that gives each node its shape and each product its meaning."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple

from sympy import Add, Expr, Mul, Pow

from explainer.document import Role
from explainer.errors import FormulaError, InputError
from explainer.symbolic.arrays import (
    REDUCTIONS,
    SQUARE_MATRIX_FUNCTIONS,
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    make_array_call,
    make_ones,
)
from explainer.symbolic.expressions import (
    EULER,
    ONE,
    PI,
    Diff,
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
    rebuild_node,
)
from explainer.symbolic.functions import Call, make_call
from explainer.symbolic.model.shape_guessing import (
    Usage,
    has_matrix_name,
    has_scalar_name,
    is_intercept,
    list_candidate_ranks,
    list_summand_shapes,
)
from explainer.symbolic.model.size_table import SizeTable, is_unknown_size
from explainer.symbolic.parsing.array_notation import (
    DotProduct,
    ElementwiseProduct,
    EntryMean,
    SourceSpan,
)
from explainer.symbolic.shapes import (
    ROW_AXIS,
    UNIT_AXIS,
    Shape,
    ShapeError,
    format_shape,
    multiply_shapes,
    transpose_shape,
)
from explainer.symbolic.str_printer import to_source
from explainer.text_format import truncate_text

_MAX_OPERAND_LENGTH = 40  # characters, in an error message
_UNIT_ROW = {(0, UNIT_AXIS)}
_FILLED_ARRAY = Usage.ARRAY, Usage.SCALAR  # X w with the start w=0, which fills the vector
_SUM_MISMATCH = "{left} and {right} cannot be combined entry by entry: their shapes differ."
_PRODUCT_MISMATCH = (
    "{left} cannot be multiplied by {right}: the left one must have as many columns as the right "
    "one has rows."
)
_TRANSPOSED_DENOMINATOR = (
    "Only {denominator} is in the denominator. To divide by a product, put it in brackets: "
    "a/(x^T x)."
)


class ShapedExpr(NamedTuple):
    """A resolved formula, its shape, and its source text if that is known."""

    expr: Expr
    shape: Shape
    span: SourceSpan | None = None


def _reads_data(expr: Expr) -> bool:
    return any(variable.is_per_row or variable.has_row_axis for variable in find_variables(expr))


@dataclass
class ShapeResolver:
    """Resolves formulas. A variable that `shapes` lacks is given a candidate shape at first use."""

    shapes: dict[Variable, Shape] = field(default_factory=dict)
    sizes: SizeTable = field(default_factory=SizeTable)
    spans: Mapping[Expr, SourceSpan] = field(default_factory=dict)
    choices: Mapping[Variable, int] = field(default_factory=dict)  # an index into its candidates
    usages: Mapping[Variable, Usage] = field(default_factory=dict)  # known before the first use
    replacements: Mapping[Variable, Expr] = field(default_factory=dict)
    has_rows: bool = False  # the formulas belong to a model with data rows
    is_strict: bool = True  # if false, a mismatch is kept in the tree and nothing is raised
    candidate_counts: dict[Variable, int] = field(default_factory=dict)  # of each guess so far
    # Called with each resolved node, to enforce rules that depend on where the formula stands.
    check_node: Callable[[ShapedExpr], None] = lambda operand: None

    def resolve(self, expr: Expr, usage: Usage = Usage.ANY) -> ShapedExpr:
        """Return `expr` with its products resolved. Raise InputError if shapes do not match."""
        resolved = self._resolve_node(expr, usage)
        resolved = resolved._replace(span=self.spans.get(expr) or resolved.span)
        self.check_node(resolved)
        return resolved

    def describe_operand(self, operand: ShapedExpr) -> str:
        """Return the source text of `operand` with its shape: `W2 (4×3)`."""
        span = operand.span
        if span and span.end - span.start <= _MAX_OPERAND_LENGTH:
            text = span.text[span.start : span.end].strip(" `")
        else:
            text = truncate_text(to_source(operand.expr), _MAX_OPERAND_LENGTH)
        return f"{text} ({self.describe_shape(operand.shape)})"

    def describe_shape(self, shape: Shape) -> str:
        """Return `shape` for an error message, naming its unknown sizes. A vector is n×1."""
        self.sizes.name_unknowns(shape, "nkpqrs", {variable.name for variable in self.shapes})
        shape = self.sizes.find_shape(shape)
        return format_shape((*shape, UNIT_AXIS) if len(shape) == 1 else shape)

    def make_error(self, reason: str, span: SourceSpan | None) -> InputError:
        """Return an error that marks `span`, if there is one."""
        return FormulaError(reason, *span) if span else ShapeError(reason)

    def _reject(self, template: str, node: Expr, **operands: ShapedExpr) -> None:
        if self.is_strict:
            names = {name: self.describe_operand(operand) for name, operand in operands.items()}
            span = self.spans.get(node) or next(iter(operands.values())).span
            raise self.make_error(template.format(**names), span)

    def _resolve_node(self, expr: Expr, usage: Usage) -> ShapedExpr:
        match expr:
            case Variable():
                return self._resolve_variable(expr, usage)
            case Ones(dimension=dimension) if is_unknown_size(dimension):
                size = self.sizes.find_size(dimension)
                return ShapedExpr(expr if size == ROW_AXIS else make_ones(size), (size,))
            case FeatureVector() | DesignMatrix() | Ones() | NumberLiteral():
                return ShapedExpr(expr, get_shape(expr))
            case Add():
                return self._resolve_sum(expr, usage)
            case Mul() | DotProduct():
                return self._resolve_product(expr, usage)
            case MatrixTranspose(args=(argument,)):
                return self._resolve_transpose(expr, self.resolve(argument, Usage.ARRAY))
            case ArrayCall(function=function, operand=argument):
                usage = Usage.MATRIX if function in SQUARE_MATRIX_FUNCTIONS else Usage.ARRAY
                return self._resolve_array_call(expr, function, self.resolve(argument, usage))
            case EntryMean(args=(argument,)):
                return self._resolve_entry_mean(self.resolve(argument, Usage.ARRAY))
            case RowSum():
                return self._resolve_row_sum(expr)
            case Diff(args=(function, variable)):
                numerator, denominator = self.resolve(function), self.resolve(variable)
                return ShapedExpr(Diff(numerator.expr, denominator.expr), denominator.shape)
            case Frac() | Pow():
                return self._resolve_quotient_or_power(expr, usage)
        arguments = expr.operands if isinstance(expr, Call) else expr.args
        operands = [self.resolve(argument, usage) for argument in arguments]
        exprs, shape = [operand.expr for operand in operands], self._broadcast(expr, operands)
        if isinstance(expr, Call):
            return ShapedExpr(make_call(expr.function, *exprs), shape)
        if isinstance(expr, Neg):
            return ShapedExpr(Neg(*exprs), shape, operands[0].span)
        is_product = isinstance(expr, ElementwiseProduct)
        return ShapedExpr(mul(*exprs) if is_product else rebuild_node(expr, exprs), shape)

    def _is_unknown(self, expr: Expr) -> bool:
        return isinstance(expr, Variable) and expr not in self.shapes and expr not in (EULER, PI)

    def _choose_candidate[T](self, variable: Variable, candidates: Sequence[T]) -> T:
        self.candidate_counts[variable] = len(candidates)
        return candidates[min(self.choices.get(variable, 0), len(candidates) - 1)]

    def _resolve_variable(self, variable: Variable, usage: Usage) -> ShapedExpr:
        if self._is_unknown(variable):
            if usage is not Usage.MATRIX and (usage, self.usages.get(variable)) != _FILLED_ARRAY:
                usage = self.usages.get(variable, usage)
            rank = self._choose_candidate(variable, list_candidate_ranks(variable, usage))
            self.shapes[variable] = self.sizes.make_unknown(rank)
        return ShapedExpr(self.replacements.get(variable, variable), self.shapes.get(variable, ()))

    def _resolve_sum(self, expr: Expr, usage: Usage) -> ShapedExpr:
        """Resolve the terms that are bare unknown variables last, from the other terms."""
        bare_terms = [term.args[0] if isinstance(term, Neg) else term for term in expr.args]
        order = sorted(
            range(len(bare_terms)), key=lambda index: self._is_unknown(bare_terms[index])
        )
        terms: dict[int, ShapedExpr] = {}
        widest_shape: Shape = ()
        for index in order:
            variable = bare_terms[index]
            has_context = (
                widest_shape
                or (terms and usage not in (Usage.ARRAY, Usage.MATRIX))
                or (self.has_rows and any(_reads_data(term.expr) for term in terms.values()))
            )
            is_declared_scalar = self.usages.get(variable) is Usage.SCALAR
            if (
                self._is_unknown(variable)
                and has_context
                and not is_declared_scalar
                and (widest_shape or variable not in self.usages)
            ):
                candidates = list_summand_shapes(variable, widest_shape, self.sizes, self.has_rows)
                if is_intercept(variable, expr, widest_shape):
                    candidates = [()]
                self.shapes[variable] = self._choose_candidate(variable, candidates)
            is_scalar_allowed = usage in (Usage.ARRAY, Usage.MATRIX) and widest_shape
            terms[index] = self.resolve(expr.args[index], Usage.ANY if is_scalar_allowed else usage)
            widest_shape = max(widest_shape, terms[index].shape, key=len)
        operands = [terms[index] for index in range(len(terms))]
        return ShapedExpr(add(*(term.expr for term in operands)), self._broadcast(expr, operands))

    def _broadcast(self, node: Expr, operands: Sequence[ShapedExpr]) -> Shape:
        """Return the shape of an elementwise operation on `operands`."""

        def select_wider(left: ShapedExpr, right: ShapedExpr) -> ShapedExpr:
            wide, narrow = sorted(
                (left, right), key=lambda operand: -len(set(enumerate(operand.shape)) - _UNIT_ROW)
            )
            is_matrix = len(wide.shape) == 2 and wide.shape[0] != UNIT_AXIS
            is_row = is_matrix and (len(narrow.shape) == 1 or narrow.shape[:1] == (UNIT_AXIS,))
            axis_slice = slice(-1 if is_row else None, None)
            if narrow.shape and not self.sizes.unify_shapes(
                wide.shape[axis_slice], narrow.shape[axis_slice]
            ):
                self._reject(_SUM_MISMATCH, node, left=left, right=right)
            return wide

        return reduce(select_wider, operands).shape

    def _resolve_quotient_or_power(self, expr: Expr, usage: Usage) -> ShapedExpr:
        left = self.resolve(expr.args[0], usage)
        right = self.resolve(expr.args[1], usage if usage is Usage.SCALAR else Usage.LIKELY_SCALAR)
        is_matrix = len(left.shape) == 2 and UNIT_AXIS not in left.shape
        if isinstance(expr, Pow) and is_matrix and right.expr == Neg(ONE):
            return self._resolve_array_call(expr, "inv", left)
        shape = self._broadcast(expr, [left, right])
        return ShapedExpr(rebuild_node(expr, [left.expr, right.expr]), shape)

    def _resolve_transpose(self, node: Expr, operand: ShapedExpr) -> ShapedExpr:
        if not operand.shape:
            template = "{operand} has no transpose. Remove it, or for a power write ^(T)."
            self._reject(template, node, operand=operand)
            return operand
        return ShapedExpr(MatrixTranspose(operand.expr), transpose_shape(operand.shape))

    def _resolve_array_call(self, node: Expr, function: str, operand: ShapedExpr) -> ShapedExpr:
        shape, call = operand.shape, make_array_call(function, operand.expr)
        if function in REDUCTIONS:
            if not shape:
                return (
                    operand if function == "sum" else ShapedExpr(make_call("abs", operand.expr), ())
                )
            return ShapedExpr(call, ())
        if function in ("softmax", "logsumexp"):
            if not shape or self.sizes.find_size(shape[-1]) == ROW_AXIS:
                template = f"{function} needs a vector of scores for each row, not {{operand}}."
                self._reject(template, node, operand=operand)
            total_shape = () if UNIT_AXIS in shape else shape[:-1]
            return ShapedExpr(call, shape if function == "softmax" else total_shape)
        if function == "diag" and len(shape) == 1:
            return ShapedExpr(call, shape * 2)
        if len(shape) != 2 or not self.sizes.unify_shapes(shape[:1], shape[1:]):
            name = "The inverse" if function == "inv" else function
            self._reject(f"{name} needs a square matrix, not {{operand}}.", node, operand=operand)
        return ShapedExpr(call, {"inv": shape, "diag": shape[:1]}.get(function, ()))

    def _resolve_entry_mean(self, operand: ShapedExpr) -> ShapedExpr:
        sizes = [size for size in self.sizes.find_shape(operand.shape) if size != UNIT_AXIS]
        if not sizes:
            return operand
        counts = [
            NumberLiteral(size) if isinstance(size, int) else Variable(size) for size in sizes
        ]
        return ShapedExpr(mul(Frac(ONE, mul(*counts)), make_array_call("sum", operand.expr)), ())

    def _resolve_row_sum(self, node: Expr) -> ShapedExpr:
        term = self.resolve(node.args[0])
        return ShapedExpr(RowSum(term.expr, node.args[1]), term.shape)

    def _resolve_product(self, node: Expr, usage: Usage) -> ShapedExpr:
        """Return the scalar factors and the array product, keeping the order of the source."""
        factors: list[ShapedExpr] = []
        array_index = None  # in `factors`, of the product of the arrays so far
        for argument in node.args[:-1]:
            if isinstance(argument, Frac) and isinstance(argument.args[1], MatrixTranspose):
                denominator = self.resolve(argument.args[1])
                self._reject(_TRANSPOSED_DENOMINATOR, argument.args[1], denominator=denominator)
        for position, argument in enumerate(node.args):
            left_shape = () if array_index is None else factors[array_index].shape
            factor = self.resolve(
                argument, self._get_factor_usage(node, position, left_shape, usage)
            )
            if factor.shape and array_index is not None and left_shape:
                product = self._multiply(node, factors.pop(array_index), factor)
                array_index = len(factors)
                factors.append(product)
            else:
                array_index = len(factors) if factor.shape else array_index
                factors.append(factor)
        shape = () if array_index is None else factors[array_index].shape
        return ShapedExpr(mul(*(factor.expr for factor in factors)), shape)

    def _get_factor_usage(
        self, node: Expr, position: int, left_shape: Shape, usage: Usage
    ) -> Usage:
        argument = node.args[position]
        is_variable = isinstance(argument, Variable)
        if isinstance(node, DotProduct) and is_variable:
            has_number = any(isinstance(other, NumberLiteral | Frac) for other in node.args)
            if not has_number and (len(argument.style.base) == 1 and argument.style.base.isascii()):
                return Usage.ARRAY
        if len(left_shape) == 2:
            return Usage.ARRAY if is_variable and not has_scalar_name(argument) else Usage.ANY
        if left_shape and is_variable and has_matrix_name(argument):
            return Usage.MATRIX
        return (
            usage if usage in (Usage.SCALAR, Usage.LIKELY_SCALAR) and not left_shape else Usage.ANY
        )

    def _multiply(self, node: Expr, left: ShapedExpr, right: ShapedExpr) -> ShapedExpr:
        """Return the product of two arrays."""
        spans = left.span, right.span
        span = spans[0]._replace(end=spans[1].end) if spans[0] and spans[1] else None
        span = span if span and span.start < span.end else None
        left_expr, left_shape = left.expr, left.shape
        if self._is_elementwise(node, left, right):
            return ShapedExpr(
                mul(left.expr, right.expr), self._broadcast(node, [left, right]), span
            )
        if len(left.shape) == len(right.shape) == 1:
            left_expr, left_shape = MatrixTranspose(left_expr), transpose_shape(left_shape)
        inner_size = (*left_shape, UNIT_AXIS)[1]
        if not self.sizes.unify_shapes((inner_size,), right.shape[:1]):
            self._reject(_PRODUCT_MISMATCH, node, left=left, right=right)
        shape = multiply_shapes(left_shape, (inner_size, *right.shape[1:])) or ()
        left_factors = left_expr.args if isinstance(left_expr, MatrixProduct) else (left_expr,)
        product = ShapedExpr(MatrixProduct(*left_factors, right.expr), shape, span)
        self.check_node(product)
        return product

    def _is_elementwise(self, node: Expr, left: ShapedExpr, right: ShapedExpr) -> bool:
        """Return whether `node` multiplies two vectors, or two for each row, entry by entry."""
        if isinstance(node, DotProduct) or len(left.shape) != len(right.shape):
            return False
        if len(left.shape) == 2:
            return self.sizes.find_shape((left.shape[0], right.shape[0])) == (ROW_AXIS, ROW_AXIS)
        # In a layer with one output, W is a vector and W h is their dot product.
        is_parameter = isinstance(left.expr, Variable) and left.expr.role is Role.PARAMETER
        return not (self.has_rows and is_parameter and has_matrix_name(left.expr))
