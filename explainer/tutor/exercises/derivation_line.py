"""Exercises on a derivation's lines: which rule applies, and what fills the gap."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import ClassVar

from sympy import Expr, Mul

from explainer.document import Block, EquationLine, Equations, Paragraph, Span, Text, format_text
from explainer.errors import InputError
from explainer.printing.inline import format_equation
from explainer.quantities.registry import QuantityId
from explainer.reports.derivation.model import elide_long_sums
from explainer.reports.derivation.rule_explanations import RULE_NAMES, explain_step
from explainer.reports.step.equation_formatter import strip_row_index
from explainer.symbolic.differentiation.steps import (
    DerivationStep,
    PartialDerivation,
    flatten_highlights,
)
from explainer.symbolic.expressions import (
    Blank,
    Diff,
    Highlighted,
    find_variables,
    iter_subexpressions,
    mul,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.str_printer import to_source
from explainer.tutor.answers.answer import Answer, parse_answer_formula
from explainer.tutor.answers.formula_comparison import SampledFormula
from explainer.tutor.exercises.choice import ChoiceExercise
from explainer.tutor.exercises.exercise import (
    CORRECT_FEEDBACK,
    ChoiceField,
    Exercise,
    ExerciseKind,
    Feedback,
)
from explainer.tutor.exercises.formula_fields import build_formula_field, iter_scaled_formulas
from explainer.tutor.exercises.quantity import format_formula_placeholder
from explainer.tutor.grading.feedback import build_feedback_blocks
from explainer.tutor.grading.given_values import build_problem_summary
from explainer.tutor.grading.grader import grade_answer
from explainer.tutor.grading.hints import Hint
lazy from explainer.pipeline.solve import TrainingResult

# By rule name: the condition under which the rule applies, and its statement.
_RULE_DESCRIPTIONS = {
    "sum over the rows": (
        "a sum over the rows",
        "The derivative of a total is the total of the derivatives.",
    ),
    "sum rule": ("a sum of parts that change", "(u + v)′ = u′ + v′"),
    "constant rule": ("something with a term that does not change", "(u + c)′ = u′"),
    "constant factor": ("a fixed factor times something that changes", "(c·u)′ = c·u′"),
    "derivative of a straight line": ("a straight line in the variable", "(c + a·w)′ = a"),
    "power rule": ("a power of the variable itself", "(wⁿ)′ = n·wⁿ⁻¹"),
    "chain rule": ("one changing thing inside another", "f(u)′ = f′(u)·u′"),
    "quotient rule": ("a fraction whose bottom changes", "(u/v)′ = (u′v − uv′)/v²"),
    "product rule": ("a product of two parts that both change", "(u·v)′ = u′v + uv′"),
    "table of functions": (
        "a known function of the variable",
        "Each function has its own derivative.",
    ),
}
_DISTRACTOR_RULES = (
    "chain rule",
    "product rule",
    "quotient rule",
    "power rule",
    "sum rule",
    "constant rule",
)
# Rules that also describe the same step, and so are never used as distractors.
_ALSO_VALID_RULES = {
    "sum over the rows": {"sum rule", "constant rule"},
    "sum rule": {"constant rule"},
    "constant rule": {"sum rule"},
    "constant factor": {"constant rule", "product rule"},
    "derivative of a straight line": {"sum rule", "constant rule", "power rule"},
    "chain rule": {"power rule"},
    "quotient rule": {"chain rule", "power rule"},
    "table of functions": {"chain rule"},
}


def iter_line_exercise_factories(
    result: TrainingResult, derivation: PartialDerivation
) -> Iterator[Callable[[], Exercise]]:
    """Yield an exercise factory for the first use of each rule in `derivation`, and each gap."""
    asked_rules = set()
    for index, step in enumerate(derivation.steps):
        if (rule := RULE_NAMES.get(step.rule)) and rule not in asked_rules:
            asked_rules.add(rule)
            yield partial(_build_rule_exercise, result, derivation, index)
        if _build_gap(step) is not None:
            yield partial(GapExercise, result, derivation, index)


def _build_context_blocks(
    result: TrainingResult, derivation: PartialDerivation, index: int, *gaps: Expr
) -> tuple[Block, ...]:
    """Return the problem summary, the input line of step `index`, and the lines in `gaps`."""
    costs, before = result.prepared.derivation.row_costs, derivation.steps[index].before
    cost_variables = [
        variable for variable in find_variables(before) if variable in costs and variable != COST
    ]
    lines = [EquationLine(variable, (costs[variable],)) for variable in cost_variables]
    sides = [
        side for side in (before, *gaps) if flatten_highlights(side) != derivation.derivative
    ] or [Blank()]
    lines += [
        EquationLine(None if i else derivation.derivative, (elide_long_sums(side),))
        for i, side in enumerate(sides)
    ]
    summary = build_problem_summary(result, *_list_known_derivatives(result, derivation))
    return summary, Equations(tuple(lines))


def _list_known_derivatives(
    result: TrainingResult, derivation: PartialDerivation
) -> list[tuple[str, Text]]:
    """Return a summary row for each backward-pass derivative that `derivation` depends on."""
    backward = result.prepared.derivation.backward_partials
    preceding = backward[: backward.index(derivation)] if derivation in backward else backward
    subexpressions = {*iter_subexpressions(step.after) for step in derivation.steps}
    dependencies = [
        dependency
        for dependency in preceding
        if dependency.derivative in subexpressions or dependency.result_variable in subexpressions
    ]
    pairs = (
        (
            dependency.derivative,
            dependency.result if dependency.result_variable is None else dependency.result_variable,
        )
        for dependency in dependencies
    )
    return [("Found", format_equation(*map(strip_row_index, pair))) for pair in pairs]


def _build_hints(text_by_title: dict[str, Text]) -> list[Hint]:
    return [Hint(title, (Paragraph(text),)) for title, text in text_by_title.items()]


def _build_rule_exercise(
    result: TrainingResult, derivation: PartialDerivation, index: int
) -> Exercise:
    step = derivation.steps[index]
    rule = RULE_NAMES[step.rule]
    valid_rules = {
        rule,
        *_ALSO_VALID_RULES.get(rule, ()),
        *(RULE_NAMES.get(substep.rule) for substep in step.substeps),
    }
    distractors = [other for other in _DISTRACTOR_RULES if other not in valid_rules]
    choices = sorted([rule, *random.Random(index).sample(distractors, min(len(distractors), 3))])

    def build_feedback(choice: str) -> Feedback:
        if choice == rule:
            return CORRECT_FEEDBACK
        verdict = Span("Not that one.", "strong")
        text = format_text(
            "{verdict} The {rule} is for {condition}.",
            verdict=verdict,
            rule=choice,
            condition=_RULE_DESCRIPTIONS[choice][0],
        )
        return Feedback(False, (Paragraph(text, "warning"),))

    condition, statement = _RULE_DESCRIPTIONS[rule]
    hints = {
        "The idea": format_text(
            "Look at what is to be differentiated. What is the last operation in it?"
        ),
        "Its shape": format_text("It is {}.", condition),
        "The rule": format_text("The rule that you need says: {}", statement),
    }
    return ChoiceExercise(
        prompt=format_text("Which rule gives the next line?"),
        choices=[(choice,) for choice in choices],
        choice_feedback=[build_feedback(choice) for choice in choices],
        hints=_build_hints(hints),
        worked_solution=(
            Paragraph(
                format_text("{rule}. {statement}", rule=rule.capitalize(), statement=statement)
            ),
        ),
        givens=_build_context_blocks(result, derivation, index),
        choice_noun="rule",
    )


def _build_gap(step: DerivationStep) -> tuple[Expr, Expr] | None:
    """Return the line of `step` with a Blank for its new factor, and that factor, or None."""
    if step.rule not in ("chain", "power", "function", "linear", "one-term", "local", "factors"):
        return None
    highlights = [node for node in iter_subexpressions(step.after) if isinstance(node, Highlighted)]
    rewritten = highlights[0].args[0] if highlights else step.after
    factors = rewritten.args if isinstance(rewritten, Mul) else (rewritten,)
    derivatives = [factor for factor in factors if factor.has(Diff)]
    if len(derivatives) == len(factors):
        return None
    line = substitute_nodes(
        step.after, {highlights[0] if highlights else rewritten: mul(Blank(), *derivatives)}
    )
    expected = mul(*(factor for factor in factors if factor not in derivatives))
    return flatten_highlights(line), expected


class GapExercise:
    """Asks for the factor that step `index` of `derivation` adds to its line."""

    kind: ClassVar[ExerciseKind] = "formula"
    prompt: ClassVar[Text] = ("What goes in the box?",)
    choices: ClassVar[Sequence[Text]] = ()

    def __init__(self, result: TrainingResult, derivation: PartialDerivation, index: int) -> None:
        step = derivation.steps[index]
        self._result, self._derivation, self._step = result, derivation, step
        gap = _build_gap(step)
        assert gap is not None
        self._line, expected = gap
        default_rule = "table of functions" if step.rule == "local" else "chain rule"
        rule = RULE_NAMES.get(step.rule, default_rule)
        self.givens = _build_context_blocks(result, derivation, index, self._line)
        self.placeholder = format_formula_placeholder(result, has_sums=False)
        self.hints = _build_hints(
            {
                "The idea": format_text("Compare the two lines. Only the part in the box is new."),
                "The rule": format_text(
                    "{rule}: {statement}",
                    rule=rule.capitalize(),
                    statement=_RULE_DESCRIPTIONS[rule][1],
                ),
                "Nearly there": explain_step(step),
            }
        )
        self._expected, self.solution = expected, to_source(expected)
        self.worked_solution = (
            Paragraph(
                format_text(
                    "The box holds {factor}. {reason}",
                    factor=strip_row_index(expected),
                    reason=explain_step(step),
                )
            ),
        )

    def grade(self, response: str) -> Feedback:
        """Return the feedback on `response`, which is correct if it makes the two lines equal."""
        result = self._result
        if (formula := parse_answer_formula(result, response.strip().removeprefix("="))).has(Diff):
            raise InputError("Give the derivative itself, with no derivative left in it.")
        line = substitute_nodes(self._line, {Blank(): formula})
        if SampledFormula(result, line).is_equivalent(
            SampledFormula(result, flatten_highlights(self._step.after))
        ):
            return CORRECT_FEEDBACK
        function, variable = self._derivation.derivative.args[:2]
        if function == COST and variable in result.prepared.model.parameters:
            answer = Answer(QuantityId("gradient", variable.name), response, (line,))
            if (grade := grade_answer(result, answer)).matches:
                blocks = tuple(build_feedback_blocks(grade, reveal_solution=False)[:1])
                return Feedback(False, blocks, mistakes=grade.likely_mistakes)
        verdict = Span("Not right.", "strong")
        text = format_text("{} With that, the line does not equal the one above.", verdict)
        return Feedback(False, (Paragraph(text, "warning"),))

    def build_answer_fields(self) -> tuple[ChoiceField]:
        """Return a choice among the missing factor and multiples of it."""
        formulas = iter_scaled_formulas(self._result, self._expected)
        graded = ((formula, self.grade(to_source(formula))) for formula in formulas)
        return (build_formula_field(self._result, self._expected, graded),)
