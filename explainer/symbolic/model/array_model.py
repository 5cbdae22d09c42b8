"""Gives the variables of a model with arrays their shapes, and its target its classes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from sympy import Add, Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.problem.value_parsers import UNNAMED, split_shape
from explainer.symbolic.arrays import (
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    is_array_call,
    make_array_call,
    make_ones,
)
from explainer.symbolic.expressions import (
    Neg,
    Variable,
    depends_on_row,
    find_variables,
    iter_nodes_of_type,
)
from explainer.symbolic.functions import Call, make_call
from explainer.symbolic.model.array_limits import (
    check_parameter_count,
    count_entries,
    describe_size_excess,
)
from explainer.symbolic.model.builder import MODEL_ROW_COUNT, ModelBuilder
from explainer.symbolic.model.columns import ColumnResolver, has_fractions, list_classes
from explainer.symbolic.model.identity_matrix import check_identity_sizes
from explainer.symbolic.model.row_sums import RowSumResolver
from explainer.symbolic.model.shape_guessing import Usage, has_matrix_name
from explainer.symbolic.model.shape_inference import find_array_usages, search_shapes
from explainer.symbolic.model.shape_resolver import ShapedExpr
from explainer.symbolic.model.size_table import is_symbolic_size
from explainer.symbolic.model.symbol_table import SymbolTable
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Shape

_ONE_CONVENTION_MESSAGE = (
    "The design matrix X stands for all the rows, but {name} stands for one row. Mind capital "
    "letters, and use one of the two: X w + b, or w^T x + b."
)
_MIXED_ROWS_MESSAGE = (
    "{operand} mixes the rows of the data. A model predicts each row from that row alone: "
    "write X W + b, or W x + b."
)
_UNCLASSIFIED_MESSAGE = (
    "The prediction {prediction} must be one number for each row, since {column} is not a column "
    "of classes. For a dot product, write w^T x; for classes, end the model with softmax."
)
_CLASS_COUNT_MESSAGE = (
    "The prediction {prediction} must have one entry for each of the {count} classes of {column}. "
    "Check the last layer, as in softmax(W x + b). For a dot product, write w^T x."
)
_RECONSTRUCTION_MESSAGE = (
    "The cost compares the prediction with the features {features}, but a model with data predicts "
    "the column {column}. For an autoencoder, give X in fixed, and write an objective: "
    "norm(tanh(X W) V - X)^2."
)


@dataclass
class _ModelResolver:
    """Infers the shapes of everything in `builder`, and of `loss`."""

    builder: ModelBuilder
    problem: Problem
    columns: ColumnResolver | None
    loss: Expr
    row_count_symbol: Variable | None
    declared_shapes: dict[Variable, Shape] = field(default_factory=dict)  # from the key `shapes`
    definitions: dict[Variable, Expr] = field(default_factory=dict)
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        builder = self.builder
        aliases = [*zip(builder.targets.values(), builder.predictions, strict=True)]
        aliases += [("y", prediction) for prediction in builder.predictions[:1]]
        variables = [*builder.definitions, *builder.parameters, *builder.inputs]
        symbol_table = SymbolTable(variables, aliases)
        for name, shape in (self.problem.shapes or {}).items():
            if (variable := symbol_table.find(name)) is None:
                advice = symbol_table.index.format_advice(name, "names")
                raise InputError(f"shapes names {name}, which is not in the formula. {advice}")
            self.declared_shapes[variable] = split_shape(shape)
        formulas = [*builder.definitions.values(), self.loss]
        self.usages = find_array_usages(formulas)
        self.value_shapes = self._collect_value_shapes()
        self.design_matrix = next(
            (
                variable
                for variable in variables
                if variable.name == "X" and variable.role is Role.INPUT
                if self.columns is None or variable in builder.definitions
            ),
            None,
        )

    def _collect_value_shapes(self) -> dict[Variable, Shape]:
        """Return the shapes of the values in `start` and `fixed`, by parameter."""
        start = self.problem.start if isinstance(self.problem.start, dict) else {}
        symbol_table, shapes = SymbolTable(self.builder.parameters), {}
        score_terms = _find_score_terms(self.builder.definitions)
        for name, value in (start | (self.problem.fixed or {})).items():
            if name.startswith(UNNAMED) or (variable := symbol_table.find(name)) is None:
                continue
            if shape := np.shape(value):
                shapes[variable] = shape
            elif variable in self.declared_shapes:
                continue  # the number fills the array
            elif name in (self.problem.fixed or ()):
                shapes[variable] = ()
            elif variable in score_terms:
                continue  # a scalar would cancel in softmax, so the number fills a vector
            elif variable not in self.usages and not has_matrix_name(variable):
                self.usages[variable] = Usage.SCALAR
        return shapes

    def make_resolver(self, choices: Mapping[Variable, int]) -> RowSumResolver:
        """Return a resolver that knows the shapes that the options and the data give."""
        builder = self.builder
        scalars = [MODEL_ROW_COUNT, *filter(None, [self.row_count_symbol]), *builder.scalars]
        scalars += builder.inputs if self.columns else ()
        resolver = RowSumResolver(
            dict.fromkeys(scalars, ()) | self.value_shapes,
            spans=builder.spans,
            choices=choices,
            usages=self.usages,
            has_rows=self.problem.objective is None,
        )
        for variable in builder.inputs if resolver.has_rows and not self.columns else ():
            if variable is self.design_matrix or variable.name == "x":
                rows = (ROW_AXIS,) if variable is self.design_matrix else ()
                resolver.shapes[variable] = rows + resolver.sizes.make_unknown()
        return resolver

    def resolve_all(self, resolver: RowSumResolver) -> Expr:
        """Resolve the definitions into `self.definitions`, and return the resolved loss."""
        for variable, shape in self.declared_shapes.items():
            if variable not in self.builder.definitions:
                self._check_declared_shape(resolver, variable, resolver.shapes.get(variable, shape))
                resolver.shapes.setdefault(variable, shape)
        resolver.row_count_symbol, self.classes = None, ()
        check_size = resolver.check_node

        def check_definition_node(operand: ShapedExpr) -> None:
            check_size(operand)
            self._check_rows_independent(resolver, operand)

        resolver.check_node = check_definition_node
        for variable, formula in self.builder.definitions.items():
            self._resolve_definition(resolver, variable, formula)
        resolver.check_node, resolver.row_count_symbol = check_size, self.row_count_symbol
        loss = resolver.resolve(self.loss, Usage.SCALAR)
        if loss.shape:
            reason = (
                "The function to minimise must be one number, not "
                f"{resolver.describe_operand(loss)}. Put it inside sum(...), or take norm(...)^2."
            )
            raise resolver.make_error(reason, loss.span)
        for parameter in self.builder.parameters:
            if ROW_AXIS in resolver.sizes.find_shape(resolver.shapes.get(parameter, ())):
                raise InputError(
                    f"{parameter.name} would have an entry for each row of the data. X has a row "
                    "for each data row, so it comes first in a product: X W + b."
                )
        return loss.expr

    def _check_rows_independent(self, resolver: RowSumResolver, operand: ShapedExpr) -> None:
        """Raise InputError if `operand` reads X, and has no leading axis over the rows."""
        if self.design_matrix is None or not operand.expr.args:
            return
        shape = resolver.sizes.find_shape(operand.shape)
        reads_rows = any(variable.has_row_axis for variable in find_variables(operand.expr))
        if reads_rows and (shape[:1] != (ROW_AXIS,) or ROW_AXIS in shape[1:]):
            reason = _MIXED_ROWS_MESSAGE.format(operand=resolver.describe_operand(operand))
            raise resolver.make_error(reason, operand.span)

    def _check_declared_shape(
        self, resolver: RowSumResolver, variable: Variable, shape: Shape
    ) -> None:
        if (declared_shape := self.declared_shapes.get(variable)) is None:
            return
        actual_shape = shape
        if resolver.sizes.find_shape(shape[:1]) == (ROW_AXIS,):  # its row count may be left out
            declared_shape = declared_shape[len(declared_shape) == len(shape) :]
            actual_shape = shape[1:]
        if not resolver.sizes.unify_shapes(declared_shape, actual_shape):
            raise InputError(
                f"shapes gives {variable.name} the shape "
                f"{resolver.describe_shape(self.declared_shapes[variable])}, but its value has the "
                f"shape {resolver.describe_shape(shape)}. Change one of the two."
            )

    def _resolve_definition(
        self, resolver: RowSumResolver, variable: Variable, formula: Expr
    ) -> None:
        is_prediction = variable in self.builder.predictions
        value = resolver.resolve(formula, Usage.LIKELY_SCALAR if is_prediction else Usage.ANY)
        if UNIT_AXIS in value.shape:
            reason = (
                f"{resolver.describe_operand(value)} is a transposed vector, but a name must stand "
                "for a column. Write W^T x in place of x^T W, and w*x if x is a single column."
            )
            raise resolver.make_error(reason, value.span)
        self._check_declared_shape(resolver, variable, value.shape)
        if is_prediction:
            target = list(self.builder.targets)[self.builder.predictions.index(variable)]
            value = self._fit_to_target(resolver, value, self.builder.targets[target])
            resolver.shapes[target] = value.shape
        resolver.shapes[variable], self.definitions[variable] = value.shape, value.expr

    def _fit_to_target(
        self, resolver: RowSumResolver, value: ShapedExpr, column: str
    ) -> ShapedExpr:
        """Return the prediction `value`, as a scalar for each row or with an entry per class."""
        shape = resolver.sizes.find_shape(value.shape)
        rows = () if self.design_matrix is None else (ROW_AXIS,)
        row_shape = shape[len(rows) :]
        has_data = self.columns is not None and self.columns.row_count > 0
        is_text = has_data and self.columns is not None and self.columns.is_multiclass(column)
        is_softmax = is_array_call(value.expr, "softmax")

        def make_error(template: str, count: int = 0) -> InputError:
            prediction = resolver.describe_operand(value)
            reason = template.format(prediction=prediction, column=column, count=count)
            return resolver.make_error(reason, value.span)

        if len(row_shape) > 1 or shape[: len(rows)] != rows:
            raise make_error(
                "The prediction {prediction} must be a number or a vector for each row."
            )
        if not is_text and not row_shape:
            return value
        if not is_text and not is_softmax and row_shape == (1,):
            return ShapedExpr(_remove_unit_size(value.expr, bool(rows)), rows, value.span)
        if self.columns is None or not has_data:
            return value
        has_declared_matrix = self.declared_shapes or any(
            len(value_shape) == 2 for value_shape in self.value_shapes.values()
        )
        has_matrix = any(len(resolver.shapes.get(p, ())) == 2 for p in self.builder.parameters)
        is_sized = has_declared_matrix and has_matrix and not any(map(is_symbolic_size, row_shape))
        is_sized = is_sized and not has_fractions(self.columns.by_name[column])
        if not (is_text or is_softmax or is_sized) or len(self.builder.targets) > 1:
            raise make_error(_UNCLASSIFIED_MESSAGE)
        self.classes = tuple(list_classes(self.columns.by_name[column]))
        if not resolver.sizes.unify_shapes(row_shape, (len(self.classes),)):
            raise make_error(_CLASS_COUNT_MESSAGE, len(self.classes))
        return value

    def name_sizes(self, resolver: RowSumResolver) -> None:
        """Give each unknown size a letter: n for the features, K for the classes."""
        used_names = {variable.name for variable in resolver.shapes}
        variables = [*self.builder.parameters, *resolver.shapes]
        shapes = [shape for variable in variables if (shape := resolver.shapes.get(variable))]
        if resolver.has_rows:
            for candidates, letter in ((self.builder.inputs, "n"), (self.builder.predictions, "K")):
                last_sizes = [*resolver.shapes.get(variable, ())[-1:] for variable in candidates]
                resolver.sizes.name_unknowns(last_sizes[:1], f"{letter}d", used_names)
        elif shapes:
            resolver.sizes.name_unknowns(max(shapes, key=len)[-1:], "nd", used_names)
        letters = "dpqrs" if resolver.has_rows else "mkpqrs"
        resolver.sizes.name_unknowns((*shape for shape in shapes), letters, used_names)

    def check_no_reconstruction(self) -> None:
        """Raise InputError if the cost subtracts x or X from the prediction of a column."""
        builder = self.builder
        for total in iter_nodes_of_type([self.loss], Add):
            terms = [term.args[0] if isinstance(term, Neg) else term for term in total.args]
            for term in terms if any(term in builder.predictions for term in terms) else ():
                if isinstance(builder.definitions.get(term), DesignMatrix | FeatureVector):
                    column = next(iter(builder.targets.values()))
                    message = _RECONSTRUCTION_MESSAGE.format(features=term.name, column=column)
                    raise InputError(message)

    def check_one_convention(self) -> None:
        """Raise InputError if formulas that use X also read one row's value."""
        if self.design_matrix is None:
            return
        formulas = [
            formula
            for formula in (*self.builder.definitions.values(), self.loss)
            if not isinstance(formula, DesignMatrix | FeatureVector)
        ]
        for variable in iter_nodes_of_type(formulas, Variable):
            if variable.role is Role.INPUT and variable is not self.design_matrix:
                raise InputError(_ONE_CONVENTION_MESSAGE.format(name=variable.name))


def _find_score_terms(definitions: Mapping[Variable, Expr]) -> set[Expr]:
    """Return the terms of each sum that a definition passes to softmax."""
    scores = [
        definitions.get(formula.operand, formula.operand)
        for formula in definitions.values()
        if is_array_call(formula, "softmax")
    ]
    return {*total.args for total in scores if isinstance(total, Add)}


def _remove_unit_size(expr: Expr, has_row_axis: bool) -> Expr:
    """Return the only entry of each row of `expr`, taken inside its activation function."""
    if isinstance(expr, Call) and len(expr.operands) == 1:
        return make_call(expr.function, _remove_unit_size(expr.operands[0], has_row_axis))
    return MatrixProduct(expr, make_ones(1)) if has_row_axis else make_array_call("sum", expr)


def resolve_model_shapes(
    builder: ModelBuilder,
    problem: Problem,
    columns: ColumnResolver | None,
    loss: Expr,
    row_count_symbol: Variable | None,
) -> Expr:
    """Give the variables and formulas of `builder` their shapes, and return `loss` with its own."""
    model = _ModelResolver(builder, problem, columns, loss, row_count_symbol)
    model.check_one_convention()
    model.check_no_reconstruction()
    resolver = search_shapes(model.make_resolver, model.resolve_all)
    model.name_sizes(resolver)
    replacements = {
        variable: _make_shaped_variable(variable, resolver.sizes.find_shape(shape))
        for variable, shape in resolver.shapes.items()
    }
    resolver.replacements = replacements
    resolver.check_node = _make_size_check(resolver, columns.row_count if columns else 0)
    loss = model.resolve_all(resolver)
    check_identity_sizes([*model.definitions.values(), loss])
    builder.definitions = model.definitions
    builder.replace_variables(replacements)
    builder.classes = model.classes
    check_parameter_count(sum(count_entries(parameter.shape) for parameter in builder.parameters))
    products = iter_nodes_of_type(builder.definitions.values(), MatrixProduct)
    if model.design_matrix and all(isinstance(product.args[-1], Ones) for product in products):
        raise InputError(
            "There is no column X. Mind capital letters: the features are x, or x1, x2, … For the "
            "design matrix, write X w. If X is a parameter, list it in --parameters."
        )
    return loss


def _make_shaped_variable(variable: Variable, shape: Shape) -> Variable:
    is_per_row = variable.is_per_row and ROW_AXIS not in shape
    return Variable(variable.name, variable.role, variable.style, is_per_row).with_shape(shape)


def _make_size_check(resolver: RowSumResolver, row_count: int) -> Callable[[ShapedExpr], None]:
    def check_size(operand: ShapedExpr) -> None:
        if shape := resolver.sizes.find_shape(operand.shape):
            excess = describe_size_excess(shape, row_count, depends_on_row(operand.expr))
            if excess:
                reason = excess.format(array=resolver.describe_operand(operand))
                raise resolver.make_error(reason, operand.span)

    return check_size
