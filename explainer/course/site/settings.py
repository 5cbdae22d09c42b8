"""A goal that changes a problem key, as a choice among values whose runs are precomputed."""

import math
from contextlib import suppress
from typing import Any

from explainer.course.exercises.goal import GoalExercise
from explainer.course.page_resolution import ResolvedPage
from explainer.document import Span, format_text
from explainer.errors import InputError
from explainer.interactive_document import ChoiceInput
from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import format_option_value, parse_option
from explainer.tutor.exercises.question_blocks import to_reply

_BETA_VALUES = (0.0, 0.3, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_COUNT_FACTORS = (0.2, 0.5, 0.8, 1.2, 2, 3)
_START_FACTORS = (-2, -1, -0.5, 0, 1)
_MAX_CHOICE_COUNT = 8


def _list_candidates(key: str, solution: Any, current: Any) -> list[Any]:
    """Return values of `key` to offer: `solution`, and others around it and `current`."""
    if isinstance(solution, bool):
        return [False, True]
    if isinstance(solution, str):
        keywords = [keyword for keyword in OPTION_TYPES[key].keywords if keyword != "auto"]
        return sorted({solution, str(current or solution), *keywords[:_MAX_CHOICE_COUNT]})
    match solution:
        case [int(row)]:  # such as a test row
            rows = {row, *range(1, _MAX_CHOICE_COUNT + 1)}
            return [type(solution)([number]) for number in sorted(rows)]
        case dict() if all(isinstance(value, int | float) for value in solution.values()):
            return [
                {name: factor * value + 0.0 for name, value in solution.items()}
                for factor in _START_FACTORS
            ]
    if not isinstance(solution, int | float):
        return [value for value in (current, solution) if value]
    values = {solution, *([current] if isinstance(current, int | float) else [])}
    if key == "beta":
        values |= {*_BETA_VALUES}
    elif isinstance(solution, int):
        values |= {max(round(solution * factor), 1) for factor in _COUNT_FACTORS}
    else:
        exponent = round(2 * math.log10(abs(solution) or 1))
        levels = range(exponent - 4, exponent + 3)
        values |= {float(f"{(1, 3)[level % 2]}e{level // 2}") for level in levels}
        # Without neighbors, a solution outside that series would stand out.
        values |= {float(f"{solution * factor:.1g}") for factor in (0.7, 2)}
    return sorted(values)


def build_setting_input(page: ResolvedPage, goal: GoalExercise) -> ChoiceInput:
    """Return the values that a learner can try, each with its feedback and redrawn plots."""
    solution = parse_option(goal.key, goal.solution)
    current = getattr(goal.resolver.get_result().prepared.problem, goal.key)
    replies = {}
    for value in _list_candidates(goal.key, solution, current):
        text = goal.solution if value == solution else format_option_value(value)
        with suppress(InputError):  # the problem rejects this value
            feedback = goal.solution_feedback if value == solution else goal.grade(text)
            assert feedback.resolver is not None
            replies[text] = to_reply(feedback, page.rebuild_figures(feedback.resolver).plots)
    label = format_text("Try a value of {key}:", key=Span(goal.key, "code"))
    return ChoiceInput(label, tuple((text,) for text in replies), (*replies.values(),), True)
