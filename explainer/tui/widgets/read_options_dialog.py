"""Dialogs for the options that control how a data file is parsed."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from textual.app import ComposeResult

from explainer.errors import AmbiguousDecimalError, InputError
from explainer.problem.options import format_option_value, parse_option, strip_option_dashes
from explainer.problem.schema import Problem
from explainer.tui.context import AppContext
from explainer.tui.widgets.dialogs import ChoiceDialog, PromptDialog

Changes = dict[str, Any]

_DECIMAL_CHOICES = [
    ("Decimal point", "as in 1,234.50", {"decimal": "point"}),
    ("Decimal comma", "as in 1.234,50", {"decimal": "comma"}),
]
_QUESTIONS = {
    "sheet": ("Another sheet", "Which sheet? Give its name or its number."),
    "skip": ("Skip lines", "How many lines stand above the table? Leave it empty to find them."),
    "missing": ("Missing values", "Which number stands for a missing value? Or type none."),
    "columns": ("Name the columns", "Type a name for each column, with commas between them."),
}


class _ReadOptionsDialog(ChoiceDialog[Changes | str]):
    def __init__(self, error_message: str, choices: list[tuple[str, str, Changes | str]]) -> None:
        super().__init__("How should it be read?", choices)
        self._error_message = error_message

    def compose_content(self) -> ComposeResult:
        if self._error_message:
            yield self.make_label(f"{self._error_message}\n")
        yield from super().compose_content()


def is_ambiguous(error: InputError) -> bool:
    """Return whether `error` reports an ambiguous decimal separator."""
    return isinstance(error, AmbiguousDecimalError)


def replace_read_option_advice(note: str, instruction: str) -> str:
    """Return `note` with "use --decimal", "--skip" or "--missing" reworded to use `instruction`."""
    return re.sub(r"\buse --(decimal|skip|missing) ", rf"{instruction} and choose \1 ", note)


def reword_note(note: str) -> str:
    """Return `note` with its command-line options replaced by the data screen's `r` key."""
    note = replace_read_option_advice(note, "press r")
    return strip_option_dashes(re.sub(r"--(sheet|columns) (?=chooses|names)", "pressing r ", note))


def open_read_options_dialog(
    app: AppContext,
    problem: Problem,
    sheets: Sequence[str],
    error: InputError | None,
    on_change: Callable[[Changes], object],
) -> None:
    """Prompt for a change to the read options of `problem`, and pass it to `on_change`.

    `sheets` are the worksheet names to offer. `error` is the last read error, if any.
    """
    choices: list[tuple[str, str, Changes | str]] = [*_DECIMAL_CHOICES]
    message = strip_option_dashes(str(error)) if error else ""
    if isinstance(error, AmbiguousDecimalError):
        message = error.reason
        choices = [
            (f"It is {value:.12g}", f"the decimal mark is a {separator}", {"decimal": separator})
            for separator, value in error.interpretations.items()
        ]
    else:
        reset_options = {"skip": None, "columns": None}
        choices[:0] = [(f"Sheet {name}", "", {"sheet": name, **reset_options}) for name in sheets]
        prompt_keys = [
            key for key in _QUESTIONS if key != "sheet" or (error and "sheet" in str(error))
        ]
        choices += [(f"{_QUESTIONS[key][0]}…", "", key) for key in prompt_keys]

    def handle_choice(choice: Changes | str | None) -> None:
        if isinstance(choice, str):
            app.push_screen(_build_option_prompt(problem, choice), handle_choice)
        elif choice:
            on_change(choice)

    app.push_screen(_ReadOptionsDialog(message, choices), handle_choice)


def _build_option_prompt(problem: Problem, key: str) -> PromptDialog[Changes]:
    def parse_answer(text: str) -> Changes:
        return {key: parse_option(key, text) if text.strip() else None}

    value = getattr(problem, key)
    return PromptDialog(
        *_QUESTIONS[key], parse_answer, "" if value is None else format_option_value(value)
    )
