"""Parsing of a typed vector or matrix: `[1, 2]`, `[[1, 2], [3, 4]]` or `[1 2; 3 4]`."""

import re
from collections.abc import Callable

from explainer.errors import InputError
from explainer.symbolic.model.notation import BRACKET_DEPTH_CHANGES
from explainer.text_format import truncate_text
from explainer.tutor.answers.rounded_array import RoundedArray
from explainer.tutor.answers.rounded_number import RoundedNumber

_TRANSPOSE_SUFFIX = re.compile(r"\s*(?:\^T|\^\{T\}|ᵀ|\^\\top|\.T|')$")
_ARRAY_REPR = re.compile(r"(?:\w+\.)?(?:[aA]rray|tensor|matrix)\((.*)\)")
_LATEX_MATRIX = re.compile(r"\\begin\{[bp]matrix\}(.*?)(?:\\\\\s*)?\\end\{[bp]matrix\}")
_GROUPED_DIGITS = re.compile(r"(?<![0-9.])[0-9]+,[0-9]+")
_SPACE_SEPARATED_NUMBERS = re.compile(r"(?:[-−+]?[0-9.]+(?:[eE][-+]?[0-9]+|/[0-9.]+)?(?:\s+|$))+")


def parse_array_literal(
    text: str, parse_entry: Callable[[str], RoundedNumber | None]
) -> RoundedArray | None:
    """Return `text` as an array, or None if it is not one bracketed list of numbers.

    `parse_entry` returns None for text that is not a number. Raise InputError for ragged rows.
    """
    literal, is_transposed = _unwrap_literal(text)
    if (content := _strip_brackets(literal)) is None:
        return None
    rows = _split_rows(content)
    cells = [_split_cells(row) for row in rows or [content]]
    entries = [parse_entry(cell) for row in cells for cell in row]
    numbers = tuple(entry for entry in entries if entry is not None)
    if len(entries) < 2 and not (numbers and literal.startswith("[")):
        return None  # a formula or a number in brackets
    if len(numbers) < len(entries):
        cell = [*row for row in cells][entries.index(None)]
        raise InputError(f'Each entry must be a number, and "{truncate_text(cell, 40)}" is not.')
    if len(lengths := dict.fromkeys(map(len, cells))) > 1:
        first, second, *_ = lengths
        raise InputError(f"The rows must have one length, but these have {first} and {second}.")
    array = RoundedArray(numbers, (len(cells), len(cells[0])) if rows else (len(numbers),))
    return array.transpose() if is_transposed else array


def _unwrap_literal(text: str) -> tuple[str, bool]:
    """Return a printed or LaTeX array as a bracketed list, and whether it is transposed."""
    literal, transpose_count = _TRANSPOSE_SUFFIX.subn("", text.strip())
    if match := _ARRAY_REPR.fullmatch(literal):
        literal = match[1].strip()
    elif match := _LATEX_MATRIX.fullmatch(literal):
        literal = "[" + match[1].replace("&", ",").replace("\\\\", ";") + "]"
    return literal, bool(transpose_count)


def split_list(text: str) -> list[str]:
    """Return the items of a list, row or column, with or without brackets; or the matrix's rows."""
    literal = _unwrap_literal(text)[0]
    content = _strip_brackets(literal)
    if ";" in literal and "[" not in literal:  # the commas are decimal marks
        return _split_outside_brackets(content or literal, ";")
    rows = [_split_cells(row) for row in _split_rows(content or literal)]
    if not rows:
        return _split_cells(content or literal)
    if len(rows) == 1:
        return rows[0]
    return [f"[{', '.join(row)}]" if row[1:] else row[0] for row in rows]


def _strip_brackets(text: str) -> str | None:
    """Return the content of `text` if one pair of brackets encloses all of it, or else None."""
    depth = 0
    for index, character in enumerate(text):
        if (depth := depth + BRACKET_DEPTH_CHANGES.get(character, 0)) <= 0:
            return text[1:-1].strip() if 0 < index == len(text) - 1 else None
    return None


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    """Return the nonblank parts of `text` between the separators that no bracket encloses."""
    parts, depth = [""], 0
    for character in text:
        depth += BRACKET_DEPTH_CHANGES.get(character, 0)
        if character == separator and not depth:
            parts.append("")
        else:
            parts[-1] += character
    parts = [part.strip() for part in parts]
    return parts if parts[-1] or not parts[1:] else parts[:-1]


def _split_rows(content: str) -> list[str]:
    """Return the content of each row of a matrix, or [] if `content` is that of a vector."""
    if len(rows := _split_outside_brackets(content, ";")) == 1:
        if not content.startswith("["):
            return []
        rows = _split_outside_brackets(re.sub(r"\]\s*\[", "],[", content), ",")
    return [(row.startswith("[") and _strip_brackets(row)) or row for row in rows]


def _split_cells(row: str) -> list[str]:
    if _SPACE_SEPARATED_NUMBERS.fullmatch(row):
        return row.split()
    # In `1,234, 5,678` only the commas before a space separate.
    if re.search(r",\s", row) and _GROUPED_DIGITS.search(row):
        return _split_outside_brackets(re.sub(r",\s", ";", row), ";")
    return _split_outside_brackets(row, ",")
