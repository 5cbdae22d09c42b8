"""Products and quotients: juxtaposition, explicit operators and ambiguous denominators."""

from collections.abc import Callable
from dataclasses import dataclass

from lark import Tree
from sympy import Expr, Mul

from explainer.document import Role
from explainer.errors import FormulaError
from explainer.symbolic.expressions import (
    PI,
    Frac,
    Node,
    Variable,
    find_variables,
    mul,
)
from explainer.symbolic.parsing.array_notation import (
    PRODUCT_NODES,
    SourceSpan,
)
from explainer.symbolic.parsing.limits import (
    MAX_NESTING,
    TOO_DEEP_MESSAGE,
)
from explainer.symbolic.parsing.syntax_tree import (
    SyntaxNode,
    get_adjacent_type,
    get_span,
    get_token_type,
    is_ambiguous_exponent,
    is_operator,
    make_node_error,
)


def _may_depend_on_parameters(factor: Expr) -> bool:
    return any(
        variable.role not in (Role.INPUT, Role.TARGET, Role.PLAIN)
        for variable in find_variables(factor)
    )


@dataclass(frozen=True)
class ProductBuilder:
    """Builds the expression for a `product` node. The fields are those of its `FormulaParser`."""

    text: str
    split_word: Callable[[SyntaxNode, Expr], list[Expr]]
    row_count_symbol: Variable | None
    allows_diff: bool
    spans: dict[Expr, SourceSpan]

    def build_array_product(self, node: Tree, operands: list[Expr], depth: int) -> Expr:
        """Return the product, in which ⊙, · and @ bind less tightly than juxtaposition."""
        groups: list[list[SyntaxNode]] = [[]]
        node_types: list[type[Node]] = []
        for child in node.children:
            if get_token_type(child) == "TIMES" and (str(child) in PRODUCT_NODES or node_types):
                node_types.append(PRODUCT_NODES.get(str(child), Mul))
                groups.append([])
            else:
                groups[-1].append(child)
        if (depth := depth + len(node_types)) > MAX_NESTING:
            raise self._make_error(TOO_DEEP_MESSAGE, node)
        operand_iterator, factors = iter(operands), []
        for group in groups:
            group_operands = [next(operand_iterator) for child in group if not is_operator(child)]
            subtree = Tree("product", group)
            factors.append(self.build_product(subtree, group_operands, depth))
            self.spans.setdefault(factors[-1], SourceSpan(self.text, *get_span(subtree)))
        product = factors[0]
        for node_type, factor, group in zip(node_types, factors[1:], groups[1:], strict=True):
            is_scaling = node_type is Mul or not find_variables(product)
            product = mul(product, factor) if is_scaling else node_type(product, factor)
            span = SourceSpan(self.text, get_span(node)[0], get_span(group[-1])[1])
            self.spans.setdefault(product, span)
        return product

    def build_product(self, node: Tree, operands: list[Expr], depth: int) -> Expr:
        """Return the product or quotient of `operands`. Raise FormulaError if it is ambiguous."""
        operand_iterator = iter(operands)
        factors: list[Expr] = []
        previous: list[SyntaxNode] = []
        for child in node.children:
            if not is_operator(child):
                factor = next(operand_iterator)
                if previous and get_token_type(previous[-1]) == "DIVIDE":
                    factors = [Frac(mul(*factors), factor)]
                    if (depth := depth + 1) > MAX_NESTING:
                        raise self._make_error(TOO_DEEP_MESSAGE, node)
                elif previous and get_token_type(previous[-1]) == get_token_type(child) == "NUMBER":
                    raise self._make_error("Two numbers are adjacent. Add an operator.", child)
                elif previous and is_ambiguous_exponent(previous[-1], child):
                    reason = (
                        "It is unclear whether this is in the exponent. Write e^(-2x) or e^(-2)*x."
                    )
                    raise self._make_error(reason, child)
                elif len(previous) > 1 and self._is_denominator_factor(
                    factors[0], *previous, child
                ):
                    factors = [self._extend_denominator(factors[0], factor, child)]
                else:
                    factors += self.split_word(child, factor)
            previous = [*previous[-1:], child]
        # The product rule goes a level deeper for each factor that depends on a parameter.
        is_long = len(factors) > MAX_NESTING and not self.allows_diff
        if is_long and sum(map(_may_depend_on_parameters, factors)) > MAX_NESTING:
            reason = (
                f"A product may have {MAX_NESTING} factors with parameters at most. "
                "Use powers, or name its parts in definitions of their own."
            )
            raise self._make_error(reason, node)
        return mul(*factors)

    def _is_denominator_factor(self, fraction: Expr, *nodes: SyntaxNode) -> bool:
        """Return whether `nodes` have the form 1/2x or a/x(x + 1), unlike 1/2(x + 1)."""
        operator, denominator, next_node = nodes
        if get_token_type(operator) != "DIVIDE":
            return False
        variables = set(find_variables(fraction.args[1])) - {self.row_count_symbol, PI}
        is_bracketed = variables and get_adjacent_type(denominator, next_node) in ("OPEN", "ROOT")
        return bool(
            is_bracketed
            or (get_token_type(denominator), get_adjacent_type(denominator, next_node))
            == ("NUMBER", "WORD")
        )

    def _extend_denominator(self, fraction: Expr, factor: Expr, node: SyntaxNode) -> Expr:
        """Return 1/(2m) for 1/2m. Raise FormulaError for another `factor`: 1/2x is ambiguous."""
        if factor != self.row_count_symbol:
            reason = "It is unclear whether this is in the denominator. Write 1/(2x) or (1/2)x."
            raise self._make_error(reason, node)
        return Frac(fraction.args[0], mul(fraction.args[1], factor))

    def _make_error(self, reason: str, node: SyntaxNode) -> FormulaError:
        return make_node_error(reason, self.text, node)
