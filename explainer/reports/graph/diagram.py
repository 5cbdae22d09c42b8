"""The diagram of a computation graph."""

import math
from dataclasses import replace
from fractions import Fraction
from typing import Any, Literal

import numpy as np
from sympy import Add, Expr, Mul, Pow

from explainer.document import DiagramNode, GraphDiagram, Style
from explainer.printing.inline import format_inline
from explainer.printing.number_format import format_literal, format_number, make_number
from explainer.quantities.graph_values import GraphValues, Move
from explainer.symbolic.arrays import ArrayCall, MatrixProduct, get_shape, is_squared_norm
from explainer.symbolic.computation_graph import ComputationGraph, GraphNode
from explainer.symbolic.expressions import Frac, MatrixTranspose, Neg, NumberLiteral, Variable
from explainer.symbolic.functions import Call

type Stage = Literal["blank", "forward", "full"]

_DIAGRAM_DIGITS = 3  # the equations have `Style.digits`
_MAX_INTEGER_DIGITS = 7  # a longer number is in scientific notation
_MAX_SYMBOL_LENGTH = 14
_MAX_CONSTANT_LENGTH = 7
_FUNCTION_SYMBOLS = {"sigmoid": "σ", "sqrt": "√", "squared-norm": "norm²", "transpose": "T"}


def format_symbol(variable: Expr) -> str:
    """Return `variable` as plain text, truncated to fit a diagram."""
    text = format_inline(variable, show_row_index=False)
    return (
        text if len(text) <= _MAX_SYMBOL_LENGTH else f"{text[: _MAX_SYMBOL_LENGTH - 4]}…{text[-3:]}"
    )


def _get_label_digits(style: Style) -> int:
    return _DIAGRAM_DIGITS if style.digits == Style.digits else style.digits


def round_to_label_digits(value: float, style: Style) -> float:
    """Return `value` rounded to the significant digits of a diagram's label."""
    return float(f"{value:.{_get_label_digits(style)}g}")


def format_label(value: Any, style: Style) -> str:
    """Return a float rounded for a diagram, a fraction, or the shape of an array."""
    if shape := np.shape(value):
        return "×".join(map(str, (*shape, 1)[:2]))
    if isinstance(value, Fraction):
        return format_literal(make_number(value))
    if math.isinf(value):
        return "∞" if value > 0 else "−∞"
    digits = _get_label_digits(style)
    if abs(value) >= 10.0 ** max(digits, _MAX_INTEGER_DIGITS):
        return format_literal(
            NumberLiteral(f"{value:.{digits - 1}e}".replace("+0", "").replace("+", ""))
        )
    return format_number(float(value), digits)


def split_operation(formula: Expr) -> tuple[str, tuple[Expr, ...]]:
    """Return the name of the outermost operation of `formula`, and its operands."""
    match formula:
        case Pow() if is_squared_norm(formula):
            return "squared-norm", (formula.base.operand,)
        case Add(args=(left, Neg(args=(right,)))):
            return "-", (left, right)
        case Call():
            return formula.function, formula.operands
        case ArrayCall():
            return formula.function, (formula.operand,)
    names = {
        Add: "+",
        Mul: "*",
        Frac: "/",
        Pow: "^",
        Neg: "neg",
        MatrixProduct: "@",
        MatrixTranspose: "transpose",
    }
    return names.get(type(formula), "="), formula.args


def _format_constant(constant: Expr) -> str:
    text = format_inline(constant).replace(" ", "")
    text = "½" if text in ("1/2", "(1/2)") else text
    if len(text) > _MAX_CONSTANT_LENGTH:
        return "const"
    is_atom = isinstance(constant, NumberLiteral | Variable) or text == "½"
    return text if is_atom else f"({text})"


def _is_single_operation(node: GraphNode, operands: tuple[Expr, ...]) -> bool:
    nested_operands = [operand for operand in operands if operand.args]
    return not any(operand.has(*node.inputs) for operand in nested_operands)


def format_operation(node: GraphNode) -> str:
    """Return the label of the operation of `node`, with any constant operand: ×, +1, 1÷, exp."""
    if node.formula is None:
        return ""
    name, operands = split_operation(node.formula)
    if not node.inputs or len(operands) > 2 or not _is_single_operation(node, operands):
        return "="
    is_elementwise = len(operands) == 2 and all(map(get_shape, operands))
    symbols = {"-": "−", "*": "⊙" if is_elementwise else "×", "/": "÷", "@": "×", "neg": "×−1"}
    symbol = (symbols | _FUNCTION_SYMBOLS).get(name, name)
    constants = [operand for operand in operands if operand not in node.inputs]
    if not constants:
        return symbol
    constant = _format_constant(constants[0])
    if name in ("max", "min"):
        return f"{symbol} {constant}"
    is_prefix = constants[0] == operands[0] and name in ("-", "/", "^", "@")
    return constant + symbol if is_prefix else symbol + constant


def build_graph_diagram(values: GraphValues, style: Style, stage: Stage = "full") -> GraphDiagram:
    """Return the diagram of `values`: complete, without gradients, or with blanks to fill in."""
    graph = values.graph
    nodes = tuple(
        DiagramNode(
            format_symbol(node.variable),
            format_operation(node),
            tuple(graph.indices[operand] for operand in node.inputs),
            format_label(values.values[node.variable], style),
            format_label(values.gradients[node.variable], style),
            node.variable.role,
        )
        for node in graph.nodes
    )
    diagram = GraphDiagram(f"The computation graph of {nodes[-1].symbol}", nodes)
    if stage == "blank":
        return replace(diagram, value_count=graph.input_count, gradient_count=0, has_blanks=True)
    return replace(diagram, gradient_count=0) if stage == "forward" else diagram


def reveal_move(diagram: GraphDiagram, move: Move) -> GraphDiagram:
    """Return `diagram` as it is after `move`, with its node highlighted."""
    return replace(
        diagram,
        value_count=None if move.is_backward else move.node_index + 1,
        gradient_count=len(diagram.nodes) - move.node_index if move.is_backward else 0,
        highlighted_index=move.node_index,
    )


def hide_move_result(diagram: GraphDiagram, move: Move) -> GraphDiagram:
    """Return `diagram` as it is just before `move`, with its node highlighted."""
    if move.is_backward:
        gradient_count = len(diagram.nodes) - move.node_index - 1
        return replace(reveal_move(diagram, move), gradient_count=gradient_count)
    return replace(reveal_move(diagram, move), value_count=move.node_index)


def list_moves(graph: ComputationGraph) -> list[Move]:
    """Return a forward move for each operation, then a backward move for each node."""
    indices = range(len(graph.nodes))
    return [
        *(Move(index, False) for index in indices[graph.input_count :]),
        *(Move(index, True) for index in reversed(indices)),
    ]
