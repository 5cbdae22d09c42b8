"""The JSON output of a derivation."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import (
    Text,
)
from explainer.printing.inline import format_inline
from explainer.printing.latex import to_latex
from explainer.reports.derivation.cost import build_cost_lines
from explainer.reports.derivation.parameter_groups import iter_group_lines
from explainer.reports.derivation.rule_explanations import explain_step
from explainer.reports.derivation.shapes import (
    format_line_shape,
    serialize_shapes,
)
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.differentiation.steps import (
    DerivationStep,
    flatten_highlights,
)
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.shapes import format_shape
from explainer.symbolic.str_printer import to_source


def _serialize_line(formula: Expr, explanation: Text) -> dict[str, str]:
    formula = flatten_highlights(formula)
    return {
        "why": format_inline(explanation),
        "formula": to_source(formula),
        "latex": to_latex(formula),
    }


def build_derivation_dict(model: Model, derivation: Derivation) -> dict[str, Any]:
    """Return the JSON output of `derive`."""
    derived_features = {
        x: feature.formula
        for x, feature in model.inputs.items()
        if to_source(feature.formula) != to_source(x)
    }
    indicators = {x for x, feature in model.inputs.items() if feature.level is not None}
    definitions = derived_features | model.means | model.definitions
    definitions |= derivation.intermediates | derivation.row_costs | derivation.definitions

    def serialize_steps(steps: Iterable[DerivationStep]) -> list[dict[str, str]]:
        lines = []
        for step in steps:
            lines.append({"rule": step.rule, **_serialize_line(step.after, explain_step(step))})
            if model.has_arrays:
                lines[-1]["shape"] = format_line_shape(step.after, model) or format_shape(())
        return lines

    grouped_lines = dict(*iter_group_lines(group, serialize_steps) for group in derivation.groups)
    return {
        "parameters": [variable.name for variable in model.parameters],
        **({"shapes": serialize_shapes(model)} if model.has_arrays else {}),
        **({"classes": list(model.classes)} if model.classes else {}),
        "cost_derivation": [
            _serialize_line(line.sides[-1], line.reason) for line in build_cost_lines(model)
        ],
        "derivation": {
            variable.name: grouped_lines.get(variable)
            or serialize_steps(derivation.get_partial(variable).steps)
            for variable in model.parameters
        },
        "definitions": {
            variable.name: to_source(formula)
            for variable, formula in definitions.items()
            if variable not in indicators and variable != COST
        }
        | {
            variable.name: repr(np.asarray(value).tolist())
            for variable, value in model.fixed.items()
            if variable not in model.means
        },
        "backward": [
            {"slope": to_source(partial.derivative), "lines": serialize_steps(partial.steps)}
            for partial in derivation.backward_partials
        ],
    }
