"""The base classes of lesson exercises, and their feedback."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from explainer.course.lesson import AnticipatedAnswer, Question, SourceSpan
from explainer.course.markdown_renderer import MarkdownRenderer
from explainer.course.value_resolution import ValueResolver
from explainer.document import Block, Paragraph, Span, Style, Text, format_text, join_texts
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.printing.inline import format_inline
from explainer.quantities.registry import QuantityId
from explainer.tutor.exercises.exercise import (
    AnswerField,
    Feedback,
)
from explainer.tutor.grading.hints import Hint
lazy from explainer.tutor.grading.explanation import format_explanation
lazy from explainer.tutor.grading.grade import Grade

_INCORRECT_VERDICTS = {"goal": "Not there yet.", "predict": "Not so.", "choice": "No."}


@dataclass(frozen=True, kw_only=True)
class LessonFeedback(Feedback):
    """Feedback whose `blocks` are a verdict and the `explanation`."""

    explanation: Text
    resolver: ValueResolver | None = None  # for a goal: with the learner's setting applied


class LessonExercise(ABC):
    """The `Exercise` of a `Question`. It has no `givens`, because its page provides them."""

    givens: Sequence[Block] = ()
    placeholder = ""
    label = ">"  # displayed before the input field
    is_open_ended = False  # whether it accepts further responses after it is finished

    def __init__(self, question: Question, resolver: ValueResolver, style: Style) -> None:
        self.question, self.resolver, self.style = question, resolver, style
        self.kind = question.kind
        self.renderer = MarkdownRenderer(resolver, style)
        self.prompt = self.renderer.render_text(question.prompt)
        self.choices = [self.renderer.render_text(choice.text) for choice in question.choices]

    @property
    @abstractmethod
    def solution(self) -> str:
        """A response that `grade` accepts as correct."""

    @abstractmethod
    def grade(self, response: str) -> LessonFeedback:
        """Return the feedback on `response`. Raise InputError if it cannot be parsed."""

    def is_correct(self, response: str) -> bool:
        """Return whether `grade` accepts `response`."""
        return self.grade(response).is_correct

    @abstractmethod
    def _format_solution(self) -> Text:
        """Return the solution as it is displayed."""

    def build_answer_fields(self) -> tuple[AnswerField, ...]:
        """Return (), for a question that only the engine can grade."""
        return ()

    def _generate_hints(self) -> Sequence[Hint]:
        """Return the hints that need no author."""
        return ()

    @cached_property
    def solution_sentence(self) -> Text:
        """The solution as it is displayed, with closing punctuation."""
        source = self.question.solution or self.question.answer or self.question.prompt
        with source.locate_errors():
            text = self._format_solution()
        return text if format_inline(text).endswith((".", "!", "?")) else format_text("{}.", text)

    @cached_property
    def solution_feedback(self) -> LessonFeedback:
        """The feedback on `solution`. For a goal, it solves the problem again."""
        return self.grade(self.solution)

    @property
    def worked_solution(self) -> Sequence[Block]:
        """The solution, followed by the author's explanation."""
        text = format_text(
            "{label} {solution} {explanation}",
            label=Span("Answer:", "strong"),
            solution=self.solution_sentence,
            explanation=self.solution_feedback.explanation,
        )
        return (Paragraph(text),)

    @cached_property
    def hints(self) -> Sequence[Hint]:
        """The author's hints, followed by generated ones if there are fewer than two."""
        author_hints = [
            Hint("", (Paragraph(self.renderer.render_text(hint)),)) for hint in self.question.hints
        ]
        if len(author_hints) > 1:
            return author_hints
        return [*author_hints, *self._generate_hints()[-1 if author_hints else 0 :]]

    def _format_sources(
        self, *sources: SourceSpan | None, resolver: ValueResolver | None = None
    ) -> Text:
        renderer = MarkdownRenderer(resolver, self.style) if resolver else self.renderer
        return join_texts(renderer.render_text(source) for source in sources if source)

    def _build_feedback(
        self, is_correct: bool, explanation: Text, resolver: ValueResolver | None = None
    ) -> LessonFeedback:
        if is_correct:
            verdict = "You did it." if self.kind == "goal" else "Right."
            text = format_text("{verdict} {explanation}", verdict=verdict, explanation=explanation)
            paragraph = Paragraph(text, "good")
        else:
            verdict = _INCORRECT_VERDICTS.get(self.kind, "Not quite.")
            has_hints = self.kind != "choice" or self.hints
            advice = "Try again, or take a hint." if has_hints else "Try again."
            text = explanation or (f"{verdict} {advice}",)
            paragraph = Paragraph(text, "warning")
        return LessonFeedback(is_correct, (paragraph,), explanation=explanation, resolver=resolver)


class FreeResponseExercise(LessonExercise):
    """A question whose response is typed, and may have several interpretations."""

    @property
    def _answer_source(self) -> SourceSpan:
        assert self.question.answer is not None
        return self.question.answer

    def _find_quantity(self) -> tuple[TrainingResult, QuantityId] | None:
        """Return the run and the quantity, if the author's answer names exactly one."""
        with self._answer_source.locate_errors():
            return self.resolver.find_quantity(self._answer_source.text)

    def grade(self, response: str) -> LessonFeedback:
        """Return the feedback on a correct interpretation, or else on the most likely one."""
        most_likely, *alternatives = self._list_interpretations(response)
        for alternative in alternatives:
            with suppress(InputError):
                if (feedback := self._grade_interpretation(alternative)).is_correct:
                    return feedback
        return self._grade_interpretation(most_likely)

    @abstractmethod
    def _list_interpretations(self, response: str) -> list[str]:
        """Return the normalized forms of `response`, the most likely first."""

    @abstractmethod
    def _grade_interpretation(self, response: str) -> LessonFeedback:
        """Return the feedback on one normalized `response`."""

    def _build_incorrect_feedback(
        self, anticipated: AnticipatedAnswer | None, grade: Grade | None, default_text: Text = ()
    ) -> LessonFeedback:
        """Return feedback with the reply to `anticipated`, or else the explanation of `grade`."""
        text: Text = ()
        if anticipated:
            text = self._format_sources(anticipated.reply)
        elif grade and (
            grade.verdict not in ("unexplained", "convention")
            or grade.remark
            or grade.shape_mismatch
        ):
            # A lesson states its conventions, so another course's are not offered.
            text = format_explanation(replace(grade, convention=None))
        mistakes = (anticipated and anticipated.mistakes) or (grade and grade.likely_mistakes)
        return replace(self._build_feedback(False, text or default_text), mistakes=mistakes or ())
