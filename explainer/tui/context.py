"""The application state that screens, widgets and workers may depend on."""

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, cast

from textual.app import App
from textual.dom import DOMNode

from explainer.printing.characters import sanitize_text, to_ascii
from explainer.printing.palette import Palette
from explainer.tui.settings import Settings
from explainer.tui.themes import PALETTES
lazy from explainer.course.progress import ProgressStore, open_progress
lazy from explainer.printing.client_wording import reword_message
lazy from explainer.rendering.terminal.render_buffer import RenderOptions

Preload = Callable[[], object]


class AppContext(App[Any]):
    """The interface of the application to its screens. It imports none of them.

    It is a base class because callers also use the methods of `App`, which a `Protocol` cannot
    inherit. `preload` imports the engine, and runs in a thread before any background job.
    """

    def __init__(self, settings: Settings, preload: Preload) -> None:
        super().__init__()
        self.settings, self.preload = settings, preload
        self.job_statuses: dict[object, str] = {}  # the status text of each slow job
        self.no_color = bool(os.environ.get("NO_COLOR"))

    @cached_property
    def progress(self) -> ProgressStore:
        """The learner's progress. A screen that is given a store assigns it here."""
        return open_progress(self.settings.is_remote)

    def record_mistakes(self, mistakes: Iterable[str]) -> None:
        """Add the ids `mistakes` to the learner's review, except in presenter mode."""
        if not self.settings.is_presenting:
            self.progress.record_mistakes(mistakes)

    @property
    def palette(self) -> Palette | None:
        """The theme's colours, or None under NO_COLOR."""
        return None if self.no_color else PALETTES[self.theme]

    @property
    def render_options(self) -> RenderOptions:
        """The options for rendering Documents. Reading this property imports SymPy."""
        return RenderOptions(
            self.palette, self.settings.ascii_only, is_remote=self.settings.is_remote
        )

    def sanitize_text(self, text: str) -> str:
        """Return `text` sanitized for the terminal. Display it with markup turned off."""
        text = reword_message(text) if self.settings.is_remote else text
        sanitized = "\n".join(map(sanitize_text, text.split("\n")))
        return to_ascii(sanitized) if self.settings.ascii_only else sanitized

    def set_status(self, job_id: object, status: str) -> None:
        """Set the status text of the job `job_id`. An empty `status` removes it."""
        if status:
            self.job_statuses[job_id] = status
        elif not self.job_statuses.pop(job_id, ""):
            return
        for screen in self.screen_stack:
            screen.refresh_bindings()


def get_app(node: DOMNode) -> AppContext:
    """Return `node.app`, typed as an `AppContext`."""
    return cast(AppContext, node.app)
