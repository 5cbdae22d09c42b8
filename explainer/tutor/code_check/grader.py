"""Grades a gradient function at seeded points, and finds the mistakes that reproduce it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from explainer.document import Text, format_text
from explainer.errors import InputError
from explainer.quantities.registry import QuantityId
from explainer.symbolic.expressions import Variable
from explainer.tutor.answers.formula_comparison import is_saturated
from explainer.tutor.code_check.broadcast_detection import (
    Broadcast,
    SourceLine,
    find_source_line,
    find_wrong_broadcast,
)
from explainer.tutor.code_check.gradient_function import (
    GradientFunction,
    ReturnValueError,
    format_numpy_shape_mismatch,
)
from explainer.tutor.mistakes.array_edits import ELEMENTWISE_PRODUCT, WRONG_TRANSPOSE
from explainer.tutor.mistakes.array_rules import TRANSPOSED_RESULT
from explainer.tutor.mistakes.cost_rules import iter_missed_penalty_rules
from explainer.tutor.mistakes.faulty_formulas import MistakeRule, get_faulty_formulas
from explainer.tutor.mistakes.mistake_rules import build_mistake_rules
from explainer.tutor.mistakes.search import can_affect, list_rule_pairs, sort_mistakes
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.mistakes.simulated_step import SimulatedStep
lazy from explainer.pipeline.solve import TrainingResult

POINT_COUNT = 6
_MAX_ACTIVATION_INPUT = 5  # beyond it, an ε in the student's formula would be noticeable
_SHRINK_FACTORS = (1, 0.5, 0.2, 0.05, 1e-2, 1e-3, 1e-4, 1e-6)
_TOLERANCES = {"float64": 2e-5, "float32": 1e-3, "float16": 5e-2}  # relative
_MAX_SEARCHED_PARAMETERS = 12  # the others are tried only with the rules found for these
_MAX_SQUARE_ROWS = 1000  # with more rows, an m×m array is prevented rather than explained
_PRODUCT_MISMATCH = re.compile("matmul: Input operand . has a mismatch|not aligned")

type RuleSet = tuple[MistakeRule, ...]


class CodeGrade(NamedTuple):
    """The grade of one parameter's gradient, or of the whole call if `parameter` is None."""

    parameter: Variable | None
    verdict: str  # right, mistake, unexplained or unreadable
    matches: tuple[RuleSet, ...] = ()  # each reproduces the result; the most likely first
    reason: str = ""  # a wrong shape or an exception
    line: SourceLine | None = None
    actual: Any = None  # at `point`
    expected: Any = None
    point: Any = None  # all the parameters, flat

    @property
    def is_correct(self) -> bool:
        """Whether the verdict is "right"."""
        return self.verdict == "right"

    @property
    def mistakes(self) -> list[str]:
        """The ids of all matching mistakes, the most likely first."""
        ids = (*sort_mistakes(rule.mistake for rule in rules) for rules in self.matches)
        return list(dict.fromkeys(ids))


def grade_gradient_function(
    result: TrainingResult, function: Callable[..., Any]
) -> list[CodeGrade]:
    """Return a grade for each parameter, or a single one if `function` gives no gradient."""
    caller, probes = GradientFunction(result.prepared, function), _build_probes(result)
    row_count, first_point = len(result.prepared.train or ()), probes[0].inputs.parameters
    find_broadcast = cache(lambda: find_wrong_broadcast(caller, first_point, row_count))
    failure = CodeGrade(None, "unreadable")
    if row_count > _MAX_SQUARE_ROWS and (broadcast := find_broadcast()):
        return [_name_broadcast(failure, broadcast)]
    try:
        outputs = [caller.split_result(caller.call(probe.inputs.parameters)) for probe in probes]
    except ReturnValueError as error:
        grade = failure._replace(reason=str(error))
        if error.array is not None:
            expected = result.prepared.objective.compute_gradient(first_point)
            grade = _explain_shape(grade, error.array, expected, row_count)
        return [_name_broadcast(grade, find_broadcast())]
    except Exception as error:  # whatever the student's code raises is feedback
        return [_name_broadcast(_describe_exception(error), find_broadcast())]
    grades = _GradientComparison(result, probes, outputs).grade_parameters()
    return [
        grade if grade.is_correct else _name_broadcast(grade, find_broadcast()) for grade in grades
    ]


def _build_probes(result: TrainingResult) -> list[SimulatedStep]:
    """Return steps on all the training rows, at seeded points where the gradient is finite.

    The points come in pairs of opposite sign, so that each ReLU is on at some and off at others.
    """
    template, rng = SimulatedRun(result).simulate_step(0), np.random.default_rng(0)
    initial, objective = template.inputs.parameters, result.prepared.objective
    directions = rng.uniform(0.2, 1.2, (POINT_COUNT // 2, len(initial)))
    directions *= rng.choice([-1, 1], directions.shape)
    probes = []
    for direction in (*(direction, -direction) for direction in directions):
        points = [factor * direction for factor in _SHRINK_FACTORS]
        points += [abs(direction), initial * (1 + direction / 10)]  # for a restricted domain
        fallback = None
        for point in points:
            with np.errstate(all="ignore"):
                values = [objective.compute_cost(point), *objective.compute_gradient(point)]
            if np.isfinite(values).all():
                inputs = template.inputs._replace(parameters=point, batch=None)
                probe = replace(template, inputs=inputs)
                if not is_saturated(probe, _MAX_ACTIVATION_INPUT):
                    fallback = probe
                    break
                fallback = fallback or probe
        probes += [fallback] if fallback else []
    if not probes:
        raise InputError("The gradient is undefined at every point tried. Give a valid start.")
    return probes


def _add_mistake(grade: CodeGrade, mistake: str, description: Text) -> CodeGrade:
    return grade._replace(verdict="mistake", matches=((MistakeRule(mistake, description, ()),),))


def _describe_exception(error: Exception) -> CodeGrade:
    line = find_source_line(error)
    reason = (
        "The function raised {name} in line {number}: {message}" if line else "{name}: {message}"
    )
    reason = reason.format(name=type(error).__name__, number=line and line.number, message=error)
    grade = CodeGrade(None, "unreadable", reason=reason.strip(), line=line)
    if isinstance(error, ValueError) and _PRODUCT_MISMATCH.search(str(error)):
        description = format_text("The inner sizes of a matrix product differ.")
        return _add_mistake(grade, WRONG_TRANSPOSE, description)
    return grade


def _name_broadcast(grade: CodeGrade, broadcast: Broadcast | None) -> CodeGrade:
    """Return `grade` with the mistake wrong-broadcast, unless `broadcast` is None."""
    if broadcast is None:
        return grade
    first, second, *_ = broadcast.shapes
    description = format_text(
        "An array of shape {first} met one of shape {second}, so NumPy paired every row with "
        "every other.",
        first=str(first),
        second=str(second),
    )
    return _add_mistake(grade._replace(line=broadcast.line), "wrong-broadcast", description)


def _explain_shape(grade: CodeGrade, actual: Any, expected: Any, row_count: int) -> CodeGrade:
    """Return the grade of a misshapen array, which may still hold one term for each row."""
    for axis in (axis for axis, size in enumerate(actual.shape) if size == row_count):
        total = actual.sum(axis).squeeze()
        if total.shape != np.squeeze(expected).shape:
            continue
        if any(np.allclose(total / count, np.squeeze(expected), 1e-4) for count in (1, row_count)):
            if np.ndim(expected) and actual.ndim == 2:
                description = format_text(
                    "* multiplies entry by entry, so the rows were not added."
                )
                return _add_mistake(grade, ELEMENTWISE_PRODUCT, description)
            return _add_mistake(grade, "missed-average", format_text("The rows were not added."))
    return grade._replace(verdict="unexplained")


class _GradientComparison:
    """Compares `outputs`, one for each of `probes`, with true and faulty gradients."""

    def __init__(
        self,
        result: TrainingResult,
        probes: Sequence[SimulatedStep],
        outputs: Sequence[dict[Variable, Any]],
    ) -> None:
        self.prepared, self.probes, self.outputs = result.prepared, probes, outputs
        self.layout = result.prepared.model.layout
        objective = result.prepared.objective
        gradients = np.array([objective.compute_gradient(p.inputs.parameters) for p in probes])
        self.expected = [self.layout.unflatten(gradient) for gradient in gradients]
        # An entry may cancel to 0 at one point, so it is judged by its size at all of them.
        magnitudes = np.abs(gradients).max(0)
        self.magnitudes = self.layout.unflatten(magnitudes + 1e-6 * (magnitudes.max() or 1))
        self._steps: dict[tuple[RuleSet, int], SimulatedStep] = {}

    def grade_parameters(self) -> list[CodeGrade]:
        """Return the grade of each parameter."""
        grades: list[CodeGrade] = []
        searched_count = 0
        for parameter in self.prepared.model.parameters:
            found = dict.fromkeys(*grade.matches for grade in grades)
            is_searched = searched_count < _MAX_SEARCHED_PARAMETERS
            grades.append(self._grade_parameter(parameter, list(found), is_searched))
            searched_count += not grades[-1].is_correct
        # One bug usually spoils several parameters, so the mistake that fits most comes first.
        counts = Counter([*grade.mistakes for grade in grades])

        def get_rank(rules: RuleSet) -> int:
            return -min(counts[rule.mistake] for rule in rules)

        return [
            grade._replace(matches=tuple(sorted(grade.matches, key=get_rank))) for grade in grades
        ]

    def _grade_parameter(
        self, parameter: Variable, found: list[RuleSet], is_searched: bool
    ) -> CodeGrade:
        if any(parameter not in output for output in self.outputs):
            reason = f"The result has no key {parameter.name}."
            return CodeGrade(parameter, "unreadable", reason=reason)
        shape, values = self.layout.shapes[parameter], [item[parameter] for item in self.outputs]
        grade = CodeGrade(parameter, "unexplained")
        # An axis of size 1 is harmless, as in the column (n, 1) for a vector.
        squeezed_shape = tuple(size for size in shape if size != 1)
        if misshapen := [value for value in values if value.squeeze().shape != squeezed_shape]:
            grade = grade._replace(reason=format_numpy_shape_mismatch(misshapen[0].shape, shape))
            if any(value.T.shape != shape for value in values):
                row_count = len(self.prepared.train or ())
                return _explain_shape(grade, values[0], self.expected[0][parameter], row_count)
            return _add_mistake(grade, WRONG_TRANSPOSE, TRANSPOSED_RESULT)
        values = [value.reshape(shape) for value in values]
        wrong_indices = (
            index
            for index, expected in enumerate(self.expected)
            if not self._is_close(parameter, values[index], expected[parameter])
        )
        if (index := next(wrong_indices, None)) is None:
            return CodeGrade(parameter, "right")
        point = self.probes[index].inputs.parameters
        grade = grade._replace(
            actual=values[index], expected=self.expected[index][parameter], point=point
        )
        if len(shape) == 2 and all(  # a flat array does not show that a matrix is transposed
            self._is_close(parameter, value.reshape(shape[::-1]).T, expected[parameter])
            for value, expected in zip(values, self.expected, strict=True)
        ):
            return _add_mistake(grade, WRONG_TRANSPOSE, TRANSPOSED_RESULT)
        order = sorted(range(len(values)), key=lambda other: other != index)

        def is_match(rules: RuleSet) -> bool:
            return all(
                self._is_close(parameter, values[other], self._compute(rules, other, parameter))
                for other in order
            )

        groups = self._iter_candidates(parameter, index, found) if is_searched else [found]
        for candidates in groups:
            by_mistakes = {
                sort_mistakes(rule.mistake for rule in rules): rules
                for rules in reversed(list(filter(is_match, candidates)))
            }
            if by_mistakes:
                ranks = sort_mistakes(ids[0] for ids in by_mistakes)
                keys = sorted(by_mistakes, key=lambda ids: ranks.index(ids[0]))
                return grade._replace(
                    verdict="mistake", matches=tuple(by_mistakes[ids] for ids in keys)
                )
        return grade

    def _iter_candidates(
        self, parameter: Variable, index: int, found: list[RuleSet]
    ) -> Iterator[list[RuleSet]]:
        """Yield the common rules, then the rare ones, then pairs of those that have an effect."""
        yield [(rule,) for rule in self._rules if not rule.is_rare]
        yield [(rule,) for rule in self._rules if rule.is_rare]
        yield found
        rule_by_effect: dict[tuple[str, bytes], MistakeRule] = {}
        for rule in (rule for rule in self._rules if not rule.is_rare):
            value = self._compute((rule,), index, parameter)
            if not self._is_close(parameter, value, self.expected[index][parameter]):
                rule_by_effect.setdefault((rule.mistake, np.float32(value).tobytes()), rule)
        yield [*list_rule_pairs(rule_by_effect.values())]

    @cached_property
    def _rules(self) -> list[MistakeRule]:
        """The rules that change a gradient. The penalty is removed before any factor applies."""
        rules = build_mistake_rules(self.prepared)
        index = next(index for index, rule in enumerate(rules) if rule.mistake == "lost-minus")
        rules = (*rules[:index], *iter_missed_penalty_rules(self.prepared), *rules[index:])
        gradient = QuantityId("gradient")
        return [rule for rule in rules if can_affect(rule, gradient) and not rule.update_groups]

    def _compute(self, rules: RuleSet, index: int, parameter: Variable) -> Any:
        if (rules, index) not in self._steps:
            if len(self.prepared.train or ()) > _MAX_SQUARE_ROWS:  # a step holds every row's values
                self._steps.clear()
            formulas = get_faulty_formulas(self.prepared, rules)
            self._steps[rules, index] = replace(self.probes[index], formulas=formulas)
        return self._steps[rules, index].compute_value(QuantityId("gradient", parameter.name))

    def _is_close(self, parameter: Variable, actual: Any, expected: Any) -> bool:
        tolerance = _TOLERANCES.get(np.asarray(actual).dtype.name, _TOLERANCES["float64"])
        with np.errstate(all="ignore"):
            bound = tolerance * (self.magnitudes[parameter] + abs(expected))
            return bool(np.all(abs(actual - expected) <= bound) and np.isfinite(expected).all())
