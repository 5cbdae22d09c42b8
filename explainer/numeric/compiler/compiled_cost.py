"""A model's cost and its derived gradient, lowered to one expression graph."""

from collections.abc import Mapping
from functools import cached_property

from explainer.array_types import FloatArray
from explainer.numeric.compiler.array_lowering import ArrayLowering, count_entries
from explainer.numeric.compiler.design_matrix import AccessPattern, DesignMatrix
from explainer.numeric.compiler.graph import Graph, Node, collect_nodes
from explainer.numeric.compiler.lowering import lower_to_ufuncs, rewrite_shared_products
from explainer.numeric.compiler.program import Program
from explainer.numeric.compiler.tape import compute_block_size
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model

_MAX_UNCOMPRESSED_VALUES = 4000


class CompiledCost:
    """The programs and data of one cost. It is thread-safe: only `__init__` changes the graph."""

    def __init__(
        self,
        model: Model,
        derivation: Derivation,
        data: Mapping[Variable, FloatArray],
        row_count: int,
        access_pattern: AccessPattern,
    ) -> None:
        graph = Graph()
        nodes = {
            variable: graph.make_leaf("variable", variable, count_entries(variable.shape))
            for variable in model.parameters
        }
        nodes |= {variable: graph.make_constant(value) for variable, value in model.fixed.items()}
        nodes |= {
            variable: graph.make_leaf("data", variable, count_entries(variable.shape))
            for variable in data
        }
        count_nodes = (
            (model.total_count_symbol, graph.make_number(row_count)),
            (model.row_count_symbol, graph.row_count),
        )
        lowering = ArrayLowering(
            graph,
            nodes | {variable: node for variable, node in count_nodes if variable is not None},
        )
        lowering.define((model.definitions | derivation.definitions).items())
        self.parameters = [lowering.bindings[variable] for variable in model.parameters]
        self.gradient = [
            graph.broadcast_node(lowering.lower(derivation.gradient[node.label]), node.size)
            for node in self.parameters
        ]
        self.cost = lowering.lower(model.cost)
        self._safe_logs = lowering.safe_logs
        self._ufunc_outputs = lower_to_ufuncs(
            graph, [*rewrite_shared_products(graph, self.gradient), self.cost]
        )
        self.design_matrix = DesignMatrix(
            [*self.gradient, self.cost, *self._ufunc_outputs], data, row_count, access_pattern
        )

    def build_program(self, outputs: list[Node]) -> Program:
        """Return a program that evaluates `outputs` from the parameters and the design matrix."""
        return Program(outputs, self.parameters, self.design_matrix.nodes)

    @cached_property
    def cost_program(self) -> Program:
        """The program whose only output is the cost."""
        return self.build_program(self._ufunc_outputs[-1:])

    @cached_property
    def gradient_program(self) -> Program:
        """The program whose outputs are the partial derivatives."""
        return self.build_program(self._ufunc_outputs[:-1])

    @cached_property
    def joint_program(self) -> Program:
        """The program whose outputs are the partial derivatives, followed by the cost."""
        return self.build_program(self._ufunc_outputs)

    @cached_property
    def hessian_program(self) -> Program:
        """The gradient with functions not expanded to ufuncs, so each keeps its derivative rule."""
        return self.build_program(self.gradient)

    @cached_property
    def blocks(self) -> list[FloatArray]:
        """Blocks equivalent to the dataset. A small one is not compressed, so sums stay exact."""
        design_matrix = self.design_matrix
        if (
            design_matrix.row_count * design_matrix.column_count > _MAX_UNCOMPRESSED_VALUES
            and design_matrix.r_factor is not None
        ):
            return [design_matrix.r_factor]
        return design_matrix.build_blocks(compute_block_size(self.gradient_program))

    @property
    def block_row_count(self) -> int:
        """The number of rows in `blocks`."""
        return sum(block.shape[1] for block in self.blocks)

    def can_fail_silently(self, is_batched: bool) -> bool:
        """Return whether the cost can leave its domain while the gradient stays finite."""
        safe_nodes = self._safe_logs.union(() if is_batched else collect_nodes(self.gradient))
        return any(
            node.degree and node.op in ("log", "sqrt", "pow") and node not in safe_nodes
            for node in collect_nodes([self.cost])
        )
