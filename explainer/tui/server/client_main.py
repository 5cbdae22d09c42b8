"""The entry point of a client process."""

import socket
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from textual.screen import Screen

from explainer.course.progress import ProgressStore
from explainer.errors import InputError
from explainer.tui.launcher import create_app
from explainer.tui.server import protocol
from explainer.tui.server.client_driver import ClientDriver, ServerConnection
from explainer.tui.server.processes import restrict_process
from explainer.tui.server.server_config import ServedContent
lazy from explainer.tui.screens.course.screen import LessonScreen
lazy from explainer.tui.screens.home.screen import HomeScreen
lazy from explainer.tui.walkthrough.screen import WalkthroughScreen


def create_first_screen(content: ServedContent, progress: ProgressStore) -> Screen[Any]:
    """Return the walk-through, lesson or home screen, depending on `content`."""
    if content.problem:
        return WalkthroughScreen(content.problem, content.table, has_opening=True)
    if content.lesson:
        return LessonScreen(content.lesson, progress)
    return HomeScreen(progress=progress)


def run_client(
    content_path: Path, server_socket: socket.socket, size: protocol.Resize, saved_progress: bytes
) -> None:
    """Run the UI for the ServedContent at `content_path`, until it exits or the socket closes."""
    content, connection = restrict_process(content_path), ServerConnection(server_socket)
    progress = ProgressStore(None, lambda data: connection.send_message(protocol.Progress(data)))
    progress.merge_serialized(saved_progress)
    app = create_app(
        lambda: create_first_screen(content, progress), replace(content.settings, is_remote=True)
    )
    app.progress = progress
    app.driver_class = partial(  # type: ignore[assignment]
        ClientDriver, connection=connection, progress=progress
    )
    if isinstance(result := app.run(size=(size.width, size.height)), InputError):
        sys.exit(str(result))
