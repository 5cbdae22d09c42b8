"""`Show: sliders` as a precomputed grid of parameter values, each with its plot and verdict."""

import math
from collections.abc import Iterator
from itertools import product

import numpy as np

from explainer.array_types import FloatArray
from explainer.course.directives.resolved_show import ResolvedShow
from explainer.course.exercises.goal import GoalExercise
from explainer.document import AnimationFrame, Role, format_text
from explainer.interactive_document import InteractiveFigure, Reply, Slider, SliderInput
from explainer.pipeline.guesses import GuessSession
from explainer.pipeline.solve import restart_training
from explainer.printing.number_format import choose_literal_digits, format_number, make_number
from explainer.reports.comparison.interactive_guess import (
    build_current_guess_plot,
    format_slider_labels,
)
from explainer.symbolic.model.definition import COST
from explainer.tutor.exercises.question_blocks import to_reply

# Intervals between the start and the target, and those beyond, by the number of sliders.
_INTERVAL_COUNTS = {1: (16, 8), 2: (6, 3), 3: (2, 1)}
_MAX_SLIDER_COUNT = max(_INTERVAL_COUNTS)
_STEP_MANTISSAS = (1, 2, 2.5, 5, 10)


def _list_slider_values(
    start: float, target: float, key_step: float, slider_count: int
) -> list[float]:
    """Return evenly spaced round values, of which the nearest become `start` and `target`."""
    inner_count, outer_count = _INTERVAL_COUNTS[slider_count]
    min_step = (abs(target - start) or 4 * key_step) / inner_count
    magnitude = 10.0 ** math.floor(math.log10(min_step))
    step = next(
        size * magnitude for size in _STEP_MANTISSAS if size * magnitude >= 0.999 * min_step
    )
    start_index, target_index = round(start / step), round(target / step)
    padding = max(inner_count - abs(target_index - start_index), 0) // 2
    direction = 1 if target >= start else -1
    ends = (
        start_index - direction * (padding + outer_count // 3),
        target_index + direction * (padding + outer_count),
    )
    indices = {*range(min(ends), max(ends) + 1)} - {start_index, target_index}
    return sorted({start, target, *(float(f"{index * step:.12g}") for index in indices)})


class SliderGrid:
    """The positions of the sliders of `show`. They include the solution of `goal`, if given."""

    def __init__(self, show: ResolvedShow, goal: GoalExercise | None = None) -> None:
        self._session, self._style = GuessSession(show.main_result, show.step), show.style
        start = self._session.parameters
        if goal:
            assert goal.solution_feedback.resolver
            target = goal.solution_feedback.resolver.get_result().prepared.initial_parameters
        else:
            target = np.array([float(f"{best:.3g}") for best in self._session.reference_points[-1]])
        key_steps = [self._session.get_step_size(index) for index in range(len(start))]
        # The grid grows exponentially, so further parameters are held at their targets.
        self._slider_indices = sorted(
            np.argsort(-abs(target - start) / key_steps, kind="stable")[:_MAX_SLIDER_COUNT].tolist()
        )
        self._values = [
            _list_slider_values(
                float(start[index]),
                float(target[index]),
                key_steps[index],
                len(self._slider_indices),
            )
            if index in self._slider_indices
            else [float(target[index])]
            for index in range(len(start))
        ]
        initial_position = [
            values.index(value) if len(values) > 1 else 0
            for values, value in zip(self._values, start.tolist(), strict=True)
        ]
        self._initial_index = 0
        for index, values in zip(initial_position, self._values, strict=True):
            self._initial_index = self._initial_index * len(values) + index

    @property
    def held_count(self) -> int:
        """The number of parameters that have no slider."""
        return len(self._values) - len(self._slider_indices)

    def _iter_positions(self) -> Iterator[FloatArray]:
        return map(np.array, product(*self._values))

    def _build_frame(self, parameters: FloatArray) -> AnimationFrame:
        self._session.parameters = parameters
        cost = self._session.cost
        value = (
            make_number(cost, self._style.digits, Role.COST)
            if math.isfinite(cost)
            else format_number(cost)
        )
        caption = format_text("Cost {symbol} = {value}", symbol=COST, value=value)
        return AnimationFrame(caption, (build_current_guess_plot(self._session),))

    def build_figure(self) -> InteractiveFigure:
        """Return the sliders, with a frame for each position."""
        labels = format_slider_labels(self._session)
        sliders = tuple(
            Slider((labels[index],), tuple(map(_format_value, self._values[index])))
            for index in self._slider_indices
        )
        frames = tuple(map(self._build_frame, self._iter_positions()))
        return InteractiveFigure(frames, self._initial_index, sliders)

    def build_input(self, goal: GoalExercise) -> SliderInput:
        """Return the figure, with the reply of `goal` to each position."""
        resolver = goal.solution_feedback.resolver
        assert resolver is not None

        def grade_position(parameters: FloatArray) -> Reply:
            result = restart_training(resolver.get_result(), parameters)
            return to_reply(goal.grade_condition(resolver.with_result(result)))

        return SliderInput(self.build_figure(), tuple(map(grade_position, self._iter_positions())))


def _format_value(value: float) -> str:
    return format_number(value, min(choose_literal_digits(value), 6))
