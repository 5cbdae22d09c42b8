"""An expression graph with common subexpression elimination and constant folding."""

import math
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from operator import attrgetter
from typing import Any

import numpy as np

from explainer.numeric.compiler.array_operations import (
    ARRAY_OPS,
    View,
    apply_array_operation,
    compute_result_size,
)
from explainer.symbolic.evaluation import apply_function
from explainer.symbolic.numpy_printer import UFUNCS

OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "neg": np.negative,
    "pow": np.power,
}


def get_ufunc(op: str) -> np.ufunc:
    """Return the NumPy ufunc of the operator or function `op`."""
    return OPERATORS[op] if op in OPERATORS else getattr(np, UFUNCS[op])


def apply_operation(op: str, *operands: Any) -> Any:
    """Return the value of the operator or function `op` for `operands`."""
    return OPERATORS[op](*operands) if op in OPERATORS else apply_function(op, *operands)


@dataclass(eq=False, slots=True)
class Node:
    """A leaf (number, array, count, variable, data, ones), an elementwise or array operation.

    `dot(c₁ … cₖ, v₁ … vₖ)` is c₁v₁ + … + cₖvₖ, and `sum(a, b)` is Σ aᵢbᵢ over the rows. Of arrays,
    `dot(W, x)` is the matrix-vector product, and `sum(a, b)` is the matrix Σ aᵢbᵢᵀ.
    """

    op: str
    args: tuple[Node, ...]
    label: Any  # the value or variable of a leaf, or the sizes of an array operation
    serial: int  # greater than the serial of each argument
    is_per_row: bool
    is_dynamic: bool  # must be re-evaluated for each update
    depends_on_row_count: bool
    shape_id: int = 0  # nodes with one id differ only in their leaves, so they can be stacked
    stage: int = 0  # the nesting depth of sums
    degree: float = 0  # as a polynomial in the variables; inf if it is not a polynomial
    is_linear: bool = False  # a linear combination of columns with scalar coefficients
    size: int = 1  # the number of entries, for one data row if `is_per_row`
    uses_arrays: bool = False  # it or an operand is an array, so it is not stacked with others

    @property
    def is_column(self) -> bool:
        """Whether this is a per-row value that is the same for every update."""
        return self.is_per_row and not self.is_dynamic

    def has_value(self, value: float) -> bool:
        """Return whether this is a number leaf equal to `value`."""
        return self.op == "number" and self.label == value

    def split_args(self) -> tuple[tuple[Node, ...], tuple[Node, ...]]:
        """Return the coefficients and the vectors of a dot."""
        middle = len(self.args) // 2
        return self.args[:middle], self.args[middle:]


class Graph:
    """Creates nodes, and returns the same node for the same operation and arguments."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}
        self._shape_ids: dict[Hashable, int] = {}
        self._serials = count()
        self.one = self.make_number(1)
        self.ones = self.make_leaf("ones")
        self.row_count = self.make_leaf("count")

    def make_leaf(self, op: str, label: Hashable = None, size: int = 1) -> Node:
        """Return the leaf of kind `op` with `label`, which holds `size` entries."""
        node = self._get_or_create(op, (), label)
        node.size, node.uses_arrays = size, size > 1
        return node

    def make_number(self, value: float) -> Node:
        """Return the number leaf for `value`."""
        return self.make_leaf("number", float(value))

    def make_constant(self, value: Any) -> Node:
        """Return the leaf for `value`, a number or an array."""
        array = np.asarray(value, dtype=float)
        if array.size == 1:
            return self.make_number(array.item())
        return self.make_leaf("array", array.tobytes(), array.size)

    def make_array_operation(self, op: str, *args: Node, label: Hashable = None) -> Node:
        """Return the node for `op`, one of ARRAY_OPS."""
        return self._get_or_create(op, args, label)

    def make_view(self, node: Node, view: View) -> Node:
        """Return the entries of `node` that `view` selects, or `node` if it changes nothing."""
        is_identity = np.array_equal(view.compute_indices(), np.arange(node.size))
        return node if is_identity else self.make_array_operation("view", node, label=view)

    def broadcast_node(self, node: Node, size: int) -> Node:
        """Return `node` repeated as each row of a matrix that has `size` entries."""
        if node.size == size:
            return node
        return self.make_view(node, View((size // node.size, node.size), (0, 1)))

    def replace_args(self, node: Node, args: tuple[Node, ...]) -> Node:
        """Return the operation of `node` applied to `args`."""
        if args == node.args:
            return node
        if node.op in ARRAY_OPS:
            return self.make_array_operation(node.op, *args, label=node.label)
        return self.make_operation(node.op, *args)

    def make_operation(self, op: str, *args: Node) -> Node:
        """Return the node for `op` of `args`, or a simpler node that has the same value."""
        if op in ("dot", "sum"):
            return self._get_or_create(op, args)
        a, b = args[0], args[-1]
        if 1 != a.size != b.size != 1:
            args = a, b = tuple(self.broadcast_node(arg, max(a.size, b.size)) for arg in args)
        if a.op == b.op == "number":
            with np.errstate(all="ignore"):
                return self.make_number(apply_operation(op, *(arg.label for arg in args)))
        is_commutative = op in ("add", "mul")
        if simplified := (is_commutative and self._simplify(op, b, a)) or self._simplify(op, a, b):
            return simplified
        should_swap = is_commutative and (b.shape_id, b.serial) < (a.shape_id, a.serial)
        return self._get_or_create(op, (b, a) if should_swap else args)

    def _simplify(self, op: str, a: Node, b: Node) -> Node | None:
        if b.op not in ("number", "neg"):
            return None
        match op:
            case "add" | "sub" if b.has_value(0):
                return a
            case "mul" | "div" | "pow" if b.has_value(1):
                return a
            case "mul" if b.has_value(-1):
                return self.make_operation("neg", a)
            case "add" | "sub" if b.op == "neg":
                return self.make_operation("sub" if op == "add" else "add", a, b.args[0])
            case "neg" if a.op == "neg":
                return a.args[0]
            case "abs" if a.op == "neg":
                return self.make_operation("abs", a.args[0])
            case "pow" if b.op == "number" and b.label in range(2, 9):  # much faster than pow
                half_power = self.make_operation("pow", a, self.make_number(b.label // 2))
                square = self.make_operation("mul", half_power, half_power)
                return self.make_operation("mul", square, a) if b.label % 2 else square
            case "pow" if b.has_value(0.5):  # as NumPy does, which matters at −inf
                return self.make_operation("sqrt", a)
            case "pow" if b.op == "number" and b.label in range(-8, 0):
                return self.make_operation(
                    "div", self.one, self.make_operation("pow", a, self.make_number(-b.label))
                )
        return None

    def _get_or_create(self, op: str, args: tuple[Node, ...], label: Hashable = None) -> Node:
        key = op, args, label
        if (node := self._nodes.get(key)) is None:
            node = self._nodes[key] = _create_node(op, args, label, next(self._serials))
            node.shape_id = self._shape_ids.setdefault(_get_shape_key(node), len(self._shape_ids))
        return node


def _create_node(op: str, args: tuple[Node, ...], label: Hashable, serial: int) -> Node:
    is_per_row = op in ("data", "ones")
    depends_on_row_count = op == "count"
    is_dynamic = op in ("variable", "sum")
    stage, uses_arrays = 0, op in ARRAY_OPS
    for arg in args:
        uses_arrays |= arg.size > 1
        is_per_row |= arg.is_per_row
        depends_on_row_count |= arg.depends_on_row_count
        is_dynamic |= arg.is_dynamic
        stage = arg.stage if arg.stage > stage else stage
    is_per_row &= op != "sum"
    node = Node(
        op,
        args,
        label,
        serial,
        is_per_row,
        is_dynamic or (is_per_row and depends_on_row_count),
        depends_on_row_count,
    )
    node.stage = stage + (op == "sum")
    if uses_arrays:
        node.uses_arrays = True
        node.size = compute_result_size(op, [arg.size for arg in args], label)
    if is_dynamic:
        node.degree = compute_degree(op, [arg.degree for arg in args]) if args else 1
    node.is_linear = is_per_row and _is_linear(node)
    return node


def _get_shape_key(node: Node) -> Hashable:
    if not node.is_dynamic:
        return "column" if node.is_per_row else "constant"
    if node.uses_arrays:
        return node.serial
    if node.op == "dot":
        return "dot", node.args[0].shape_id, node.split_args()[1]
    return node.op, *[arg.shape_id for arg in node.args]


def compute_degree(op: str, degrees: list[float]) -> float:
    """Return the polynomial degree of the result of `op` on operands of `degrees`, or inf."""
    match op:
        case "add" | "sub" | "neg" | "view":
            return max(degrees)
        case "mul" | "sum" | "matmul":
            return sum(degrees)
        case "div" if not degrees[1]:
            return degrees[0]
        case "dot":
            return max(map(sum, zip(degrees, degrees[len(degrees) // 2 :], strict=False)))
    return math.inf if any(degrees) else 0


def _is_linear(node: Node) -> bool:
    if node.is_column:
        return True
    match node.op:
        case "add" | "sub" | "neg" | "view":
            return all(arg.is_linear for arg in node.args)
        case "dot":
            return all(arg.is_linear for arg in node.split_args()[1])
        case "mul" | "div":
            a, b = node.args
            return (a.is_linear and not b.is_per_row) or (
                node.op == "mul" and b.is_linear and not a.is_per_row
            )
    return False


def collect_nodes(
    roots: Iterable[Node], should_expand: Callable[[Node], bool] = lambda node: node.is_dynamic
) -> list[Node]:
    """Return `roots` and their dependencies in topological order, arguments first.

    Only the arguments of nodes for which `should_expand` is true are visited.
    """
    visited = set(roots)
    stack = list(visited)
    while stack:
        if (node := stack.pop()).args and should_expand(node):
            for arg in node.args:
                if arg not in visited:
                    visited.add(arg)
                    stack.append(arg)
    return sorted(visited, key=attrgetter("serial"))


class NodeEvaluator:
    """Evaluates nodes without compiling a tape. An array has the shape (entries, rows or 1)."""

    def __init__(self, roots: Sequence[Node]) -> None:
        self._roots = roots
        self._nodes = collect_nodes(roots, lambda _: True)

    def evaluate(self, get_leaf_value: Callable[[Node], Any]) -> list[Any]:
        """Return the value of each root. `get_leaf_value` supplies each non-constant leaf."""
        values: dict[Node, Any] = {}
        with np.errstate(all="ignore"):
            for node in self._nodes:
                operands = map(values.__getitem__, node.args)
                if node.op in ARRAY_OPS or node.op == "dot":
                    arrays = map(np.atleast_2d, operands)
                    values[node] = apply_array_operation(node.op, node.label, *arrays)
                elif node.args:
                    values[node] = apply_operation(node.op, *operands)
                elif node.op == "array":
                    values[node] = np.frombuffer(node.label)[:, None]
                else:
                    values[node] = node.label if node.op == "number" else get_leaf_value(node)
        return [values[root] for root in self._roots]
