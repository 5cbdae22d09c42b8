"""Lesson validation: values resolve, `Check:` assertions are true, and questions are solvable."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from explainer.course.catalog import read_lesson_entry, read_lesson_text
from explainer.course.exercises.choice import LessonChoiceExercise
from explainer.course.exercises.exercise import LessonExercise
from explainer.course.exercises.goal import GoalExercise
from explainer.course.exercises.number import LessonNumberExercise
from explainer.course.lesson import (
    Lesson,
    LessonDiagnostic,
    LessonPage,
    SourceSpan,
    collect_diagnostics,
)
from explainer.course.page_resolution import build_exercise, resolve_page
from explainer.course.parser import parse_lesson
from explainer.course.value_resolution import ValueResolver
from explainer.document import Style
from explainer.printing.number_format import format_decimal


def validate_lesson(path: Path) -> list[LessonDiagnostic]:
    """Return all diagnostics of the lesson file at `path`, sorted by line."""
    diagnostics: list[LessonDiagnostic] = []
    with collect_diagnostics(diagnostics), SourceSpan("", path, 1).locate_errors():
        lesson, parse_diagnostics = parse_lesson(read_lesson_entry(path))
        diagnostics += parse_diagnostics
        resolver = ValueResolver(lesson)
        for name in lesson.problems:
            with collect_diagnostics(diagnostics):
                resolver.get_result(name)
        for page in lesson.pages:
            _validate_page(page, resolver.with_problem(page.problem_name), diagnostics)
        for page in _iter_pages_with_medium_spans(lesson):  # which may have their own errors
            for medium in ("web", "print"):
                lesson.medium = medium
                _validate_text(page, resolver.with_problem(page.problem_name), diagnostics)
    return sorted(diagnostics)


def _iter_pages_with_medium_spans(lesson: Lesson) -> Iterator[LessonPage]:
    lines = read_lesson_text(lesson.entry.path).split("\n")
    bounds = [*(page.title.line - 1 for page in lesson.pages), len(lines)]
    for page, (start, end) in zip(lesson.pages, pairwise(bounds), strict=True):
        if any("]{" in line for line in lines[start:end]):
            yield page


def _validate_text(
    page: LessonPage, resolver: ValueResolver, diagnostics: list[LessonDiagnostic]
) -> None:
    """Render each text of `page`, which is all that depends on the medium."""
    with collect_diagnostics(diagnostics):
        resolve_page(page, resolver, Style())
    if (question := page.question) is None:
        return
    replies = [choice.reply for choice in question.choices]
    replies += [anticipated.reply for anticipated in question.anticipated_answers]
    with collect_diagnostics(diagnostics):
        renderer = build_exercise(question, resolver, Style()).renderer
        for source in filter(None, (*question.hints, *replies, question.then)):
            with collect_diagnostics(diagnostics):
                renderer.render_text(source)


def _validate_page(
    page: LessonPage, resolver: ValueResolver, diagnostics: list[LessonDiagnostic]
) -> None:
    _validate_text(page, resolver, diagnostics)
    for assertion in page.assertions:
        with collect_diagnostics(diagnostics), assertion.locate_errors():
            if not resolver.evaluate_condition(assertion.text):
                raise assertion.build_error(f"This is not true: {assertion.text}")
    if page.question:
        with collect_diagnostics(diagnostics):
            _validate_question(build_exercise(page.question, resolver, Style()), diagnostics)


def _validate_question(exercise: LessonExercise, diagnostics: list[LessonDiagnostic]) -> None:
    question = exercise.question
    answer = question.answer or question.prompt
    with answer.locate_errors():
        if isinstance(exercise, GoalExercise):
            _validate_goal(exercise, answer)
        elif not exercise.solution_feedback.is_correct:
            raise answer.build_error(f"Its own answer, {exercise.solution}, is graded as wrong.")
    for anticipated in (
        () if isinstance(exercise, LessonChoiceExercise) else question.anticipated_answers
    ):
        with collect_diagnostics(diagnostics), anticipated.answer.locate_errors():
            if isinstance(exercise, GoalExercise):
                exercise.resolver.evaluate_condition(anticipated.answer.text)
            elif exercise.is_correct(_format_anticipated_response(exercise, anticipated.answer)):
                raise anticipated.answer.build_error(
                    "This if item matches the right answer, so it is not a mistake. Remove it."
                )


def _format_anticipated_response(exercise: LessonExercise, anticipated: SourceSpan) -> str:
    """Return the response that a learner would type for the answer `anticipated`."""
    if not isinstance(exercise, LessonNumberExercise):
        return anticipated.text
    exercise.renderer.render_number(anticipated.text)
    return format_decimal(exercise.resolver.evaluate(anticipated.text), 10)


def _validate_goal(goal: GoalExercise, condition: SourceSpan) -> None:
    if goal.grade_condition(goal.resolver).is_correct:
        raise condition.build_error("This goal is met before the learner does anything.")
    solution = goal.question.solution
    with (solution or condition).locate_errors():
        if goal.solution_feedback.is_correct:
            return
    if solution:
        raise solution.build_error(f"This does not reach the goal, {condition.text}.")
    raise condition.build_error(
        "The best parameters do not reach this goal. Ease it, or add a solution:"
    )
