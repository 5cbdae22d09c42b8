"""A worksheet as a quiz file for a learning management system."""

from collections.abc import Sequence

from explainer.api.renderable import Renderable
from explainer.document import Style
from explainer.errors import InputError
from explainer.rendering.options import PrintOptions
from explainer.reports.sections import check_sections
from explainer.tutor.quizzes import moodle, qti
from explainer.tutor.quizzes.quiz import build_quiz
from explainer.tutor.worksheets.documents import build_sheets_document
from explainer.tutor.worksheets.variant import Variant

_RENDERERS = {"moodle": moodle.render_quiz, "qti": qti.render_quiz}


class QuizExport(Renderable):
    """The sheets of `variants`, which also render in the formats moodle and qti."""

    def __init__(self, variants: Sequence[Variant]) -> None:
        super().__init__(lambda _: build_sheets_document(variants))
        self._variants = variants

    def render(self, format: str, style: Style, options: PrintOptions) -> bytes:
        """Return the quiz or the sheets, encoded in `format`."""
        if format not in _RENDERERS:
            return super().render(format, style, options)
        check_sections(style, self.section_names)
        if options.slides:
            raise InputError(f"Slides are available as PDF only, not as {format}.")
        return _RENDERERS[format](build_quiz(self._variants, style), style.detail)
