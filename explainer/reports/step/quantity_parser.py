"""Parses quantity names, such as cost@0, theta1@1, gradient.theta1@0 and prediction.2@0.

| Syntax | Quantity |
|---|---|
| `cost@k`, `theta1@k`, `gradient.theta1@k` | at step k, which may be `last` |
| `prediction.2@k`, `error.2@k` | in row 2; with several targets, `prediction.price.2@k` |
| `z.2@k`, `size.2` | a definition, a δ or an input after scaling |
| `gradient.z.2@k` | the derivative of row 2's loss by a definition, an input or a parameter |
| `v1.2@k`, `gradient.v1.2@k` | an unnamed node of the computation graph, and its gradient |
| `node.z.2@k`, `gradient.node.z.2@k` | any node; `node.folded.z.2@k` in the folded graph |
| `sum.cost@k`, `term.theta1.2@k` | the sum in the cost or a derivative, and one row's term |
| `v.theta1@k`, `rate@k` | the optimizer state at step k, and the rate of the next update |
| `unscaled.size.2`, `shift.size`, `spread.size` | an input before scaling, its center and scale |
| `W1@k`, `W1[2,1]@k`, `h[2].3@k` | a whole array, and one entry; indices count from 1 |
| `hessian@k`, `hessian[1,2]@k` | the Hessian, and one entry, in the order of the parameters |
| `direction.theta1@k`, `shrinkage.theta1@k` | Newton's H⁻¹g; λ/m in the soft threshold |
| `part.p1@k` | an unnamed subexpression of an array formula, such as Xw − y |
| `likelihood@k`, `log-likelihood.2@k` | of all the training rows, or of row 2 |
| `nudge.theta1@k` | the finite-difference estimate of a partial derivative |
"""

import re
from collections.abc import Iterable
from typing import cast, get_args

from explainer.dataset.features import list_input_columns
from explainer.errors import InputError
from explainer.names import NameIndex, format_suggestion, normalize_name
from explainer.quantities import data_definitions
from explainer.quantities.array_structure import Index, has_row_axis
from explainer.quantities.cache import memoize_weakly
from explainer.quantities.graph_nodes import FOLDED_SLOT, get_node_shape
from explainer.quantities.graph_values import build_graph
from explainer.quantities.overrides import build_slots
from explainer.quantities.registry import (
    LIKELIHOOD_KINDS,
    NODE_KINDS,
    ROW_KINDS,
    UPDATED_KINDS,
    QuantityId,
    QuantityKind,
    get_quantity_registry,
    split_entry_name,
)
from explainer.reports.step.finite_difference import FINITE_DIFFERENCE_KINDS
from explainer.symbolic.arrays import get_shape
from explainer.symbolic.model.symbol_table import SymbolTable, build_symbol_table, get_display_name
from explainer.symbolic.shapes import ROW_AXIS, UNIT_AXIS, Shape, format_shape
from explainer.text_format import format_list
from explainer.training.optimizers import THETA, create_optimizer
lazy from explainer.prepared_problem import PreparedProblem

_ALIASES: dict[str, QuantityKind] = {
    "j": "cost",
    "f": "cost",
    "slope": "gradient",
    "d": "direction",
    "residual": "error",
    "log likelihood": "log-likelihood",
    "rate": "learning-rate",
    "alpha": "learning-rate",
    "α": "learning-rate",
}
_UNNAMED_KINDS = (
    "cost",
    "hessian",
    "learning-rate",
    "update",
    "rows",
    "batch-rows",
    *LIKELIHOOD_KINDS,
)
PER_ROW_KINDS = ("prediction", "error", "term", "data", "unscaled", "cell")
STEP_INDEPENDENT_KINDS = (*data_definitions.DATA_KINDS, "constant", "rows")


def is_formula(quantity: QuantityId) -> bool:
    """Return whether a step-dependent `quantity` names no step, and so denotes its formula."""
    return quantity.step is None and quantity.kind not in STEP_INDEPENDENT_KINDS


def parse_quantity(
    prepared: PreparedProblem, text: str, last_step: int | None = None
) -> QuantityId:
    """Return the quantity that `text` names, or raise InputError.

    `last_step` is the value of `@last`. Without `@` the step is None, which denotes the formula.
    """
    body, step = _split_step(text.strip(), last_step)
    stem, dot, digits = body.rpartition(".")
    row = int(digits) if dot and re.fullmatch(r"\s*[0-9]{1,12}", digits) else None
    name = stem.strip() if row is not None else body
    name, index = split_entry_name(name) if _may_be_entry(prepared, name) else (name, ())
    quantity = _parse_kind_and_name(prepared, name.strip())._replace(row=row, step=step)
    if quantity.kind == "gradient" and row is not None and _has_row_loss(prepared):
        quantity = quantity._replace(kind="adjoint")
    quantity = _apply_index(prepared, quantity, index, text.strip())
    if quantity.kind in STEP_INDEPENDENT_KINDS:
        quantity = quantity._replace(step=None)
    if (
        len(prepared.table or ()) == 1
        and not is_formula(quantity)
        and needs_row(prepared, quantity)
    ):
        quantity = quantity._replace(row=1 if quantity.row is None else quantity.row)
    _validate_row(prepared, quantity, text.strip())
    return quantity


def _has_row_loss(prepared: PreparedProblem) -> bool:
    adjoints = get_quantity_registry(prepared).adjoints
    return adjoints.is_defined and adjoints.root.is_per_row


def _find_adjoint(prepared: PreparedProblem, name: str) -> QuantityId | None:
    """Return the derivative of the loss by the definition or input `name`, or None."""
    model, registry = prepared.model, get_quantity_registry(prepared)
    if SymbolTable(model.parameters).find(name):
        return None
    variable = build_symbol_table(model).find(name)
    # A model is written y = ..., so the derivative by y is that by the prediction.
    if variable in model.targets:
        variable = model.predictions[list(model.targets).index(variable)]
    if variable is None or variable.name not in registry.adjoints.variables:
        return None
    if not registry.adjoints.is_defined:
        raise InputError(
            f"This cost combines several sums, so a row has no loss to differentiate by {name}. "
            f"Ask for gradient.{model.parameters[-1].name} instead."
        )
    return QuantityId("adjoint", variable.name)


def _find_node(prepared: PreparedProblem, kind: QuantityKind, text: str) -> QuantityId:
    """Return the quantity of `kind` for the node `text`, which may start with `folded.`."""
    name = text.removeprefix(f"{FOLDED_SLOT}.")
    graph = build_graph(prepared, is_folded := name != text)
    name = _find_name(name.strip("`"), graph.indices_by_name, "nodes")
    return QuantityId(kind, name, slot=FOLDED_SLOT * is_folded)


def _find_unnamed_node(prepared: PreparedProblem, text: str) -> str | None:
    """Return the name of the graph's node `text`, such as v1, unless the model has that name."""
    name = normalize_name(text).replace("_", "")
    if not re.fullmatch("[vut][0-9]+", name) or build_symbol_table(prepared.model).find(name):
        return None
    try:
        return name if name in build_graph(prepared).indices_by_name else None
    except InputError:
        return None


def _may_be_entry(prepared: PreparedProblem, name: str) -> bool:
    """Return whether brackets at the end of `name` are an index, and not part of a column name."""
    columns = (*list_input_columns(prepared.model.inputs), *prepared.model.targets.values())
    is_hessian = name.lower().startswith("hessian")
    return (prepared.model.has_arrays or is_hessian) and not any(
        column.endswith("]") and name.endswith(column) for column in columns
    )


def _get_array_shape(prepared: PreparedProblem, quantity: QuantityId) -> Shape:
    """Return the shape in the formulas of the array that `quantity` is or belongs to."""
    registry = get_quantity_registry(prepared)
    kind, name, *_ = array = registry.split_entry(quantity)[0]
    if kind == "hessian":
        return (prepared.model.layout.size,) * 2
    if not prepared.model.has_arrays:
        return ()
    if kind in NODE_KINDS:
        return get_node_shape(prepared, array)
    if kind == "adjoint":
        return registry.adjoints.variables[name].shape
    if kind in (*ROW_KINDS, "part"):
        return get_shape(registry.get_row_expr(array))
    if kind == "sum":
        return get_shape(registry.sums[name].total)
    if kind == "constant":
        return next((fixed.shape for fixed in prepared.model.fixed if fixed.name == name), ())
    is_parameter = kind in ("gradient", "direction", *UPDATED_KINDS, *FINITE_DIFFERENCE_KINDS)
    return registry.parameters[name].shape if is_parameter else ()


def _apply_index(
    prepared: PreparedProblem, array: QuantityId, index: Index, text: str
) -> QuantityId:
    """Return the entry of `array` at `index`. An index on the axis of the rows becomes its row."""
    shape = _get_array_shape(prepared, array)
    shape = tuple(1 if size == UNIT_AXIS else size for size in shape)
    if shape[:1] == (ROW_AXIS,):
        if array.row is None and len(index) == len(shape):
            array, index = array._replace(row=index[0] + 1), index[1:]
        shape = shape[1:]
    example = array.with_index((0,) * len(shape))
    if not index:
        if shape and array.kind in FINITE_DIFFERENCE_KINDS:
            raise InputError(f"A nudge moves one entry at a time. Name one, as in {example}.")
        return array
    if not shape:
        raise InputError(f"{text} names an entry, but {array} is one number.")
    if len(index) != len(shape) or not all(
        isinstance(size, int) and 0 <= coordinate < size
        for coordinate, size in zip(index, shape, strict=True)
    ):
        raise InputError(
            f"{text} names no entry: the shape is {format_shape(shape)}, and indices count from 1, "
            f"as in {example}."
        )
    return array.with_index(index)


def _differs_by_row(prepared: PreparedProblem, quantity: QuantityId) -> bool:
    if quantity.kind in NODE_KINDS:
        return prepared.train is not None
    if quantity.kind == "adjoint":
        return get_quantity_registry(prepared).get_owner(quantity).has_row_axis
    if quantity.kind in ("value", "part"):
        return has_row_axis(get_quantity_registry(prepared).get_row_expr(quantity))
    return quantity.kind in PER_ROW_KINDS


def needs_row(prepared: PreparedProblem, quantity: QuantityId) -> bool:
    """Return whether `quantity` has a value only in a given row. A whole X or H needs none."""
    is_entry = bool(get_quantity_registry(prepared).split_entry(quantity)[1])
    spans_rows = _get_array_shape(prepared, quantity)[:1] == (ROW_AXIS,)
    return _differs_by_row(prepared, quantity) and (is_entry or not spans_rows)


def _split_step(text: str, last_step: int | None) -> tuple[str, int | None]:
    body, separator, step = (token.strip() for token in text.rpartition("@"))
    is_in_column_name = re.search(r"\.[0-9]+$", step) and not step[0].isdigit()
    if not separator or is_in_column_name:
        return text, None
    if step.lower() == "last" and last_step is not None:
        return body, last_step
    if not re.fullmatch("[0-9]{1,12}", step):
        raise InputError(f"In {text}, @ must be followed by a step: 0 for the start, 1, 2 or last.")
    return body, int(step)


@memoize_weakly
def _parse_kind_and_name(prepared: PreparedProblem, text: str) -> QuantityId:
    """Return a quantity without row or step. Model variables shadow every kind except cost."""
    registry = get_quantity_registry(prepared)
    prefix, _, suffix = (token.strip() for token in text.partition("."))
    kind = (
        prefix.lower() if prefix.lower() in get_args(QuantityKind) else _ALIASES.get(prefix.lower())
    )
    variable = build_symbol_table(prepared.model, prepared.derivation.definitions).find(
        text.strip("`")
    )
    if (
        variable
        and variable in registry.keys_by_expr
        and text != "cost"
        and (suffix or variable.name == text or not kind)
    ):
        return QuantityId(*registry.keys_by_expr[variable])
    if kind in ("node", "node-gradient"):
        return _find_node(prepared, cast(QuantityKind, kind), suffix)
    if kind in ("gradient", "adjoint"):
        if suffix.startswith("node."):
            return _find_node(prepared, "node-gradient", suffix.removeprefix("node."))
        if node_name := _find_unnamed_node(prepared, suffix):
            return QuantityId("node-gradient", node_name)
        if adjoint := _find_adjoint(prepared, suffix.strip("`")):
            return adjoint
        kind = "gradient"
    slots = [slot for slot in build_slots(create_optimizer(prepared.problem)) if slot != THETA.name]
    # Where v is a parameter or an optimizer's state, v1 is its value at step 1.
    node_name = None if kind else _find_unnamed_node(prepared, text)
    if node_name and node_name[0] not in (*slots, *registry.parameters):
        return QuantityId("node", node_name)
    if kind == "state" or (kind is None and suffix and NameIndex(slots).find(prefix)):
        slot, _, parameter = suffix.partition(".") if kind else (prefix, "", suffix)
        slot = _find_name(slot, slots, "optimizer's values")
        return QuantityId("state", _resolve_name(prepared, "parameter", parameter), slot=slot)
    if kind is None or (suffix and kind in _UNNAMED_KINDS):
        suggestion = NameIndex([*registry.parameters, *get_args(QuantityKind)]).find_close_match(
            prefix, 0.7
        )
        raise InputError(
            _describe_unknown_quantity(
                prepared, text, None if suggestion == prefix else suggestion, prefix
            )
        )
    return QuantityId(cast(QuantityKind, kind), _resolve_name(prepared, kind, suffix.strip("`")))


def _describe_unknown_quantity(
    prepared: PreparedProblem, text: str, suggestion: str | None, prefix: str
) -> str:
    parameter = prepared.model.parameters[-1]
    name = get_display_name(parameter) if prepared.problem.notation == "wb" else parameter.name
    row_examples = ["prediction.2@0 (row 2)"] if prepared.model.targets else []
    examples = format_list(
        ["cost@0", *row_examples, f"{name}@1", f"gradient.{name}@0"], conjunction="or"
    )
    notation_advice = build_symbol_table(prepared.model).format_notation_advice(prefix)
    advice = f"{format_suggestion(suggestion)} Name one such as {examples}.{notation_advice}"
    return f"There is no quantity {text}. {advice.lstrip()}"


def _resolve_name(prepared: PreparedProblem, kind: str, requested: str) -> str:
    """Return the canonical name that `requested` matches among the quantities of `kind`."""
    registry, model = get_quantity_registry(prepared), prepared.model
    if not model.targets and kind in ("rows", "batch-rows"):
        raise InputError("An objective has no rows to count. Ask for cost@0 instead.")
    if kind in LIKELIHOOD_KINDS and not model.likelihood:
        raise InputError(f"The {kind} needs a distribution. Name one, as in --likelihood normal.")
    if kind in _UNNAMED_KINDS:
        return ""
    if kind == "direction" and not create_optimizer(prepared.problem).uses_hessian:
        raise InputError("Only Newton's method solves for a direction. Add --optimizer newton.")
    if kind == "shrinkage" and not create_optimizer(prepared.problem).is_proximal:
        raise InputError("Only the soft threshold has a shrinkage. It needs --l1, with gd.")
    if not model.targets and kind in (*PER_ROW_KINDS, "sum"):
        raise InputError(f"An objective has no rows, so it has no {kind}. Ask for cost@0 instead.")
    if kind in ("prediction", "error") and len(model.targets) == 1:
        if requested:
            _find_name(requested, model.targets.values(), "targets")
        return ""
    if kind == "constant":
        run_names = [
            "rate",
            "decay",
            *(variable.name for variable in create_optimizer(prepared.problem).constants),
        ]
        fixed_names = [variable.name for variable in model.fixed]
        return _find_name(
            requested,
            [*fixed_names, *(f"run:{key}" if key in fixed_names else key for key in run_names)],
            "constants",
        )
    choices: dict[tuple[str, ...], tuple[Iterable[str], str]] = {
        ("prediction", "error"): (registry.predictions, "targets"),
        ("sum", "term"): (registry.sums, "sums"),
        ("part",): (registry.parts, "parts"),
        ("value",): (registry.defined_variables, "definitions"),
        ("data", "unscaled"): (registry.data_variables, "inputs and targets"),
        ("cell",): (list_input_columns(model.inputs), "columns in use"),
        ("shift", "spread"): (prepared.scaling.scalers, "scaled inputs"),
    }
    names, category = next(
        (choice for kinds, choice in choices.items() if kind in kinds),
        (registry.parameters, "parameters"),
    )
    parameter = SymbolTable(model.parameters).find(requested) if requested not in names else None
    return _find_name(parameter.name if parameter else requested, names, category)


def _find_name(requested: str, names: Iterable[str], category: str) -> str:
    index = NameIndex(names)
    if (name := index.find(requested)) is not None:
        return name
    if not index.names:
        raise InputError(f"This problem has no {category}, so there is none called {requested}.")
    message = (
        f"{requested} is not one of the {category}."
        if requested
        else f"Name one of the {category}."
    )
    raise InputError(f"{message} {index.format_advice(requested, category)}")


def _validate_row(prepared: PreparedProblem, quantity: QuantityId, text: str) -> None:
    kind, row = quantity.kind, quantity.row
    if row is None:
        is_value = quantity.step is not None or kind in STEP_INDEPENDENT_KINDS
        if is_value and needs_row(prepared, quantity):
            example = quantity._replace(
                row=int(prepared.train.row_numbers[0]) if prepared.train else 1
            )
            raise InputError(f"{text} differs from row to row. Name the row, as in {example}.")
        return
    if not _differs_by_row(prepared, quantity) and kind not in ("sum", *LIKELIHOOD_KINDS):
        raise InputError(f"{text} names a row, but this is one number for all the rows.")
    datasets = [prepared.train] if kind == "sum" else [prepared.train, prepared.test]
    if all(dataset is None or dataset.find_row_index(row) is None for dataset in datasets):
        row_count = len(prepared.table or ())
        if 0 < row <= row_count:
            raise InputError(f"{text} names row {row}, but it is left out.")
        raise InputError(
            f"{text} names row {row}, but the rows are numbered from 1 to {row_count:,}."
        )
