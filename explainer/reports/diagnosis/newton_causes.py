"""Explanations of the ways in which Newton's method fails."""

from collections.abc import Callable

from explainer.diagnostics.causes import Cause
from explainer.diagnostics.outcome import RunAnalysis
from explainer.document import Text


def _describe_wrong_stationary_point(analysis: RunAnalysis) -> Text:
    kind = "a maximum" if analysis.resting_point == "maximum" else "a saddle point"
    return (
        f"Newton's method seeks a point where the gradient is 0, and this one is {kind}: the cost "
        "curves downwards from it.",
    )


NEWTON_DESCRIBERS: dict[Cause, Callable[[RunAnalysis], Text]] = {
    "singular-hessian": lambda _: (
        "The Hessian is singular: the cost does not curve in the direction in which it still "
        "falls, so Newton's equations give no move that way.",
    ),
    "wrong-stationary-point": _describe_wrong_stationary_point,
    "poor-parabola": lambda _: (
        "Newton's method trusts a parabola that fits the cost only nearby. Its moves go so far "
        "that the cost is no longer like that parabola.",
    ),
}
