"""Grading of a numeric answer by the simplest explanation that reproduces it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np

from explainer.errors import InputError
from explainer.quantities.overrides import Rounding
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.functions import is_call
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.rounded_array import RoundedArray, zip_entries
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS, RoundedNumber
from explainer.tutor.grading.conventions import Convention, iter_conventions
from explainer.tutor.grading.follow_through import (
    DEFAULT_ROUNDED_STAGES,
    FollowThroughGrader,
    iter_value_subsets,
)
from explainer.tutor.grading.grade import Grade, Verdict
from explainer.tutor.mistakes.search import (
    MistakeSearch,
    WrongValue,
    deduplicate_matches,
    get_mistake_after_update,
    is_close,
    is_different,
)
from explainer.tutor.mistakes.simulated_run import (
    get_source_step,
    list_entry_quantities,
)

_MAX_SWAPPABLE_PARAMETERS = 4  # with more, another parameter may match by chance
_MAX_CONFIRMED_COUNT = 8  # correct answers that a convention is tested against
_MAX_UNEXPLAINED_COUNT = 2  # on a page with this many, pairs of mistakes are no longer searched
_MAX_COINCIDENCE_PROBABILITY = 0.05
_MAX_REGRADED_ENTRIES = 40  # of an array, that may each follow from other rounded numbers


class NumberGrader(FollowThroughGrader):
    """Adds mistakes, conventions and the entries of an array to the explanations that are tried."""

    def grade(self) -> Grade:
        """Return the grade from the first explanation that applies, simplest first."""
        return (
            self.grade_correct_method()
            or self._grade_by_entry()
            or self.grade_common_mistake()
            or self._grade_from_rounded(is_loose=True)
            or self._grade_from_matches(
                self._find_matches(self._iter_unlikely_candidates(), MIN_SIGNIFICANT_DIGITS)
            )
            or self._grade_unexplained()
        )

    @cached_property
    def _entry_grades(self) -> dict[NumberGrader, Grade | None]:
        """A grader for each entry that is not plainly right, with its `grade_correct_method`."""
        if not isinstance(self.number, RoundedArray):
            return {}
        grades: dict[NumberGrader, Grade | None] = {}
        quantities = list_entry_quantities(self.result, self.quantity)
        for quantity, (entry, expected) in zip(
            quantities, zip_entries(self.number, self.expected), strict=True
        ):
            if entry.matches_significantly(expected):
                continue
            answer = Answer(quantity, self.answer.text, (entry,))
            grader = NumberGrader(self.result, answer, entry, self.earlier)
            is_regraded = len(grades) < _MAX_REGRADED_ENTRIES
            grades[grader] = grader.grade_correct_method() if is_regraded else None
        return grades

    @cached_property
    def _wrong_entries(self) -> tuple[QuantityId, ...]:
        """The entries that no rounding, however coarse, and no earlier answer explains."""
        graders = (grader for grader, grade in self._entry_grades.items() if grade is None)
        return tuple(
            grader.quantity
            for index, grader in enumerate(graders)
            if not grader._is_coarse_match()
            and (index >= _MAX_REGRADED_ENTRIES or not grader._grade_from_rounded(is_loose=True))
        )

    def _is_coarse_match(self) -> bool:
        return self.number.matches(self.expected) or self.number.matches_coarsely(self.expected)

    def _grade_by_entry(self) -> Grade | None:
        """Return the grade of an array whose entries follow from differently rounded numbers."""
        grades = [grade for grade in self._entry_grades.values() if grade]
        if not grades or len(grades) < len(self._entry_grades):
            return None
        worst = max(grades, key=lambda grade: ("right", "coarse", "carried").index(grade.verdict))
        return self._make_grade(
            worst.verdict, simulation=worst.simulation, source=worst.source, remark=worst.remark
        )

    def _make_grade(self, verdict: Verdict, **fields: Any) -> Grade:
        if verdict in ("mistake", "unexplained"):
            fields["wrong_entries"] = self._wrong_entries
        return super()._make_grade(verdict, **fields)

    @cached_property
    def _searches(self) -> list[MistakeSearch]:
        """Mistake searches from the submitted values and, last, from the true values."""
        histories = [
            *(
                list(self._iter_incorrect_histories())
                or list(iter_value_subsets(self.typed_values))
            ),
            {},
        ]
        return [
            MistakeSearch(self.result, self.quantity, typed_values) for typed_values in histories
        ]

    def grade_common_mistake(self) -> Grade | None:
        """Return the grade for one common mistake, another convention, or both; otherwise None."""
        matches = self._find_matches(
            (search.find_single_mistakes() for search in self._searches), min_digits=2
        )
        if (convention := self._find_convention(matches)) and convention.key == "cost":
            matches = matches or self._find_matches(
                self._iter_unlikely_candidates(), MIN_SIGNIFICANT_DIGITS
            )
        if convention and not matches:
            return self._make_grade("convention", convention=convention)
        return self._grade_from_matches(matches, convention)

    def _grade_from_matches(
        self, matches: tuple[WrongValue, ...], convention: Convention | None = None
    ) -> Grade | None:
        if not matches:
            return None
        if self.quantity.kind in NODE_KINDS:  # the nearest move first, as its rules are listed
            rules = self._searches[0].mistake_rules
            matches = tuple(
                sorted(matches, key=lambda match: rules.index(match.simulation.mistake_rules[0]))
            )
        if self.quantity.kind == "adjoint":  # a mistake of the later layers is likely to recur
            known = {grade.mistake for grade in self.earlier}
            matches = tuple(sorted(matches, key=lambda match: match.mistake not in known))
        if not matches[0].is_in_source_step:
            same_mistake_grades = (
                grade
                for grade in self.earlier
                if matches[0].mistake in map(get_mistake_after_update, grade.mistakes)
            )
            if earlier_grade := next(
                (
                    grade
                    for grade in same_mistake_grades
                    if get_source_step(grade.quantity) < self.source_step
                ),
                None,
            ):
                return self._make_grade(
                    "carried", source=earlier_grade, simulation=matches[0].simulation
                )
        source = self._find_source_grade(replace(matches[0].simulation, mistake_rules=()))
        return self._make_grade("mistake", matches=matches, convention=convention, source=source)

    def _find_matches(
        self, groups: Iterable[Iterable[WrongValue]], min_digits: int
    ) -> tuple[WrongValue, ...]:
        for group in map(list, groups):
            matches = [
                candidate
                for candidate in group
                if self.number.matches_significantly(candidate.value, min_digits)
            ]
            matches = [candidate for candidate in matches if not self._is_ruled_out(candidate)]
            # An exact match with one mistake excludes rounded matches with others.
            if exact_matches := [
                candidate for candidate in matches if self.number.matches_exactly(candidate.value)
            ]:
                return deduplicate_matches(exact_matches)
            has_spare_digits = (
                self.number.digit_count > min_digits and not self.number.is_calculated
            )
            if matches and (has_spare_digits or not self._can_match_by_chance(group)):
                return deduplicate_matches(matches)
        return ()

    def _can_match_by_chance(self, candidates: Sequence[WrongValue]) -> bool:
        """Return whether a random number of this size and precision often matches a candidate."""
        if isinstance(self.number, RoundedArray):
            return int(np.count_nonzero(self.number.value)) < 2
        value, width = self.number.value, 2 * self.number.tolerance
        if not value or not width:
            return False
        occupied_bins = {
            round(candidate.value / width)
            for candidate in candidates
            if 0.5 <= candidate.value / value <= 2
        }
        return len(occupied_bins) * width / (1.5 * abs(value)) > _MAX_COINCIDENCE_PROBABILITY

    def _is_ruled_out(self, candidate: WrongValue) -> bool:
        """Return whether `candidate` requires an earlier value that the submission contradicts."""
        simulation, contradicted = candidate.simulation, {}
        baseline = replace(simulation, mistake_rules=())
        for quantity, grade in self.grade_by_quantity.items():
            if quantity in simulation.typed_values or (number := grade.answer.number) is None:
                continue
            value = simulation.compute_value(quantity)
            if is_different(value, baseline.compute_value(quantity)) and not number.matches(value):
                contradicted[quantity] = number.value
        if not contradicted:
            return False
        corrected = replace(simulation, typed_values={**simulation.typed_values, **contradicted})
        value = corrected.compute_value(self.quantity)
        if all(quantity.kind == "adjoint" for quantity in contradicted):
            # A mistake in the last factor stays possible after right, but rounded, adjoints.
            return bool(np.max(abs(value - candidate.value)) > 0.01 * np.max(abs(value)))
        return not self.number.matches(value)

    def _iter_unlikely_candidates(self) -> Iterator[Iterable[WrongValue]]:
        yield from (
            self._iter_rounded_mistakes(Rounding(DEFAULT_ROUNDED_STAGES, digits))
            for digits in (4, 3)
        )
        if sum(grade.verdict == "unexplained" for grade in self.earlier) >= _MAX_UNEXPLAINED_COUNT:
            yield from (
                self._searches[index].find_single_mistakes(is_rare=True) for index in (0, -1)
            )
            return
        yield self._searches[0].iter_unlikely_mistakes()
        if self.typed_values:
            yield self._searches[-1].iter_unlikely_mistakes()

    def _iter_rounded_mistakes(self, rounding: Rounding) -> Iterator[WrongValue]:
        for candidate in self._searches[-1].find_single_mistakes():
            if is_close(candidate.value, self.number.value, rel_tol=0.05):
                simulation = replace(candidate.simulation, rounding=rounding)
                yield WrongValue(self.quantity, simulation, simulation.compute_value(self.quantity))

    def _find_convention(self, matches: tuple[WrongValue, ...]) -> Convention | None:
        for convention in iter_conventions(self.result, self.quantity, matches):
            value = convention.compute_value(self.result, self.quantity)
            if (
                value is not None
                and self.number.matches_significantly(value)
                and self._matches_confirmed_answers(convention)
            ):
                return convention
        return None

    def _matches_confirmed_answers(self, convention: Convention) -> bool:
        """Return whether the submission's correct numbers are also correct under `convention`."""
        other_answers = (answer for answer in self.confirmed if answer.quantity != self.quantity)
        for answer in islice(other_answers, _MAX_CONFIRMED_COUNT):
            value = convention.compute_value(self.result, answer.quantity)
            if value is not None and answer.number and not answer.number.matches(value):
                return False
        return True

    def _grade_unexplained(self) -> Grade:
        number, expected = self.number, self.expected
        if self._is_coarse_match() or (self._entry_grades and not self._wrong_entries):
            return self._make_grade("coarse")
        if all(
            entry.matches(value) or _is_truncated(entry, value)
            for entry, value in zip_entries(number, expected)
        ):
            return self._make_grade("unexplained", remark="cut-off")
        model = self.result.prepared.model
        has_sigmoid_output = all(
            is_call(model.definitions[variable], "sigmoid") for variable in model.predictions
        )
        if (
            self.quantity.kind == "prediction"
            and has_sigmoid_output
            and number.matches_significantly(1 - expected)
        ):
            return self._make_grade("unexplained", remark="complement")
        for other in self._iter_confusable_quantities():
            try:
                value = get_quantity_value(self.result, other)
                if np.shape(value) == np.shape(expected) and number.matches_significantly(value):
                    return self._make_grade("unexplained", remark="other", confused_quantity=other)
            except InputError:  # the run has no such step
                continue
        sources = (
            grade.source
            for grade in self._entry_grades.values()
            if grade and grade.verdict == "carried"
        )
        return self._make_grade("unexplained", source=next(sources, None))

    def _iter_confusable_quantities(self) -> Iterator[QuantityId]:
        """Yield the quantity at adjacent steps, for other parameters, and as z instead of σ(z)."""
        quantity, model = self.quantity, self.result.prepared.model
        step = quantity.step
        if step is not None and self.number.digit_count >= MIN_SIGNIFICANT_DIGITS:
            yield from (
                quantity._replace(step=adjacent_step)
                for adjacent_step in (step - 1, step + 1)
                if adjacent_step >= 0
            )
        if (
            quantity.kind in ("parameter", "gradient")
            and len(model.parameters) <= _MAX_SWAPPABLE_PARAMETERS
        ):
            yield from (quantity._replace(name=variable.name) for variable in model.parameters)
        if quantity.kind == "prediction":
            intermediates = [
                variable for variable in model.definitions if variable not in model.predictions
            ]
            yield from (
                quantity._replace(kind="value", name=variable.name)
                for variable in intermediates[-1:]
                if variable.is_per_row
            )


def _is_truncated(number: RoundedNumber, expected: float) -> bool:
    """Return whether `number` is `expected` with its later digits dropped."""
    is_just_below = 0 < abs(expected) - abs(number.value) < 2 * number.tolerance
    return is_just_below and expected * number.value > 0 and not number.is_calculated
