"""Helpers that render the walk-through's frames without running an app."""

from rich.segment import Segment

from explainer.document import Style
from explainer.printing.palette import DARK_PALETTE
from explainer.problem.options import get_nondefault_options
from explainer.problem.problem_file import load_problem
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.tui.walkthrough import step_actions
from explainer.tui.walkthrough.frame import render_frame
from explainer.tui.walkthrough.layout import Layout
from explainer.tui.walkthrough.session import Branch
from explainer.tui.walkthrough.view_state import RenderContext, ViewState
from tests.support.lines import get_line_text

SMALL_SIZE, LARGE_SIZE = (80, 23), (140, 44)  # excluding the row of key hints
_TREES = {
    "table": "age,dose,tree\n1,-1,cedar\n2,0,birch\n-2,3,ash\n0,-2,cedar\n-2,1,birch\n-1,0,ash",
    "cost": "cross-entropy",
    "rate": 0.5,
    "steps": 3,
}
ARRAY_PROBLEMS = {
    **{
        name: get_nondefault_options(load_problem(name))
        for name in ("least-squares", "flowers", "xor")
    },
    "layers by column": _TREES
    | {"model": "h = relu(W1 x + b1); y = softmax(W2 h + b2)", "shapes": {"h": 4}},
    "layers by row": _TREES
    | {"model": "H = tanh(X W1 + b1); y = softmax(H W2 + b2)", "shapes": {"b1": 4}},
    "quadratic form": {
        "objective": "x^T A x",
        "fixed": {"A": [[2, 1], [0, 3]]},
        "start": {"x": [1, -1]},
        "rate": 0.1,
    },
}


def build_layout(result, size=SMALL_SIZE, options=None, parent_result=None, **context_fields):
    """Return a Layout of `result`, as a branch from step 1 of `parent_result` if given."""
    parent = parent_result and Branch("first run", parent_result)
    branches = (*filter(None, [parent]), Branch("run", result, parent, 1))
    return Layout(
        RenderContext(
            branches,
            len(branches) - 1,
            Style(),
            options or RenderOptions(DARK_PALETTE),
            *size,
            **context_fields,
        )
    )


def get_initial_state(layout):
    return step_actions.clamp_state(layout, ViewState())


def render_screen_text(layout, view_state):
    """Return the frame as plain text, after asserting that it fits the layout's width."""
    lines = render_frame(layout, view_state).lines
    assert max(map(Segment.get_line_length, lines)) <= layout.context.width
    return "\n".join(map(get_line_text, lines))


def collect_states(transition, layout, view_state):
    """Return the states from applying `transition` repeatedly, up to its fixed point."""
    view_states = [view_state]
    while (view_state := transition(layout, view_state)) != view_states[-1]:
        view_states.append(view_state)
        assert len(view_states) < 1000
    return view_states
