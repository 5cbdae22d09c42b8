"""The colour of each role and branch, on a dark and on a light background.

Colour is never the only signal: names, markers and underlines carry the same meaning.
"""

from dataclasses import dataclass

from explainer.document import Role


@dataclass(frozen=True, eq=False)
class Palette:
    """Colours as `#rrggbb`."""

    ink: str  # default text colour, for media that define none
    paper: str  # background colour
    faint: str  # reasons, axes and earlier steps
    accent: str  # headings
    good: str
    warning: str
    highlight: str  # background of the subexpression that a rule rewrites
    role_colours: dict[Role, str]
    branch_colours: tuple[str, ...]
    heatmap_colours: tuple[str, ...]  # low to high; muted so that plots stay legible

    def get_colour(self, role: Role, branch: int = 0) -> str:
        """Return the colour of `branch`, which counts from 1, or of `role` if `branch` is 0."""
        if branch:
            return self.branch_colours[(branch - 1) % len(self.branch_colours)]
        return self.role_colours.get(role, self.ink)


DARK_PALETTE = Palette(
    ink="#e4e6eb",
    paper="#14161b",
    faint="#969ca8",
    accent="#8ab8ff",
    good="#6fd08c",
    warning="#ffb454",
    highlight="#4a4220",
    role_colours={
        Role.PARAMETER: "#6cb6ff",
        Role.INPUT: "#5fd3c4",
        Role.TARGET: "#8ddb7c",
        Role.PREDICTION: "#ffb454",
        Role.INTERMEDIATE: "#d9c7a0",
        Role.ERROR: "#ff8a80",
        Role.COST: "#ff9bd2",
        Role.GRADIENT: "#c4a7ff",
        Role.RATE: "#f0dc6a",
        Role.STATE: "#a9c1d9",
        Role.TEST: "#7fe3ff",
        Role.OPTIMUM: "#b8f26b",
    },
    branch_colours=("#6cb6ff", "#ffb454", "#8ddb7c", "#ff9bd2", "#f0dc6a", "#c4a7ff"),
    heatmap_colours=("#0b1020", "#182a4d", "#27456b", "#3f5f7d"),
)

LIGHT_PALETTE = Palette(
    ink="#1c1f26",
    paper="#ffffff",
    faint="#646b78",
    accent="#1f4f9e",
    good="#1a7337",
    warning="#a84b00",
    highlight="#fff2b3",
    role_colours={
        Role.PARAMETER: "#0b5cc4",
        Role.INPUT: "#00736b",
        Role.TARGET: "#2b7418",
        Role.PREDICTION: "#b04f00",
        Role.INTERMEDIATE: "#75602f",
        Role.ERROR: "#c4252b",
        Role.COST: "#b01e78",
        Role.GRADIENT: "#6f3cc9",
        Role.RATE: "#7d6600",
        Role.STATE: "#47627d",
        Role.TEST: "#006e96",
        Role.OPTIMUM: "#4c7000",
    },
    branch_colours=("#0b5cc4", "#b04f00", "#2b7418", "#b01e78", "#7d6600", "#6f3cc9"),
    heatmap_colours=("#ffffff", "#e3edf8", "#c3d7ec", "#9fbcdc"),
)

# For a terminal with an unknown background: ANSI colour names, which follow its theme.
ANSI_PALETTE = Palette(
    ink="default",
    paper="default",
    faint="dim",
    accent="default",
    good="green",
    warning="red",
    highlight="default",
    role_colours={
        Role.PARAMETER: "bright_blue",
        Role.INPUT: "cyan",
        Role.TARGET: "green",
        Role.PREDICTION: "yellow",
        Role.ERROR: "red",
        Role.COST: "bright_magenta",
        Role.GRADIENT: "magenta",
        Role.RATE: "yellow",
        Role.TEST: "bright_cyan",
        Role.OPTIMUM: "bright_green",
    },
    branch_colours=("bright_blue", "yellow", "green", "bright_magenta", "cyan", "red"),
    heatmap_colours=(),
)
