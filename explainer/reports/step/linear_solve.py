"""The working of Newton's equations Hd = g: the Hessian, its definiteness, and the solution."""

from collections.abc import Iterator, Mapping

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import Block, EquationLine, Equations, Paragraph, Role, Text, format_text
from explainer.printing.matrices import build_matrix, build_number_matrix
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.reports.formatting import format_cell
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.arrays import MatrixProduct
from explainer.symbolic.expressions import Frac, SymbolStyle, Variable, add, mul, subtract
from explainer.training.algorithms.linear_solver import factor_hessian
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.algorithms.newton_equations import NewtonSystem
from explainer.training.optimizers import DIRECTION, G

_MAX_ELIMINATED_SIZE = 6
_MAX_CHECKED_SIZE = 12
_DAMPING = Variable("mu", style=SymbolStyle("μ"))
_DAMPED_HESSIAN = Variable("A")
_DETERMINANT = Variable("det", style=SymbolStyle("det"))

_INTRODUCTION = (
    "Newton's method fits a parabola to the cost here, with the same gradient {g} and the same "
    "second derivatives, and heads for the point where that parabola is level. The move {d} that "
    "it subtracts solves {hessian}{d} = {g}."
)
_HESSIAN_TEXT = "The Hessian: row i holds the partial derivatives of the gradient's entry i."
_DIAGNOSES = {
    "positive": "{hessian} is positive definite ({eigenvalues}), so the parabola has a minimum.",
    "negative": "{hessian} is negative definite ({eigenvalues}), so the parabola has a maximum, "
    "and no minimum.",
    "indefinite": "{hessian} is indefinite ({eigenvalues}), so the parabola has a saddle point, "
    "and no minimum.",
    "singular": "{hessian} is singular ({eigenvalues}): it has no inverse, because in some "
    "direction the parabola does not curve.",
    "not-finite": "A second derivative has no finite value here, so there is no parabola.",
}
_DAMPING_TEXT = (
    "Damping: {damping} = {value} is added to each diagonal entry, which gives the parabola a "
    "minimum and makes the move go downhill."
)
_MANY_SOLUTIONS_TEXT = "Many moves solve the equations. This is the shortest."
_NO_SOLUTION_TEXT = "No move solves the equations. This is the shortest of those that come closest."


def build_solve_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the Hessian, its diagnosis, any damping, and the solution of the system in numbers."""
    evaluator, style = formatter.evaluator, formatter.style
    system, is_brief = evaluator.newton_system, style.detail == "brief"
    if not is_brief:
        yield Paragraph(format_text(_INTRODUCTION, g=G, d=DIRECTION, hessian=HESSIAN))
    hessian = formatter.format_array(evaluator.build_quantity("hessian"))
    if len(system.gradient) == 1:
        hessian = formatter.format_value(evaluator.build_quantity("hessian", "[1,1]"))
    text = _HESSIAN_TEXT if len(system.gradient) > 1 else "The second derivative of the cost."
    yield Equations((EquationLine(HESSIAN, (hessian,), () if is_brief else (text,)),))
    yield _describe_definiteness(system, formatter)
    if system.definiteness == "not-finite":
        return
    if system.damping:
        value = format_cell(system.damping, style)
        yield Paragraph(format_text(_DAMPING_TEXT, damping=_DAMPING, value=value))
        matrix = build_number_matrix(system.matrix, digits=style.digits)
        formula = add(HESSIAN, mul(_DAMPING, Variable("I")))
        yield Equations((EquationLine(_DAMPED_HESSIAN, (formula, matrix)),))
    yield from iter_solution_blocks(formatter)


def iter_solution_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the system in numbers, and the working of its solution."""
    return _SolveWriter(formatter, formatter.evaluator.newton_system).build_blocks()


def _describe_definiteness(system: NewtonSystem, formatter: EquationFormatter) -> Paragraph:
    eigenvalues: Text = ()
    if system.definiteness != "not-finite":
        values = np.linalg.eigvalsh(system.hessian)
        values[np.argsort(abs(values))[: factor_hessian(system.hessian)[2].shape[1]]] = 0
        low, high = (DisplayValue(value).to_expr(formatter.style) for value in values[[0, -1]])
        templates = {1: "its eigenvalue is {low}", 2: "its eigenvalues are {low} and {high}"}
        template = templates.get(len(values), "its eigenvalues run from {low} to {high}")
        eigenvalues = format_text(template, low=low, high=high)
    text = format_text(_DIAGNOSES[system.definiteness], hessian=HESSIAN, eigenvalues=eigenvalues)
    return Paragraph(text, "plain" if system.definiteness == "positive" else "warning")


class _SolveWriter:
    """Writes the solution by the method that a student would use for a system of its size."""

    def __init__(self, formatter: EquationFormatter, system: NewtonSystem) -> None:
        self._formatter, self._style, self._system = formatter, formatter.style, system
        evaluator, self._size = formatter.evaluator, len(system.gradient)
        self._entries = evaluator.model.layout.entries
        quantities = [evaluator.build_quantity("direction", entry.name) for entry in self._entries]
        self._symbols = list(map(evaluator.get_symbol, quantities))
        self._directions = list(map(formatter.get_display_value, quantities))
        self._name = _DAMPED_HESSIAN if system.damping else HESSIAN
        self._gradient = system.gradient

    def build_blocks(self) -> Iterator[Block]:
        matrix, size = self._system.matrix, self._size
        is_singular = bool(factor_hessian(matrix)[2].size)
        if size > 1:
            yield Equations((self._build_system_line(matrix, self._gradient),))
        if is_singular or size > _MAX_ELIMINATED_SIZE:
            yield Equations(tuple(self._iter_solution_lines(is_singular)))
        elif size <= 2:
            yield Equations(tuple(self._iter_formula_lines()))
        else:
            yield from self._iter_elimination_blocks()

    def _build_system_line(
        self, matrix: FloatArray, right_side: FloatArray, reason: Text = ()
    ) -> EquationLine:
        digits = self._style.digits
        unknowns = build_matrix((self._size,), lambda index: self._symbols[index[0]])
        left = MatrixProduct(build_number_matrix(matrix, digits=digits, max_columns=6), unknowns)
        right = build_number_matrix(right_side, digits=digits, role=Role.GRADIENT)
        return EquationLine(left, (right,), reason)

    def _build_line(
        self,
        left: Expr,
        formula: Expr,
        values: Mapping[Expr, DisplayValue],
        result: DisplayValue,
        reason: str = "",
        show_formula: bool = False,
    ) -> EquationLine:
        equation = substitute_values(formula, values, self._style, result)
        return equation.to_line(left, formula if show_formula else None, (reason,) * bool(reason))

    def _iter_formula_lines(self) -> Iterator[EquationLine]:
        """Yield a division for one unknown, or Cramer's rule for two."""
        formatter, evaluator = self._formatter, self._formatter.evaluator
        values: dict[Expr, DisplayValue] = {}

        def make_value_symbol(base: str, subscript: str, value: DisplayValue) -> Expr:
            style = SymbolStyle(base, subscript * (self._size > 1))
            values[symbol := Variable(base + subscript, value.role, style)] = value
            return symbol

        def make_entry_symbol(row: int, column: int) -> Expr:
            value = formatter.get_display_value(
                evaluator.build_quantity("hessian").with_index((row, column))
            )
            if self._system.damping:
                value = DisplayValue(float(self._system.matrix[row, column]))
            return make_value_symbol(self._name.name, f"{row + 1}{column + 1}", value)

        quantities = (evaluator.build_quantity("gradient", entry.name) for entry in self._entries)
        gradient = [
            make_value_symbol("g", str(number), formatter.get_display_value(quantity))
            for number, quantity in enumerate(quantities, 1)
        ]
        if self._size == 1:
            formulas = [Frac(gradient[0], make_entry_symbol(0, 0))]
        else:
            a, b, c, d = (make_entry_symbol(*index) for index in np.ndindex(2, 2))
            formula = subtract(mul(a, d), mul(b, c))
            determinant = values[a].number * values[d].number - values[b].number * values[c].number
            values[_DETERMINANT] = DisplayValue(determinant)
            reason = "The determinant. Cramer's rule divides by it."
            yield self._build_line(
                _DETERMINANT, formula, values, values[_DETERMINANT], reason, True
            )
            formulas = [
                Frac(subtract(mul(d, gradient[0]), mul(b, gradient[1])), _DETERMINANT),
                Frac(subtract(mul(a, gradient[1]), mul(c, gradient[0])), _DETERMINANT),
            ]
        for symbol, formula, result in zip(self._symbols, formulas, self._directions, strict=True):
            yield self._build_line(symbol, formula, values, result, show_formula=True)

    def _iter_elimination_blocks(self) -> Iterator[Block]:
        """Yield Gaussian elimination, a column at a time, and then back substitution."""
        rows = np.column_stack([self._system.matrix, self._gradient])
        for column in range(self._size - 1):
            operations: list[Text] = []
            pivot = column + int(np.argmax(abs(rows[column:, column])))
            if abs(rows[column, column]) < 1e-6 * abs(rows[pivot, column]):
                rows[[column, pivot]] = rows[[pivot, column]]
                operations.append(format_text(f"Swap rows {column + 1} and {pivot + 1}. "))
            for row in range(column + 1, self._size):
                if factor := rows[row, column] / rows[column, column]:
                    reduced = rows[row] - factor * rows[column]
                    rows[row] = np.where(abs(reduced) < 1e-14 * abs(rows[row]), 0, reduced)
                    operations.append(
                        format_text(
                            "From row {row} take {factor} times row {pivot}. "
                            if factor > 0
                            else "To row {row} add {factor} times row {pivot}. ",
                            row=str(row + 1),
                            factor=DisplayValue(abs(factor)).to_expr(self._style),
                            pivot=str(column + 1),
                        )
                    )
            if operations and self._style.detail != "brief":
                yield Paragraph(tuple(*operation for operation in operations))
                yield Equations((self._build_system_line(rows[:, :-1], rows[:, -1]),))
        lines: list[EquationLine] = []
        for row in reversed(range(self._size)):
            right_side, pivot_entry = Variable("b"), Variable("a")
            values = {right_side: DisplayValue(rows[row, -1])}
            values[pivot_entry] = DisplayValue(rows[row, row])
            terms = self._list_products(rows[row], range(row + 1, self._size), values)
            numerator = subtract(right_side, add(*terms)) if terms else right_side
            reason = "" if lines else "Solve the last row, and then work upwards."
            formula = Frac(numerator, pivot_entry)
            lines.append(
                self._build_line(self._symbols[row], formula, values, self._directions[row], reason)
            )
        yield Equations(tuple(lines))

    def _list_products(
        self, coefficients: FloatArray, columns: range, values: dict[Expr, DisplayValue]
    ) -> list[Expr]:
        """Return coefficient · unknown for each of `columns`, and add their numbers to `values`."""
        products = []
        for column in columns:
            values[coefficient := Variable(f"a{column}")] = DisplayValue(coefficients[column])
            values[self._symbols[column]] = self._directions[column]
            products.append(mul(coefficient, self._symbols[column]))
        return products

    def _iter_solution_lines(self, is_singular: bool) -> Iterator[EquationLine]:
        """Yield the solution without its working, and a check of one equation."""
        is_solvable = not is_singular or bool(self._system.damping) or self._system.is_solvable
        reason = "By Gaussian elimination."
        if is_singular:
            reason = _MANY_SOLUTIONS_TEXT if is_solvable else _NO_SOLUTION_TEXT
        solution = build_matrix(
            (self._size,), lambda index: self._directions[index[0]].to_expr(self._style)
        )
        yield EquationLine(DIRECTION, (solution,), (reason,))
        row = int(np.argmax(abs(self._gradient)))
        if is_solvable and self._size <= _MAX_CHECKED_SIZE and self._gradient[row]:
            values: dict[Expr, DisplayValue] = {}
            formula = add(*self._list_products(self._system.matrix[row], range(self._size), values))
            left = Variable(f"g{row + 1}", Role.GRADIENT, SymbolStyle("g", str(row + 1)))
            result = DisplayValue(float(self._gradient[row]), Role.GRADIENT)
            yield self._build_line(left, formula, values, result, f"A check of row {row + 1}.")
