"""Parsing of a user-defined model or objective, and inference of its inputs and targets."""

import re
from collections.abc import Iterable

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import NameIndex, normalize_name
from explainer.problem.option_types import MODEL_PRESETS
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import (
    ONE,
    RowSum,
    SymbolStyle,
    Variable,
    find_variables,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.array_detection import has_feature_product
from explainer.symbolic.model.builder import ModelBuilder, choose_target, make_output_variables
from explainer.symbolic.model.columns import (
    ColumnResolver,
    NeedsArraysError,
    find_input_columns,
    make_column_variable,
)
from explainer.symbolic.model.definition import Feature
from explainer.symbolic.model.name_resolution import RESULT_NAME, NameResolver
from explainer.symbolic.model.presets import define_feature_array
from explainer.symbolic.model.probabilities import rewrite_typed_softmax
from explainer.symbolic.model.validation import (
    build_redundancy_notes,
    check_no_joined_factors,
    check_no_mistyped_columns,
)

_DIFFERENCE = re.compile(r"[(|]\s*(\w+)\s*[-−]\s*(\w+)\s*[)|]")


def _bind_numbered_features(
    variables: Iterable[Variable], features: list[Feature]
) -> Iterable[tuple[Variable, Feature]]:
    """Yield each variable x, x1, x2, ... that names no column, with its feature."""
    labels = ", ".join(feature.label for feature in features[:12])
    for variable in variables:
        feature_number = int(variable.name[1:] or 1)
        if feature_number > len(features) or (variable.name == "x" and len(features) > 1):
            raise NeedsArraysError(
                f"There is no column {variable.name}, and the features are {labels}. "
                "Write a column's name in the model, or choose with --features."
            )
        yield variable, features[feature_number - 1]


def _infer_targets_from_cost(
    problem: Problem,
    columns: ColumnResolver,
    defined_variables: list[Variable],
    inputs: list[Variable],
) -> dict[Variable, str]:
    """Return the target column of each definition that the cost subtracts from one: t1 - o1."""
    variables_by_name = {variable.name: variable for variable in defined_variables}
    target_columns = {}
    for pair in _DIFFERENCE.findall(problem.cost or ""):
        for definition_word, column_word in (pair, pair[::-1]):
            column = columns.find(column_word)
            if (
                normalize_name(definition_word) in variables_by_name
                and column
                and make_column_variable(column) not in inputs
            ):
                target_columns[variables_by_name[normalize_name(definition_word)]] = (
                    columns.require_numeric(column)
                )
    is_one_to_one = len(set(target_columns.values())) == len(target_columns)
    return target_columns if is_one_to_one and problem.target is None else {}


def _check_left_side(name: str, target: str, unused_columns: Iterable[str]) -> None:
    """Raise InputError if `name` resembles one of `unused_columns` and not `target`."""
    similar_column = len(name) > 2 and NameIndex(sorted(unused_columns)).find_similar(name)
    if similar_column and not NameIndex([target]).find_similar(name):
        raise InputError(
            f"There is no column {name}. Did you mean {similar_column}? "
            "Write that on the left of =, or choose with --target."
        )


def _resolve_targets(
    resolver: NameResolver,
    builder: ModelBuilder,
    definition_order: list[Variable],
    is_classification: bool,
) -> dict[Variable, str]:
    """Return the target column of each output definition, and set `builder.inputs`."""
    problem, columns = resolver.problem, resolver.columns
    inputs = resolver.list_variables(Role.INPUT)
    builder.inputs = {x: Feature(x, label=x.name) for x in inputs}
    if columns is None:
        referenced_definitions = set(resolver.list_variables(Role.INTERMEDIATE))
        outputs = [
            variable for variable in definition_order if variable not in referenced_definitions
        ]
        function_names = {
            normalize_name(statement.name or "")
            for statement in resolver.statements
            if statement.arguments
        }
        # The h of h(x) = ... names the model and not a column.
        is_y = len(outputs) == 1 and outputs[0].name in function_names
        return {
            variable: "y" if is_y or variable.name in (RESULT_NAME, "yhat") else variable.name
            for variable in outputs
        }

    target_columns = {
        variable: columns.require_target(variable.name, builder.has_arrays)
        for variable in definition_order
        if variable.name in columns.by_name
    }
    target_columns = target_columns or _infer_targets_from_cost(
        problem, columns, definition_order, inputs
    )
    numbered_inputs = [x for x in inputs if x.name not in columns.by_name]
    features = columns.parse_features(problem.features or ()) if numbered_inputs else []
    if not target_columns:
        input_columns = find_input_columns(features)
        input_columns |= {x.name for x in inputs if x not in numbered_inputs}
        output = definition_order[-1]
        target = choose_target(builder, problem, columns, input_columns, is_classification)
        target_columns = {output: target}
        if problem.target is None and output.name != RESULT_NAME:
            _check_left_side(output.name, target, columns.by_name.keys() - input_columns)
    elif problem.target is not None and columns.find(problem.target) not in target_columns.values():
        raise InputError(
            f"The target is {problem.target}, but the model predicts "
            f"{', '.join(target_columns.values())}. Change one of them."
        )
    formulas, implicit_parameters = resolver.formulas.values(), resolver.find_implicit_parameters()
    check_no_mistyped_columns(formulas, implicit_parameters, columns, target_columns.values())
    if len(columns.by_name) > len(target_columns) and not inputs:
        builder.notes.append("The model reads no column, so it predicts the same for every row.")
    builder.notes += build_redundancy_notes(formulas, implicit_parameters)
    if numbered_inputs:
        features = features or columns.select_default_features(list(target_columns.values()))
        arrays = [x for x in numbered_inputs if builder.has_arrays and x.name in ("x", "X")]
        scalar_inputs = [x for x in numbered_inputs if x not in arrays]
        builder.inputs.update(_bind_numbered_features(scalar_inputs, features))
        for array in arrays:
            del builder.inputs[array]
            define_feature_array(builder, array, features, columns)
    return target_columns


def parse_custom_model(
    text: str, problem: Problem, columns: ColumnResolver | None, is_classification: bool
) -> ModelBuilder:
    """Return a builder with the definitions, parameters, inputs and targets of `text`."""
    if problem.objective is None and text.strip().isalpha() and len(text.strip()) > 3:
        advice = NameIndex(MODEL_PRESETS).format_advice(text.strip(), "named models")
        raise InputError(f"There is no model {text.strip()}. {advice} Or write one: y = b + w*x.")
    try:
        return _build_from_formulas(NameResolver(text, problem, columns), is_classification)
    except NeedsArraysError:
        if not has_feature_product(text):
            raise
    resolver = NameResolver(text, problem, columns, requires_arrays=True)
    return _build_from_formulas(resolver, is_classification)


def _build_from_formulas(resolver: NameResolver, is_classification: bool) -> ModelBuilder:
    problem, columns = resolver.problem, resolver.columns
    definition_order = resolver.sort_definitions()
    builder = ModelBuilder(
        parameters=resolver.list_variables(Role.PARAMETER),
        notes=resolver.build_notes(),
        has_arrays=resolver.has_arrays,
    )
    replacements: dict[Variable, Variable] = {}
    if problem.objective is None and columns is None and resolver.listed_names:
        data_variables = [
            parameter
            for parameter in builder.parameters
            if parameter.name not in resolver.listed_names | resolver.fixed_names
        ]
        replacements = {
            variable: make_column_variable(variable.name) for variable in data_variables
        }
        builder.parameters = [
            parameter for parameter in builder.parameters if parameter not in replacements
        ]

    target_columns = (
        {}
        if problem.objective is not None
        else _resolve_targets(resolver, builder, definition_order, is_classification)
    )
    check_no_joined_factors(
        resolver.formulas.values(), resolver.find_implicit_parameters(), resolver.is_data
    )
    builder.inputs |= {x: Feature(x, label=x.name) for x in replacements.values()}
    used_names = {
        variable.name
        for variable in (*builder.inputs, *builder.parameters, *definition_order)
        if variable not in target_columns
    }
    averaged_targets: dict[str, Variable] = {}
    for variable, column in target_columns.items():
        prediction, target = make_output_variables(
            column, used_names, is_only_target=len(target_columns) == 1
        )
        if variable.name not in (column, "y", RESULT_NAME):  # a custom name, such as h
            prediction = Variable(
                prediction.name,
                Role.PREDICTION,
                SymbolStyle.from_name(variable.name.removesuffix("_theta")),
                is_per_row=True,
            )
        replacements[variable] = prediction
        builder.predictions.append(prediction)
        builder.targets[target] = column
        averaged_targets |= dict.fromkeys((variable.name, column), target)
        if len(target_columns) == 1:
            averaged_targets["y"] = target

    for variable in resolver.list_variables(Role.TARGET):
        if variable.name not in averaged_targets:
            raise InputError(
                f"The model does not predict {variable.name}, so mean({variable.name}) is "
                "ambiguous. Write the predicted column on the left of =."
            )
        replacements[variable] = averaged_targets[variable.name]

    for variable in definition_order:
        formula = substitute_nodes(resolver.formulas[variable], replacements)
        masked_formula = rewrite_nodes(
            formula, lambda node: ONE if isinstance(node, RowSum) else None
        )
        is_per_row = any(other.is_per_row for other in find_variables(masked_formula))
        replacements.setdefault(
            variable, Variable(variable.name, Role.INTERMEDIATE, is_per_row=is_per_row)
        )
        builder.definitions[replacements[variable]] = formula
    builder.spans = {
        substitute_nodes(expr, replacements): span for expr, span in resolver.spans.items()
    }
    if builder.has_arrays and problem.objective is None:
        rewrite_typed_softmax(builder, re.findall(r"\w+", problem.cost or ""))
    return builder
