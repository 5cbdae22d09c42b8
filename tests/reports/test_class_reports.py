"""Plots, metrics, predictions and preprocessing for a one-hot target."""

import numpy as np
import pytest
from scipy.special import softmax

from explainer.document import Document, Style
from explainer.rendering.formats import render_document
from explainer.reports import evaluation, figures, preprocessing
from tests.support.runs import render_normalized_text, render_plain_text, solve_options

LABELS = ("ash", "birch", "cedar", "elm")
CLASS_INDICES = np.arange(60) % 3
FEATURES = np.random.default_rng(0).normal(size=(60, 3)) + 2 * np.eye(3)[CLASS_INDICES] + 10


def solve_trees(feature_count, class_indices=CLASS_INDICES, **options):
    columns = dict(zip("abc"[:feature_count], FEATURES.T, strict=False))
    data = columns | {"tree": [LABELS[index] for index in class_indices]}
    return solve_options(data=data, target="tree", rate=1, steps=30, **options)


def compute_probabilities(result, features):
    """Return softmax(W x + b) of standardized `features`, computed with SciPy."""
    parameters = result.run.get_record(30).parameters
    training_features = FEATURES[result.prepared.train.row_numbers - 1, : features.shape[1]]
    scaled = (features - training_features.mean(0)) / training_features.std(0)
    return softmax(scaled @ parameters[:-3].reshape(3, -1).T + parameters[-3:], axis=1)


def find_regions(heatmap, x, y):
    """Return the index of the region at the grid point nearest to each (`x`, `y`)."""
    columns = np.abs(np.subtract.outer(x, heatmap.x)).argmin(1)
    rows = np.abs(np.subtract.outer(y, heatmap.y)).argmin(1)
    return heatmap.level[:, rows, columns].argmax(0)


def test_fit_plot_regions_are_the_predicted_classes():
    result = solve_trees(2, scale="zscore")
    plot = figures.build_fit_plot(result, 30)
    grid = np.stack(np.meshgrid(plot.heatmap.x, plot.heatmap.y), axis=-1).reshape(-1, 2)
    expected = compute_probabilities(result, grid).argmax(1)
    assert (find_regions(plot.heatmap, *grid.T) == expected).all()
    markers = {series.label: series.marker for series in plot.series if series.kind == "points"}
    assert markers == {"ash": "dot", "birch": "triangle", "cedar": "square"}


def test_fit_plot_of_three_features_shows_score_differences():
    result = solve_trees(3, scale="zscore")
    series = next(s for s in figures.build_fit_plot(result, 30).series if s.label == "cedar")
    scores = np.log(compute_probabilities(result, FEATURES[CLASS_INDICES == 2]))
    assert np.column_stack([series.x, series.y]) == pytest.approx(scores[:, 1:] - scores[:, :1])


@pytest.mark.parametrize(
    ("feature_count", "class_count", "title"),
    [(1, 3, "A curve for each"), (2, 4, "The region of each"), (3, 4, "its true class")],
)
def test_class_plots_render_in_every_format(feature_count, class_count, title):
    result = solve_trees(feature_count, np.arange(60) % class_count, test=0.2)
    plots = [figures.build_fit_plot(result, step) for step in (0, 30)]
    plots.append(figures.build_data_plot(result.prepared, cursor_row=2))
    for format in ("text", "html", "latex"):
        text = render_document(Document("", tuple(plots)), format).decode()
        assert title in text
        assert "cedar" in text


def test_metrics_report_has_confusion_counts_of_test_rows():
    result = solve_trees(2, scale="zscore", test=0.25)
    indices = result.prepared.test.row_numbers - 1
    answers = compute_probabilities(result, FEATURES[indices, :2]).argmax(1)
    parameters = result.run.get_record(30).parameters
    text = render_normalized_text(
        evaluation.build_metrics_blocks(result.prepared, parameters, Style())
    )
    for index, label in enumerate(LABELS[:3]):
        counts = np.bincount(answers[CLASS_INDICES[indices] == index], minlength=3)
        assert f"actually {label} {' '.join(map(str, counts))}" in text
    assert f"accuracy={(answers == CLASS_INDICES[indices]).sum()}/15" in text.replace(" ", "")


@pytest.mark.parametrize("model", ["softmax", "y = softmax(X W + b0)"])
def test_prediction_names_class_and_probability(model):
    result = solve_trees(2, scale="zscore", model=model, start="zeros")
    reference = solve_trees(2, scale="zscore", start="zeros")
    expected = compute_probabilities(reference, np.array([[9.0, 13.0]]))[0, 1]
    blocks = evaluation.build_prediction_blocks(
        result.prepared, result.run.get_record(30).parameters, {"a": 9, "b": 13}, Style()
    )
    sentence = f"The model answers tree = birch. The probabilities are birch {expected:.5f},"
    assert sentence in render_normalized_text(blocks)


def test_unscaling_prints_weight_matrix_in_original_units():
    result = solve_trees(2, scale="zscore")
    parameters = result.run.get_record(30).parameters
    text = render_plain_text(
        preprocessing.build_unscaling_blocks(result.prepared, parameters, Style())
    )
    first_row = text.partition("⎡")[2].partition("⎤")[0].replace("−", "-").split()
    expected = parameters[:2] / FEATURES[:, :2].std(0)
    assert [*map(float, first_row)] == pytest.approx(expected, rel=1e-4)


def test_data_table_shows_class_labels():
    text = render_normalized_text(preprocessing.build_data_blocks(solve_trees(1).prepared, Style()))
    assert f"2 {FEATURES[1, 0]:.5g} birch" in text
    assert "Row 1 is ash, so its target is [1, 0, 0]." in text
