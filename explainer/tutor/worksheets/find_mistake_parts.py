"""The parts of kind `find-the-mistake`: a worked update with one injected mistake."""

from collections.abc import Iterator
from dataclasses import replace
from random import Random

from explainer.document import (
    AnswerSpace,
    EquationLine,
    Equations,
    Paragraph,
    Span,
    Style,
    format_text,
)
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.symbolic.expressions import Variable
from explainer.tutor.exercises.exercise import ChoiceField
from explainer.tutor.mistakes.equations import build_equation_lines
from explainer.tutor.mistakes.search import MISTAKES, is_different
from explainer.tutor.mistakes.simulated_run import SimulatedRun
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.answer_fields import make_choice_field
from explainer.tutor.worksheets.expected_mistakes import ExpectedMistakes, index_by_mistake
from explainer.tutor.worksheets.problem_statement import build_data_table
from explainer.tutor.worksheets.variant import Part, QuizContent, UnsuitableVariantError


def _build_numbered_equations(
    simulation: SimulatedRun, quantities: list[QuantityId], style: Style
) -> Equations:
    """Return the numbered lines of `quantities`, without those that reveal a sequential update."""
    simulated_step, lines = simulation.simulate_step(0), list[EquationLine]()
    for number, quantity in enumerate(quantities, 1):
        *leading_lines, last_line = build_equation_lines(simulated_step, quantity, style)
        lines += [line for line in leading_lines if not isinstance(line.left, Variable)]
        lines.append(replace(last_line, reason=(f"Result {number}",)))
    return Equations(tuple(lines))


def build_find_mistake_parts(
    result: TrainingResult, style: Style, rng: Random, expected_mistakes: ExpectedMistakes
) -> list[Part]:
    """Return the parts that ask to locate a randomly injected mistake and to correct it."""
    formatter = step_parts.make_step_formatter(result, 0, style)
    cost = formatter.evaluator.build_quantity("cost")
    pairs = zip(
        step_parts.list_gradient_quantities(formatter),
        step_parts.list_updated_parameters(formatter),
        strict=True,
    )
    quantities = [cost, *(*pair for pair in pairs)]
    sources = (cost, quantities[-1], quantities[-2])  # a later one identifies the mistake better
    wrong_values = expected_mistakes.compute_wrong_values(result, sources)
    value_by_mistake = {
        name: wrong_value
        for quantity in sources
        for name, wrong_value in index_by_mistake(wrong_values, quantity).items()
    }
    if not value_by_mistake:
        raise UnsuitableVariantError("no mistake changes an answer")
    injected = value_by_mistake[mistake := rng.choice(sorted(value_by_mistake))]
    affected_quantities = [
        quantity
        for quantity in quantities
        if is_different(
            injected.simulation.compute_value(quantity), get_quantity_value(result, quantity)
        )
    ]
    number, title = quantities.index(affected_quantities[0]) + 1, MISTAKES[mistake].title
    faulty_equations = _build_numbered_equations(injected.simulation, quantities, formatter.style)
    data_tables = (build_data_table(formatter),) if result.prepared.train else ()
    verdict = format_text(
        "{result} {description} {advice}",
        result=Span(f"Result {number}.", "strong"),
        description=injected.description,
        advice=MISTAKES[mistake].advice,
    )
    solution_tables = [step_parts.build_full_table(formatter)] if data_tables else []

    def iter_choice_fields() -> Iterator[ChoiceField]:
        results = [f"Result {index + 1}" for index in range(len(quantities))]
        yield make_choice_field("The first wrong result", results[number - 1], results)
        # A mistake that gives the same results would be a second right answer.
        injected_values = [injected.simulation.compute_value(item) for item in quantities]
        equivalent = {
            other.simulation.mistake_rules[0].mistake
            for other in wrong_values
            if not is_different(other.value, injected_values[quantities.index(other.quantity)])
            if not is_different(
                [other.simulation.compute_value(item) for item in quantities], injected_values
            )
        }
        titles = (
            MISTAKES[name].title for name in sorted({*value_by_mistake} - equivalent | {mistake})
        )
        yield make_choice_field("The mistake", title, titles)

    return [
        Part(
            format_text(
                "A student worked one update like this, and made one kind of mistake. Which result "
                "is the first to be wrong, and what is the mistake?"
            ),
            (*data_tables, faulty_equations, AnswerSpace(2)),
            (Paragraph(verdict),),
            answers=((("first wrong",), f"result {number}"), (("the mistake",), title)),
            json_fields={"mistake": mistake, "first_wrong": str(affected_quantities[0])},
            quiz=QuizContent(iter_choice_fields),
        ),
        Part(
            format_text("Correct that result, and each one that is wrong in turn."),
            (AnswerSpace(2),),
            (*solution_tables, Equations(tuple(map(formatter.build_line, affected_quantities)))),
            tuple(affected_quantities),
            ((("should be",), formatter.format_value(affected_quantities[0])),),
            # Fields for the affected results alone would answer the first part.
            quiz=QuizContent(
                quantities=tuple(quantities),
                prompt=format_text("Give the correct value of every result."),
            ),
        ),
    ]
