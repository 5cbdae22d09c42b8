"""Other words for the variables in an answer's formula, such as `lr`, `error` and `dz`.

An alias applies only where the problem does not define the word.
"""

import re
from collections.abc import Sequence

from sympy import Expr

from explainer.names import normalize_name
from explainer.quantities.registry import get_quantity_registry
from explainer.symbolic.arrays import ArrayCall
from explainer.symbolic.expressions import Variable
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.notation import UNQUOTED
from explainer.symbolic.model.symbol_table import SymbolTable, build_symbol_table
from explainer.symbolic.parsing.identifiers import strip_row_index
from explainer.symbolic.str_printer import to_source
lazy from explainer.prepared_problem import PreparedProblem

LEARNING_RATE_PATTERN = r"eta|lr|learning[_ ]?rate|step[_ ]?size"
ERROR_PATTERN = r"err(?:ors?)?|residuals?"
PREDICTION_PATTERN = r"predicted|predictions?|preds?|y_?pred|y_?hat"
_TARGET_PATTERN = r"real|actual|targets?|y_?true|y"
_WORD = re.compile(
    r"(?<![^\W\d])(?<![.\\])(?!(?<=[0-9])[eE][-+−]?[0-9])"
    r"(?:learning rate|[^\W\d²³ᵀ](?:[^\W²³ᵀ]|\u0302)*(?:\.grad\b)?)" + UNQUOTED
)
_SQUARE_OR_TRANSPOSE = re.compile(r"\s*(?:\^|\*\*)\s*(?:2(?![\w.])|T\b)|²")
_EXPONENT = re.compile(r"\s*(?:\^|\*\*|[⁻⁰¹³⁴-⁹])")
_ARITHMETIC_WITH_EULER = re.compile(r"(?:log|ln)\s*\(?\s*e\b|^(?=.*[+/])[\W\de]*$")
_GRADIENT_WORD = re.compile(r"(.+)\.grad|grad_(.+)|(.+)_grad|d_?(.+)")


def find_delta_variable(prepared: PreparedProblem, name: str) -> Variable | None:
    """Return the z for which `name`, such as δ, δ₂ or delta_z, denotes ∂ℓ/∂z, or None."""
    if not (match := re.fullmatch(r"[dD]elta_?(.*)", normalize_name(name))):
        return None
    model, adjoints = prepared.model, get_quantity_registry(prepared).adjoints
    by_delta = {delta: variable for variable, delta in adjoints.deltas.items()}
    if known := build_symbol_table(model, prepared.derivation.definitions).find(name):
        return by_delta.get(known)
    if not match[1] and len(model.predictions) == 1:  # the input of the output function
        output = model.definitions[model.predictions[0]]
        is_activated = isinstance(output, Call | ArrayCall) and output.args[1] in model.definitions
        return output.args[1] if is_activated else model.predictions[0]
    definitions = SymbolTable(model.definitions)
    candidates = map(definitions.find, (match[1], f"z{match[1]}", f"Z{match[1]}"))
    return next(filter(None, candidates), None)


def replace_aliases(prepared: PreparedProblem, text: str, variables: Sequence[Variable]) -> str:
    """Return `text` with each alias replaced. `variables` are known besides the model's."""
    model = prepared.model
    symbol_table = build_symbol_table(model, variables)
    errors = list(get_quantity_registry(prepared).errors.values())
    has_row_sum = bool(re.search(r"\b(?:sum|mean)\b", text))

    def quote_formula(formula: Expr) -> str:
        return f"`{formula.name}`" if isinstance(formula, Variable) else f"({to_source(formula)})"

    def is_error(word: str, tail: str) -> bool:
        """Return whether `word` is the error. Euler's e has an exponent, or is among numbers."""
        if word != "e":
            return bool(re.fullmatch(ERROR_PATTERN, word, re.IGNORECASE))
        if _SQUARE_OR_TRANSPOSE.match(tail):
            return has_row_sum
        return not (_EXPONENT.match(tail) or _ARITHMETIC_WITH_EULER.search(text))

    def replace_word(match: re.Match[str]) -> str:
        if symbol_table.find(match[0]):
            return match[0]
        word = normalize_name(strip_row_index(match[0]))
        if re.fullmatch(LEARNING_RATE_PATTERN, word, re.IGNORECASE):
            return "α"
        if word == "beta1" and symbol_table.find("beta2"):
            return "beta"
        if text[: match.start()].endswith("diff(") and word in ("L", "l", "E", "C", "loss", "cost"):
            return "J"
        if re.fullmatch("X[0-9]+", word) and symbol_table.find(word.lower()):
            return word.lower()
        if len(errors) == 1:
            if is_error(word, text[match.end() :]):
                return quote_formula(errors[0])
            if re.fullmatch(PREDICTION_PATTERN, word, re.IGNORECASE):
                return quote_formula(model.predictions[0])
            if re.fullmatch(_TARGET_PATTERN, word, re.IGNORECASE):
                return quote_formula(next(iter(model.targets)))
        variable = find_delta_variable(prepared, match[0]) or _find_differentiated(model, match[0])
        return f"diff(J, {quote_formula(variable)})" if variable else match[0]

    return _WORD.sub(replace_word, text)


def _find_differentiated(model: Model, word: str) -> Variable | None:
    """Return the parameter or definition whose gradient `word` names, as dw and z.grad do."""
    match = _GRADIENT_WORD.fullmatch(word)
    variable = match and build_symbol_table(model).find(match[match.lastindex or 0])
    return variable if variable in (*model.parameters, *model.definitions) else None
