"""A quiz as Moodle XML: a category for each bank, and a Cloze question for each variant."""

import base64
from collections.abc import Iterator
from functools import lru_cache
from xml.etree.ElementTree import Element

from explainer.document import Detail, Paragraph
from explainer.printing.characters import sanitize_text
from explainer.rendering.portable_html import PortableRenderer, render_text
from explainer.tutor.exercises.exercise import AnswerField, Feedback, NumberField
from explainer.tutor.quizzes.quiz import Question, Quiz
from explainer.tutor.quizzes.xml_elements import (
    ImageStore,
    format_xml_number,
    make_element,
    serialize_xml,
)

# In an alternative, Moodle decodes entities once, and then unescapes \} and \#. It has no \~.
_CLOZE_ESCAPES = str.maketrans({"&": "&amp;", "}": r"\}", "#": r"\#", "~": r"&amp;\#126;"})
_FILE_PREFIX = "@@PLUGINFILE@@/"


@lru_cache(maxsize=512)  # the variants repeat their explanations
def _format_feedback(feedback: Feedback, detail: Detail) -> str:
    match feedback.blocks:
        case [Paragraph(text)]:
            explanation = render_text(text)
        case blocks:
            explanation = PortableRenderer(detail).render_blocks(blocks)
    return explanation.translate(_CLOZE_ESCAPES)


def _format_field(field: AnswerField, detail: Detail) -> str:
    """Return the label of `field` and its embedded answer. Moodle takes the first that matches."""
    label = render_text(field.label)
    if isinstance(field, NumberField):
        answer_type, label = "NUMERICAL", f"{label} = "
        alternatives = [
            (f"{format_xml_number(value)}:{format_xml_number(tolerance)}", feedback)
            for value, tolerance, feedback, _ in (field.accepted, *field.rejected)
        ]
    else:
        # A drop-down list cannot show a formula.
        is_plain = all(isinstance(inline, str) for choice in field.choices for inline in choice)
        answer_type, label = "MULTICHOICE" if is_plain else "MULTICHOICE_VS", f"{label}: "
        answers = (render_text(choice).translate(_CLOZE_ESCAPES) for choice in field.choices)
        alternatives = list(zip(answers, field.feedback, strict=True))
    source = "~".join(
        f"{'=' if feedback.is_correct else '%0%'}{answer}#{_format_feedback(feedback, detail)}"
        for answer, feedback in alternatives
    )
    return f'<div style="margin-bottom: 8px">{label}{{1:{answer_type}:{source}}}</div>'


def _make_html_element(tag: str, html: str, images: ImageStore) -> Element:
    files = (
        make_element(
            "file", base64.b64encode(image).decode(), name=name, path="/", encoding="base64"
        )
        for name, image in images.items()
        if name in html
    )
    return make_element(tag, make_element("text", html), *files, format="html")


def _make_question(title: str, question: Question, detail: Detail) -> Element:
    images = ImageStore(_FILE_PREFIX)
    renderer = PortableRenderer(detail, images.add_image)
    fragments = [renderer.render_blocks(question.statement)]
    for part in question.parts:
        fragments.append(renderer.render_blocks(part.blocks))
        fragments += (
            _format_field(field, detail) for group in part.field_groups for field in group
        )
    solution = renderer.render_blocks([*part.solution_blocks for part in question.parts])
    return make_element(
        "question",
        make_element("name", make_element("text", f"{title} · Variant {question.number}")),
        _make_html_element("questiontext", "\n".join(fragments), images),
        _make_html_element("generalfeedback", solution, images),
        type="cloze",
    )


def _iter_elements(quiz: Quiz, detail: Detail) -> Iterator[Element]:
    title = sanitize_text(quiz.title)
    for bank in quiz.banks:
        # A doubled slash is a literal one, and a slash at either end would join the separator.
        names = (name.strip("/ ") or "Quiz" for name in dict.fromkeys([title, bank.title]))
        path = "/".join(["$course$", "top", *(name.replace("/", "//") for name in names)])
        category = make_element("category", make_element("text", path))
        yield make_element("question", category, type="category")
        yield from (_make_question(title, question, detail) for question in bank.questions)


def render_quiz(quiz: Quiz, detail: Detail) -> bytes:
    """Return `quiz` as a Moodle XML file."""
    return serialize_xml(make_element("quiz", *_iter_elements(quiz, detail)))
