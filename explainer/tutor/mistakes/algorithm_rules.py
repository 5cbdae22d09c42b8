"""The usual mistakes with the Hessian, Newton's method, line searches and the soft threshold."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import format_text
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.symbolic.expressions import (
    ZERO,
    Frac,
    Neg,
    NumberLiteral,
    Variable,
    add,
    mul,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.training.algorithms.linear_solver import solve_system
from explainer.training.optimizers import RATE, SHRINKAGE, THETA, G, create_optimizer
from explainer.tutor.mistakes.faulty_formulas import MistakeRule, Stage
lazy from explainer.prepared_problem import PreparedProblem


def iter_algorithm_rules(prepared: PreparedProblem) -> Iterator[MistakeRule]:
    """Yield the rules for the Hessian, and for the algorithm that `prepared` uses."""
    optimizer = create_optimizer(prepared.problem)
    yield from _iter_hessian_rules(prepared, optimizer.uses_hessian)
    if optimizer.uses_hessian:
        yield from _iter_direction_rules(prepared.model.layout.size)
    if optimizer.is_proximal and prepared.model.l1_penalty:
        yield from _iter_threshold_rules(prepared, optimizer.assignments[1][0])
    yield from _iter_rate_rules(str(prepared.problem.rate))


def _make_value_rule(
    mistake: str,
    description: str,
    stages: tuple[Stage, ...],
    rewrite: Callable[[Any, StepEvaluator], Any],
) -> MistakeRule:
    return MistakeRule(mistake, (description,), stages, rewrite_value=rewrite)


def _iter_hessian_rules(prepared: PreparedProblem, affects_update: bool) -> Iterator[MistakeRule]:
    stages: tuple[Stage, ...] = ("hessian", "update") if affects_update else ("hessian",)
    factors = [
        ("factor-of-two", 2, "A ½ was dropped from the second derivatives, which doubles them."),
        ("factor-of-two", 0.5, "A 2 was dropped from the second derivatives, which halves them."),
    ]
    if (row_count := prepared.objective.row_count) > 2:
        description = "The second derivatives were summed over the rows, and not averaged."
        factors.append(("missed-average", row_count, description))
    for mistake, factor, description in factors:
        yield _make_value_rule(mistake, description, stages, _make_scaler(factor))
    if prepared.model.layout.size > 1:
        yield _make_value_rule(
            "diagonal-hessian",
            "The mixed second derivatives, off the diagonal, were taken as 0.",
            stages,
            lambda hessian, _: np.diag(hessian.diagonal()),
        )


def _make_scaler(factor: float) -> Callable[[Any, StepEvaluator], Any]:
    return lambda value, _: factor * value


def _iter_direction_rules(size: int) -> Iterator[MistakeRule]:
    def make_rule(
        mistake: str, description: str, solve: Callable[[FloatArray, FloatArray], FloatArray]
    ) -> MistakeRule:
        def rewrite_direction(_: FloatArray, evaluator: StepEvaluator) -> FloatArray:
            return solve(evaluator.newton_system.matrix, evaluator.newton_system.gradient)

        return _make_value_rule(mistake, description, ("direction", "update"), rewrite_direction)

    yield make_rule("missed-hessian", "The move is the gradient itself.", lambda _, g: g)
    yield make_rule(
        "wrong-inverse", "The gradient was multiplied by H, not by its inverse.", np.matmul
    )
    if size == 1:
        description = "The second derivative was divided by the first."
        yield make_rule("wrong-inverse", description, lambda h, g: h[0] / g)
        yield _make_value_rule(
            "root-finding",
            "The cost was divided by its derivative, which seeks a point where the cost is 0.",
            ("direction", "update"),
            lambda _, step: (
                step.get_value(step.build_quantity("cost")) / step.newton_system.gradient
            ),
        )
        return
    description = "Each entry of H was inverted on its own."
    yield make_rule("wrong-inverse", description, lambda h, g: np.where(h, 1 / h, 0) @ g)
    if size == 2:
        yield make_rule(
            "wrong-inverse",
            "The inverse was not divided by the determinant.",
            lambda h, g: solve_system(h, g) * np.linalg.det(h),
        )
        yield make_rule(
            "wrong-inverse",
            "The entries off the diagonal of the inverse kept their signs.",
            lambda h, g: solve_system(h * [[1, -1], [-1, 1]], g),
        )
        yield make_rule(
            "wrong-inverse",
            "The diagonal entries of the inverse were not swapped.",
            lambda h, g: solve_system(h[::-1, ::-1], g),
        )


def _iter_rate_rules(line_search: str) -> Iterator[MistakeRule]:
    rewrites: dict[str, Callable[[Any, StepEvaluator], Any]] = {}
    if line_search == "backtracking":
        rewrites = {
            "The halving stopped one trial early, at a rate that is rejected.": (
                lambda rate, _: min(2 * rate, 1)
            ),
            "The rate was halved again after a trial had been accepted.": _make_scaler(0.5),
        }
    elif line_search == "exact":
        rewrites = {
            "The rate is twice the best: a 2 was lost from the derivative by α.": _make_scaler(2),
            "The rate is half the best: the derivative by α has a 2 too many.": _make_scaler(0.5),
            "The fraction for α is upside down.": lambda rate, _: 1 / rate if rate else rate,
        }
    for description, rewrite in rewrites.items():
        yield _make_value_rule("wrong-line-search", description, ("rate", "update"), rewrite)


def _iter_threshold_rules(prepared: PreparedProblem, moved: Variable) -> Iterator[MistakeRule]:
    """Yield faulty forms of θ ← sign(u)·max(|u| − αk, 0), where u is `moved`."""

    def make_rule(
        mistake: str, description: str, rewrite: Callable[[Expr], Expr], owner: Variable = THETA
    ) -> MistakeRule:
        return MistakeRule(
            mistake,
            format_text(description),
            ("update",),
            lambda formula, variable: rewrite(formula) if variable == owner else formula,
        )

    def replace_threshold(threshold: Expr) -> Callable[[Expr], Expr]:
        excess = subtract(make_call("abs", moved), threshold)
        return lambda _: mul(make_call("sign", moved), make_call("max", excess, ZERO))

    threshold, row_count = mul(RATE, SHRINKAGE), NumberLiteral(prepared.objective.row_count)
    strength = Frac(NumberLiteral(repr(prepared.problem.l1)), row_count)
    yield make_rule(
        "added-gradient",
        "The step before the threshold adds the gradient, so it goes uphill.",
        lambda formula: add(
            THETA, *(term.args[0] for term in formula.args if isinstance(term, Neg))
        ),
        moved,
    )
    yield make_rule("missed-threshold", "The soft threshold was left out.", lambda _: moved)
    for description, rewrite in {
        "The threshold leaves out the learning rate.": replace_threshold(SHRINKAGE),
        "The threshold was not divided by the number of rows.": replace_threshold(
            mul(threshold, row_count)
        ),
        "The threshold is λ itself.": replace_threshold(mul(SHRINKAGE, row_count)),
        "The threshold was applied to the bias too.": lambda formula: substitute_nodes(
            formula, {SHRINKAGE: strength}
        ),
        "The weight was moved past 0, where it should stop.": lambda _: subtract(
            moved, mul(threshold, make_call("sign", moved))
        ),
    }.items():
        yield make_rule("wrong-threshold", description, rewrite)
    yield make_rule(
        "missed-threshold",
        "This is a plain step on the gradient with sign(θ), and no threshold.",
        lambda _: subtract(THETA, mul(RATE, G)),
    )
