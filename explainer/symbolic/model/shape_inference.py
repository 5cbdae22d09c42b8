"""The search for shapes that make a set of formulas consistent."""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress

from sympy import Expr

from explainer.errors import InputError
from explainer.symbolic.arrays import SQUARE_MATRIX_FUNCTIONS, ArrayCall
from explainer.symbolic.expressions import MatrixTranspose, Variable, iter_nodes_of_type
from explainer.symbolic.model.shape_guessing import Usage
from explainer.symbolic.model.shape_resolver import ShapeResolver

_MAX_ATTEMPTS = 200


def find_array_usages(formulas: Iterable[Expr]) -> dict[Variable, Usage]:
    """Return the variables that are themselves transposed or passed to an array function."""
    usages = {}
    for node in iter_nodes_of_type(formulas, MatrixTranspose | ArrayCall):
        if isinstance(operand := node.args[-1], Variable):
            if isinstance(node, ArrayCall) and node.function in SQUARE_MATRIX_FUNCTIONS:
                usages[operand] = Usage.MATRIX
            usages.setdefault(operand, Usage.ARRAY)
    return usages


def search_shapes[R: ShapeResolver](
    make_resolver: Callable[[Mapping[Variable, int]], R], resolve_all: Callable[[R], object]
) -> R:
    """Return the resolver that passes `resolve_all` with the fewest changes to its first guesses.

    If there is none, raise the InputError of the first guesses.
    """
    queue: deque[dict[Variable, int]] = deque([{}])
    visited: set[frozenset[tuple[Variable, int]]] = set()
    errors: list[InputError] = []
    while queue and len(errors) < _MAX_ATTEMPTS:
        choices = queue.popleft()
        resolver = make_resolver(choices)
        try:
            resolve_all(resolver)
        except InputError as error:
            errors.append(error)
        else:
            return resolver
        for variable, candidate_count in reversed(resolver.candidate_counts.items()):
            next_choices = choices | {variable: choices.get(variable, 0) + 1}
            key = frozenset(next_choices.items())
            if next_choices[variable] < candidate_count and key not in visited:
                visited.add(key)
                queue.append(next_choices)
    raise errors[0]


def resolve_for_display(expr: Expr, scalars: Iterable[Variable] = ()) -> Expr:
    """Return `expr` with its products resolved, guessing each variable's shape from its name.

    A variable that has a shape keeps it, and `scalars` stay scalar. A mismatch is kept in the tree.
    """
    variables = [node for node in iter_nodes_of_type([expr], Variable) if node.shape]
    variables += scalars

    def make_resolver(choices: Mapping[Variable, int]) -> ShapeResolver:
        shapes = {variable: variable.shape for variable in variables}
        return ShapeResolver(shapes, choices=choices, usages=find_array_usages([expr]))

    resolver = make_resolver({})
    with suppress(InputError):
        resolver = search_shapes(make_resolver, lambda candidate: candidate.resolve(expr))
    resolver.is_strict = False
    resolver.resolve(expr)
    resolver.sizes.name_unknowns((*shape for shape in resolver.shapes.values()), "nmkpq")
    resolver.replacements = {
        variable: variable.with_shape(resolver.sizes.find_shape(shape))
        for variable, shape in resolver.shapes.items()
    }
    return resolver.resolve(expr).expr
