"""The UI's command-line settings. This module has no expensive imports."""

from dataclasses import dataclass, field

from explainer.document import Style


@dataclass(frozen=True)
class Settings:
    """The display mode and restrictions of one application instance."""

    ascii_only: bool = False
    is_presenting: bool = False  # presenter mode, for a projector
    is_light: bool = False
    style: Style = field(default_factory=Style)
    has_braille: bool = True  # whether the console's font has braille patterns
    is_remote: bool = False  # a browser client, which may not read, list or write the host's files
