"""The compiled loop on Python floats, for problems so small that NumPy's overhead dominates."""

from collections.abc import Callable, Iterable
from functools import cached_property
from textwrap import indent
from typing import Any

import numpy as np

from explainer.numeric.compiler.graph import Graph, Node
from explainer.numeric.work import PYTHON_FLOAT_OPERATIONS
from explainer.training.algorithms.assignments import UpdateGraph
from explainer.training.loop.base import Checkpoint, LoopContext
lazy from explainer.numeric.scalar_source import (
    compile_function,
    generate_statements,
    unroll_program,
)

_MAX_GATHERED_VALUES = 20_000
_LOOP_OVERHEAD_OPERATORS = 3

_FUNCTION_TEMPLATE = """\
def run_steps(values, steps, first_rate, decay, previous_cost, tolerance):
    {values}, = values
    rate = first_rate
    for {loop_variables} in steps:
{body}
    return None, ({values},), previous_cost
"""
_COST_CHECK_TEMPLATE = """\
if tolerance is not None:
    if abs(cost - previous_cost) < tolerance or not -inf < cost < inf:
        return step, ({values},), cost
    previous_cost = cost"""


class ScalarLoop:
    """Generates one function with a local variable for each parameter and each sum written out."""

    def __init__(self, context: LoopContext, graph: UpdateGraph) -> None:
        self._context, self._update = context, graph
        self._design_matrix = context.objective.compiled.design_matrix

    @staticmethod
    def supports(context: LoopContext) -> bool:
        """Return False for arrays, or if a step needs a batch's gradient and the full cost."""
        return not (context.program.uses_arrays or (context.batches and context.should_check_cost))

    @property
    def step_operations(self) -> int:
        """The operation count of one update, estimated without generating the function."""
        context, program = self._context, self._context.program
        operator_count = self._update.operation_count * len(program.parameters)
        if context.batches:
            row_count: float = context.batches.size
            operator_count += 2 * context.batches.size * len(program.columns)
        elif self._design_matrix.is_bilinear and context.objective.row_count > len(program.columns):
            row_count = (len(program.columns) + 1) / 2  # half of the R factor is zeros
        else:
            row_count = context.objective.row_count
        for group in program.groups:
            weight = 1 if group.op in ("add", "sub", "mul", "neg") else 2
            repeat_count = row_count if group.reads_rows else 1
            operator_count += int(weight * program.count_row_operations(group) * repeat_count)
        return (operator_count + _LOOP_OVERHEAD_OPERATORS) * PYTHON_FLOAT_OPERATIONS

    def run_steps(
        self, checkpoint: Checkpoint, max_count: int, tolerance: float | None
    ) -> tuple[Checkpoint, bool]:
        """Return a later checkpoint and whether the run halted; see `Loop.run_steps`."""
        config, step = self._context.config, checkpoint.step
        steps: Iterable[Any] = range(step, step + max_count)
        if batches := self._context.batches:
            batch_values = max(batches.size * len(self._design_matrix.nodes), 1)
            max_count = min(max_count, max(1, _MAX_GATHERED_VALUES // batch_values))
            indices, is_full = batches.get_padded_batches(step, max_count)
            max_count = len(indices)
            cells = self._design_matrix.matrix.T.take(indices, axis=0).reshape(max_count, -1)
            steps = zip(steps, is_full.tolist(), *cells.T.tolist(), strict=False)
        halted_step, values, cost = self._function(
            checkpoint.values.ravel().tolist(),
            steps,
            float(config.rate),
            float(config.decay),
            checkpoint.previous_cost,
            tolerance,
        )
        step = step + max_count if halted_step is None else halted_step
        values = np.array(values).reshape(checkpoint.values.shape)
        return Checkpoint(step, values, cost), halted_step is not None

    @cached_property
    def _function(self) -> Callable[..., Any]:
        return compile_function(self.generate_source(), "run_steps")

    def generate_source(self) -> str:
        """Return the source of the function `run_steps`."""
        context, update, graph = self._context, self._update, Graph()
        values = [
            [
                graph.make_leaf("variable", f"v{row}_{index}")
                for index in range(len(context.config.start))
            ]
            for row in range(len(update.inputs))
        ]
        identifiers = ", ".join(node.label for row in values for node in row)
        loop_variables, body = ["step"], []
        if update.time in update.nodes:
            body.append("time = step + 1.0")
        if context.config.decay:
            body.append("rate = first_rate / (1.0 + decay * step)")
        if batches := context.batches:
            column_indices = range(len(self._design_matrix.nodes))
            rows = [
                [graph.make_leaf("variable", f"x{row}_{column}") for column in column_indices]
                for row in range(batches.size)
            ]
            loop_variables += ["is_full", *(node.label for row in rows for node in row)]
            for size, keyword in zip(batches.sizes, ("if is_full:", "else:"), strict=False):
                gradient = unroll_program(graph, context.program, values[0], rows[:size], size)
                statements = self._generate_update(graph, values, gradient)
                body += [keyword, *(f"    {statement}" for statement in statements)]
        else:
            outputs = self._unroll_all_rows(graph, values[0])
            if context.should_check_cost:
                names = [*(f"g{index}" for index in range(len(values[0]))), "cost"]
                body += generate_statements(dict(zip(names, outputs, strict=True)))
                body.append(_COST_CHECK_TEMPLATE.format(values=identifiers))
                outputs = [graph.make_leaf("variable", name) for name in names[:-1]]
            body += self._generate_update(graph, values, outputs)
        return _FUNCTION_TEMPLATE.format(
            values=identifiers,
            loop_variables=", ".join(loop_variables),
            body=indent("\n".join(body), " " * 8),
        )

    def _unroll_all_rows(self, graph: Graph, parameters: list[Node]) -> list[Node]:
        """Return the program's outputs with the data as constants, compressed if it can be."""
        context, r_factor = self._context, self._design_matrix.r_factor
        matrix = self._design_matrix.matrix if r_factor is None else r_factor
        rows = [list(map(graph.make_number, row)) for row in matrix.T.tolist()]
        return unroll_program(
            graph,
            context.program,
            parameters,
            rows,
            context.objective.row_count,
            r_factor is not None,
        )

    def _generate_update(
        self, graph: Graph, values: list[list[Node]], gradient: list[Node]
    ) -> list[str]:
        """Return statements that apply the assignments to each parameter."""
        update, assignments = self._update, {}
        for index, inputs in enumerate(zip(*values, strict=True)):
            nodes = dict(zip(update.inputs, inputs, strict=True)) | {
                update.gradient: gradient[index],
                update.time: graph.make_leaf("variable", "time"),
                update.learning_rate: graph.make_leaf("variable", "rate"),
            }
            for variable, vector in self._context.config.vector_constants.items():
                nodes[update.vector_constants[variable]] = graph.make_number(float(vector[index]))
            for node in update.nodes:
                if node.op == "number":
                    nodes[node] = graph.make_number(node.label)
                elif node.args:
                    nodes[node] = graph.make_operation(node.op, *(nodes[arg] for arg in node.args))
            for variable, output in zip(inputs, update.outputs, strict=True):
                assignments[variable.label] = nodes[output]
        return generate_statements(assignments)
