"""The derivation of a cost from a likelihood, and of its penalties from priors."""

from collections.abc import Iterator
from typing import NamedTuple

from sympy import Expr

from explainer.document import EquationLine, Role, Text, format_text
from explainer.symbolic.expressions import (
    ONE,
    ZERO,
    Application,
    IndexProduct,
    Neg,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.definition import COST, Model, Penalty
from explainer.symbolic.model.distributions import DISTRIBUTIONS
from explainer.symbolic.model.likelihood import (
    build_row_likelihood,
    make_free_symbol,
    negate,
    sum_over_rows,
)
from explainer.symbolic.parsing.parser import parse_formula


class _Prior(NamedTuple):
    """The density of one weight w under a penalty of strength s, and minus its logarithm."""

    density: str
    negative_log: str
    assumption: str
    conclusion: str


_PRIORS = {
    "l2": _Prior(
        "sqrt(s/(2*pi)) * exp(-s*w^2/2)",
        "s/2*w^2 - 1/2*log(s/(2*pi))",
        "A prior: before seeing any data, take each weight {weight} to be normal, with mean 0 and "
        "variance 1/{strength}.",
        "This is ridge (l2).",
    ),
    "l1": _Prior(
        "s/2 * exp(-s*abs(w))",
        "s*abs(w) - log(s/2)",
        "A prior: before seeing any data, take each weight {weight} to be Laplace, with mean 0 and "
        "scale 1/{strength}.",
        "This is lasso (l1).",
    ),
}


def build_likelihood_lines(model: Model) -> list[EquationLine]:
    """Return the lines from the assumed distribution to the cost, with any penalties."""
    lines = list(_iter_loss_lines(model))
    for penalty in model.penalties:
        lines += _iter_prior_lines(model, penalty)
    if model.penalties:
        explanation = (
            "By Bayes' rule, the posterior is proportional to the likelihood times {priors}, so "
            "their logarithms add. The least cost is the maximum a posteriori (MAP) estimate."
        )
        priors = "the prior" if len(model.penalties) == 1 else "both priors"
        lines.append(EquationLine(COST, (model.cost,), format_text(explanation, priors=priors)))
    return lines


def _build_assumption_line(model: Model, predicted: Expr, observed: Expr) -> EquationLine:
    distribution = DISTRIBUTIONS[model.likelihood or ""]
    explanation = format_text(distribution.assumption, prediction=predicted, target=observed)
    if distribution.is_continuous:
        style = predicted.style._replace(base="ε", accent="", subscript="")
        noise = Variable("epsilon", Role.ERROR, style, predicted.is_per_row)
        return EquationLine(observed, (add(predicted, noise),), explanation)
    expectation = Application(Variable("E", style=SymbolStyle("E")), observed)
    return EquationLine(
        expectation, (predicted,), format_text("{} E is the expected value.", explanation)
    )


def _iter_loss_lines(model: Model) -> Iterator[EquationLine]:
    distribution, row = DISTRIBUTIONS[model.likelihood or ""], build_row_likelihood(model)
    row_count, (predicted, observed) = model.row_count_symbol, row.pairs[0]
    yield _build_assumption_line(model, predicted, observed)
    explanation = format_text(
        distribution.density_explanation, prediction=predicted, target=observed
    )
    if len(row.pairs) > 1 and model.likelihood != "categorical":
        explanation = format_text("{} Each target gives one factor.", explanation)
    yield EquationLine(row.row_symbol, (row.density,), explanation)
    yield EquationLine(
        row.total_symbol,
        (IndexProduct(row.row_symbol, Variable("i"), ONE, row_count),),
        ("The likelihood. The rows are taken to be independent, so multiply over them.",),
    )
    log_likelihood = make_call("log", row.total_symbol)
    yield EquationLine(
        log_likelihood,
        (RowSum(make_call("log", row.row_symbol), row_count),),
        (
            "The log-likelihood. The logarithm turns the product into a sum, and is largest "
            "where the likelihood is.",
        ),
    )
    kernel_sum = sum_over_rows(row.kernel, row_count)
    if row.constant == ZERO:
        template = "Write out log {}: exponents become factors. There is no constant to drop."
        yield EquationLine(None, (kernel_sum,), format_text(template, row.row_symbol))
    else:
        template = "Write out log {}: factors become terms, and log undoes exp."
        terms = row.kernel.args if row.kernel.is_Add else (row.kernel,)
        yield EquationLine(
            None,
            (RowSum(add(*terms, Neg(row.constant)), row_count),),
            format_text(template, row.row_symbol),
        )
        constant_sum = sum_over_rows(row.constant, row_count)
        yield EquationLine(
            None, (subtract(kernel_sum, constant_sum),), ("Add up the last term by itself.",)
        )
        constant = make_free_symbol(model, "CD")
        yield EquationLine(
            constant,
            (constant_sum,),
            ("No parameter changes this constant, so it cannot move the maximum.",),
        )
        log_likelihood = add(log_likelihood, constant)
        yield EquationLine(
            log_likelihood, (kernel_sum,), ("So drop it: move it to the left side.",)
        )
    yield EquationLine(
        Neg(log_likelihood),
        (negate(kernel_sum),),
        ("The negative log-likelihood: a likelihood is to be made large, but a cost small.",),
    )
    yield EquationLine(
        _make_word("loss") if model.penalties else COST, (model.loss,), _describe_mean(model)
    )


def _make_word(word: str) -> Variable:
    return Variable(word, Role.COST, SymbolStyle(word))


def _describe_mean(model: Model) -> Text:
    return format_text(
        "Divide by {row_count}, for the mean over the rows. This is {name}.",
        row_count=model.row_count_symbol,
        name=DISTRIBUTIONS[model.likelihood or ""].cost_title,
    )


def _iter_prior_lines(model: Model, penalty: Penalty) -> Iterator[EquationLine]:
    prior, weight = _PRIORS[penalty.key], penalty.weights[0]
    if weight.shape or len(penalty.weights) > 1:
        weight = Variable("w", Role.PARAMETER)
    symbols = {Variable("w"): weight, Variable("s"): penalty.strength}
    density = Application(make_free_symbol(model, "pqf"), weight)
    yield EquationLine(
        density,
        (substitute_nodes(parse_formula(prior.density), symbols),),
        format_text(prior.assumption, weight=weight, strength=penalty.strength),
    )
    yield EquationLine(
        Neg(make_call("log", density)),
        (substitute_nodes(parse_formula(prior.negative_log), symbols),),
        ("Take the logarithm and change the sign, as before. The last term is a constant.",),
    )
    template = "Drop it, add over the weights, and divide by {row_count} too. {conclusion}"
    if len(penalty.weights) < len(model.parameters):
        template += " A bias has no prior."
    yield EquationLine(
        _make_word("penalty" if len(model.penalties) == 1 else f"{penalty.key} penalty"),
        (penalty.formula,),
        format_text(template, row_count=model.total_count_symbol, conclusion=prior.conclusion),
    )
