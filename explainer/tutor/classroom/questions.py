"""Resolution of a column's header to the answers that it holds on one sheet."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice, product
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np

from explainer.document import Style, Text
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.printing.inline import format_inline
from explainer.quantities.graph_nodes import to_node_quantity
from explainer.quantities.registry import NODE_KINDS, UPDATED_KINDS, QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import is_formula, parse_quantity
from explainer.tutor.answers.name_resolution import resolve_quantity_name
from explainer.tutor.classroom.keyed_answers import KeyedAnswer, list_spellings, normalize_label
from explainer.tutor.exercises.exercise import ChoiceField
from explainer.tutor.mistakes.simulated_run import list_entry_quantities
lazy from explainer.tutor.worksheets import answer_fields
lazy from explainer.tutor.worksheets.step_parts import make_step_formatter
lazy from explainer.tutor.worksheets.variant import Part, Variant

_MAX_NAME_LENGTH = 100
_NUMBERED_HEADER = re.compile(
    r"(?:(?:q|question|response|answer|part|no)[ ._#]*)?(?P<number>\d{1,3})"
    r"(?: ?\(?(?P<letter>[a-z])(?![a-z])\)?)?(?:$|[.:)] ?(?!\d)| [-–] | )(?P<text>.*)",
    re.IGNORECASE,
)
_CANVAS_QUESTION_ID = re.compile(r"^\d{4,}: ")
_CANVAS_REQUEST = re.compile(r"(?:Enter|Choose) only this:(?P<label>.*)")
_QUANTITY_IN_TEXT = re.compile(r"[^\s(“\"`]+@(?:\d+|last)\b")
_INSTRUCTION_WORDS = re.compile(
    r"^(?:(?:what is|what's|find|give|enter|compute|calculate|the|your|value of)\s+)+",
    re.IGNORECASE,
)


type Target = QuantityId | KeyedAnswer


class Sheet(NamedTuple):
    """What a student's answers are marked against: a variant, or the problem as given."""

    result: TrainingResult
    variant: Variant | None = None


def _list_keyed_answers(part_number: int, part: Part) -> list[KeyedAnswer]:
    """Return the answers of `part` that are no quantities, named by the key or else by number."""
    fields = list(answer_fields.get_quiz_content(part).build_fields())
    if len(fields) == len(part.answers) and not part.quantities:
        names = [format_inline(heading) for heading, _ in part.answers]
    elif not part.quantities and len(fields) == 1:
        names = [f"Q{part_number}"]
    else:
        letters = (*map("".join, product(ascii_lowercase, repeat=size)) for size in (1, 2))
        start = len(part.quantities)
        names = [f"Q{part_number}{text}" for text in islice(letters, start, start + len(fields))]
    return list(map(KeyedAnswer, names, fields, strict=True))


class ColumnResolver:
    """Resolves the `headers` of a table's answer columns on `sheet`."""

    def __init__(self, sheet: Sheet, headers: Sequence[str]) -> None:
        self._result, self._parts = sheet.result, sheet.variant.parts if sheet.variant else ()
        self._quantities_by_name = {
            str(quantity): quantity for part in self._parts for quantity in part.quantities
        }
        numbers = [int(m["number"]) for m in map(_NUMBERED_HEADER.fullmatch, headers) if m]
        # Numbers past the sheet's last question can only count single answers.
        self._numbers_single_answers = max(numbers, default=0) > len(self._parts)

    @cached_property
    def _keyed_answers(self) -> list[list[KeyedAnswer]]:
        return [_list_keyed_answers(*pair) for pair in enumerate(self._parts, 1)]

    @cached_property
    def _part_targets(self) -> list[tuple[Target, ...]]:
        """The answers of each part on paper, where a formula is written and not chosen."""
        part_targets: list[tuple[Target, ...]] = []
        for part, keyed_answers in zip(self._parts, self._keyed_answers, strict=True):
            names = part.json_fields.get("formulas", ())
            formulas = [parse_quantity(self._result.prepared, name) for name in names]
            quantities = part.quantities or answer_fields.get_quiz_content(part).quantities
            part_targets.append((*quantities, *(formulas or keyed_answers)))
        return part_targets

    @cached_property
    def targets(self) -> list[Target]:
        """The distinct answers that the sheet asks for, in order."""
        return list(dict.fromkeys(*targets for targets in self._part_targets))

    @cached_property
    def quiz_boxes(self) -> list[tuple[Target, Text]]:
        """The answer and the label of each box of the sheet's quiz, in order."""
        result, boxes = self._result, list[tuple[Target, Text]]()
        for part, keyed_answers in zip(self._parts, self._keyed_answers, strict=True):
            formatter = make_step_formatter(result, 0, Style())
            groups = answer_fields.group_quantities(answer_fields.get_quiz_content(part).quantities)
            for quantity in (*group for group in groups):
                is_array = np.ndim(get_quantity_value(result, quantity))
                boxes += (
                    (entry, answer_fields.format_box_label(formatter, part, entry))
                    for entry in (
                        list_entry_quantities(result, quantity) if is_array else [quantity]
                    )
                )
            boxes += ((answer, answer.answer_field.label) for answer in keyed_answers)
        return boxes

    @cached_property
    def _targets_by_label(self) -> dict[str, tuple[Target, ...]]:
        """The answers that a prompt, a keyed answer's label or a heading of the key stands for."""
        labels: dict[str, tuple[Target, ...]] = {}
        for part, targets in zip(self._parts, self._part_targets, strict=True):
            keyed_answers = [target for target in targets if isinstance(target, KeyedAnswer)]
            labels[format_inline(part.prompt)] = targets
            for heading, value in part.answers:
                if quantity := self._quantities_by_name.get(getattr(value, "quantity", "")):
                    labels[format_inline(heading)] = (quantity,)
                elif len(part.answers) == 1:  # one heading lists several choices
                    labels[format_inline(heading)] = tuple(
                        item for item in keyed_answers if isinstance(item.answer_field, ChoiceField)
                    )
            for answer in keyed_answers:
                labels[answer.name] = labels[format_inline(answer.answer_field.label)] = (answer,)
        return {normalize_label(label): targets for label, targets in labels.items()}

    @cached_property
    def _targets_by_box_label(self) -> dict[str, tuple[Target, ...]]:
        return {
            text: (target,) for target, label in self.quiz_boxes for text in list_spellings(label)
        }

    def resolve_header(self, header: str) -> tuple[Target, ...]:
        """Return what the column `header` holds, in order, or () if the sheet lacks it."""
        if header in self._quantities_by_name:  # the usual header needs no parsing
            return (self._quantities_by_name[header],)
        if request := _CANVAS_REQUEST.search(header):
            return self._targets_by_box_label.get(normalize_label(request["label"]), ())
        header = _CANVAS_QUESTION_ID.sub("", header)
        match = _NUMBERED_HEADER.fullmatch(header)
        text = match["text"] if match else header
        if targets := self._targets_by_label.get(normalize_label(text)):
            return targets
        for name in _iter_candidate_names(text):
            with suppress(InputError):
                return (self._resolve_name(name),)
        if match:
            return self._resolve_number(int(match["number"]), match["letter"])
        return self._targets_by_box_label.get(normalize_label(text), ())

    def _resolve_name(self, name: str) -> QuantityId:
        """Return the quantity `name`. One without a step takes the sheet's, or the first."""
        quantity = resolve_quantity_name(self._result, name)
        if node := self._find_node_target(quantity):
            return node
        if is_formula(quantity) and quantity.kind != "gradient":
            first = quantity._replace(step=int(quantity.kind in UPDATED_KINDS))
            quantity = parse_quantity(self._result.prepared, str(first))
        if not is_formula(quantity):
            get_quantity_value(self._result, quantity)  # raises if the run has no such step
        return quantity

    def _find_node_target(self, quantity: QuantityId) -> QuantityId | None:
        """Return the node of the sheet's graph that `quantity` names, with its row and step."""
        for target in self.targets:
            if isinstance(target, QuantityId) and target.kind in NODE_KINDS:
                completed = quantity._replace(
                    row=quantity.row or target.row, step=quantity.step or 0
                )
                if completed.kind == "gradient" and completed.row:  # a graph has one row's loss
                    completed = completed._replace(kind="adjoint")
                node = to_node_quantity(self._result.prepared, completed)
                if node and node._replace(slot=target.slot) == target:
                    return target
        return None

    def _resolve_number(self, number: int, letter: str | None) -> tuple[Target, ...]:
        if number < 1:
            return ()
        if self._numbers_single_answers and not letter:
            return tuple(self.targets[number - 1 : number])
        targets = tuple(*targets for targets in self._part_targets[number - 1 : number])
        index = ord(letter.lower()) - ord("a") if letter else None
        return targets if index is None else targets[index : index + 1]


def _iter_candidate_names(text: str) -> Iterator[str]:
    """Yield the parts of a question's `text` that may name a quantity, the likeliest first."""
    if len(names := set(_QUANTITY_IN_TEXT.findall(text))) == 1:
        yield from names
    shortened_text = re.sub(r"\s\([^()]*\)|[?=:]\s.*", "", text)
    for candidate in dict.fromkeys((text, shortened_text, text.rpartition(": ")[2])):
        name = _INSTRUCTION_WORDS.sub("", candidate.strip(" ?.:=*"))
        name = re.sub(r"(?:one|the first) (?=step|update)", "1 ", name)
        if 0 < len(name) <= _MAX_NAME_LENGTH:
            yield name
