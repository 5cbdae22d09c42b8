"""Worksheet variants as a page that marks its own answers."""

import hashlib
from collections.abc import Sequence

from explainer.document import Style
from explainer.interactive_document import InteractiveDocument, QuestionBlock, Section
from explainer.quantities.registry import QuantityId
from explainer.tutor.exercises.question_blocks import build_hint_blocks, iter_inputs
from explainer.tutor.grading.hints import Hint, build_hints
from explainer.tutor.quizzes.quiz import Question, build_quiz
from explainer.tutor.worksheets.documents import get_title
from explainer.tutor.worksheets.roster import Student
from explainer.tutor.worksheets.variant import Variant


def _select_hints(variant: Variant, quantities: Sequence[QuantityId], style: Style) -> list[Hint]:
    """Return the first hint for each kind of quantity, and all hints for the last kind."""
    examples = {quantity.kind: quantity for quantity in quantities}.values()
    stages = [build_hints(variant.result, quantity, style) for quantity in examples]
    return [*(hints[0] for hints in stages[:-1]), *(stages[-1] if stages else ())]


def _build_question_blocks(
    question: Question, variant: Variant, label: str, style: Style
) -> tuple[QuestionBlock, ...]:
    question_blocks = []
    for index, (quiz_part, part) in enumerate(zip(question.parts, variant.parts, strict=True)):
        quantities = part.quiz.quantities if part.quiz else part.quantities
        hints = build_hint_blocks(_select_hints(variant, quantities, style))
        inputs = tuple([*iter_inputs(fields) for fields in quiz_part.field_groups])
        question_blocks.append(
            QuestionBlock(
                (f"{label}/{index}",),
                quiz_part.blocks,
                inputs,
                hints,
                quiz_part.solution_blocks[1:],
            )
        )
    return tuple(question_blocks)


def build_self_marking_document(
    variants: Sequence[Variant], students: Sequence[Student], style: Style
) -> InteractiveDocument:
    """Return a section for each of `students`, or else for each of `variants`."""
    sheets = [(student.variant, student.label) for student in students] or [
        (number, f"Variant {number}") for number in range(1, len(variants) + 1)
    ]
    numbers = sorted({number for number, _ in sheets})
    quiz = build_quiz([variants[number - 1] for number in numbers], style)
    questions = {
        numbers[question.number - 1]: question for bank in quiz.banks for question in bank.questions
    }
    sections = tuple(
        Section(
            f"{get_title(variants[number - 1])} · {label}",
            questions[number].statement[1:],  # the first block repeats the title
            questions=_build_question_blocks(questions[number], variants[number - 1], label, style),
            key=label,
        )
        for number, label in sheets
    )
    # Sheets with other numbers must not share progress.
    statements = repr([(section.title, section.blocks) for section in sections])
    progress_key = f"worksheet:{hashlib.sha256(statements.encode()).hexdigest()[:16]}"
    return InteractiveDocument(quiz.title, (), sections=sections, progress_key=progress_key)
