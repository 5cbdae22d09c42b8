"""The shapes that a printout lists: of each array in a model, and of each line's value."""

from sympy import Expr

from explainer.document import Block, Paragraph, Role, Text, format_text, join_texts
from explainer.symbolic.arrays import MatrixProduct, get_shape
from explainer.symbolic.expressions import Variable, iter_nodes_of_type, remove_row_index
from explainer.symbolic.model.definition import Model
from explainer.symbolic.shapes import ROW_AXIS, Dimension, format_shape


def get_row_count_name(model: Model) -> str:
    """Return the name that stands for the number of rows in the shapes of `model`."""
    return "m" if model.row_count_symbol is None else model.row_count_symbol.name


def format_line_shape(formula: Expr, model: Model) -> str:
    """Return the shape to print beside `formula`, or "" if it is a scalar."""
    shape = get_shape(formula) if model.has_arrays else ()
    return format_shape(shape, get_row_count_name(model)) if shape else ""


def describe_product_shape(gradient: Expr, model: Model) -> Text:
    """Return the check that the first matrix product in `gradient` has its shape, or ()."""
    product = next(iter_nodes_of_type([gradient], MatrixProduct), None)
    if product is None or not get_shape(product) or get_shape(product) != get_shape(gradient):
        return ()
    return format_text(
        "Check: {factors} gives {shape}, the parameter's shape.",
        factors="".join(f"({format_line_shape(factor, model)})" for factor in product.args),
        shape=format_line_shape(product, model),
    )


def list_shaped_variables(model: Model) -> list[Variable]:
    """Return the arrays of `model` and all its parameters, with the data first."""
    variables = [*model.inputs, *model.targets, *model.fixed, *model.parameters, *model.definitions]
    variables.sort(key=lambda variable: variable.role != Role.INPUT)
    parameters = set(model.parameters)
    return [variable for variable in variables if variable.shape or variable in parameters]


def build_shape_blocks(model: Model) -> list[Block]:
    """Return the paragraph that lists the shapes of `model`, or no blocks if it has no arrays."""
    if not model.has_arrays:
        return []
    entries = [
        format_text(
            "{variable}:\N{NO-BREAK SPACE}{shape}",
            variable=remove_row_index(variable),
            shape=format_shape(variable.shape, get_row_count_name(model)),
        )
        for variable in list_shaped_variables(model)
    ]
    return [Paragraph(format_text("Shapes: {}.", join_texts(entries, ", ")))]


def serialize_shapes(model: Model) -> dict[str, list[Dimension]]:
    """Return the shape of each parameter for JSON. A symbolic size is its name."""
    return {
        parameter.name: [
            get_row_count_name(model) if size == ROW_AXIS else size for size in parameter.shape
        ]
        for parameter in model.parameters
    }
