"""The linear, logistic, softmax and Poisson models, built for the chosen features."""

from collections import Counter

from sympy import Add

from explainer.document import Role
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.symbolic.arrays import DesignMatrix, FeatureVector, make_array_call
from explainer.symbolic.expressions import SymbolStyle, Variable, add, find_variables, mul
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.builder import (
    ModelBuilder,
    choose_target,
    choose_unused_name,
    make_output_variables,
)
from explainer.symbolic.model.columns import (
    ColumnResolver,
    describe_unused_column,
    find_input_columns,
)
from explainer.symbolic.model.definition import Feature

_MAX_LISTED_COLUMNS = 8
_ACTIVATIONS = {"logistic": "sigmoid", "poisson": "exp"}


def _make_input_variables(features: list[Feature], columns: ColumnResolver) -> list[Variable]:
    """Return variables printed as x or x₁, x₂, ..., or with f if those conflict with columns."""
    subscripts = [""] if len(features) == 1 else [str(j + 1) for j in range(len(features))]
    column_styles = {x.style for feature in features for x in find_variables(feature.formula)}
    has_conflict = any(
        SymbolStyle("x", subscript) in column_styles
        and getattr(feature.formula, "style", None) != SymbolStyle("x", subscript)
        for subscript, feature in zip(subscripts, features, strict=True)
    )
    variables = []
    for subscript, feature in zip(subscripts, features, strict=True):
        is_column = isinstance(feature.formula, Variable) and feature.level is None
        style = SymbolStyle("f" if has_conflict else "x", subscript)
        name = (
            feature.formula.name
            if is_column
            else choose_unused_name([style.base + subscript], columns.by_name)
        )
        variables.append(Variable(name, Role.INPUT, style, is_per_row=True))
    return variables


def define_feature_array(
    builder: ModelBuilder, array: Variable, features: list[Feature], columns: ColumnResolver
) -> None:
    """Add an input for each of `features`, and define `array`, which is x or X, from them."""
    existing_inputs = {variable.name: variable for variable in builder.inputs}
    inputs = [existing_inputs.get(x.name, x) for x in _make_input_variables(features, columns)]
    builder.inputs |= dict(zip(inputs, features, strict=True))
    node_type = DesignMatrix if array.name == "X" else FeatureVector
    builder.definitions = {array: node_type(*inputs)} | builder.definitions


def _define_softmax_model(builder: ModelBuilder, columns: ColumnResolver) -> None:
    x_name = choose_unused_name("xv", {variable.name for variable in builder.inputs})
    x = Variable(x_name, Role.INPUT, SymbolStyle("x"), is_per_row=True)
    z = Variable(choose_unused_name("zu", columns.by_name), Role.INTERMEDIATE, is_per_row=True)
    weights, bias = builder.parameters = [Variable(name, Role.PARAMETER) for name in "Wb"]
    builder.definitions = {
        x: FeatureVector(*builder.inputs),
        z: add(mul(weights, x), bias),
        builder.predictions[0]: make_array_call("softmax", z),
    }


def build_preset_model(
    preset: str, problem: Problem, columns: ColumnResolver, is_classification: bool
) -> ModelBuilder:
    """Return a builder with the model `preset` for the problem's features."""
    builder = ModelBuilder(has_arrays=preset == "softmax")
    features = columns.parse_features(problem.features or ())
    target = choose_target(
        builder, problem, columns, find_input_columns(features), is_classification
    )
    if len(features) == 1 and isinstance(features[0].formula, Add) and "+" in features[0].label:
        builder.notes.append(f"{features[0].label} is one feature. For several, use commas.")
    if problem.features is None:
        features = columns.select_default_features([target])
        used_columns = {target, *find_input_columns(features)}
        if unused_columns := [
            column for name, column in columns.by_name.items() if name not in used_columns
        ]:
            template = (
                "Not used: {columns} and more. To choose the inputs, use --features."
                if len(unused_columns) > _MAX_LISTED_COLUMNS
                else "Not used: {columns}. To choose the inputs, use --features."
            )
            descriptions = map(describe_unused_column, unused_columns[:_MAX_LISTED_COLUMNS])
            builder.notes.append(template.format(columns=", ".join(descriptions)))
    inputs = _make_input_variables(features, columns)
    if duplicates := [name for name, count in Counter(x.name for x in inputs).items() if count > 1]:
        raise InputError(f"features names {duplicates[0]} twice. Keep one of the two.")
    builder.inputs = dict(zip(inputs, features, strict=True))
    used_names = {x.name for x in inputs}
    prediction, y = make_output_variables(target, used_names, is_only_target=True)
    builder.targets, builder.predictions = {y: target}, [prediction]
    if preset == "softmax":
        _define_softmax_model(builder, columns)
        return builder

    styles = [SymbolStyle("b"), *(SymbolStyle("w", x.style.subscript) for x in inputs)]
    builder.parameters = [
        Variable(f"theta{j}", Role.PARAMETER, style if problem.notation == "wb" else None)
        for j, style in enumerate(styles)
    ]
    intercept, *weights = builder.parameters
    products = [mul(w, x) for w, x in zip(weights, inputs, strict=True)]
    linear_sum = (
        add(*products, intercept) if problem.notation == "wb" else add(intercept, *products)
    )

    if preset in _ACTIVATIONS:
        z = Variable(choose_unused_name("zu", columns.by_name), Role.INTERMEDIATE, is_per_row=True)
        builder.definitions = {z: linear_sum, prediction: make_call(_ACTIVATIONS[preset], z)}
    else:
        builder.definitions = {prediction: linear_sum}
    builder.linear_sum = next(iter(builder.definitions))
    return builder
