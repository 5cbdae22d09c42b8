import gc
import weakref

import numpy as np
import pytest

from explainer.document import Role
from explainer.pipeline.solve import solve_problem
from explainer.problem.schema import Problem
from explainer.reports import figures

SIZES, PRICES = np.array([260.0, 915, 1186, 1365]), np.array([179900.0, 539900, 573900, 699900])
HOUSES = {"size": SIZES, "price": PRICES}
RNG = np.random.default_rng(0)
A, B, C = RNG.normal(5, 2, (3, 60))
CLASSES = {"a": A, "b": B, "c": C, "y": 1.0 * (A - B + RNG.normal(size=60) > 0)}


def find_series(plot, label):
    return next(series for series in plot.series if series.label.startswith(label))


@pytest.fixture(scope="module")
def houses():
    return solve_problem(Problem(data=HOUSES))


def test_fit_plot_uses_original_units(houses):
    plot = figures.build_fit_plot(houses, houses.run.last_step)
    line, errors = find_series(plot, "model"), find_series(plot, "errors")
    expected = np.poly1d(np.polyfit(SIZES, PRICES, 1))
    assert line.y == pytest.approx(expected(line.x), rel=1e-3)
    assert errors.y[::2] == pytest.approx(PRICES)
    assert errors.y[1::2] == pytest.approx(expected(SIZES), rel=1e-3)
    assert list(errors.rows) == [1, 2, 3, 4]
    assert plot.x.label == "size = 931.5 + 419.49·x′"


def test_animation_frames_share_axes_and_heatmap(houses):
    first_frame, *other_frames = figures.build_animation(houses).frames
    for frame in other_frames:
        assert [(plot.x, plot.y) for plot in frame.plots] == [
            (plot.x, plot.y) for plot in first_frame.plots
        ]
        assert frame.plots[-1].heatmap is first_frame.plots[-1].heatmap


def test_cost_map_minimum_and_arrow_match_optimum(houses):
    plot = figures.build_cost_map(houses, 0)
    heatmap, optimum, arrow = plot.heatmap, houses.optimum.parameters, find_series(plot, "downhill")
    j, i = np.unravel_index(np.argmin(heatmap.level), heatmap.level.shape)
    assert abs(heatmap.x[i] - optimum[0]) < heatmap.x[1] - heatmap.x[0]
    assert abs(heatmap.y[j] - optimum[1]) < heatmap.y[1] - heatmap.y[0]
    assert arrow.y[1] / arrow.x[1] == pytest.approx(optimum[1] / optimum[0]) and arrow.x[1] > 0


def test_cost_map_converts_branches_to_active_scaling(houses):
    other_result = solve_problem(Problem(data=HOUSES, scale="max"))
    plot = figures.build_cost_map([houses, other_result], 10**6, labels=["first", "second"])
    path = find_series(plot, "second")
    assert path.branch == 2
    assert [path.x[-1], path.y[-1]] == pytest.approx(houses.optimum.parameters, rel=1e-3)


def test_decision_boundary_has_zero_logit():
    result = solve_problem(
        Problem(data=CLASSES, model="logistic", features=("a", "b"), rate=0.1, steps=9)
    )
    line = find_series(figures.build_fit_plot(result, 9), "boundary")
    parameters = result.run.get_record(9).parameters
    assert np.abs(parameters[0] + parameters[1] * line.x + parameters[2] * line.y).max() < 1e-2


def test_sampled_plots_keep_exact_cursor_and_tangent():
    x = np.random.default_rng(1).normal(size=30_000)
    result = solve_problem(Problem(data={"x": x, "y": x**3}, cost="huber", rate=0.5, steps=3))
    plot = figures.build_fit_plot(result, 1, cursor_row=12_345)
    assert max(len(series.x) for series in plot.series) <= 400
    assert plot.series[-1].x == pytest.approx([x[12_344]])
    plot, record = figures.build_slice_plot(result, 1, 1), result.run.get_record(1)
    curve, position = find_series(plot, "cost"), record.parameters[1]
    assert np.interp(position, curve.x, curve.y) == pytest.approx(record.cost, rel=1e-4)
    derivative = np.interp(position, curve.x, np.gradient(curve.y, curve.x))
    assert derivative == pytest.approx(record.gradient[1], rel=1e-2)


def test_cost_plot_evaluates_test_curve_on_test_rows():
    result = solve_problem(Problem(data=HOUSES, test=(2,), rate=1e-7, steps=3))
    b, w = result.run.get_record(3).parameters
    curve = find_series(figures.build_cost_plot(result, 3), "test rows")
    assert curve.y[-1] == pytest.approx((b + w * 915 - 539900) ** 2 / 2)


def test_axis_limits_follow_diverging_run():
    result = solve_problem(Problem(data=HOUSES, rate=0.01, steps=100))
    assert figures.build_cost_plot(result, 0).y.is_log
    for step in (0, 3, 10):
        low, high = figures.build_cost_map(result, step).y.limits
        assert low < result.run.get_record(step).parameters[1] < high


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(
    "keys",
    [
        {"data": HOUSES, "rate": 1.0, "steps": 100},
        {"data": HOUSES, "model": "price = c", "steps": 0},
        {"data": HOUSES, "model": "price = log(w*size)", "start": {"w": -1}},
        {"data": HOUSES, "batch": 1, "steps": 5, "test": (1,)},
        {"table": "x,y\n1,1e12\n1,1e12"},
        {"table": "x,p,q\n1,1,2\n2,3,3\n3,1,5", "model": "p = a*x; q = b*x", "steps": 3},
        {"data": CLASSES, "model": "logistic", "steps": 5, "test": 0.2},
        {"data": CLASSES, "target": "c", "steps": 5},
        {"objective": "x^2"},
        {"objective": "-x^2 - y^2", "start": "random", "rate": 1.0, "steps": 1000},
    ],
)
def test_plots_have_finite_limits_for_every_outcome(keys):
    result = solve_problem(Problem(**keys))
    prepared, last_step = result.prepared, result.run.last_step
    guesses = [result.run.get_record(last_step).parameters, prepared.initial_parameters]
    plots = [plot for frame in figures.build_animation(result).frames for plot in frame.plots]
    plots += [
        figures.build_slice_plot(result, last_step),
        figures.build_cost_plot(result, last_step, use_log_scale=True),
    ]
    plots += [figures.build_guess_plot(prepared, guesses), figures.build_guess_map(result, guesses)]
    for plot in plots:
        for axis in (plot.x, plot.y):
            low, high = axis.limits
            assert (0 if axis.is_log else -1e201) < low < high < 1e201
        assert any(series.role is not Role.OPTIMUM for series in plot.series)
        assert not any(np.isinf([series.x, series.y]).any() for series in plot.series)


def test_plot_cache_releases_training_result():
    result = solve_problem(Problem(data=HOUSES, steps=3))
    list(figures.build_animation(result).frames)
    prepared = weakref.ref(result.prepared)
    del result
    gc.collect()
    assert prepared() is None


@pytest.mark.parametrize("data", [HOUSES, HOUSES | {"age": [5.0, 9, 2, 4]}])
def test_fit_plot_zooms_out_for_diverging_predictions(data):
    result = solve_problem(Problem(data=data, target="price", rate=0.01, steps=100))
    plot = figures.build_animation(result).frames[-1].plots[0]
    parameters, (low, high) = result.run.get_record(2).parameters, plot.y.limits
    assert low < parameters[0] + parameters[1] * SIZES.max() < 0 < PRICES.max() < high
    assert "zoomed out" in plot.title and "zoomed" not in figures.build_fit_plot(result, 0).title


def test_converged_plots_show_initial_fit_and_no_descent_arrow(houses):
    last_step = houses.run.last_step
    assert not np.any(find_series(figures.build_fit_plot(houses, last_step), "start").y)
    assert [series.label for series in figures.build_cost_map(houses, last_step).series].count(
        "downhill"
    ) == 0


def test_cost_map_of_exponential_model_is_not_much_wider_than_path():
    x = np.linspace(0, 1, 11)
    result = solve_problem(
        Problem(
            data={"x": x, "y": 68 * np.exp(-2.5 * x)},
            model="y = a*exp(-k*x)",
            start={"a": 0, "k": 14},
            rate=0.001,
            steps=3,
        )
    )
    assert np.ptp(figures.build_cost_map(result, 0).x.limits) < 20 * 68
