"""The proof by index of a line in matrix form. The scalar rules supply each derivative."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from sympy import Expr

from explainer.symbolic.arrays import ArrayCall, count_axes, is_array_call, make_array_call
from explainer.symbolic.differentiation.identities import (
    is_elementwise,
    iter_elementwise_derivatives,
)
from explainer.symbolic.differentiation.index_notation import (
    IDENTITY_MATRIX,
    Indices,
    choose_indices,
    expand_entry,
    get_indices,
    make_entry,
    rename_indices,
    sum_over_indices,
)
from explainer.symbolic.differentiation.steps import DerivationStep
from explainer.symbolic.expressions import (
    ONE,
    ArrayEntry,
    Diff,
    Frac,
    IndexSum,
    Neg,
    Variable,
    add,
    mul,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.simplify import Product, simplify_expression


class _Occurrence(NamedTuple):
    """What one occurrence of a variable in an entry's formula adds to the derivative."""

    derivative: Expr
    sum_indices: Indices  # of the sums around the occurrence that remain
    renames: dict[str, str]  # the indices that must equal those of the variable's entry


class IndexProof:
    """Derives one entry of ∂`root`/∂`variable`. `dependents` are computed from `variable`."""

    def __init__(
        self,
        root: Variable,
        variable: Variable,
        dependents: set[Variable],
        size_names: frozenset[str],
    ) -> None:
        self.root, self.variable, self.dependents = root, variable, dependents
        self.indices = choose_indices(count_axes(variable), {"i", *size_names})
        self.entry = make_entry(variable, self.indices)
        # i numbers the data rows of a cost that is written for one row.
        self.used_indices = size_names.union(self.indices, ["i"] * root.is_per_row)

    def build_steps(
        self, consumers: Mapping[Variable, Expr], result: Expr
    ) -> tuple[DerivationStep, ...]:
        """Return the steps from the formulas of `consumers` to `result`, the matrix form."""
        steps: list[DerivationStep] = []
        terms = [
            self._differentiate_consumer(consumer, formula, steps)
            for consumer, formula in consumers.items()
        ]
        if list(consumers) != [self.root]:
            total = add(*terms)
            steps.append(
                DerivationStep("entry-chain", Diff(self.root, self.entry), total, (self.entry,))
            )
        derivative = Diff(self.root, self.variable)
        return *steps, DerivationStep("stack", derivative, result, (self.variable,))

    def _differentiate_consumer(
        self, consumer: Variable, formula: Expr, steps: list[DerivationStep]
    ) -> Expr:
        """Append the steps for `consumer` to `steps`, and return its term of the chain rule."""
        indices = choose_indices(count_axes(consumer), self.used_indices)
        used_indices = self.used_indices.union(indices)
        output, entry_formula = (
            make_entry(consumer, indices),
            expand_entry(formula, indices, used_indices),
        )
        groups: dict[tuple[Expr, Indices], list[Expr]] = {}  # by the entry of `consumer`
        for derivative, sum_indices, renames in self._iter_occurrences(entry_formula, ONE, ()):
            if is_array_call(formula, "softmax"):
                derivative = substitute_nodes(derivative, {formula: consumer})
            elif consumer != self.root and entry_formula.args and is_elementwise(formula):
                derivative = substitute_nodes(derivative, {entry_formula: output})
            free_indices = tuple(index for index in indices if index not in renames)
            groups.setdefault((rename_indices(output, renames), free_indices), []).append(
                _sum_terms(rename_indices(derivative, renames), sum_indices)
            )
        derivatives = {key: simplify_expression(add(*terms)) for key, terms in groups.items()}
        shown_output = next(iter(derivatives))[0] if len(derivatives) == 1 else output
        shown_indices = get_indices(shown_output)
        shown_formula = _expand_definition(
            formula, shown_indices, self.used_indices.union(shown_indices)
        )
        steps.append(DerivationStep("entry", shown_output, shown_formula, (consumer, formula)))
        # If `formula` also depends on `variable` indirectly, this is only part of the derivative.
        if len(derivatives) == 1 and not contains_symbol(formula, self.dependents):
            (derivative,) = derivatives.values()
            steps.append(
                DerivationStep(
                    "entry-derivative",
                    Diff(shown_output, self.entry),
                    derivative,
                    (self.entry, formula, shown_formula),
                )
            )
        return add(
            *(
                derivative
                if consumer == self.root
                else sum_over_indices(
                    _multiply_factors(Diff(self.root, entry), derivative), free_indices
                )
                for (entry, free_indices), derivative in derivatives.items()
            )
        )

    def _is_dependent(self, expr: Expr) -> bool:
        return contains_symbol(expr, (self.variable,))

    def _iter_occurrences(
        self, expr: Expr, factor: Expr, sum_indices: Indices
    ) -> Iterator[_Occurrence]:
        """Yield the occurrences of `variable` in `expr`. `factor` is the derivative by `expr`."""
        if is_elementwise(expr):
            for operand, derivative in iter_elementwise_derivatives(expr, self._is_dependent):
                yield from self._iter_occurrences(operand, mul(factor, derivative), sum_indices)
        elif isinstance(expr, IndexSum):
            term, index = expr.args
            yield from self._iter_occurrences(term, factor, (*sum_indices, index.name))
        else:
            derivative, matched_indices = self._differentiate_entry(expr)
            renames: dict[str, str] = {}
            for index, target_index in zip(matched_indices, self.indices, strict=False):
                if renames.setdefault(index, target_index) != target_index:  # a diagonal entry
                    derivative = mul(derivative, make_entry(IDENTITY_MATRIX, self.indices))
            remaining_indices = tuple(index for index in sum_indices if index not in renames)
            yield _Occurrence(mul(factor, derivative), remaining_indices, renames)

    def _differentiate_entry(self, entry: Expr) -> tuple[Expr, Indices]:
        """Return the derivative of `entry`, and its indices that must equal `self.indices`."""
        array, indices = (
            entry.args[0] if isinstance(entry, ArrayEntry) else entry,
            get_indices(entry),
        )
        if not isinstance(array, ArrayCall):
            return ONE, indices
        if array.function == "softmax":
            row, column = indices[:-1], self.indices[-1]
            indicator = make_entry(IDENTITY_MATRIX, (indices[-1], column))
            return mul(entry, subtract(indicator, make_entry(array, (*row, column)))), row
        inverse, (j, k) = make_array_call("inv", self.variable), self.indices
        if array.function == "det":
            return mul(array, make_entry(inverse, (k, j))), ()
        factors = make_entry(inverse, (indices[0], j)), make_entry(inverse, (k, indices[1]))
        return Neg(mul(*factors)), ()


def _expand_definition(formula: Expr, indices: Indices, used_indices: frozenset[str]) -> Expr:
    """Return the entry of `formula` at `indices`, with an outermost softmax written out."""
    if not is_array_call(formula, "softmax"):
        return expand_entry(formula, indices, used_indices)
    sum_indices = choose_indices(1, used_indices)
    numerator, term = (
        make_call("exp", make_entry(formula.operand, entry_indices))
        for entry_indices in (indices, indices[:-1] + sum_indices)
    )
    return Frac(numerator, sum_over_indices(term, sum_indices))


def _multiply_factors(adjoint: Expr, derivative: Expr) -> Expr:
    if derivative == ONE:
        return adjoint
    return mul(adjoint, *(derivative.args if derivative.is_Mul else [derivative]))


def _sum_terms(term: Expr, indices: Indices) -> Expr:
    """Return `term` summed over `indices`, with its numeric coefficient before the sum."""
    product = Product.from_expression(term)
    if not indices:
        return product.to_expression()
    coefficient = Product(product.coefficient, {}, product.is_decimal).to_expression()
    return mul(
        coefficient, sum_over_indices(Product(powers=product.powers).to_expression(), indices)
    )
