"""A lesson as an InteractiveDocument."""

from dataclasses import replace

from explainer.course.catalog import LessonEntry
from explainer.course.exercises.exercise import LessonExercise
from explainer.course.exercises.goal import GoalExercise
from explainer.course.lesson import Lesson
from explainer.course.page_resolution import PageContent, ResolvedPage, resolve_page
from explainer.course.site.playback import animate_graph, build_walk_figure
from explainer.course.site.settings import build_setting_input
from explainer.course.site.sliders import SliderGrid
from explainer.course.value_resolution import ValueResolver
from explainer.document import Paragraph, Style
from explainer.interactive_document import (
    Figure,
    Input,
    InteractiveDocument,
    QuestionBlock,
    Section,
)
from explainer.tutor.exercises.answer_key import build_answer_key
from explainer.tutor.exercises.question_blocks import build_hint_blocks, iter_inputs


def get_progress_key(entry: LessonEntry) -> str:
    """Return the key of a lesson's progress, which depends on neither its number nor its path."""
    return f"lesson:{entry.name}" if entry.is_bundled else f"custom:{entry.name}:{entry.title}"


def list_question_keys(entry: LessonEntry) -> dict[str, tuple[str, ...]]:
    """Return the keys of each question of a lesson, by the title of its page."""
    return {
        page.title: (page.title, *sorted(page.keys - {page.title}))
        for page in entry.pages
        if page.has_question
    }


def build_lesson_document(lesson: Lesson, style: Style) -> InteractiveDocument:
    """Return `lesson` with a section for each page. Raise LessonError if a page is invalid."""
    resolver = ValueResolver(replace(lesson, medium="web"))
    sections = []
    for page in lesson.pages:
        with page.title.locate_errors():
            sections.append(_build_section(resolve_page(page, resolver, style)))
    return InteractiveDocument(
        lesson.entry.title,
        (),
        (lesson.entry.summary,),
        sections=tuple(sections),
        progress_key=get_progress_key(lesson.entry),
        prints_solutions=True,
    )


def _build_section(page: ResolvedPage) -> Section:
    exercise, content = page.exercise, page.content
    blocks = list(map(animate_graph, content.blocks))
    inputs: tuple[Input, ...] = ()
    figures: tuple[Figure, ...] = ()
    if isinstance(exercise, GoalExercise) and not exercise.question.change:
        assert content.interactive is not None
        grid = SliderGrid(content.interactive, exercise)
        inputs = (grid.build_input(exercise),)
        blocks += _list_grid_notes(grid)
    else:
        if content.interactive and content.interactive.has_text_panes:
            blocks += _build_figures(content)  # the working needs the full width
        else:
            figures = _build_figures(content)
        if isinstance(exercise, GoalExercise):
            inputs = (build_setting_input(page, exercise),)
    questions = (_build_question(page, exercise, inputs),) if exercise else ()
    return Section(page.title, tuple(blocks), figures, questions, page.page.title.text)


def _list_grid_notes(grid: SliderGrid) -> list[Paragraph]:
    note = Paragraph(("The parameters that have no slider are already set for you.",), "note")
    return [note] if grid.held_count else []


def _build_figures(content: PageContent) -> tuple[Figure, ...]:
    if content.interactive is None:
        return tuple(content.plots)
    if content.interactive.kind == "walk":
        return (build_walk_figure(content.interactive),)
    grid = SliderGrid(content.interactive)
    return grid.build_figure(), *_list_grid_notes(grid)


def _build_question(
    page: ResolvedPage, exercise: LessonExercise, goal_inputs: tuple[Input, ...]
) -> QuestionBlock:
    key, follow_up = build_answer_key(exercise), page.follow_up or PageContent()
    fields = key.fields
    if exercise.kind == "formula":  # the prompt is worded for typing
        fields = tuple(replace(field, label=("Choose the right formula:",)) for field in fields)
    title = page.page.title.text
    return QuestionBlock(
        list_question_keys(page.resolver.lesson.entry).get(title, (title,)),
        (*key.givens, Paragraph(key.prompt)),
        (*goal_inputs, *iter_inputs(fields)),
        build_hint_blocks(key.hints),
        key.worked_solution,
        (*map(animate_graph, follow_up.blocks), *_build_figures(follow_up)),
        is_prediction=exercise.kind == "predict",
    )
