"""Unevaluated expressions: SymPy trees that preserve the order and form of the source formula.

An expression contains only `Variable`, `NumberLiteral`, unevaluated `Add`, `Mul` and `Pow`, and the
inert nodes of this module and of `functions`. SymPy's operators and `subs` would reorder it, so
build with `add`, `mul` and `power`, rewrite with `substitute_nodes`, and do algebra through
`sympy_conversion.to_sympy`.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from threading import RLock
from types import UnionType
from typing import Any, Literal, NamedTuple
from weakref import WeakValueDictionary

from sympy import Add, AtomicExpr, Expr, Mul, Pow, Symbol

from explainer.document import Role
from explainer.names import GREEK_LETTERS
from explainer.symbolic.shapes import ROW_AXIS, Shape

_SYMBOL_PATTERN = re.compile(
    rf"({'|'.join(GREEK_LETTERS)}|[^\W\d_])(?:_?(\d+)|_(?!hat$)([^\W_]+?))??(_?hat)?"
)

_interned_variables: WeakValueDictionary[tuple[Any, ...], Variable] = WeakValueDictionary()
_intern_lock = RLock()


@lru_cache(maxsize=1024)
def parse_fraction(text: str) -> Fraction:
    """Return `Fraction(text)`, through `Decimal`, which parses decimals faster."""
    return Fraction(text) if "/" in text else Fraction(*Decimal(text).as_integer_ratio())


class SymbolStyle(NamedTuple):
    """How a variable is printed. A one-letter `base` is a symbol; a longer one is plain text."""

    base: str
    subscript: str = ""
    accent: Literal["", "hat", "bar", "prime"] = ""
    is_bold: bool = False  # a vector or a matrix
    entry: str = ""  # the indices of one entry of an array, such as 2,1

    @classmethod
    def from_name(cls, name: str) -> SymbolStyle:
        """Return the default style for `name`: θ₁ for theta1, ŷ for yhat, plain text for size."""
        if name not in ("that", "what", "chat") and (match := _SYMBOL_PATTERN.fullmatch(name)):
            letter, digits, word, hat = match.groups("")
            return cls(GREEK_LETTERS.get(letter, letter), digits or word, "hat" if hat else "")
        return cls(name)


class Variable(Symbol):
    """A symbol with a role and a print style. `name` identifies it in formulas and JSON.

    Instances are interned, so hashing and comparison are by identity and bypass SymPy's.
    """

    __slots__ = ("__weakref__", "is_per_row", "role", "shape", "style")
    __hash__, __eq__, __ne__ = object.__hash__, object.__eq__, object.__ne__
    args = ()
    role: Role
    style: SymbolStyle
    is_per_row: bool  # if true, derivations print it with the row index i
    shape: Shape  # of one row's value if `is_per_row`

    def __new__(
        cls,
        name: str,
        role: Role = Role.PLAIN,
        style: SymbolStyle | None = None,
        is_per_row: bool = False,
        shape: Shape = (),
    ) -> Variable:
        key = name, role, style or SymbolStyle.from_name(name), is_per_row, shape
        with _intern_lock:
            if (self := _interned_variables.get(key)) is None:
                self = _interned_variables[key] = Symbol.__xnew__(cls, name, real=True)
                _, self.role, self.style, self.is_per_row, self.shape = key
        return self

    def __getnewargs_ex__(self) -> tuple[tuple[Any, ...], dict[str, Any]]:
        return self._hashable_content(), {}

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.name, self.role, self.style, self.is_per_row, self.shape

    @property
    def has_row_axis(self) -> bool:
        """Whether the first axis of its NumPy value runs over the data rows."""
        return self.is_per_row or self.shape[:1] == (ROW_AXIS,)

    @property
    def row_shape(self) -> Shape:
        """The shape of its value for one data row."""
        return self.shape[1:] if self.shape[:1] == (ROW_AXIS,) else self.shape

    def with_shape(self, shape: Shape) -> Variable:
        """Return this variable with `shape`, printed in bold unless it is a scalar."""
        style = self.style._replace(is_bold=bool(shape))
        return Variable(self.name, self.role, style, self.is_per_row, shape)


class NumberLiteral(AtomicExpr):
    """A number that preserves its digits. `text` is in `Fraction` syntax: -1.50e-7, 23/3.

    Printers add thousands separators, and brackets around a negative operand.
    """

    __slots__ = ("quantity", "role", "text")
    args = ()
    is_commutative = True
    text: str
    role: Role
    quantity: str  # the quantity id, such as gradient.theta1@0, if the number is traceable

    def __new__(cls, text: str | int, role: Role = Role.PLAIN, quantity: str = "") -> NumberLiteral:
        self = AtomicExpr.__new__(cls)
        self.text, self.role, self.quantity = str(text), role, quantity
        return self

    def __getnewargs__(self) -> tuple[Any, ...]:
        return self._hashable_content()

    def _hashable_content(self) -> tuple[Any, ...]:
        return self.text, self.role, self.quantity

    def _sympystr(self, printer: object) -> str:
        return self.text

    @property
    def value(self) -> Fraction:
        """The exact value of `text`."""
        return parse_fraction(self.text)


class Node(Expr):
    """An inert operation, which SymPy stores but never evaluates."""

    __slots__ = ()
    is_commutative = True


class Neg(Node):
    """−a. Inside an `Add` it is a subtraction."""


class Frac(Node):
    """a / b, printed as a fraction."""


class MatrixTranspose(Node):
    """Aᵀ."""


class RowSum(Node):
    """Σ over the rows: `RowSum(term, row_count)`. A mean is 1/row_count times this."""


class Diff(Node):
    """An unevaluated derivative ∂f/∂w: `Diff(f, w)`. It prints as a fraction for a variable f."""


# The nodes below are for display only.


class Highlighted(Node):
    """The subexpression that a rule changes. It adds no brackets of its own."""


class Factorial(Node):
    """y!, for a variable or a number y."""


class Application(Node):
    """A variable applied to arguments, as in J(θ + h): `Application(variable, *arguments)`."""


class IndexSum(Node):
    """Σ over something other than rows: `IndexSum(term, index, first, last)`.

    Without `first` and `last`, it prints as Σₖ.
    """

    symbol = "Σ"


class IndexProduct(IndexSum):
    """Π, with the arguments and the precedence of `IndexSum`."""

    symbol = "Π"


class ArrayEntry(Node):
    """One entry of an array formula, as in (Xw)ᵢ: `ArrayEntry(formula, Str("i"))`."""


class MatrixLiteral(Node):
    """A matrix in square brackets: `MatrixLiteral(Tuple(*row), ...)`."""


class LabeledMatrix(Node):
    """A matrix below its label: `LabeledMatrix(matrix, Str(shape_text), *optional_label)`."""


class EquationList(Node):
    """Equations side by side: `EquationList(Tuple(left, right), ...)`."""


class Dots(Node):
    """An ellipsis, ⋯, for omitted terms or cells."""

    symbol = "⋯"


class VerticalDots(Dots):
    """⋮, for omitted rows."""

    symbol = "⋮"


class DiagonalDots(Dots):
    """⋱, for omitted rows and columns."""

    symbol = "⋱"


class Blank(Node):
    """An empty box for the student's answer."""


ZERO, ONE, TWO = NumberLiteral(0), NumberLiteral(1), NumberLiteral(2)
EULER, PI = Variable("e"), Variable("pi")


def add(*terms: Expr) -> Expr:
    """Return the unevaluated sum of `terms`. A nested sum is not flattened."""
    return Add._from_args(terms, True) if terms else ZERO


def subtract(left: Expr, right: Expr) -> Expr:
    """Return the unevaluated difference `left` − `right`."""
    return add(left, Neg(right))


def mul(*factors: Expr) -> Expr:
    """Return the unevaluated product of `factors`."""
    return Mul._from_args(factors, True) if factors else ONE


def power(base: Expr, exponent: Expr) -> Expr:
    """Return the unevaluated power of `base` to `exponent`."""
    return Pow(base, exponent, evaluate=False)


def make_row_mean(term: Expr, row_count: Expr) -> Expr:
    """Return (1/`row_count`)·Σ `term`."""
    return mul(Frac(ONE, row_count), RowSum(term, row_count))


_BUILDERS: dict[type, Callable[..., Expr]] = {Add: add, Mul: mul, Pow: power}


def rebuild_node(expr: Expr, args: list[Expr]) -> Expr:
    """Return a node of the same type as `expr`, with `args` as its arguments."""
    return _BUILDERS.get(type(expr), type(expr))(*args)


def rewrite_nodes(expr: Expr, transform: Callable[[Expr], Expr | None]) -> Expr:
    """Return `expr` with each outermost node replaced for which `transform` is not None."""
    replacement = transform(expr)
    return _rewrite_args(expr, transform) if replacement is None else replacement


def _rewrite_args(expr: Expr, transform: Callable[[Expr], Expr | None]) -> Expr:
    new_args, is_unchanged = [], True
    for arg in expr._args:  # `args` is a property, which doubles the traversal time
        if (replacement := transform(arg)) is None:
            replacement = _rewrite_args(arg, transform) if arg._args else arg
        is_unchanged = is_unchanged and replacement is arg
        new_args.append(replacement)
    return expr if is_unchanged else rebuild_node(expr, new_args)


def substitute_nodes(expr: Expr, replacements: Mapping[Any, Expr]) -> Expr:
    """Return `expr` with each key of `replacements` replaced by its value."""
    return rewrite_nodes(expr, replacements.get)


def remove_highlights(expr: Expr) -> Expr:
    """Return `expr` with every `Highlighted` node unwrapped."""
    return rewrite_nodes(
        expr,
        lambda node: remove_highlights(node.args[0]) if isinstance(node, Highlighted) else None,
    )


def iter_subexpressions(expr: Expr) -> Iterator[Expr]:
    """Yield `expr` and all its subexpressions in pre-order."""
    stack = [expr]
    while stack:
        yield (node := stack.pop())
        if node._args:
            stack += node._args[::-1]


def iter_nodes_of_type(formulas: Iterable[Expr], node_type: type | UnionType) -> Iterator[Expr]:
    """Yield each subexpression of `formulas` that is an instance of `node_type`, in pre-order."""
    for formula in formulas:
        yield from (node for node in iter_subexpressions(formula) if isinstance(node, node_type))


def find_outermost[T](expr: Expr, lookup: Callable[[Expr], T | None]) -> dict[Expr, T]:
    """Return the outermost nodes for which `lookup` is not None, each with that value."""
    matches, stack = {}, [expr]
    while stack:
        if (value := lookup(node := stack.pop())) is None:
            stack += node._args[::-1]
        else:
            matches[node] = value
    return matches


def find_variables(expr: Expr) -> list[Variable]:
    """Return the distinct variables of `expr` in order of first occurrence."""
    return list({node: None for node in iter_subexpressions(expr) if type(node) is Variable})


def count_variable_uses(formulas: Iterable[Expr]) -> Counter[Variable]:
    """Return the number of occurrences of each variable in `formulas`."""
    return Counter(
        [
            node
            for formula in formulas
            for node in iter_subexpressions(formula)
            if type(node) is Variable
        ]
    )


def remove_prime(variable: Variable) -> Variable:
    """Return the unscaled form of an input `variable`, with no accent and no row index."""
    return Variable(variable.name, variable.role, variable.style._replace(accent=""))


def remove_row_index(variable: Variable) -> Variable:
    """Return `variable` in the form that prints without the row index i."""
    return Variable(variable.name, variable.role, variable.style, shape=variable.shape)


def depends_on_row(expr: Expr) -> bool:
    """Return whether `expr` has a per-row variable outside every `RowSum`."""
    if isinstance(expr, Variable):
        return expr.is_per_row
    return not isinstance(expr, RowSum) and any(map(depends_on_row, expr.args))


def remove_row_indices(expr: Expr) -> Expr:
    """Return `expr` with every variable in the form that prints without the row index i."""
    return rewrite_nodes(
        expr, lambda node: remove_row_index(node) if isinstance(node, Variable) else None
    )
