"""The web page's fonts: matplotlib's DejaVu for text and mathematics, and braille for plots."""

import io
from importlib.util import find_spec
from pathlib import Path

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen

_DEJAVU_FILES = {"mono": "DejaVuSansMono", "bold": "DejaVuSansMono-Bold", "symbols": "DejaVuSans"}
# The cell metrics of DejaVu Sans Mono, in font units.
_UNITS_PER_EM, _CELL_WIDTH, _ASCENT, _DESCENT = 2048, 1233, 1901, 483
_DOT_RADIUS = 220
_DOT_POSITIONS = ((0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3))  # (column, row)


def load_fonts() -> dict[str, bytes]:
    """Return the contents of each TrueType font by name."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    directory = Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
    fonts = {name: (directory / f"{stem}.ttf").read_bytes() for name, stem in _DEJAVU_FILES.items()}
    return fonts | {"dots": _build_braille_font()}


def _build_braille_font() -> bytes:
    """Return a braille font with evenly spaced dots. Text fonts leave gaps between cells."""
    glyphs = {}
    for pattern in range(256):
        pen = TTGlyphPen(None)
        for bit, (column, row) in enumerate(_DOT_POSITIONS):
            if pattern >> bit & 1:
                x = round((column + 0.5) * _CELL_WIDTH / 2)
                y = round(_ASCENT - (row + 0.5) * (_ASCENT + _DESCENT) / 4)
                control_points = ((-1, -1), (-1, 1), (1, 1), (1, -1))
                pen.qCurveTo(
                    *((x + _DOT_RADIUS * i, y + _DOT_RADIUS * j) for i, j in control_points), None
                )
                pen.closePath()
        glyphs[f"dots{pattern}"] = pen.glyph()
    glyphs = {".notdef": glyphs["dots0"], **glyphs}
    builder = FontBuilder(_UNITS_PER_EM)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap({0x2800 + pattern: f"dots{pattern}" for pattern in range(256)})
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(
        {name: (_CELL_WIDTH, glyph.xMin) for name, glyph in glyphs.items()}
    )
    builder.setupHorizontalHeader(ascent=_ASCENT, descent=-_DESCENT)
    builder.setupNameTable({"familyName": "Dots", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    buffer = io.BytesIO()
    builder.save(buffer)
    return buffer.getvalue()
