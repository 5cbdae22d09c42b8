"""The parts of kind `hessian`: the second derivatives, their values, and what they show."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, combinations_with_replacement
from random import Random
from typing import Any

from explainer.document import (
    AnswerSpace,
    Equations,
    Heading,
    Paragraph,
    Style,
    format_inline_list,
    format_text,
)
from explainer.numeric.stationary_search import classify_hessian, compute_eigenvalues
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.formatting import format_cell
from explainer.reports.second_order.formatting import format_numbers
from explainer.reports.second_order.hessian import (
    HESSIAN,
    build_hessian_blocks,
    make_second_derivative,
)
from explainer.symbolic.differentiation.hessian import Hessian
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.exercise import INCORRECT_FEEDBACK, ChoiceField
from explainer.tutor.worksheets import problem_statement, step_parts
from explainer.tutor.worksheets.answer_fields import make_number_field
from explainer.tutor.worksheets.variant import Part, QuizContent
lazy from explainer.tutor.exercises.formula_fields import build_formula_field, iter_scaled_formulas

MAX_HESSIAN_SIZE = 3
_CONCLUSIONS = {
    "minimum": "All are positive, so the cost curves upwards in every direction here.",
    "maximum": "All are negative, so the cost curves downwards here, and is not convex.",
    "saddle": "One is negative, so the cost curves downwards in some direction, and is not convex.",
    "degenerate": "One is 0, so along its eigenvector the cost has no curvature here.",
}


def generate_hessian_problem(rng: Random) -> dict[str, Any]:
    """Return a cubic objective, and a start where its Hessian has nonzero integer eigenvalues."""
    while True:
        a, b, c = rng.randint(1, 3), rng.randint(2, 6), rng.randint(2, 6)
        x, y = rng.choice((-2, -1, 1, 2)), rng.choice((-2, -1, 1, 2, 3))
        discriminant = (6 * a * x - 2 * c) ** 2 + 4 * b**2
        if math.isqrt(discriminant) ** 2 == discriminant and 12 * a * x * c != b**2:
            objective = f"{f'{a}*' * (a > 1)}x^3 {rng.choice('+-')} {b}*x*y + {c}*y^2"
            return {"objective": objective, "start": {"x": x, "y": y}, "steps": 0}


def iter_hessian_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    """Yield the parts that ask for the Hessian's formulas, its entries and its eigenvalues."""
    prepared, formatter = result.prepared, step_parts.make_step_formatter(result, 0, style)
    hessian, parameters = Hessian(prepared.model, prepared.derivation), prepared.model.parameters
    pairs = list(combinations_with_replacement(range(len(parameters)), 2))
    symbols = [make_second_derivative(parameters[i], parameters[j]) for i, j in pairs]
    _introduction, *blocks = build_hessian_blocks(hessian, style)

    def iter_formula_fields() -> Iterator[ChoiceField]:
        for (i, j), symbol in zip(pairs, symbols, strict=True):
            expected = hessian.formulas[i][j]
            others = (hessian.formulas[row][column] for row, column in pairs)
            first_derivative = prepared.derivation.gradient[parameters[i]]
            formulas = chain([first_derivative], iter_scaled_formulas(result, expected), others)
            distractors = ((formula, INCORRECT_FEEDBACK) for formula in formulas)
            yield replace(build_formula_field(result, expected, distractors), label=(symbol,))

    yield Part(
        format_text("Find the gradient, and from it {}.", format_inline_list(symbols)),
        (AnswerSpace(9),),
        tuple(replace(block, level=3) if isinstance(block, Heading) else block for block in blocks),
        json_fields={
            "formulas": {
                f"hessian[{i + 1},{j + 1}]": to_source(hessian.formulas[i][j]) for i, j in pairs
            }
        },
        quiz=QuizContent(iter_formula_fields),
    )
    quantities = tuple(QuantityId("hessian", f"[{i + 1},{j + 1}]", step=0) for i, j in pairs)
    yield Part(
        format_text(
            "Find the entries of the Hessian {hessian} at {point}.",
            hessian=HESSIAN,
            point=problem_statement.format_parameters(formatter),
        ),
        (
            *([problem_statement.build_data_table(formatter)] if prepared.train else []),
            AnswerSpace(3),
            step_parts.build_answer_boxes(symbols),
        ),
        (Equations(tuple(map(formatter.build_line, quantities))),),
        quantities,
        step_parts.build_labelled_answers(formatter, quantities),
    )
    matrix = prepared.objective.compute_hessian(prepared.initial_parameters)
    eigenvalues = compute_eigenvalues(matrix)
    solution = format_text(
        "The roots of det({hessian} − λI) = 0 are {eigenvalues}. {conclusion}",
        hessian=HESSIAN,
        eigenvalues=format_numbers(eigenvalues, style),
        conclusion=_CONCLUSIONS[classify_hessian(matrix)],
    )
    labels = ("smallest eigenvalue", "largest eigenvalue")
    yield Part(
        format_text("Find the eigenvalues of {}. What do their signs say of the cost?", HESSIAN),
        (AnswerSpace(4), step_parts.build_answer_boxes(labels)),
        (Paragraph(solution),),
        answers=tuple(
            ((label,), format_cell(value, style))
            for label, value in zip(labels, eigenvalues[[0, -1]], strict=True)
        ),
        json_fields={"eigenvalues": eigenvalues.tolist()},
        quiz=QuizContent(
            lambda: map(make_number_field, labels, eigenvalues[[0, -1]].tolist(), strict=True),
            prompt=format_text("Find the eigenvalues of {}.", HESSIAN),
        ),
    )
