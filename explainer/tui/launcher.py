"""Entry points that start the UI in a terminal."""

import os
import sys
from dataclasses import replace

from explainer.errors import InputError
from explainer.host import has_braille_font
from explainer.tui.app import ExplainerApp, ScreenFactory
from explainer.tui.settings import Settings
lazy from explainer.tui.screens.home.screen import HomeScreen

_TERMINAL_DEVICE = "CONIN$" if os.name == "nt" else "/dev/tty"


def create_app(create_first_screen: ScreenFactory, settings: Settings) -> ExplainerApp:
    """Return the application, which imports the engine in a thread after its first paint."""
    return ExplainerApp(create_first_screen, settings, _import_engine)


def _import_engine() -> None:
    import explainer.tui.walkthrough.widget  # noqa: F401


def launch_home(settings: Settings | None = None) -> int:
    """Run the UI from the home screen, and return the exit status."""
    return launch_app(HomeScreen, settings)


def launch_app(create_first_screen: ScreenFactory, settings: Settings | None = None) -> int:
    """Run the UI, and return the exit status. Read any data on stdin before calling this.

    If a screen calls `app.exit(error)` with an InputError, that error is raised here.
    """
    settings = replace(settings or Settings(), has_braille=has_braille_font())
    require_terminal()
    if not os.isatty(0):
        _reopen_stdin_from_terminal()
    if not sys.stdout.encoding.lower().startswith("utf"):
        settings = replace(settings, ascii_only=True)
    app = create_app(create_first_screen, settings)
    if isinstance(result := app.run(), InputError):
        raise result
    return app.return_code or 0


def require_terminal() -> None:
    """Raise InputError unless stdout and stderr are terminals and TERM is not "dumb"."""
    # Textual renders to stderr.
    if not (os.isatty(1) and os.isatty(2)) or os.environ.get("TERM") == "dumb":
        raise _build_no_terminal_error()


def _reopen_stdin_from_terminal() -> None:
    try:
        os.dup2(os.open(_TERMINAL_DEVICE, os.O_RDWR), 0)
    except OSError:
        raise _build_no_terminal_error() from None


def _build_no_terminal_error() -> InputError:
    return InputError(
        "This command is interactive, and needs a terminal to draw on. "
        "For text that can be piped or saved, use: explainer run. For a browser: explainer serve."
    )
