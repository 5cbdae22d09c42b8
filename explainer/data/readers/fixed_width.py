"""Splitting of lines whose columns are separated by spaces."""

import re
from collections import Counter
from collections.abc import Callable

# A cell is quoted, or ends at the next space (single-word) or double space (multi-word).
_SINGLE_WORD_CELL = re.compile(r'"[^"]*"|[^ \t]+')
_MULTI_WORD_CELL = re.compile(r'"[^"]*"|[^ \t]+(?: [^ \t]+)*')
_CELL_WITH_UNIT = re.compile(r'"[^"]*"|[^ \t]+(?: [(\[][^()\[\]]{1,20}[)\]])?')
_LISTED_NAMES = re.compile(r"(?<![^,;]) *[^\W\d][^,;]*")
_TWO_NUMBERS = re.compile(r"(?<!\S)[-+]?[\d.,]*\d (?!\d{3}\b)[-+.]?\d")
_COMMENT = re.compile(r"^\s*([#%]+|//)\s+(?=\S)|^Data: ")


def build_aligned_splitter(
    sample: list[str], should_use_positions: bool
) -> Callable[[str], list[str]]:
    """Return a function that splits a line into cells, inferred from the `sample` lines."""
    multi_word_lines = [line for line in sample if not _TWO_NUMBERS.search(line)]
    modal_lengths = {
        _SINGLE_WORD_CELL: _find_modal_length(_SINGLE_WORD_CELL, sample),
        _MULTI_WORD_CELL: _find_modal_length(_MULTI_WORD_CELL, multi_word_lines),
    }
    pattern = max(modal_lengths, key=modal_lengths.__getitem__)
    column_count = modal_lengths[pattern][1]
    spans = _find_column_spans(pattern, sample, column_count) if should_use_positions else []

    def split_line(line: str) -> list[str]:
        if pattern is _SINGLE_WORD_CELL and line.isascii() and '"' not in line:
            cells = line.split()
            if len(cells) == column_count and cells[0][0] not in "#%/":
                return cells
        line = _COMMENT.sub(lambda match: match[1] or "", line)
        for candidate in (
            pattern,
            _MULTI_WORD_CELL,
            _SINGLE_WORD_CELL,
            _CELL_WITH_UNIT,
            _LISTED_NAMES,
        ):
            if len(cells := candidate.findall(line)) == column_count:
                break
        else:
            cells = _split_by_position(pattern, line, spans) or pattern.findall(line)
        return [cell.strip('"') for cell in cells]

    return split_line


def _find_modal_length(pattern: re.Pattern[str], lines: list[str]) -> tuple[int, int]:
    """Return the number of `lines` with the most common cell count, and that cell count."""
    length_counts = Counter(len(pattern.findall(line)) for line in lines)
    return max(
        ((line_count, length) for length, line_count in length_counts.items() if length > 1),
        default=(0, 1),
    )


def _find_column_spans(
    pattern: re.Pattern[str], lines: list[str], column_count: int
) -> list[tuple[int, int]]:
    """Return the start and end offset of each column, or [] if the columns overlap."""
    rows = [[cell.span() for cell in pattern.finditer(line.expandtabs())] for line in lines[1:]]
    columns = zip(*(row for row in rows if len(row) == column_count), strict=True)
    spans = [
        (min(start for start, _ in column), max(end for _, end in column)) for column in columns
    ]
    return spans if all(spans[i - 1][1] < spans[i][0] for i in range(1, len(spans))) else []


def _split_by_position(
    pattern: re.Pattern[str], line: str, spans: list[tuple[int, int]]
) -> list[str]:
    """Return the cells of `line` by overlap with `spans`, or [] if two numbers would merge."""
    if not 0 < len(spans) <= 100 or "  " not in f" {line}".expandtabs():
        return []
    cells = [""] * len(spans)
    for word in pattern.finditer(line.expandtabs()):
        overlaps = [min(end, word.end()) - max(start, word.start()) for start, end in spans]
        column = overlaps.index(max(overlaps))
        if word[0][-1].isdigit() and (cells[column][-1:].isdigit() or max(overlaps) <= 0):
            return []
        cells[column] = f"{cells[column]} {word[0]}".lstrip()
    return cells
