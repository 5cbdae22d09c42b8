"""Dispatch to the renderer of each output format, which is imported on first use."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from explainer.client_limits import is_client_process
from explainer.document import Document
from explainer.errors import InputError
from explainer.files import write_atomically
from explainer.rendering.options import PrintOptions
lazy from explainer.interactive_document import InteractiveDocument
lazy from explainer.printing.client_wording import reword_document
lazy from explainer.rendering import html_interactive

DOCUMENT_FORMATS = ("text", "markdown", "latex", "html", "pdf")
FORMATS_BY_SUFFIX = {
    ".txt": "text",
    ".md": "markdown",
    ".markdown": "markdown",
    ".tex": "latex",
    ".html": "html",
    ".htm": "html",
    ".pdf": "pdf",
    ".py": "python",
    ".json": "json",
}


def infer_format(path: str | Path) -> str:
    """Return the output format for the suffix of `path`."""
    if (suffix := Path(path).suffix.lower()) not in FORMATS_BY_SUFFIX:
        raise InputError(
            f"Cannot infer the output format from the extension of {path}. "
            "Use .pdf, .html, .md, .tex, .txt, .py or .json, or specify the format."
        )
    return FORMATS_BY_SUFFIX[suffix]


def _import_renderer(format: str, options: PrintOptions) -> ModuleType:
    if format not in DOCUMENT_FORMATS:
        raise InputError(
            f"Format {format} is not available for this output. "
            f"Choose from {', '.join(DOCUMENT_FORMATS)}."
        )
    if options.slides and format != "pdf":
        raise InputError(
            f"Slides are available as PDF only, not as {format}. Write to a .pdf file."
        )
    return import_module(f"explainer.rendering.{format}")


def render_document(document: Document, format: str, options: PrintOptions | None = None) -> bytes:
    """Return `document` as a file in `format`. The output is deterministic."""
    options = options or PrintOptions()
    renderer = _import_renderer(format, options)
    if is_client_process():
        document = reword_document(document)
    if format == "html" and isinstance(document, InteractiveDocument):
        return html_interactive.render_document(document, options)
    if format == "text":
        should_expand_all = options.detail == "full"
        text = renderer.render_text(
            document, options.width, options.colour, options.ascii, should_expand_all
        )
        return text.encode()
    return renderer.render_document(document, options)


def save_document(
    document: Document,
    path: str | Path,
    format: str | None = None,
    options: PrintOptions | None = None,
) -> None:
    """Write `document` to `path` in `format`, which defaults to the format of the suffix."""
    format, options = format or infer_format(path), options or PrintOptions()
    if format in ("markdown", "latex") and Path(path).suffix:
        _import_renderer(format, options).save_document(document, options, Path(path))
    else:
        write_atomically(path, render_document(document, format, options))
