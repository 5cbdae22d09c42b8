"""Short definitions of the symbols of an omitted section, for the sections that use them."""

from explainer.document import Block, EquationLine, Equations, Style
from explainer.reports.derivation.model import build_model_blocks, elide_long_sums
from explainer.reports.sections import SectionBuilder
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.model.definition import COST, Model

_COST_DEPENDENTS = ("derivation", "graph", "updates", "figures", "result")
MODEL_DEPENDENTS = ("conventions", "cost", "predictions", *_COST_DEPENDENTS)


def get_definition_builders(
    model: Model, derivation: Derivation, style: Style
) -> dict[str, SectionBuilder]:
    """Return the `substitutes` of `build_sections` that the selected sections depend on."""
    builders: dict[str, SectionBuilder] = {}
    if style.includes_section(*MODEL_DEPENDENTS):
        builders["model"] = lambda: build_model_blocks(model)
    if model.targets and style.includes_section(*_COST_DEPENDENTS):
        cost_line = EquationLine(COST, (elide_long_sums(model.cost),), ("The cost.",))
        builders["cost"] = lambda: [Equations((cost_line,))]
    if style.includes_section("graph", "updates"):
        builders["derivation"] = lambda: _build_row_cost_blocks(derivation)
    return builders


def _build_row_cost_blocks(derivation: Derivation) -> list[Block]:
    lines = tuple(
        EquationLine(variable, (elide_long_sums(formula),), ("What one row adds to the cost.",))
        for variable, formula in derivation.row_costs.items()
        if variable != COST
    )
    return [Equations(lines)] if lines else []
