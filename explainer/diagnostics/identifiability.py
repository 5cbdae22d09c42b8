"""Notes on an optimum that is not unique, or that the reference solver did not find."""

import numpy as np

from explainer.dataset.input_layers import find_input_layers
from explainer.dataset.reparameterization import is_linear
from explainer.diagnostics.newton_diagnosis import build_algorithm_notes
from explainer.diagnostics.outcome import RunAnalysis
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.reference_solver import NoOptimum, Optimum
from explainer.symbolic.arrays import is_array_call
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.layout import make_entry_variable
from explainer.symbolic.model.structure import find_linear_form
from explainer.text_format import format_truncated_list


def build_optimum_notes(analysis: RunAnalysis) -> list[str]:
    """Return the notes on how the algorithm fared, and on the optimum."""
    model, has_converged = analysis.prepared.model, analysis.outcome == "converged"
    return [
        *build_algorithm_notes(analysis.run, model, has_converged),
        *_describe_optimum(analysis),
    ]


def _describe_optimum(analysis: RunAnalysis) -> list[str]:
    """Return the notes on an optimum that is not unique, or that may exist but was not found."""
    prepared, optimum = analysis.prepared, analysis.reference
    if analysis.solver.is_skipped:
        return [
            f"No optimum was sought: with {prepared.model.layout.size:,} numbers to learn, this "
            "problem is too large for the independent solver."
        ]
    if isinstance(optimum, NoOptimum):
        note = "The independent solver found no minimum from this start, but there may be one."
        return [note] if analysis.is_optimum_undetermined else []
    if optimum.is_unique:
        return []
    if optimum.is_local or optimum.is_perfect_fit:
        selection = "The optimum shown is the one that the start leads to."
    elif prepared.scaling.scalers:
        selection = "The optimum shown is the smallest in scaled units."
    else:
        selection = "The optimum shown is the smallest."
    return [f"{_describe_non_uniqueness(prepared, optimum)} {selection}"]


def map_weights_to_inputs(prepared: PreparedProblem) -> dict[Variable, Variable]:
    """Return the input that each parameter multiplies, or {} if the model is not linear."""
    if prepared.model.has_arrays:
        return _map_layer_weights_to_inputs(prepared.model)
    form = find_linear_form(prepared.model) if prepared.model.inputs else None
    inputs_by_parameter = {
        parameter: [
            variable for variable in find_variables(formula) if variable in prepared.model.inputs
        ]
        for parameter, formula in (form.coefficients if form else {}).items()
    }
    return {
        parameter: inputs[0]
        for parameter, inputs in inputs_by_parameter.items()
        if len(inputs) == 1
    }


def _map_layer_weights_to_inputs(model: Model) -> dict[Variable, Variable]:
    return {
        make_entry_variable(layer.weights, index): layer.inputs[index[layer.input_axis]]
        for layer in (find_input_layers(model) if is_linear(model) else ())
        for index in np.ndindex(model.layout.shapes[layer.weights])
    }


def get_input_label(prepared: PreparedProblem, variable: Variable) -> str:
    """Return the label of the input `variable`, or its name if it has no label."""
    return prepared.model.inputs[variable].label or variable.name


def _describe_non_uniqueness(prepared: PreparedProblem, optimum: Optimum) -> str:
    model, train = prepared.model, prepared.train
    null_components = np.abs(optimum.null_space).max(axis=1)
    unidentified = [
        variable
        for variable, component in zip(model.layout.entries, null_components, strict=True)
        if component > 1e-14
    ]
    names = format_truncated_list([variable.name for variable in unidentified], 6)
    generic_reason = f"The cost stays the same along some change in {names}, so many optima tie."
    if train is None:
        return generic_reason
    if model.classes and is_array_call(model.definitions[model.predictions[0]], "softmax"):
        return (
            "Adding the same amount to the score of every class changes no probability, so many "
            "optima tie."
        )
    row_count, parameter_count = len(train), model.layout.size
    if row_count * len(model.targets) < parameter_count:
        template = (
            "There is only 1 row to settle {parameter_count} parameters, so many optima tie."
            if row_count == 1
            else "There are only {row_count} rows to settle {parameter_count} parameters, "
            "so many optima tie."
        )
        return template.format(row_count=row_count, parameter_count=parameter_count)
    inputs_by_parameter = map_weights_to_inputs(prepared)
    inputs = list(
        dict.fromkeys(
            inputs_by_parameter[variable]
            for variable in unidentified
            if variable in inputs_by_parameter
        )
    )
    if model.is_nonsmooth or not inputs:
        return generic_reason
    if constant_labels := [
        get_input_label(prepared, x) for x in inputs if np.ptp(train.raw_values[x]) == 0
    ]:
        template = (
            "The input {labels} is constant, which tells the model nothing, so many optima tie."
            if len(constant_labels) == 1
            else "The inputs {labels} are constant, which tells the model nothing, "
            "so many optima tie."
        )
        return template.format(labels=format_truncated_list(constant_labels))
    if len(inputs) == 1:
        return generic_reason
    labels = format_truncated_list([get_input_label(prepared, x) for x in inputs], 6)
    return (
        f"The inputs {labels} are collinear (one can be worked out from the rest), "
        "so many optima tie."
    )
