"""Fuzz tests of the UI with random input. `SEEDS=50 pytest ...` runs more seeds."""

import random

import pytest

from explainer.problem.options import make_problem
from explainer.tui.walkthrough import selection, step_actions, view_actions
from explainer.tui.walkthrough.frame import highlight_selection, render_frame
from explainer.tui.walkthrough.screen import WalkthroughScreen
from explainer.tui.walkthrough.widget import NAVIGATION_TRANSITIONS, SELECTION_TRANSITIONS
from tests.support.runs import HOUSES, LINE, PROBLEMS, solve_named_problem, solve_options
from tests.support.seeds import list_seeds
from tests.support.ui import run_app
from tests.support.walkthroughs import (
    ARRAY_PROBLEMS,
    build_layout,
    get_initial_state,
    render_screen_text,
)

SEEDS = list_seeds()
SIZES = [(80, 24), (140, 45), (120, 20), (100, 36), (50, 16)]
OUTCOMES = {
    "converged": HOUSES | {"test": [2], "predict": [{"size": 1100}]},
    "diverged": PROBLEMS["diverged"],
    "undefined": {"objective": "log(x)", "start": {"x": 1}, "rate": 2},
    "no-minimum": {"table": "x,y\n1,0\n2,0\n3,1\n4,1", "model": "logistic", "rate": 1, "steps": 50},
    "stuck": {"objective": "x^4 - x^2 + y^2", "start": {"x": 0, "y": 0}, "rate": 0.1, "steps": 2},
    "bouncing": {"objective": "x^2", "start": {"x": 1}, "rate": 1, "steps": 20},
    "crawling": HOUSES | {"rate": 1e-7, "steps": 500},
    "unfinished": PROBLEMS["networks"],
}
ALL_PROBLEMS = (
    PROBLEMS
    | OUTCOMES
    | ARRAY_PROBLEMS
    | {
        "newton": LINE | {"optimizer": "newton", "rate": "auto"},
        "exact search": LINE | {"rate": "exact", "l1": 1},
        "poisson": {"table": "x,y\n1,0\n2,2\n3,1\n4,5", "likelihood": "poisson", "steps": 20},
        "log target": {"table": "x,y\n1,1\n2,3\n3,7", "model": "ln(y) = b + w*x", "steps": 20},
        "hinge": {"table": "x,y\n1,0\n2,1\n3,0\n4,1", "cost": "hinge", "l2": 1, "steps": 20},
        "no steps": LINE | {"steps": 0},
        "no inputs": LINE | {"model": "y = c"},
        "bad start": {"objective": "sqrt(x)", "start": {"x": -1}, "rate": 0.1},
    }
)
STEP_KEYS = ["right"] * 6 + [
    "left",
    "n",
    "N",
    "space",
    "pagedown",
    "pageup",
    "home",
    "end",
    "enter",
]
VIEW_KEYS = ["up", "down", "tab", "shift+tab", "shift+down", "enter", "backspace", "f2", "ctrl+t"]
KEYS = [*STEP_KEYS, *VIEW_KEYS, *["escape"] * 5, *"[]<>+-?:019zlampgrhPfvebutcidsoxGS"]
SCREEN_KEYS = "ebuticdsox?gfGS"
KEYED_PROBLEMS = [
    "converged",
    "diverged",
    "undefined",
    "logistic",
    "least-squares",
    "flowers",
    "xor",
    "newton",
    "exact search",
    "poisson",
]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", ALL_PROBLEMS)
def test_random_transitions_render_full_frames(name, seed, request):
    if name not in OUTCOMES:
        request.getfixturevalue("no_fix_search")
    rng, result = random.Random(f"{name}{seed}"), solve_options(**ALL_PROBLEMS[name])
    assert result.outcome == name or name not in OUTCOMES
    is_presenting = rng.random() < 0.25
    parent_result = solve_named_problem(rng.choice(list(PROBLEMS))) if rng.random() < 0.5 else None
    size = rng.choice(SIZES)
    layout = build_layout(
        result,
        size,
        parent_result=parent_result,
        is_presenting=is_presenting,
        hides_results=is_presenting,
    )
    view_state, width, height = (
        get_initial_state(layout),
        layout.context.width,
        layout.context.height,
    )
    for _ in range(16):
        x, y = rng.randrange(width), rng.randrange(height)
        stage = rng.choice(layout.stages)
        extra_transitions = [
            lambda layout, view_state, x=x, y=y: selection.handle_click(layout, view_state, x, y),
            lambda layout, view_state, x=x, y=y: selection.handle_wheel(
                layout, view_state, x, y, 1
            ),
            *[
                lambda layout, view_state, stage=stage: step_actions.go_to_stage(
                    layout, view_state, stage
                )
            ]
            * 5,
            *[selection.activate_selection, step_actions.go_forward, view_actions.cycle_tab] * 3,
        ]
        view_state = rng.choice(
            [*NAVIGATION_TRANSITIONS.values(), *SELECTION_TRANSITIONS.values(), *extra_transitions]
        )(layout, view_state)
        assert render_screen_text(layout, view_state).count("\n") == height - 1
        if selected := selection.find_selected_target(
            frame := render_frame(layout, view_state), view_state
        ):
            assert len(highlight_selection(frame, layout, selected).lines) == height


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", KEYED_PROBLEMS)
async def test_random_keys_crash_no_screen(name, seed, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, problem = random.Random(f"{name}{seed}"), make_problem(ALL_PROBLEMS[name])
    settings = {"ascii_only": rng.random() < 0.3, "is_presenting": rng.random() < 0.3}
    index = KEYED_PROBLEMS.index(name) + seed
    screen_keys, has_opening = SCREEN_KEYS[index % 5 :: 5], index % 3 != 0
    async with run_app(
        lambda: WalkthroughScreen(problem, has_opening=has_opening),
        rng.choice(SIZES),
        wait=False,
        paints_frames=True,
        **settings,
    ) as user:
        screen = user.app.screen
        for key in rng.choices(KEYS, k=8):  # before loading ends
            user.send(key)
        await user.wait_until_idle()
        for screen_key in screen_keys:
            for key in [screen_key, *rng.choices(KEYS, k=8)]:
                user.send(key)
                if rng.random() < 0.4:
                    await user.wait_until_idle()
            await user.resize(*rng.choice(SIZES))
            for _ in user.app.screen_stack[1:] * 2:
                await user.press("escape")
        assert user.app.is_running and screen.session is not None
