"""Detects an operation in which a column of m entries meets a row of m entries."""

import itertools
import traceback
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.tutor.code_check.gradient_function import GradientFunction

# These NumPy functions drop a subclass, and offer it no `__array_function__` hook.
_CONVERSION_NAMES = ("array", "asarray", "ascontiguousarray", "asfortranarray")


class SourceLine(NamedTuple):
    """A line of the student's code. `text` is empty if the source is unavailable."""

    number: int
    text: str


class Broadcast(NamedTuple):
    """An operation that stretched two arrays of `shapes` to m×m."""

    shapes: tuple[tuple[int, ...], ...]
    line: SourceLine | None


class _BroadcastInterrupt(BaseException):
    """Stops the function before the m×m array is allocated. `except Exception` lets it pass."""


def find_source_line(error: BaseException) -> SourceLine | None:
    """Return the innermost line of the traceback in the student's code, outside libraries."""
    frames = [
        (frame, line_number)
        for frame, line_number in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] not in ("explainer", "numpy")
    ]
    own_frames = [pair for pair in frames if pair[0].f_globals is frames[0][0].f_globals]
    if not own_frames:
        return None
    summary = traceback.StackSummary.extract(iter(own_frames))[-1]
    return SourceLine(summary.lineno or 0, summary.line or "")


@contextmanager
def _preserve_subclass(array_type: type[np.ndarray]) -> Iterator[None]:
    """Make NumPy's conversions return `array_type` if given one. Other calls are unaffected."""

    def convert(original: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        is_traced = arguments and isinstance(arguments[0], array_type)
        return result.view(array_type) if is_traced else result

    with ExitStack() as stack:
        for name in _CONVERSION_NAMES:
            stack.callback(setattr, np, name, original := getattr(np, name))
            setattr(np, name, partial(convert, original))
        yield


def find_wrong_broadcast(
    function: GradientFunction, theta: FloatArray, row_count: int
) -> Broadcast | None:
    """Return the first operation between shapes (m, 1) and (m,) or (1, m), or None."""
    column, rows = (row_count, 1), {(row_count,), (1, row_count)}
    # If a parameter has m entries too, such a product may be a correct outer product.
    layout = function.model.layout
    allows_product = row_count in {layout.size, *itertools.chain(*layout.shapes.values())}

    class TracedArray(np.ndarray):
        def __array_ufunc__(
            self, ufunc: np.ufunc, method: Any, /, *inputs: Any, **options: Any
        ) -> Any:
            shapes = tuple(map(np.shape, inputs))
            is_elementwise = method == "__call__" and ufunc.signature is None
            is_allowed = allows_product and ufunc is np.multiply
            if (
                is_elementwise
                and not is_allowed
                and column in shapes
                and not rows.isdisjoint(shapes)
            ):
                raise _BroadcastInterrupt(shapes)
            if "out" in options:
                options["out"] = tuple(map(remove_tracing, options["out"]))
            result = getattr(ufunc, method)(*map(remove_tracing, inputs), **options)
            return result.view(TracedArray) if isinstance(result, np.ndarray) else result

        def __array_function__(self, *arguments: Any) -> Any:
            result = super().__array_function__(*arguments)
            return result.view(TracedArray) if isinstance(result, np.ndarray) else result

    def remove_tracing(value: Any) -> Any:
        return value.view(np.ndarray) if isinstance(value, TracedArray) else value

    if row_count < 2:
        return None
    try:
        with _preserve_subclass(TracedArray):
            function.call(theta, TracedArray)
    except _BroadcastInterrupt as interrupt:
        return Broadcast(interrupt.args[0], find_source_line(interrupt))
    except Exception:  # the call with plain arrays reports it
        return None
    return None
