"""Python source that evaluates a small graph on floats, without the overhead of NumPy calls.

The source holds only generated identifiers, operators and float literals, never a user's text.
"""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, reduce
from typing import Any

from explainer.numeric.compiler.graph import Graph, Node, apply_operation, collect_nodes
from explainer.numeric.compiler.program import Program

_MAX_NESTING_DEPTH = 20
_OPERATORS = {
    "add": "({0} + {1})",
    "sub": "({0} - {1})",
    "mul": "({0} * {1})",
    "div": "({0} / {1})",
    "neg": "(-{0})",
    # These read an operand twice. As in NumPy, a nan operand gives nan.
    "max": "({0} if {0} > {1} or {0} != {0} else {1})",
    "min": "({0} if {0} < {1} or {0} != {0} else {1})",
    "sign": "(1.0 if {0} > 0.0 else -1.0 if {0} < 0.0 else {0} + 0.0)",
}
_REPEATS_OPERANDS = {"max", "min", "sign"}
_FUNCTIONS: dict[str, Callable[..., float]] = {
    "abs": abs,
    "pow": math.pow,
    **{
        name: getattr(math, name)
        for name in ("exp", "log", "log1p", "sqrt", "sin", "cos", "tan", "tanh", "atan")
    },
}
_NEVER_RAISES = {"add", "sub", "mul", "neg", "max", "min", "sign", "abs", "tanh", "atan"}


def unroll_program(
    graph: Graph,
    program: Program,
    parameters: Sequence[Node],
    rows: Sequence[Sequence[Node]],
    row_count: int,
    drop_zero_products: bool = False,
) -> list[Node]:
    """Return the outputs of `program` as nodes of `graph`, with every sum over `rows` written out.

    Each row has a node for each of `program.columns`. `row_count` is the value of m in the
    formulas, which differs from `len(rows)` if the rows are compressed.
    """

    def sum_products(left: Sequence[Node], right: Sequence[Node]) -> Node:
        products = [
            graph.make_operation("mul", a, b)
            for a, b in zip(left, right, strict=True)
            if not (drop_zero_products and (a.has_value(0) or b.has_value(0)))
        ]
        return reduce(
            lambda a, b: graph.make_operation("add", a, b), products or [graph.make_number(0)]
        )

    def build_node(op: str, operands: Sequence[Node]) -> Node:
        if op != "dot":
            return graph.make_operation(op, *operands)
        return sum_products(operands[: len(operands) // 2], operands[len(operands) // 2 :])

    constants = map(graph.make_number, program.evaluate_constants(row_count))
    scalars = dict(zip(program.parameters.members, parameters, strict=True))
    scalars |= zip(program.constants.members, constants, strict=True)
    row_bindings = [dict(zip(program.columns.members, row, strict=True)) for row in rows]
    for node in collect_nodes(program.outputs):
        if not (node.is_dynamic and node.args):
            continue
        if node.op == "sum":
            left, right = ([row[arg] for row in row_bindings] for arg in node.args)
            scalars[node] = sum_products(left, right)
        elif node.is_per_row:
            for row in row_bindings:
                operands = [(row if arg.is_per_row else scalars)[arg] for arg in node.args]
                row[node] = build_node(node.op, operands)
        else:
            scalars[node] = build_node(node.op, [scalars[arg] for arg in node.args])
    return [scalars[output] for output in program.outputs]


def generate_statements(assignments: Mapping[str, Node]) -> list[str]:
    """Return statements that assign each node to its identifier, in order.

    A variable's label is its identifier. Every node reads the variables as they were before the
    first assignment.
    """
    roots = list(assignments.values())
    nodes = collect_nodes(roots)
    use_counts = Counter(roots)
    for node in nodes:
        use_counts.update(node.args * (2 if _needs_named_operands(node) else 1))
    statements: list[str] = []
    sources: dict[Node, str] = {}
    depths: Counter[Node] = Counter()
    for node in nodes:
        if not node.args:
            sources[node] = f"({node.label!r})" if node.op == "number" else node.label
            continue
        operands = [sources[arg] for arg in node.args]
        arguments = ", ".join(operands)
        template = _OPERATORS.get(node.op)
        expression = template.format(*operands) if template else f"{node.op}({arguments})"
        depth = 1 + max(depths[arg] for arg in node.args)
        sources[node] = identifier = f"n{node.serial}"
        if _can_raise(node):
            statements += [
                f"try: {identifier} = {expression}",
                f"except FLOAT_ERRORS: {identifier} = evaluate_ieee({node.op!r}, {arguments})",
            ]
        elif use_counts[node] > 1 or depth == _MAX_NESTING_DEPTH:
            statements.append(f"{identifier} = {expression}")
        else:
            sources[node], depths[node] = expression, depth
    return [*statements, f"{', '.join(assignments)} = {', '.join(sources[node] for node in roots)}"]


@lru_cache(maxsize=16)
def compile_function(source: str, function_name: str) -> Callable[..., Any]:
    """Return the function `function_name` that `source` defines with generated statements."""
    namespace: dict[str, Any] = {
        **_FUNCTIONS,
        "inf": math.inf,
        "nan": math.nan,
        "FLOAT_ERRORS": (ArithmeticError, ValueError),
        "evaluate_ieee": _evaluate_ieee,
    }
    exec(compile(source, f"<generated {function_name}>", "exec"), namespace)
    return namespace[function_name]


def _evaluate_ieee(op: str, *operands: float) -> float:
    """Return NumPy's inf or nan for an operation on which Python raises."""
    return float(apply_operation(op, *operands))


def _can_raise(node: Node) -> bool:
    if node.op == "div" and node.args[1].op == "number":
        return node.args[1].has_value(0)
    return node.op not in _NEVER_RAISES


def _needs_named_operands(node: Node) -> bool:
    return bool(node.args) and (node.op in _REPEATS_OPERANDS or _can_raise(node))
