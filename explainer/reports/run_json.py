"""The JSON output of a training run."""

from typing import Any

from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics.metrics import compute_metrics, predict_targets, select_class
from explainer.document import Style
from explainer.pipeline.branching import to_parameter_dict
from explainer.pipeline.solve import TrainingResult
from explainer.reports.derivation.derivation_json import build_derivation_dict
from explainer.reports.step.phases import serialize_step
from explainer.training.config import LINE_SEARCHES

_SCALED_OPTIMUM_NOTE = (
    "The optimum is in scaled units, as this model has no form for unscaled inputs."
)


def build_run_dict(result: TrainingResult, style: Style) -> dict[str, Any]:
    """Return the JSON output of `run`."""
    prepared, model = result.prepared, result.prepared.model
    final_record = result.run.get_record(result.run.last_step)
    unscaled_parameters = to_original_units(prepared, final_record.parameters)
    optimum, notes = _serialize_optimum(result)
    predictions = [
        unwrap_single_prediction(predict_targets(prepared, final_record.parameters, row))
        for row in prepared.problem.predict
    ]
    array_keys: dict[str, Any] = {}
    if model.has_arrays:
        array_keys["shapes"] = {
            variable.name: list(shape) for variable, shape in model.layout.shapes.items()
        }
    if model.classes:
        array_keys["classes"] = list(model.classes)
        array_keys["predicted_classes"] = [select_class(model, row) for row in predictions]
    return {
        **build_derivation_dict(model, prepared.derivation),
        **array_keys,
        "rows": len(prepared.train or ()),
        "rate": prepared.problem.rate
        if prepared.problem.rate in LINE_SEARCHES
        else result.run.config.rate,
        "stable_rate": result.stable_rate,
        "steps": [serialize_step(result, step, style) for step in result.report_steps],
        "outcome": result.outcome,
        "final": {
            "step": final_record.step,
            "parameters": to_parameter_dict(prepared, final_record.parameters),
            "cost": final_record.cost,
            "original_units": None
            if unscaled_parameters is None
            else to_parameter_dict(prepared, unscaled_parameters),
        },
        "optimum": optimum,
        "predict": predictions,
        "test": compute_metrics(prepared, final_record.parameters, prepared.test).to_dict()
        if prepared.test
        else None,
        "notes": [*result.notes, *notes],
    }


def _serialize_optimum(result: TrainingResult) -> tuple[dict[str, Any] | None, list[str]]:
    if (optimum := result.optimum) is None:
        return None, []
    unscaled_parameters = to_original_units(result.prepared, optimum.parameters)
    parameters, notes = (
        (optimum.parameters, [_SCALED_OPTIMUM_NOTE])
        if unscaled_parameters is None
        else (unscaled_parameters, [])
    )
    return {
        "parameters": to_parameter_dict(result.prepared, parameters),
        "cost": optimum.cost,
    }, notes


def unwrap_single_prediction(predictions_by_column: dict[str, Any]) -> Any:
    """Return the only prediction, or `predictions_by_column` if there are several targets."""
    return (
        predictions_by_column
        if len(predictions_by_column) > 1
        else next(iter(predictions_by_column.values()))
    )
