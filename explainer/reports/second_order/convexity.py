"""The section that proves a cost convex, shows that it is not, or leaves that undecided."""

from collections.abc import Iterator

from sympy import Expr, Pow

from explainer.document import (
    Block,
    BulletList,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.numeric.nonconvexity import Counterexample
from explainer.pipeline.second_order import EigenvalueProof, SecondOrderAnalysis
from explainer.printing.matrices import select_visible_indices
from explainer.printing.number_format import compute_distinguishing_digits, make_number
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.formatting import format_cell
from explainer.reports.second_order.formatting import format_numbers, format_values
from explainer.reports.second_order.hessian import HESSIAN
from explainer.symbolic import convexity
from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    get_shape,
    is_array_call,
    make_array_call,
)
from explainer.symbolic.composition_rules import AFFINE, CONVEX, UNKNOWN, Convexity
from explainer.symbolic.differentiation.index_notation import make_entry
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    MatrixTranspose,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    iter_nodes_of_type,
    mul,
    power,
    remove_row_index,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.intervals import UNIT_INTERVAL
from explainer.symbolic.matrix_algebra import multiply_matrices
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import COST, Model

_MAX_LISTED_COUNT = 7


def build_convexity_blocks(analysis: SecondOrderAnalysis, style: Style) -> list[Block]:
    """Return the definition of convexity, the evidence and the verdict."""
    introduction = (
        "A cost is convex if the chord between any two points of its graph never passes below the "
        "graph. Then every local minimum is a global minimum."
    )
    blocks: list[Block] = [Paragraph((introduction,))]
    if analysis.counterexample:
        return [*blocks, *_iter_counterexample_blocks(analysis.counterexample, style)]
    if analysis.proof is None:
        verdict = (
            "Undecided: no proof was found that the cost is convex, and no chord that passes "
            "below it."
            if analysis.prepared or analysis.hessian.model.targets
            else "Undecided: that can depend on the constants. Give their values with --fixed."
        )
        return [*blocks, Paragraph((verdict,), "note")]
    verdict = "So {cost} is convex, wherever it is defined." if _has_domain(analysis) else ""
    if analysis.assumed_target_bounds == UNIT_INTERVAL:
        verdict = "So {cost} is convex, for any targets from 0 to 1."
    elif analysis.assumed_target_bounds:
        verdict = "So {cost} is convex, for any targets of 0 or more."
    text = format_text(verdict or "So {cost} is convex.", cost=COST)
    return [*blocks, *_iter_proof_blocks(analysis, style), Paragraph(text, "good")]


def _has_domain(analysis: SecondOrderAnalysis) -> bool:
    model = analysis.hessian.model
    calls = iter_nodes_of_type([model.loss, *model.definitions.values()], Call | Pow)
    return not isinstance(analysis.proof, convexity.RowCurvatureProof) and any(
        is_call(call, "log", "sqrt") or (call.is_Pow and call.exp != TWO) for call in calls
    )


def _make_symbol(model: Model, names: str, is_bold: bool, is_per_row: bool = False) -> Variable:
    """Return a variable with the first of the letters `names` that `model` does not use."""
    name = choose_unused_name(list(names), {variable.name for variable in model.variables})
    return Variable(name, Role.PLAIN, SymbolStyle(name, is_bold=is_bold), is_per_row)


def _iter_proof_blocks(analysis: SecondOrderAnalysis, style: Style) -> Iterator[Block]:
    model, proof = analysis.hessian.model, analysis.proof
    if isinstance(proof, convexity.CompositionProof):
        text = (
            "Work outwards from the parameters. These rules need no second derivative, so they "
            "also hold at a kink."
        )
        yield Paragraph((text,))
        yield BulletList(_list_conclusions(proof.conclusions, model, style))
        return
    direction = _make_symbol(model, "vsq", True).with_shape(("n",))
    quadratic_form = mul(
        MatrixTranspose(_to_scalar_symbol(direction)), HESSIAN, _to_scalar_symbol(direction)
    )
    yield Paragraph(
        format_text(
            "That is so if {form} ≥ 0 everywhere, for every direction {direction}: {hessian} is "
            "then called positive semidefinite.",
            form=quadratic_form,
            direction=direction,
            hessian=HESSIAN,
        )
    )
    match proof:
        case convexity.RowCurvatureProof():
            yield from _iter_row_curvature_blocks(model, proof, direction, quadratic_form)
        case convexity.GramProof():
            total = add(*(_build_sum_of_squares(term, direction) for term in proof.terms))
            reason = ("Squares, with factors of 0 or more, are never negative.",)
            yield Equations((EquationLine(quadratic_form, (total,), reason),))
        case convexity.MinorProof():
            yield from _iter_minor_blocks(proof, style)
        case EigenvalueProof():
            yield Paragraph(
                format_text(
                    "{hessian} is the same everywhere, and none of its eigenvalues is negative: "
                    "{eigenvalues}.",
                    hessian=HESSIAN,
                    eigenvalues=format_numbers(proof.eigenvalues, style),
                )
            )


def _to_scalar_symbol(array: Variable) -> Variable:
    """Return a scalar that prints as `array` does, to stand in a product of unknown shapes."""
    return Variable(array.name, array.role, array.style)


def _build_sum_of_squares(term: convexity.GramTerm, direction: Variable) -> Expr:
    image: Expr = direction
    if term.matrix is not None:
        image = multiply_matrices(term.matrix, direction.with_shape(get_shape(term.matrix)[1:]))
    if term.weights is None:
        squares = power(make_array_call("norm", image), TWO)
    else:
        image = image if term.matrix is not None else direction.with_shape(get_shape(term.weights))
        squares = make_array_call("sum", mul(term.weights, power(image, TWO)))
    return _scale_formula(term.scale, squares)


def _scale_formula(scale: Expr, *factors: Expr) -> Expr:
    return mul(*[scale] * (scale != ONE), *factors)


def _iter_row_curvature_blocks(
    model: Model, proof: convexity.RowCurvatureProof, direction: Variable, quadratic_form: Expr
) -> Iterator[Block]:
    assert model.row_count_symbol is not None
    change = _make_symbol(model, "ure", proof.is_softmax, is_per_row=True)
    if proof.is_softmax:
        change = change.with_shape(proof.score.shape)
        mean = multiply_matrices(MatrixTranspose(proof.weight), change)
        variance = MatrixProduct(MatrixTranspose(proof.weight), power(subtract(change, mean), TWO))
        jacobian = subtract(
            make_array_call("diag", proof.weight),
            MatrixProduct(proof.weight, MatrixTranspose(proof.weight)),
        )
        forms = (MatrixProduct(MatrixTranspose(change), jacobian, change), variance)
        first, second = (
            _scale_formula(proof.scale, RowSum(f, model.row_count_symbol)) for f in forms
        )
        template = "{score} is linear in the parameters. Let {change} be its change along {v}."
        yield Paragraph(format_text(template, score=proof.score, change=change, v=direction))
        yield Equations(
            (
                EquationLine(
                    quadratic_form, (first,), ("The bracket is the Jacobian of softmax.",)
                ),
                EquationLine(None, (second,), ("A variance, which is never negative.",)),
            )
        )
    else:
        yield from _iter_weighted_gram_blocks(model, proof, direction, quadratic_form, change)
    if model.penalty is not None:
        text = (
            "That is the Hessian without the penalty {penalty}. The penalty is a sum of squares, "
            "which adds a positive number to the diagonal for each weight."
        )
        yield Paragraph(format_text(text, penalty=elide_long_sums(model.penalty)))


def _iter_weighted_gram_blocks(
    model: Model,
    proof: convexity.RowCurvatureProof,
    direction: Variable,
    quadratic_form: Expr,
    change: Variable,
) -> Iterator[Block]:
    definition = model.definitions[proof.score]
    is_design_matrix = isinstance(definition, MatrixProduct) and str(definition.args[0]) == "X"
    design = Variable("X", Role.INPUT, SymbolStyle("X", is_bold=True))
    design = design if is_design_matrix else _make_symbol(model, "XAB", True)
    diagonal, v = _make_symbol(model, "DSW", True), _to_scalar_symbol(direction)
    weight = proof.weight
    if proof.score.shape:  # one entry of each vector
        entries = {
            x: Variable(x.name, x.role, x.style._replace(is_bold=False), True)
            for x in find_variables(weight)
            if x.shape
        }
        is_elementwise = not any(iter_nodes_of_type([weight], MatrixProduct | ArrayCall))
        weight = substitute_nodes(weight, entries) if is_elementwise else make_entry(weight, ("i",))
    templates = [
        "{score} is linear in the parameters. Let row i of {design} hold what each parameter is "
        "multiplied by: its input, or 1 for a bias."
    ]
    if weight != ONE:
        templates.append("Let {diagonal} be the diagonal matrix with the entries {weight} ≥ 0.")
    fields = {"design": design, "diagonal": diagonal, "weight": weight}
    yield Paragraph(format_text(" ".join(templates), score=remove_row_index(proof.score), **fields))
    factors = (MatrixTranspose(design), *[diagonal] * (weight != ONE), design)
    squares = RowSum(_scale_formula(weight, power(change, TWO)), model.row_count_symbol)
    yield Equations(
        (
            EquationLine(
                HESSIAN, (_scale_formula(proof.scale, *factors),), ("Every entry at once.",)
            ),
            EquationLine(
                quadratic_form, (_scale_formula(proof.scale, MatrixTranspose(v), *factors, v),)
            ),
            EquationLine(
                None,
                (_scale_formula(proof.scale, squares),),
                format_text(
                    "{change} is entry i of {product}. No term is negative.",
                    change=change,
                    product=mul(design, v),
                ),
            ),
        )
    )


def _iter_minor_blocks(proof: convexity.MinorProof, style: Style) -> Iterator[Block]:
    if len(proof.minors) == 1:
        (formula,) = proof.minors.values()
        yield Paragraph(format_text("The second derivative, {}, is never negative.", formula))
        return
    yield Paragraph(
        format_text(
            "Keep the rows and columns of {} for any set of parameters, and take the determinant. "
            "It is enough that none of these is ever negative.",
            HESSIAN,
        )
    )
    items = [
        format_text("For {}: {} ≥ 0.", format_inline_list(parameters), minor)
        for parameters, minor in proof.minors.items()
    ]
    yield BulletList(_abridge_formula(items, style))


def _abridge_formula(items: list[Text], style: Style) -> tuple[Text, ...]:
    if style.detail == "full" or len(items) <= _MAX_LISTED_COUNT:
        return tuple(items)
    omitted = (f"… and {len(items) - 5:,} more, which --detail full shows.",)
    return (*items[:4], omitted, items[-1])


def _explain_conclusion(expr: Expr, conclusions: dict[Expr, Convexity]) -> str:
    if conclusions[expr] == AFFINE:
        return "{} is linear in the parameters."
    if conclusions[expr] != CONVEX:
        return "{} is concave, so its negative is convex."
    if all(conclusions.get(operand, AFFINE) == AFFINE for operand in expr.args):
        return "{} is convex in its operand, and a linear operand keeps it convex."
    return "{} is convex, by the rule for a function of a convex or concave operand."


def _list_conclusions(
    conclusions: dict[Expr, Convexity], model: Model, style: Style
) -> tuple[Text, ...]:
    items = [
        format_text(_explain_conclusion(expr, conclusions), elide_long_sums(expr))
        for expr, result in conclusions.items()
        if result != UNKNOWN
        and (
            expr in model.definitions
            if result == AFFINE
            else isinstance(expr, Call | ArrayCall | Pow | Frac) and not is_array_call(expr, "sum")
        )
    ]
    last = ("Sums of convex and linear terms, with factors of 0 or more, are convex.",)
    return _abridge_formula([*items, last], style)


def _iter_counterexample_blocks(example: Counterexample, style: Style) -> Iterator[Block]:
    if example.example_row:
        template = "That depends on the data. Take a table of one row, with {}."
        yield Paragraph(format_text(template, format_values(example.example_row, style)))
    left, middle, right = example.costs
    chord = left / 2 + right / 2
    digits = compute_distinguishing_digits(middle, chord, style.digits)
    costs = [make_number(cost, digits, Role.COST) for cost in (left, middle, right, chord)]
    entries = example.layout.entries
    points = [example.point + sign * example.offset for sign in (-1, 0, 1)]
    indices = select_visible_indices(len(entries), len(entries) if style.detail == "full" else 8)
    rows = tuple(
        None
        if index is None
        else TableRow(
            (entries[index], *(format_cell(float(f"{p[index]:.12g}"), style) for p in points))
        )
        for index in indices
    )
    header = (("",), ("one end",), ("midpoint",), ("other end",))
    yield TableBlock(header, rows, (TableRow((COST, *costs[:3])),))
    sentences = [
        format_text(
            "At the midpoint the chord has the height {chord}, the mean of its ends. The cost "
            "there is higher, {cost}.",
            chord=costs[3],
            cost=costs[1],
        )
    ]
    if example.min_eigenvalue is not None:
        template = "{hessian} has the negative eigenvalue {value} there: the cost curves downwards."
        value = make_number(example.min_eigenvalue, style.digits)
        sentences.append(format_text(template, hessian=HESSIAN, value=value))
    yield Paragraph(join_texts(sentences))
    verdict = "So {} is not convex in general." if example.example_row else "So {} is not convex."
    yield Paragraph(format_text(verdict, COST), "warning")
