"""The guide to naming answers, with examples from the current problem."""

from explainer.document import Block, DefinitionList, Paragraph, Span, Style, format_text
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import format_quantity_label
from explainer.tutor.answers.name_resolution import format_quantity_name
from explainer.tutor.exercises.quantity_selection import select_step_quantities
from explainer.tutor.grading.given_values import build_initial_summary
lazy from explainer.pipeline.solve import TrainingResult

_MAX_STEP_COUNT = 3


def list_common_quantities(result: TrainingResult) -> list[QuantityId]:
    """Return the quantities that a hand calculation typically contains, in evaluation order."""
    names = [parameter.name for parameter in result.prepared.model.parameters]
    quantities = select_step_quantities(result, 0)
    for step in range(min(_MAX_STEP_COUNT, result.run.last_step + 1)):
        quantities += [
            QuantityId("cost", step=step),
            *(QuantityId("gradient", name, step=step) for name in names),
        ]
        quantities += [QuantityId("parameter", name, step=step + 1) for name in names]
    return [*dict.fromkeys(quantities), *(QuantityId("gradient", name) for name in names)]


def build_guide_blocks(result: TrainingResult, style: Style) -> list[Block]:
    """Return the problem summary, followed by one example name for each kind of quantity."""
    quantity_by_kind = {quantity.kind: quantity for quantity in select_step_quantities(result, 0)}
    quantity_by_kind.pop("error", None)
    rows = [
        (f"{format_quantity_name(result, quantity)} =", format_quantity_label(result, quantity))
        for quantity in quantity_by_kind.values()
    ]
    formula = QuantityId("gradient", result.prepared.model.parameters[-1].name)
    rows.append(
        (
            f"{format_quantity_name(result, formula)} =",
            format_text("{}, as a formula", format_quantity_label(result, formula)),
        )
    )
    rows.append(("=", format_text("alone: the next line of your derivation")))
    instructions = format_text(
        "Name a quantity, then give your number or formula. After {} comes the step.",
        Span("@", "code"),
    )
    return [
        build_initial_summary(result, style),
        Paragraph(instructions),
        DefinitionList(tuple(rows)),
    ]
