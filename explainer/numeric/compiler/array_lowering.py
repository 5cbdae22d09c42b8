"""Lowers vector and matrix formulas to the expression graph.

Both conventions give the same nodes: the axis over the data rows is implicit in a per-row node, so
`W x` and `X W` are each one dot, and Σ δxᵀ and XᵀΔ are each one sum.
"""

import math

import numpy as np
from sympy import Expr, Pow

from explainer.errors import InputError
from explainer.numeric.compiler.array_operations import ProductSizes, View
from explainer.numeric.compiler.graph import Graph, Node, collect_nodes
from explainer.numeric.compiler.lowering import Lowering
from explainer.symbolic.arrays import (
    ArrayCall,
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    is_array_call,
)
from explainer.symbolic.expressions import MatrixTranspose, Variable
from explainer.symbolic.functions import Call
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Dimension, Shape, multiply_shapes

_LINEAR_OPS = ("add", "sub", "neg", "mul", "div")
_COUPLED_ROWS_MESSAGE = (
    "The formula {operation}, so each row's result depends on every other row. Training on a data "
    "file needs independent rows. Give the matrix under fixed instead of as data."
)


def count_entries(shape: Shape) -> int:
    """Return the size of the node that holds a value of `shape`."""
    return math.prod(map(_get_axis_length, shape))


def _get_axis_length(dimension: Dimension) -> int:
    return 1 if dimension in (ROW_AXIS, UNIT_AXIS) else int(dimension)


def _get_matrix_shape(shape: Shape) -> Shape:
    return (*shape, UNIT_AXIS, UNIT_AXIS)[:2]


def _is_outer_product(node: Node) -> bool:
    return node.op == "matmul" and node.label.inner == 1


class ArrayLowering(Lowering):
    """Adds the array operations to `Lowering`."""

    def __init__(self, graph: Graph, bindings: dict[Variable, Node]) -> None:
        super().__init__(graph, bindings)
        self._log_softmaxes: dict[Node, Node] = {}  # by the node of the softmax
        self.safe_logs: set[Node] = set()  # their operand is at least 1

    def _lower_operation(self, expr: Expr) -> Node:
        graph = self.graph
        match expr:
            case FeatureVector() | DesignMatrix():
                columns = [self.lower(column) for column in expr.args]
                return graph.make_array_operation("stack", *columns) if columns[1:] else columns[0]
            case Ones(dimension=dimension):
                return graph.ones if dimension == ROW_AXIS else self._make_ones(int(dimension))
            case MatrixTranspose(args=(operand,)):
                row_count = _get_axis_length(_get_matrix_shape(get_shape(operand))[0])
                return self._transpose(self.lower(operand), row_count)
            case MatrixProduct():
                return self._lower_matrix_product(expr)
            case Pow(args=(base, exponent)) if is_array_call(base, "norm"):
                # ‖r‖² has no square root, so it stays a polynomial.
                half = graph.make_operation("div", self.lower(exponent), graph.make_number(2))
                return graph.make_operation("pow", self._sum_squares(base.operand), half)
            case ArrayCall():
                return self._lower_array_call(expr.function, expr.operand)
        return super()._lower_operation(expr)

    def _lower_call(self, expr: Call) -> Node:
        log_softmax = self._log_softmaxes.get(self.lower(expr.operands[0]))
        return log_softmax if log_softmax and expr.function == "log" else super()._lower_call(expr)

    def _lower_array_call(self, function: str, operand: Expr) -> Node:
        graph, node, shape = self.graph, self.lower(operand), get_shape(operand)
        match function:
            case "sum":
                return self._sum_entries(node, shape)
            case "norm1":
                return self._sum_entries(graph.make_operation("abs", node), shape)
            case "norm":
                return graph.make_operation("sqrt", self._sum_squares(operand))
        if shape[-1] == ROW_AXIS:
            operation = f"applies {function} across the rows of the data"
            raise InputError(_COUPLED_ROWS_MESSAGE.format(operation=operation))
        size = int(shape[-1])
        match function:
            case "softmax" | "logsumexp":
                softmax, logsumexp = self._build_softmax(node, size)
                return softmax if function == "softmax" else logsumexp
            case "diag" if len(shape) == 1:
                return graph.make_operation("mul", node, graph.make_constant(np.eye(size)))
            case "diag" | "trace":
                diagonal = graph.make_view(node, View((size, 1), (size + 1, 0)))
                return diagonal if function == "diag" else self._sum_entries(diagonal, ())
        return graph.make_array_operation(function, node)

    def _build_softmax(self, scores: Node, class_count: int) -> tuple[Node, Node]:
        """Return the softmax and the logsumexp of each row of `scores`, less its maximum."""
        graph, make = self.graph, self.graph.make_operation
        row_count = scores.size // class_count

        def repeat_columns(column: Node) -> Node:
            view = View((row_count, class_count), (1, 0))
            return graph.make_view(column, view) if row_count > 1 else column

        maximum = graph.make_array_operation("rowmax", scores, label=row_count)
        shifted = make("sub", scores, repeat_columns(maximum))
        exponentials = make("exp", shifted)
        total = self._multiply(exponentials, self._make_ones(class_count), class_count)
        softmax, log_total = make("div", exponentials, repeat_columns(total)), make("log", total)
        self._log_softmaxes[softmax] = make("sub", shifted, repeat_columns(log_total))
        self.safe_logs.add(log_total)
        return softmax, make("add", maximum, log_total)

    def _make_ones(self, size: int) -> Node:
        return self.graph.make_constant(np.ones(size))

    def _sum_squares(self, operand: Expr) -> Node:
        node = self.lower(operand)
        return self._sum_entries(self._build_product([node, node]), get_shape(operand))

    def _sum_entries(self, node: Node, shape: Shape) -> Node:
        """Return the sum of all entries, and over the data rows if `shape` has that axis."""
        total = self._multiply(self._make_ones(node.size), node, node.size)
        return self._build_row_sum(total, self.graph.row_count) if ROW_AXIS in shape else total

    def _transpose(self, node: Node, row_count: int) -> Node:
        column_count = node.size // row_count
        if _is_outer_product(node) and node.label.rows == row_count:
            return self._multiply(node.args[1], node.args[0], 1)
        return self.graph.make_view(node, View((column_count, row_count), (1, column_count)))

    def _lower_matrix_product(self, expr: MatrixProduct) -> Node:
        """Multiply from the left, but skip a pair whose product has two axes over the data rows."""
        factors = [(self.lower(factor), get_shape(factor)) for factor in expr.args]
        index = 0
        while len(factors) > 1:
            if index + 1 == len(factors):
                operation = "builds a matrix with an entry for each pair of data rows"
                raise InputError(_COUPLED_ROWS_MESSAGE.format(operation=operation))
            (left, left_shape), (right, right_shape) = factors[index : index + 2]
            # A scalar partial product, such as wᵀx, acts as a 1×1 matrix.
            left_shape, right_shape = _get_matrix_shape(left_shape), _get_matrix_shape(right_shape)
            shape = multiply_shapes(left_shape, right_shape)
            assert shape is not None
            if shape == (ROW_AXIS, ROW_AXIS):
                index += 1
                continue
            product = (
                self._sum_outer_products(left, right)
                if left_shape[1] == ROW_AXIS
                else self._multiply(left, right, _get_axis_length(left_shape[1]))
            )
            factors[index : index + 2], index = [(product, shape)], 0
        return factors[0][0]

    def _multiply(self, left: Node, right: Node, inner_size: int) -> Node:
        """Return the matrix product, with any common scalar factor applied last."""
        sizes = ProductSizes(left.size // inner_size, inner_size, right.size // inner_size)
        if 1 in (left.size, right.size):
            return self._build_product([left, right])
        factors = []
        if left.is_per_row:
            factor, left = self._split_common_factor(left)
            factors.append(factor)
        if right.is_per_row:
            factor, right = self._split_common_factor(right)
            factors.append(factor)
        return self._build_product([*factors, self._select_product(left, right, sizes)])

    def _select_product(self, left: Node, right: Node, sizes: ProductSizes) -> Node:
        """Return a dot wherever one operand is common to the rows: it is one BLAS call."""
        graph = self.graph
        if _is_outer_product(left) and left.label.columns == sizes.inner > 1:
            return self._multiply(left.args[0], self._multiply(left.args[1], right, sizes.inner), 1)
        if _is_outer_product(right) and right.label.rows == sizes.inner > 1:
            return self._multiply(
                self._multiply(left, right.args[0], sizes.inner), right.args[1], 1
            )
        if sizes.columns == 1 and not left.is_per_row:
            return graph.make_operation("dot", left, right)
        if sizes.rows == 1 and not right.is_per_row:
            return graph.make_operation("dot", self._transpose(right, sizes.inner), left)
        if sizes.rows == sizes.columns == 1:
            return self._sum_entries(graph.make_operation("mul", left, right), ())
        return graph.make_array_operation("matmul", left, right, label=sizes)

    def _sum_outer_products(self, left: Node, right: Node) -> Node:
        """Return Σ over the data rows of `left`·`right`ᵀ, without a matrix for each row."""
        left_factor, left = self._split_common_factor(left)
        right_factor, right = self._split_common_factor(right)
        total = self.graph.make_operation("sum", left, right)
        return self._build_product([left_factor, right_factor, total])

    def _build_row_sum(self, term: Node, row_count: Node) -> Node:
        if term.size == 1 or not term.is_per_row:
            return super()._build_row_sum(term, row_count)
        graph, make = self.graph, self.graph.make_operation
        factor, term = self._split_common_factor(term)
        operands = sorted(term.args, key=lambda arg: arg.size)
        is_each_per_row = all(arg.is_per_row for arg in operands)
        if _is_outer_product(term) and is_each_per_row:
            total = self._sum_outer_products(*term.args)
        elif term.op == "mul" and operands[0].size == 1:
            weight, array = operands
            if not array.is_per_row:
                total = make("mul", self._build_row_sum(weight, row_count), array)
            elif _is_outer_product(array):
                weighted = self._multiply(make("mul", weight, array.args[0]), array.args[1], 1)
                total = self._build_row_sum(weighted, row_count)
            else:
                total = self._sum_outer_products(weight, array)
        elif term.op in ("add", "sub") and self._has_outer_product(term):
            total = make(term.op, *(self._build_row_sum(arg, row_count) for arg in term.args))
        else:
            total = make("sum", term, graph.ones)
        return make("mul", factor, total)

    def _has_outer_product(self, node: Node) -> bool:
        """Return whether a term of the sum `node` is a multiple of an outer product."""
        nodes = collect_nodes([node], lambda other: other.op in _LINEAR_OPS)
        return any(map(_is_outer_product, nodes))
