"""Parsing of a submission: lines of `QUANTITY = number or formula`, and `=` continuations."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple, TypeGuard

from explainer.errors import InputError
from explainer.quantities.registry import UPDATED_KINDS, QuantityId, get_quantity_registry
from explainer.reports.step.quantity_parser import is_formula, parse_quantity
from explainer.symbolic.evaluation import CONSTANT_VALUES
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.str_printer import to_source
from explainer.text_format import truncate_text
from explainer.tutor.answers.adam_notation import names_first_moment, rename_moments
from explainer.tutor.answers.answer import (
    MAX_ANSWER_LENGTH,
    RELATION_SIGN,
    Answer,
    expand_augmented_assignment,
    parse_answer,
    parse_array,
    parse_calculation,
    validate_length,
)
from explainer.tutor.answers.calculations import evaluate_calculation
from explainer.tutor.answers.lists import expand_list, expand_matrix_form
from explainer.tutor.answers.name_resolution import infer_step, is_true_value, resolve_quantity_name
from explainer.tutor.answers.rounded_array import RoundedValue
from explainer.tutor.answers.rounded_number import RoundedNumber, parse_rounded_numbers
from explainer.tutor.answers.shape_checks import Misshapen, check_number_shape
lazy from explainer.pipeline.solve import TrainingResult

MAX_ANSWER_COUNT = 500
_COMMENT = re.compile(r"#[^`]*$|^\s*#.*")
# A bullet, a label such as "Q2b)", "(ii)" or "Step 2:", or a connective such as "so".
_LINE_PREFIX = re.compile(
    r"^\s*(?:(?:[0-9]+ ?[a-h]?[.)]|\(?(?:[a-h]|[ivx]{1,4}|[0-9]+)\)|[0-9]+\([a-h]\)|[-*•]"
    r"|(?i:q|question|exercise|part) ?(?:[0-9]+[a-h]?|[a-h])[.):]|Q[0-9]+[a-h]?(?=\s+[\w∂∇])"
    r"|(?i:step|iteration|update|epoch) ?[0-9]+[.):](?=.*[=≈←])"
    r"|(?i:so|then|and|thus|hence|therefore|finally),?|(?i:answer|ans):|[∴⇒]|=>)\s+){1,4}"
)
_HEADING = re.compile(
    r"(?:name|student|date|variant|question|exercise|step)\b|(?:iteration|update|epoch) \d+:?$",
    re.IGNORECASE,
)
_EMPHASIS = re.compile(r"^\*\*(.+)\*\*$|(.+?) *[✓✔]$")
_ANSWER_SEPARATOR = re.compile(
    r"(?<=[0-9\]])(?:[,;]|,? and )\s*(?=(?!\d)(?:[^\s=(),`]|,(?=[0-9]+\]))+\s*[-−+*/]?=)"
)
_LATEX_MARKUP = re.compile(r"^(?:\$+|\\[(\[])|(?:\$+|\\[)\]]|\\\\)$|&(?=\s*=)")
_LATEX_RELATION = re.compile(r"\\(?:approx|leftarrow|gets)(?![a-z])")
_REPR_KEYWORD = re.compile(
    r",\s*(?:dtype|grad_fn|requires_grad|device|shape)=(?:\([^()]*\)|[^,()]+)"
)
_SCALAR_REPR = re.compile(r"(?:np\.float(?:32|64)|tensor|array)\(([-+0-9.e]+)\)")
_ROUNDING_NOTE = re.compile(r"\(?(?:(?:to )?[0-9] ?(?:s\.? ?f|d\.? ?p)|approx|rounded)\.?\)?$")
_VERBAL_EQUALS = re.compile(r": |(?: is| becomes|->|→)(?: about)? ?(?=[-−.0-9])")
_OPERATOR_AT_EDGE = re.compile(r"^[-−–+*×·/÷^!<>]|[-−–+*×·/÷^!<>%]$")


class UnparsedAnswer(NamedTuple):
    """An answer that failed to parse. It keeps its index in the submission."""

    text: str
    reason: str
    quantity: QuantityId | None = None  # None if the name failed to parse too

    @property
    def is_correct(self) -> bool:
        """Always False."""
        return False


Entry = Answer | UnparsedAnswer


def parse_entries(
    result: TrainingResult, lines: Iterable[str], source: str = "", earlier: Sequence[Entry] = ()
) -> list[Entry]:
    """Return the entries parsed from `lines`, in the context of the `earlier` entries.

    If `source` is given, each parse error names it and the line number.
    """
    entries = list(earlier)
    statements = list(islice(_iter_statements(lines), MAX_ANSWER_COUNT + 1))
    has_paper_names = any(
        isinstance(entry, Answer) and entry.has_paper_names for entry in earlier
    ) or any(names_first_moment(result, statement[:200]) for _, statement in statements)
    for line_number, statement in statements:
        location = f"Line {line_number} of {source}: " * bool(source)
        _validate_answer_count(entries[len(earlier) :])
        try:
            validate_length(statement)
            renamed = rename_moments(result, statement) if has_paper_names else statement
            for answer in _parse_statement(result, renamed, entries):
                entries.append(answer._replace(has_paper_names=has_paper_names))
                _move_to_final_step(result, entries, len(earlier))
        except InputError as error:
            quantity = _find_line_quantity(result, statement, entries)
            entries.append(
                UnparsedAnswer(
                    truncate_text(statement, MAX_ANSWER_LENGTH), f"{location}{error}", quantity
                )
            )
    return entries[len(earlier) :]


def _iter_statements(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each statement of `lines` with its line number."""
    for line_number, line in _join_array_lines(lines):
        statements = _split_statements(line) if len(line) <= MAX_ANSWER_LENGTH else [line]
        yield from ((line_number, statement) for statement in statements)


def _join_array_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each line with its number, joining those of a matrix that is typed row by row."""
    first_number, pending = 0, ""
    for line_number, line in enumerate(lines, 1):
        is_open = pending.count("[") > pending.count("]") and len(pending) <= MAX_ANSWER_LENGTH
        if is_open and not RELATION_SIGN.search(_REPR_KEYWORD.sub("", line)):
            pending = f"{_COMMENT.sub('', pending)} {line.strip()}"
            continue
        if first_number:
            yield first_number, pending
        first_number, pending = line_number, line
    if first_number:
        yield first_number, pending


def _move_to_final_step(result: TrainingResult, entries: list[Entry], first_index: int) -> None:
    """If the last entry is a final parameter, move the incorrect ones before it to that step."""
    final = entries[-1]
    if not _is_inferred_parameter(final) or final.quantity.step != result.run.last_step:
        return
    names = {final.quantity.name}
    for index in reversed(range(first_index, len(entries) - 1)):
        entry = entries[index]
        if not _is_inferred_parameter(entry) or entry.quantity.name in names:
            return
        if is_true_value(result, entry):
            return
        names.add(entry.quantity.name)
        entries[index] = entry._replace(quantity=entry.quantity._replace(step=result.run.last_step))


def _is_inferred_parameter(entry: Entry) -> TypeGuard[Answer]:
    return (
        isinstance(entry, Answer) and entry.is_step_inferred and entry.quantity.kind == "parameter"
    )


def _find_line_quantity(
    result: TrainingResult, line: str, earlier: Sequence[Entry]
) -> QuantityId | None:
    """Return the quantity of an unparsed `line`, so that its continuations can be graded."""
    if not (left := RELATION_SIGN.split(line[:200], maxsplit=1)[0].strip()):
        return earlier[-1].quantity if earlier else None
    try:
        return resolve_quantity_name(result, left)
    except InputError:
        return None


def _validate_answer_count(answers: Sequence[Entry]) -> None:
    if len(answers) >= MAX_ANSWER_COUNT:
        raise InputError(
            f"At most {MAX_ANSWER_COUNT} answers can be checked at once. Split them into parts."
        )


def insert_entry(entries: list[Entry], entry: Entry, index: int | None = None) -> int:
    """Store `entry` in `entries`, and return its index.

    It replaces the entry at `index` or, if that is None, an earlier numeric answer for the same
    quantity. Otherwise it is appended.
    """
    is_new_number = (
        isinstance(entry, Answer) and not entry.is_continuation and not is_formula(entry.quantity)
    )
    if index is None and is_new_number:
        index = next(
            (i for i, existing in enumerate(entries) if existing.quantity == entry.quantity), None
        )
    if index is None:
        _validate_answer_count(entries)
        index = len(entries)
    entries[index : index + 1] = [entry]
    return index


def _split_statements(line: str) -> list[str]:
    """Return the statements of `line`, without its label, comment and rounding note."""
    line = _LINE_PREFIX.sub("", _COMMENT.sub("", line)).strip()
    line = _EMPHASIS.sub(r"\1\2", line)
    line = _LATEX_RELATION.sub("=", _LATEX_MARKUP.sub("", line))
    line = _SCALAR_REPR.sub(r"\1", _REPR_KEYWORD.sub("", line)).strip()
    line = _ROUNDING_NOTE.sub("", line).strip()
    if not (relation := RELATION_SIGN.search(line)):
        return [] if not line or _HEADING.match(line) else [_VERBAL_EQUALS.sub(" = ", line, 1)]
    first, *others = _ANSWER_SEPARATOR.split(line[relation.start() :])  # not inside "w1, w2 ="
    return [line[: relation.start()] + first, *others]


def _parse_statement(result: TrainingResult, line: str, entries: Sequence[Entry]) -> list[Answer]:
    line = expand_augmented_assignment(line, partial(_get_updated_symbol, result))
    earlier_quantities = [entry.quantity for entry in entries if entry.quantity]
    left, *rest = (side.strip() for side in RELATION_SIGN.split(line, maxsplit=1))
    example = f"{result.prepared.model.parameters[-1].name}@1 = 0.767"
    if not rest:
        raise InputError(f'There is no = in "{line[:60]}". An answer looks like {example}.')
    if not left and entries and entries[-1].quantity is None:
        raise InputError("This continues the line above, whose quantity cannot be read.")
    if not left and not entries:
        raise InputError(f"The first line must name its quantity before the =, as in {example}.")
    if _OPERATOR_AT_EDGE.search(left):
        raise InputError(f'"{left[:60]}" is not a name. An answer looks like {example}.')
    answers: list[Answer] = []
    earlier = [entry for entry in entries if isinstance(entry, Answer)]
    components = expand_matrix_form(result, left, rest[0])
    for name, text in components or expand_list(result, left, rest[0], MAX_ANSWER_COUNT):
        quantity = resolve_quantity_name(result, name) if name else earlier_quantities[-1]
        step = None
        # The full name gradient.w denotes the formula, so it gets no inferred step.
        names_formula = (
            quantity.kind == "gradient" and left == name and left.startswith("gradient.")
        )
        if is_formula(quantity) and not names_formula:
            step = _infer_numeric_step(result, quantity, text, earlier)
        if step is not None:
            quantity = parse_quantity(result.prepared, str(quantity._replace(step=step)))
        is_continuation = (
            not left and quantity == earlier_quantities[-1] and isinstance(entries[-1], Answer)
        )
        previous_value = _find_previous_value(quantity, earlier)
        answer = parse_answer(result, quantity, text, previous_value, bool(components))
        answers.append(
            answer._replace(is_continuation=is_continuation, is_step_inferred=step is not None)
        )
        if quantity.step == result.run.last_step:  # later items of the list are final too
            earlier.append(answers[-1])
    return answers


def _get_updated_symbol(result: TrainingResult, name: str) -> str:
    """Return what a formula calls the quantity `name`, which an update must set."""
    quantity = resolve_quantity_name(result, name)
    if quantity.kind not in ("parameter", "state"):
        raise InputError(f"-= and += update a parameter, and {name} is not one. Write = instead.")
    return to_source(Variable(quantity.slot or quantity.name))


def _infer_numeric_step(
    result: TrainingResult, quantity: QuantityId, text: str, earlier: Sequence[Answer]
) -> int | None:
    """Return the step of an answer with a numeric side, or None if each side is a formula."""
    for side in map(str.strip, reversed(RELATION_SIGN.split(text))):
        if array := parse_array(result, side, quantity):
            return infer_step(result, quantity, _fit_number(result, quantity, array), earlier)
        if numbers := parse_rounded_numbers(side):
            return infer_step(result, quantity, _fit_number(result, quantity, numbers[0]), earlier)
        if (calculation := parse_calculation(result, quantity, side)) is not None:
            number = None
            if set(find_variables(calculation)) <= CONSTANT_VALUES.keys():
                number = _fit_number(result, quantity, evaluate_calculation(calculation, {}, ()))
            return infer_step(result, quantity, number, earlier)
    return None


def _fit_number(
    result: TrainingResult, quantity: QuantityId, number: RoundedValue
) -> RoundedValue | None:
    """Return `number` in the shape of the parameter or cost `quantity`, or None if it differs."""
    shape: tuple[int | str, ...] = ()
    if quantity.kind in UPDATED_KINDS:
        shape = get_quantity_registry(result.prepared).parameters[quantity.name].shape
    fitted = check_number_shape(number, tuple(map(int, shape)), accepts_row=True)
    return None if isinstance(fitted, Misshapen) else fitted


def _find_previous_value(quantity: QuantityId, earlier: Sequence[Answer]) -> float | None:
    """Return the student's value of `quantity` at the previous step, or None."""
    previous = quantity._replace(step=(quantity.step or 0) - 1)
    numbers = (answer.number for answer in reversed(earlier) if answer.quantity == previous)
    return next((number.value for number in numbers if isinstance(number, RoundedNumber)), None)
