"""Selection of the parameters and quantities that practice asks for."""

import math

import numpy as np

from explainer.document import Style
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import QuantityId
from explainer.reports.step.array_lines import select_worked_entry
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.expressions import Variable
lazy from explainer.pipeline.solve import TrainingResult

_MAX_PARAMETER_COUNT = 3
MAX_ENTRY_COUNT = 6  # of an array that is asked for whole


def select_parameters(result: TrainingResult) -> list[Variable]:
    """Return all parameters of a small model, and otherwise the first and the last."""
    parameters = list(result.prepared.model.parameters)
    return (
        parameters if len(parameters) <= _MAX_PARAMETER_COUNT else [parameters[0], parameters[-1]]
    )


def select_step_quantities(result: TrainingResult, step: int) -> list[QuantityId]:
    """Return one row's prediction and error, the cost, the gradient and the updates of `step`.

    A large array is represented by one entry. Quantities whose value is not finite are omitted.
    """
    evaluator, parameters = get_step_evaluator(result, step, Style()), select_parameters(result)
    quantities = []
    if len(rows := evaluator.row_sums.get_row_numbers(batched=True)):
        row, output = int(rows[(step + 1) % len(rows)]), next(iter(evaluator.registry.errors))
        quantities += [
            evaluator.build_quantity("prediction", output, row),
            evaluator.build_quantity("error", output, row),
        ]
    quantities += [
        evaluator.build_quantity("cost"),
        *(evaluator.build_quantity("gradient", parameter.name) for parameter in parameters),
    ]
    quantities += [
        QuantityId("parameter", parameter.name, step=step + 1) for parameter in parameters
    ]
    formatter = EquationFormatter(evaluator, Style())
    quantities = [
        select_worked_entry(formatter, quantity)
        if math.prod(evaluator.get_shape(quantity)) > MAX_ENTRY_COUNT
        else quantity
        for quantity in quantities
    ]
    return [quantity for quantity in quantities if np.isfinite(evaluator.get_value(quantity)).all()]
