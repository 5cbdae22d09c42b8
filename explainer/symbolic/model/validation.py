"""Rejects formulas that parse but almost certainly contain a typo."""

import re
from collections.abc import Callable, Collection, Iterator
from itertools import islice

from sympy import Add, Expr, Mul

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import GREEK_LETTERS, NameIndex, is_column_like_word, is_common_parameter_name
from explainer.symbolic.expressions import (
    Neg,
    Variable,
    count_variable_uses,
    find_variables,
    iter_nodes_of_type,
)
from explainer.symbolic.functions import Call
from explainer.symbolic.model.columns import ColumnResolver
from explainer.symbolic.parsing.unsupported_notation import PARAMETER_ADVICE
from explainer.text_format import format_truncated_list

_FACTOR = re.compile(rf"(?:{'|'.join(GREEK_LETTERS)}|[^\W\d_])(?:_?\d+)?")
_WORD_ENDING_IN_X = re.compile(r"(?i).*(?:max|flux|index|vertex|apex)|tax|mix|box|fix|approx")
_INDEX_OR_WEIGHT_SUFFIX = re.compile(r"x[abwjk]")
_X_BETWEEN_COEFFICIENTS = re.compile(r"[a-dkmw]x[a-dkmw]")
_SPELLED_SQUARE = re.compile(r"([a-dkmw](?=x)|)(\w+?)_?(?:sqr?|squared?)")
_REDUNDANCY_NOTES = {
    Add: "{first} and {second} are both parameters, not columns, and the data cannot tell them "
    "apart: only their sum matters.",
    Mul: "{first} and {second} are both parameters, not columns, and the data cannot tell them "
    "apart: only their product matters.",
}


def check_no_mistyped_columns(
    formulas: Collection[Expr],
    parameters: list[Variable],
    columns: ColumnResolver,
    targets: Collection[str],
) -> None:
    """Raise InputError for a parameter that is probably a mistyped column, as in w*hours.

    Two conditions must hold. First, its term has no data, and has another parameter that is
    redundant with it. Second, it resembles a column, or is a word while a column is unused, or the
    model reads no column. If its term does have data, as in w*hours*slp, it must abbreviate an
    unused column.
    """
    use_counts, parameter_set = count_variable_uses(formulas), set(parameters)
    input_index = NameIndex(name for name in columns.by_name if name not in targets)
    used_columns = {variable.name for variable in use_counts if variable.role is Role.INPUT}
    operations = iter_nodes_of_type(formulas, Add | Call)
    terms = (*formulas, *(*operation.args for operation in operations))
    suspect_parameters: list[Variable] = []
    for variables in (find_variables(term) for term in terms if not isinstance(term, Add)):
        single_use_parameters = [
            variable
            for variable in variables
            if variable in parameter_set and use_counts[variable] == 1
        ]
        if len(single_use_parameters) > 1 and not any(
            variable.is_per_row for variable in variables
        ):
            suspect_parameters += reversed(single_use_parameters)
    unused_index = NameIndex(name for name in input_index.names if name not in used_columns)
    redundant_parameters = (
        variable
        for _, variables in _iter_redundant_parameters(formulas, parameters)
        for variable in variables
        if len(variable.name) > 2
    )
    for variable in (*suspect_parameters, *redundant_parameters):
        if column := unused_index.expand_abbreviation(variable.name):
            raise InputError(
                f"There is no column {variable.name}. Did you mean {column}? {PARAMETER_ADVICE}"
            )
    for variable in suspect_parameters:
        word, similar_column = variable.name, input_index.find_similar(variable.name)
        if column := columns.find_by_category(word):
            advice = f"It is one of the values in {column}: use that column."
        elif similar_column and (
            similar_column not in used_columns or (len(word) > 2 and similar_column in word)
        ):
            advice = f"Did you mean {similar_column}?"
        elif variable.style.base in ("x", "X") and (word != "x0" or "x1" in used_columns):
            advice = f"The features are x, or x1, x2, … {input_index.format_advice('', 'columns')}"
        elif used_columns and unused_index.names and is_column_like_word(word):
            advice = input_index.format_advice("", "columns")
        else:
            continue
        raise InputError(f"There is no column {word}. {advice} {PARAMETER_ADVICE}")
    is_suspicious = suspect_parameters or any(
        len(variable.style.base) > 1 for variable in parameters
    )
    if input_index.names and not used_columns and len(parameters) > len(targets) and is_suspicious:
        parameter_names = format_truncated_list([parameter.name for parameter in parameters])
        raise InputError(
            f"The model reads no column, only the parameters {parameter_names}. "
            f"{input_index.format_advice('', 'columns')} Mind capital letters, and write a product "
            "as w*x. If it is meant to be a constant, list its names in --parameters."
        )


def check_no_joined_factors(
    formulas: Collection[Expr], parameters: Collection[Variable], is_data: Callable[[str], bool]
) -> None:
    """Raise InputError for a parameter such as bcx, which concatenates a product with data."""
    parameter_set = set(parameters)
    operations = iter_nodes_of_type(formulas, Add | Call)
    for terms in (formulas, *(operation.args for operation in operations)):
        unsigned_terms = [term.args[0] if isinstance(term, Neg) else term for term in terms]
        # A shift is a sum with a bare input among its terms, such as x - centerx.
        is_shift = any(isinstance(term, Variable) and term.is_per_row for term in unsigned_terms)
        for term in unsigned_terms:
            variables = [] if isinstance(term, Add) else find_variables(term)
            if any(variable.is_per_row for variable in variables):
                continue
            for word in (variable.name for variable in variables if variable in parameter_set):
                factors = _split_factors(word, is_data)
                if factors and not (is_shift and (word[0] == "x" or len(factors) > 4)):
                    raise InputError(
                        f"{word} is not a column, and could be a product or one name. For a "
                        f"product, write {'*'.join(factors)}. {PARAMETER_ADVICE}"
                    )


def _split_factors(word: str, is_data: Callable[[str], bool]) -> list[str]:
    """Return the factors concatenated in `word`, or [] for a name such as Vmax, xc or offset."""
    if is_common_parameter_name(word):
        return []
    if len(word) > 4 and re.match("[a-z][^aeiou_]", word) and is_data(word[2:]):  # absize
        return [*word[:2], word[2:]]
    if (square := _SPELLED_SQUARE.fullmatch(word)) and is_data(square[2]):
        return [*square[1], f"{square[2]}^2"]
    factors = _FACTOR.findall(word)
    if "".join(factors) != word or len(factors) < 2:
        return []
    if _INDEX_OR_WEIGHT_SUFFIX.fullmatch(word):
        return factors if is_data("x") else []
    if _X_BETWEEN_COEFFICIENTS.fullmatch(word):
        return factors if is_data("x") else []
    # Few words end in x, but many end in the letter of another column, as const does in t.
    if factors[-1][0] in "xX":
        is_word = bool(_WORD_ENDING_IN_X.fullmatch(word))
    else:
        is_word = len(factors) > 4 or bool(re.search("(?i)[eiou]|.a", word))
    return factors if is_data(factors[-1].replace("X", "x")) and not is_word else []


def _iter_redundant_parameters(
    formulas: Collection[Expr], parameters: Collection[Variable]
) -> Iterator[tuple[Expr, list[Variable]]]:
    """Yield each sum or product with several parameters that occur nowhere else, and those."""
    use_counts, parameters = count_variable_uses(formulas), set(parameters)
    for node in iter_nodes_of_type(formulas, Add | Mul):
        operands = (arg.args[0] if isinstance(arg, Neg) else arg for arg in node.args)
        variables = [arg for arg in operands if arg in parameters and use_counts[arg] == 1]
        if len(variables) > 1:
            yield node, variables


def build_redundancy_notes(
    formulas: Collection[Expr], parameters: Collection[Variable]
) -> list[str]:
    """Return a note on the first pair of redundant parameters, or [] if there is none."""
    return [
        _REDUNDANCY_NOTES[type(node)].format(first=first.name, second=second.name)
        for node, (first, second, *_) in islice(_iter_redundant_parameters(formulas, parameters), 1)
    ]
