"""A review: one newly generated exercise for each mistake that a learner has made."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from random import Random
from typing import Any

import numpy as np

from explainer.document import Block, Style, Text, format_inline_list, format_text
from explainer.errors import InputError
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.printing.inline import format_equation
from explainer.printing.matrices import build_number_matrix
from explainer.problem.options import make_problem
from explainer.quantities.registry import QuantityId, QuantityKind
from explainer.reports.formatting import format_cell
from explainer.symbolic.expressions import Variable
from explainer.training.optimizers import RATE
from explainer.tutor.exercises.practice_round import ExerciseRound, RoundItem
from explainer.tutor.exercises.quantity import NumberExercise, format_number_response
from explainer.tutor.grading.given_values import build_problem_summary
from explainer.tutor.mistakes.mistake_rules import build_mistake_rules
from explainer.tutor.mistakes.search import MISTAKES, can_affect
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.worksheets.problem_generators import PROBLEM_GENERATORS, ProblemOptions
from explainer.tutor.worksheets.problem_statement import build_data_table
from explainer.tutor.worksheets.review_specs import EXERCISE_SPECS
from explainer.tutor.worksheets.step_parts import make_step_formatter

MAX_REVIEW_LENGTH = 5

_MAX_ATTEMPTS = 40  # for each exercise
_MIN_RELATIVE_DIFFERENCE = 0.02


def _generate_square_matrix_problem(rng: Random) -> ProblemOptions:
    """Return least squares with a 2×2 matrix, so that a wrong product still has a value."""
    a, b, c, d = rng.sample((-2, -1, 1, 2, 3), 4)
    return {
        "objective": "1/2 norm(A w - y)^2",
        "fixed": {"A": [[a, b], [c, d]], "y": rng.sample(range(1, 6), 2)},
        "start": {"w": rng.sample((-2, -1, 1, 2), 2)},
        "steps": 1,
    }


def _generate_matrix_product_problem(rng: Random) -> ProblemOptions:
    """Return a cost with a product of two 2×2 matrices, which could be taken entry by entry."""
    first, second = (np.reshape(rng.sample((-2, -1, 1, 2, 3), 4), (2, 2)).tolist() for _ in "AW")
    return {
        "objective": "1/2 norm(A W)^2",
        "fixed": {"A": first},
        "start": {"W": second},
        "steps": 1,
    }


def _generate_scores_problem(rng: Random) -> ProblemOptions:
    """Return the cross-entropy of three scores, for one example."""
    return {
        "objective": "-y^T log(softmax(z))",
        "fixed": {"y": rng.sample((1, 0, 0), 3)},
        "start": {"z": rng.sample(range(-1, 4), 3)},
        "steps": 1,
    }


_GENERATORS = PROBLEM_GENERATORS | {
    "square-matrix": _generate_square_matrix_problem,
    "matrix-product": _generate_matrix_product_problem,
    "scores": _generate_scores_problem,
}


@dataclass(frozen=True, eq=False)
class _UnguidedExercise(NumberExercise):
    """States only the problem, since the formula and operands would do the step under review."""

    @cached_property
    def givens(self) -> Sequence[Block]:
        """The model, the cost, the initial parameters, the constants and the data."""
        prepared = self.result.prepared
        formatter = make_step_formatter(self.result, 0, self.style)
        values = prepared.model.layout.to_dict(prepared.initial_parameters)
        start = {parameter: values[parameter.name] for parameter in prepared.model.parameters}
        rows = [("Given", self._format_values({**start, **prepared.model.fixed}))]
        for name, scaler in prepared.scaling.scalers.items():
            text = format_text(
                "{name} is scaled to a z-score. Its mean is {mean}, and its standard deviation "
                "is {deviation}.",
                name=name,
                mean=format_cell(scaler.center, self.style),
                deviation=format_cell(scaler.scale, self.style),
            )
            rows.append(("Scaling", text))
        if self.quantity.kind in ("parameter", "learning-rate"):
            rows.append(("Update", self._describe_update()))
        summary = build_problem_summary(self.result, *rows)
        return (summary, build_data_table(formatter)) if prepared.train else (summary,)

    def _format_values(self, values: Mapping[Variable, Any]) -> Text:
        return format_inline_list(
            [
                format_equation(
                    variable,
                    build_number_matrix(np.asarray(value))
                    if np.ndim(value)
                    else format_cell(value, self.style),
                )
                for variable, value in values.items()
            ]
        )

    def _describe_update(self) -> Text:
        config = self.result.run.config
        if config.algorithm.traits.selects_learning_rate:
            return ("Gradient descent, with the learning rate that gives the lowest cost",)
        if config.optimizer.uses_hessian:
            return ("Newton's method",)
        rate = format_equation(RATE, format_cell(config.rate, self.style))
        return format_text("Gradient descent, with {}. Work out each parameter's update.", rate)


def _list_quantities(result: TrainingResult, kind: QuantityKind) -> list[QuantityId]:
    evaluator = make_step_formatter(result, 0, Style()).evaluator
    names = [parameter.name for parameter in reversed(evaluator.model.parameters)]
    match kind:
        case "parameter":
            return [QuantityId(kind, name, step=1) for name in names]
        case "gradient":
            return [evaluator.build_quantity(kind, name) for name in names]
        case "prediction":
            return [evaluator.build_quantity(kind, next(iter(evaluator.registry.errors)), 1)]
    return [evaluator.build_quantity(kind)]


def _iter_revealing_exercises(
    result: TrainingResult, mistake: str, kind: QuantityKind, style: Style
) -> Iterator[NumberExercise]:
    """Yield the exercises on `result` in which `mistake` gives an answer that is recognized."""
    first_group = result.prepared.model.parameters[:1]  # a learner updates them in order
    rules = [
        rule
        for rule in build_mistake_rules(result.prepared)
        if rule.mistake == mistake and rule.update_groups[:1] in ((), (first_group,))
    ]
    for quantity in _list_quantities(result, kind):
        for rule in (rule for rule in rules if can_affect(rule, quantity)):
            exercise_class = NumberExercise if rule.stages == ("update",) else _UnguidedExercise
            exercise = exercise_class(result, quantity, style)
            wrong_value = SimulatedRun(result, (rule,), range(1)).compute_value(quantity)
            if (
                np.isfinite(wrong_value).all()
                and np.any(exercise.value)
                and not np.allclose(wrong_value, exercise.value, rtol=_MIN_RELATIVE_DIFFERENCE)
                and exercise.grade(format_number_response(wrong_value)).mistakes == (mistake,)
            ):
                yield exercise


def generate_review_exercise(mistake: str, rng: Random, style: Style) -> NumberExercise:
    """Return an exercise with new numbers, whose answer is wrong if `mistake` is made."""
    generator_name, changes, quantity_kind = EXERCISE_SPECS[mistake]
    for _ in range(_MAX_ATTEMPTS):
        options = {"scale": "none", "rate": 0.1} | _GENERATORS[generator_name](rng) | changes
        result = solve_problem(make_problem(options))
        exercises = _iter_revealing_exercises(result, mistake, quantity_kind, style)
        if exercise := next(exercises, None):
            return exercise
    raise InputError("No question could be drawn this time. Open the review again.")


class ReviewRound(ExerciseRound):
    """An exercise for each of the first few known `mistakes`."""

    def __init__(self, mistakes: Sequence[str], rng: Random, style: Style) -> None:
        known_mistakes = [mistake for mistake in mistakes if mistake in EXERCISE_SPECS]
        self.mistakes = known_mistakes[:MAX_REVIEW_LENGTH]
        super().__init__(
            [
                RoundItem(
                    MISTAKES[mistake].title,
                    cache(partial(generate_review_exercise, mistake, rng, style)),
                )
                for mistake in self.mistakes
            ]
        )

    @property
    def topic(self) -> str:
        """The mistake under review, or "" until the attempt is finished, since it is a hint."""
        return super().topic if self.attempt and self.attempt.is_finished else ""

    @property
    def overcome_mistakes(self) -> list[str]:
        """The mistakes whose exercise was solved at the first try, with no hint."""
        return [
            self.mistakes[index] for index, outcome in self.outcomes.items() if outcome == "unaided"
        ]
