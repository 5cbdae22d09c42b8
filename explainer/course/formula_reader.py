"""Parsing of a lesson's formulas for display, with the roles and shapes of the page's problem."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from sympy import Expr

from explainer.course.display_notation import ROW_COUNT, ROW_INDEX, Placeholders, has_matrix_literal
from explainer.document import Role
from explainer.names import normalize_name
from explainer.printing.inline import format_inline
from explainer.symbolic.expressions import (
    PI,
    IndexSum,
    NumberLiteral,
    RowSum,
    SymbolStyle,
    Variable,
    find_variables,
    mul,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.shape_inference import resolve_for_display
from explainer.symbolic.model.symbol_table import SymbolTable
from explainer.symbolic.parsing.array_notation import has_array_syntax
from explainer.symbolic.parsing.identifiers import split_array_product
from explainer.symbolic.parsing.parser import FormulaParser, parse_single_formula
from explainer.symbolic.precedence import get_display_shape

_FUNCTION_SIGNATURE = re.compile(
    r"\s*(?!(?:max|min|diff|dot|norm)\b)(\w+)\((\s*\w+\s*(?:,\s*\w+\s*)+)\)\s*"
)
_ROLES = {"J": Role.COST, "alpha": Role.RATE, "yhat": Role.PREDICTION, "error": Role.ERROR}
# The parser's built-in e would rewrite 1/(1 + e^(-z)) to σ(z), even in the definition of σ.
CONSTANTS = {"e": Variable("euler", style=SymbolStyle("e")), "pi": PI}
_SCALAR_NAMES = ("J", "L", "m", "n", "alpha", "lambda", "euler", "pi")


@dataclass
class FormulaReader:
    """Parses the sides of one line. Variables keep their source names."""

    symbol_table: SymbolTable | None
    placeholders: Placeholders
    has_array_model: bool
    _has_arrays: bool = False
    _per_row_variables: dict[Variable, Variable] = field(default_factory=dict)
    _placeholder_nodes: dict[str, Expr] = field(default_factory=dict)

    def parse_sides(self, texts: Sequence[str]) -> list[Expr | None]:
        """Return the expression of each of `texts`, or None for an empty one."""
        self._has_arrays = (
            self.has_array_model
            or any(map(get_display_shape, self.placeholders.expressions))
            or any(self._has_array_notation(text) for text in texts if text.strip())
        )
        sides = [self._parse_formula(text) if text.strip() else None for text in texts]
        formulas = [side for side in sides if side is not None and not isinstance(side, Variable)]
        if not (self._has_arrays and formulas):
            return sides
        # A name that stands alone has the shape of the formula that it equals.
        shape = get_display_shape(formulas[0])
        return [
            side.with_shape(shape)
            if isinstance(side, Variable) and not self._find(side.name)
            else side
            for side in sides
        ]

    def _find(self, word: str) -> Variable | None:
        return self.symbol_table.find(word) if self.symbol_table else None

    def _has_array_notation(self, text: str) -> bool:
        if has_matrix_literal(text):
            return True
        # Indices and operators such as prod_k are not in the lexer's language.
        return has_array_syntax(re.sub(r"\[[\w, ]+\]|\b(?:prod|sum)_\w+", " ", text), self._find)

    def _parse_formula(self, text: str) -> Expr:
        if call := _FUNCTION_SIGNATURE.fullmatch(text):
            name, *arguments = (
                format_inline(self._parse_formula(identifier))
                for identifier in (call[1], *call[2].split(","))
            )
            symbol_style = SymbolStyle(f"{name}({', '.join(arguments)})")
            return Variable(call[1], _ROLES.get(call[1], Role.PLAIN), symbol_style)
        text = self.placeholders.replace_notation(text, self._parse_formula, self._has_arrays)
        parser = FormulaParser(
            text, self._resolve_name, ROW_COUNT, allows_diff=True, allows_arrays=self._has_arrays
        )
        if self._has_arrays:  # only the problem's names may hide notation such as ^T and det
            parser.is_implicit = lambda variable: not self._find(variable.name)
        formula = parse_single_formula(parser)
        if self._has_arrays:
            scalars = [
                variable for variable in find_variables(formula) if self._is_scalar(variable)
            ]
            formula = resolve_for_display(formula, scalars)
        formula = rewrite_nodes(
            formula,
            lambda node: (
                self._placeholder_nodes.get(node.name) if isinstance(node, Variable) else None
            ),
        )
        return rewrite_nodes(formula, self._add_row_indices)

    def _is_scalar(self, variable: Variable) -> bool:
        is_known = variable.name in self._placeholder_nodes or (
            self.has_array_model and self._find(variable.name)
        )
        return not variable.shape and bool(is_known or variable.name in _SCALAR_NAMES)

    def _add_row_indices(self, node: Expr) -> Expr | None:
        if isinstance(node, RowSum) or (isinstance(node, IndexSum) and node.args[1] is ROW_INDEX):
            return substitute_nodes(node, self._per_row_variables)
        return None

    def _resolve_name(self, identifier: str) -> Expr:
        if (expr := self.placeholders.find(identifier)) is not None:
            if isinstance(expr, NumberLiteral):
                return expr
            # The parser and shape inference do not know display nodes.
            self._placeholder_nodes[identifier] = expr
            return Variable(identifier, style=SymbolStyle("a"), shape=get_display_shape(expr))
        name = normalize_name(identifier)
        if model_variable := self._find(identifier):
            role, shape = model_variable.role, model_variable.shape
            variable = Variable(name, role).with_shape(shape)
            self._per_row_variables[variable] = Variable(
                name, role, variable.style, model_variable.is_per_row, shape
            )
            return variable
        if self._has_arrays and (factors := split_array_product(identifier)):
            return mul(*map(self._resolve_name, factors))
        return CONSTANTS.get(name) or Variable(name, _ROLES.get(name, Role.PLAIN))
