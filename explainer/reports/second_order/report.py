"""The second-order sections in order, and their JSON."""

from typing import Any

from explainer.document import Block, Style
from explainer.numeric.stationary_search import compute_eigenvalues
from explainer.pipeline.second_order import SecondOrderAnalysis, compute_hessian_matrix
from explainer.reports.derivation.report import build_section
from explainer.reports.second_order.convexity import build_convexity_blocks
from explainer.reports.second_order.eigenvalues import (
    iter_eigenvalue_blocks,
    iter_stationary_point_blocks,
)
from explainer.reports.second_order.hessian import build_hessian_blocks
from explainer.reports.sections import SectionBuilder
from explainer.symbolic.str_printer import to_source


def get_second_order_builders(
    analysis: SecondOrderAnalysis, style: Style
) -> dict[str, SectionBuilder]:
    """Return the builder of each section, by the name that a lesson selects it with."""
    return {
        "derivatives": lambda: build_section(
            "The second derivatives", *build_hessian_blocks(analysis.hessian, style)
        ),
        "convexity": lambda: build_section(
            "Is the cost convex?", *build_convexity_blocks(analysis, style)
        ),
        "points": lambda: build_section(
            "The stationary points", *iter_stationary_point_blocks(analysis, style)
        ),
        "eigenvalues": lambda: build_section(
            "The eigenvalues and the learning rate", *iter_eigenvalue_blocks(analysis, style)
        ),
    }


def build_second_order_sections(analysis: SecondOrderAnalysis, style: Style) -> list[Block]:
    """Return the sections that `derive --order 2` adds."""
    return [*build() for build in get_second_order_builders(analysis, style).values()]


def serialize_stationary_points(analysis: SecondOrderAnalysis) -> list[dict[str, Any]] | None:
    """Return the stationary points for JSON, or None if they could not be solved for."""
    result = analysis.stationary_points
    if analysis.prepared is None or result is None or not (result.points or result.is_complete):
        return None
    return [
        {
            "parameters": analysis.prepared.model.layout.to_dict(point.parameters),
            "kind": point.kind,
            "cost": point.cost,
            "eigenvalues": point.eigenvalues.tolist(),
        }
        for point in result.points
    ]


def build_second_order_dict(analysis: SecondOrderAnalysis) -> dict[str, Any]:
    """Return the keys that `derive --order 2` adds to the JSON output."""
    data: dict[str, Any] = {
        "hessian": [[to_source(entry) for entry in row] for row in analysis.hessian.formulas],
        "convex": analysis.is_convex,
    }
    if example := analysis.counterexample:
        points = (example.point + sign * example.offset for sign in (-1, 0, 1))
        data["counterexample"] = {
            "points": [example.layout.to_dict(point) for point in points],
            "costs": example.costs,
            "row": {x.name: value for x, value in example.example_row.items()} or None,
        }
    if (stationary_points := serialize_stationary_points(analysis)) is not None:
        assert analysis.stationary_points is not None
        data["stationary_points"] = stationary_points
        data["stationary_points_complete"] = analysis.stationary_points.is_complete
    if prepared := analysis.prepared:
        matrix = compute_hessian_matrix(prepared, prepared.initial_parameters)
        data["eigenvalues"] = None if matrix is None else compute_eigenvalues(matrix)
    return data
