"""The API object for a sweep."""

from collections.abc import Iterable
from typing import Any

from explainer.api.renderable import Renderable
from explainer.pipeline.sweep import SweepResult
from explainer.reports.comparison.sweep import build_sweep_dict, build_sweep_document
from explainer.reports.sections import SWEEP_SECTIONS


class Sweep(Renderable):
    """One run for each value of a key, with its training and validation costs."""

    def __init__(self, result: SweepResult, source_paths: Iterable[str] = ()) -> None:
        data_paths = result.variation.values if result.variation.key == "data" else ()
        super().__init__(
            lambda style: build_sweep_document(result, style),
            lambda _: build_sweep_dict(result),
            source_paths=(*source_paths, *data_paths),
            section_names=SWEEP_SECTIONS,
        )
        self._result = result

    @property
    def runs(self) -> list[dict[str, Any]]:
        """The value, outcome, costs and parameters of each run, as in JSON."""
        return list(self.to_dict()["runs"])

    @property
    def best(self) -> int | None:
        """The index of the run with the lowest validation cost, or None if there is none."""
        return self._result.best_index

    def __repr__(self) -> str:
        return f"<Sweep of {self._result.variation.key}, {len(self._result.runs)} runs>"
