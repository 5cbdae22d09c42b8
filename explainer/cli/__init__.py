"""The entry point of the `explainer` command, and the mapping of errors to exit statuses."""

import atexit
import codecs
import gc
import os
import signal
import sys
lazy import locale
lazy from typing import Any

from explainer.cli.registry import format_overview
from explainer.errors import InputError
lazy from explainer.cli.group import invoke_command
lazy from explainer.printing.characters import sanitize_text, to_ascii

EXIT_BAD_INPUT, EXIT_INTERRUPTED, EXIT_BROKEN_PIPE = 2, 130, 141


def main(arguments: list[str] | None = None) -> int:
    """Run the command in `arguments` and return its exit status.

    If `arguments` is None, also configure the process and read `sys.argv`.
    """
    if arguments is None:
        return _run_process()
    try:
        status = _dispatch_command(arguments)
        if sys.stdout:
            sys.stdout.flush()
        return status
    except InputError as error:
        return _report_error(str(error))
    except KeyboardInterrupt:
        return _report_error("Stopped.", EXIT_INTERRUPTED)
    except MemoryError:
        return _report_error("There is not enough memory for this. Try fewer rows or features.")
    except BrokenPipeError:
        _discard_stdout()
        return EXIT_BROKEN_PIPE
    except OSError as error:
        _discard_stdout()
        return _report_error(
            f"Cannot use {error.filename or 'the output'}: {error.strerror or error}."
        )


def _run_process() -> int:
    # Imports create about 300,000 objects and no cyclic garbage, so a short command never collects.
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    # Rounding depends on the thread count, and Apple's BLAS can only be limited before it loads.
    os.environ.update(OPENBLAS_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    _configure_stream_encoding()
    status = main(sys.argv[1:])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a second Ctrl-C would print a traceback
    return status


def _configure_stream_encoding() -> None:
    """Transliterate output to ASCII on a non-UTF-8 terminal; Python defaults to UTF-8."""

    def replace_with_ascii(error: Any) -> tuple[str, int]:
        return to_ascii(error.object[error.start : error.end]), error.end

    codecs.register_error("transliterate", replace_with_ascii)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        if os.name == "posix" and stream.isatty() and locale.getencoding().lower() != "utf-8":
            stream.reconfigure(encoding="ascii", errors="transliterate")  # type: ignore[union-attr]


def _dispatch_command(arguments: list[str]) -> int:
    # The overview does not need click, whose import takes longer than interpreter startup.
    if arguments in (["--help"], ["-h"], ["help"]):
        print(format_overview())
        return 0
    return invoke_command(arguments)


def _report_error(message: str, status: int = EXIT_BAD_INPUT) -> int:
    """Print `message`, sanitized because it may quote user input, and return `status`."""
    if sys.stderr:
        print("\n".join(map(sanitize_text, message.split("\n"))), file=sys.stderr)
    return status


def _discard_stdout() -> None:
    """Redirect stdout to the null device, so that the flush at exit does not fail again."""
    if sys.stdout is sys.__stdout__:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
