"""The design matrix of a cost, and its QR compression.

The matrix is stored transposed: axis 0 runs over the data columns, and axis 1 over the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np

from explainer.array_types import FloatArray, IntArray
from explainer.numeric.compiler.graph import Node, NodeEvaluator, collect_nodes
from explainer.numeric.linalg import MIN_WIDE_SIZE, compute_r_factor, split_range
from explainer.numeric.parallel import limit_blas_threads, map_in_parallel, split_in_half
from explainer.symbolic.expressions import Variable

_MAX_TRANSPOSED_COLUMNS, _MAX_TRANSPOSED_ROWS = 70, 4
_BLOCK_VALUES = 100_000
_MAX_SHORT_BATCH_SIZE = 128

AccessPattern = Literal["whole", "slices", "rows"]  # determines the memory layout


def select_access_pattern(row_count: int, batch_size: int | None, shuffle: bool) -> AccessPattern:
    """Return how a training run reads the rows: all at once, in slices, or by index."""
    if batch_size is None or batch_size >= row_count:
        return "whole"
    return "rows" if shuffle or batch_size <= _MAX_SHORT_BATCH_SIZE else "slices"


class DesignMatrix:
    """The per-row values that do not depend on the parameters, such as x, x², 1 − y and 1."""

    def __init__(
        self,
        roots: Sequence[Node],
        data: Mapping[Variable, FloatArray],
        row_count: int,
        access_pattern: AccessPattern = "whole",
    ) -> None:
        nodes = collect_nodes(roots)
        # The columns of one dot are made adjacent, so that it reads a slice of the matrix.
        consumers = sorted(nodes, key=lambda node: -len(node.args) if node.op == "dot" else 0)
        operands = (*node.args for node in consumers if node.is_dynamic)
        self.nodes = list(dict.fromkeys(arg for arg in operands if arg.is_column))
        self.column_count = sum(node.size for node in self.nodes)
        self.row_count = row_count
        self.is_bilinear = all(
            arg.is_linear for node in nodes if node.op == "sum" for arg in node.args
        )
        self._data = data
        self._is_batched = access_pattern != "whole"
        self.has_contiguous_rows = access_pattern == "rows" or (
            self._is_batched and self.column_count >= MIN_WIDE_SIZE
        )
        self._spans = split_range(row_count, max(2048, _BLOCK_VALUES // max(self.column_count, 1)))
        self._evaluator = NodeEvaluator(self.nodes)

    def is_batch_row_major(self, batch_size: int) -> bool:
        """Return whether a batch of `batch_size` rows is stored with each row contiguous.

        Matrix products have less overhead on contiguous columns, but transposing a wide batch is
        slow.
        """
        return (
            self.has_contiguous_rows
            and self.column_count > _MAX_TRANSPOSED_COLUMNS
            and batch_size > _MAX_TRANSPOSED_ROWS
        )

    def allocate_batch(self, batch_size: int) -> FloatArray:
        """Return an uninitialized block for `batch_size` rows."""
        return np.empty(
            (self.column_count, batch_size),
            order="F" if self.is_batch_row_major(batch_size) else "C",
        )

    @cached_property
    def matrix(self) -> FloatArray:
        """The uncompressed values, of shape (column count, row count)."""
        matrix = np.empty(
            (self.column_count, self.row_count), order="F" if self.has_contiguous_rows else "C"
        )

        def fill_spans(row_spans: list[slice]) -> None:
            for span, block in zip(row_spans, self._iter_blocks(row_spans), strict=True):
                matrix[:, span] = block

        map_in_parallel(fill_spans, split_in_half(self._spans))
        return matrix

    def build_blocks(self, max_rows: int) -> list[FloatArray]:
        """Return the matrix in blocks of at most `max_rows` rows.

        Full-batch blocks are contiguous, because NumPy releases the GIL only on contiguous arrays.
        """
        row_spans = split_range(self.row_count, max_rows)
        if self._is_batched or len(row_spans) == 1:
            return [self.matrix[:, span] for span in row_spans]
        column_count = self.column_count
        buffer = np.empty(column_count * self.row_count)  # one allocation is fastest

        def build_block(span: slice) -> FloatArray:
            block = buffer[column_count * span.start : column_count * span.stop]
            return self._fill_block(block.reshape(column_count, span.stop - span.start), span)

        return map_in_parallel(build_block, row_spans)

    def select_rows(self, row_indices: IntArray) -> FloatArray:
        """Return a block that holds a copy of the rows at `row_indices`."""
        if self.matrix.flags.c_contiguous:
            return self.matrix.take(row_indices, axis=1)
        return self.matrix.T.take(row_indices, axis=0).T

    @cached_property
    @limit_blas_threads()
    def r_factor(self) -> FloatArray | None:
        """The transposed R of the rows' QR factorization, or None if it cannot replace the rows.

        Each sum must be of a product of two linear combinations of the columns. It then depends on
        the rows X only through XᵀX, which equals RᵀR.
        """
        if not self.is_bilinear or not self.nodes:
            return None
        if self.row_count <= self.column_count:
            return self.matrix
        with np.errstate(all="ignore"):
            r_factor = compute_r_factor(self._iter_blocks, self._spans)
        return np.ascontiguousarray(r_factor.T) if np.isfinite(r_factor).all() else None

    def _iter_blocks(self, row_spans: list[slice]) -> Iterator[FloatArray]:
        """Yield the block of each of `row_spans`. All share one buffer, which each overwrites."""
        column_count = self.column_count
        buffer = np.empty(column_count * max(span.stop - span.start for span in row_spans))
        for span in row_spans:
            width = span.stop - span.start
            yield self._fill_block(
                buffer[: column_count * width].reshape(column_count, width), span
            )

    def _fill_block(self, block: FloatArray, span: slice) -> FloatArray:
        columns = self._evaluator.evaluate(
            lambda leaf: self._data[leaf.label][span].T if leaf.label else 1.0
        )
        start = 0
        for node, values in zip(self.nodes, columns, strict=True):
            block[start : (start := start + node.size)] = values
        return block
