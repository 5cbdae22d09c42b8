"""Printable lessons: the pages with answer spaces, followed by an answer key."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from explainer.api.renderable import Renderable
from explainer.course.directives.dispatch import build_show_blocks
from explainer.course.exercises.exercise import LessonExercise
from explainer.course.exercises.goal import GoalExercise
from explainer.course.instructions import build_print_instruction
from explainer.course.lesson import Lesson
from explainer.course.markdown_renderer import list_picture_paths
from explainer.course.page_resolution import ResolvedPage, resolve_page
from explainer.course.problem_blocks import list_lesson_sources
from explainer.course.value_resolution import ValueResolver
from explainer.document import (
    AnswerSpace,
    Block,
    BulletList,
    Document,
    Heading,
    PageBreak,
    Paragraph,
    Picture,
    Span,
    Style,
    format_text,
)
from explainer.printing.inline import format_inline
from explainer.rendering.image_files import to_data_url


def build_handout(lesson: Lesson, style: Style, should_include_answers: bool = True) -> Document:
    """Return `lesson` as a document."""
    resolver = ValueResolver(replace(lesson, medium="print"))
    blocks: list[Block] = []
    answer_key: list[Block] = []
    question_number = 0
    for page in (resolve_page(page, resolver, style) for page in lesson.pages):
        blocks += [Heading((page.title,)), *page.content.blocks, *_build_static_figures(page)]
        if page.exercise:
            question_number += 1
            blocks += _iter_question_blocks(question_number, page.exercise, lesson)
            answer_key += _iter_answer_blocks(question_number, page, page.exercise)
    if answer_key and should_include_answers:
        blocks += [PageBreak(), Heading(("Answers",)), *answer_key]
    return Document(lesson.entry.title, tuple(blocks), (lesson.entry.summary,))


def _build_static_figures(page: ResolvedPage) -> list[Block]:
    interactive = page.content.interactive
    if interactive is None:
        return list(page.content.plots)
    if isinstance(page.exercise, GoalExercise):  # the question has the instruction
        return build_show_blocks(interactive)
    instruction = build_print_instruction(interactive.kind, page.resolver.lesson)
    return [instruction, *build_show_blocks(interactive)]


def _iter_question_blocks(
    question_number: int, exercise: LessonExercise, lesson: Lesson
) -> Iterator[Block]:
    label = Span(f"Question {question_number}.", "strong")
    yield Paragraph(format_text("{label} {prompt}", label=label, prompt=exercise.prompt))
    if exercise.choices:
        yield BulletList(tuple(exercise.choices), is_numbered=True)
    elif isinstance(exercise, GoalExercise):
        yield build_print_instruction("goal", lesson)
    else:
        yield AnswerSpace(2)


def _iter_answer_blocks(
    question_number: int, page: ResolvedPage, exercise: LessonExercise
) -> Iterator[Block]:
    text = format_text(
        "{label} {solution} {explanation}",
        label=Span(f"{question_number}.", "strong"),
        solution=exercise.solution_sentence,
        explanation=exercise.solution_feedback.explanation,
    )
    yield Paragraph(text)
    if follow_up := page.follow_up:
        yield from (
            build_show_blocks(follow_up.interactive)
            if follow_up.interactive
            else (*follow_up.blocks, *follow_up.plots)
        )


def serialize_lesson(
    lesson: Lesson, style: Style, should_include_answers: bool = True
) -> dict[str, Any]:
    """Return the pages and questions of `lesson` as a JSON-compatible dict."""
    resolver, pages = ValueResolver(replace(lesson, medium="print")), []
    for page in (resolve_page(page, resolver, style) for page in lesson.pages):
        texts = (block.text for block in page.content.blocks if isinstance(block, Paragraph))
        question = page.exercise and {
            "kind": page.exercise.kind,
            "prompt": format_inline(page.exercise.prompt),
            "choices": [format_inline(choice) for choice in page.exercise.choices],
            **({"answer": page.exercise.solution} if should_include_answers else {}),
        }
        pictures = [
            {
                "caption": format_inline(block.caption),
                "url": to_data_url(block.content, block.image_format),
            }
            for block in page.content.blocks
            if isinstance(block, Picture)
        ]
        prose = [*map(format_inline, texts)]
        pages.append(
            {"title": page.title, "prose": prose, "pictures": pictures, "question": question}
        )
    return {"name": lesson.entry.name, "title": lesson.entry.title, "pages": pages}


def build_lesson_printout(lesson: Lesson, should_include_answers: bool = True) -> Renderable:
    """Return `lesson` as an object that exports to every output format."""
    return Renderable(
        lambda style: build_handout(lesson, style, should_include_answers),
        lambda style: serialize_lesson(lesson, style, should_include_answers),
        source_paths=[*list_lesson_sources(lesson), *list_picture_paths(lesson)],
    )
