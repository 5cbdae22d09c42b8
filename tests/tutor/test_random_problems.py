"""Injected mistakes are identified, and correct answers accepted, on seeded random problems."""

import math

import numpy as np
import pytest

from explainer.tutor.grading.grader import grade_response
from tests.support.grading import grade_lines
from tests.support.runs import solve_options
from tests.support.seeds import list_seeds
from tests.support.student import (
    COST_MISTAKES,
    GRADIENT_MISTAKES,
    UPDATE_MISTAKES,
    SimulatedStudent,
)

SEEDS = list_seeds(7)  # run with -s to see the counts


@pytest.fixture(scope="module")
def students():
    with np.errstate(all="ignore"):
        pairs = [
            (student, solve_options(**student.options)) for student in map(SimulatedStudent, SEEDS)
        ]
        yield [(student, result) for student, result in pairs if result.run.last_step == 3]


def iter_injected_mistakes(student, mistake_count):
    """Yield `mistake_count` mistakes, a quantity that they change, and its wrong value."""
    rng, expected = student.rng, student.compute_answers()
    for _ in range(60):
        step, name = rng.randrange(3), rng.choice(student.parameter_names)
        quantity, choices = rng.choice(
            [
                (f"cost@{step}", COST_MISTAKES),
                (f"gradient.{name}@{step}", GRADIENT_MISTAKES),
                (f"{name}@{step + 1}", GRADIENT_MISTAKES[1:] + UPDATE_MISTAKES),
            ]
        )
        mistakes, steps = rng.sample(choices, mistake_count), rng.choice((range(step, 3), range(3)))
        value = student.compute_answers(mistakes, steps)[quantity]
        partial_values = [
            student.compute_answers(set(mistakes) - {mistake}, steps)[quantity]
            for mistake in mistakes
        ]
        is_distinct = not any(
            math.isclose(value, other, rel_tol=2e-3)
            for other in (expected[quantity], *partial_values)
        )
        if is_distinct and 1e-6 < abs(value) < 1e9:
            yield mistakes, quantity, value


@pytest.mark.parametrize(("mistake_count", "cases_per_problem"), [(1, 8), (2, 1)])
def test_grader_identifies_injected_mistakes(students, mistake_count, cases_per_problem):
    case_count, failures = 0, []
    for student, result in students:
        for _, (mistakes, quantity, value) in zip(
            range(cases_per_problem), iter_injected_mistakes(student, mistake_count), strict=False
        ):
            grade = grade_response(result, quantity, f"{value:.5g}")
            case_count += 1
            if grade.is_correct or not set(mistakes) <= set(grade.mistakes):
                failures.append(
                    (student.options, mistakes, quantity, grade.verdict, grade.mistakes)
                )
    print(f"named {case_count - len(failures)} of {case_count}", *failures, sep="\n")
    assert case_count >= 0.8 * cases_per_problem * len(SEEDS)
    assert len(failures) <= 0.05 * case_count


def test_grader_marks_rounded_correct_values_right_or_coarse(students):
    for student, result in students:
        for quantity, value in student.compute_answers().items():
            assert grade_response(result, quantity, f"{value:.9g}").is_correct, student.options
            for digits in (2, 3, 4):
                grade = grade_response(result, quantity, f"{value:.{digits - 1}e}")
                may_lack_digits = (
                    digits == 2 or quantity.partition("@")[0] in student.parameter_names
                )
                assert grade.is_correct or (may_lack_digits and grade.verdict == "coarse"), (
                    student.options
                )


def test_grader_accepts_values_computed_from_rounded_values(students):
    for student, result in students:
        values = student.compute_answers(round_intermediate=lambda number: float(f"{number:.4g}"))
        grades = grade_lines(result, [f"{name} = {value:.3e}" for name, value in values.items()])
        assert {grade.verdict for grade in grades} <= {"right", "coarse"}, student.options
        cost = grade_response(result, "cost@2", f"{values['cost@2']:.3e}")
        assert cost.is_correct, student.options


def test_grader_rarely_explains_random_numbers(students):
    grades = [
        grade_response(
            result,
            quantity,
            f"{student.compute_answers()[quantity] * student.rng.uniform(1.1, 3):.3e}",
        )
        for student, result in students
        for quantity in [student.rng.choice(("cost@0", f"{student.parameter_names[-1]}@1"))]
    ]
    print("explained", sum(grade.verdict != "unexplained" for grade in grades), "of", len(grades))
    assert not any(grade.is_correct for grade in grades)
    assert sum(grade.verdict != "unexplained" for grade in grades) <= 0.05 * len(grades)
