"""The names and aliases of functions and other operations: log, ln, σ, sum."""

from explainer.names import normalize_name
from explainer.symbolic.expressions import TWO, NumberLiteral
from explainer.symbolic.functions import FUNCTIONS

_ALIASES = {
    "ln": "log",
    "sigma": "sigmoid",
    "arctan": "atan",
    "sgn": "sign",
    "expit": "sigmoid",
    "average": "mean",
    "Σ": "sum",
    "∑": "sum",
}
LOGARITHM_BASES = {"log2": TWO, "log10": NumberLiteral(10)}
_OPERATIONS = {*FUNCTIONS, *LOGARITHM_BASES, "sum", "mean", "diff"}
_ARRAY_ALIASES = {"tr": "trace", "Tr": "trace"}
_ARRAY_OPERATIONS = {
    *("norm", "dot", "transpose", "trace", "det", "inv", "diag", "softmax", "logsumexp", "ones")
}


def find_array_operation(word: str) -> str | None:
    """Return the canonical name of the array operation that `word` names, or None.

    It applies only before a bracket. Elsewhere `norm` and `trace` are ordinary names.
    """
    name = _ARRAY_ALIASES.get(str(word), word.lower())
    return name if name in _ARRAY_OPERATIONS else None


def find_operation(word: str) -> str | None:
    """Return the canonical name of the operation that `word` names, or None."""
    name = _ALIASES.get(word) or normalize_name(word).lower()
    name = _ALIASES.get(name, name)
    return name if name in _OPERATIONS else None
