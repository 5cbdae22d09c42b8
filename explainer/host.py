"""What differs between operating systems: shell quoting and the console's font."""

import os
import re
import shlex
import sys

_UNQUOTED_ARGUMENT = re.compile(r"[A-Za-z0-9_./:=+-]+")  # PowerShell splits at a comma
_EXPANDED_IN_DOUBLE_QUOTES = re.compile(r'["`$!%“”„]|\\\\|\\$')


def quote_argument(text: str) -> str:
    """Return `text` as one argument for sh, cmd and PowerShell alike.

    Where no common form exists, it is quoted for this system: sh, or else PowerShell.
    """
    if _UNQUOTED_ARGUMENT.fullmatch(text):
        return text
    if not _EXPANDED_IN_DOUBLE_QUOTES.search(text):
        return f'"{text}"'
    if sys.platform != "win32":
        return shlex.quote(text)
    if "PROMPT" in os.environ:  # cmd sets it and PowerShell does not
        return '"{}"'.format(re.sub(r'(\\*)("|$)', r"\1\1\2\2", text))
    return "'{}'".format(re.sub("['‘’]", r"\g<0>\g<0>", text))


def has_braille_font() -> bool:
    """Return whether the console can show braille patterns. EXPLAINER_BRAILLE=1 or 0 overrides.

    The fonts of Windows' classic console and of the Linux console cannot.
    """
    if setting := os.environ.get("EXPLAINER_BRAILLE"):
        return setting != "0"
    if sys.platform == "win32":
        return "WT_SESSION" in os.environ or "TERM_PROGRAM" in os.environ
    return os.environ.get("TERM") != "linux"
