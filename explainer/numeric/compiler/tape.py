"""Compiles a program to a list of NumPy calls on preallocated buffers.

Blocks of rows are processed in parallel, and every result is written in place.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.numeric.compiler.array_operations import ARRAY_OPS, apply_array_operation
from explainer.numeric.compiler.graph import get_ufunc
from explainer.numeric.compiler.program import GroupSelection, NodeGroup, Program, ProgramStage
from explainer.numeric.linalg import split_range
from explainer.numeric.parallel import CORE_COUNT, map_in_parallel

Call = tuple[Callable[..., Any], tuple[Any, ...]]

_BLOCK_OPERATIONS = 1_750_000  # a smaller block would be finished before another thread started
_CACHED_VALUES = 400_000
_MIN_BLOCK_ROWS = 256
_SUMS_PER_BLOCK_ROW = 64  # each block stores its own sums, so large gradients need long blocks
_CLIP_SIZE_THRESHOLD = 4000  # `clip` has more overhead than `maximum`, but twice its throughput
_MIN_IN_PLACE_ROWS = 512  # on fewer, NumPy's check for overlap takes longer than the operation
_INF = np.array(np.inf)


def run_calls(calls: list[Call]) -> None:
    """Call each function of `calls` with its arguments, in order."""
    for function, arguments in calls:
        function(*arguments)


def _run_blocks_and_reverse(blocks: list[list[Call]]) -> None:
    """Reverse `blocks` after the pass, so the next begins with those still in the CPU cache."""
    for calls in blocks:
        run_calls(calls)
    blocks.reverse()


def build_elementwise_call(op: str, operands: list[FloatArray], out: FloatArray) -> Call:
    """Return a call that writes the elementwise operation `op` of `operands` to `out`."""
    if op == "step":
        return np.greater, (*operands, 0.0, out)
    function = get_ufunc(op)
    if op in ("max", "min"):  # these take `out` by keyword only
        limit, array = sorted(operands, key=np.size)
        if limit.ndim == 0 and array.size > _CLIP_SIZE_THRESHOLD:
            return array.clip, (limit, _INF, out) if op == "max" else (-_INF, limit, out)
        return partial(function, out=out), tuple(operands)
    return function, (*operands, out)


class Tape:
    """The `calls` that compute `result` from the buffer `parameters`. It is not thread-safe."""

    def __init__(self, program: Program, blocks: Sequence[FloatArray], row_count: int) -> None:
        self.program, self._blocks = program, blocks
        self.calls: list[Call] = []
        self._offsets: dict[NodeGroup, int] = {}
        self._regions: dict[NodeGroup, FloatArray] = {}
        self._allocate_memory()
        self._regions[program.constants][:] = program.evaluate_constants(row_count)
        self.parameters = self._regions[program.parameters]
        for stage in program.stages:
            if stage.sum_groups:
                self._add_pass(stage)
            for group in stage.scalar_groups:
                operands = [self._select_scalars(selection, group) for selection in group.operands]
                self.calls.append(_build_group_call(group, operands, self._regions[group][:, None]))
        addresses = np.empty(program.output_count, dtype=int)
        for group, (output_indices, member_indices) in program.output_locations.items():
            addresses[output_indices] = self._get_addresses(GroupSelection(group, member_indices))
        # The result must stay valid when `parameters` is updated, so it is never a view of it.
        select = _gather_rows if addresses.min() < len(self.parameters) else _select_rows
        self.result = select(self._memory, addresses, self.calls)

    def evaluate(self, parameters: FloatArray) -> FloatArray:
        """Return the outputs at `parameters`, in a buffer that the next evaluation overwrites."""
        self.parameters[:] = parameters
        run_calls(self.calls)
        return self.result

    def _allocate_memory(self) -> None:
        """Allocate one array for all the values that are not per row."""
        program = self.program
        groups = [program.parameters, program.constants]
        # Groups of outputs come last, in order, so that the result can be a view of them.
        output_groups = [group for group in program.output_locations if group not in groups]
        groups += [
            group
            for group in program.groups
            if not (group.is_per_row or group in program.output_locations)
        ]
        groups += output_groups
        sizes = [group.value_count for group in groups]
        self._memory, offset = np.zeros(sum(sizes)), 0
        for group, size in zip(groups, sizes, strict=True):
            self._regions[group] = self._memory[offset : offset + size]
            self._offsets[group] = offset
            offset += size

    def _get_addresses(self, selection: GroupSelection) -> IntArray:
        return self._offsets[selection.group] + selection.value_indices

    def _select_scalars(self, selection: GroupSelection, consumer: NodeGroup) -> FloatArray:
        addresses = self._get_addresses(selection)
        if selection.group is self.program.constants:
            return self._memory[consumer.deduplicate_indices(addresses), None]
        if consumer.op == "dot" and consumer.uses_arrays and selection is consumer.operands[0]:
            transposed_addresses = addresses.reshape(len(consumer), -1).T
            if (np.diff(transposed_addresses.ravel()) == 1).all():  # BLAS reads Wᵀ from W
                entries = self._memory[addresses[0] : addresses[-1] + 1]
                return entries.reshape(transposed_addresses.shape).T
        return _select_rows(
            self._memory[:, None], consumer.deduplicate_indices(addresses), self.calls
        )

    def _add_pass(self, stage: ProgramStage) -> None:
        """Append the calls of one pass. Sums are per block, so threads do not affect rounding."""
        blocks = split_blocks(self._blocks, 2 * compute_block_size(self.program))
        block_sizes = [block.shape[1] for block in blocks]
        buffer_indices, buffer_heights = _assign_buffers(
            stage, max(block_sizes) >= _MIN_IN_PLACE_ROWS
        )
        block_sums = {
            group: np.zeros((len(blocks), group.value_count))
            if len(blocks) > 1
            else self._regions[group][None]
            for group in stage.sum_groups
        }
        scalar_operands = {
            (group, operand_index): self._select_scalars(selection, group)
            for group in stage.row_groups
            for operand_index, selection in enumerate(group.operands)
            if not selection.group.is_per_row
        }
        thread_count = min(CORE_COUNT, len(blocks))
        thread_calls: list[list[list[Call]]] = [[] for _ in range(thread_count)]
        scratch = [
            [np.empty(height * max(block_sizes)) for height in buffer_heights] for _ in thread_calls
        ]
        for index, block in enumerate(blocks):
            calls, buffers = list[Call](), scratch[index % thread_count]
            thread_calls[index % thread_count].append(calls)
            arrays = {self.program.columns: block}
            for group in stage.row_groups:
                size = len(group) * block.shape[1]
                arrays[group] = buffers[buffer_indices[group]][:size].reshape(len(group), -1)
            arrays |= {group: sums[index] for group, sums in block_sums.items()}
            for group in (*stage.row_groups, *stage.sum_groups):
                operands = [
                    _select_rows(
                        arrays[selection.group], group.deduplicate_indices(selection.indices), calls
                    )
                    if selection.group.is_per_row
                    else scalar_operands[group, operand_index]
                    for operand_index, selection in enumerate(group.operands)
                ]
                calls.append(_build_group_call(group, operands, arrays[group]))
        if len(blocks) == 1:
            self.calls += calls
            return
        self.calls.append((map_in_parallel, (_run_blocks_and_reverse, thread_calls)))
        self.calls += [
            (np.add.reduce, (sums, 0, None, self._regions[group]))
            for group, sums in block_sums.items()
        ]


def compute_block_size(program: Program) -> int:
    """Return the maximum number of rows in a block for `program`."""
    row_operations = max(program.count_operations(1) - program.count_operations(0), 1)
    cached_row_count = _CACHED_VALUES / max(len(program.columns), 1)
    return max(
        int(min(_BLOCK_OPERATIONS / row_operations, cached_row_count)),
        _MIN_BLOCK_ROWS,
        sum(len(group) for group in program.groups if group.op == "sum" and group.uses_arrays)
        // _SUMS_PER_BLOCK_ROW,
    )


def split_blocks(blocks: Sequence[FloatArray], max_rows: int) -> list[FloatArray]:
    """Return views of `blocks` that have at most `max_rows` rows each."""
    return [block[:, span] for block in blocks for span in split_range(block.shape[1], max_rows)]


def _assign_buffers(
    stage: ProgramStage, allow_in_place: bool
) -> tuple[dict[NodeGroup, int], list[int]]:
    """Return the buffer index of each per-row group, and the member count of each buffer.

    A buffer is reused after the last use of its group.
    """
    last_use = {
        selection.group: consumer
        for consumer in (*stage.row_groups, *stage.sum_groups)
        for selection in consumer.operands
    }
    buffer_indices: dict[NodeGroup, int] = {}
    buffer_heights: list[int] = []
    free_buffers: list[int] = []
    for group in stage.row_groups:
        source_groups = dict.fromkeys(selection.group for selection in group.operands)
        released_buffers = [
            buffer_indices[source]
            for source in source_groups
            if source in buffer_indices and last_use[source] is group
        ]
        # NumPy's sign is several times slower in place.
        candidates = (
            released_buffers + free_buffers
            if allow_in_place and group.is_elementwise and group.op != "sign"
            else free_buffers
        )
        buffer_index = next(
            (index for index in candidates if buffer_heights[index] == len(group)),
            len(buffer_heights),
        )
        if buffer_index == len(buffer_heights):
            buffer_heights.append(len(group))
        buffer_indices[group] = buffer_index
        free_buffers = [other for other in released_buffers + free_buffers if other != buffer_index]
    return buffer_indices, buffer_heights


def _select_rows(array: FloatArray, indices: IntArray, calls: list[Call]) -> FloatArray:
    """Return `array[indices]`: a view if they are evenly spaced, else a gather buffer."""
    stride = int(indices[1] - indices[0]) if len(indices) > 1 else 1
    if stride > 0 and (len(indices) < 3 or (np.diff(indices) == stride).all()):
        return array[indices[0] : indices[-1] + 1 : stride]
    return _gather_rows(array, indices, calls)


def _gather_rows(array: FloatArray, indices: IntArray, calls: list[Call]) -> FloatArray:
    gathered = np.empty((len(indices), *array.shape[1:]))
    calls.append((array.take, (indices, 0, gathered, "clip")))
    return gathered


def _build_group_call(group: NodeGroup, operands: list[FloatArray], out: FloatArray) -> Call:
    if group.op == "dot":
        return _build_matmul_call(operands[0].reshape(len(group), -1), operands[1], out)
    if group.op in ARRAY_OPS:
        return _build_array_call(group, operands, out)
    if group.op != "sum":
        # NumPy has a fast path for one-dimensional and scalar operands.
        is_flat = all(array.size == 1 or array.shape == out.shape for array in operands)
        if is_flat and 1 in out.shape:
            return build_elementwise_call(
                group.op, [array.squeeze() for array in operands], out.squeeze()
            )
        return build_elementwise_call(
            group.op, [array.squeeze() if array.size == 1 else array for array in operands], out
        )
    first, second = operands
    if group.entries is None:
        return np.vecdot, (first, second, out)
    return _build_matmul_call(first, second.T, out.reshape(len(first), len(second)))


def _build_array_call(group: NodeGroup, operands: list[FloatArray], out: FloatArray) -> Call:
    label = group.members[0].label
    if group.op == "rowmax":
        return np.maximum.reduce, (operands[0].reshape(label, -1, out.shape[1]), 1, None, out)
    if group.op == "matmul" and not group.is_per_row:
        left, right = operands[0].reshape(label.rows, -1), operands[1].reshape(label.inner, -1)
        return _build_matmul_call(left, right, out.reshape(label.rows, -1))
    return lambda: np.copyto(out, apply_array_operation(group.op, label, *operands)), ()


def _build_matmul_call(left: FloatArray, right: FloatArray, out: FloatArray) -> Call:
    """`dot` has less overhead than `matmul`, but would copy a non-contiguous operand."""
    if left.flags.forc and right.flags.forc:
        return left.dot, (right, out)
    return np.matmul, (left, right, out)
