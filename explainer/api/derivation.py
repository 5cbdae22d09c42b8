"""The API object for a derivation, with its formulas as standard SymPy expressions."""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import sympy

from explainer.api.renderable import Renderable
from explainer.data.loader import load_table
from explainer.data.table import Table
from explainer.document import Block, Document, Paragraph, Style
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.reports.derivation.derivation_json import build_derivation_dict
from explainer.reports.derivation.report import build_derivation_document
from explainer.reports.derivation.shapes import get_row_count_name
from explainer.reports.sections import DERIVATION_SECTIONS
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.differentiation import derivation
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.definition import Model
from explainer.symbolic.shapes import ROW_AXIS
from explainer.symbolic.sympy_conversion import SUM, to_sympy
from explainer.symbolic.sympy_matrices import MatrixConverter
lazy from explainer.pipeline.prepare import prepare_problem
lazy from explainer.pipeline.second_order import SecondOrderAnalysis
lazy from explainer.reports.likelihood import (
    build_distribution_blocks,
    build_initial_likelihood_section,
)
lazy from explainer.reports.second_order.report import (
    build_second_order_dict,
    build_second_order_sections,
    serialize_stationary_points,
)


def _build_likelihood_example(problem: Problem, table: Table | None, style: Style) -> list[Block]:
    """Return the likelihood of `table` at the start, in numbers and as a plot, if there is one."""
    if table is None or problem.likelihood is None or style.detail == "brief":
        return []
    try:
        prepared = prepare_problem(problem, table)
    except InputError as error:  # a derivation may have sizes that are only letters
        return [Paragraph((f"The likelihood cannot be worked in numbers. {error}",), "note")]
    return [
        *build_initial_likelihood_section(prepared, style),
        *build_distribution_blocks(prepared, prepared.initial_parameters, style),
    ]


class Derivation(Renderable):
    """The derivation of the cost and of each partial derivative.

    Formulas are expanded in terms of the parameters and the data. A column is an `IndexedBase`, a
    sum over the rows is a `Sum`, and every other scalar is a `Symbol`. An array is a matrix
    expression over `MatrixSymbol`s, and a vector has one column.
    """

    def __init__(
        self,
        problem: Problem,
        model: Model,
        model_derivation: derivation.Derivation,
        source_paths: Iterable[str] = (),
        table: Table | None = None,
        analysis: SecondOrderAnalysis | None = None,
    ) -> None:
        def build_document(style: Style) -> Document:
            def build_second_order() -> list[Block]:
                return build_second_order_sections(analysis, style) if analysis else []

            example = _build_likelihood_example(problem, table, style)
            return build_derivation_document(
                problem, model, model_derivation, style, example, build_second_order
            )

        def build_dict(_: Style) -> dict[str, Any]:
            second_order = build_second_order_dict(analysis) if analysis else {}
            return build_derivation_dict(model, model_derivation) | second_order

        super().__init__(
            build_document,
            build_dict,
            lambda script: script.generate_derivation_script(
                problem.title, model, model_derivation
            ),
            source_paths,
            DERIVATION_SECTIONS,
        )
        self._model, self._derivation, self._analysis = model, model_derivation, analysis

    @classmethod
    def from_problem(
        cls, problem: Problem, source_paths: Iterable[str] = (), order: int = 1
    ) -> Derivation:
        """Return the derivation of `problem` up to the derivatives of `order`, without training."""
        if order not in (1, 2):
            raise InputError(f"order must be 1 or 2, not {order!r}.")
        table = load_table(problem)
        model = build_model(problem, None if table is None else table.columns)
        analysis = SecondOrderAnalysis.from_model(problem, table, model) if order == 2 else None
        model_derivation = derivation.differentiate_model(model)
        return cls(problem, model, model_derivation, source_paths, table, analysis)

    @property
    def parameters(self) -> tuple[sympy.Symbol, ...]:
        """The parameter symbols, in order."""
        return tuple(self._to_sympy_symbol(variable) for variable in self._model.parameters)

    @property
    def model(self) -> dict[str, sympy.Expr]:
        """The prediction for row i, by target column name."""
        pairs = zip(self._model.targets.values(), self._model.predictions, strict=True)
        return {column: self._to_expanded_sympy(prediction) for column, prediction in pairs}

    @cached_property
    def cost(self) -> sympy.Expr:
        """The cost, in terms of the parameters and the data."""
        return self._to_expanded_sympy(self._model.cost)

    @cached_property
    def gradient(self) -> dict[str, sympy.Expr]:
        """The partial derivative of the cost, by parameter name."""
        return {
            variable.name: self._to_expanded_sympy(partial_derivative)
            for variable, partial_derivative in self._derivation.gradient.items()
        }

    @cached_property
    def hessian(self) -> sympy.Matrix | list[list[sympy.Expr]]:
        """The second derivatives, in the order of `parameters`. With arrays, a list of blocks.

        A block that is not a matrix is the change in a gradient for a small change `d_W` in `W`.
        """
        formulas = self._require_analysis().hessian.formulas
        rows = [[self._to_expanded_sympy(entry) for entry in row] for row in formulas]
        return rows if self._model.has_arrays else sympy.Matrix(rows)

    @property
    def convex(self) -> bool | None:
        """Whether the cost is convex, or None if that is undecided."""
        return self._require_analysis().is_convex

    @property
    def stationary_points(self) -> list[dict[str, Any]] | None:
        """An objective's stationary points as in JSON, or None if they could not be solved for."""
        return serialize_stationary_points(self._require_analysis())

    def _require_analysis(self) -> SecondOrderAnalysis:
        if self._analysis is None:
            raise InputError("This needs the second derivatives. Call derive with order=2.")
        return self._analysis

    @cached_property
    def _row_index(self) -> sympy.Symbol:
        used_names = {variable.name for variable in (*self._model.parameters, *self._model.inputs)}
        return (
            sympy.Dummy("i", integer=True) if "i" in used_names else sympy.Symbol("i", integer=True)
        )

    @cached_property
    def _expanded_definitions(self) -> dict[Variable, sympy.Expr]:
        model = self._model
        expansions = {
            variable: sympy.Float(value)
            for variable, value in model.fixed.items()
            if not variable.shape
        }
        definitions = model.definitions_and_means | self._derivation.definitions
        for variable, formula in definitions.items():
            if not isinstance(formula, FeatureVector | DesignMatrix):
                expansions[variable] = self._convert(formula, expansions)
        return expansions

    def _make_matrix_converter(
        self, convert_variable: Callable[[Variable], sympy.Expr]
    ) -> MatrixConverter:
        row_count = sympy.Symbol(get_row_count_name(self._model))
        return MatrixConverter(convert_variable, self._row_index, row_count)

    def _convert(self, formula: sympy.Expr, expansions: dict[Variable, sympy.Expr]) -> sympy.Expr:
        def convert_variable(variable: Variable) -> sympy.Expr:
            return expansions.get(variable, self._to_sympy_symbol(variable))

        if self._model.has_arrays:
            return self._make_matrix_converter(convert_variable).convert(formula)
        return to_sympy(formula, convert_variable)

    def _to_matrix_symbol(self, variable: Variable) -> sympy.Expr:
        """Return a `MatrixSymbol`, or for one row's vector the transpose of row i of one."""
        converter = self._make_matrix_converter(self._to_sympy_symbol)
        if not variable.is_per_row:
            return sympy.MatrixSymbol(variable.name, *converter.convert_shape(variable.shape))
        size = converter.convert_shape((ROW_AXIS, *variable.shape))
        matrix = sympy.MatrixSymbol(variable.name, *size)
        return matrix[self._row_index - 1 : self._row_index, :].T

    def _to_sympy_symbol(self, variable: Variable) -> sympy.Expr:
        if variable.shape:
            return self._to_matrix_symbol(variable)
        symbol = sympy.Symbol(variable.name)
        return sympy.IndexedBase(symbol)[self._row_index] if variable.is_per_row else symbol

    def _to_expanded_sympy(self, formula: sympy.Expr) -> sympy.Expr:
        expanded = self._convert(formula, self._expanded_definitions)
        if self._model.row_count_symbol is None or self._model.has_arrays:
            return expanded
        sum_limits = (self._row_index, 1, self._to_sympy_symbol(self._model.row_count_symbol))
        return expanded.replace(SUM, lambda term: sympy.Sum(term, sum_limits))

    def __repr__(self) -> str:
        return f"<Derivation by {', '.join(variable.name for variable in self._model.parameters)}>"
