import numpy as np
import pytest

from explainer.errors import InputError
from explainer.pipeline.guesses import GuessSession
from explainer.pipeline.solve import solve_problem
from explainer.problem.problem_file import load_problem

SIZE, PRICE = np.array([260, 915, 1186, 1365]), np.array([179900, 539900, 573900, 699900])


def create_session(example="houses", **keys):
    return GuessSession(solve_problem(load_problem(example, {"steps": 3} | keys)))


def test_guess_uses_original_units_and_converts_for_scaled_run():
    session = create_session()
    session.set_parameters(np.array([60000.0, 468.0]))
    expected = np.mean((60000 + 468 * SIZE - PRICE) ** 2) / 2
    assert session.cost == pytest.approx(expected)
    result = solve_problem(session.build_problem(session.select_best_guess()))
    assert result.prepared.scaling.method == "zscore"
    assert result.run.get_record(0).cost == pytest.approx(expected)


def test_guess_uses_scaled_units_with_penalty():
    session = create_session(l2=3, scale="zscore")
    session.set_parameters(np.array([4e5, 1e5]))
    assert solve_problem(session.build_problem(session.select_best_guess())).run.get_record(
        0
    ).cost == pytest.approx(session.cost)


@pytest.mark.parametrize("example", ["houses", "exam", "network", "bowl", "homes", "curve"])
def test_step_sizes_are_round_and_span_optimum(example):
    session = create_session(example)
    for index, optimal_value in enumerate(session.reference_points[-1]):
        assert f"{session.get_step_size(index):e}"[:8] in ("1.000000", "2.000000", "5.000000")
        assert abs(optimal_value - session.parameters[index]) / session.get_step_size(index) < 60
        assert abs(optimal_value) < session.get_slider_limit(index)


def test_increment_accumulates_no_rounding_error():
    session = create_session("bowl", start="x=0.3,y=0.1")
    for step_count in [1] * 7 + [-1] * 7:
        session.increment(step_count)
    assert session.parameters.tolist() == [0.3, 0.1]


def test_fit_through_point_interpolates_point():
    session = create_session()
    session.selected_index = 1
    session.fit_through_point(1000, 450_000)
    assert session.parameters.tolist() == [0, 450]


def test_undefined_guess_ranks_last_and_is_rejected_as_start():
    session = GuessSession(
        solve_problem(load_problem(None, {"objective": "x - log(x)", "start": "x=3"}))
    )
    session.set_value(-1)
    with pytest.raises(InputError, match="undefined"):
        session.build_problem(session.select_best_guess())
    for x in (4, 1, 2, 1):
        session.set_value(x)
        session.save_guess()
    assert [saved_guess.parameters[0] for saved_guess in session.saved_guesses] == [1, 2, 4, -1]
