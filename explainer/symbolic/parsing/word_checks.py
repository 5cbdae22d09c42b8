"""Checks on an unresolved word, before it becomes an implicit parameter."""

import re
from collections.abc import Callable

from explainer.errors import InputError
from explainer.names import GREEK_LETTERS, normalize_name
from explainer.symbolic.functions import FUNCTIONS
from explainer.symbolic.parsing.function_names import find_operation

_ALLOWED_PARAMETER_NAMES = {"step", "mean", "average", "diff", "sigma", "max", "min"}
_UNSUPPORTED_FUNCTIONS = {
    *("sinh", "cosh", "coth", "sech", "asinh", "acosh", "atanh", "arcsinh", "arccosh", "arctanh"),
    *("arcsin", "arccos", "asin", "acos", "cot", "csc", "cosec", "cbrt", "erf", "erfc", "lg"),
}
_CAPITAL_X = re.compile(
    rf"(?:{'|'.join(GREEK_LETTERS)}|[^\W\d_A-Z]|[ABW])?\d*X(?:[1-9]\d*|_?i|_?bar)?"
)
_FUNCTION_WITH_NUMBER = re.compile(r"(ln|sqrt)\d+|(ln|log|sin|cos|sqrt)\d+[a-z]")  # ln2, sin2x
_FUNCTION_WITH_OPERAND = re.compile(
    r"[a-z]??(ln|log|sinh?|cosh?|tanh?|sqrt|exp|relu|sigmoid)_?(\w+)"
)


def _is_operand(suffix: str, is_known: Callable[[str], object]) -> bool:
    """Return whether `suffix` is a function's operand, as in lnx or logsize, but not in cost."""
    if re.fullmatch("[a-z]x", suffix):
        return bool(is_known("x"))
    return (suffix.startswith("x") or len(suffix) > 2) and bool(is_known(suffix))


def reject_capital_x(word: str) -> None:
    """Raise InputError for X, aX or Xi, in a problem that has no column X."""
    if _CAPITAL_X.fullmatch(normalize_name(word)):
        raise InputError(
            "There is no column X. Mind capital letters: the features are x, or x1, x2, … "
            f"For the design matrix, write X w. If {word} is a parameter, list it in --parameters."
        )


def reject_array_entry(word: str, is_known: Callable[[str], object]) -> None:
    """Raise InputError for W_ij or w[1] beside the array W or w, which must not be learned."""
    match = re.fullmatch(r"(\w+?)(?:_\{?[ijk]{1,2}\}?|[ⱼₖ]|\[\d+\])", word)
    if match and is_known(normalize_name(match[1])):
        raise InputError(
            f"A formula takes the whole of {match[1]}, not one entry: sum({match[1]}^2) adds the "
            f"squares of all its entries. If {word} is another parameter, list it in --parameters."
        )


def reject_mean_name(word: str, is_data: Callable[[str], object]) -> None:
    """Raise InputError for a word such as x_mean, which may be a mean or a centre to be learned."""
    match = re.fullmatch(r"(?:mean|avg)_?(\w+)|(\w+?)_?(?:mean|avg)", word)
    if match and is_data(column := match[1] or match[2]):
        raise InputError(
            f"For the mean of {column}, write mean({column}). "
            f"If {word} is a parameter, list it in --parameters."
        )


def reject_function_name(word: str, is_known: Callable[[str], object]) -> None:
    """Raise InputError if the unresolved `word` is a function without brackets, such as lnx.

    Functions that are also common parameter names, such as max and sigma, are allowed.
    """
    match = None if find_operation(word) else _FUNCTION_WITH_OPERAND.fullmatch(normalize_name(word))
    if match and (_FUNCTION_WITH_NUMBER.fullmatch(word) or _is_operand(match[2], is_known)):
        word = match[1]
    if word in _UNSUPPORTED_FUNCTIONS:
        raise InputError(f"There is no function {word}. The functions are {', '.join(FUNCTIONS)}.")
    if find_operation(word) and normalize_name(word).lower() not in _ALLOWED_PARAMETER_NAMES:
        raise InputError(f"{word} is a function. Put its argument in brackets: {word}(x).")
