"""Feedback on a `Grade`: the reconstructed calculation and the line to redo."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    Span,
    Style,
    Text,
    format_inline_list,
    format_text,
)
from explainer.printing.inline import format_equation
from explainer.printing.number_format import format_number, make_number
from explainer.problem.options import strip_option_dashes
from explainer.quantities.registry import UPDATED_KINDS, QuantityId, get_quantity_registry
from explainer.reports.derivation.partial_derivatives import build_step_lines
from explainer.reports.step.quantity_lookup import format_quantity_label
from explainer.symbolic.differentiation.steps import flatten_highlights
from explainer.tutor.grading.explanation import (
    MAX_EXPLANATION_COUNT,
    Medium,
    format_explanation,
    format_grade_title,
)
from explainer.tutor.grading.grade import Grade
from explainer.tutor.grading.hints import build_solution_blocks
from explainer.tutor.mistakes.array_equations import iter_faulty_definition_lines
from explainer.tutor.mistakes.equations import (
    build_equation_lines,
    get_display_formula,
    get_total_symbol,
    write_adjoints_as_derivatives,
)
from explainer.tutor.mistakes.search import MISTAKES, WrongValue, can_affect
from explainer.tutor.mistakes.simulated_run import get_source_step

# By mistake: the differentiation rules at which it is made, most likely first.
_DERIVATION_RULES_BY_MISTAKE = {
    "lost-minus": ("linear", "data-term", "expand", "chain"),
    "missed-chain-factor": ("linear", "one-term", "factors", "chain"),
    "factor-of-two": ("chain", "power", "tidy"),
    "missed-average": ("rows", "constant-factor"),
    "dropped-constant": ("chain",),
}


def replace_options_with_keys(message: str) -> str:
    """Return the error `message` with the keys of the UI in place of command-line options."""
    instruction = r"press e in the walk-through and set \1 to \2"
    return strip_option_dashes(re.sub(r"add --(\w+) ([\w-]+)", instruction, message))


def build_feedback_blocks(
    grade: Grade,
    style: Style | None = None,
    reveal_solution: bool = True,
    medium: Medium = "command",
) -> list[Block]:
    """Return all feedback on `grade`, ending in the corrected line if `reveal_solution`.

    Without the solution, the feedback is for practice, which is always on screen.
    """
    explanation = format_explanation(grade, medium if reveal_solution else "screen")
    style = style or Style()
    title = Span(format_grade_title(grade) + ".", "strong")
    summary = format_text("{title} {explanation}", title=title, explanation=explanation)
    if grade.is_correct and not grade.simulation and grade.number is not None:
        summary = (Span("Right.", "strong"),)
    tone = "good" if grade.is_correct else "note" if grade.verdict == "coarse" else "warning"
    blocks: list[Block] = [Paragraph(summary, tone)]  # type: ignore[arg-type]
    for intro, lines in iter_reconstructions(grade, style):
        blocks += [Paragraph(intro), Equations(tuple(lines))]
    if reveal_solution and (quantity := find_quantity_to_redo(grade)) is not None:
        blocks += _build_redo_blocks(grade, quantity, style)
    elif (
        (quantity := find_quantity_to_redo(grade))
        and grade.number is not None
        and quantity != grade.quantity
    ):
        blocks.append(
            Paragraph(
                format_text(
                    "The line to redo is {}.", format_quantity_label(grade.result, quantity)
                )
            )
        )
    return blocks


def iter_reconstructions(grade: Grade, style: Style) -> Iterator[tuple[Text, list[EquationLine]]]:
    """Yield a caption and the equation lines for each calculation that reproduces the answer."""
    if grade.verdict == "carried" and grade.simulation:
        simulated_step = grade.simulation.simulate_step(get_source_step(grade.quantity))
        include_gradient = (
            bool(grade.simulation.mistake_rules) and simulated_step.step in grade.simulation.steps
        )
        yield (
            format_text("From your numbers:"),
            build_equation_lines(simulated_step, grade.quantity, style, include_gradient),
        )
    for wrong_value in grade.matches[:MAX_EXPLANATION_COUNT]:
        if not all(rule.is_simulated for rule in wrong_value.simulation.mistake_rules):
            continue
        titles = format_inline_list(
            [MISTAKES[mistake].title.lower() for mistake in wrong_value.mistakes]
        )
        intro = (
            format_text("With {}:", titles)
            if len(grade.matches) > 1
            else format_text("This is how yours arises:")
        )
        if grade.number is not None:
            yield intro, build_wrong_value_lines(wrong_value, style)
        elif wrong_value.quantity.kind in ("cost", "gradient"):
            simulated_step = wrong_value.simulation.simulate_step(0)
            registry = simulated_step.formulas.registry
            owner = registry.get_owner(registry.split_entry(wrong_value.quantity)[0])
            intro = intro if len(grade.matches) > 1 else format_text("Your formula comes to:")
            formula = get_display_formula(simulated_step, owner)
            lines = [EquationLine(get_total_symbol(owner), (formula,))]
            lines[:0] = iter_faulty_definition_lines(simulated_step, formula)
            yield intro, write_adjoints_as_derivatives(simulated_step, lines)


def build_wrong_value_lines(wrong_value: WrongValue, style: Style) -> list[EquationLine]:
    """Return the equation lines of the faulty calculation that ends in `wrong_value`."""
    simulation, quantity = wrong_value.simulation, wrong_value.quantity
    include_gradient = any(
        mistake_rule.stages != ("update",) for mistake_rule in simulation.mistake_rules
    )
    simulated_step, lines = simulation.simulate_step(get_source_step(quantity)), []
    if (first_affected := _find_first_affected_parameter(wrong_value)) is not None:
        lines = build_equation_lines(
            simulation.simulate_step(get_source_step(first_affected)),
            first_affected,
            style,
            include_gradient,
        )
        assignments = [
            format_equation(parameter, _format_value(value, style))
            for parameter, value in zip(
                simulation.result.prepared.model.layout.entries[:4],
                simulated_step.inputs.parameters.tolist(),
                strict=False,
            )
        ]
        reason = format_text(
            "At step {step} that leaves {parameters}.",
            step=str(simulated_step.step),
            parameters=format_inline_list(assignments),
        )
        lines[-1] = replace(lines[-1], reason=reason)
    return lines + build_equation_lines(
        simulated_step, quantity, style, include_gradient and wrong_value.is_in_source_step
    )


def _format_value(value: float, style: Style) -> Text:
    return (make_number(value, style.digits),) if math.isfinite(value) else (format_number(value),)


def _find_first_affected_parameter(wrong_value: WrongValue) -> QuantityId | None:
    """Return the parameter after the first faulty update, or None if that is the source step.

    It is the graded quantity's parameter if that deviates, and otherwise the one that deviates
    most.
    """
    simulation, first_step = wrong_value.simulation, wrong_value.simulation.steps[0]
    if first_step == get_source_step(wrong_value.quantity):
        return None
    simulated_step = simulation.simulate_step(first_step + 1)
    correct_step = replace(simulation, mistake_rules=()).simulate_step(first_step + 1)
    deviations = {
        parameter.name: float(np.max(abs(value - correct_step.parameters[parameter])))
        for parameter, value in simulated_step.parameters.items()
    }
    quantity_name = wrong_value.quantity.name
    name = (
        quantity_name
        if deviations.get(quantity_name)
        else max(deviations, key=deviations.__getitem__)
    )
    return QuantityId("parameter", name, step=first_step + 1)


def find_quantity_to_redo(grade: Grade) -> QuantityId | None:
    """Return the first incorrect quantity behind `grade`, or None if it has no new mistake."""
    if grade.verdict in ("right", "coarse", "carried"):
        return None
    if grade.number is None:
        return grade.quantity._replace(step=None, row=None)
    if not grade.matches:
        return grade.wrong_entries[0] if len(grade.wrong_entries) == 1 else grade.quantity
    wrong_value = grade.matches[0]
    quantity = _find_first_affected_parameter(wrong_value) or grade.quantity
    derivative = QuantityId("gradient", quantity.name, step=get_source_step(quantity))
    affects_derivative = any(
        can_affect(mistake_rule, derivative)
        for mistake_rule in wrong_value.simulation.mistake_rules
    )
    return derivative if quantity.kind in UPDATED_KINDS and affects_derivative else quantity


def _build_redo_blocks(grade: Grade, quantity: QuantityId, style: Style) -> list[Block]:
    result = grade.result
    if grade.number is None:
        return [
            Paragraph(format_text("The line to redo:")),
            *_build_derivation_excerpt(grade, quantity, style),
        ]
    intro = format_text("The line to redo is {}:", format_quantity_label(result, quantity))
    return [Paragraph(intro), *build_solution_blocks(result, quantity, style)]


def _build_derivation_excerpt(
    grade: Grade, quantity: QuantityId, style: Style
) -> tuple[Block, ...]:
    prepared = grade.result.prepared
    rules = _DERIVATION_RULES_BY_MISTAKE.get(grade.mistake or "", ())
    if quantity.kind == "gradient" and not prepared.model.has_arrays:
        derivation = prepared.derivation.get_partial(
            get_quantity_registry(prepared).parameters[quantity.name]
        )
        lines = build_step_lines(derivation.steps, derivation.derivative)
        for rule in rules:
            if indices := [index for index, line in enumerate(lines) if line.rule == rule]:
                before = EquationLine(
                    derivation.derivative,
                    (flatten_highlights(derivation.steps[indices[-1]].before),),
                )
                line = replace(lines[indices[-1]], left=None, substeps=())
                final_line = EquationLine(None, (derivation.result,), format_text("In the end."))
                return (Equations((before, line, *[final_line] * (indices[-1] + 1 < len(lines)))),)
    return build_solution_blocks(grade.result, quantity, style)
