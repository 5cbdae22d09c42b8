"""The API object for a student's graded answers."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import sympy

from explainer.api.keywords import to_formula_text
from explainer.api.renderable import Renderable
from explainer.errors import InputError
from explainer.reports.sections import list_quantity_sections
from explainer.tutor.answers.parser import Entry, parse_entries
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.grader import grade_submission
from explainer.tutor.grading.report import build_check_document, serialize_grades
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.tutor.code_check.grader import grade_gradient_function
lazy from explainer.tutor.code_check.report import build_code_document, serialize_code_grades

Answers = str | Mapping[str, Any] | Iterable[str]


class GradedAnswer(NamedTuple):
    """The grade of one answer. The fields are the keys of its JSON object."""

    quantity: str
    correct: bool
    verdict: str
    mistake: str | None
    mistakes: list[str]
    explanation: str


class Check(Renderable):
    """Graded answers. Print them, show them in Jupyter, save them, or read `answers`."""

    def __init__(
        self, result: TrainingResult, answers: Sequence[Entry], source_paths: Iterable[str] = ()
    ) -> None:
        grades = grade_submission(result, answers)
        self._correct_flags = [grade.is_correct for grade in grades]
        super().__init__(
            lambda style: build_check_document(grades, style),
            lambda style: serialize_grades(grades, style),
            lambda script: script.generate_run_script(result),
            source_paths,
            list_quantity_sections(item.quantity for item in grades if isinstance(item, Grade)),
        )

    @classmethod
    def from_answers(
        cls, result: TrainingResult, answers: Iterable[Answers], source_paths: Iterable[str]
    ) -> Check:
        """Parse `answers` and return them graded against `result`."""
        return cls(result, parse_entries(result, _to_answer_lines(answers)), source_paths)

    @property
    def correct(self) -> bool:
        """Whether every answer is correct."""
        return all(self._correct_flags)

    @property
    def answers(self) -> list[GradedAnswer]:
        """The grade of each answer, in input order."""
        entries = self.to_dict()["answers"]
        return [
            GradedAnswer(*(entry[field] for field in GradedAnswer._fields)) for entry in entries
        ]

    def __bool__(self) -> bool:
        return self.correct

    def __repr__(self) -> str:
        return f"<Check: {sum(self._correct_flags)} of {len(self._correct_flags)} right>"


class GradientCheck(Check):
    """A graded gradient function, with one of `answers` for each parameter."""

    def __init__(
        self, result: TrainingResult, function: Callable[..., Any], source_paths: Iterable[str] = ()
    ) -> None:
        grades = grade_gradient_function(result, function)
        self._correct_flags = [grade.is_correct for grade in grades]
        Renderable.__init__(
            self,
            lambda style: build_code_document(result, grades, style),
            lambda _: serialize_code_grades(grades),
            lambda script: script.generate_run_script(result),
            source_paths,
        )


def _format_value(value: Any) -> str:
    """Return `value` as an answer. An array or a nested list is written in full, in brackets."""
    if isinstance(value, np.ndarray | sympy.MatrixBase):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_format_value, value))}]"
    return str(to_formula_text(value))


def _to_answer_lines(answers: Answers | Iterable[Answers]) -> list[str]:
    if isinstance(answers, str):
        return answers.splitlines()
    if isinstance(answers, Mapping):
        return [f"{quantity} = {_format_value(value)}" for quantity, value in answers.items()]
    if not isinstance(answers, Iterable):
        raise InputError('Give each answer with its quantity: "cost@0 = 6.33" or {"cost@0": 6.33}.')
    return [*_to_answer_lines(group) for group in answers]
