"""Filters that are applied to every rendered line of every widget."""

import re
from functools import cache

from rich.segment import Segment
from textual.color import Color
from textual.filter import LineFilter

from explainer.printing.characters import measure_cell_width, to_ascii
lazy from explainer.rendering.terminal.canvas import BRAILLE_TO_ASCII

_BRAILLE_RUN = re.compile("[\u2800-\u28ff]+")
_CONTROL_CHARACTERS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_ASCII_REPLACEMENTS = {
    char: replacement
    for replacement, chars in {
        "-": "─━═╌╍╴╶╸╺▔▁▀▄",
        "|": "│┃║╎╏▏▕▎▊▌▐",
        ">": "→▶►❯",
        "<": "←◀◄",
        "v": "▼",
        "^": "▲",
        "*": "●★",
        "o": "○",
    }.items()
    for char in chars
}


class SanitizeFilter(LineFilter):
    """Removes control characters. They have zero width, so the layout is unchanged."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        """Return `segments` without control characters."""
        return [
            segment
            if segment.text.isprintable()
            else Segment(_CONTROL_CHARACTERS.sub("", segment.text), segment.style)
            for segment in segments
        ]


class BrailleFilter(LineFilter):
    """Replaces braille patterns, for a console whose font lacks them."""

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        """Return `segments` with each braille pattern as the nearest ASCII character."""
        return [
            Segment(_BRAILLE_RUN.sub(_replace_braille, segment.text), segment.style)
            for segment in segments
        ]


def _replace_braille(match: re.Match[str]) -> str:
    return match[0].translate(BRAILLE_TO_ASCII)


class AsciiFilter(LineFilter):
    """Replaces each non-ASCII character, such as a border, with ASCII of the same cell width.

    Text is transliterated earlier, by `AppContext.sanitize_text`.
    """

    def apply(self, segments: list[Segment], background: Color) -> list[Segment]:
        """Return `segments` with only ASCII characters."""
        return [
            segment
            if segment.text.isascii()
            else Segment("".join(map(_to_ascii_cells, segment.text)), segment.style)
            for segment in segments
        ]


@cache
def _to_ascii_cells(char: str) -> str:
    if char in _ASCII_REPLACEMENTS:
        return _ASCII_REPLACEMENTS[char]
    if "\u2500" <= char <= "\u259f":
        return "+" if char < "\u2580" else "#"
    transliteration = to_ascii(char)
    replacement = (
        "?"
        if transliteration.startswith(("\\u", "\\U", "\\x"))
        else transliteration.lstrip("_^") or transliteration
    )
    return replacement[: measure_cell_width(char)].ljust(measure_cell_width(char))
