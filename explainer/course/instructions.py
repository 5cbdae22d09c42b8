"""Instructions for a lesson's interactive parts, which differ by medium."""

import re

from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.lesson import Lesson, Medium
from explainer.document import Block, Paragraph, Span, format_text

_KEY_INSTRUCTION = re.compile(
    r"\b(?P<verb>[Pp]ress|[Hh]it)\s+(?:the\s+)?(?P<quote>`|\*{1,2}|['\"]|)"
    r"(?P<key>(?i:[pwg]|ctrl\+[og]|space(?:\s?bar)?|tab|enter)|[←→↑↓]|(?<=`)[][])"
    r"(?P=quote)(?:\s+key)?(?![\w-])"
)
_SPACE_ALTERNATIVE = re.compile(r",?\s+or\s+`?space`?\s+(?:for|to)\s+(?:\w+\s+){0,3}?step\b")
_TERMINAL_INSTRUCTIONS = {
    "run": "Press p to play the run, or space for one step.",
    "working": "→ and ← step through it. Enter turns the page.",
}
_PRINT_INSTRUCTIONS = {
    "walk": "To watch the run below step by step, type: {command}",
    "sliders": "To move the parameters yourself, type: {command}",
    "goal": "This one is best tried on screen: {command}",
}


def adapt_key_instructions(text: str, medium: Medium) -> str:
    """Return the Markdown `text` with each "press KEY" reworded, if `medium` lacks that key."""

    def replace_instruction(match: re.Match[str]) -> str:
        if medium == "web" and match["key"].lower() == "p":
            return f"{match['verb']} Play"
        initial = "O" if match["verb"].istitle() else "o"
        return f"{initial}pen this lesson in the terminal" + "\n" * match[0].count("\n")

    if medium == "terminal" or not _KEY_INSTRUCTION.search(text):
        return text
    return _KEY_INSTRUCTION.sub(replace_instruction, _SPACE_ALTERNATIVE.sub("", text))


def build_terminal_instruction(figure: ResolvedShow | None) -> list[Block]:
    """Return a note on the keys of `figure`, or [] unless it is a walk-through."""
    if figure is None or figure.kind != "walk":
        return []
    instruction = _TERMINAL_INSTRUCTIONS["working" if figure.has_text_panes else "run"]
    return [Paragraph((instruction,), "note")]


def build_print_instruction(kind: str, lesson: Lesson) -> Paragraph:
    """Return a note with the command that opens `lesson`, for a figure or question of `kind`."""
    name = lesson.entry.name if lesson.entry.is_bundled else lesson.entry.path.name
    command = Span(f"explainer learn {name}", "code")
    return Paragraph(format_text(_PRINT_INSTRUCTIONS[kind], command=command), "note")
