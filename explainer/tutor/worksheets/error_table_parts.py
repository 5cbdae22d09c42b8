"""The parts of kind `errors`: an error table for each of two guesses, and their comparison."""

import math
from dataclasses import replace
from random import Random

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import AnswerSpace, Paragraph, Style, format_text
from explainer.pipeline.branching import to_parameter_dict
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.rational_evaluator import build_guess_evaluator
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.model.definition import COST
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.answer_fields import make_choice_field, make_number_field
from explainer.tutor.worksheets.custom_problem import perturb_value
from explainer.tutor.worksheets.problem_statement import format_parameters
from explainer.tutor.worksheets.variant import Part, QuizContent, UnsuitableVariantError

_CANDIDATE_COUNT = 40


def build_guess_parts(result: TrainingResult, style: Style, rng: Random) -> list[Part]:
    """Return the parts that compare guess A, the initial parameters, with a random guess B."""
    initial_formatter = step_parts.make_step_formatter(result, 0, style)
    formatter_a = step_parts.make_cost_formatter(initial_formatter)
    parameters_b = _sample_second_guess(result, rng)
    formatter_b = replace(
        formatter_a,
        evaluator=build_guess_evaluator(result.prepared, parameters_b, formatter_a.style)[0],
    )
    costs = [
        float(formatter.evaluator.get_value(formatter.evaluator.build_quantity("cost")))
        for formatter in (formatter_a, formatter_b)
    ]
    better_letter = "AB"[costs[1] < costs[0]]
    quantities = (
        *step_parts.list_prediction_quantities(initial_formatter),
        initial_formatter.evaluator.build_quantity("cost"),
    )
    guess_b = {"parameters": to_parameter_dict(result.prepared, parameters_b), "cost": costs[1]}
    verdict = format_text(
        "Guess {}, as its cost is lower. The errors cannot just be added, because those above the "
        "data would cancel those below.",
        better_letter,
    )
    return [
        replace(_build_guess_part(formatter_a, "A", initial_formatter), quantities=quantities),
        replace(
            _build_guess_part(formatter_b, "B", formatter_b),
            json_fields={"guess_b": guess_b},
            quiz=QuizContent(lambda: [make_number_field(format_text("{} of B", COST), costs[1])]),
        ),
        Part(
            format_text("Which guess fits better? Why not simply add up the errors to decide?"),
            (AnswerSpace(2),),
            (Paragraph(verdict),),
            answers=((("better",), better_letter),),
            json_fields={"better": better_letter},
            quiz=QuizContent(
                lambda: [make_choice_field("The better guess", better_letter, "AB")],
                prompt=format_text("Which guess fits better?"),
            ),
        ),
    ]


def _build_guess_part(
    formatter: EquationFormatter, letter: str, answer_formatter: EquationFormatter
) -> Part:
    return Part(
        format_text(
            "Guess {letter} is {parameters}. Fill in its table, and find its cost.",
            letter=letter,
            parameters=format_parameters(formatter),
        ),
        (
            step_parts.build_blank_table(formatter),
            AnswerSpace(1),
            step_parts.build_answer_boxes([COST]),
        ),
        (*step_parts.build_table_solution(formatter), step_parts.build_cost_equations(formatter)),
        answers=(
            (
                format_text("{cost} of {letter}", cost=COST, letter=letter),
                answer_formatter.format_value(answer_formatter.evaluator.build_quantity("cost")),
            ),
        ),
    )


def _sample_second_guess(result: TrainingResult, rng: Random) -> FloatArray:
    """Return parameters whose cost is close to the initial cost, and lower half of the time."""
    initial_parameters = result.prepared.initial_parameters
    compute_cost = result.prepared.objective.compute_cost
    initial_cost = compute_cost(initial_parameters)
    candidates = (
        np.array([perturb_value(value, rng) for value in initial_parameters])
        for _ in range(_CANDIDATE_COUNT)
    )
    should_be_better = rng.random() < 0.5
    log_ratios = [
        (math.log(cost / initial_cost), candidate)
        for candidate in candidates
        if initial_cost > 0 and 0 < (cost := compute_cost(candidate)) < math.inf
    ]
    if not (distinguishable := [pair for pair in log_ratios if abs(pair[0]) > 0.05]):
        raise UnsuitableVariantError("no other guess has a cost to compare")
    _, parameters = min(
        distinguishable, key=lambda pair: ((pair[0] < 0) != should_be_better, abs(pair[0]))
    )
    return parameters
