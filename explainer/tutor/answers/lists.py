"""Expansion of a list into one answer for each parameter or for each row."""

import re
from contextlib import suppress

from explainer.errors import InputError
from explainer.names import normalize_name
from explainer.quantities.overrides import build_slots
from explainer.quantities.registry import QuantityId
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import needs_row
from explainer.symbolic.model.symbol_table import get_display_name
from explainer.tutor.answers.answer import RELATION_SIGN, get_formula_shape, parse_entry
from explainer.tutor.answers.array_literal import split_list
from explainer.tutor.answers.name_resolution import (
    resolve_quantity_name,
    split_gradient_name,
    split_step_suffix,
)
from explainer.tutor.answers.notation import convert_latex_derivatives
from explainer.tutor.answers.rounded_number import parse_rounded_numbers
lazy from explainer.pipeline.solve import TrainingResult

_ALL_PARAMETERS = re.compile("theta|parameters|params")
_WHOLE_GRADIENT = re.compile(r"gradients?|grads?|slopes|∇ ?[A-Z]?(?:\(.*\))?")


def _find_parameter_group(result: TrainingResult, body: str) -> tuple[str, list[str]]:
    """Return a prefix such as "gradient.", and the parameters in `body`, such as θ or dw."""
    model = result.prepared.model
    variable_name = split_gradient_name(body, model)
    prefix, name = "gradient." * (variable_name is not None), variable_name or body
    if _WHOLE_GRADIENT.fullmatch(convert_latex_derivatives(body, model).strip()):
        prefix, name = "gradient.", "theta"
    name = normalize_name(re.sub(r"^new\s+|[_ ]new$", "", name).replace("\\", ""))
    if (
        not prefix
        and re.fullmatch("[vs](?:hat)?", name)
        and name in build_slots(result.run.config.optimizer)
    ):
        prefix, name = f"{name}.", "theta"
    if _ALL_PARAMETERS.fullmatch(name):
        return prefix, [entry.name for entry in model.layout.entries]
    return prefix, [
        parameter.name
        for parameter in model.parameters
        if re.fullmatch(rf"{re.escape(name)}_?[0-9]+", get_display_name(parameter))
    ]


def _split_names(body: str, item_count: int) -> list[str]:
    """Return the `item_count` names of a left side such as (w, b), or []."""
    names = re.split(r", ?", match[1] if (match := re.fullmatch(r"[(\[](.*)[)\]]", body)) else body)
    return names if len(names) == item_count and "(" not in names[0] else []


def _count_matches(result: TrainingResult, names: list[str], step: str, items: list[str]) -> int:
    """Return how many of `items` are the values of `names`, at `step` or the likeliest step."""
    counts = [0]
    for suffix in [step] if step else ["@0", "@1", "@2", "@last"]:
        with suppress(InputError):  # the run has no such step
            quantities = [resolve_quantity_name(result, name + suffix) for name in names]
            counts.append(
                sum(
                    number.matches(get_quantity_value(result, quantity))
                    for quantity, item in zip(quantities, items, strict=False)
                    for number in parse_rounded_numbers(item)[:1]
                )
            )
    return max(counts)


def expand_matrix_form(result: TrainingResult, left: str, text: str) -> list[tuple[str, str]]:
    """Return a (name, text) pair per parameter, for a formula in X and θ under a scalar preset."""
    model = result.prepared.model
    if model.has_arrays or not model.preset or not re.search(r"(?<![A-Za-z_])X(?![0-9_])", text):
        return []
    body, step = split_step_suffix(left)
    prefix, names = _find_parameter_group(result, body)
    return [(prefix + name + step, text) for name in names if len(names) == len(model.parameters)]


def expand_list(
    result: TrainingResult, left: str, text: str, max_count: int
) -> list[tuple[str, str]]:
    """Return a (name, text) pair per item of a list: one for each row or for each parameter.

    Examples are `yhat = 45, 50, 60` and `gradient = (1, 2)`. Other text gives a single pair.
    """
    body, step = split_step_suffix(left)
    sides = [split_list(side) for side in RELATION_SIGN.split(text)]
    if not left or not all(side[1:] for side in sides):
        return [(left, text)]
    prepared, item_count = result.prepared, len(sides[-1])
    try:
        quantity: QuantityId | None = resolve_quantity_name(result, body)
    except InputError:
        quantity = None
    if quantity and get_formula_shape(result, quantity):
        # One array for each row is a list too, and any other list is the array itself.
        is_nested = all(split_list(item)[1:] for item in sides[-1])
        if not (quantity.row is None and needs_row(prepared, quantity) and is_nested):
            is_bare = not re.search(r"[][(){}=]", text) and all(
                parse_entry(result, item) for item in sides[0]
            )
            return [(left, f"[{', '.join(sides[0])}]" if is_bare else text)]
    elif not all(parse_entry(result, item) for side in sides for item in side):
        return [(left, text)]
    if quantity is None:
        prefix, names = _find_parameter_group(result, body)
        names = [prefix + name for name in names]
        if prepared.problem.notation == "wb" and len(names) == len(prepared.model.parameters):
            orders = (names, [*names[1:], names[0]])  # such courses also list the bias last
            names = max(orders, key=lambda order: _count_matches(result, order, step, sides[-1]))
        if not names and not (names := _split_names(body, item_count)):
            return [(left, text)]
    elif quantity.row is None and needs_row(prepared, quantity) and prepared.train:
        rows = prepared.train.row_numbers[: max_count + 1].tolist()
        names = [str(quantity._replace(row=row)) for row in rows]
    else:
        names = []
    if len(names) < 2 and parse_entry(result, RELATION_SIGN.split(text)[-1]):  # 7,67 or -7 2/3
        return [(left, text)]
    if any(len(side) != len(names) for side in sides):
        raise InputError(
            f"The list for {left} has {item_count} numbers, which is not one for each row or "
            "parameter. Put each on a line of its own, with its name."
        )
    items = map(" = ".join, zip(*sides, strict=True))
    return [(name + step, item) for name, item in zip(names, items, strict=True)]
