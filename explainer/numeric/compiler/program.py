"""Groups the nodes of one shape, so that one NumPy call evaluates a whole layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.numeric.compiler.array_operations import ARRAY_OPS
from explainer.numeric.compiler.graph import Node, NodeEvaluator, collect_nodes
from explainer.numeric.work import NUMPY_CALL_OPERATIONS, count_element_operations

_MIN_BLAS_SIZE = 8  # with this many rows and columns, a product runs at the full speed of BLAS
_BLAS_SPEEDUP = 8  # of a multiply-add in such a product, over one elementwise operation


@dataclass(eq=False)
class GroupSelection:
    """The members of `group` at `indices`. Each entry of an array counts as one member."""

    group: NodeGroup
    indices: IntArray

    @cached_property
    def indexer(self) -> slice | IntArray:
        """A slice if `indices` are consecutive, else `indices`."""
        first, last = int(self.indices[0]), int(self.indices[-1])
        return slice(first, last + 1) if (np.diff(self.indices) == 1).all() else self.indices

    @property
    def value_indices(self) -> IntArray:
        """The indices of the members among the `value_count` values of the group."""
        entries = self.group.entries
        return self.indices if entries is None else entries[self.indices]


@dataclass(eq=False)
class NodeGroup:
    """Nodes of one shape, or one array. Their values have the shape (members, data rows or 1)."""

    op: str
    members: list[Node]
    is_per_row: bool = False
    operands: tuple[GroupSelection, ...] = ()
    # For sums: which entries of (first operand) @ (second operand).T the members are. If None,
    # few entries would be used, so the operands are multiplied pairwise instead.
    entries: IntArray | None = None

    def __len__(self) -> int:
        return self._entry_count

    @cached_property
    def _entry_count(self) -> int:
        return sum(member.size for member in self.members)

    @property
    def uses_arrays(self) -> bool:
        """Whether the group is one operation on arrays."""
        return self.members[0].uses_arrays

    @property
    def is_elementwise(self) -> bool:
        """Whether each member is computed from the same member of each operand."""
        return self.op != "dot" and self.op not in ARRAY_OPS and self.entries is None

    @property
    def value_count(self) -> int:
        """The number of values computed, which for sums may exceed the number of members."""
        if self.entries is None:
            return len(self)
        return len(self.operands[0].indices) * len(self.operands[1].indices)

    @property
    def reads_rows(self) -> bool:
        """Whether the group is evaluated during a pass over the rows."""
        return self.is_per_row or self.op == "sum"

    def deduplicate_indices(self, indices: IntArray) -> IntArray:
        """Return an operand's `indices`, reduced to one if all are equal and `op` broadcasts."""
        return indices[:1] if self.is_elementwise and (indices == indices[0]).all() else indices


@dataclass
class ProgramStage:
    """One pass over the rows, and the scalars that depend on its sums. Stage 0 has no pass."""

    row_groups: list[NodeGroup] = field(default_factory=list)
    sum_groups: list[NodeGroup] = field(default_factory=list)
    scalar_groups: list[NodeGroup] = field(default_factory=list)


class Program:
    """The node groups that compute `outputs`, in evaluation order."""

    def __init__(
        self, outputs: Sequence[Node], parameters: Sequence[Node], columns: Sequence[Node]
    ) -> None:
        self.outputs = outputs
        nodes = collect_nodes(outputs)
        self.output_count = sum(output.size for output in outputs)
        self.uses_arrays = any(node.uses_arrays for node in (*nodes, *parameters, *columns))
        self.parameters = NodeGroup("variable", list(parameters))
        self.columns = NodeGroup("column", list(columns), is_per_row=True)
        self.constants = NodeGroup(
            "constant", [node for node in nodes if not node.is_dynamic and not node.is_per_row]
        )
        groups_by_shape: dict[int, NodeGroup] = {}
        for node in nodes:
            if node.is_dynamic and node.args and node.op != "view":
                groups_by_shape.setdefault(
                    node.shape_id, NodeGroup(node.op, [], node.is_per_row)
                ).members.append(node)
        self.groups = list(groups_by_shape.values())
        self.locations: dict[Node, tuple[NodeGroup, int]] = {}
        for group in (self.parameters, self.columns, self.constants):
            self._register_members(group)
        for group in self.groups:
            # Sorting by operand index lets the operands be read as slices.
            if not group.uses_arrays:
                group.members.sort(key=lambda node: [self.locations[arg][1] for arg in node.args])
            self._register_members(group)
            self._link_operands(group)
        self.stages = self._build_stages()
        self._constant_evaluator = NodeEvaluator(self.constants.members)

    def evaluate_constants(self, row_count: int) -> FloatArray:
        """Return the values of the constant nodes for a dataset of `row_count` rows."""
        values = self._constant_evaluator.evaluate(lambda _: float(row_count))
        if self.uses_arrays and values:
            return np.concatenate(values, axis=None, dtype=float)
        return np.array(values, dtype=float)

    def count_operations(self, row_count: int) -> int:
        """Return the operations of one evaluation on `row_count` rows."""
        row_operations = sum(
            self.count_row_operations(group) * count_element_operations(group.op)
            for stage in self.stages
            for group in (*stage.row_groups, *stage.sum_groups)
        )
        call_operations = NUMPY_CALL_OPERATIONS * (1 + len(self.groups))
        return call_operations + self.common_array_operations + row_operations * row_count

    @cached_property
    def common_array_operations(self) -> int:
        """The operations on arrays that do not depend on the number of rows."""
        return sum(
            len(group)
            if group.op == "sum"
            else self.count_row_operations(group) * count_element_operations(group.op)
            for group in self.groups
            if group.uses_arrays and not group.is_per_row
        )

    @staticmethod
    def count_row_operations(group: NodeGroup) -> int:
        """Return the elementary operations of `group` for one row."""
        if not group.uses_arrays:
            return len(group.operands[0].indices) if group.op == "dot" else len(group)
        operand_sizes = [len(selection.indices) for selection in group.operands]
        match group.op:
            case "dot":
                sizes = [len(group), operand_sizes[1]]
            case "sum":
                sizes = operand_sizes
            case "matmul":
                sizes = group.members[0].label
            case "inv" | "det":
                sizes = [math.isqrt(operand_sizes[0])] * 3
            case _:
                return max(operand_sizes)
        return math.prod(sizes) // (_BLAS_SPEEDUP if min(sizes) >= _MIN_BLAS_SIZE else 1)

    @cached_property
    def output_locations(self) -> dict[NodeGroup, tuple[IntArray, IntArray]]:
        """For each group that holds outputs: their output indices, and their member indices."""
        locations: dict[NodeGroup, list[tuple[IntArray, IntArray]]] = {}
        start = 0
        for output in self.outputs:
            group, member_indices = self._locate_entries(output)
            output_indices = np.arange(start, start := start + output.size)
            locations.setdefault(group, []).append((output_indices, member_indices))
        return {group: tuple(np.concatenate(pairs, axis=1)) for group, pairs in locations.items()}

    def select_nodes(self, nodes: Sequence[Node]) -> GroupSelection:
        """Return the selection of `nodes`, which must belong to one group."""
        return GroupSelection(
            self.locations[nodes[0]][0], np.array([self.locations[node][1] for node in nodes])
        )

    def _locate_entries(self, node: Node) -> tuple[NodeGroup, IntArray]:
        """Return the group and member indices of the entries. A view shares its operand's."""
        if node in self.locations:
            group, start = self.locations[node]
            return group, np.arange(start, start + node.size)
        group, indices = self._locate_entries(node.args[0])
        return group, indices[node.label.compute_indices()]

    def _register_members(self, group: NodeGroup) -> None:
        start = 0
        for node in group.members:
            self.locations[node] = group, start
            start += node.size

    def _link_array_operands(self, group: NodeGroup) -> None:
        if group.op == "sum":
            group.entries = np.arange(len(group))
        group.operands = tuple(
            GroupSelection(
                source, np.broadcast_to(indices, len(group if group.is_elementwise else indices))
            )
            for source, indices in map(self._locate_entries, group.members[0].args)
        )

    def _link_operands(self, group: NodeGroup) -> None:
        if group.uses_arrays:
            self._link_array_operands(group)
            return
        if group.op == "dot":
            factors = [*member.split_args()[0] for member in group.members]
            group.operands = (
                self.select_nodes(factors),
                self.select_nodes(group.members[0].split_args()[1]),
            )
            return
        group.operands = tuple(
            map(self.select_nodes, zip(*(member.args for member in group.members), strict=True))
        )
        if group.op == "sum":
            spans = [
                np.arange(selection.indices.min(), selection.indices.max() + 1)
                for selection in group.operands
            ]
            if len(spans[0]) * len(spans[1]) <= 3 * len(group):
                first, second = group.operands
                group.entries = (first.indices - spans[0][0]) * len(spans[1])
                group.entries += second.indices - spans[1][0]
                group.operands = (
                    GroupSelection(first.group, spans[0]),
                    GroupSelection(second.group, spans[1]),
                )

    def _build_stages(self) -> list[ProgramStage]:
        stages = [ProgramStage() for _ in range(1 + max(output.stage for output in self.outputs))]
        for group in self.groups:
            if not group.is_per_row:
                stage = stages[group.members[0].stage]
                (stage.sum_groups if group.op == "sum" else stage.scalar_groups).append(group)
        for stage in stages:
            required_groups = {
                selection.group for group in stage.sum_groups for selection in group.operands
            }
            for group in reversed(self.groups):
                if group.is_per_row and group in required_groups:
                    stage.row_groups.append(group)
                    required_groups.update(selection.group for selection in group.operands)
            stage.row_groups.reverse()
        return stages
