"""Render docs/screenshot.png from the running application: `python docs/screenshot.py`.

The format is PNG because an SVG viewer may lack the font, which misaligns braille plots.
"""

import asyncio
from functools import cache
from pathlib import Path

from matplotlib import get_data_path
from matplotlib.ft2font import FT2Font
from PIL import Image, ImageDraw, ImageFont
from rich.style import Style
from textual.strip import Strip

from explainer.printing.palette import DARK_PALETTE
from explainer.problem.problem_file import load_problem
from explainer.tui.launcher import create_app
from explainer.tui.settings import Settings
from explainer.tui.walkthrough.screen import WalkthroughScreen

COLUMN_COUNT, ROW_COUNT = 80, 31
SCREEN_KEYS = (("]", "]", "]", *["right"] * 9), ("n", "n", "n", "]", "]", "]"))
FONT_SIZE, CELL_WIDTH, CELL_HEIGHT, MARGIN = 25, 15, 29, 16  # pixels
FONT_DIRECTORY = Path(get_data_path(), "fonts", "ttf")
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


async def render_screen_lines(keys: tuple[str, ...]) -> list[Strip]:
    """Return the walk-through's screen lines after pressing `keys`."""
    problem = load_problem("tiny")
    app = create_app(lambda: WalkthroughScreen(problem), Settings())
    async with app.run_test(size=(COLUMN_COUNT, ROW_COUNT)) as pilot:
        for key in (None, *keys):
            await (pilot.press(key) if key else pilot.pause())
            while (
                not (walkthrough := app.screen.walkthrough)
                or walkthrough.pending_transitions
                or not walkthrough.rendered
            ):
                await pilot.pause()
        await pilot.pause()
        return app.screen._compositor.render_strips()


@cache
def load_font(char: str, is_bold: bool) -> ImageFont.FreeTypeFont:
    """Return the first DejaVu font that has a glyph for `char`."""
    names = ["DejaVuSansMono-Bold"] * is_bold + ["DejaVuSansMono", "DejaVuSans"]
    paths = [str(FONT_DIRECTORY / f"{name}.ttf") for name in names]
    return ImageFont.truetype(
        next(path for path in paths if FT2Font(path).get_char_index(ord(char))), FONT_SIZE
    )


def draw_cell(canvas: ImageDraw.ImageDraw, x: int, y: int, char: str, style: Style) -> None:
    """Draw one terminal cell with its top left corner at pixel (`x`, `y`)."""
    foreground = style.color.get_truecolor().hex if style.color else DARK_PALETTE.ink
    background = style.bgcolor.get_truecolor().hex if style.bgcolor else DARK_PALETTE.paper
    if style.reverse:
        foreground, background = background, foreground
    canvas.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT - 1), background)
    if "\u2800" <= char <= "\u28ff":
        for bit, (dot_column, dot_row) in enumerate(BRAILLE_DOTS):
            if ord(char) >> bit & 1:
                center = (
                    x + (dot_column + 0.5) * CELL_WIDTH / 2,
                    y + (dot_row + 0.5) * CELL_HEIGHT / 4,
                )
                canvas.circle(center, 2.4, foreground)
    elif char == "▀":
        canvas.rectangle((x, y, x + CELL_WIDTH - 1, y + CELL_HEIGHT // 2), foreground)
    elif char != " ":
        canvas.text((x, y), char, foreground, load_font(char, bool(style.bold)))


def main() -> None:
    """Write screenshot.png in this script's directory."""
    screen_width = COLUMN_COUNT * CELL_WIDTH + MARGIN
    size = len(SCREEN_KEYS) * screen_width + MARGIN, ROW_COUNT * CELL_HEIGHT + 2 * MARGIN
    image = Image.new("RGB", size, DARK_PALETTE.paper)
    canvas = ImageDraw.Draw(image)
    for screen_index, keys in enumerate(SCREEN_KEYS):
        left = MARGIN + screen_index * screen_width
        for row, line in enumerate(asyncio.run(render_screen_lines(keys))):
            cells = [(char, style or Style()) for text, style, _ in line for char in text]
            for column, (char, style) in enumerate(cells):
                x, y = left + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
                draw_cell(canvas, x, y, char, style)
    image.save(Path(__file__).with_suffix(".png"), optimize=True)


if __name__ == "__main__":
    main()
