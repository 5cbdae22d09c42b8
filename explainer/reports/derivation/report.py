"""The report of `derive`: the model, its cost and its gradient. It needs no training run."""

from collections.abc import Sequence

from explainer.document import Block, Document, Heading, Paragraph, Style
from explainer.problem.schema import Problem
from explainer.reports.derivation.cost import build_cost_blocks
from explainer.reports.derivation.definitions import get_definition_builders
from explainer.reports.derivation.model import build_model_blocks
from explainer.reports.derivation.partial_derivatives import build_derivation_blocks
from explainer.reports.sections import SectionBuilder, build_sections
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.model.definition import Model
from explainer.text_format import format_truncated_list


def build_derivation_document(
    problem: Problem,
    model: Model,
    derivation: Derivation,
    style: Style,
    example_blocks: Sequence[Block] = (),
    build_second_order: SectionBuilder = tuple,
) -> Document:
    """Return the report of `derive`.

    `example_blocks` follow the cost, and the blocks of `build_second_order` the gradient.
    """
    notes = [Paragraph((note,), "note") for note in model.notes]
    builders = get_derivation_builders(model, derivation, style)
    builders["model"] = lambda: [*build_model_section(model), *notes]
    build_cost_section = builders["cost"]
    builders["cost"] = lambda: [*build_cost_section(), *example_blocks]
    build_first_order = builders["derivation"]
    builders["derivation"] = lambda: [*build_first_order(), *build_second_order()]
    blocks = build_sections(builders, style, get_definition_builders(model, derivation, style))
    return Document(get_report_title(problem, model), blocks)


def get_report_title(problem: Problem, model: Model) -> str:
    """Return the title of `problem`, or a default based on the targets of `model`."""
    if problem.title:
        return problem.title
    if not model.targets:
        return "Finding the lowest point of a function"
    return f"Learning to predict {format_truncated_list(list(model.targets.values()), 3)}"


def build_section(title: str, *blocks: Block) -> list[Block]:
    """Return `blocks` under the heading `title`, or an empty list if there are no blocks."""
    return [Heading((title,)), *blocks] if blocks else []


def build_model_section(model: Model) -> list[Block]:
    """Return the section that defines `model`."""
    return build_section(
        "The model" if model.targets else "The function", *build_model_blocks(model)
    )


def get_derivation_builders(
    model: Model, derivation: Derivation, style: Style
) -> dict[str, SectionBuilder]:
    """Return the builders of the sections `model`, `cost` and `derivation`."""
    return {
        "model": lambda: build_model_section(model),
        "cost": lambda: build_section("The cost", *build_cost_blocks(model, style)),
        "derivation": lambda: build_section(
            "The gradient", *build_derivation_blocks(model, derivation, style)
        ),
    }


def build_derivation_sections(model: Model, derivation: Derivation, style: Style) -> list[Block]:
    """Return the sections that derive the cost and its partial derivatives."""
    builders = get_derivation_builders(model, derivation, style)
    return [*builders["cost"](), *builders["derivation"]()]
