"""The walk-through's dialogs for choosing a step, a row or a pair of parameters."""

import re

from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.pipeline.solve import TrainingResult
from explainer.prepared_problem import PreparedProblem
from explainer.problem import value_parsers
from explainer.text_format import format_truncated_list
from explainer.tui.widgets.dialogs import PromptDialog

_PARAMETER_NAME = re.compile(r"(?:\[[^\]]*\]|[^\s,])+")  # the comma of W[1,2] is no separator


def build_step_prompt(result: TrainingResult) -> PromptDialog[int]:
    """Return a dialog that accepts a step from 0 to the last step of `result`."""
    last_step = result.run.last_step

    def parse_step(text: str) -> int:
        if (step := value_parsers.parse_index(text, last_step)) is None:
            raise InputError(
                f"This run has steps 0 to {last_step:,}. Press esc, then e, for more steps."
            )
        return step

    return PromptDialog("Go to a step", f"Which step, from 0 to {last_step:,}?", parse_step)


def build_row_prompt(prepared: PreparedProblem) -> PromptDialog[int]:
    """Return a dialog that accepts the number of a training row."""
    train = prepared.train
    assert train is not None
    first_row, last_row = int(train.row_numbers[0]), int(train.row_numbers[-1])

    def parse_row(text: str) -> int:
        row = value_parsers.parse_index(text, last_row) or 0
        if row and train.find_row_index(row) is not None:
            return row
        if first_row < row < last_row:
            raise InputError(
                f"Row {row:,} is held out or has a missing value, so descent does not use it."
            )
        raise InputError(f"The training rows run from {first_row:,} to {last_row:,}.")

    return PromptDialog("Go to a row", f"Which row, from {first_row:,} to {last_row:,}?", parse_row)


def build_parameter_pair_prompt(prepared: PreparedProblem) -> PromptDialog[tuple[int, ...]]:
    """Return a dialog that accepts two parameter names, and dismisses with their indices."""
    names = [parameter.name for parameter in prepared.model.layout.entries]
    name_index, example = NameIndex(names), ", ".join(names[:2])

    def parse_pair(text: str) -> tuple[int, ...]:
        words = [word.replace(" ", "") for word in _PARAMETER_NAME.findall(text)]
        if unknown_names := [word for word in words if name_index.find(word) is None]:
            raise InputError(
                f"{unknown_names[0]} is not one of the parameters: {format_truncated_list(names)}."
            )
        pair = tuple(names.index(name_index.find(word) or "") for word in words)
        if len(pair) != 2 or pair[0] == pair[1]:
            raise InputError(f"Name two different parameters, such as {example}.")
        return pair

    question = f"Which two, across and up? There are {format_truncated_list(names)}."
    return PromptDialog("The cost map", question, parse_pair, placeholder=example)
