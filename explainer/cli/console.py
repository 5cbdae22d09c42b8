"""Writing a printout to stdout, within the abilities of the console."""

import sys

lazy from rich.console import Console
lazy from rich.text import Text

from explainer.host import has_braille_font
lazy from explainer.rendering.terminal.canvas import BRAILLE_TO_ASCII


def write_stdout(content: bytes, is_text_format: bool) -> None:
    """Write `content`. If `is_text_format`, it may hold plots and ANSI colours."""
    if is_text_format and sys.stdout.isatty():
        if not has_braille_font():
            content = content.decode().translate(BRAILLE_TO_ASCII).encode()
        if sys.platform == "win32" and (console := Console()).legacy_windows:
            # This console prints ANSI codes literally, so Rich colours through the Win32 API.
            console.print(Text.from_ansi(content.decode().removesuffix("\n")), soft_wrap=True)
            return
    remaining = memoryview(content)
    while remaining:  # an unbuffered stream may write only a prefix
        remaining = remaining[sys.stdout.buffer.write(remaining) :]
