"""The dialog that prompts for an output path and writes the file."""

import os
import re
from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import unquote

from explainer.errors import InputError
from explainer.files import check_no_overwrite
from explainer.tui.context import AppContext
from explainer.tui.widgets.dialogs import ConfirmDialog, PromptDialog
from explainer.tui.workers import run_in_background


def open_save_dialog(
    app: AppContext,
    title: str,
    filename: str,
    write: Callable[[Path], object],
    sources: Iterable[str] = (),
) -> None:
    """Prompt for a path, suggesting `filename`, and call `write(path)` in a thread.

    The paths in `sources` are rejected, so that an input file is never overwritten.
    """
    if app.settings.is_remote:
        app.notify(
            "In a browser, nothing can be saved on the computer that serves the page.",
            severity="warning",
        )
        return
    protected_paths = tuple(sources)

    def prompt_for_path(value: str) -> None:
        question = "Name the file. To keep it elsewhere, put the folder first."
        app.push_screen(
            PromptDialog(title, question, parse_path, value, describe=_describe_output_path),
            handle_path,
        )

    def parse_path(text: str) -> Path:
        path = _parse_output_path(text, Path(filename).suffix)
        check_no_overwrite(path, protected_paths)
        return path

    def handle_path(path: Path | None) -> None:
        if path and os.path.lexists(path):
            dialog = ConfirmDialog("Replace the file?", f"{path} exists already. Replace it?")
            app.push_screen(
                dialog,
                lambda is_confirmed: (
                    save_file(path) if is_confirmed else prompt_for_path(str(path))
                ),
            )
        elif path:
            save_file(path)

    def save_file(path: Path) -> None:
        job, status = partial(write, path), f"Writing {path.name}"
        run_in_background(
            app, job, lambda _: app.notify(f"Saved {path}"), must_finish=True, status=status
        )

    prompt_for_path(_find_unused_filename(Path(filename)))


def _find_unused_filename(name: Path) -> str:
    candidates = (f"{name.stem}{f'-{number}' * (number > 1)}{name.suffix}" for number in count(1))
    return next(name for name in candidates if not os.path.lexists(name))


def normalize_typed_path(text: str) -> str:
    """Return the path in `text` without the quotes, escapes or file:// that terminals add."""
    text = text.strip().strip("\"'")
    if text.startswith("file:///"):
        return unquote(text.removeprefix("file://"))
    return os.path.expanduser(re.sub(r"\\(\W)", r"\1", text) if os.sep == "/" else text)


def _parse_output_path(text: str, suffix: str) -> Path:
    text = normalize_typed_path(text)
    if not text or not text.isprintable():
        raise InputError("Type a name for the file.")
    if os.path.isdir(text) or text.endswith(("/", os.sep)):
        raise InputError(f"{text} is a directory. Add a name for the file.")
    path = Path(os.path.abspath(text if text.lower().endswith(suffix) else text + suffix))
    if not os.path.isdir(path.parent):
        raise InputError(f"The directory {path.parent} does not exist. Choose another path.")
    return path


def _describe_output_path(path: Path) -> str:
    return f"{path} exists already." if os.path.lexists(path) else f"It will be saved as {path}"
