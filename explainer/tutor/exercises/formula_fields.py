"""Answer fields for formulas: a choice among the correct formula and faulty ones."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from random import Random
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import Style
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import ONE, TWO, Diff, Frac, Neg, mul, substitute_nodes
from explainer.symbolic.str_printer import to_source
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.formula_comparison import SampledFormula
from explainer.tutor.exercises.exercise import (
    CORRECT_FEEDBACK,
    INCORRECT_FEEDBACK,
    ChoiceField,
    Feedback,
)
from explainer.tutor.exercises.number_fields import build_mistake_feedback
from explainer.tutor.grading.grade import Grade
from explainer.tutor.mistakes.equations import get_display_formula
from explainer.tutor.mistakes.mistake_rules import build_mistake_rules
from explainer.tutor.mistakes.search import WrongValue, can_affect
from explainer.tutor.mistakes.simulated_run import SimulatedRun

_MAX_CHOICE_COUNT = 4


def iter_scaled_formulas(result: TrainingResult, formula: Expr) -> Iterator[Expr]:
    """Yield `formula` negated, doubled and halved, as distractors where no mistake applies."""
    simplify = result.prepared.model.simplify_formula
    yield from map(simplify, (Neg(formula), mul(TWO, formula), mul(Frac(ONE, TWO), formula)))


def iter_faulty_formulas(
    result: TrainingResult, quantity: QuantityId, expected: Expr
) -> Iterator[tuple[Expr, Feedback]]:
    """Yield wrong formulas for `quantity` with their feedback, one for each mistake first."""
    prepared, seen_mistakes, repeats = result.prepared, set[str](), []
    known_variables = SimulatedRun(result).simulate_step(0).evaluator.row_sums.get_scope().keys()
    known_variables |= expected.free_symbols
    for rule in build_mistake_rules(prepared) if quantity.kind in ("cost", "gradient") else ():
        if rule.is_rare or rule.update_groups or not can_affect(rule, quantity):
            continue
        simulation = SimulatedRun(result, (rule,), range(1))
        step = simulation.simulate_step(0)
        formula = get_display_formula(step, step.formulas.registry.get_owner(quantity))
        for variable in reversed(prepared.derivation.definitions):
            formula = substitute_nodes(formula, {variable: step.formulas.definitions[variable]})
        # Some rules change a node of the computation graph, which no formula of the model names.
        if formula == expected or not formula.free_symbols <= known_variables:
            continue
        matches = (WrongValue(quantity, simulation, None),)
        grade = Grade(result, Answer(quantity, "", ()), "mistake", matches)
        distractor = formula, build_mistake_feedback(grade, Style("brief"))
        if rule.mistake in seen_mistakes:
            repeats.append(distractor)
        else:
            seen_mistakes.add(rule.mistake)
            yield distractor
    yield from repeats
    yield from ((formula, INCORRECT_FEEDBACK) for formula in iter_scaled_formulas(result, expected))


def build_formula_field(
    result: TrainingResult,
    expected: Expr,
    distractors: Iterable[tuple[Expr, Feedback]],
    correct_feedback: Feedback = CORRECT_FEEDBACK,
    grade_formula: Callable[[Expr], Feedback] | None = None,
) -> ChoiceField:
    """Return a shuffled choice among `expected` and the first `distractors` that all differ.

    `grade_formula` replaces their feedback. It is slow, so it gets only distinct formulas.
    """
    scope = SimulatedRun(result).simulate_step(0).evaluator.row_sums.get_scope()
    sample_formula = cache(partial(SampledFormula, result))

    @cache
    def compute_initial_value(formula: Expr) -> Any:
        is_defined = not formula.has(Diff) and formula.free_symbols <= scope.keys()
        return evaluate_expression(formula, scope) if is_defined else np.nan

    def is_equivalent(first: Expr, second: Expr) -> bool:
        # Most pairs differ at the initial parameters, which is much quicker than sampling them.
        values = [compute_initial_value(first), compute_initial_value(second)]
        is_comparable = np.shape(values[0]) == np.shape(values[1]) and np.isfinite(values).all()
        if is_comparable and not np.allclose(values[0], values[1]):
            return False
        return first == second or sample_formula(first).is_equivalent(sample_formula(second))

    choices = [(expected, correct_feedback)]
    for formula, feedback in distractors:
        if any(is_equivalent(formula, other) for other, _ in choices):
            continue
        feedback = grade_formula(formula) if grade_formula else feedback
        if not feedback.is_correct:
            choices.append((formula, feedback))
        if len(choices) == _MAX_CHOICE_COUNT:
            break
    Random(to_source(expected)).shuffle(choices)
    return ChoiceField(
        tuple((strip_row_index(formula),) for formula, _ in choices),
        tuple(feedback for _, feedback in choices),
    )
