import random
from dataclasses import replace

import numpy as np
import pytest
from rich.segment import Segment

from explainer.document import Axis, Heatmap, Plot, Role, Series
from explainer.printing.palette import ANSI_PALETTE, DARK_PALETTE, LIGHT_PALETTE
from explainer.rendering.axis import AxisScale
from explainer.rendering.terminal.plot import draw_plot
from explainer.rendering.terminal.render_buffer import RenderOptions
from tests.support import documents
from tests.support.lines import get_line_texts
from tests.support.seeds import list_seeds

pytestmark = pytest.mark.filterwarnings("error")

POINTS = Series("points", [1, 5, 9], [20, 80, 40], Role.TARGET, "data", rows=[7, 8, 9])


def make_plot(*series, x=None, y=None):
    return Plot("", Axis("", x), Axis("", y), series)


def find_cells(rendered_plot, predicate):
    """Return the cells inside the axes whose character satisfies `predicate`."""
    return [
        (column, row)
        for row, line in enumerate(get_line_texts(rendered_plot))
        for column, char in enumerate(line)
        if predicate(char) and rendered_plot.get_coordinates_at(column, row)
    ]


def is_braille(char):
    return "\u2800" < char <= "\u28ff"


def test_cell_maps_to_coordinates_and_data_row():
    rendered_plot = draw_plot(make_plot(POINTS, x=(0, 10), y=(0, 100)), 60, 23, RenderOptions())
    cells = sorted(find_cells(rendered_plot, "●".__eq__))
    assert np.allclose(
        [rendered_plot.get_coordinates_at(*cell) for cell in cells],
        [(1, 20), (5, 80), (9, 40)],
        0.2,
    )
    assert [rendered_plot.find_data_row_at(column + 1, row) for column, row in cells] == [7, 8, 9]
    assert rendered_plot.get_coordinates_at(0, 0) is None
    assert rendered_plot.find_data_row_at(59, 0) is None


def test_highlighted_row_has_distinct_marker():
    rendered_plot = draw_plot(make_plot(POINTS), 60, 20, RenderOptions(highlighted_row=8))
    (cell,) = find_cells(rendered_plot, "◉".__eq__)
    assert rendered_plot.find_data_row_at(*cell) == 8


def test_clipped_line_keeps_direction():
    line = Series("curve", [-1e6, 1e6], [-2e6, 2e6])
    rendered_plot = draw_plot(make_plot(line, x=(0, 10), y=(0, 10)), 60, 22, RenderOptions())
    points = [
        rendered_plot.get_coordinates_at(*cell) for cell in find_cells(rendered_plot, is_braille)
    ]
    assert len(points) >= 20
    assert all(abs(y - 2 * x) < 0.6 for x, y in points)


def test_curve_has_gap_at_nan():
    curve = Series("curve", [0, 3, 5, 7, 10], [1, 1, np.nan, 1, 1])
    rendered_plot = draw_plot(make_plot(curve), 60, 10, RenderOptions())
    x_values = [
        rendered_plot.get_coordinates_at(*cell)[0] for cell in find_cells(rendered_plot, is_braille)
    ]
    assert min(x_values) < 1 and max(x_values) > 9
    assert not any(3.3 < x < 6.7 for x in x_values)


@pytest.mark.parametrize(("x", "y", "arrowhead"), [(1, 0, "→"), (0, 1, "↑"), (-1, -1, "↙")])
def test_arrowhead_matches_direction(x, y, arrowhead):
    plot = make_plot(Series("arrow", [0, x], [0, y]), x=(-2, 2), y=(-2, 2))
    assert arrowhead in "".join(get_line_texts(draw_plot(plot, 44, 22, RenderOptions())))


@pytest.mark.parametrize(
    ("axis", "labels"),
    [
        (Axis("", (-0.05, 0.65)), ["0", "0.2", "0.4", "0.6"]),
        (Axis("", (0, 2), has_integer_ticks=True), ["0", "1", "2"]),
        (Axis("", (5, 2000), is_log=True), ["10", "100", "1,000"]),
        (Axis("", (200, 700), is_log=True), ["200", "400", "600"]),
        (Axis("", (0, 3.2e9)), ["0", "1e9", "2e9", "3e9"]),
        (Axis("", (467.987, 467.98702)), ["467.987", "467.98701", "467.98702"]),
    ],
)
def test_ticks_are_round_numbers(axis, labels):
    assert [label for _, label in AxisScale.from_axis(axis, []).compute_ticks(4)] == labels


def test_heatmap_shades_follow_levels():
    levels = [[1, 1, 1], [1, 1, 1], [1, 0.5, 0]]
    plot = replace(make_plot(), heatmap=Heatmap([0, 1, 2], [0, 1, 2], levels))
    rendered_plot = draw_plot(plot, 40, 14, RenderOptions())
    blank_points = [
        rendered_plot.get_coordinates_at(*cell) for cell in find_cells(rendered_plot, " ".__eq__)
    ]
    assert blank_points and all(x > 1 and y > 1 for x, y in blank_points)
    colored_line = draw_plot(plot, 40, 14, RenderOptions(DARK_PALETTE)).lines[0]
    shades = [sum(segment.style.bgcolor.get_truecolor()) for segment in colored_line[1:]]
    assert shades == sorted(shades, reverse=True) and shades[0] > shades[-1]


def test_curves_are_distinct_without_color():
    curves = [
        Series("curve", [0, 1], [0, 1], Role.COST, "training"),
        Series("curve", [0, 1], [1, 2], Role.TEST, "test"),
        Series("curve", [0, 1], [2, 3], Role.COST, "faster", branch=2),
    ]
    rendered_plot = draw_plot(make_plot(*curves), 60, 14, RenderOptions())
    assert get_line_texts(rendered_plot)[-1].rstrip() == "⠒⠒⠒ training   ⠒ ⠒ test   ⠒⠒⠒2 faster"
    assert len(find_cells(rendered_plot, "2".__eq__)) == 1


def iter_edge_case_plots(rng):
    edge_values = [0, 1, 1 + 2e-16, -1, 5e-324, 1e-300, 1e12, 1.79e308, -1.79e308, np.nan, np.inf]

    def draw_values(count):
        return rng.choices(edge_values, k=count)

    def make_axis():
        limits = rng.choice([None, tuple(draw_values(2))])
        return Axis("价格 " * rng.randrange(9), limits, rng.random() < 0.3, rng.random() < 0.3)

    yield from documents.build_extreme_plots()
    for _ in list_seeds(200):
        point_count = rng.randrange(5)
        series = tuple(
            Series(
                kind,
                draw_values(point_count),
                draw_values(point_count),
                label=kind,
                branch=point_count,
                rows=range(point_count),
            )
            for kind in ("points", "curve", "segments", "arrow")
        )
        heatmap = Heatmap(
            draw_values(point_count),
            draw_values(point_count),
            np.reshape(draw_values(point_count * point_count), (point_count, point_count)),
        )
        yield Plot("A title", make_axis(), make_axis(), series, rng.choice([None, heatmap]))


def test_plot_has_requested_size_for_edge_cases():
    rng = random.Random(3)
    for plot in iter_edge_case_plots(rng):
        width, height = rng.choice([1, 5, 16, 23, 70]), rng.choice([1, 3, 6, 8, 18])
        options = RenderOptions(
            rng.choice([None, DARK_PALETTE, LIGHT_PALETTE, ANSI_PALETTE]),
            is_ascii=rng.random() < 0.3,
            highlighted_row=1,
        )
        rendered_plot = draw_plot(plot, width, height, options)
        assert [Segment.get_line_length(line) for line in rendered_plot.lines] == [width] * height
        assert np.isfinite(rendered_plot.get_coordinates_at(width - 1, rendered_plot.top)).all()
        assert "".join(get_line_texts(rendered_plot)).isascii() or not options.is_ascii
