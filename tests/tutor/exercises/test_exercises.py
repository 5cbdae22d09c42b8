"""The `Exercise` protocol holds for lessons, practice and worksheets, with no screen."""

from random import Random

import numpy as np
import pytest

from explainer.course.catalog import read_lesson_entry
from explainer.course.session import LessonSession
from explainer.document import Paragraph, Style
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.quantities.registry import QuantityId
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.answer_key import build_answer_key
from explainer.tutor.exercises.attempt import ExerciseAttempt
from explainer.tutor.exercises.choice import ChoiceExercise
from explainer.tutor.exercises.exercise import ChoiceField, Feedback
from explainer.tutor.exercises.practice_round import PracticeRound
from explainer.tutor.exercises.quantity import NumberExercise
from explainer.tutor.worksheets.variant_generation import generate_variants
from tests.support.lessons import write_lesson
from tests.support.runs import render_plain_text, solve_named_problem


def list_lesson_exercises(directory):
    session = LessonSession(read_lesson_entry(write_lesson(directory)), Style())
    attempts = (session.get_page(index)[1] for index in range(len(session.titles)))
    return [attempt.exercise for attempt in attempts if attempt]


def list_practice_exercises(_):
    exercises = []
    for step in (None, 1):
        practice = PracticeRound(solve_named_problem("line"), step, Style())
        while practice.attempt:
            exercises.append(practice.attempt.exercise)
            practice.open_exercise(practice.index + 1)
    return exercises


def list_worksheet_exercises(_):
    return generate_variants(Problem(), ["update"], 1, 0, Style())[0].exercises


@pytest.mark.parametrize(
    "list_exercises", [list_lesson_exercises, list_practice_exercises, list_worksheet_exercises]
)
def test_exercise_renders_as_text_and_accepts_its_solution(list_exercises, tmp_path):
    exercises = list_exercises(tmp_path)
    assert len(exercises) >= 5
    for exercise in exercises:
        assert render_plain_text([*exercise.givens, Paragraph(exercise.prompt)]).strip()
        assert bool(exercise.choices) == (exercise.kind in ("choice", "predict"))
        assert all(render_plain_text(hint.blocks).strip() for hint in exercise.hints)
        assert render_plain_text(exercise.worked_solution).strip()
        assert exercise.grade(exercise.solution).is_correct


def test_worksheet_exercise_rejects_its_anticipated_wrong_values():
    exercises = [exercise for exercise in list_worksheet_exercises(None) if exercise.wrong_values]
    assert exercises
    for exercise in exercises:
        for wrong_value in exercise.wrong_values.values():
            assert not exercise.grade(repr(wrong_value.value)).is_correct


def test_choice_is_selected_by_number_before_prefix():
    feedback = [Feedback(is_correct, ()) for is_correct in (False, True, False)]
    exercise = ChoiceExercise(("How many?",), [("2 rows",), ("three",), ("ten",)], feedback)
    assert exercise.grade("2").is_correct and exercise.grade("Three.").is_correct
    assert not exercise.grade("2 rows").is_correct
    with pytest.raises(InputError, match="from 1 to 3"):
        exercise.grade("t")


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["6.333"], "unaided"),
        (["6", "6.333"], "unaided"),  # too few digits is no mistake
        (["12.67", "6.333"], "aided"),
        (["hint", "6.333"], "aided"),
        (["hint"] * 3, None),
        (["hint"] * 4, "revealed"),
    ],
)
def test_attempt_outcome_follows_hints_and_mistakes(events, expected):
    attempt = ExerciseAttempt(
        NumberExercise(solve_named_problem("line"), QuantityId("cost", step=0), Style())
    )
    for event in events:
        if event == "hint":
            attempt.advance_hint()
        else:
            attempt.record_response(event, attempt.exercise.grade(event))
    assert attempt.outcome == expected


@pytest.mark.parametrize("list_exercises", [list_lesson_exercises, list_practice_exercises])
@pytest.mark.usefixtures("no_formula_mistake_search")
def test_answer_key_agrees_with_grade_on_every_listed_response(list_exercises, tmp_path):
    for exercise in list_exercises(tmp_path):
        fields = build_answer_key(exercise).fields
        assert len(fields) == (exercise.kind != "goal")
        for field in fields:
            if isinstance(field, ChoiceField):
                responses = [
                    to_source(choice[0]) if exercise.kind == "formula" else str(number)
                    for number, choice in enumerate(field.choices, 1)
                ]
                verdicts = [feedback.is_correct for feedback in field.feedback]
                assert verdicts.count(True) == 1 < len(verdicts)
            else:
                values = [interval.value for interval in (field.accepted, *field.rejected)]
                responses = [f"{value:.10g}" for value in values]
                verdicts = [field.find_feedback(value).is_correct for value in values]
            assert [exercise.grade(response).is_correct for response in responses] == verdicts


@pytest.mark.parametrize("kind", ["update", "logistic"])
def test_answer_key_agrees_with_grade_on_seeded_numbers(kind):
    rng = Random(0)
    for exercise in generate_variants(Problem(), [kind], 1, 3, Style())[0].exercises[-4:]:
        (field,) = build_answer_key(exercise).fields
        # A field sees only a value, so 0.074 stands for 0.0740.
        responses = [f"{float(f'{exercise.value:.{count}g}'):#.3g}" for count in (1, 2, 3)]
        responses += [f"{exercise.value:.{count}g}" for count in (4, 5, 6)]
        responses += [f"{exercise.value * rng.uniform(1.1, 3):.4g}" for _ in range(2)]
        for response in responses:
            expected, actual = exercise.grade(response), field.find_feedback(float(response))
            # An interval also holds the numbers between those that the grader accepts.
            is_between = actual.is_correct and abs(float(response) / exercise.value - 1) < 0.002
            assert actual.is_correct == expected.is_correct or is_between, response
        for interval in filter(lambda interval: interval.mistake, field.rejected):
            assert interval.mistake in exercise.compute_grade(f"{interval.value:#.9g}").mistakes


def test_answer_key_of_array_has_one_field_for_each_entry():
    exercise = generate_variants(Problem(), ["softmax"], 1, 0, Style())[0].exercises[-2]
    fields = build_answer_key(exercise).fields
    assert [field.index for field in fields] == list(np.ndindex(exercise.value.shape))
    assert [field.accepted.value for field in fields] == pytest.approx(exercise.value.ravel())
    assert all(field.rejected for field in fields)
