import threading

from explainer.problem.options import make_problem
from explainer.solvers.reference_solver import ReferenceSolver
from explainer.tui.walkthrough.screen import WalkthroughScreen
from tests.support.ui import run_app


async def test_walkthrough_shows_step_before_optimum_and_adds_outcome_later(monkeypatch):
    is_released, solve = threading.Event(), ReferenceSolver.result.func

    def solve_after_release(solver):
        assert is_released.wait(25)
        return solve(solver)

    monkeypatch.setattr(ReferenceSolver.result, "func", solve_after_release)
    options = {"table": "x,y;1,2.7;2,7.4;3,20", "model": "y = a*exp(b*x)", "rate": 1e-4, "steps": 3}
    problem = make_problem(options)
    try:
        async with run_app(lambda: WalkthroughScreen(problem), (160, 50), wait=False) as user:
            await user.wait_for_text("The data")
            user.send("n")
            await user.wait_for_text("J = ")
            user.send("n")
            await user.wait_for_text("step 1 of 3")
            assert "crawling" not in user.lines[0]
            is_released.set()
            await user.wait_for_text("crawling")
    finally:
        is_released.set()
