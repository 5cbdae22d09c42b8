"""Options for rendering a Document."""

from dataclasses import dataclass
from typing import Literal

from explainer.document import Detail

Paper = Literal["a4", "letter"]


@dataclass(frozen=True)
class PrintOptions:
    """Rendering options. Each format ignores those that do not apply to it."""

    paper: Paper = "a4"  # PDF, LaTeX and printed HTML
    slides: bool = False  # PDF: slides instead of notes
    fragment: bool = False  # LaTeX and HTML: no preamble, for inclusion in another document
    detail: Detail = "normal"  # "full" expands the substeps
    width: int = 100  # text: columns
    colour: bool = False  # text: ANSI colors
    ascii: bool = False  # text: ASCII characters only
