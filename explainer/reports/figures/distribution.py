"""The plot of the assumed distribution of the target around the model's predictions."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.prediction_inputs import build_input_dataset
from explainer.document import Axis, Plot, Role, Series
from explainer.prepared_problem import PreparedProblem
from explainer.printing.inline import format_inline
from explainer.quantities.likelihood import compute_log_densities
from explainer.reports.figures.plot_data import (
    CURVE_POINT_COUNT,
    compute_limits,
    format_axis_label,
    mask_undrawable,
    sample_plotted_rows,
)
from explainer.reports.figures.scene import get_column_values, get_input_column_names
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.model.distributions import DISTRIBUTIONS, OBSERVED, PREDICTED
from explainer.symbolic.prediction import run_forward_pass

_PROFILE_COUNT = 4
_PROFILE_WIDTH = 0.15  # of the highest probability, as a fraction of the range of x
_NOISE_OFFSETS = np.linspace(-3.5, 3.5, 57)  # in units of σ or of the scale
_MAX_BAR_COUNT = 40
_MIN_PROBABILITY_RATIO = 0.01  # a bar that is shorter, relative to the longest, is left out


def _compute_profile(likelihood: str, predicted: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return possible targets and their probabilities, for the prediction of one row."""
    if predicted.ndim:
        return np.arange(float(len(predicted))), predicted
    distribution = DISTRIBUTIONS[likelihood]
    if distribution.is_continuous:
        outcomes = predicted + _NOISE_OFFSETS
    else:
        radius = 4 * np.sqrt(abs(predicted)) + 2
        outcomes = np.linspace(predicted - radius, predicted + radius, _MAX_BAR_COUNT)
        outcomes = np.unique(outcomes.round())
        outcomes = outcomes[distribution.is_in_support(outcomes)]
    values = {PREDICTED: np.full(len(outcomes), predicted), OBSERVED: outcomes}
    log_densities = compute_log_densities(likelihood, PREDICTED, OBSERVED, values)
    return outcomes, np.exp(np.minimum(log_densities, 0))  # a huge prediction rounds to above 0


def _build_profile_series(likelihood: str, x: FloatArray, predicted: FloatArray) -> list[Series]:
    """Return the distributions at a few of the rows, each on its side to the right of its `x`."""
    is_valid = np.isfinite(x) & np.isfinite(predicted).reshape(len(x), -1).all(axis=1)
    x, predicted = x[is_valid], predicted[is_valid]
    if not len(x):
        return []
    positions = np.linspace(x.min(), x.max(), _PROFILE_COUNT)
    indices = np.unique(np.abs(x - positions[:, None]).argmin(axis=1))
    width, is_continuous = (
        _PROFILE_WIDTH * (np.ptp(x) or 1),
        DISTRIBUTIONS[likelihood].is_continuous,
    )
    profiles = [_compute_profile(likelihood, predicted[index]) for index in indices]
    peak = max(np.nanmax(probabilities, initial=0) for _, probabilities in profiles) or 1
    outlines, baselines = [], []
    for base, (outcomes, probabilities) in zip(x[indices], profiles, strict=True):
        tips = base + width * probabilities / peak
        is_visible = probabilities >= _MIN_PROBABILITY_RATIO * np.nanmax(probabilities, initial=0)
        if is_continuous:
            outlines += [*zip(tips, outcomes, strict=True), (np.nan, np.nan)]
        else:
            for tip, outcome in zip(tips[is_visible], outcomes[is_visible], strict=True):
                outlines += [(base, outcome), (tip, outcome)]
        if len(visible := outcomes if is_continuous else outcomes[is_visible]):
            baselines += [(base, visible[0]), (base, visible[-1])]
    if not baselines:
        return []
    (base_x, base_y), (outline_x, outline_y) = np.transpose(baselines), np.transpose(outlines)
    return [
        Series("segments", base_x, base_y, Role.COST, is_faint=True),
        Series("curve", outline_x, outline_y, Role.COST, "density")
        if is_continuous
        else Series("segments", outline_x, outline_y, Role.COST, "probability"),
    ]


def build_distribution_plot(prepared: PreparedProblem, parameters: FloatArray) -> Plot:
    """Return the data, the model at `parameters`, and the distribution that it gives a few rows.

    With several inputs, the horizontal axis is the prediction, or for classes the row number.
    """
    model, train = prepared.model, sample_plotted_rows(prepared)[0]
    assert model.likelihood is not None and prepared.table is not None
    prediction, target = model.compared_pairs[0]
    values = run_forward_pass(model, parameters, train.values)
    observed = evaluate_expression(target, values)
    predicted = np.broadcast_to(values[prediction], observed.shape).astype(float)
    columns, y_label = get_input_column_names(prepared), next(iter(model.targets.values()))
    if len(columns) == 1 and not prepared.table[columns[0]].levels:
        x, x_label = get_column_values(prepared, columns[0], train), columns[0]
        curve_x = np.linspace(x.min(), x.max(), CURVE_POINT_COUNT)
        grid = build_input_dataset(prepared, {x_label: curve_x})
        curve_y = run_forward_pass(model, parameters, grid.values)[prediction]
    elif model.classes:
        x, x_label = train.row_numbers.astype(float), "row"
    else:
        x, x_label = mask_undrawable(predicted), "prediction"
        curve_x = curve_y = np.sort(x)
    series = _build_profile_series(model.likelihood, x, predicted)
    if model.classes:
        observed, y_label = observed.argmax(axis=1), format_axis_label(y_label, model.classes)
    else:
        series.append(Series("curve", curve_x, mask_undrawable(curve_y), Role.PREDICTION, "model"))
        if model.target_transform:
            y_label = format_inline(target, show_row_index=False)
        elif classes := prepared.classes.get(target):
            y_label = format_axis_label(y_label, classes.labels)
    series.append(Series("points", x, observed, Role.TARGET, "data", rows=train.row_numbers))
    distribution = DISTRIBUTIONS[model.likelihood]
    return Plot(
        f"The assumed {distribution.title} distribution",
        Axis(x_label, compute_limits(*(item.x for item in series))),
        Axis(
            y_label,
            compute_limits(*(item.y for item in series)),
            has_integer_ticks=not distribution.is_continuous,
        ),
        tuple(series),
    )
