"""The worksheet parts that ask for shapes, and for which products exist."""

from collections.abc import Iterator, Mapping
from itertools import permutations, product
from random import Random

from sympy import Expr

from explainer.document import (
    AnswerSpace,
    BulletList,
    Paragraph,
    Role,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
)
from explainer.printing.inline import format_equation
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.arrays import MatrixProduct, get_shape
from explainer.symbolic.expressions import Blank, Diff, MatrixTranspose, Variable, find_variables
from explainer.symbolic.functions import Call
from explainer.symbolic.model.definition import COST
from explainer.symbolic.shapes import format_shape
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.exercise import ChoiceField
from explainer.tutor.mistakes.array_edits import find_shape
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.answer_fields import make_choice_field, make_number_field
from explainer.tutor.worksheets.variant import Part, QuizContent
lazy from explainer.prepared_problem import PreparedProblem

_PRODUCT_COUNTS = {True: 4, False: 2}  # by whether the product exists
_NO_PRODUCT = "none"


def _list_arrays(prepared: PreparedProblem) -> list[Variable]:
    model = prepared.model
    variables = (*model.fixed, *model.definitions, *model.targets, *model.parameters)
    return [variable for variable in variables if variable.shape]


def _list_given_arrays(prepared: PreparedProblem) -> list[Variable]:
    """Return the data and the hidden layers, and one more array for each size that they lack."""
    model, arrays = prepared.model, _list_arrays(prepared)
    given = [
        variable
        for variable in arrays
        if variable.role in (Role.INPUT, Role.TARGET)
        or variable in model.fixed
        or (isinstance(model.definitions.get(variable), Call) and variable not in model.predictions)
    ]
    for variable in arrays:
        if not {*other.shape for other in given}.issuperset(variable.shape):
            given.append(variable)
    return given


def _format_shape(prepared: PreparedProblem, formula: Expr) -> str:
    shape = find_shape(formula)
    return _NO_PRODUCT if shape is None else format_shape(shape, str(len(prepared.train or ())))


def format_given_shapes(prepared: PreparedProblem) -> Text:
    """Return the sentence that states the shapes from which all the others follow."""
    clauses = [
        format_text(
            "{array} has {shape} entries" if len(variable.shape) == 1 else "{array} is {shape}",
            array=strip_row_index(variable),
            shape=_format_shape(prepared, variable),
        )
        for variable in _list_given_arrays(prepared)
    ]
    return format_text("Here {}.", format_inline_list(clauses))


def _build_shape_part(
    prepared: PreparedProblem, prompt: Text, reasons: Mapping[Expr, Text], json_key: str
) -> Part:
    """Return the part that asks for the shape of each key of `reasons`."""
    shapes = {formula: _format_shape(prepared, formula) for formula in reasons}
    header = ((), *((strip_row_index(formula),) for formula in shapes))
    solution_rows = (
        format_text("{}: {}. {}", strip_row_index(formula), shape, reasons[formula])
        for formula, shape in shapes.items()
    )

    def iter_fields() -> Iterator[ChoiceField]:
        """Yield choices among the shapes in this part, those of the arrays, and the transposes."""
        known = {*shapes.values(), *(_format_shape(prepared, x) for x in _list_arrays(prepared))}
        choices = sorted(known | {"×".join(reversed(shape.split("×"))) for shape in known})
        for formula, shape in shapes.items():
            yield make_choice_field(strip_row_index(formula), shape, choices)

    return Part(
        prompt,
        (TableBlock(header, (TableRow(("shape", *[Blank()] * len(shapes))),)),),
        (BulletList(tuple(solution_rows)),),
        answers=(((json_key,), ", ".join(shapes.values())),),
        json_fields={json_key: {to_source(formula): shape for formula, shape in shapes.items()}},
        quiz=QuizContent(iter_fields, replaces_table=True),
    )


def _explain_product(prepared: PreparedProblem, formula: Expr) -> Text:
    factor_shapes = "".join(
        f"({_format_shape(prepared, factor)}{'×1' * (len(get_shape(factor)) == 1)})"
        for factor in formula.args
    )
    if find_shape(formula) is None:
        return format_text("In {}, the inner sizes differ.", factor_shapes)
    return format_text("In {}, the inner sizes match and the outer ones remain.", factor_shapes)


def _explain_array(prepared: PreparedProblem, variable: Variable) -> Text:
    """Return the equation that fixes the shape of `variable`."""
    model = prepared.model
    formulas = {**model.definitions, COST: model.cost}
    owner = next(
        owner
        for owner, formula in formulas.items()
        if owner == variable or variable in find_variables(formula)
    )
    equation = format_equation(strip_row_index(owner), strip_row_index(formulas[owner]))
    return format_text("The shapes must match in {}.", equation)


def _sample_products(prepared: PreparedProblem, rng: Random) -> list[Expr]:
    """Return random products of two arrays, some of which do not exist."""
    products = [
        MatrixProduct(*factors)
        for pair in permutations(_list_arrays(prepared), 2)
        for factors in product(*((array, MatrixTranspose(array)) for array in pair))
        if any(len(array.shape) == 2 for array in pair) or pair[0].shape == pair[1].shape
        if not all(isinstance(factor, MatrixTranspose) for factor in factors)
    ]
    rng.shuffle(products)
    selected = [
        *[item for item in products if (find_shape(item) is not None) == exists][:count]
        for exists, count in _PRODUCT_COUNTS.items()
    ]
    return rng.sample(selected, len(selected))


def iter_shape_parts(prepared: PreparedProblem, rng: Random) -> Iterator[Part]:
    """Yield the parts on the shapes of the arrays, the gradients and some products."""
    model, given = prepared.model, _list_given_arrays(prepared)
    if asked := [variable for variable in _list_arrays(prepared) if variable not in given]:
        prompt = format_text("Give each shape: rows × columns for a matrix, a size for a vector.")
        reasons = {variable: _explain_array(prepared, variable) for variable in asked}
        yield _build_shape_part(prepared, prompt, reasons, "shapes")
    reasons = {
        Diff(COST, parameter): format_text(
            "It has one partial derivative for each entry of {}.", parameter
        )
        for parameter in model.parameters
    }
    yield _build_shape_part(
        prepared, format_text("Give the shape of each gradient."), reasons, "gradients"
    )
    if products := _sample_products(prepared, rng):
        prompt = format_text(
            "Give the shape of each matrix product, or write “{}” if it does not exist. A vector "
            "is a column.",
            _NO_PRODUCT,
        )
        reasons = {formula: _explain_product(prepared, formula) for formula in products}
        yield _build_shape_part(prepared, prompt, reasons, "products")
    sizes = ["·".join(map(str, shape)) or "1" for shape in model.layout.shapes.values()]
    yield Part(
        format_text("How many numbers does training adjust?"),
        (AnswerSpace(2), step_parts.build_answer_boxes(["count"])),
        (Paragraph((f"{' + '.join(sizes)} = {model.layout.size}",)),),
        answers=((("count",), str(model.layout.size)),),
        json_fields={"parameter_count": model.layout.size},
        quiz=QuizContent(lambda: [make_number_field("count", model.layout.size)]),
    )
