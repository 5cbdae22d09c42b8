"""The computation graph of a loss: one node for each input and for each operation."""

from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import count
from typing import NamedTuple

from sympy import Add, Expr, Mul

from explainer.document import Role
from explainer.errors import InputError
from explainer.symbolic.arrays import (
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    Ones,
    get_shape,
    is_squared_norm,
)
from explainer.symbolic.dependencies import (
    select_definitions,
)
from explainer.symbolic.differentiation.identities import Pullback
from explainer.symbolic.differentiation.row_costs import extract_row_costs, make_loss_variable
from explainer.symbolic.differentiation.steps import derive_local_partial
from explainer.symbolic.expressions import (
    EULER,
    PI,
    ZERO,
    Diff,
    Neg,
    RowSum,
    Variable,
    add,
    find_variables,
    mul,
    power,
    rebuild_node,
    remove_row_index,
    rewrite_nodes,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.matrix_algebra import simplify_array_expression
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import COST, Model

MAX_NODE_COUNT = 2000


class GraphSizeError(InputError):
    """A graph has more than `MAX_NODE_COUNT` nodes."""


class GraphNode(NamedTuple):
    """An input, whose `formula` is None, or an operation on the variables of earlier nodes."""

    variable: Variable  # without the row index
    formula: Expr | None
    inputs: tuple[Variable, ...]  # once for each use, so x·x has two


class GraphEdge(NamedTuple):
    """One use of a value. `term` is what it adds to the gradient of that value."""

    consumer: Variable
    term: Expr  # in terms of Diff(root, consumer) and the variables of nodes
    local_derivative: Expr | None  # None if arrays are involved


@dataclass(frozen=True, eq=False)
class ComputationGraph:
    """`nodes` in evaluation order: the inputs, then the operations, and the root last."""

    nodes: tuple[GraphNode, ...]
    is_folded: bool
    row_count_symbol: Variable | None

    @property
    def root(self) -> Variable:
        """The variable of the last node."""
        return self.nodes[-1].variable

    @cached_property
    def input_count(self) -> int:
        """The number of inputs, which is the index of the first operation."""
        return sum(node.formula is None for node in self.nodes)

    @cached_property
    def indices(self) -> dict[Variable, int]:
        """The index in `nodes` of each variable."""
        return {node.variable: index for index, node in enumerate(self.nodes)}

    @cached_property
    def indices_by_name(self) -> dict[str, int]:
        """The index in `nodes` of each variable's name."""
        return {variable.name: index for variable, index in self.indices.items()}

    @cached_property
    def edges(self) -> dict[Variable, list[GraphEdge]]:
        """The uses of each variable, in evaluation order."""
        edges: dict[Variable, list[GraphEdge]] = {node.variable: [] for node in self.nodes}
        for node in self.nodes:
            for operand, edge in self._iter_edges(node):
                edges[operand].append(edge)
        return edges

    def _iter_edges(self, node: GraphNode) -> Iterator[tuple[Variable, GraphEdge]]:
        if node.formula is None:
            return
        # With placeholders, all operations of one form share a cached derivation.
        slots = [
            Variable(f"#{index}", shape=operand.shape) for index, operand in enumerate(node.inputs)
        ]
        slot_by_operand, unused_slots = dict(zip(node.inputs, slots, strict=True)), iter(slots)

        def insert_slot(expr: Expr) -> Expr | None:
            if expr not in slot_by_operand:
                return expr if isinstance(expr, Ones) else None
            return slot_by_operand[expr] if self.is_folded else next(unused_slots)

        template = rewrite_nodes(node.formula, insert_slot)
        output, adjoint = _make_placeholders(template)
        operands: dict[Expr, Expr] = dict(zip(slots, node.inputs, strict=True))
        operands |= {output: node.variable, adjoint: Diff(self.root, node.variable)}
        is_scalar = not any(variable.shape for variable in (output, *find_variables(template)))
        for slot, operand in zip(slots, node.inputs, strict=True):
            term, local_derivative = _derive_term(template, slot, is_scalar, self.row_count_symbol)
            if local_derivative is not None:
                local_derivative = substitute_nodes(local_derivative, operands)
            yield (
                operand,
                GraphEdge(node.variable, substitute_nodes(term, operands), local_derivative),
            )


def _make_placeholders(template: Expr) -> tuple[Variable, Variable]:
    shape = get_shape(template)
    return Variable("#result", shape=shape), Variable("#adjoint", shape=shape)


@lru_cache(maxsize=1024)
def _derive_term(
    template: Expr, slot: Variable, is_scalar: bool, row_count_symbol: Variable | None
) -> tuple[Expr, Expr | None]:
    """Return what `template` adds to the gradient of `slot`, and the scalar local derivative."""
    output, adjoint = _make_placeholders(template)
    if is_scalar:
        derivative = derive_local_partial(output, template, slot).result
        return mul(adjoint, derivative), derivative
    terms = list(Pullback(slot, row_count_symbol).iter_terms(template, adjoint))
    if not terms:
        return mul(ZERO, slot), None
    term = simplify_array_expression(add(*terms))
    return term if template.is_Atom else substitute_nodes(term, {template: output}), None


def select_root(model: Model) -> tuple[Variable, Expr]:
    """Return the root of the graph and its formula: an objective's J, or the loss ℓ of one row."""
    used_names = {variable.name for variable in model.variables}
    if model.row_count_symbol is None:
        return Variable(choose_unused_name([COST.name], used_names), Role.COST), model.loss
    row_costs = list(extract_row_costs(model, used_names)[1].items())
    if len(row_costs) > 1:
        raise InputError(
            f"The cost combines {len(row_costs)} sums over the rows, so one row has no single "
            "loss to draw. Write the cost as one sum or mean, such as mean((yhat - y)^2)."
        )
    if row_costs:
        return row_costs[0]
    # A cost in matrix form is evaluated on a design matrix of one row.
    return make_loss_variable(used_names, is_per_row=False), model.loss


def build_computation_graph(model: Model, is_folded: bool = False) -> ComputationGraph:
    """Return the graph of `model`, with one node for each definition if `is_folded`.

    Raise GraphSizeError if it has more than `MAX_NODE_COUNT` nodes.
    """
    root, loss = select_root(model)
    definitions = {
        variable: formula
        for variable, formula in model.definitions.items()
        if not isinstance(formula, FeatureVector | DesignMatrix)
    } | {root: loss}
    constants = {EULER, PI, model.row_count_symbol}
    builder = _GraphBuilder({variable.name for variable in model.variables}, constants)
    for variable, formula in select_definitions(definitions, [root]).items():
        formula = rewrite_nodes(formula, _reduce_to_single_row)
        builder.add_node(formula if is_folded else builder.split(formula), variable, is_folded)
    return ComputationGraph(builder.list_nodes(), is_folded, model.row_count_symbol)


def _reduce_to_single_row(expr: Expr) -> Expr | None:
    if isinstance(expr, RowSum):  # over the graph's only row
        return rewrite_nodes(expr.args[0], _reduce_to_single_row)
    return remove_row_index(expr) if isinstance(expr, Variable) else None


class _GraphBuilder:
    def __init__(self, used_names: Container[str], constants: Container[Expr]) -> None:
        self.constants = constants
        self.operations: dict[Variable, GraphNode] = {}
        self.inputs: dict[Variable, GraphNode] = {}
        letter = next((letter for letter in "vut" if f"{letter}1" not in used_names), "v")
        names = (f"{letter}{number}" for number in count(1))
        self.unused_names = (name for name in names if name not in used_names)

    def list_nodes(self) -> tuple[GraphNode, ...]:
        return (*self.inputs.values(), *self.operations.values())

    def _find_inputs(self, expr: Expr) -> Iterator[Variable]:
        if isinstance(expr, Variable):
            if expr not in self.constants:
                yield expr
        elif not isinstance(expr, Ones):
            for argument in expr.args:
                yield from self._find_inputs(argument)

    def add_node(
        self, formula: Expr, variable: Variable | None = None, is_folded: bool = False
    ) -> Variable:
        """Add a node for `formula` and return its variable, which is new if `variable` is None."""
        if variable is None:
            variable = Variable(next(self.unused_names), Role.INTERMEDIATE)
            variable = variable.with_shape(get_shape(formula))
        variable, inputs = remove_row_index(variable), tuple(self._find_inputs(formula))
        for operand in inputs:
            if operand not in self.operations:
                self.inputs.setdefault(operand, GraphNode(operand, None, ()))
        inputs = tuple(dict.fromkeys(inputs)) if is_folded else inputs
        self.operations[variable] = GraphNode(variable, formula, inputs)
        if len(self.inputs) + len(self.operations) > MAX_NODE_COUNT:
            advice = "Write the model with arrays." if is_folded else "Fold it, with --fold."
            raise GraphSizeError(f"A graph may have at most {MAX_NODE_COUNT:,} nodes. {advice}")
        return variable

    def _name_operation(self, formula: Expr) -> Expr:
        """Return the variable of a new node for `formula`, unless it is a variable or constant."""
        is_operation = formula.args and next(self._find_inputs(formula), None) is not None
        return self.add_node(formula) if is_operation else formula

    def _split_operand(self, operand: Expr) -> Expr:
        return self._name_operation(self.split(operand))

    def split(self, expr: Expr) -> Expr:
        """Return the last operation of `expr`, after adding a node for each earlier one."""
        if not expr.args or isinstance(expr, Ones):
            return expr
        if is_squared_norm(expr):  # one operation, since ‖u‖ alone has no derivative at 0
            return power(self.split(expr.base), expr.exp)
        if not isinstance(expr, Add | Mul | MatrixProduct):
            return rebuild_node(expr, [self._split_operand(operand) for operand in expr.args])
        result = self.split(expr.args[0])
        for operand in expr.args[1:]:
            left = self._name_operation(result)
            if isinstance(expr, Add) and isinstance(operand, Neg):
                result = subtract(left, self._split_operand(operand.args[0]))
            elif isinstance(expr, MatrixProduct) and not get_shape(left):
                result = mul(left, self._split_operand(operand))
            else:
                result = rebuild_node(expr, [left, self._split_operand(operand)])
        return result
