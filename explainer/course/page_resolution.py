"""Resolution of a parsed page into document blocks and an exercise."""

from contextlib import suppress
from dataclasses import dataclass, field

from explainer.course.directives.dispatch import INTERACTIVE_KINDS, build_show_blocks, resolve_show
from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.exercises.choice import LessonChoiceExercise
from explainer.course.exercises.exercise import LessonExercise
from explainer.course.exercises.formula import LessonFormulaExercise
from explainer.course.exercises.goal import GoalExercise
from explainer.course.exercises.number import LessonNumberExercise
from explainer.course.lesson import (
    LessonDiagnostic,
    LessonError,
    LessonPage,
    Question,
    ShowDirective,
    collect_diagnostics,
)
from explainer.course.markdown_renderer import MarkdownRenderer
from explainer.course.value_resolution import ValueResolver
from explainer.document import Block, Plot, Style
from explainer.printing.inline import format_inline

_EXERCISE_CLASSES: dict[str, type[LessonExercise]] = {
    "choice": LessonChoiceExercise,
    "predict": LessonChoiceExercise,
    "number": LessonNumberExercise,
    "formula": LessonFormulaExercise,
    "goal": GoalExercise,
}


@dataclass
class PageContent:
    """The text blocks of a page, with either plots or one interactive figure."""

    blocks: list[Block] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)
    interactive: ResolvedShow | None = None  # `plots` is its static fallback

    def add_directive(self, show: ShowDirective, resolver: ValueResolver, style: Style) -> None:
        """Resolve `show` and add its blocks, plots or interactive figure."""
        with show.source.locate_errors():
            resolved_show = resolve_show(show, resolver, style)
            blocks = build_show_blocks(resolved_show)
        plots = [block for block in blocks if isinstance(block, Plot)]
        if (self.interactive and plots) or (
            resolved_show.kind in INTERACTIVE_KINDS and (self.plots or self.interactive)
        ):
            raise show.source.build_error(
                "A page with Show: sliders or Show: walk cannot have other plots. Split the page."
            )
        self.plots += plots
        if resolved_show.kind in INTERACTIVE_KINDS:
            self.interactive = resolved_show
        else:
            self.blocks += [block for block in blocks if not isinstance(block, Plot)]


@dataclass
class ResolvedPage:
    """A page whose values, figures and exercise have been computed."""

    page: LessonPage
    title: str
    resolver: ValueResolver
    style: Style
    content: PageContent
    exercise: LessonExercise | None = None
    follow_up: PageContent | None = None  # displayed after a prediction is answered

    def rebuild_figures(self, resolver: ValueResolver) -> PageContent:
        """Return the page's figures for the run in `resolver`.

        Directives that fail are skipped, since that run may have fewer steps.
        """
        content = PageContent()
        for item in self.page.body:
            if isinstance(item, ShowDirective):
                with suppress(LessonError):
                    content.add_directive(item, resolver, self.style)
        return content


def build_exercise(question: Question, resolver: ValueResolver, style: Style) -> LessonExercise:
    """Return the exercise of `question`, with its numbers taken from `values`."""
    return _EXERCISE_CLASSES[question.kind](question, resolver, style)


def resolve_page(page: LessonPage, resolver: ValueResolver, style: Style) -> ResolvedPage:
    """Return `page` resolved. Raise LessonError with all of its diagnostics if it is invalid."""
    resolver, diagnostics = resolver.with_problem(page.problem_name), list[LessonDiagnostic]()
    renderer = MarkdownRenderer(resolver, style)
    resolved = ResolvedPage(page, page.title.text, resolver, style, PageContent())
    with collect_diagnostics(diagnostics):
        resolved.title = format_inline(renderer.render_text(page.title))
    for item in page.body:
        with collect_diagnostics(diagnostics):
            if isinstance(item, ShowDirective):
                is_withheld = item.step is None and page.question and page.question.watch
                resolved.content.add_directive(
                    item._replace(step=0) if is_withheld else item, resolver, style
                )
            else:
                resolved.content.blocks += renderer.render_blocks(item)
    if question := page.question:
        with collect_diagnostics(diagnostics):
            exercise = build_exercise(question, resolver, style)
            _ = exercise.solution_sentence, exercise.hints  # cached now, so errors are raised now
            resolved.exercise = exercise
        if question.watch:
            with collect_diagnostics(diagnostics):
                resolved.follow_up = PageContent()
                resolved.follow_up.add_directive(question.watch, resolver, style)
        has_sliders = any(
            isinstance(item, ShowDirective) and item.kind == "sliders" for item in page.body
        )
        if question.kind == "goal" and not question.change and not has_sliders:
            message = "Give the learner a way to reach this goal: Show: sliders, or change: rate"
            diagnostics += question.prompt.build_error(message).diagnostics
    if diagnostics:
        raise LessonError(*diagnostics)
    return resolved
