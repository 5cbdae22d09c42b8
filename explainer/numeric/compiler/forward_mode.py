"""Evaluates a program for a batch of parameter vectors, or of derivative directions.

Arrays have a leading batch axis. Forward-mode differentiation makes the Hessian as accurate as the
gradient, whatever the scales of the parameters.
"""

from collections.abc import Iterator
from copy import copy
from functools import partial, reduce

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.numeric.compiler.array_operations import ARRAY_OPS
from explainer.numeric.compiler.dual_numbers import (
    PIECEWISE_CONSTANT_OPS,
    Dual,
    add_duals,
    add_tangents,
    apply_dual_array_function,
    apply_dual_operation,
    contract_operands,
    index_dual,
    multiply_matrices,
    select_member_sums,
)
from explainer.numeric.compiler.program import GroupSelection, NodeGroup, Program, ProgramStage
from explainer.numeric.compiler.tape import split_blocks
from explainer.numeric.linalg import compute_weighted_gram
from explainer.numeric.parallel import map_in_parallel, split_in_half

_MAX_LIVE_VALUES = 1 << 21  # in memory at one time
_CACHED_VALUES = 1 << 18
_MAX_SINGLE_PASS_VALUES = 1 << 15  # below this, one pass for the whole batch is fastest
_MIN_BLOCK_ROWS = 512
_GROUP_OVERHEAD_OPERATIONS = 125_000


def evaluate_outputs(
    program: Program, blocks: list[FloatArray], row_count: int, parameter_vectors: FloatArray
) -> FloatArray:
    """Return a row of the outputs of `program` for each row of `parameter_vectors`."""
    results = np.empty((len(parameter_vectors), program.output_count))
    for span in _iter_batch_slices(
        program, len(parameter_vectors), _count_values_per_row(program), blocks
    ):
        evaluator = DualEvaluator(program, row_count, Dual(parameter_vectors[span, :, None]))
        for stage in program.stages[1:]:
            evaluator.finish_stage(stage, evaluator.compute_sums(stage, blocks))
        for group, (output_indices, member_indices) in program.output_locations.items():
            results[span, output_indices] = evaluator.duals[group].value[..., member_indices, 0]
    return results


def compute_jacobian(
    program: Program,
    blocks: list[FloatArray],
    row_count: int,
    parameters: FloatArray,
    directions: FloatArray | None = None,
) -> FloatArray:
    """Return the derivative of each output (row) with respect to each parameter (column).

    With `directions`, the columns are the directional derivatives along its rows.
    """
    directions = np.eye(len(parameters)) if directions is None else directions
    if is_piecewise_constant(program):
        return np.zeros((program.output_count, len(directions)))
    evaluator = DualEvaluator(program, row_count, Dual(parameters[:, None], directions[..., None]))
    for stage in program.stages[1:]:
        value_count = (
            evaluator.batch_size
            * evaluator.values_per_row
            * sum(block.shape[1] for block in blocks)
        )
        is_single_pass = evaluator.batch_size == 1 or value_count < _MAX_SINGLE_PASS_VALUES
        evaluator.finish_stage(
            stage,
            evaluator.compute_sums(stage, blocks)
            if is_single_pass
            else _compute_sums_by_chain_rule(evaluator, stage, blocks),
        )
    derivatives = np.zeros((len(directions), program.output_count))
    for group, (output_indices, member_indices) in program.output_locations.items():
        if (tangent := evaluator.duals[group].scaled_tangent) is not None:
            derivatives[:, output_indices] = tangent[:, member_indices, 0]
    return derivatives.T


def count_jacobian_operations(program: Program, row_count: int) -> int:
    """Return the operations of one call of `compute_jacobian` on `row_count` rows."""
    direction_factor = len(program.parameters) / (8 if has_one_dot(program) else 2)
    overhead = _GROUP_OVERHEAD_OPERATIONS * len(program.groups)
    return overhead + int(program.count_operations(row_count) * (2 + direction_factor))


def has_one_dot(program: Program) -> bool:
    """Return whether `program` has one dot of data columns, so its Hessian is a Gram matrix."""
    return sum(len(group) for group in program.groups if _is_column_dot(group)) == 1


def is_piecewise_constant(program: Program) -> bool:
    """Return whether the parameters affect the outputs only through sign() or step()."""
    differentiable_groups = {program.parameters}
    for group in program.groups:
        if group.op not in PIECEWISE_CONSTANT_OPS and any(
            selection.group in differentiable_groups for selection in group.operands
        ):
            differentiable_groups.add(group)
    return differentiable_groups.isdisjoint(program.output_locations)


def _is_column_dot(group: NodeGroup) -> bool:
    return group.op == "dot" and group.operands[1].group.op == "column"


def _count_values_per_row(program: Program) -> int:
    return 1 + sum(len(group) for group in program.groups if group.is_per_row)


def _iter_batch_slices(
    program: Program, batch_size: int, values_per_row: int, blocks: list[FloatArray]
) -> Iterator[slice]:
    row_values = values_per_row * min(blocks[0].shape[1], _MIN_BLOCK_ROWS)
    slice_size = max(1, _MAX_LIVE_VALUES // (row_values + program.common_array_operations + 1))
    return (slice(start, start + slice_size) for start in range(0, batch_size, slice_size))


class DualEvaluator:
    """Evaluates a program on dual numbers, one stage at a time."""

    def __init__(self, program: Program, row_count: int, parameters: Dual) -> None:
        self.program = program
        self.batch_size = len(
            parameters.value if parameters.tangent is None else parameters.tangent
        )
        self.values_per_row = _count_values_per_row(program)
        constants = Dual(program.evaluate_constants(row_count)[:, None])
        self.duals = {program.parameters: parameters, program.constants: constants}
        self._evaluate_groups(program.stages[0].scalar_groups)

    def compute_sums(self, stage: ProgramStage, blocks: list[FloatArray]) -> list[Dual]:
        """Return the value of each sum group of `stage` over `blocks`."""
        cached_row_count = _CACHED_VALUES // (self.batch_size * self.values_per_row)
        block_halves = split_in_half(
            split_blocks(blocks, max(_MIN_BLOCK_ROWS, cached_row_count, 4 * len(blocks[0])))
        )
        return reduce(
            add_duals, map_in_parallel(partial(self._accumulate_sums, stage), block_halves)
        )

    def finish_stage(self, stage: ProgramStage, sums: list[Dual]) -> None:
        """Store the `sums` of `stage`, and evaluate the scalars that depend on them."""
        self.duals.update(zip(stage.sum_groups, sums, strict=True))
        self._evaluate_groups(stage.scalar_groups)

    def _accumulate_sums(self, stage: ProgramStage, blocks: list[FloatArray]) -> list[Dual]:
        evaluator = copy(self)
        evaluator.duals = dict(self.duals)

        def sum_block(block: FloatArray) -> list[Dual]:
            evaluator.evaluate_rows(stage, block)
            return [evaluator._contract(group) for group in stage.sum_groups]

        return reduce(add_duals, map(sum_block, blocks))

    def evaluate_rows(self, stage: ProgramStage, block: FloatArray) -> None:
        """Evaluate the per-row groups of `stage` on `block`."""
        self.duals[self.program.columns] = Dual(block)
        self._evaluate_groups(stage.row_groups)

    def select(self, selection: GroupSelection) -> Dual:
        """Return the dual of the members in `selection`."""
        dual, indexer = self.duals[selection.group], selection.indexer
        selects_all = isinstance(indexer, slice) and len(selection.indices) == len(selection.group)
        return dual if selects_all else index_dual(dual, (..., indexer, slice(None)))

    def _evaluate_groups(self, groups: list[NodeGroup]) -> None:
        for group in groups:
            if group.op in ("dot", "matmul"):
                self.duals[group] = self._contract(group)
            elif group.op in ARRAY_OPS:
                self.duals[group] = apply_dual_array_function(group, self.select(group.operands[0]))
            else:
                self.duals[group] = apply_dual_operation(
                    group.op, list(map(self._select_as_view, group.operands))
                )

    def _select_as_view(self, selection: GroupSelection) -> Dual:
        """Return the same as `select`, but broadcast a repeated member instead of copying it."""
        if (
            isinstance(selection.indexer, slice)
            or (selection.indices != selection.indices[0]).any()
        ):
            return self.select(selection)
        repeat_count = len(selection.indices)
        member = self.select(GroupSelection(selection.group, selection.indices[:1]))
        return Dual._make(
            a if a is None else np.broadcast_to(a, (*a.shape[:-2], repeat_count, a.shape[-1]))
            for a in member
        )

    def _contract(self, group: NodeGroup) -> Dual:
        """Return the dual of a `dot`, `sum` or `matmul`, which is linear in each operand."""
        a, b = map(self.select, group.operands)
        a_term = None if (da := a.scaled_tangent) is None else contract_operands(group, da, b.value)
        b_term = None if (db := b.scaled_tangent) is None else contract_operands(group, a.value, db)
        return Dual(contract_operands(group, a.value, b.value), add_tangents(a_term, b_term))


class _PartialEvaluator(DualEvaluator):
    """Evaluates a stage's sums with the dots of data columns constant, except in `dot`.

    Without `dot`, `indices` selects from the batch of `parent`. With it, `indices` selects members
    of `dot`, and each is expanded to its coefficients only in the sums. A dot of 600 weights
    therefore needs a batch of size 1.
    """

    def __init__(
        self, parent: DualEvaluator, indices: IntArray, dot: NodeGroup | None, values_per_row: int
    ) -> None:
        self.program = parent.program
        self.batch_size = len(indices) or 1
        self.values_per_row = values_per_row
        self._dot, self._member_indices = dot, indices
        self.duals = {
            group: Dual(value, tangent[indices], scale)
            if tangent is not None and dot is None and len(indices)
            else Dual(value)
            for group, (value, tangent, scale) in parent.duals.items()
        }

    def _contract(self, group: NodeGroup) -> Dual:
        if not (_is_column_dot(group) or (self._dot and group.op == "sum")):
            return super()._contract(group)
        a, b = map(self.select, group.operands)
        value = contract_operands(group, a.value, b.value)
        if group is self._dot:
            unit_tangents = np.eye(len(group))[self._member_indices, :, None]
            return Dual(value, unit_tangents, np.broadcast_to(1.0, value.shape))
        if self._dot is None or group.op == "dot" or (a.tangent is None and b.tangent is None):
            return Dual(value)
        return Dual(value, self._differentiate_by_coefficients(group, a, b, self._dot.operands[1]))

    def _differentiate_by_coefficients(
        self, group: NodeGroup, a: Dual, b: Dual, dot_columns: GroupSelection
    ) -> FloatArray:
        """Return the tangents of each sum's terms, contracted with each of `dot_columns`."""
        columns, second_operand = self.select(dot_columns).value, group.operands[1]
        has_same_columns = second_operand.group is dot_columns.group and np.array_equal(
            second_operand.indices, dot_columns.indices
        )
        first, da, second, db = a.value, a.scaled_tangent, b.value, b.scaled_tangent
        if has_same_columns and da is not None and da.size == columns.shape[1]:
            products = compute_weighted_gram(columns, da.ravel())
        else:
            if group.entries is not None:
                first, da = first[:, None], None if da is None else da[:, :, None]
                db = None if db is None else db[:, None]
            terms = add_tangents(
                None if da is None else da * second, None if db is None else first * db
            )
            assert terms is not None
            products = columns @ terms.reshape(self.batch_size, -1, columns.shape[1]).swapaxes(1, 2)
        return select_member_sums(group, products.reshape(-1, group.value_count))


def _compute_sums_by_chain_rule(
    evaluator: DualEvaluator, stage: ProgramStage, blocks: list[FloatArray]
) -> list[Dual]:
    """Return the sums of `stage`, differentiated through each dot and each direct operand."""
    is_direct = np.zeros(evaluator.batch_size, dtype=bool)
    paths = list[tuple[NodeGroup | None, FloatArray]]()
    for group in stage.row_groups:
        for selection in group.operands:
            if (
                selection.group.is_per_row
                or (tangent := evaluator.select(selection).scaled_tangent) is None
            ):
                continue
            if _is_column_dot(group):
                paths.append((group, tangent[..., 0]))
            else:
                is_direct |= tangent.any(axis=(1, 2))
    if is_direct.any() or not paths:
        paths.append((None, np.eye(evaluator.batch_size)[:, is_direct]))
    tangents: list[FloatArray | None] = [None] * len(stage.sum_groups)
    for dot, coefficient_tangents in paths:
        indices = np.arange(len(dot)) if dot else np.flatnonzero(is_direct)
        values_per_row = evaluator.values_per_row + (
            sum(group.value_count for group in stage.sum_groups) if dot else 0
        )
        batch_sums = [
            _PartialEvaluator(evaluator, indices[span], dot, values_per_row).compute_sums(
                stage, blocks
            )
            for span in _iter_batch_slices(
                evaluator.program, len(indices) or 1, values_per_row, blocks
            )
        ]
        for sum_index, duals in enumerate(zip(*batch_sums, strict=True)):
            if partial_derivatives := [
                dual.tangent[..., 0] for dual in duals if dual.tangent is not None
            ]:
                path_tangent = multiply_matrices(
                    coefficient_tangents, np.concatenate(partial_derivatives)
                )
                tangents[sum_index] = add_tangents(tangents[sum_index], path_tangent[..., None])
    return [
        Dual(dual.value, tangent) for dual, tangent in zip(batch_sums[0], tangents, strict=True)
    ]
