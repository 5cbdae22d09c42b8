"""Worksheet variants as student sheets, as an answer key and as JSON."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from explainer.document import (
    Block,
    Document,
    Heading,
    Inline,
    PageBreak,
    Paragraph,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
    join_texts,
)
from explainer.printing.inline import format_inline
from explainer.printing.number_format import compute_distinguishing_digits
from explainer.problem.options import get_nondefault_options
from explainer.quantities.arithmetic import DisplayValue
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.reports.sections import list_quantity_sections
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.expressions import LabeledMatrix, MatrixLiteral, NumberLiteral
from explainer.tutor.exercises.quantity import NumberExercise
from explainer.tutor.mistakes.search import MISTAKES, WrongValue, is_different, sort_mistakes
from explainer.tutor.worksheets.answer_fields import get_quiz_content
from explainer.tutor.worksheets.kinds import KIND_TITLES
from explainer.tutor.worksheets.roster import Student
from explainer.tutor.worksheets.step_parts import format_answer_label, make_step_formatter
from explainer.tutor.worksheets.variant import Part, Variant

_NAME_BLANK, _DATE_BLANK = "_" * 36, "_" * 12
_ROUNDING_INSTRUCTION = (
    "Use a calculator. Keep four significant digits, or more if a change would not show."
)
_EXPORTED_KINDS = (
    *NODE_KINDS,
    "prediction",
    "likelihood",
    "log-likelihood",
    "cost",
    "gradient",
    "hessian",
    "direction",
    "parameter",
)


def get_title(variant: Variant) -> str:
    """Return the title of the problem of `variant`, or else that of its kind."""
    return variant.result.prepared.problem.title or KIND_TITLES[variant.kind]


def build_prompt(number: int, text: Text) -> Paragraph:
    """Return `text` as the prompt of the part `number`."""
    return Paragraph((Span(f"{number}.", "strong"), " ", *text))


def list_part_sections(part: Part) -> list[str]:
    """Return the names of the sections that `part` belongs to."""
    if "formulas" in part.json_fields:
        return ["derivation"]
    quantities = part.quantities or get_quiz_content(part).quantities
    return list_quantity_sections(quantities) or ["result"]


def select_sections(variant: Variant, style: Style) -> Variant:
    """Return `variant` up to its last part in `style.sections`, which builds on those before it."""
    parts = list(variant.parts)
    while parts[1:] and not style.includes_section(*list_part_sections(parts[-1])):
        parts.pop()
    asked = {*part.quantities for part in parts}
    exercises = tuple(exercise for exercise in variant.exercises if exercise.quantity in asked)
    return replace(variant, parts=tuple(parts), exercises=exercises)


def _has_few_decimals(values: Any) -> bool:
    entries = np.ravel(values).tolist()
    return all(abs(value - round(value, 4)) <= 1e-12 * abs(value) for value in entries)


def _iter_sheet_blocks(number: int, variant: Variant, name: str) -> Iterator[Block]:
    yield Heading((f"{get_title(variant)} · Variant {number}",))
    name_field = Span(name, "strong") if name else _NAME_BLANK
    yield Paragraph(format_text("Name {}    Date {}", name_field, _DATE_BLANK))
    yield from variant.statement
    if not all(_has_few_decimals(exercise.value) for exercise in variant.exercises):
        yield Paragraph((_ROUNDING_INSTRUCTION,))
    for part_number, part in enumerate(variant.parts, 1):
        yield build_prompt(part_number, join_texts([part.prompt, part.instructions]))
        yield from part.sheet_blocks


def build_sheets_document(
    variants: Sequence[Variant], students: Sequence[Student] = ()
) -> Document:
    """Return a page for each of `students`, or else for each variant.

    The document has no title, so all pages have the same layout.
    """
    sheets = [(student.variant, student.label) for student in students] or [
        (index + 1, "") for index in range(len(variants))
    ]
    blocks = [
        block
        for number, name in sheets
        for block in (PageBreak(), *_iter_sheet_blocks(number, variants[number - 1], name))
    ]
    return Document("", tuple(blocks[1:]))


def _flatten_matrix(answer: Inline) -> Inline:
    """Return a matrix as one line of text, which fits a table row, and other answers unchanged."""
    return format_inline((answer,)) if isinstance(answer, MatrixLiteral | LabeledMatrix) else answer


def _iter_summary_tables(variants: Sequence[Variant]) -> Iterator[Block]:
    """Yield an answer table for each run of variants with the same kind and headings."""
    kinds = list(dict.fromkeys(variant.kind for variant in variants))
    numbered_variants = sorted(enumerate(variants, 1), key=lambda pair: kinds.index(pair[1].kind))
    rows = [
        (KIND_TITLES[variant.kind], number, dict(*part.answers for part in variant.parts))
        for number, variant in numbered_variants
    ]
    for (title, headings), group in groupby(rows, lambda row: (row[0], tuple(row[2]))):
        table_rows = tuple(
            TableRow((str(number), *map(_flatten_matrix, answers.values())))
            for _, number, answers in group
        )
        yield TableBlock((("variant",), *headings), table_rows, caption=(title,) * (len(kinds) > 1))


def _select_telling_entry(exercise: NumberExercise) -> tuple[QuantityId, dict[str, WrongValue]]:
    """Return the entry of the exercise that most mistakes change, and its wrong values."""

    def select_entry(index: tuple[int, ...]) -> tuple[QuantityId, dict[str, WrongValue]]:
        entry, expected = exercise.quantity.with_index(index), np.asarray(exercise.value)[index]
        return entry, {
            mistake: WrongValue(entry, wrong_value.simulation, value)
            for mistake, wrong_value in exercise.wrong_values.items()
            if is_different(value := float(np.asarray(wrong_value.value)[index]), expected)
        }

    entries = map(select_entry, np.ndindex(np.shape(exercise.value)))
    return max(entries, key=lambda pair: len(pair[1]))


def _iter_wrong_answer_table(variant: Variant, style: Style) -> Iterator[Block]:
    """Yield the table of expected wrong answers, if there are any.

    It includes only the last prediction, and the first and last parameter of step 1. An array is
    represented by one of its entries.
    """
    formatter = make_step_formatter(variant.result, 0, style)
    skipped = [quantity for quantity in variant.quantities if quantity.kind == "prediction"][:-1]
    skipped += [
        quantity
        for quantity in variant.quantities
        if quantity.kind == "parameter" and quantity.step == 1
    ][1:-1]
    columns = dict(
        _select_telling_entry(exercise)
        for exercise in variant.exercises
        if exercise.wrong_values and exercise.quantity not in skipped
    )

    def format_cell(wrong_value: WrongValue) -> Inline:
        expected = get_quantity_value(variant.result, wrong_value.quantity)
        return DisplayValue(
            wrong_value.value,
            min_digits=compute_distinguishing_digits(expected, wrong_value.value, 0),
        ).to_expr(style)

    def build_row(mistake: str) -> TableRow:
        cells = (
            format_cell(column[mistake]) if mistake in column else "" for column in columns.values()
        )
        return TableRow((MISTAKES[mistake].title, *cells))

    answers = [*part.answers for part in variant.parts]
    labels = {
        answer.quantity: label for label, answer in answers if isinstance(answer, NumberLiteral)
    }
    if columns:
        headings = (
            labels.get(str(quantity)) or format_answer_label(formatter, quantity)
            for quantity in columns
        )
        yield TableBlock(
            (("Wrong answers to expect",), *headings),
            tuple(map(build_row, sort_mistakes(*column for column in columns.values()))),
            (TableRow(("The right answer", *map(formatter.format_value, columns))),),
        )


def _iter_solution_blocks(number: int, variant: Variant, style: Style) -> Iterator[Block]:
    yield PageBreak()
    yield Heading((f"Key: {get_title(variant)} · Variant {number}",))
    yield Paragraph(variant.summary)
    for part_number, part in enumerate(variant.parts, 1):
        yield build_prompt(part_number, part.prompt)
        yield from part.solution_blocks
    yield from _iter_wrong_answer_table(variant, style)


def build_key_document(
    variants: Sequence[Variant], style: Style, seed: int, students: Sequence[Student] = ()
) -> Document:
    """Return the key: all answers in tables, then worked solutions unless `style` is brief."""
    blocks = [
        Heading(("Key: the answers at a glance",)),
        Paragraph(
            format_text("For the sheets made with {}.", Span(f"--seed {seed}", "code")), "note"
        ),
        *_iter_summary_tables(variants),
    ]
    if students:
        rows = tuple(TableRow((student.label, str(student.variant))) for student in students)
        blocks += [
            Heading(("Who has which variant",), 2),
            TableBlock((("student",), ("variant",)), rows),
        ]
    if style.detail != "brief":
        blocks += (
            *_iter_solution_blocks(number, variant, style)
            for number, variant in enumerate(variants, 1)
        )
    return Document("", tuple(blocks))


def _round_float_noise(value: Any) -> Any:
    """Return `value` rounded to 12 digits, as 0.3 for 0.30000000000000004. An array is a list."""
    return list(map(_round_float_noise, value)) if np.ndim(value) else float(f"{value:.12g}")


def _serialize_variant(number: int, variant: Variant) -> dict[str, Any]:
    def serialize_exercise(exercise: NumberExercise) -> dict[str, Any]:
        wrong_values = exercise.wrong_values
        return {
            "quantity": str(exercise.quantity),
            "answer": _round_float_noise(exercise.value),
            "wrong": {
                mistake: _round_float_noise(wrong_values[mistake].value)
                for mistake in sorted(wrong_values)
            },
        }

    return {
        "variant": number,
        "kind": variant.kind,
        "problem": get_nondefault_options(variant.result.prepared.problem),
        "questions": [
            serialize_exercise(exercise)
            for exercise in variant.exercises
            if exercise.quantity.kind in _EXPORTED_KINDS
        ],
        **{key: value for part in variant.parts for key, value in part.json_fields.items()},
    }


def serialize_worksheet(
    variants: Sequence[Variant], students: Sequence[Student] = ()
) -> dict[str, Any]:
    """Return the JSON object of `explainer worksheet` for `variants`."""
    return {
        "variants": [
            _serialize_variant(number, variant) for number, variant in enumerate(variants, 1)
        ]
    } | ({"students": [student._asdict() for student in students]} if students else {})
