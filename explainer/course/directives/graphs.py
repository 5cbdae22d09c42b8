"""Handlers of `Show: graph` and `Show: network`."""

import re
from collections.abc import Sequence

from explainer.document import Block, Heading, Style
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult
from explainer.text_format import format_list
lazy from explainer.reports.graph.report import GraphReport

_ROW_PATTERN = re.compile(r"\brow (\d{1,9})\b")
_GRAPH_WORDS = ("blank", "forward", "full", "folded", "unfolded")
_NETWORK_WORDS = ("value", "gradient")


def _parse_arguments(
    arguments: Sequence[str], choices: Sequence[str]
) -> tuple[list[str], int | None]:
    """Return the words of `arguments`, which must be among `choices`, and the N of `row N`."""
    text = " ".join(arguments)
    words = _ROW_PATTERN.sub("", text, count=1).split()
    if unknown_words := [word for word in words if word not in choices]:
        choice_list = format_list([*choices, "a row, as in row 2"])
        raise InputError(f"Unknown argument {unknown_words[0]}. The choices are {choice_list}.")
    match = _ROW_PATTERN.search(text)
    return words, int(match[1]) if match else None


def build_graph_blocks(
    result: TrainingResult, step: int, arguments: Sequence[str], style: Style
) -> list[Block]:
    """Return the diagram of the computation graph at `step`: blank, forward only, or full."""
    words, row = _parse_arguments(arguments, _GRAPH_WORDS)
    fold = True if "folded" in words else False if "unfolded" in words else None
    parameters, has_updates = result.run.get_record(step).parameters, result.run.last_step > 0
    report = GraphReport(result.prepared, parameters, step, row, fold, has_updates=has_updates)
    return list(
        report.iter_figure_blocks(
            style, "blank" if "blank" in words else "forward" if "forward" in words else "full"
        )
    )


def build_network_blocks(
    result: TrainingResult, step: int, arguments: Sequence[str], style: Style
) -> list[Block]:
    """Return the units and weights at `step`, shaded by value or by gradient."""
    words, row = _parse_arguments(arguments, _NETWORK_WORDS)
    report = GraphReport(
        result.prepared,
        result.run.get_record(step).parameters,
        step,
        row,
        shading="gradient" if "gradient" in words else "value",
    )
    if not (blocks := list(report.iter_network_blocks(style))):
        raise InputError("The model is not a network with a hidden layer. Write: Show: graph")
    return [block for block in blocks if not isinstance(block, Heading)]
