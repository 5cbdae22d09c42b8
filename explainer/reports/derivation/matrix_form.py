"""The gradient of a linear model, restated as one matrix product."""

from sympy import Expr, Mul

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Role,
    format_text,
    join_texts,
)
from explainer.symbolic.differentiation.scalar_gradient import ParameterGroup
from explainer.symbolic.expressions import (
    Diff,
    MatrixTranspose,
    RowSum,
    SymbolStyle,
    Variable,
    find_variables,
    mul,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.structure import find_linear_form
from explainer.symbolic.str_printer import to_source


def build_matrix_form_blocks(model: Model, group: ParameterGroup) -> list[Block]:
    """Return the gradient of `group` as a matrix product, or no blocks if it has no such form."""

    def to_vector(variable: Variable) -> Variable:
        return Variable(
            variable.name, variable.role, variable.style._replace(subscript="", is_bold=True)
        )

    design_matrix = Variable("X", Role.INPUT, SymbolStyle("X", is_bold=True))

    def to_matrix_product(expr: Expr) -> Expr | None:
        if isinstance(expr, RowSum) and isinstance(term := expr.args[0], Mul):
            other_factors = [factor for factor in term.args if factor != group.input]
            if len(other_factors) == len(term.args) - 1 == 1:
                return mul(MatrixTranspose(design_matrix), *other_factors)
        return None

    form, formula = find_linear_form(model), rewrite_nodes(group.partial.result, to_matrix_product)
    other_parameters = set(model.parameters) - set(group.members)
    if (
        form is None
        or group.input in find_variables(formula)
        or other_parameters - {model.intercept}
    ):
        return []
    vectors = {
        variable: to_vector(variable)
        for variable in (*find_variables(formula), form.variable)
        if variable.is_per_row
    }
    parameter_vector = vectors[group.parameter] = to_vector(group.parameter)
    if other_parameters:
        template = (
            "Stack the rows of inputs into a matrix {matrix}, with a column of ones for "
            "{intercept}, and the parameters into a column {vector}. "
            "Then the whole gradient comes from one product."
        )
    else:
        template = (
            "Stack the rows of inputs into a matrix {matrix}, and the parameters into a column "
            "{vector}. Then the whole gradient comes from one product."
        )
    introduction = format_text(
        template, matrix=design_matrix, intercept=tuple(other_parameters), vector=parameter_vector
    )
    sentences = [
        format_text(
            "Each entry is one column of {} times the bracket, added over the rows.", design_matrix
        )
    ]
    if other_parameters and model.penalty:
        sentences.append(
            format_text(
                "In the penalty's terms, {} counts as 0."
                if len(model.penalties) > 1
                else "In the last term, {} counts as 0.",
                *other_parameters,
            )
        )
    lines = [
        EquationLine(
            Diff(COST, parameter_vector),
            (substitute_nodes(formula, vectors),),
            join_texts(sentences),
        )
    ]
    if to_source(form.offset) == "0":
        lines.insert(
            0,
            EquationLine(
                vectors[form.variable],
                (mul(design_matrix, parameter_vector),),
                format_text("Every row at once."),
            ),
        )
    return [
        Heading(format_text("The whole gradient at once"), 2),
        Paragraph(introduction),
        Equations(tuple(lines)),
    ]
