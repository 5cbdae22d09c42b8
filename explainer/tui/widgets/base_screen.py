"""The base class of full screens and dialogs."""

from typing import TYPE_CHECKING, Any

from textual.await_complete import AwaitComplete
from textual.events import Resize
from textual.screen import Screen

from explainer.tui.context import AppContext
from explainer.tui.widgets.size_warning import MIN_TERMINAL_SIZE, SizeWarning
from explainer.tui.workers import has_blocking_worker


class BaseScreen[T](Screen[T]):
    """A screen that displays a warning while the terminal is smaller than MIN_TERMINAL_SIZE."""

    if TYPE_CHECKING:

        @property
        def app(self) -> AppContext: ...  # type: ignore[override]

    def should_defer_key(self, key: str) -> bool:
        """Return whether `key` must stay in the type-ahead buffer until a job finishes."""
        return has_blocking_worker(self)

    def on_resize(self, event: Resize) -> None:
        size_warning = self.query_children(SizeWarning)
        if (
            event.size.width >= MIN_TERMINAL_SIZE.width
            and event.size.height >= MIN_TERMINAL_SIZE.height
        ):
            if size_warning:
                size_warning.remove()
        elif not size_warning:
            self.mount(SizeWarning())

    def dismiss(self, result: Any = None) -> AwaitComplete:
        """Close this screen if it is on top of the stack; exit the app if it is the only one."""
        if self.app.screen_stack == [self]:
            self.app.exit(result)
        elif self.app.screen_stack[-1:] == [self]:
            return super().dismiss(result)
        return AwaitComplete.nothing()
