"""Plots of training runs and of guesses.

Axis limits are constant across steps unless the run leaves them. Multiple `results` are branches,
numbered from 1 and named by `labels`. `offsets` holds the number of updates before each branch's
step 0, and `step` refers to the branch at `active_index`. Parameters are in the run's scaled units.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import Animation, AnimationFrame, Plot, Style, Text, format_text, join_texts
from explainer.prepared_problem import PreparedProblem
from explainer.quantities.arithmetic import DisplayValue
from explainer.reports.figures.cost_curve import draw_costs
from explainer.reports.figures.fit import draw_data, draw_fit
from explainer.reports.figures.plot_data import (
    get_last_visible_step,
    get_parameters_and_cost,
    has_converged_by,
    normalize_branches,
    synchronize_steps,
)
from explainer.reports.figures.scene import Fit, Scene
from explainer.reports.figures.trajectories import (
    build_cost_map,
    build_guess_map,
    build_slice_plot,
    choose_default_parameters,
)
from explainer.symbolic.model.definition import COST

if TYPE_CHECKING:  # a lazy import in a field annotation would be resolved eagerly
    from explainer.pipeline.solve import TrainingResult

    Results = TrainingResult | Sequence[TrainingResult]

__all__ = [
    "build_animation",
    "build_cost_map",
    "build_cost_plot",
    "build_data_plot",
    "build_fit_plot",
    "build_guess_map",
    "build_guess_plot",
    "build_slice_plot",
    "choose_default_parameters",
    "format_frame_caption",
    "select_animation_steps",
]

_MAX_FRAME_COUNT = 16


def build_data_plot(prepared: PreparedProblem, cursor_row: int | None = None) -> Plot:
    """Return a plot of the data without a model, with `cursor_row` highlighted."""
    return draw_data(Scene([Fit(prepared, prepared.initial_parameters)], [], cursor_row))


def build_fit_plot(
    results: Results,
    step: int,
    *,
    cursor_row: int | None = None,
    active_index: int = 0,
    labels: Sequence[str] = (),
    offsets: Sequence[int] = (),
) -> Plot:
    """Return the fit at `step` with `cursor_row` highlighted, or the cost map without data."""
    result_list, labels = normalize_branches(results, labels)
    active_result = result_list[active_index]
    if active_result.prepared.train is None:
        return build_cost_map(
            result_list, step, active_index=active_index, labels=labels, offsets=offsets
        )
    fits = [Fit(active_result.prepared, get_parameters_and_cost(active_result.run, step)[0])]
    if len(result_list) > 1:
        steps = synchronize_steps(len(result_list), step, active_index, offsets)
        fits = [
            Fit(
                result.prepared,
                get_parameters_and_cost(result.run, run_step)[0],
                label,
                branch=number,
            )
            for number, (result, label, run_step) in enumerate(
                zip(result_list, labels, steps, strict=True), 1
            )
        ]
        fits.insert(0, fits.pop(active_index))
    elif has_converged_by(active_result, step):
        fits.append(
            Fit(
                active_result.prepared,
                active_result.prepared.initial_parameters,
                "start",
                is_faint=True,
            )
        )
    elif 0 < step <= active_result.run.last_step:
        fits.append(
            Fit(
                active_result.prepared,
                get_parameters_and_cost(active_result.run, step - 1)[0],
                "step before",
                is_faint=True,
            )
        )
    anchors = [
        active_result.prepared.initial_parameters,
        get_parameters_and_cost(active_result.run, get_last_visible_step(active_result, 0))[0],
    ]
    return draw_fit(Scene(fits, anchors, cursor_row))


def build_cost_plot(
    results: Results,
    step: int,
    use_log_scale: bool | None = None,
    *,
    active_index: int = 0,
    labels: Sequence[str] = (),
    offsets: Sequence[int] = (),
) -> Plot:
    """Return the cost by step. If `use_log_scale` is None, only divergence selects a log axis."""
    result_list, labels = normalize_branches(results, labels)
    steps = synchronize_steps(len(result_list), step, active_index, offsets)
    return draw_costs(
        result_list, steps, offsets or [0] * len(result_list), use_log_scale, labels, active_index
    )


def build_guess_plot(
    prepared: PreparedProblem, guesses: Sequence[FloatArray], *, labels: Sequence[str] = ()
) -> Plot:
    """Return a plot of `guesses` against the data, with the errors of the first guess."""
    if prepared.train is None:
        return build_guess_map(prepared, guesses)
    labels = labels or [f"guess {number}" for number in range(1, len(guesses) + 1)]
    fits = [
        Fit(
            prepared, np.asarray(parameters, dtype=float), label, branch=number * (len(guesses) > 1)
        )
        for number, (parameters, label) in enumerate(zip(guesses, labels, strict=True), 1)
    ]
    return draw_fit(Scene(fits, guesses))


def build_animation(result: TrainingResult) -> Animation:
    """Return frames of the run at mostly early steps, ending early if the run diverges."""
    return Animation(_LazyFrames(result, select_animation_steps(result)))


def select_animation_steps(result: TrainingResult) -> Sequence[int]:
    """Return the steps that an animation of `result` shows, in ascending order."""
    last_step = (
        get_last_visible_step(result, 2) if result.outcome == "diverged" else result.run.last_step
    )
    if last_step < _MAX_FRAME_COUNT:
        return range(last_step + 1)
    return _select_frame_steps(result, last_step)


@dataclass(frozen=True)
class _LazyFrames(Sequence[AnimationFrame]):
    """Frames that are built on first access, because most formats show only the last."""

    result: TrainingResult
    steps: Sequence[int]
    _cache: dict[int, AnimationFrame] = field(default_factory=dict, compare=False)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, index: Any) -> Any:
        result, step = self.result, self.steps[index]
        if step not in self._cache:
            plots = [build_cost_plot(result, step), build_cost_map(result, step)]
            if result.prepared.train is not None:
                plots.insert(0, build_fit_plot(result, step))
            is_truncated = step == self.steps[-1] < result.run.last_step
            truncation_note = (". Later steps lie further out still.",) * is_truncated
            self._cache[step] = AnimationFrame(
                format_frame_caption(result, step) + truncation_note, tuple(plots)
            )
        return self._cache[step]


def _select_frame_steps(result: TrainingResult, last_step: int) -> list[int]:
    """Return geometrically spaced steps from the stored history, which need no replay."""
    steps = result.run.history.steps
    target_steps = np.maximum(
        np.geomspace(1, last_step, _MAX_FRAME_COUNT - 1), np.arange(1, _MAX_FRAME_COUNT)
    )
    indices = np.minimum(np.searchsorted(steps, target_steps.round()), len(steps) - 1)
    return sorted({0, *np.minimum(steps[indices], last_step).tolist(), last_step})


def format_frame_caption(result: TrainingResult, step: int) -> Text:
    """Return the number, the parameters and the cost of `step`."""
    parameters, cost = get_parameters_and_cost(result.run, step)
    parameter_items = (
        [*zip(result.prepared.model.layout.entries, parameters, strict=True)]
        if len(parameters) <= 4
        else []
    )
    assignments = [
        format_text(
            "{symbol} = {value}", symbol=variable, value=DisplayValue(float(value)).to_expr(Style())
        )
        for variable, value in [*parameter_items, (COST, cost)]
    ]
    if parameter_items and result.prepared.scaling.scalers:
        template = "Step {step}, for scaled inputs: {values}"
    else:
        template = "Step {step}: {values}"
    return format_text(template, step=f"{step:,}", values=join_texts(assignments, ", "))
