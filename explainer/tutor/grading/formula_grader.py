"""Grading of a formula, alone or as a line of a student's derivation."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr

from explainer.quantities.registry import UPDATED_KINDS, QuantityId, get_quantity_registry
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    Diff,
    RowSum,
    Variable,
    find_variables,
    iter_nodes_of_type,
    iter_subexpressions,
    make_row_mean,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST
from explainer.training.optimizers import RATE, G
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.calculations import compute_rounding_error, find_operands
from explainer.tutor.answers.formula_comparison import SampledFormula
from explainer.tutor.answers.rounded_number import parse_rounded_numbers
from explainer.tutor.grading.conventions import Convention, iter_conventions
from explainer.tutor.grading.grade import Grade, Remark, Verdict
from explainer.tutor.mistakes.faulty_formulas import (
    FaultyFormulas,
    MistakeRule,
    get_faulty_formulas,
)
from explainer.tutor.mistakes.search import MistakeSearch, WrongValue, deduplicate_matches
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.mistakes.simulated_step import SimulatedStep
lazy from explainer.pipeline.solve import TrainingResult

_AGGREGATE_KINDS = ("cost", "gradient", "sum", "parameter", "state")


def grade_formula(
    result: TrainingResult, answer: Answer, side: Expr, earlier: Sequence[Grade]
) -> Grade:
    """Return the grade of the formula `side` of `answer`, given the `earlier` grades."""
    quantity = answer.quantity._replace(row=None, step=None)
    formula = _sample_formula(result, quantity, side)

    def make_grade(verdict: Verdict, **fields: Any) -> Grade:
        return Grade(result, answer, verdict, **fields)

    if formula.matches_quantity(quantity) or _matches_with_step_rate(result, answer.quantity, side):
        is_unfinished = quantity.kind == "gradient" and side.has(Diff)
        return make_grade("right", remark="unfinished" if is_unfinished else "")
    previous_grade = next(
        (grade for grade in reversed(earlier) if grade.quantity == answer.quantity), None
    )
    if (
        previous_grade is not None
        and not previous_grade.is_correct
        and (previous_formula := _sample_last_formula(previous_grade)) is not None
    ):
        if formula.is_equivalent(previous_formula):
            return make_grade("carried", source=previous_grade)
    else:
        previous_grade = None
    matches = _find_matching_mistakes(result, quantity, formula)
    candidates = iter_conventions(result, quantity, matches)
    convention = next(
        (
            candidate
            for candidate in candidates
            if _matches_under_convention(candidate, result, quantity, formula)
        ),
        None,
    )
    verdict: Verdict = "mistake" if matches else "convention" if convention else "unexplained"
    return make_grade(
        verdict,
        matches=matches,
        convention=convention,
        source=previous_grade if answer.is_continuation else None,
        remark=_choose_remark(result, quantity, formula),
    )


def _matches_with_step_rate(result: TrainingResult, quantity: QuantityId, side: Expr) -> bool:
    """Return whether an update is right once its step's learning rate is read as α."""
    if quantity.kind not in UPDATED_KINDS or not quantity.step:
        return False
    learning_rate = result.run.get_record(quantity.step - 1).learning_rate
    literals = [
        operand
        for operand in find_operands(side)
        if parse_rounded_numbers(operand.text)[0].matches_significantly(learning_rate)
    ]
    generalized = substitute_nodes(side, dict.fromkeys(literals, RATE))
    return bool(literals) and _sample_formula(result, quantity, generalized).matches_quantity(
        quantity
    )


def is_question_repeated(result: TrainingResult, answer: Answer) -> bool:
    """Return whether each side defines the quantity by itself, as `J = J` does."""
    quantity, registry = answer.quantity, get_quantity_registry(result.prepared)

    def is_quantity(node: Expr) -> bool:
        match quantity.kind:
            case "cost":
                return node == COST
            case "gradient" if isinstance(node, Diff):
                function, variable = node.args
                return variable.name == quantity.name and COST in find_variables(function)
            case "gradient":
                return node == G
            case "adjoint":
                is_derivative = isinstance(node, Diff) and node.args[1].name == quantity.name
                return is_derivative and node.args[0] in (COST, registry.adjoints.root)
            case "prediction" | "value":
                return node == registry.get_row_expr(quantity)
        return False

    return all(
        isinstance(side, Expr) and any(map(is_quantity, iter_subexpressions(side)))
        for side in answer.sides
    )


def _sample_formula(result: TrainingResult, quantity: QuantityId, expr: Expr) -> SampledFormula:
    """Return `expr` sampled at the probes. With batch size 1, a gradient may omit the row sum."""
    prepared = result.prepared
    is_update = quantity.kind in UPDATED_KINDS
    parameter = get_quantity_registry(prepared).parameters[quantity.name] if is_update else None
    if quantity.kind == "gradient":
        expr = substitute_nodes(
            expr, {G: Diff(COST, get_quantity_registry(prepared).parameters[quantity.name])}
        )
    formula = SampledFormula(result, expr, parameter)
    if (rewritten := _read_as_row_adjoints(result, expr)) != expr and not formula.matches_quantity(
        quantity
    ):
        expr, formula = rewritten, SampledFormula(result, rewritten, parameter)
    if (
        formula.is_per_row
        and prepared.problem.batch == 1
        and quantity.kind in ("gradient", "parameter")
    ):
        row_count = prepared.model.row_count_symbol
        mean = SampledFormula(result, make_row_mean(expr, row_count), parameter)
        total = SampledFormula(result, RowSum(expr, row_count), parameter)
        return total if total.matches_quantity(quantity) else mean
    return formula


def _read_as_row_adjoints(result: TrainingResult, expr: Expr) -> Expr:
    """Return `expr` with each ∂J/∂z by a definition z as the derivative of one row's loss."""
    adjoints = get_quantity_registry(result.prepared).adjoints
    replacements = {
        node: adjoints.get_formula(node.args[1])
        for node in iter_nodes_of_type([expr], Diff)
        if node.args[0] == COST and node.args[1] in adjoints.model.definitions
        if adjoints.is_defined
    }
    return substitute_nodes(expr, replacements)


def _sample_last_formula(grade: Grade) -> SampledFormula | None:
    if grade.remark == "repeats-question" or not isinstance(side := grade.answer.sides[-1], Expr):
        return None
    return _sample_formula(grade.result, grade.quantity, side)


def to_mistake_rule(grade: Grade) -> MistakeRule | None:
    """Return a rule that substitutes the graded cost or gradient formula, or None."""
    quantity, registry = grade.quantity, get_quantity_registry(grade.result.prepared)
    if (
        quantity.kind not in ("cost", "gradient")
        or (sampled := _sample_last_formula(grade)) is None
    ):
        return None
    if (
        sampled.is_per_row
        or not sampled.formula.free_symbols
        <= sampled.probes[0].evaluator.row_sums.get_scope().keys()
    ):
        return None
    graded_owner = COST if quantity.kind == "cost" else registry.parameters[quantity.name]

    # On a table of one row, a formula needs no sum.
    row_count = grade.result.prepared.model.row_count_symbol
    has_row_axis = np.ndim(sampled.values[-1]) > len(get_shape(sampled.formula))
    total = RowSum(sampled.formula, row_count) if has_row_axis else sampled.formula

    def rewrite_formula(formula: Expr, owner: Variable) -> Expr:
        return total if owner == graded_owner else formula

    return MistakeRule("", (), ("cost", "gradient"), rewrite_formula)


@lru_cache(maxsize=1024)  # every wrong formula for a quantity is searched with the same rules
def _compute_fingerprint(
    formulas: FaultyFormulas, probes: tuple[SimulatedStep, ...], quantity: QuantityId
) -> float:
    """Return a weighted sum of the values of `quantity` under `formulas` at `probes`."""
    values = (probe.with_formulas(formulas).compute_value(quantity) for probe in probes)
    # Each entry has its own weight, since the entries of a softmax gradient add up to 0.
    entries = np.concatenate([np.ravel(value) for value in values])
    return float(np.sum(entries / (np.arange(len(entries)) + 1.7)))


def _find_matching_mistakes(
    result: TrainingResult, quantity: QuantityId, formula: SampledFormula
) -> tuple[WrongValue, ...]:
    def get_formulas(simulation: SimulatedRun) -> FaultyFormulas:
        return get_faulty_formulas(result.prepared, simulation.mistake_rules)

    def compute_fingerprint(simulation: SimulatedRun) -> float:
        return _compute_fingerprint(get_formulas(simulation), formula.probes[:3], quantity)

    search = MistakeSearch(result, quantity, evaluate=compute_fingerprint)
    for find_candidates in (search.find_single_mistakes, search.iter_unlikely_mistakes):
        if matches := [
            wrong_value
            for wrong_value in find_candidates()
            if formula.matches_quantity(quantity, get_formulas(wrong_value.simulation))
        ]:
            return deduplicate_matches(matches)
    return ()


def _matches_under_convention(
    convention: Convention, result: TrainingResult, quantity: QuantityId, formula: SampledFormula
) -> bool:
    changes_cost = convention.key in ("cost", "l2", "l1")
    return changes_cost and formula.matches_quantity(
        quantity, get_faulty_formulas(convention.prepare_problem(result), ())
    )


def _choose_remark(result: TrainingResult, quantity: QuantityId, formula: SampledFormula) -> Remark:
    if quantity.kind in _AGGREGATE_KINDS and formula.is_per_row:
        return "by-row"
    if formula.matches_quantity(quantity, table_only=True):
        return "only-this-table"
    first_step = SimulatedRun(result).simulate_step(0)
    scope = formula.build_scope(first_step)
    value = evaluate_expression(formula.formula, scope)
    expected = first_step.compute_value(quantity)
    if np.shape(value) != np.shape(expected) and np.size(value) > 1:
        return ""
    rounding_error = compute_rounding_error(formula.formula, scope)
    if not np.allclose(value, expected, 1e-9, 1e-12 + np.max(rounding_error)):
        return ""
    return "only-at-start" if find_variables(formula.formula) else "a-number"
