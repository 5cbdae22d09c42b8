"""Decides whether a model, an objective or a cost is read with vectors and matrices."""

import re
from collections.abc import Sequence

from explainer.problem.schema import Problem
from explainer.symbolic.parsing.array_notation import (
    NamePredicate,
    has_array_tokens,
    split_primed_targets,
)
from explainer.symbolic.parsing.lexer import Statement

_SOFTMAX_SUM = re.compile(r"\bsum *\( *(?:exp|e *\^|(?![xy]\b)[^\W\d] *\))")
_SUM_OR_MEAN = re.compile(r"\b(?:sum|mean) *\(")
_PRODUCT_WITH_X = re.compile(r"(?:\b[A-Z]\w{0,3}? *\*?|\w *[·⋅∙•]) *x\b|\bx *[·⋅∙•]")


def has_array_options(problem: Problem) -> bool:
    """Return whether `shapes`, `start` or `fixed` declares an array."""
    start = problem.start if isinstance(problem.start, dict) else {}
    values = [*start.values(), *(problem.fixed or {}).values()]
    return any(isinstance(value, tuple) for value in values) or any(
        shape != "scalar" for shape in (problem.shapes or {}).values()
    )


def has_array_notation(
    text: str, statements: Sequence[Statement], is_objective: bool, is_known: NamePredicate
) -> bool:
    """Return whether a model or an objective has notation that no scalar formula can have."""
    tokens = [*statement.tokens for statement in statements]
    sum_match = (_SUM_OR_MEAN if is_objective else _SOFTMAX_SUM).search(text)
    has_sum = sum_match and any(token.start_pos == sum_match.start() for token in tokens)
    # In an objective there is no prediction for y' to stand for.
    has_primed_y = (
        is_objective and not is_known("yhat") and split_primed_targets(text, tokens) != tokens
    )
    return bool(
        any(has_array_tokens(statement.tokens, is_known) for statement in statements)
        or has_primed_y
        or (has_sum and not (is_known("sum") or is_known("mean")))
        or (not is_objective and "X" in tokens and not is_known("X"))
    )


def has_feature_product(text: str) -> bool:
    """Return whether `text` has W x or w·x, which need x to be the vector of the features."""
    return bool(_PRODUCT_WITH_X.search(text))
