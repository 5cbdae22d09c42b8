"""The roles of the columns in a table of answers, as forms and LMSs name them."""

import re
from collections.abc import Sequence
from typing import NamedTuple


def _compile_pattern(pattern: str) -> re.Pattern[str]:
    return re.compile(pattern, re.IGNORECASE)


# In order of preference as the student's id.
_IDENTITY_HEADERS = (
    _compile_pattern(
        r"(?:your )?(?:(?:student|candidate|matric\w*|sis(?: user| login)?|user) ?"
        r"(?:id|number|no|nr)|id number|matrikel\w*|identifier|login)"
    ),
    _compile_pattern(r"id|student|user ?name|candidate"),
    _compile_pattern(r"(?:your |student )?e ?mail(?: address)?"),
    _NAME_HEADER := _compile_pattern(r"(?:your |full |student )?name|student"),
)
_NAME_PART_HEADERS = (
    _compile_pattern(r"(?:first|given) ?name"),
    _compile_pattern(r"(?:last|family|sur) ?name"),
)
_VARIANT_HEADER = _compile_pattern(
    r"(?:(?:which|what is|your|sheet|worksheet) )*(?:variante?|version|sheet)"
    r"(?: (?:number|no|nr|did you \w+|do you have|on your sheet))*"
)
_TIME_HEADER = _compile_pattern(
    r"time ?stamp|zeitstempel|horodateur|marca temporal|date|submitted(?: on| at)?|completed"
    r"|started(?: on)?|(?:start|completion|last modified) time"
)
_METADATA_HEADER = _compile_pattern(
    r"state|status|time taken|duration|attempt|section(?: sis)?(?: id)?|groups?|class|institution"
    r"|department|(?:total )?(?:score|points)|grade(?: [\d ]+)?|n (?:in)?correct|right answer \d+"
    r"|(?:quiz )?feedback|comments?|notes?|grade posted time"
)
_PER_QUESTION_METADATA = _compile_pattern(r"(?:points|feedback) - .*|.*\[(?:score|feedback)\]")
_MOODLE_QUESTION_HEADER = _compile_pattern(r"question \d+")
_CANVAS_POINTS_HEADER = _compile_pattern(r"[\d.]+")
_ANSWER_HEADER = _compile_pattern(
    r".*\w\]?@(?:\d+|last)\b(?![\w.]*\.[a-z]).*|(?:q|question|response) ?\d+"
)


class ColumnRoles(NamedTuple):
    """Column indices by role."""

    id_columns: tuple[int, ...]  # two if the id is a first and a last name
    name_columns: tuple[int, ...]
    variant_column: int | None
    question_text_columns: tuple[int, ...]  # Moodle's, which may name the variant
    answer_columns: tuple[int, ...]
    has_points_columns: bool  # Canvas's, which follow the answers and are empty if not drawn


def _normalize_header(header: str) -> str:
    return " ".join(re.sub(r"[^\w@]|_", " ", header).split())


def _find_columns(headers: Sequence[str], *patterns: re.Pattern[str]) -> list[int]:
    """Return the indices of the `headers` that match, in the order of `patterns`."""
    return [
        index
        for pattern in patterns
        for index, header in enumerate(headers)
        if pattern.fullmatch(_normalize_header(header))
    ]


def is_answer_header(cells: Sequence[str]) -> bool:
    """Return whether the row `cells` has a header that only a table of answers has."""
    return any(map(_ANSWER_HEADER.fullmatch, cells)) or bool(_find_columns(cells, _VARIANT_HEADER))


def assign_column_roles(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> ColumnRoles:
    """Return the role of each column. The id is the first, unless a form or an LMS put it later."""
    used_columns = [
        index for index, header in enumerate(headers) if header or any(row[index] for row in rows)
    ]
    identity_columns = _find_columns(headers, *_IDENTITY_HEADERS)
    name_parts = _find_columns(headers, *_NAME_PART_HEADERS)
    variant_columns = _find_columns(headers, _VARIANT_HEADER)
    metadata = {*_find_columns(headers, _TIME_HEADER, _METADATA_HEADER)}
    metadata.update(i for i, text in enumerate(headers) if _PER_QUESTION_METADATA.fullmatch(text))
    first_column, names = used_columns[0], [_normalize_header(text).lower() for text in headers]
    if "start time" in names and names[first_column] == "id":  # Microsoft Forms' response counter
        metadata.add(first_column)
    if not headers[first_column] and identity_columns:  # the index of a data frame
        metadata.add(first_column)
    if is_canvas := "n correct" in names:
        metadata.update(
            i for i, name in enumerate(headers) if _CANVAS_POINTS_HEADER.fullmatch(name)
        )
    has_responses = any(name.startswith("response ") for name in names)
    question_texts = _find_columns(headers, _MOODLE_QUESTION_HEADER) if has_responses else []

    def is_filled(column: int) -> bool:
        return 2 * sum(row[column] not in ("", "anonymous") for row in rows) > len(rows)

    other_columns = {*metadata, *name_parts, *variant_columns, *question_texts}
    id_columns = [first_column]
    if is_canvas or first_column in other_columns or is_answer_header([headers[first_column]]):
        candidates = [i for i in identity_columns if i not in metadata and is_filled(i)]
        remaining = [i for i in used_columns if i not in {*other_columns, *identity_columns}]
        id_columns = candidates[:1] or name_parts or remaining[:1]
        id_columns = [i for i in id_columns if not is_answer_header([headers[i]])]
    full_names = [i for i in _find_columns(headers, _NAME_HEADER) if is_filled(i)]
    other_columns.update(identity_columns, id_columns)
    return ColumnRoles(
        tuple(id_columns),
        tuple(i for i in name_parts or full_names[:1] if i not in id_columns),
        next(iter(variant_columns), None),
        tuple(question_texts),
        tuple(index for index in used_columns if index not in other_columns),
        is_canvas,
    )
