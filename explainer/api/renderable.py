"""Base class that renders a report in every format, for the command line, files and Jupyter."""

import json
import math
import os
from collections.abc import Callable, Iterable
from types import ModuleType
from typing import Any, get_args

from explainer.document import DIGITS_RANGE, Detail, Document, Style
from explainer.errors import InputError
from explainer.files import check_no_overwrite, write_atomically
from explainer.numeric.parallel import limit_blas_threads
from explainer.rendering import formats
from explainer.rendering.options import Paper, PrintOptions
from explainer.reports.sections import check_sections, parse_sections
lazy from explainer.rendering import notebook, python_script


class Renderable:
    """A report whose document, JSON and script are each built on demand."""

    def __init__(
        self,
        build_document: Callable[[Style], Document],
        build_dict: Callable[[Style], dict[str, Any]] | None = None,
        build_script: Callable[[ModuleType], str] | None = None,  # receives `python_script`
        source_paths: Iterable[str] = (),
        section_names: Iterable[str] = (),
    ) -> None:
        self._build_document = build_document
        self._build_dict = build_dict
        self._build_script = build_script
        self.source_paths = tuple(source_paths)  # input files, which must never be overwritten
        self.section_names = tuple(section_names)  # those that `Style.sections` can select

    @property
    def formats(self) -> tuple[str, ...]:
        """The names of the supported output formats."""
        optional_builders = {"python": self._build_script, "json": self._build_dict}
        return (
            *formats.DOCUMENT_FORMATS,
            *(name for name, builder in optional_builders.items() if builder),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the data that `--format json` prints, with None for non-finite values."""
        return self._build_json_dict(Style())

    @limit_blas_threads()
    def _build_json_dict(self, style: Style) -> dict[str, Any]:
        if self._build_dict is None:
            raise InputError("This report has no JSON format. Save the whole run instead.")
        return _to_json_value(self._build_dict(style))

    def save(
        self,
        path: str | os.PathLike[str],
        format: str | None = None,
        *,
        detail: Detail = "normal",
        digits: int = Style.digits,
        exact: bool = False,
        slides: bool = False,
        paper: Paper = "a4",
        fragment: bool = False,
        sections: str | Iterable[str] | None = None,
    ) -> None:
        """Write the report to `path`.

        `format` defaults to that of the suffix: .pdf, .html, .md, .tex, .txt, .py or .json.
        `sections` selects some of `section_names`, such as ["derivation", "updates"].
        """
        if detail not in get_args(Detail):
            raise InputError(f"detail must be brief, normal or full, not {detail!r}.")
        if paper not in get_args(Paper):
            raise InputError(f"paper must be a4 or letter, not {paper!r}.")
        if digits not in DIGITS_RANGE:
            raise InputError(
                f"digits must be a whole number from {DIGITS_RANGE[0]} to {DIGITS_RANGE[-1]}, "
                f"not {digits!r}."
            )
        path = os.path.expanduser(path)
        options = PrintOptions(paper=paper, slides=slides, fragment=fragment, detail=detail)
        style = Style(detail, digits, exact, parse_sections(sections))
        self.write(path, format or self._infer_format(path), style, options)

    def _infer_format(self, path: str) -> str:
        return formats.infer_format(path)

    @limit_blas_threads()
    def write(self, path: str, format: str, style: Style, options: PrintOptions) -> None:
        """Write the report to `path` in `format`; raise InputError if `path` is an input file."""
        check_no_overwrite(path, self.source_paths)
        check_sections(style, self.section_names)
        if format in formats.DOCUMENT_FORMATS:
            formats.save_document(self._build_document(style), path, format, options)
        else:
            write_atomically(path, self.render(format, style, options))

    @limit_blas_threads()
    def render(self, format: str, style: Style, options: PrintOptions) -> bytes:
        """Return the report encoded in `format`."""
        check_sections(style, self.section_names)
        if format == "json":
            return _format_json(self._build_json_dict(style), options.ascii).encode()
        if format == "python" and self._build_script:
            return self._build_script(python_script).encode()
        if format == "python":
            raise InputError("This report has no Python code format. Save the whole run instead.")
        return formats.render_document(self._build_document(style), format, options)

    def __str__(self) -> str:
        return self.render("text", Style(), PrintOptions()).decode()

    @limit_blas_threads()
    def _repr_html_(self) -> str:
        return notebook.render_notebook_html(self._build_document(Style()))


def _format_json(data: dict[str, Any], ensure_ascii: bool) -> str:
    """Return `data` as JSON text, escaped to ASCII if it contains a non-printable character."""
    text = json.dumps(data, indent=2, ensure_ascii=ensure_ascii)
    return (
        text + "\n"
        if text.replace("\n", "").isprintable()
        else _format_json(data, ensure_ascii=True)
    )


def _to_json_value(value: Any) -> Any:
    """Return `value` as built-in types that strict JSON supports; NaN and ±inf become None."""
    if isinstance(value, str | int) or value is None:
        return value
    if isinstance(value, float):
        return float(value) + 0.0 if math.isfinite(value) else None  # + 0.0 normalizes −0.0
    if isinstance(value, dict):
        return {
            str(key): item if isinstance(item, str) else _to_json_value(item)
            for key, item in value.items()
        }
    if isinstance(value, list | tuple):
        return [_to_json_value(item) for item in value]
    return _to_json_value(value.tolist())
