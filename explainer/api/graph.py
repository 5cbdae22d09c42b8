"""The API object for a computation graph."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from explainer.api.renderable import Renderable
from explainer.document import Document, Style
from explainer.errors import InputError
from explainer.rendering.options import PrintOptions
from explainer.reports.derivation.report import get_report_title
from explainer.reports.graph.report import GraphReport
lazy from explainer.rendering.svg_diagram import render_svg_file


class Graph(Renderable):
    """A computation graph with its values and gradients. Print it, show it, or save it."""

    def __init__(self, report: GraphReport, source_paths: Iterable[str] = ()) -> None:
        if report.shading not in ("value", "gradient"):
            raise InputError(f"shade must be value or gradient, not {report.shading!r}.")
        super().__init__(
            self._build_graph_document,
            lambda _: report.serialize(),
            source_paths=source_paths,
            section_names=["graph"],
        )
        self._report = report
        self._values = report.displayed_values
        report.find_node_index()  # rejects an unknown name now

    def _build_graph_document(self, style: Style) -> Document:
        prepared = self._report.prepared
        title = get_report_title(prepared.problem, prepared.model)
        return Document(title, tuple(self._report.iter_blocks(style)))

    @property
    def formats(self) -> tuple[str, ...]:
        """The names of the supported output formats."""
        return (*super().formats, "svg")

    def render(self, format: str, style: Style, options: PrintOptions) -> bytes:
        """Return the report encoded in `format`. An SVG file has only the diagrams."""
        if format == "svg":
            return render_svg_file(self._build_graph_document(replace(style, detail="brief")))
        return super().render(format, style, options)

    def _infer_format(self, path: str) -> str:
        return "svg" if path.lower().endswith(".svg") else super()._infer_format(path)

    @property
    def nodes(self) -> list[dict[str, Any]]:
        """The nodes in evaluation order, as in JSON but with NumPy arrays."""
        return self._report.serialize()["nodes"]

    def __repr__(self) -> str:
        row = "" if self._values.row is None else f", row {self._values.row}"
        return f"<Graph: step {self._values.step}{row}>"
