"""Worksheet variants as quiz questions, in no particular format."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from sympy import Expr

from explainer.document import (
    Block,
    Equations,
    Paragraph,
    Span,
    Style,
    TableBlock,
    join_texts,
)
from explainer.quantities.registry import QuantityId
from explainer.rendering.page_layout import has_blank_cells
from explainer.symbolic.expressions import Blank
from explainer.tutor.exercises.exercise import AnswerField
from explainer.tutor.exercises.number_fields import ExplanationCache, build_quantity_fields
from explainer.tutor.mistakes.search import MistakeSearch, WrongValue
from explainer.tutor.mistakes.simulated_run import (
    get_source_step,
    is_computed,
    list_entry_quantities,
)
from explainer.tutor.worksheets.answer_fields import (
    format_box_label,
    get_quiz_content,
    group_quantities,
)
from explainer.tutor.worksheets.documents import build_prompt, get_title
from explainer.tutor.worksheets.kinds import KIND_TITLES
from explainer.tutor.worksheets.step_parts import make_step_formatter
from explainer.tutor.worksheets.variant import Part, Variant

_INSTRUCTION = (
    "Work on paper, and enter each number as a decimal, without thousands separators. Keep four "
    "significant digits, or more if a change would not show."
)


@dataclass(frozen=True)
class QuizPart:
    """One numbered part of a question."""

    blocks: tuple[Block, ...]  # the prompt, and what it gives
    field_groups: tuple[tuple[AnswerField, ...], ...]  # a group holds the entries of one answer
    solution_blocks: tuple[Block, ...]


@dataclass(frozen=True)
class Question:
    """One variant of a worksheet."""

    number: int
    statement: tuple[Block, ...]
    parts: tuple[QuizPart, ...]


@dataclass(frozen=True)
class QuestionBank:
    """The interchangeable questions of one worksheet kind."""

    title: str
    questions: tuple[Question, ...]


@dataclass(frozen=True)
class Quiz:
    """A quiz that draws from each of `banks`."""

    title: str
    banks: tuple[QuestionBank, ...]


def _is_answer_box(block: Block) -> bool:
    match block:
        case Paragraph(text):
            return any(isinstance(inline, Expr) and inline.has(Blank) for inline in text)
        case Equations(lines):
            return any(side.has(Blank) for line in lines for side in line.sides)
    return False


def _find_wrong_values(variant: Variant, quantity: QuantityId) -> list[WrongValue]:
    """Return the wrong values of `quantity`, from the mistakes that the sheet's key expects."""
    if not is_computed(quantity):
        return []
    if quantity in variant.quantities and not get_source_step(quantity):
        return [item for item in variant.wrong_values if item.quantity == quantity]
    # The variants share these rules, and so the cache of their rewrites.
    search = MistakeSearch(variant.result, quantity, mistake_rules=variant.mistake_rules)
    return search.find_single_mistakes()


def _build_part(
    variant: Variant, number: int, part: Part, style: Style, cache: ExplanationCache
) -> QuizPart:
    result, content = variant.result, get_quiz_content(part)
    formatter = make_step_formatter(result, 0, style)
    feedback_style = style if style.detail == "full" else replace(style, detail="brief")

    def iter_fields(quantity: QuantityId) -> Iterator[AnswerField]:
        wrong_values = _find_wrong_values(variant, quantity)
        fields = build_quantity_fields(result, quantity, feedback_style, wrong_values, cache)
        entries = list_entry_quantities(result, quantity) if fields[0].index else [quantity]
        for field, entry in zip(fields, entries, strict=True):
            yield replace(field, label=format_box_label(formatter, part, entry))

    groups = (
        *(
            tuple(*iter_fields(quantity) for quantity in group)
            for group in group_quantities(content.quantities)
        ),
        *((field,) for field in content.build_fields()),
    )
    givens = (
        block
        for block in part.sheet_blocks
        if not _is_answer_box(block)
        if not (content.replaces_table and isinstance(block, TableBlock) and has_blank_cells(block))
    )
    prompt = content.prompt or part.prompt
    return QuizPart(
        (build_prompt(number, join_texts([prompt, part.instructions])), *givens),
        groups,
        (build_prompt(number, part.prompt), *part.solution_blocks),
    )


def _build_question(
    number: int, variant: Variant, style: Style, cache: ExplanationCache
) -> Question:
    heading = Paragraph((Span(f"{get_title(variant)} · Variant {number}", "strong"),))
    parts = (_build_part(variant, *pair, style, cache) for pair in enumerate(variant.parts, 1))
    statement = (heading, *variant.statement, Paragraph((_INSTRUCTION,)))
    return Question(number, statement, tuple(parts))


def build_quiz(variants: Sequence[Variant], style: Style) -> Quiz:
    """Return the quiz with one bank for each kind in `variants`."""
    questions_by_kind: dict[str, list[Question]] = {}
    cache: ExplanationCache = {}
    for number, variant in enumerate(variants, 1):
        question = _build_question(number, variant, style, cache)
        questions_by_kind.setdefault(variant.kind, []).append(question)
    banks = tuple(
        QuestionBank(KIND_TITLES[kind], tuple(questions))
        for kind, questions in questions_by_kind.items()
    )
    default_title = banks[0].title if len(banks) == 1 else "How a model learns"
    return Quiz(variants[0].result.prepared.problem.title or default_title, banks)
