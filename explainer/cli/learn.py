"""`explainer learn`."""

from functools import partial

import click
from click.shell_completion import CompletionItem

from explainer.api.renderable import Renderable
from explainer.cli.command import SectionOption, define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.course.catalog import LessonEntry, find_lesson, list_lessons
from explainer.course.progress import open_progress
from explainer.tui.settings import Settings
lazy from explainer.course.handout import build_lesson_printout
lazy from explainer.course.parser import load_lesson
lazy from explainer.course.site.lesson_document import build_lesson_document
lazy from explainer.tui.launcher import launch_app
lazy from explainer.tui.screens.course.screen import LessonScreen
lazy from explainer.tui.screens.tutor.review import ReviewScreen

_HANDOUT_PARAMETERS = ("path", "format", "slides", "fragment", "no_answers", "sections")


def _complete_lesson(
    ctx: click.Context, param: click.Parameter, prefix: str
) -> list[CompletionItem]:
    matches = (entry for entry in list_lessons() if entry.name.startswith(prefix))
    completions = [CompletionItem(entry.name, help=entry.title) for entry in matches]
    return completions or [CompletionItem(prefix, type="file")]


def _build_printout(entry: LessonEntry, output: OutputOptions, has_answers: bool) -> Renderable:
    """Return a handout, or for a whole HTML page with answers, the lesson that marks itself."""
    lesson = load_lesson(entry)
    handout = build_lesson_printout(lesson, has_answers)
    if output.format != "html" or output.fragment or not has_answers:
        return handout
    return Renderable(partial(build_lesson_document, lesson), source_paths=handout.source_paths)


@define_command(
    "learn 1",
    "learn review",
    "learn gradient --present",
    "learn path/to/mine.md",
    "learn squares -o handout.pdf",
    "learn squares -o page.html",
)
@click.argument(
    "lesson", required=False, type=click.Path(readable=False), shell_complete=_complete_lesson
)
@click.option("--present", is_flag=True, help="For a class: one thing at a time, from the start.")
@click.option("--light", is_flag=True, help="Dark text on a light background.")
@click.option(
    "--no-answers",
    cls=SectionOption,
    section="The printout",
    is_flag=True,
    help="Leave the answers out. An HTML page then marks nothing.",
)
@add_output_options
def learn(
    lesson: str | None, present: bool, light: bool, no_answers: bool, output: OutputOptions
) -> int:
    """Take one lesson on screen, or print it as a handout with -o or --format.

    LESSON is a number, a name from `explainer lessons`, or the path of a lesson's file.
    With none, the course goes on from where you left it. The word `review` asks new questions
    on the mistakes that you have made.
    """
    is_review = (lesson or "").strip().lower() == "review"
    get_source = click.get_current_context().get_parameter_source
    if any(
        get_source(name) is click.core.ParameterSource.COMMANDLINE for name in _HANDOUT_PARAMETERS
    ):
        if lesson is None:
            raise click.UsageError("Name the lesson to print, as in: explainer learn 1 -o one.pdf")
        if is_review:
            raise click.UsageError(
                "The review works on screen only. For questions on paper, use: explainer worksheet"
            )
        output.write(_build_printout(find_lesson(lesson), output, not no_answers))
        return 0

    settings = Settings(output.ascii, present, light, output.style)
    if is_review:
        return launch_app(ReviewScreen, settings)
    progress = open_progress()
    entry: LessonEntry = (
        progress.find_lesson_to_resume(list_lessons()) or list_lessons()[0]
        if lesson is None
        else find_lesson(lesson)
    )
    return launch_app(lambda: LessonScreen(entry, progress), settings)
