"""Textual themes built from the palettes, so that widgets and formulas share their colours.

Stylesheets may use `$faint` and `$line` in addition to Textual's variables.
"""

from dataclasses import replace

from textual.color import Color
from textual.theme import Theme

from explainer.printing.palette import DARK_PALETTE, LIGHT_PALETTE, Palette


def _increase_contrast(palette: Palette, foreground: str, background: str) -> Palette:
    """Return `palette` with its colours blended towards `foreground`, for a projector."""

    def blend_with_foreground(color: str, factor: float = 0.2) -> str:
        return Color.parse(color).blend(Color.parse(foreground), factor).hex

    return replace(
        palette,
        ink=foreground,
        paper=background,
        faint=blend_with_foreground(palette.faint, 0.6),
        accent=blend_with_foreground(palette.accent),
        role_colours={
            role: blend_with_foreground(color) for role, color in palette.role_colours.items()
        },
    )


PALETTES = {
    "dark": DARK_PALETTE,
    "light": LIGHT_PALETTE,
    "dark-contrast": _increase_contrast(DARK_PALETTE, "#ffffff", "#000000"),
    "light-contrast": _increase_contrast(LIGHT_PALETTE, "#000000", "#ffffff"),
}


def get_theme_name(is_light: bool, is_presenting: bool) -> str:
    """Return the key in PALETTES for these settings."""
    return ("light" if is_light else "dark") + "-contrast" * is_presenting


def build_theme(name: str) -> Theme:
    """Return the Textual theme for `PALETTES[name]`."""
    palette = PALETTES[name]

    def blend_with_background(color: str, factor: float) -> str:
        return Color.parse(palette.paper).blend(Color.parse(color), factor).hex

    border_color = blend_with_background(palette.faint, 0.8 if "contrast" in name else 0.45)
    scrollbar_colors = {
        f"scrollbar{component}{state}": color
        for state in ("", "-hover", "-active")
        for component, color in (
            ("", palette.faint if state else border_color),
            ("-background", palette.paper),
        )
    }
    return Theme(
        name=name,
        dark=name.startswith("dark"),
        primary=palette.accent,
        secondary=palette.accent,
        accent=palette.accent,
        warning=palette.warning,
        error=palette.warning,
        success=palette.good,
        foreground=palette.ink,
        background=palette.paper,
        surface=blend_with_background(palette.faint, 0.06),
        panel=blend_with_background(palette.faint, 0.15),
        variables={
            "faint": palette.faint,
            "line": border_color,
            "text-muted": palette.faint,
            "border": palette.accent,
            "border-blurred": border_color,
            "block-cursor-background": blend_with_background(palette.accent, 0.3),
            "input-selection-background": blend_with_background(palette.accent, 0.35),
            **scrollbar_colors,
        },
    )
