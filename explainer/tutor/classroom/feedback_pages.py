"""The feedback page of one student, and the student's marks as JSON."""

from typing import Any

from explainer.document import Block, BulletList, Document, Heading, Style, Text, format_text
from explainer.tutor.classroom.keyed_answers import KeyedAnswer
from explainer.tutor.classroom.marking import AnswerMark, StudentMarks
from explainer.tutor.classroom.summary import describe_lesson
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.report import build_check_document, serialize_grades


def _describe_mark(mark: AnswerMark) -> Text:
    """Return the feedback on an answer that the grader did not explain."""
    if mark.verdict == "blank":
        template = "{question}: no answer."
    elif mark.verdict == "unreadable":
        template = "{question}: “{answer}” could not be read."
    elif mark.verdict == "right":
        template = "{question} = {answer} is right."
    else:
        template = "{question} = {answer} is not right. It is {expected}."
    expected = mark.target.format_expected() if isinstance(mark.target, KeyedAnswer) else ""
    return format_text(template, question=str(mark.target), answer=mark.text, expected=expected)


def build_feedback_document(student: StudentMarks, title: str, style: Style) -> Document:
    """Return the page of `student`, which is built from no other row."""
    blocks: list[Block] = []
    other_marks = list(student.answers)
    entries = [mark.entry for mark in student.answers if mark.entry is not None]
    if any(isinstance(entry, Grade) for entry in entries):
        blocks += build_check_document(entries, style, "returned-page")
        other_marks = [mark for mark in student.answers if mark.entry is None]
    if other_marks:
        blocks += [Heading(("Other questions",), 3)] if blocks else []
        blocks.append(BulletList(tuple(map(_describe_mark, other_marks))))
    if student.mistakes:
        lessons = BulletList(tuple(map(describe_lesson, student.mistakes)))
        blocks += [Heading(("What to study",), 3), lessons]
    row = student.row
    sentences = [
        f"{row.name} ({row.id})" if row.name else row.id,
        *([f"Variant {student.variant_number}"] if student.variant_number else []),
        f"Score: {student.score} of {len(student.answers)}",
    ]
    return Document(
        f"Your answers: {title}" if title else "Your answers",
        tuple(blocks),
        (" · ".join(sentences),),
    )


def serialize_answers(marks: tuple[AnswerMark, ...], style: Style) -> list[dict[str, Any]]:
    """Return an object for each of `marks`, with the keys of an answer in `check`."""
    entries = {index: mark.entry for index, mark in enumerate(marks) if mark.entry is not None}
    answers = serialize_grades(list(entries.values()), style)["answers"]
    for answer in answers:
        if answer["carried_from"] is not None:
            answer["carried_from"] = list(entries)[answer["carried_from"]]
    answers_by_index = dict(zip(entries, answers, strict=True))
    return [
        answers_by_index.get(index)
        or {
            "quantity": str(mark.target),
            "answer": mark.text,
            "correct": mark.verdict == "right",
            "verdict": mark.verdict,
            "mistake": None,
            "mistakes": [],
            "explanation": "".join(map(str, _describe_mark(mark))),
        }
        for index, mark in enumerate(marks)
    ]
