"""Manually adjusted parameters: their units and the ranking of guesses."""

import math
from copy import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import find_predictors, list_input_columns
from explainer.dataset.prediction_inputs import build_input_dataset
from explainer.dataset.sampling import sample_rows
from explainer.dataset.unscaling import to_original_units, to_scaled_units
from explainer.dataset.weighted_sums import find_weighted_sums
from explainer.diagnostics.outcome import FAILED_OUTCOMES
from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.pipeline.solve import TrainingResult
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import replace_start, update_problem
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import find_variables
from explainer.symbolic.model.definition import Model
lazy from explainer.pipeline.branching import freeze_scaling, to_parameter_dict
lazy from explainer.pipeline.guess_step_sizes import (
    MAX_MAGNITUDE,
    STEPS_PER_RANGE,
    compute_step_sizes,
    predict_broadcast,
    round_up_to_step_size,
    to_step_level,
    to_step_size,
)

MAX_GUESSED_ENTRIES = 200  # of an array model
_MAX_SAVED_GUESSES = 99
_MIN_PIVOT_OFFSET = 5  # |mean| / standard deviation of an input, above which its weight has a pivot


class SavedGuess(NamedTuple):
    """A saved parameter vector and its cost."""

    number: int  # in order of saving, from 1
    parameters: FloatArray
    cost: float


def to_guess_problem(problem: Problem) -> Problem:
    """Return `problem` without scaling or batches, as guesses are evaluated."""
    return replace(replace_start(problem, "zeros"), scale="none", batch=None)


def require_guessable(model: Model) -> None:
    """Raise InputError if `model` has arrays and more than MAX_GUESSED_ENTRIES entries."""
    if model.has_arrays and model.layout.size > MAX_GUESSED_ENTRIES:
        raise InputError(
            f"This model has {model.layout.size:,} numbers to learn, and at most "
            f"{MAX_GUESSED_ENTRIES} can be guessed by hand. Use smaller shapes."
        )


def get_best_parameters(result: TrainingResult) -> FloatArray:
    """Return the optimum's parameters, or else those with the lowest cost in the run."""
    if result.optimum:
        return result.optimum.parameters
    history = result.run.history
    return history.parameters[np.argmin(np.nan_to_num(history.costs, nan=np.inf))]


class GuessSession:
    """Manually adjusted parameters, in original units if the run's can be converted to them.

    The session starts at `parameters`, in those units, or else at the run's `step`. Costs are
    computed lazily, and a shallow copy is a snapshot that another thread can render.
    """

    def __init__(
        self, result: TrainingResult, step: int = 0, parameters: FloatArray | None = None
    ) -> None:
        require_guessable(result.prepared.model)
        self.result = result
        self.run_prepared = self.prepared = run_prepared = result.prepared
        points = [
            _select_initial_guess(result, step),
            run_prepared.initial_parameters,
            get_best_parameters(result),
        ]
        if originals := _to_original_units(run_prepared, points):
            guess_problem = to_guess_problem(run_prepared.problem)
            self.prepared, points = prepare_problem(guess_problem, run_prepared.table), originals
        # The sliders and step sizes must cover the reference points.
        initial_guess, *self.reference_points = np.clip(
            np.nan_to_num(points), -MAX_MAGNITUDE, MAX_MAGNITUDE
        )
        self._directions = _compute_directions(self.prepared)
        self._step_levels = [
            to_step_level(step)
            for step in compute_step_sizes(self.prepared, self.reference_points, self._directions)
        ]
        self.selected_index = 0
        self.is_typing = False  # a number is being typed for the selected parameter
        self.saved_guesses: list[SavedGuess] = []
        self._save_count = 0
        self._slider_limits = np.maximum(
            1.25 * np.abs(self.reference_points).max(axis=0),
            [STEPS_PER_RANGE * to_step_size(level) for level in self._step_levels],
        )
        # Rounding a weight that has a pivot moves its bias, so the biases are rounded afterwards.
        for index in sorted(range(len(initial_guess)), key=self.has_pivot, reverse=True):
            initial_guess = self._shift_parameter(
                initial_guess, index, self._round_to_step(index, initial_guess[index])
            )
        self.parameters = np.array(initial_guess if parameters is None else parameters, dtype=float)
        self._previous_parameters: FloatArray | None = None
        self._compute_cost = lru_cache(4)(
            lambda key: self.prepared.objective.compute_cost(np.frombuffer(key))
        )

    @property
    def cost(self) -> float:
        return self._compute_cost(self.parameters.tobytes())

    @property
    def previous_cost(self) -> float | None:
        """The cost before the last change, or None if there was none."""
        return (
            None
            if self._previous_parameters is None
            else self._compute_cost(self._previous_parameters.tobytes())
        )

    def get_step_size(self, index: int) -> float:
        """Return the change in parameter `index` per key press."""
        return to_step_size(self._step_levels[index])

    def get_slider_limit(self, index: int) -> float:
        """Return the limit of a slider, which is centered on 0 so as not to reveal the optimum."""
        return round_up_to_step_size(max(self._slider_limits[index], abs(self.parameters[index])))

    def has_pivot(self, index: int) -> bool:
        """Return whether a move of parameter `index` also moves a bias, to tilt about the data."""
        return bool(np.count_nonzero(self._directions[index]) > 1)

    def resize_step(self, level_change: int) -> None:
        """Move the selected parameter's step size by `level_change` in the 1, 2, 5 series."""
        level = self._step_levels[self.selected_index] + level_change
        self._step_levels[self.selected_index] = to_step_level(to_step_size(level))

    def increment(self, step_count: int) -> None:
        """Add `step_count` steps to the selected parameter."""
        self.set_value(
            self.parameters[self.selected_index]
            + step_count * self.get_step_size(self.selected_index)
        )

    def set_value(self, value: float) -> None:
        """Move the selected parameter to `value`, with its bias if it has a pivot."""
        value = _remove_rounding_error(value, self.parameters[self.selected_index])
        self.set_parameters(self._shift_parameter(self.parameters, self.selected_index, value))

    def set_typed_value(self, value: float | None) -> None:
        """Set only the selected parameter. None restores its value from before the typing.

        All calls until `finish_typing` are one change, so `previous_cost` is never that of a partly
        typed number.
        """
        if not self.is_typing or self._previous_parameters is None:
            self._previous_parameters, self.is_typing = self.parameters, True
        self.parameters = self._previous_parameters.copy()
        if value is not None:
            self.parameters[self.selected_index] = (
                np.clip(value, -MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0
            )

    def finish_typing(self) -> None:
        """End the change that `set_typed_value` began."""
        self.is_typing = False

    def set_snapped_value(self, value: float) -> None:
        """Set the selected parameter to the multiple of its step size nearest `value`."""
        step_size = self.get_step_size(self.selected_index)
        self.set_value(round(value / step_size) * step_size)

    def set_parameters(self, parameters: FloatArray) -> None:
        """Set all parameters, clipped to a finite range."""
        self.finish_typing()
        parameters = np.clip(parameters, -MAX_MAGNITUDE, MAX_MAGNITUDE) + 0.0
        if not np.array_equal(parameters, self.parameters):
            self.parameters, self._previous_parameters = parameters, self.parameters

    def set_pointer_values(self, values: dict[int, float]) -> None:
        """Set parameters by index to the mouse coordinates `values`, rounded for their steps."""
        parameters = self.parameters
        for index, value in values.items():
            parameters = self._shift_parameter(parameters, index, self._round_to_step(index, value))
        self.set_parameters(parameters)

    def fit_through_point(self, x: float, y: float) -> None:
        """Adjust the selected parameter so that a single-input model passes through (x, y)."""
        columns = list_input_columns(find_predictors(self.prepared.model))
        if (
            len(columns) != 1
            or len(self.prepared.model.targets) != 1
            or self.prepared.model.classes
        ):
            return
        row = build_input_dataset(self.prepared, {columns[0]: np.array([x])})
        index = self.selected_index
        offsets = self.get_step_size(index) / 10 * np.arange(-600, 601)
        candidates = self.parameters[:, None] + np.outer(self._directions[index], offsets)
        values = candidates[index]
        with np.errstate(all="ignore"):
            (predicted,) = predict_broadcast(self.prepared, candidates, row, values.shape)
            distances = np.nan_to_num(np.abs(predicted - y), nan=np.inf)
        nearest_index = np.lexsort((np.abs(values - self.parameters[index]), distances))[0]
        self.set_pointer_values({index: values[nearest_index]})

    @property
    def current_saved_guess(self) -> SavedGuess | None:
        """The saved guess that equals the current parameters, or None."""
        return next(
            (
                guess
                for guess in self.saved_guesses
                if np.array_equal(guess.parameters, self.parameters)
            ),
            None,
        )

    def save_guess(self) -> None:
        """Add the current parameters to `saved_guesses`, which is sorted by ascending cost."""
        if self.current_saved_guess is None:
            self._save_count += 1
            guesses = [
                *self.saved_guesses[: _MAX_SAVED_GUESSES - 1],
                SavedGuess(self._save_count, self.parameters, self.cost),
            ]
            self.saved_guesses = sorted(guesses, key=_get_ranking_key)

    def delete_guess(self) -> None:
        """Remove the current parameters from `saved_guesses`."""
        current = self.current_saved_guess
        self.saved_guesses = [guess for guess in self.saved_guesses if guess is not current]

    def load_next_guess(self) -> None:
        """Load the next saved guess in the ranking, or the best if none is current."""
        if self.saved_guesses:
            current_rank = next(
                (
                    rank
                    for rank, guess in enumerate(self.saved_guesses)
                    if guess is self.current_saved_guess
                ),
                -1,
            )
            self.set_parameters(
                self.saved_guesses[(current_rank + 1) % len(self.saved_guesses)].parameters
            )

    def select_best_guess(self) -> SavedGuess:
        """Save the current parameters, and return the saved guess with the lowest cost."""
        self.save_guess()
        return self.saved_guesses[0]

    def build_problem(self, guess: SavedGuess) -> Problem:
        """Return the run's problem with `guess` as its `start`.

        Raises InputError if the cost of `guess` is not finite.
        """
        initial_parameters = (
            guess.parameters
            if self.prepared is self.run_prepared
            else to_scaled_units(self.run_prepared, guess.parameters)
        )
        if initial_parameters is None or not math.isfinite(guess.cost):
            raise InputError("Descent cannot start where the cost is undefined. Try another guess.")
        start = to_parameter_dict(self.run_prepared, initial_parameters)
        return update_problem(freeze_scaling(self.run_prepared), {"start": start})

    def _shift_parameter(self, parameters: FloatArray, index: int, value: float) -> FloatArray:
        """Return `parameters` moved along the direction of `index` until that one is `value`."""
        shifted, change = parameters.copy(), value - parameters[index]
        for coupled_index in np.flatnonzero(change * self._directions[index]):
            total = parameters[coupled_index] + change * self._directions[index, coupled_index]
            shifted[coupled_index] = _remove_rounding_error(total, parameters[coupled_index])
        shifted[index] = value
        return shifted

    def _round_to_step(self, index: int, value: float) -> float:
        """Return `value` rounded for the step size of `index`, unless it has at most 7 digits."""
        if float(f"{value:.7g}") == value:
            return float(value)
        return round(float(value), 1 - self._step_levels[index] // 3) + 0.0


def _remove_rounding_error(value: float, previous: float) -> float:
    """Return `value`, a sum of `previous` and a step, so that 0.1 + 0.2 is 0.3."""
    return 0.0 if abs(value) < 1e-12 * abs(previous) else float(f"{value:.14g}")


def _select_initial_guess(result: TrainingResult, step: int) -> FloatArray:
    """Return the parameters of `step`, or of step 0 if a failed run has a higher cost at `step`."""
    initial, current = result.run.get_record(0), result.run.get_record(step)
    has_failed = result.outcome in FAILED_OUTCOMES
    return (
        initial.parameters
        if has_failed and not current.cost <= initial.cost
        else current.parameters
    )


def _compute_directions(prepared: PreparedProblem) -> FloatArray:
    """Return a matrix whose row j is the change in all parameters per unit move of parameter j.

    The weight of an input far from 0, such as a year, would on its own only shift the fit. Its row
    also moves the bias, so that the fit pivots about the input's mean.
    """
    parameters = prepared.model.layout.entries
    directions = np.eye(len(parameters))
    if prepared.train is None:
        return directions
    dataset = sample_rows(prepared.train, 100)
    for bias, terms in find_weighted_sums(prepared.model):
        for weight, feature, sign in terms:
            mean, deviation = dataset.values[feature].mean(), dataset.values[feature].std()
            is_constant = np.ptp(dataset.values[feature]) == 0
            if bias is not None and not is_constant and abs(mean) > _MIN_PIVOT_OFFSET * deviation:
                pivot = round(float(mean), -math.floor(math.log10(deviation)))
                directions[parameters.index(weight), parameters.index(bias)] = -sign * pivot
    return directions


def _get_ranking_key(guess: SavedGuess) -> float:
    return guess.cost if math.isfinite(guess.cost) else math.inf


def _to_original_units(prepared: PreparedProblem, points: list[FloatArray]) -> list[FloatArray]:
    """Return `points` in original units, or [] if they are unscaled or their cost would change."""
    model = prepared.model
    penalized_parameters = set(model.parameters) & set(find_variables(model.cost))
    if not prepared.scaling.scalers or penalized_parameters:
        return []
    probe = np.random.default_rng(0).uniform(0.5, 1.5, model.layout.size)
    originals = [to_original_units(prepared, point) for point in (probe, *points)]
    converted = [point for point in originals if point is not None]
    return converted[1:] if len(converted) == len(originals) else []
