"""The compiled loop on arrays: a fixed list of NumPy calls on preallocated buffers."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.compiler.graph import Node
from explainer.numeric.compiler.tape import Call, Tape, build_elementwise_call
from explainer.numeric.work import NUMPY_CALL_OPERATIONS
from explainer.training.algorithms.assignments import UpdateGraph
from explainer.training.loop.base import Checkpoint, LoopContext

_MAX_GATHERED_VALUES = 100_000
_SHUFFLE_ROW_OPERATIONS = 50


class _CompiledStep(NamedTuple):
    """The calls of one update for one batch size, and the buffers that they use."""

    load_batch: Callable[[Any], object]
    values: list[FloatArray]  # the parameters, then each state variable
    time: FloatArray
    learning_rate: FloatArray
    outputs: FloatArray  # of the program
    gradient_calls: list[Call]
    update_calls: list[Call]  # only these change `values`


class ArrayLoop:
    """Applies updates by running the calls of a tape and of the optimizer's assignments."""

    def __init__(self, context: LoopContext, graph: UpdateGraph) -> None:
        self._context, self._graph = context, graph
        self._design_matrix, batches = context.objective.compiled.design_matrix, context.batches
        # Copying a wide batch takes longer than starting a few calls.
        self._is_wide = bool(batches and self._design_matrix.is_batch_row_major(batches.size))
        self._steps_by_batch_size: dict[int, _CompiledStep] = {}

    @property
    def step_operations(self) -> int:
        """The operation count of the gradient, the assignments and loading the batch."""
        context, batches = self._context, self._context.batches
        program = context.program
        call_count = self._graph.operation_count + 2 * bool(batches)
        call_count += sum(len(group) > 1 for group in program.groups)
        row_count = batches.size if batches else context.objective.compiled.block_row_count
        operations = program.count_operations(row_count) + call_count * NUMPY_CALL_OPERATIONS
        if program.uses_arrays:
            operations += self._graph.operation_count * len(program.parameters)
        if batches:
            operations += batches.should_shuffle * _SHUFFLE_ROW_OPERATIONS * batches.size
            operations += context.should_check_cost * context.objective.cost_operations
        return operations

    def run_steps(
        self, checkpoint: Checkpoint, max_count: int, tolerance: float | None
    ) -> tuple[Checkpoint, bool]:
        """Return a later checkpoint and whether the run halted; see `Loop.run_steps`."""
        step, previous_cost = checkpoint.step, checkpoint.previous_cost
        values, config = list(checkpoint.values), self._context.config
        uses_time, decay = self._graph.time in self._graph.nodes, config.decay
        batch_size, is_halted = -1, False
        for batch in self._iter_batches(step, max_count):
            if batch_size != (batch_size := 0 if batch is None else batch.shape[1]):
                compiled_step = self._get_compiled_step(batch_size)
                load_batch, buffers, time, learning_rate, outputs, gradient_calls, update_calls = (
                    compiled_step
                )
                for buffer, value in zip(buffers, values, strict=True):
                    buffer[:] = value
                values = buffers
            if batch_size:
                load_batch(batch)
            if uses_time:
                time[()] = step + 1
            if decay:
                learning_rate[()] = config.compute_learning_rate(step)
            for function, arguments in gradient_calls:
                function(*arguments)
            if tolerance is not None:
                cost = (
                    self._context.objective.compute_cost(values[0])
                    if batch_size
                    else outputs.item(-1)
                )
                change, previous_cost = abs(cost - previous_cost), cost
                if is_halted := change < tolerance or not math.isfinite(cost):
                    break
            step += 1
            for function, arguments in update_calls:
                function(*arguments)
        return Checkpoint(step, np.array(values), previous_cost), is_halted

    def _get_compiled_step(self, batch_size: int) -> _CompiledStep:
        if batch_size not in self._steps_by_batch_size:
            self._steps_by_batch_size[batch_size] = self._compile_step(batch_size)
        return self._steps_by_batch_size[batch_size]

    def _compile_step(self, batch_size: int) -> _CompiledStep:
        """Return the calls for a batch of `batch_size` rows, or for all the rows if it is 0."""
        context, objective = self._context, self._context.objective
        block = self._design_matrix.allocate_batch(batch_size)
        load_batch: Callable[[Any], object] = partial(block.__setitem__, ...)
        if self._is_wide and context.config.shuffle:
            load_batch = partial(
                self._design_matrix.matrix.T.take, axis=0, out=block.T[None], mode="clip"
            )
        blocks = [block] if batch_size else objective.compiled.blocks
        tape = Tape(context.program, blocks, batch_size or objective.row_count)
        graph, time, learning_rate = self._graph, np.zeros(()), np.array(context.config.rate)
        values = [tape.parameters, *(np.empty_like(tape.parameters) for _ in graph.inputs[1:])]
        arrays = dict(zip(graph.inputs, values, strict=True)) | {
            graph.gradient: tape.result[: len(tape.parameters)],
            graph.time: time,
            graph.learning_rate: learning_rate,
        }
        for variable, vector in context.config.vector_constants.items():
            arrays[graph.vector_constants[variable]] = vector
        update_calls = _compile_update(graph, arrays)
        return _CompiledStep(
            load_batch, values, time, learning_rate, tape.result, tape.calls, update_calls
        )

    def _iter_batches(self, step: int, max_count: int) -> Iterable[Any]:
        """Return the argument of `load_batch` for each of the next few updates."""
        if (batches := self._context.batches) is None:
            return repeat(None, max_count)
        matrix = self._design_matrix.matrix
        values_per_row = 1 if self._is_wide else max(len(matrix), 1)
        max_count = min(max_count, max(1, _MAX_GATHERED_VALUES // (batches.size * values_per_row)))
        indices, bounds = batches.get_batches(step, max_count)
        rows: Any
        if not batches.should_shuffle and indices[-1] - indices[0] + 1 == len(indices):
            rows = matrix[:, indices[0] : indices[-1] + 1]
        elif self._is_wide and not batches.should_shuffle:
            starts = indices[bounds[:-1]].tolist()
            return (matrix[:, start : start + batches.size] for start in starts)
        else:
            rows = indices[None] if self._is_wide else self._design_matrix.select_rows(indices)
        if bounds[-1] == batches.size * (len(bounds) - 1):
            return rows.reshape(len(rows), len(bounds) - 1, batches.size).swapaxes(0, 1)
        return (rows[:, start:end] for start, end in pairwise(bounds.tolist()))


def _compile_update(graph: UpdateGraph, arrays: dict[Node, FloatArray]) -> list[Call]:
    """Return calls that overwrite `graph.inputs` in place. `arrays` has each variable's buffer."""
    last_use = {arg: node for node in graph.nodes for arg in node.args}
    carried = list(zip(graph.inputs, graph.outputs, strict=True))
    calls: list[Call] = []
    for node in graph.nodes:
        if node.op == "number":
            arrays[node] = np.array(node.label)
        elif node.args:
            operands = [arrays[arg] for arg in node.args]
            arrays[node] = np.empty(np.broadcast(*operands).shape)
            for input_node, output_node in carried:
                is_dead = (
                    last_use.get(input_node, input_node).serial <= node.serial
                    and input_node not in graph.outputs
                )
                if output_node is node and is_dead:
                    arrays[node] = arrays[input_node]
            calls.append(build_elementwise_call(node.op, operands, arrays[node]))
    # Every remaining output is read before any input is overwritten.
    pending = [
        (arrays[input_node], arrays[output_node], np.empty_like(arrays[input_node]))
        for input_node, output_node in carried
        if arrays[input_node] is not arrays[output_node]
    ]
    calls += [(np.copyto, (temporary, output_node)) for _, output_node, temporary in pending]
    return calls + [(np.copyto, (input_node, temporary)) for input_node, _, temporary in pending]
