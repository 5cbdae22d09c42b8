"""The Textual application: themes, line filters, input routing and global key bindings."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from textual.app import App
from textual.binding import Binding, BindingType
from textual.events import Event, Key, MouseDown, MouseEvent, MouseUp, Paste
from textual.filter import LineFilter, NoColor
from textual.notifications import SeverityLevel
from textual.screen import Screen

from explainer.tui.context import Preload
from explainer.tui.line_filters import AsciiFilter, BrailleFilter, SanitizeFilter
from explainer.tui.navigation import NavigationMixin
from explainer.tui.settings import Settings
from explainer.tui.themes import PALETTES, build_theme, get_theme_name
from explainer.tui.typeahead import TypeAheadBuffer
from explainer.tui.widgets.full_screen import FullScreen
lazy from explainer.tui.widgets.dialogs import ConfirmDialog

ScreenFactory = Callable[[], Screen[Any]]

_READING_CHARACTERS_PER_SECOND = 15  # determines the timeout of a notification


class ExplainerApp(NavigationMixin):
    """The application. Its root screen is the result of `create_first_screen()`."""

    TITLE = "explainer"
    CSS_PATH = "app.tcss"
    ENABLE_COMMAND_PALETTE = False  # our palette lists the screen's bindings, without screenshots
    ALLOW_SELECT = False  # mouse drags are handled by the plots
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c,ctrl+q", "quit", show=False, priority=True)
    ]

    def __init__(
        self, create_first_screen: ScreenFactory, settings: Settings, preload: Preload
    ) -> None:
        super().__init__(settings, preload)
        self._create_first_screen = create_first_screen
        self.type_ahead = TypeAheadBuffer(self)
        self._last_mouse_press: tuple[MouseEvent, int] | None = None  # (event, screen id)
        self.animation_level = "none"
        self._line_filters = [
            SanitizeFilter(),
            *[AsciiFilter()] * self.settings.ascii_only,
            *[BrailleFilter()] * (not self.settings.has_braille),
            *([NoColor()] if self.no_color else super().get_line_filters()[:1]),
        ]
        for name in PALETTES:
            self.register_theme(build_theme(name))
        # Assigning the theme would parse every stylesheet twice before the first paint.
        self.set_reactive(
            App.theme, get_theme_name(self.settings.is_light, self.settings.is_presenting)
        )
        self.stylesheet.set_variables(self.get_css_variables())

    def get_default_screen(self) -> Screen[Any]:
        """Return the root screen, after loading its stylesheets."""
        screen = self._create_first_screen()
        self.stylesheet.read_all(screen.css_path)  # Textual does this only for a pushed screen
        return screen

    async def on_event(self, event: Event) -> None:
        if (
            isinstance(event, MouseDown | MouseUp)
            and not event.is_forwarded
            and self._should_ignore_click(event)
        ):
            return
        is_interrupt = isinstance(event, Key) and event.key == "ctrl+c"
        is_typed_input = isinstance(event, Key | Paste) and not (is_interrupt or event.is_forwarded)
        if is_typed_input and (not self.screen_stack or self.type_ahead.try_defer(event)):
            return  # the app is closing, or the event was queued for replay
        if is_typed_input:
            self._dismiss_info_notifications()
        await super().on_event(event)

    def _should_ignore_click(self, event: MouseDown | MouseUp) -> bool:
        """Return True for a non-left button, or a double click that spans two screens."""
        if event.button != 1 or not self.screen_stack:
            return True
        last_event, screen_id = self._last_mouse_press or (event, id(self.screen))
        is_chained = event.time - last_event.time < self.CLICK_CHAIN_TIME_THRESHOLD
        if is_chained and last_event.offset == event.offset and screen_id != id(self.screen):
            return True
        self._last_mouse_press = event, id(self.screen)
        return False

    def _dismiss_info_notifications(self) -> None:
        """Clear informational notifications, which cover the plots. Warnings keep their timeout."""
        if any(notification.severity == "information" for notification in self._notifications):
            self.clear_notifications()

    def validate_app_focus(self, focused: bool) -> bool:
        """Return True, so that the cursor stays visible while another window has the focus."""
        return True

    def clear_selection(self) -> None:
        """Do nothing: `Input` calls this on construction, when the screen stack may be empty."""

    def get_line_filters(self) -> Sequence[LineFilter]:
        """Return the filters that are applied to every rendered line."""
        return self._line_filters

    def notify(
        self,
        message: str,
        *,
        title: str = "",
        severity: SeverityLevel = "information",
        timeout: float | None = None,
        markup: bool = False,
    ) -> None:
        """Replace the current notification. `markup` is ignored, as `message` may quote input."""
        self.clear_notifications()
        super().notify(
            self.sanitize_text(message),
            title=self.sanitize_text(title),
            severity=severity,
            timeout=timeout or 3 + len(message) / _READING_CHARACTERS_PER_SECOND,
            markup=False,
        )

    async def action_quit(self) -> None:
        """Exit, after a confirmation if there are unsaved changes.

        A remote client must always confirm, because Ctrl+C also means copy in a browser.
        """
        screens = (screen for screen in self.screen_stack if isinstance(screen, FullScreen))
        warnings = filter(None, (screen.get_quit_warning() for screen in screens))
        title, message = "Quit?", " ".join(dict.fromkeys(warnings))
        if self.settings.is_remote:
            title = "End this visit?"
            message = "Your runs and tables will not be kept. This browser keeps lesson progress."
        if not message:
            self.exit()
        elif self.screen.id != "quit-dialog":
            dialog = ConfirmDialog(title, message)
            dialog.id = "quit-dialog"
            self.push_screen(dialog, lambda is_confirmed: self.exit() if is_confirmed else None)

    def action_toggle_dark(self) -> None:
        self.theme = get_theme_name(self.current_theme.dark, self.settings.is_presenting)
