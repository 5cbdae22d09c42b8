"""Predictions for new inputs, and evaluation metrics on a dataset."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.labels import BinaryClasses
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import compute_predictions, run_forward_pass
lazy from explainer.prepared_problem import PreparedProblem


@dataclass(frozen=True)
class Metrics:
    """Evaluation metrics on a dataset, pooled over all targets."""

    row_count: int
    mae: float
    rmse: float
    r2: float  # nan if the target is constant
    cost: float  # excludes the penalty
    baseline_mae: float  # the baseline predicts the training mean
    baseline_rmse: float
    accuracy: float | None = None
    baseline_accuracy: float | None = None  # the baseline predicts the majority training class
    confusion_matrix: tuple[tuple[int, ...], ...] | None = None  # [actual][predicted]

    def to_dict(self) -> dict[str, Any]:
        """Return the metrics under their JSON keys."""
        metrics = {key: getattr(self, key) for key in ("mae", "rmse", "r2", "cost")}
        baseline: dict[str, Any] = {"mae": self.baseline_mae, "rmse": self.baseline_rmse}
        classification: dict[str, Any] = {}
        if self.confusion_matrix is not None:
            baseline["accuracy"] = self.baseline_accuracy
            classification = {
                "accuracy": self.accuracy,
                "confusion": [*map(list, self.confusion_matrix)],
            }
        return {"rows": self.row_count, **metrics, **classification, "baseline": baseline}


def predict_targets(
    prepared: PreparedProblem, parameters: FloatArray, inputs: Mapping[str, float | str]
) -> dict[str, Any]:
    """Return the prediction for each target column, for `inputs` in original units.

    It is a float, or for a one-hot target a list with the probability of each class.
    """
    row = parse_prediction_inputs(prepared, inputs).dataset
    predicted = compute_predictions(prepared.model, parameters, row.values, 1)
    names = prepared.model.targets.values()
    return {name: values[0].tolist() for name, values in zip(names, predicted, strict=True)}


def select_class(model: Model, probabilities: Sequence[float]) -> str | None:
    """Return the most probable of `model.classes`, or None if `probabilities` are undefined."""
    return None if np.isnan(probabilities).any() else model.classes[np.argmax(probabilities)]


def compute_metrics(prepared: PreparedProblem, parameters: FloatArray, dataset: Dataset) -> Metrics:
    """Return the metrics of the model with `parameters` on `dataset`."""
    assert prepared.train is not None
    model = prepared.model
    values = run_forward_pass(model, parameters, dataset.values)
    cost = evaluate_expression(
        model.loss,
        values | {variable: len(dataset) for variable in [model.row_count_symbol] if variable},
    )
    # Each array has one row for each target, or for each class of a one-hot target.
    actual = np.vstack([dataset.values[target].T for target in model.targets])
    predicted = np.vstack(
        [
            np.broadcast_to(values[variable], dataset.values[target].shape).T
            for variable, target in zip(model.predictions, model.targets, strict=True)
        ]
    )
    training_means = np.hstack(
        [prepared.train.values[target].mean(axis=0) for target in model.targets]
    )[:, None]
    with np.errstate(all="ignore"):
        mae, rmse = _compute_mae_and_rmse(predicted - actual)
        deviation = _compute_mae_and_rmse(actual - actual.mean(axis=1, keepdims=True))[1]
        r2 = 1 - np.square(np.divide(rmse, deviation)) if np.ptp(actual, axis=1).any() else math.nan
        metrics = (mae, rmse, float(r2), cost, *_compute_mae_and_rmse(training_means - actual))
    binary_classes = get_binary_classes(prepared)
    if not (binary_classes or model.classes) or np.isnan(predicted).any():
        return Metrics(len(dataset), *metrics)
    actual_indices, predicted_indices, baseline_index = (
        array[0] >= binary_classes.threshold if binary_classes else array.argmax(axis=0)
        for array in (actual, predicted, training_means)
    )
    class_count = len(model.classes) or 2
    counts = np.bincount(class_count * actual_indices + predicted_indices, minlength=class_count**2)
    return Metrics(
        len(dataset),
        *metrics,
        accuracy=float(np.mean(actual_indices == predicted_indices)),
        baseline_accuracy=float(np.mean(actual_indices == baseline_index)),
        confusion_matrix=tuple(map(tuple, counts.reshape(class_count, -1).tolist())),
    )


def get_binary_classes(prepared: PreparedProblem) -> BinaryClasses | None:
    """Return the classes if the model has a single binary target, otherwise None."""
    return next(iter(prepared.classes.values()), None) if len(prepared.model.targets) == 1 else None


def _compute_mae_and_rmse(errors: FloatArray) -> tuple[float, float]:
    return float(np.abs(errors).mean()), float(np.sqrt(np.square(errors).mean()))
