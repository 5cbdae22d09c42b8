"""Navigation from a file or pasted text, through the data screen, to the walk-through."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from explainer.problem.problem_file import read_problem
from explainer.problem.schema import Problem
from explainer.tui.context import AppContext
from explainer.tui.screens.data.file_picker import FilePickerScreen
from explainer.tui.screens.data.paste import PasteScreen, sanitize_pasted_text
from explainer.tui.screens.data.screen import DataScreen
from explainer.tui.walkthrough.session import BranchRequest
from explainer.tui.widgets.save_dialog import normalize_typed_path
from explainer.tui.workers import run_in_background
lazy from explainer.data.table import Table
lazy from explainer.tui.walkthrough.screen import WalkthroughScreen


def open_file(app: AppContext, directory: Path | None = None) -> None:
    """Open the file picker in `directory`, or the paste screen for a remote client."""

    def open_selected_path(path: Path | None) -> None:
        if path:
            _open_path(app, path, lambda: open_file(app, path.parent))

    if app.settings.is_remote:
        paste_table(app)
    else:
        app.push_screen(FilePickerScreen(directory or Path()), open_selected_path)


def open_pasted_text(app: AppContext, text: str) -> None:
    """Open `text` as a table if it has several lines, or else as a dropped file's path."""
    if len(text.strip().splitlines()) > 1:
        _open_table_text(app, sanitize_pasted_text(text))
    elif not app.settings.is_remote and os.path.isfile(path := normalize_typed_path(text)):
        _open_path(app, Path(path))


def _open_path(app: AppContext, path: Path, on_cancel: Callable[[], object] | None = None) -> None:
    if path.suffix.lower() == ".toml":
        run_in_background(
            app, lambda: read_problem(path), lambda problem: _open_walkthrough(app, problem)
        )
    else:
        _open_data_screen(app, Problem(data=str(path)), on_cancel)


def paste_table(app: AppContext, text: str = "") -> None:
    """Open the paste screen with `text` in its editor."""
    app.push_screen(PasteScreen(text), partial(_open_table_text, app))


def _open_table_text(app: AppContext, text: str | None) -> None:
    """Open `text` in the data screen. Cancelling returns to the editor with `text` intact."""
    if text:
        _open_data_screen(app, Problem(table=text), lambda: paste_table(app, text))


def _open_data_screen(
    app: AppContext, problem: Problem, on_cancel: Callable[[], object] | None = None
) -> None:
    def handle_request(request: BranchRequest | None) -> None:
        if request:
            is_file_backed = isinstance(request.problem.data, str)
            _open_walkthrough(
                app, request.problem, request.table, is_user_defined=not is_file_backed
            )
        elif on_cancel:
            on_cancel()

    app.push_screen(DataScreen(problem), handle_request)


def _open_walkthrough(
    app: AppContext, problem: Problem, table: Table | None = None, is_user_defined: bool = False
) -> None:
    app.push_screen(WalkthroughScreen(problem, table, is_user_defined, has_opening=True))
