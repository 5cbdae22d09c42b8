"""Replaces each mean in a model, and each nested sum in a cost, by a named constant."""

from sympy import Expr

from explainer.errors import InputError
from explainer.symbolic.expressions import Frac, RowSum, Variable, make_row_mean, mul, rewrite_nodes
from explainer.symbolic.model.builder import MODEL_ROW_COUNT, ModelBuilder, choose_unused_name
from explainer.symbolic.model.structure import contains_symbol, find_dependents


def extract_means(
    cost: Expr, builder: ModelBuilder, free_parameters: list[Variable], row_count_symbol: Variable
) -> tuple[Expr, dict[Variable, Expr]]:
    """Return `cost` without nested sums, and the mean that each new variable denotes.

    The means in `builder.definitions` are replaced by their variables too.
    """
    mean_variables: dict[Expr, Variable] = {}

    def flatten_outer_sum(node: Expr) -> Expr | None:
        return (
            RowSum(rewrite_nodes(node.args[0], replace_inner_sum), row_count_symbol)
            if isinstance(node, RowSum)
            else None
        )

    def is_mean_of(node: Expr, term: Expr) -> bool:
        quotient = Frac(RowSum(term, row_count_symbol), row_count_symbol)
        return node in (make_row_mean(term, row_count_symbol), quotient)

    def replace_inner_sum(node: Expr) -> Expr | None:
        if isinstance(node, RowSum):  # m·mean(u) is valid for any batch size
            return mul(row_count_symbol, get_mean_variable(node.args[0]))
        terms = (arg.args[0] for arg in node.args if isinstance(arg, RowSum))
        mean_terms = (term for term in terms if is_mean_of(node, term))
        return next(map(get_mean_variable, mean_terms), None)

    def get_mean_variable(term: Expr) -> Variable:
        if contains_symbol(term, find_dependents(builder.definitions, free_parameters)):
            raise InputError(
                "A sum that depends on the parameters cannot be nested inside another sum. Expand "
                "it, so that the sums are side by side: mean((yhat - y - mean(yhat - y))^2) is "
                "mean((yhat - y)^2) - mean(yhat - y)^2."
            )
        term = rewrite_nodes(term, replace_inner_sum)
        if term not in mean_variables:
            used_names = builder.collect_used_names()
            used_names |= {variable.name for variable in mean_variables.values()}
            mean_variables[term] = _make_mean_variable(term, used_names)
        return mean_variables[term]

    def replace_model_mean(node: Expr) -> Expr | None:
        if (term := _get_mean_term(node, MODEL_ROW_COUNT)) is None:
            return None
        if contains_symbol(term, find_dependents(builder.definitions, free_parameters)):
            raise InputError(
                "In a model, mean(...) may contain only data, not a parameter or the prediction. "
                "Take the parameters out of it, as in w*mean(x)."
            )
        return get_mean_variable(rewrite_nodes(term, replace_model_mean))

    for variable, formula in builder.definitions.items():
        builder.definitions[variable] = rewrite_nodes(formula, replace_model_mean)
    flat_cost = rewrite_nodes(cost, flatten_outer_sum)
    means = {
        variable: make_row_mean(term, row_count_symbol) for term, variable in mean_variables.items()
    }
    return flat_cost, means


def _get_mean_term(formula: Expr, row_count_symbol: Variable) -> Expr | None:
    """Return u if `formula` is mean(u) over `row_count_symbol` rows, else None."""
    if not formula.is_Mul or not isinstance(row_sum := formula.args[-1], RowSum):
        return None
    term = row_sum.args[0]
    return term if formula == make_row_mean(term, row_count_symbol) else None


def _make_mean_variable(term: Expr, used_names: set[str]) -> Variable:
    if not isinstance(term, Variable):
        return Variable(choose_unused_name("ck", used_names))
    return Variable(
        choose_unused_name([f"{term.name}bar"], used_names), style=term.style._replace(accent="bar")
    )
