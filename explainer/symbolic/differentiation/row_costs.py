"""The cost of one row, ℓ, which is the root of a backward pass."""

from sympy import Expr

from explainer.document import Role
from explainer.symbolic.expressions import (
    ONE,
    Neg,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    iter_nodes_of_type,
    mul,
    substitute_nodes,
)
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.simplify import Product


def make_loss_variable(
    used_names: set[str], subscript: str = "", is_per_row: bool = True
) -> Variable:
    """Return the variable ℓ, with a name that is not in `used_names`."""
    name = choose_unused_name([f"loss{subscript}", "row_loss"], used_names)
    return Variable(name, Role.COST, SymbolStyle("ℓ", subscript), is_per_row)


def extract_row_costs(model: Model, used_names: set[str]) -> tuple[Expr, dict[Variable, Expr]]:
    """Return the loss in terms of row costs ℓ, and each ℓ's formula, including ½ and signs."""
    if model.row_count_symbol is None:
        return COST, {COST: model.loss}
    terms = [
        Product.from_expression(term)
        for term in (model.loss.args if model.loss.is_Add else [model.loss])
    ]
    row_terms = []
    for term in terms:
        sums = [
            factor
            for factor, exponent in term.powers.items()
            if isinstance(factor, RowSum) and exponent == 1
        ]
        if len(sums) == 1:
            del term.powers[sums[0]]
            weight = Product(term.coefficient, {}, term.is_decimal).to_expression()
            row_term = sums[0].args[0]
            signed_terms = {ONE: row_term, Neg(ONE): Neg(row_term)}
            row_terms.append(signed_terms.get(weight, mul(weight, row_term)))
    outer_factor = Product(powers=terms[0].powers).to_expression()
    has_common_factor = len(row_terms) == len(terms) and all(
        term.powers == terms[0].powers for term in terms
    )
    if has_common_factor and find_variables(outer_factor) in ([], [model.row_count_symbol]):
        root = make_loss_variable(used_names)
        row_sum = RowSum(root, model.row_count_symbol)
        loss = row_sum if outer_factor == ONE else mul(outer_factor, row_sum)
        return loss, {root: add(*row_terms)}
    sums = list(dict.fromkeys(iter_nodes_of_type([model.loss], RowSum)))
    roots = {}
    for sum_number, row_sum in enumerate(sums, 1):
        roots[row_sum] = make_loss_variable(used_names, str(sum_number) * (len(sums) > 1))
    loss = substitute_nodes(
        model.loss,
        {row_sum: RowSum(root, model.row_count_symbol) for row_sum, root in roots.items()},
    )
    return loss, {root: row_sum.args[0] for row_sum, root in roots.items()}
