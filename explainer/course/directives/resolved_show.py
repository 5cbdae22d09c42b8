"""A `Show:` directive whose problems are trained and whose step is an integer."""

from dataclasses import dataclass

from explainer.array_types import FloatArray
from explainer.document import (
    Style,
)
from explainer.pipeline.solve import TrainingResult


@dataclass(frozen=True)
class ResolvedShow:
    """A `Show:` directive with the training results of its problems."""

    kind: str
    arguments: tuple[str, ...]
    results: tuple[TrainingResult, ...]
    labels: tuple[str, ...]
    step: int
    style: Style

    @property
    def main_result(self) -> TrainingResult:
        """The result of the directive's first problem."""
        return self.results[0]

    @property
    def parameters(self) -> FloatArray:
        """The parameter values of `main_result` at `step`."""
        return self.main_result.run.get_record(self.step).parameters

    @property
    def panes(self) -> tuple[str, ...]:
        """The panes of a `walk` directive."""
        panes = tuple(argument for argument in self.arguments if argument != "log")
        return panes or ("fit", "cost")

    @property
    def has_log_axis(self) -> bool:
        """Whether the cost axis is logarithmic."""
        return "log" in self.arguments

    @property
    def has_text_panes(self) -> bool:
        """Whether any of `panes` is not a plot."""
        return bool({"working", "errors"} & {*self.panes})
