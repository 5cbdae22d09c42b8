"""Recognizes a model that predicts a probability distribution over several classes."""

from collections.abc import Container

import numpy as np
from sympy import Add, Expr

from explainer.errors import InputError
from explainer.symbolic.arrays import ArrayCall, MatrixProduct, is_array_call, make_array_call
from explainer.symbolic.evaluation import evaluate_definitions
from explainer.symbolic.expressions import (
    Frac,
    Variable,
    count_variable_uses,
    iter_nodes_of_type,
    substitute_nodes,
)
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.model.builder import ModelBuilder
from explainer.symbolic.model.row_sums import match_softmax

_SAMPLE_COUNT = 5


def _are_predictions_normalized(builder: ModelBuilder) -> bool:
    """Return whether the scalar predictions sum to one at random parameters and inputs."""
    variables = dict.fromkeys(iter_nodes_of_type(builder.definitions.values(), Variable))
    generator = np.random.default_rng(0)
    values = {variable: generator.uniform(0.1, 1, _SAMPLE_COUNT) for variable in variables}
    results = evaluate_definitions(builder.definitions, values)
    return bool(np.allclose(sum(results[yhat] for yhat in builder.predictions), 1))


def check_not_raw_scores(builder: ModelBuilder) -> None:
    """Raise InputError if the prediction is a linear layer's output, in a model with no softmax."""
    is_linear = isinstance(builder.definitions[builder.predictions[0]], Add | MatrixProduct)
    calls = iter_nodes_of_type(builder.definitions.values(), ArrayCall | Call)
    if is_linear and not any(call.function in ("softmax", "exp") for call in calls):
        raise InputError(
            "The cost cross-entropy needs probabilities, but the model gives scores. "
            "End it with softmax, as in softmax(W x + b)."
        )


def has_class_distribution(builder: ModelBuilder) -> bool:
    """Return whether the model predicts one distribution over several classes for each row.

    Separate sigmoids do not: −Σ y log ŷ would be least with every one of them at 1.
    """
    first, *others = builder.predictions
    if not others:
        formula = builder.definitions[first]
        is_vector = bool(first.row_shape) or is_array_call(formula, "softmax")
        return is_vector and not is_call(formula, "sigmoid")
    return not builder.has_arrays and _are_predictions_normalized(builder)


def rewrite_typed_softmax(builder: ModelBuilder, retained_names: Container[str]) -> None:
    """Rewrite each definition exp(z)/sum(exp(z)) as softmax(z), also if its parts have names.

    The definitions of those parts are removed, unless they are in `retained_names` or still used.
    """
    definitions = builder.definitions
    parts: dict[Variable, Expr] = {}
    for variable, formula in definitions.items():
        if is_call(formula, "exp") or is_array_call(formula, "sum"):
            parts[variable] = substitute_nodes(formula, parts)
    previous_counts = count_variable_uses(definitions.values())
    for variable, formula in definitions.items():
        scores = (
            match_softmax(substitute_nodes(formula, parts)) if isinstance(formula, Frac) else None
        )
        if scores is not None:
            definitions[variable] = make_array_call("softmax", scores)
    for part in reversed(parts):
        is_used = count_variable_uses(definitions.values())[part] or part.name in retained_names
        if previous_counts[part] and not is_used and part not in builder.predictions:
            del definitions[part]
