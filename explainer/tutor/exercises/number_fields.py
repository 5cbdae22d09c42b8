"""Answer fields for numbers: the grader's tolerances and known mistakes, as intervals.

The grader infers a tolerance from the digits typed. A field sees only a value, so its tolerance
is the distance to the farthest number that the grader accepts.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from explainer.document import Paragraph, Span, Style, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.overrides import Rounding
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS
from explainer.tutor.exercises.exercise import (
    CORRECT_FEEDBACK,
    INCORRECT_FEEDBACK,
    Feedback,
    NumberField,
    NumberInterval,
)
from explainer.tutor.grading.explanation import format_explanation, format_grade_title
from explainer.tutor.grading.feedback import build_feedback_blocks
from explainer.tutor.grading.follow_through import get_roundable_stages
from explainer.tutor.grading.grade import Grade
from explainer.tutor.mistakes.search import MistakeSearch, WrongValue, deduplicate_matches, is_close
from explainer.tutor.mistakes.simulated_run import (
    SimulatedRun,
    compute_max_lookback,
    get_source_step,
    is_computed,
    list_entry_quantities,
)

type ExplanationCache = dict[object, tuple[Feedback, str]]  # feedback and mistake id

_MAX_ROUNDED_DIGITS = 8
_RELATIVE_NOISE, _ABSOLUTE_NOISE = 1e-9, 1e-12  # floating-point error
_PROPAGATED_TOLERANCE = 5e-4  # relative; from intermediate values with four digits
# By the digits of intermediate values: the largest relative error that widens an interval.
_MAX_ROUNDING_ERRORS = {3: 0.005, 4: 0.05}
_COARSE_FEEDBACK = Feedback(
    False,
    (
        Paragraph(
            format_text(
                "{} It rounds correctly, but is too coarse to tell from a mistake.",
                Span("Give more digits.", "strong"),
            ),
            "note",
        ),
    ),
    is_counted=False,
)


def _compute_noise(value: float) -> float:
    return max(_RELATIVE_NOISE * abs(value), _ABSOLUTE_NOISE)


def _is_same(first: float, second: float) -> bool:
    return abs(first - second) <= 2 * _compute_noise(second)


def _has_at_most_digits(value: float, digit_count: int) -> bool:
    return _is_same(float(f"{value:.{digit_count}g}"), value)


def _iter_roundings(value: float, digit_counts: Iterable[int]) -> Iterator[float]:
    """Yield `value` rounded to each of `digit_counts` significant digits; a tie both ways."""
    for digit_count in digit_counts:
        yield from {float(f"{value * (1 + bias):.{digit_count}g}") for bias in (-1e-11, 1e-11)}


def _compute_tolerance(value: float, nearby: Sequence[float], excluded: Iterable[float]) -> float:
    """Return the radius that spans `nearby` and all roundings, but no number of `excluded`."""
    noise = _compute_noise(value)
    if not nearby and _has_at_most_digits(value, MIN_SIGNIFICANT_DIGITS):
        return noise
    distances = [distance for other in excluded if (distance := abs(other - value)) > 2 * noise]
    limit = min(distances, default=math.inf) - 2 * noise
    tolerance = 0.0
    if not _has_at_most_digits(value, 4):
        tolerance = min(_PROPAGATED_TOLERANCE * abs(value), limit / 2)
    for number in (value, *nearby):
        roundings = _iter_roundings(number, range(MIN_SIGNIFICANT_DIGITS, _MAX_ROUNDED_DIGITS))
        errors = (error for rounded in roundings if (error := abs(rounded - value)) < limit)
        tolerance = max([tolerance, *islice(errors, 2)])  # later roundings are closer
    return tolerance + noise


def build_number_field(
    expected: float,
    mistakes: Sequence[NumberInterval] = (),
    rounded_results: Sequence[float] = (),
    previous: float | None = None,
) -> NumberField:
    """Return the field for `expected`. The tolerances of `mistakes` are computed here.

    `rounded_results` follow from rounded intermediate values, and are accepted. `previous` is a
    parameter's value before its update, and is never accepted.
    """
    expected = float(f"{expected:.12g}") if abs(expected) > _ABSOLUTE_NOISE else 0.0
    mistakes = [mistake for mistake in mistakes if not _is_same(mistake.value, expected)]
    wrong_values = [mistake.value for mistake in mistakes]
    excluded = wrong_values if previous is None else [*wrong_values, previous]
    tolerance = _compute_tolerance(expected, rounded_results, excluded)
    rejected = [
        mistake._replace(tolerance=_compute_tolerance(mistake.value, (), [expected, *wrong_values]))
        for mistake in mistakes
    ]
    digit_count = next(
        (count for count in range(1, _MAX_ROUNDED_DIGITS) if _has_at_most_digits(expected, count)),
        _MAX_ROUNDED_DIGITS,
    )
    rejected += (
        NumberInterval(value, _compute_noise(value), _COARSE_FEEDBACK)
        for value in sorted({*_iter_roundings(expected, range(1, digit_count))})
        if abs(value - expected) > tolerance
        if not any(_is_same(value, other) for other in wrong_values)
    )
    accepted = NumberInterval(expected, tolerance, CORRECT_FEEDBACK)
    return NumberField(accepted, tuple(rejected), INCORRECT_FEEDBACK)


def regrade_number_field(
    field: NumberField, wrong_values: Iterable[float], grade_value: Callable[[float], Feedback]
) -> NumberField:
    """Return `field` with intervals for `wrong_values`, and all feedback from `grade_value`."""
    expected = field.accepted.value
    added = [
        NumberInterval(value, _compute_tolerance(value, (), [expected]), INCORRECT_FEEDBACK)
        for value in wrong_values
        if not any(_is_same(value, interval.value) for interval in field.rejected)
    ]
    accepted, *intervals = (
        interval._replace(feedback=grade_value(interval.value))
        for interval in (field.accepted, *added, *field.rejected)
    )
    rejected = tuple(interval for interval in intervals if not interval.feedback.is_correct)
    tolerance = min([accepted.tolerance, *(0.99 * abs(item.value - expected) for item in rejected)])
    return replace(field, accepted=accepted._replace(tolerance=tolerance), rejected=rejected)


def build_mistake_feedback(grade: Grade, style: Style) -> Feedback:
    """Return the feedback on `grade`, without the faulty calculation if `style` is brief."""
    if style.detail != "brief":
        return Feedback(False, tuple(build_feedback_blocks(grade, style, reveal_solution=False)))
    title = Span(f"{format_grade_title(grade)}.", "strong")
    text = format_text("{} {}", title, format_explanation(grade))
    return Feedback(False, (Paragraph(text, "warning"),))


def _simulate_roundings(result: TrainingResult, quantity: QuantityId) -> dict[int, np.ndarray]:
    """Return the values of `quantity` from rounded intermediate values, by their digit count."""
    if not is_computed(quantity):
        return {}
    source_step, stages = get_source_step(quantity), get_roundable_stages(result, quantity)
    steps = range(max(source_step - compute_max_lookback(result), 0), source_step + 1)
    return {
        digit_count: np.asarray(
            SimulatedRun(result, steps=steps, rounding=Rounding(stages, digit_count)).compute_value(
                quantity
            )
        )
        for digit_count in _MAX_ROUNDING_ERRORS
    }


def build_quantity_fields(
    result: TrainingResult,
    quantity: QuantityId,
    style: Style,
    wrong_values: Sequence[WrongValue] | None = None,
    explanation_cache: ExplanationCache | None = None,
) -> tuple[NumberField, ...]:
    """Return a field for each entry of `quantity`. By default, `wrong_values` are searched for.

    Calls can share an `explanation_cache`, since brief feedback holds none of a run's numbers.
    """
    explanations = {} if explanation_cache is None else explanation_cache
    if wrong_values is None:
        wrong_values = MistakeSearch(result, quantity).find_single_mistakes()
    expected = np.asarray(get_quantity_value(result, quantity))
    entries = list_entry_quantities(result, quantity) if expected.ndim else [quantity]
    is_exact = all(_has_at_most_digits(value, 4) for value in expected.ravel().tolist())
    simulated = {} if is_exact else _simulate_roundings(result, quantity)
    previous = None
    if quantity.kind == "parameter" and quantity.step:
        previous = get_quantity_value(result, quantity._replace(step=quantity.step - 1))

    def iter_mistakes(entry: QuantityId, index: tuple[int, ...]) -> Iterator[NumberInterval]:
        groups: dict[float, list[WrongValue]] = {}
        expected_entry = float(expected[index])
        for _, simulation, values in wrong_values:
            value = float(f"{float(values[index] if index else values):.11g}")
            if not _is_same(value, expected_entry):
                key = value if abs(value) > _ABSOLUTE_NOISE else 0.0
                groups.setdefault(key, []).append(WrongValue(entry, simulation, value))
        for value, group in groups.items():
            causes = tuple((item.simulation.mistake_rules, item.simulation.steps) for item in group)
            cache_key = (entry.kind, entry.step, causes)
            if style.detail != "brief" or cache_key not in explanations:
                matches = deduplicate_matches(group)
                grade = Grade(result, Answer(entry, "", ()), "mistake", matches, number=value)
                explanations[cache_key] = build_mistake_feedback(grade, style), matches[0].mistake
            yield NumberInterval(value, 0.0, *explanations[cache_key])

    def build_field(entry: QuantityId, index: tuple[int, ...]) -> NumberField:
        rounded_results = [
            float(values[index])
            for digit_count, values in simulated.items()
            if is_close(values[index], expected[index], _MAX_ROUNDING_ERRORS[digit_count])
        ]
        field = build_number_field(
            float(expected[index]),
            list(iter_mistakes(entry, index)),
            rounded_results,
            None if previous is None else float(np.asarray(previous)[index]),
        )
        return replace(field, index=index)

    return tuple(map(build_field, entries, np.ndindex(expected.shape), strict=True))
