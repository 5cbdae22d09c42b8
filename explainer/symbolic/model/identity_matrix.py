"""The identity matrix I, whose size shape inference takes from its use."""

import re
from collections.abc import Iterable

from sympy import Expr

from explainer.errors import InputError
from explainer.symbolic.arrays import Ones, make_array_call, make_ones
from explainer.symbolic.expressions import iter_nodes_of_type
from explainer.symbolic.model.size_table import is_unknown_size, make_unique_unknown_size

_IDENTITY_NAME = re.compile(r"I(?:_?(?P<size>[1-9]\d{0,8})|_[a-zA-Z])?")


def parse_identity_matrix(word: str) -> Expr | None:
    """Return the identity matrix if `word` is I, I_n or I_3. Each use has its own size."""
    if not (match := _IDENTITY_NAME.fullmatch(word)):
        return None
    size = int(match["size"]) if match["size"] else make_unique_unknown_size()
    return make_array_call("diag", make_ones(size))


def check_identity_sizes(formulas: Iterable[Expr]) -> None:
    """Raise InputError if the resolved `formulas` have an identity matrix of unknown size."""
    if any(is_unknown_size(ones.dimension) for ones in iter_nodes_of_type(formulas, Ones)):
        raise InputError(
            "The size of the identity matrix I cannot be inferred. Write I_3 for 3×3. "
            "If I is a parameter, list it in --parameters."
        )
