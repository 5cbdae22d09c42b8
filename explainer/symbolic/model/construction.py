"""Builds a Model from a problem and its columns."""

import unicodedata
from collections.abc import Sequence
from typing import Any

from sympy import Add, Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.problem.option_types import MODEL_PRESETS
from explainer.problem.schema import Problem
from explainer.problem.value_parsers import get_positional_values
from explainer.symbolic.arrays import get_shape, is_array_call
from explainer.symbolic.expressions import (
    ZERO,
    Variable,
    find_variables,
    rebuild_node,
    substitute_nodes,
)
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.model.array_detection import has_array_options
from explainer.symbolic.model.array_model import resolve_model_shapes
from explainer.symbolic.model.builder import ModelBuilder, choose_unused_name
from explainer.symbolic.model.columns import ColumnLike, ColumnResolver, PlaceholderColumn
from explainer.symbolic.model.cost_presets import (
    CLASSIFICATION_COSTS,
    build_preset_cost,
    find_cost_preset,
    get_default_cost,
)
from explainer.symbolic.model.custom_cost import (
    build_custom_cost,
    check_uses_model,
    choose_row_count_symbol,
)
from explainer.symbolic.model.custom_model import parse_custom_model
from explainer.symbolic.model.definition import Feature, Model
from explainer.symbolic.model.distributions import DISTRIBUTIONS, check_cost_agrees, check_support
from explainer.symbolic.model.means import extract_means
from explainer.symbolic.model.parameter_lookup import (
    convert_parameter_value,
    resolve_parameter_names,
)
from explainer.symbolic.model.penalties import build_penalties
from explainer.symbolic.model.presets import build_preset_model
from explainer.symbolic.model.probabilities import check_not_raw_scores, has_class_distribution
from explainer.symbolic.model.structure import contains_symbol, find_biases
from explainer.symbolic.model.symbol_table import get_display_name
from explainer.symbolic.model.target_transform import apply_transform, parse_left_side
from explainer.symbolic.parsing.parser import CONSTANTS, parse_formula
from explainer.symbolic.parsing.sum_limits import has_numeric_limit
from explainer.text_format import format_truncated_list

_SOFTMAX_FORMULA = "z = W x + b; y = softmax(z)"  # the preset, if no column is named


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _make_placeholder_columns(problem: Problem, is_preset: bool) -> list[ColumnLike] | None:
    """Return the columns that a problem without data names, or None for a custom model."""
    if problem.columns:
        return [PlaceholderColumn(name) for name in problem.columns]
    if not is_preset:
        return None
    formulas = [parse_formula(text) for text in problem.features or ["x"]]
    names = [
        variable.name
        for formula in formulas
        for variable in find_variables(formula)
        if variable not in CONSTANTS.values()
    ]
    return [PlaceholderColumn(name) for name in dict.fromkeys([*names, problem.target or "y"])]


def _find_preactivation(variable: Variable, formula: Expr) -> Expr | None:
    """Return the operand of the activation function that defines `variable`, if it needs a name."""
    is_unary_call = isinstance(formula, Call) and len(formula.operands) == 1
    if not (is_unary_call or is_array_call(formula, "softmax")):
        return None
    operand = formula.args[-1]
    # Log-loss simplifies to a derivative that is finite for any z only if z is a variable.
    needs_variable = isinstance(operand, Add) or (
        (is_call(formula, "sigmoid") or variable.shape) and operand.args
    )
    return operand if needs_variable and (variable.is_per_row or variable.shape) else None


def _extract_preactivations(builder: ModelBuilder) -> None:
    """Split each definition h = σ(wx + b) into z = wx + b and h = σ(z), since z recurs."""
    used_names, parameters = builder.collect_used_names(), set(builder.parameters)
    definitions = {}
    unit_count = sum(variable.role is not Role.INPUT for variable in builder.definitions)
    for variable, formula in builder.definitions.items():
        operand = _find_preactivation(variable, formula)
        if operand is not None and contains_symbol(operand, parameters):
            shape, suffix = get_shape(operand), get_display_name(variable).removesuffix("hat")
            is_only_unit = list(builder.predictions) == [variable] or unit_count == 1
            letters = "ZU" if len(shape) == 2 else "zu"
            names = list(letters) if is_only_unit else [f"{letters[0]}_{suffix}"]
            z_name = choose_unused_name(names, used_names)
            z = Variable(z_name, Role.INTERMEDIATE, is_per_row=variable.is_per_row).with_shape(
                shape
            )
            definitions[z], formula = operand, rebuild_node(formula, [formula.args[0], z])
        definitions[variable] = formula
    builder.definitions = definitions


def _check_definitions_used(builder: ModelBuilder, loss: Expr) -> None:
    used_variables = {*find_variables(loss), *builder.predictions}
    for variable, formula in reversed(builder.definitions.items()):
        if variable not in used_variables:
            raise InputError(
                f"{variable.name} is defined but never used, and it is not a column to predict. "
                "Use it in a later definition, or remove it."
            )
        used_variables.update(find_variables(formula))


def _partition_parameters(
    builder: ModelBuilder, problem: Problem
) -> tuple[list[Variable], dict[Variable, Any]]:
    """Return the parameters to learn, and the fixed parameters with their values."""
    values = problem.fixed or {}
    fixed_parameters = resolve_parameter_names(builder.parameters, values, "fixed")
    fixed = {
        parameter: convert_parameter_value(parameter, value, "fixed")
        for parameter, value in zip(fixed_parameters, values.values(), strict=True)
    }
    free_parameters = [variable for variable in builder.parameters if variable not in fixed]
    if problem.parameters is not None:
        listed_parameters = set(
            resolve_parameter_names(free_parameters, problem.parameters, "parameters")
        )
        unlisted_parameters = [
            variable for variable in free_parameters if variable not in listed_parameters
        ]
        if unlisted_parameters and problem.objective is None:
            raise InputError(
                f"{unlisted_parameters[0].name} is not a column, and parameters does not list it. "
                f"List it there, or give it a value: --fixed {unlisted_parameters[0].name}=1."
            )
        builder.inputs |= {
            variable: Feature(variable, label=variable.name) for variable in unlisted_parameters
        }
        free_parameters = [
            variable for variable in free_parameters if variable in listed_parameters
        ]
    if not free_parameters:
        raise InputError(
            "There is no parameter to learn. Use a name that is not a column or fixed, "
            "such as w in y = w*x, or name the inputs with --features."
        )
    return free_parameters, fixed


def _build_objective_model(text: str, problem: Problem) -> Model:
    data_keys = (
        "data",
        "table",
        "cost",
        "l2",
        "l1",
        "target",
        "features",
        "test",
        "batch",
        "predict",
    )
    conflicting_keys = [key for key in data_keys if getattr(problem, key) not in (None, 0, ())]
    if conflicting_keys or problem.model not in (None, "linear"):
        raise InputError(
            f"An objective is a plain function with no data, so it takes no "
            f"{[*conflicting_keys, 'model'][0]}. Remove one of the two."
        )
    builder = parse_custom_model(_normalize_text(text), problem, None, is_classification=False)
    _, loss = builder.definitions.popitem()
    _check_definitions_used(builder, loss)
    if builder.has_arrays or problem.shapes:
        loss = resolve_model_shapes(builder, problem, None, loss, None)
        _extract_preactivations(builder)
    free_parameters, fixed = _partition_parameters(builder, problem)
    return Model(tuple(free_parameters), builder.definitions, loss, builder.inputs, fixed=fixed)


def _select_preset(problem: Problem, columns: ColumnResolver | None) -> str | None:
    """Return the model preset, if any. The default is softmax for three or more categories."""
    if problem.model is not None:
        return name if (name := problem.model.strip().lower()) in MODEL_PRESETS else None
    if problem.likelihood:
        return DISTRIBUTIONS[problem.likelihood].model_preset
    if columns and (target := columns.find(problem.target or "y")):
        is_category = columns.has_class_labels(target)
        if is_category and target not in (problem.features or ()):
            return "softmax"
    return "linear"


def _build_preset_loss(
    cost_preset: str,
    builder: ModelBuilder,
    problem: Problem,
    columns: ColumnResolver | None,
    row_count_symbol: Variable,
) -> tuple[str, Expr]:
    """Return the preset that applies to the model's predictions, and its formula."""
    if not builder.has_arrays:
        builder.scalars = builder.list_variables()
    if builder.has_arrays or problem.shapes or has_array_options(problem):
        resolve_model_shapes(builder, problem, columns, ZERO, row_count_symbol)
    is_softmax = is_array_call(builder.definitions[builder.predictions[0]], "softmax")
    if problem.cost is None and problem.likelihood is None and is_softmax:
        cost_preset = "cross-entropy"
    if cost_preset == "cross-entropy" and not has_class_distribution(builder):
        cost_preset = "log-loss"
    if cost_preset == "hinge" and builder.predictions[0].row_shape:
        raise InputError(
            "The cost hinge needs one score for each row, but the model gives one for each class. "
            "Choose a two-valued --target with --model linear, or use --cost cross-entropy."
        )
    if cost_preset == "cross-entropy" and builder.classes:
        check_not_raw_scores(builder)
    output_pairs = zip(builder.predictions, builder.targets, strict=True)
    return cost_preset, build_preset_cost(cost_preset, output_pairs, row_count_symbol)


def _select_cost(problem: Problem, preset: str | None) -> str:
    """Return the text of the cost: the given one, or that of the likelihood or of `preset`."""
    check_cost_agrees(problem)
    if problem.likelihood:
        return DISTRIBUTIONS[problem.likelihood].cost_preset
    return _normalize_text(problem.cost or get_default_cost(preset)).strip()


def _resolve_likelihood(
    likelihood: str, cost_preset: str | None, builder: ModelBuilder, columns: ColumnResolver | None
) -> str:
    """Return the distribution that applies to the model. Raise InputError if there is none."""
    is_vector = bool(builder.predictions[0].row_shape)
    if likelihood == "categorical" and cost_preset == "log-loss":
        likelihood = "bernoulli"
        builder.notes.append("Each probability here has two outcomes, so its draw is Bernoulli.")
    elif likelihood != "categorical" and is_vector and builder.classes:
        raise InputError(
            f"The likelihood {likelihood} needs one prediction for each row, but the model gives "
            "one for each class. Use --likelihood categorical, or another --model."
        )
    if columns and columns.row_count:
        check_support(likelihood, [columns.by_name[name] for name in builder.targets.values()])
    return likelihood


def build_model(problem: Problem, columns: Sequence[ColumnLike] | None) -> Model:
    """Return the model of `problem`. `columns` is None if there is no data, as in `derive`."""
    if problem.objective is not None:
        return _build_objective_model(problem.objective, problem)
    preset = _select_preset(problem, None)
    needs_columns = preset is not None and (preset != "softmax" or bool(problem.features))
    columns = _make_placeholder_columns(problem, needs_columns) if columns is None else columns
    resolver = None if columns is None else ColumnResolver(columns)
    preset = _select_preset(problem, resolver)
    cost = _select_cost(problem, preset)
    cost_preset = find_cost_preset(cost)
    is_classification = (
        preset == "logistic"
        or cost_preset in CLASSIFICATION_COSTS
        or "softmax" in (preset or problem.model or "")
    )
    if problem.likelihood and resolver:  # before the model refuses the classes without a row
        target = resolver.find(problem.target or "y")
        if target and resolver.is_multiclass(target):
            check_support(problem.likelihood, [resolver.by_name[target]])
    left_side = None
    if preset and resolver:
        builder = build_preset_model(preset, problem, resolver, is_classification)
    else:
        text = _SOFTMAX_FORMULA if preset else _normalize_text(problem.model or "")
        if left_side := parse_left_side(text, resolver):
            text = left_side.model_text
        builder = parse_custom_model(text, problem, resolver, is_classification)

    row_count_symbol = choose_row_count_symbol(builder, cost, resolver)
    if resolver and resolver.row_count and not problem.test and not problem.batch:
        builder.row_count = resolver.row_count
    model_parameter_count = len(builder.parameters)
    if cost_preset:
        cost_preset, loss = _build_preset_loss(
            cost_preset, builder, problem, resolver, row_count_symbol
        )
    else:
        loss = build_custom_cost(cost, builder, resolver, row_count_symbol, problem)
    likelihood = problem.likelihood and _resolve_likelihood(
        problem.likelihood, cost_preset, builder, resolver
    )
    transform = left_side and apply_transform(left_side, builder, resolver, cost_preset)
    if transform:
        outputs = (*builder.predictions, *builder.targets)
        loss = substitute_nodes(loss, dict(zip(outputs, transform, strict=True)))
    _check_definitions_used(builder, loss)
    if resolver:
        check_uses_model(builder, loss, builder.parameters[:model_parameter_count])
    _extract_preactivations(builder)
    free_parameters, fixed = _partition_parameters(builder, problem)
    loss, means = extract_means(loss, builder, free_parameters, row_count_symbol)
    builder.notes += [
        f"{parameter.name} appears only in the cost, and is learned as a parameter. "
        f"To hold it at a value, use --fixed {parameter.name}=1."
        for parameter in builder.parameters[model_parameter_count:]
        if parameter not in fixed
    ]

    initial_values = isinstance(problem.start, dict) and get_positional_values(problem.start)
    if initial_values and not any(parameter.shape for parameter in free_parameters):
        assignments = [
            f"{get_display_name(parameter)} = {value:g}"
            for parameter, value in zip(free_parameters, initial_values, strict=False)
        ]
        builder.notes.append(f"The start is read as {format_truncated_list(assignments)}.")

    biases = find_biases(builder.definitions, free_parameters)
    penalties, total_count_symbol = {}, row_count_symbol
    weights = [parameter for parameter in free_parameters if parameter not in biases]
    if (problem.l2 or problem.l1) and weights:
        used_names = builder.collect_used_names() | {row_count_symbol.name}
        total_count_symbol = (
            Variable(choose_unused_name("MN", used_names)) if problem.batch else row_count_symbol
        )
        penalties = build_penalties(problem, weights, total_count_symbol, used_names)
        fixed |= {penalty.strength: value for penalty, value in penalties.items()}
    return Model(
        parameters=tuple(free_parameters),
        definitions=builder.definitions,
        loss=loss,
        inputs=builder.inputs,
        targets=builder.targets,
        predictions=tuple(builder.predictions),
        row_count_symbol=row_count_symbol,
        row_count=builder.row_count,
        has_numeric_limit=has_numeric_limit(cost, builder.row_count),
        penalties=tuple(penalties),
        total_count_symbol=total_count_symbol,
        fixed=fixed,
        means=means,
        classes=builder.classes,
        intercept=biases[-1] if biases else None,
        preset=preset,
        cost_preset=cost_preset,
        likelihood=likelihood,
        target_transform=transform,
        notes=tuple(builder.notes),
    )
