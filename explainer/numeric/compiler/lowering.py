"""Lowers symbolic formulas to the expression graph, and detects matrix products."""

from collections.abc import Iterable, Mapping, Sequence

from sympy import Add, Expr, Mul, Pow

from explainer.numeric.compiler.graph import Graph, Node, collect_nodes
from explainer.symbolic.evaluation import COMPOSITE_FORMULAS, CONSTANT_VALUES, OPERAND
from explainer.symbolic.expressions import (
    EULER,
    Frac,
    Highlighted,
    Neg,
    NumberLiteral,
    RowSum,
    Variable,
)
from explainer.symbolic.functions import Call, is_base_log
from explainer.symbolic.numpy_printer import expand_base_log, match_log_probability, to_float

_MIN_DOT_TERMS = 4  # from this many terms of one shape, even an unweighted sum is faster as a dot


class Lowering:
    """Converts formulas to nodes of `graph`.

    With `should_stack`, terms of one shape are merged into dots. Without it, they keep their order.
    """

    def __init__(
        self, graph: Graph, bindings: Mapping[Variable, Node], should_stack: bool = True
    ) -> None:
        self.graph, self.should_stack = graph, should_stack
        self.bindings = {
            variable: graph.make_number(value) for variable, value in CONSTANT_VALUES.items()
        } | dict(bindings)
        self._cache: dict[Expr, Node] = {}  # derivatives share most subexpressions

    def define(self, definitions: Iterable[tuple[Variable, Expr]]) -> None:
        """Bind each variable of `definitions` to the node of its formula, in order."""
        for variable, formula in definitions:
            self.bindings[variable] = self.lower(formula)
            self._cache.clear()  # entries may refer to the previous binding

    def lower(self, expr: Expr) -> Node:
        """Return the node that computes `expr`."""
        if isinstance(expr, Variable):
            return self.bindings[expr]
        if (node := self._cache.get(expr)) is None:
            node = self._cache[expr] = self._lower_operation(expr)
        return node

    def _lower_operation(self, expr: Expr) -> Node:
        make = self.graph.make_operation
        match expr:
            case NumberLiteral():
                return self.graph.make_number(to_float(expr))
            case Add():
                terms = [self.lower(term) for term in expr.args]
                if self.should_stack and all(term.size == 1 for term in terms):
                    terms = self._merge_dot_terms(terms)
                return self._reduce_nodes("add", terms)
            case Mul():
                return self._build_product([self.lower(factor) for factor in expr.args])
            case Neg(args=(operand,)):
                return make("neg", self.lower(operand))
            case Frac(args=(numerator, denominator)):
                return self._lower_quotient(numerator, self.lower(denominator))
            case Pow(args=(base, exponent)) if base == EULER:
                return make("exp", self.lower(exponent))
            case Pow(args=(base, exponent)):
                return make("pow", self.lower(base), self.lower(exponent))
            case Call(operands=(base,)) if is_base_log(expr):
                return self.lower(expand_base_log(base))
            case Call():
                return self._lower_call(expr)
            case RowSum(args=(term, row_count)):
                return self._build_row_sum(self.lower(term), self.lower(row_count))
            case Highlighted(args=(operand,)):
                return self.lower(operand)
        raise TypeError(f"{type(expr).__name__} has no value")

    def _reduce_nodes(self, op: str, nodes: Sequence[Node]) -> Node:
        result = nodes[0]
        for node in nodes[1:]:
            result = self.graph.make_operation(op, result, node)
        return result

    def _lower_call(self, expr: Call) -> Node:
        make = self.graph.make_operation
        operands = [self.lower(operand) for operand in expr.operands]
        if match := match_log_probability(expr):
            probability = self.lower(match[0]) if match[1] else operands[0]
            if probability.op == "sigmoid":
                z = probability.args[0]
                return make("neg", make("softplus", z if match[1] else make("neg", z)))
        return make(expr.function, *operands)

    def _split_common_factor(self, node: Node) -> tuple[Node, Node]:
        """Return the scalar factor of the per-row `node`, and the remaining factor."""
        make, factor = self.graph.make_operation, self.graph.one
        while True:
            if node.op == "neg":
                factor, node = make("neg", factor), node.args[0]
            elif node.op in ("mul", "div") and _is_common_scalar(node.args[1]):
                factor, node = make(node.op, factor, node.args[1]), node.args[0]
            elif node.op == "mul" and _is_common_scalar(node.args[0]):
                factor, node = make("mul", factor, node.args[0]), node.args[1]
            else:
                return factor, node

    def _build_product(self, factors: list[Node]) -> Node:
        """Return the product as common · (dynamic · columns), the form that sums and dots split."""
        groups: tuple[list[Node], ...] = [], [], []
        dynamic_factors, column_factors, common_factors = groups
        for factor in factors:
            if factor.is_per_row:
                factor, remainder = self._split_common_factor(factor)
                (dynamic_factors if remainder.is_dynamic else column_factors).append(remainder)
            if factor is not self.graph.one:
                common_factors.append(factor)
        products = [self._reduce_nodes("mul", group) for group in groups if group]
        return self._reduce_nodes("mul", products or [self.graph.one])

    def _lower_quotient(self, numerator: Expr, denominator: Node) -> Node:
        """Lower a·e·x/u as a·e·(x/u), so that a model and its derivatives share the division."""
        make = self.graph.make_operation
        if not (isinstance(numerator, Mul) and denominator.is_per_row and denominator.is_dynamic):
            return make("div", self.lower(numerator), denominator)
        factors = sorted(
            map(self.lower, numerator.args), key=lambda node: (node.is_per_row, node.is_column)
        )
        return self._build_product([*factors[:-1], make("div", factors[-1], denominator)])

    def _build_row_sum(self, term: Node, row_count: Node) -> Node:
        make = self.graph.make_operation
        if not term.is_per_row:
            return make("mul", row_count, term)
        factor, remainder = self._split_common_factor(term)
        if remainder.is_dynamic and remainder.op == "mul":
            total = make("sum", *sorted(remainder.args, key=lambda arg: arg.is_column))
        elif remainder.op in ("add", "sub") and self._is_sum_of_products(remainder):
            total = make(
                remainder.op, *(self._build_row_sum(arg, row_count) for arg in remainder.args)
            )
        else:
            total = make("sum", remainder, self.graph.ones)
        return make("mul", factor, total)

    def _is_sum_of_products(self, node: Node, depth: int = 8) -> bool:
        """Return whether each term of `node` is a product of per-row values."""
        if not (node.is_per_row and node.is_dynamic and depth):
            return False
        remainder = self._split_common_factor(node)[1]
        if remainder.op in ("add", "sub"):
            return all(self._is_sum_of_products(arg, depth - 1) for arg in remainder.args)
        return remainder.op == "mul"

    def _merge_dot_terms(self, terms: list[Node]) -> list[Node]:
        """Return `terms` with each group of one shape replaced by a dot."""
        if not any(term.is_dynamic for term in terms):
            return terms
        graph = self.graph
        per_row_terms = [term for term in terms if term.is_per_row]
        # An intercept is a multiple of the column of ones, which keeps a linear sum linear.
        if per_row_terms and all(term.is_linear for term in per_row_terms):
            terms = [
                term if term.is_per_row else graph.make_operation("mul", term, graph.ones)
                for term in terms
            ]
        groups: dict[tuple[int, int], list[tuple[Node, Node, Node]]] = {}
        for term in terms:
            factor, remainder = (
                self._split_common_factor(term) if term.is_per_row else (graph.one, term)
            )
            groups.setdefault((factor.shape_id, remainder.shape_id), []).append(
                (term, factor, remainder)
            )
        merged_terms: list[Node] = []
        for group in groups.values():
            members, factors, remainders = zip(*group, strict=True)
            is_long_enough = len(group) >= (2 if factors[0].is_dynamic else _MIN_DOT_TERMS)
            merged_terms += (
                [graph.make_operation("dot", *factors, *remainders)]
                if is_long_enough and members[0].is_dynamic
                else members
            )
        return merged_terms


def _is_common_scalar(node: Node) -> bool:
    return node.size == 1 and not node.is_per_row


def rewrite_shared_products(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Return `roots` with Σab rewritten as Σ(ab)·1 wherever some Σ(ab)·x computes ab.

    The derivative of a bias then stacks with those of its weights.
    """
    nodes = collect_nodes(roots)
    products = (node.args[0] for node in nodes if node.op == "sum" and node.args[1].is_column)
    shared_operands = {frozenset(node.args) for node in products if node.op == "mul"}
    replacements: dict[Node, Node] = {}
    for node in nodes if shared_operands else ():
        args = tuple(replacements.get(arg, arg) for arg in node.args)
        if node.op == "sum" and node.size == 1 and frozenset(node.args) in shared_operands:
            replacements[node] = graph.make_operation(
                "sum", graph.make_operation("mul", *args), graph.ones
            )
        elif args != node.args:
            replacements[node] = graph.replace_args(node, args)
    return [replacements.get(root, root) for root in roots]


def lower_to_ufuncs(graph: Graph, roots: Sequence[Node]) -> list[Node]:
    """Return `roots` with each function that has no NumPy ufunc replaced by its definition.

    The step of an array is kept, because a tape computes it faster by one comparison.
    """
    lowered: dict[Node, Node] = {}
    for node in collect_nodes(roots):
        args = tuple([lowered[arg] for arg in node.args]) if node.is_dynamic else node.args
        is_mask = node.op == "step" and node.size > 1
        if node.is_dynamic and node.op in COMPOSITE_FORMULAS and not is_mask:
            lowering = Lowering(graph, {OPERAND: args[0]}, should_stack=False)
            lowered[node] = lowering.lower(COMPOSITE_FORMULAS[node.op])
        else:
            lowered[node] = graph.replace_args(node, args)
    return [lowered[root] for root in roots]
