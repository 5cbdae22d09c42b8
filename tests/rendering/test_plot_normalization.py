from xml.etree import ElementTree

import numpy as np
import pytest

from explainer.document import Axis, Plot, Series
from explainer.rendering.html_plot import render_plot_frames
from explainer.rendering.plot_normalization import normalize_plots
from explainer.rendering.svg import render_svg
from tests.support.documents import build_extreme_plots, build_fit_plot


def normalize_points(kind, x, y):
    plot = Plot("", Axis("x", (0, 1)), Axis("y", (0, 1)), (Series(kind, x, y),))
    (series,) = normalize_plots([plot])[0].series
    return np.column_stack([series.x, series.y])


def test_curve_is_clipped_at_plot_boundary():
    expected = [[0, 0], [0.25, 1], [np.nan, np.nan], [0.75, 1], [1, 0]]
    np.testing.assert_allclose(
        normalize_points("curve", [0, 0.5, 1], [0, 2, 0]), expected, atol=1e-6
    )


def test_points_are_clipped_and_subsampled():
    assert normalize_points("points", [0.5, 2, np.nan], [0.5, 0.5, 0.5]).tolist() == [[0.5, 0.5]]
    coordinates = np.linspace(0, 1, 100_000)
    assert len(normalize_points("points", coordinates, coordinates)) < 1000


@pytest.mark.filterwarnings("error")
def test_svg_renders_extreme_ranges():
    for plot in build_extreme_plots():
        svg = render_svg(plot, (3, 3), "serif")
        assert "nan" not in svg
        assert "Extreme" in "".join(ElementTree.fromstring(svg).itertext())


@pytest.mark.filterwarnings("error")
def test_html_plot_renders_extreme_ranges():
    for plot in build_extreme_plots():
        element = render_plot_frames({0: plot})
        assert "nan" not in element
        assert "Extreme" in "".join(ElementTree.fromstring(element).itertext())


def test_html_plot_draws_shared_series_once():
    one_frame = render_plot_frames({0: build_fit_plot()})
    three_frames = render_plot_frames({index: build_fit_plot(index + 1) for index in range(3)}, 3)
    assert "data-frame" not in one_frame
    assert 'data-frame="2"' in three_frames
    assert len(three_frames) < 2 * len(one_frame)


def test_clipped_diverging_path_keeps_direction():
    coordinates = (-10.0) ** np.arange(40)
    path = Series("curve", coordinates / 100, coordinates)
    (normalized_plot,) = normalize_plots([Plot("", Axis("", (-1, 1)), Axis("", (-1, 1)), (path,))])
    assert np.nanmax(np.abs(normalized_plot.series[0].x - 0.5)) < 0.006
