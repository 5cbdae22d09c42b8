"""The residuals of a linear least-squares cost, as a matrix."""

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.compiler import forward_mode
from explainer.numeric.compiler.compiled_cost import CompiledCost


def compute_residual_matrix(
    compiled: CompiledCost, matrix: FloatArray, row_count: int
) -> FloatArray | None:
    """Return the residuals' coefficients, or None unless each sum squares a linear residual.

    There is a column for each sum and each data row of `matrix`. It holds the coefficient of each
    parameter, followed by the constant term.
    """
    program = compiled.cost_program
    parameter_count = len(program.parameters)
    if compiled.cost.degree > 2 or len(program.stages) != 2:
        return None
    sums = [*group.members for group in program.stages[1].sum_groups]
    if any(node.args[0] is not node.args[1] or node.uses_arrays for node in sums):
        return None
    parameters = forward_mode.Dual(
        np.zeros((parameter_count, 1)), np.eye(parameter_count)[..., None]
    )
    evaluator = forward_mode.DualEvaluator(program, row_count, parameters)
    evaluator.evaluate_rows(program.stages[1], matrix)
    residuals = []
    for node in sums:
        residual = evaluator.select(program.select_nodes(node.args[:1]))
        if (tangent := residual.scaled_tangent) is None:
            return None
        residuals.append(np.vstack([tangent[:, 0], residual.value]))
    return np.hstack(residuals)
