"""Marking of the answers in a sheet's key that are no quantities of the run."""

import html
import re
import unicodedata
from dataclasses import dataclass, field

from explainer.document import Text
from explainer.errors import InputError
from explainer.printing.inline import format_inline
from explainer.text_format import format_list
from explainer.tutor.answers.rounded_number import parse_rounded_numbers
from explainer.tutor.classroom.responses import strip_stray_text
from explainer.tutor.exercises.exercise import AnswerField, ChoiceField, NumberField
from explainer.tutor.mistakes.search import MISTAKES
lazy from explainer.rendering.portable_html import render_text

_FILLER_WORDS = re.compile(
    r"\b(?:an?(?= (?!is\b|fits\b)\w)|the|it|is|guess|result|number|fits|better|descent)\b"
)
_SHAPE = re.compile(r"[(\[]?(\d+)(?:(?:[x×*,]|by)(\d+)|,)?[)\]]?")


@dataclass(frozen=True)
class KeyedAnswer:
    """A number or a choice, such as the cost of guess B. `name` is the same in every variant."""

    name: str
    answer_field: AnswerField = field(compare=False)

    def __str__(self) -> str:
        return self.name

    def format_expected(self) -> str:
        """Return the right answer as text."""
        if isinstance(self.answer_field, NumberField):
            return f"{self.answer_field.accepted.value:.5g}"
        pairs = zip(self.answer_field.choices, self.answer_field.feedback, strict=True)
        return next(format_inline(choice) for choice, feedback in pairs if feedback.is_correct)

    def is_correct(self, response: str) -> bool:
        """Return whether `response` is right. Raise InputError if it cannot be parsed."""
        answer_field, response = self.answer_field, strip_stray_text(response)
        if isinstance(answer_field, ChoiceField):
            index = _find_choice(answer_field, response)
            return index is not None and answer_field.feedback[index].is_correct
        if not (numbers := parse_rounded_numbers(response)):
            raise InputError("Give one number.")
        return any(
            number.matches_significantly(answer_field.accepted.value)
            or answer_field.find_feedback(number.value).is_correct
            for number in numbers
        )


def normalize_label(text: str) -> str:
    """Return `text` without whitespace, final punctuation or subscript forms, in lower case."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    return "".join(text.casefold().split()).rstrip(".?:")


def list_spellings(text: Text) -> list[str]:
    """Return `text`, normalized, as a terminal prints it and as an LMS exports it."""
    exported = html.unescape(re.sub("<[^>]*>", "", render_text(text)))
    return [normalize_label(format_inline(text)), normalize_label(exported)]


def _normalize_words(text: str) -> str:
    """Return `text` without filler words, so that "it diverges" equals "Diverge"."""
    return normalize_label(_FILLER_WORDS.sub("", text.casefold())).removesuffix("s")


def _find_choice(choice_field: ChoiceField, response: str) -> int | None:
    """Return the index of the choice that `response` names, or None for an unlisted answer."""
    response = MISTAKES[response].title if response in MISTAKES else response
    for index, choice in enumerate(choice_field.choices):
        if normalize_label(response) in list_spellings(choice):
            return index
    texts = [format_inline(choice) for choice in choice_field.choices]
    choices, candidates = list(map(_normalize_words, texts)), [_normalize_words(response)]
    shape = _SHAPE.fullmatch(candidates[0]) if any(map(_SHAPE.fullmatch, choices)) else None
    if shape:
        name = "×".join(filter(None, shape.groups()))
        candidates = [name, name.removesuffix("×1"), *(["scalar"] if name in ("1", "1×1") else [])]
    if index_matches := [choices.index(text) for text in candidates if text in choices]:
        return index_matches[0]
    is_title = any(_normalize_words(item.title) in candidates for item in MISTAKES.values())
    if shape or is_title or candidates[0] in ("none", "scalar"):
        return None
    raise InputError(f"It is none of {format_list([f'“{text}”' for text in texts])}.")
