"""Rendering of figures as PNG, for hosts that remove or refuse SVG."""

import io
import json
import math
import re

import typst
lazy from PIL import Image

from explainer.document import GraphDiagram, NetworkDiagram, Plot
from explainer.rendering.fonts import load_fonts
lazy from explainer.rendering.diagram.scene import build_scenes
lazy from explainer.rendering.svg import render_svg
lazy from explainer.rendering.svg_diagram import render_scenes

_FONT = "Libertinus Serif"  # bundled with Typst
_CSS_PIXELS_PER_POINT = 4 / 3
_PIXELS_PER_INCH, _CSS_PIXELS_PER_INCH = 160.0, 96
_PAGE_SETUP = "#set page(width: auto, height: auto, margin: 0pt)\n"
_FIT_IMAGE = """#context {
  let size = measure(image(data, format: "svg"))
  let factor = calc.min(1, 600pt / size.width, 600pt / size.height)
  image(data, format: "svg", width: size.width * factor)
}"""


def rasterize_svg(svg: str) -> tuple[bytes, int, int]:
    """Return `svg` as a PNG on white, and its width and height in CSS pixels, at most 800."""
    image = _compile_png(svg, _FIT_IMAGE)
    scale = _CSS_PIXELS_PER_INCH / _PIXELS_PER_INCH
    width, height = Image.open(io.BytesIO(image)).size
    return image, math.ceil(width * scale), math.ceil(height * scale)


def render_png(figure: Plot | GraphDiagram | NetworkDiagram) -> tuple[bytes, int]:
    """Return `figure` as a PNG on white, and its width in CSS pixels."""
    if isinstance(figure, Plot):
        svg = render_svg(figure, (4.2, 3.0), _FONT)
    else:
        svg = render_scenes(build_scenes(figure), _FONT)
    width = float(re.findall(r'<svg[^>]* width="([\d.]+)pt"', svg)[0])
    image = _compile_png(svg, f'#image(data, format: "svg", width: {width}pt)')
    return image, round(width * _CSS_PIXELS_PER_POINT)


def _compile_png(svg: str, markup: str) -> bytes:
    """Return the PNG of the Typst `markup`, in which `data` holds the bytes of `svg`."""
    source = f"{_PAGE_SETUP}#let data = bytes({json.dumps(svg, ensure_ascii=False)})\n{markup}"
    image = typst.compile(
        source.encode(), font_paths=load_fonts(svg)[0], format="png", ppi=_PIXELS_PER_INCH
    )
    assert isinstance(image, bytes)
    return image
