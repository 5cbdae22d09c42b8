"""The sections on stationary points, and on what the eigenvalues mean for gradient descent."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import (
    Block,
    BulletList,
    EquationLine,
    Equations,
    Paragraph,
    Plot,
    Role,
    Series,
    Style,
    Text,
    format_text,
    join_texts,
)
from explainer.numeric.stationary_search import (
    StationaryPoint,
    classify_hessian,
    compute_eigenvalues,
)
from explainer.pipeline.second_order import SecondOrderAnalysis, compute_hessian_matrix
from explainer.prepared_problem import PreparedProblem
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import format_number
from explainer.reports.formatting import format_cell
from explainer.reports.second_order.formatting import format_numbers, format_values
from explainer.reports.second_order.hessian import HESSIAN
from explainer.symbolic.expressions import TWO, ZERO, Diff, Frac, SymbolStyle, Variable
from explainer.symbolic.model.definition import COST
from explainer.symbolic.sympy_conversion import from_sympy
lazy from explainer.reports import figures

_MAX_EIGENVALUE = Variable("lambda_max", Role.PLAIN, SymbolStyle("λ", "max"))
_LEARNING_RATE = Variable("alpha", Role.RATE)
_KIND_TEMPLATES = {
    "minimum": "{point}: a local minimum, with {cost}. Every eigenvalue is positive: {values}.",
    "maximum": "{point}: a local maximum, with {cost}. Every eigenvalue is negative: {values}.",
    "saddle": "{point}: a saddle point, with {cost}. The eigenvalues have both signs: {values}.",
    "degenerate": "{point}: degenerate, with {cost}. An eigenvalue is 0, so this test cannot "
    "tell: {values}.",
}


def iter_stationary_point_blocks(analysis: SecondOrderAnalysis, style: Style) -> Iterator[Block]:
    """Yield the equations of an objective's stationary points, and the classified solutions."""
    if analysis.stationary_points is None or analysis.prepared is None:
        return
    (points, is_complete), model = analysis.stationary_points, analysis.hessian.model
    template = (
        "At a stationary point the gradient is 0. The eigenvalues of {} there are the curvatures "
        "along its eigenvectors, and their signs tell what kind of point it is."
    )
    yield Paragraph(format_text(template, HESSIAN))
    gradient = analysis.hessian.derivation.gradient
    yield Equations(tuple(EquationLine(Diff(COST, p), (f, ZERO)) for p, f in gradient.items()))
    if points:
        yield BulletList(tuple(_describe_point(analysis.prepared, p, style) for p in points))
    if is_complete:
        note = "There is no other." if points else "There is no solution, so there is none."
    elif points and analysis.prepared.objective.is_quadratic:
        note = "There are infinitely many: follow any eigenvector with the eigenvalue 0 from there."
    elif points:
        note = "These were found numerically, by Newton's method. There may be others."
    else:
        note = "The equations could not be solved exactly, and a numerical search found no point."
    if model.is_nonsmooth or not points:
        note += " A minimum can also lie where there is no gradient, as at a kink."
    yield Paragraph((note,), "note")


def _format_exact_value(exact: Expr, value: float, style: Style) -> Text:
    number = format_cell(value, style)
    is_short = not exact.has(sympy.CRootOf) and len(str(exact)) < 24
    if not is_short or (exact.is_Rational and 10**style.digits % exact.q == 0):
        return (number,)
    return format_text("{} ≈ {}", from_sympy(exact), number)


def _describe_point(prepared: PreparedProblem, point: StationaryPoint, style: Style) -> Text:
    layout = prepared.model.layout
    position = format_values(layout.unflatten(point.parameters), style)
    if point.exact_values:
        coordinates = zip(layout.entries, point.exact_values, point.parameters, strict=True)
        position = join_texts(
            (
                format_text("{} = {}", p, _format_exact_value(e, x, style))
                for p, e, x in coordinates
            ),
            ", ",
        )
    return format_text(
        _KIND_TEMPLATES[point.kind],
        point=position,
        cost=format_values({COST: point.cost}, style),
        values=format_numbers(point.eigenvalues, style),
    )


def _choose_point(analysis: SecondOrderAnalysis) -> tuple[FloatArray, str]:
    """Return the parameters at which to evaluate the Hessian, and the template that names them."""
    assert analysis.prepared is not None
    points = analysis.stationary_points.points if analysis.stationary_points else []
    minima = [point for point in points if point.kind == "minimum"]
    parameters, template = analysis.prepared.initial_parameters, "At the start, {point}:"
    if minima:
        parameters, template = (
            min(minima, key=lambda p: p.cost).parameters,
            "At the minimum {point}:",
        )
    if analysis.prepared.objective.is_quadratic:
        template = "The cost is quadratic, so {hessian} is the same everywhere:"
    return parameters, template


def iter_eigenvalue_blocks(analysis: SecondOrderAnalysis, style: Style) -> Iterator[Block]:
    """Yield the Hessian in numbers, its eigenvalues, the stable learning rate and the cost map."""
    if (prepared := analysis.prepared) is None:
        return
    parameters, template = _choose_point(analysis)
    if (matrix := compute_hessian_matrix(prepared, parameters)) is None:
        return
    point = format_values(prepared.model.layout.unflatten(parameters), style)
    yield Paragraph(format_text(template, point=point, hessian=HESSIAN))
    eigenvalues = compute_eigenvalues(matrix)
    reason = format_text("Its eigenvalues: {}.", format_numbers(eigenvalues, style))
    numbers = build_number_matrix(matrix, digits=style.digits)
    yield Equations((EquationLine(HESSIAN, (numbers,), reason),))
    if eigenvalues[-1] <= 0 or prepared.model.has_nonsmooth_loss:
        text = "Here the curvature does not say which learning rates are stable."
        yield Paragraph((text,), "note")
        return
    yield from _iter_stability_blocks(prepared, eigenvalues, style)
    if (scaled := analysis.scaled) is not None:
        yield from _iter_scaled_blocks(scaled, style)
    is_minimum = classify_hessian(matrix) == "minimum"
    if len(parameters) == 2 and is_minimum and prepared.objective.is_quadratic:
        gradient = prepared.objective.compute_gradient(parameters)
        yield _draw_eigenvectors(prepared, parameters - np.linalg.solve(matrix, gradient), matrix)
    elif len(parameters) == 2 and is_minimum:
        yield _draw_eigenvectors(prepared, parameters, matrix)


def _iter_stability_blocks(
    prepared: PreparedProblem, eigenvalues: FloatArray, style: Style
) -> Iterator[Block]:
    smallest, largest = eigenvalues[0], eigenvalues[-1]
    template = (
        "Along an eigenvector with the eigenvalue λ, an update of plain gradient descent "
        "multiplies the gradient by 1 − {rate}λ. That factor must stay above −1 for the largest λ."
    )
    yield Paragraph(format_text(template, rate=_LEARNING_RATE))
    sides = (
        Frac(TWO, _MAX_EIGENVALUE),
        Frac(TWO, format_cell(largest, replace(style, digits=min(style.digits + 1, 15)))),
        format_cell(2 / largest, style, Role.RATE),
    )
    reason = (
        "The stable learning rates."
        if prepared.objective.is_quadratic
        else "The stable learning rates near this point. Elsewhere the curvature differs."
    )
    yield Equations((EquationLine(_LEARNING_RATE, sides, (reason,), "<"),))
    if smallest < 0:
        text = "Where an eigenvalue is negative, the gradient grows at any learning rate."
        yield Paragraph((text,))
    elif smallest == 0:
        yield Paragraph(("Along an eigenvector with the eigenvalue 0, the cost has no curvature.",))
    elif len(eigenvalues) > 1:
        template = (
            "The largest eigenvalue is {ratio} times the smallest: the condition number. At a "
            "minimum with this Hessian, the contours of the cost map are ellipses whose axes lie "
            "along the eigenvectors, the longest {elongation} times the shortest. The longer they "
            "are, the slower the descent."
        )
        ratio = largest / smallest
        numbers = {"ratio": format_number(ratio, 3), "elongation": format_number(ratio**0.5, 3)}
        yield Paragraph(format_text(template, **numbers))


def _iter_scaled_blocks(scaled: PreparedProblem, style: Style) -> Iterator[Block]:
    matrix = compute_hessian_matrix(scaled, scaled.initial_parameters)
    if matrix is not None and (eigenvalues := compute_eigenvalues(matrix))[-1] > 0:
        template = (
            "Those numbers are for the inputs as they are. A run scales them ({method}), and at "
            "its start the eigenvalues are {values}, which allows {rate} < {limit}."
        )
        yield Paragraph(
            format_text(
                template,
                method=scaled.scaling.method,
                values=format_numbers(eigenvalues, style),
                rate=_LEARNING_RATE,
                limit=format_cell(2 / eigenvalues[-1], style, Role.RATE),
            )
        )


def _draw_eigenvectors(prepared: PreparedProblem, center: FloatArray, matrix: FloatArray) -> Plot:
    """Return the cost map around `center`, with the axes of one contour of the quadratic fit."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    radii = np.sqrt(np.linalg.inv(matrix).diagonal())  # of the contour's bounding box
    scale = np.min(np.maximum(np.abs(center), 1) / radii) / 2
    corners = [center + sign * 1.2 * scale * radii for sign in (-1, 1)]
    plot = figures.build_guess_map(prepared, [center, *corners])
    axes = scale * eigenvectors / np.sqrt(np.abs(eigenvalues))
    series = [
        Series(
            "curve",
            center[0] + axis[0] * np.array([-1, 1]),
            center[1] + axis[1] * np.array([-1, 1]),
            label=f"λ = {format_number(eigenvalue)}",
            branch=number,
        )
        for number, (eigenvalue, axis) in enumerate(zip(eigenvalues, axes.T, strict=True), 1)
    ]
    return replace(plot, title="The cost map, and the eigenvectors of H", series=tuple(series))
