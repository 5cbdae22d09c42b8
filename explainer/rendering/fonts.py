"""Font loading for PDF output, and detection of missing glyphs."""

import re

import typst
lazy from matplotlib.ft2font import FT2Font

# Typst bundles Latin, Greek, Cyrillic and math fonts; listing the system fonts is slow.
_UNBUNDLED_SCRIPT_PATTERN = re.compile("[\u0530-\u1cff\u2c00-\ufffc\U00010000-\U0010ffff]")


def load_fonts(text: str) -> tuple[typst.Fonts, list[str]]:
    """Return the fonts needed for `text`, and the letters of `text` that none of them covers."""
    unbundled_characters = set(_UNBUNDLED_SCRIPT_PATTERN.findall(text))
    fonts = typst.Fonts(include_system_fonts=bool(unbundled_characters))
    missing_letters = sorted(filter(str.isalpha, unbundled_characters))
    for font in fonts.fonts() if missing_letters else ():
        if font.path and missing_letters:
            missing_letters = _find_missing_letters(font.path, missing_letters)
    return fonts, missing_letters


def _find_missing_letters(path: str, letters: list[str]) -> list[str]:
    try:
        face = FT2Font(path)
    except OSError, RuntimeError:  # an emoji font, which has no letters
        return letters
    return [letter for letter in letters if not face.get_char_index(ord(letter))]
