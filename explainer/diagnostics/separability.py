"""Which classes a model separates, and whether that leaves its cost without a minimum."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.reparameterization import get_preactivations, is_linear
from explainer.diagnostics.metrics import compute_metrics, get_binary_classes
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.results import NoOptimum
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import find_variables, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import contains_symbol, find_dependents
from explainer.symbolic.prediction import run_forward_pass

LIKELIHOOD_COSTS = ("log-loss", "cross-entropy")
_OUTPUT_LAYER_FACTOR = 1e12  # makes every correct prediction certain, to rounding


class ClassSeparation(NamedTuple):
    """The classes of a one-hot target, by how a model's scores divide their training rows."""

    separated_classes: list[str]  # each is separated from every other class
    separated_pairs: list[tuple[str, str]]
    confused_pairs: list[tuple[str, str]]


def is_network(model: Model) -> bool:
    """Return whether `model` applies an activation function to a hidden layer."""
    if not model.predictions or is_linear(model):
        return False
    dependents = find_dependents(model.definitions, model.parameters)
    hidden_formulas = [
        *get_preactivations(model),
        *(formula for name, formula in model.definitions.items() if name not in model.predictions),
    ]
    return any(
        is_call(node, "tanh", "sigmoid", "relu", "softplus") and contains_symbol(node, dependents)
        for formula in hidden_formulas
        for node in iter_subexpressions(formula)
    )


def is_separated_by_network(prepared: PreparedProblem, parameters: FloatArray) -> bool:
    """Return whether a network with `parameters` classifies every training row correctly."""
    model, train = prepared.model, prepared.train
    if train is None or not (model.classes or get_binary_classes(prepared)):
        return False
    if not is_network(model):
        return False
    metrics = compute_metrics(prepared, parameters, train)
    return metrics.accuracy == 1 and metrics.baseline_accuracy != 1


def find_zero_infimum(prepared: PreparedProblem, parameters: FloatArray) -> NoOptimum | None:
    """Return the infimum 0 if a larger output layer takes a network's log-loss there, or None.

    The loss is positive at all finite parameters, so it then has no minimum.
    """
    model = prepared.model
    if model.cost_preset not in LIKELIHOOD_COSTS or model.penalty is not None:
        return None
    scaled = parameters.copy()
    for variable in {*find_variables(formula) for formula in get_preactivations(model)}:
        if variable in model.layout.slices:
            scaled[model.layout.slices[variable]] *= _OUTPUT_LAYER_FACTOR
    is_zero = prepared.objective.compute_cost(scaled) == 0
    return NoOptimum("infimum-not-attained", scaled, 0.0) if is_zero else None


def is_xor(prepared: PreparedProblem) -> bool:
    """Return whether the training rows are the truth table of XOR, in any two-valued coding."""
    model, train = prepared.model, prepared.train
    if train is None or len(model.inputs) != 2 or len(model.classes) > 2:
        return False
    labels = train.values[next(iter(model.targets))]
    columns = [*(train.values[x] for x in model.inputs), labels[:, -1] if model.classes else labels]
    codes = np.column_stack([np.unique_inverse(column).inverse_indices for column in columns])
    return np.unique(codes, axis=0).tolist() == [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]]


def find_absent_classes(prepared: PreparedProblem) -> list[str]:
    """Return the classes of a one-hot target that no training row has."""
    model, train = prepared.model, prepared.train
    if train is None or not model.classes:
        return []
    row_counts = train.values[next(iter(model.targets))].sum(axis=0)
    return [label for label, count in zip(model.classes, row_counts, strict=True) if not count]


def find_class_separation(prepared: PreparedProblem, parameters: FloatArray) -> ClassSeparation:
    """Return the pairs of classes that `parameters` do and do not separate.

    A pair is separated if each of its rows scores higher for its own class than for the other.
    """
    model, train = prepared.model, prepared.train
    assert train is not None
    values = run_forward_pass(model, parameters, train.values)
    scores = evaluate_expression(get_preactivations(model)[0], values)
    is_member = train.values[next(iter(model.targets))].astype(bool)
    is_outscored = ~(scores < scores[is_member][:, None])
    is_confused = is_member.T @ is_outscored
    is_confused |= is_confused.T
    np.fill_diagonal(is_confused, False)
    labels = model.classes
    pairs = list(combinations(range(len(labels)), 2))
    return ClassSeparation(
        [label for label, row in zip(labels, is_confused, strict=True) if not row.any()],
        [(labels[j], labels[k]) for j, k in pairs if not is_confused[j, k]],
        [(labels[j], labels[k]) for j, k in pairs if is_confused[j, k]],
    )
