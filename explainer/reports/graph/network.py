"""The units-and-weights diagram of a layered network, recognized in its computation graph."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np

from explainer.document import NetworkDiagram, NetworkUnit, NetworkWeight, Role, Style
from explainer.printing.matrices import select_visible_indices
from explainer.quantities.graph_values import GraphValues
from explainer.reports.graph.diagram import format_label, format_symbol, split_operation
from explainer.symbolic.computation_graph import ComputationGraph
from explainer.symbolic.expressions import MatrixTranspose, Variable
from explainer.symbolic.model.layout import make_entry_variable

type Shading = Literal["value", "gradient"]

_MAX_VISIBLE_UNITS = 8
_LAYER_COUNTS = range(3, 9)  # with the input layer
_CURVE_FUNCTIONS = ("exp", "log", "sqrt", "sin", "cos", "tan")  # a*exp(b*x) is not a network


class _Connection(NamedTuple):
    """A product of a weight and `source` that is added into `target`."""

    source: Variable
    weight: Variable
    target: Variable
    is_transposed: bool  # whether the rows of `weight` belong to `source`


def _find_unit(graph: ComputationGraph, variable: Variable) -> Variable:
    """Return the activation that the term `variable` is added into, or else its sum."""
    has_activation = False
    while variable.role is not Role.PREDICTION and len(graph.edges[variable]) == 1:
        consumer = graph.nodes[graph.indices[graph.edges[variable][0].consumer]]
        is_unary = len(consumer.inputs) == 1  # a typed-out sigmoid is a chain of these
        is_sum = split_operation(consumer.formula)[0] in ("+", "-") and not has_activation
        if not (is_unary or is_sum) or isinstance(consumer.formula, MatrixTranspose):
            break
        has_activation, variable = has_activation or is_unary, consumer.variable
    return variable


def _iter_connections(graph: ComputationGraph) -> Iterator[_Connection]:
    def remove_transpose(variable: Variable) -> Variable:
        node = graph.nodes[graph.indices[variable]]
        return node.inputs[0] if isinstance(node.formula, MatrixTranspose) else variable

    for variable, formula, inputs in graph.nodes:
        if len(inputs) != 2 or (operation := split_operation(formula)[0]) not in ("*", "@"):
            continue
        factors = [remove_transpose(operand) for operand in inputs]
        is_weight = [factor.role is Role.PARAMETER for factor in factors]
        if sum(is_weight) == 1 and (operation == "@" or not variable.shape):
            index = is_weight.index(True)
            is_transposed = (index == 1) != (factors[index] is not inputs[index])
            target = _find_unit(graph, variable)
            yield _Connection(factors[1 - index], factors[index], target, is_transposed)


def _assign_layers(connections: list[_Connection]) -> list[list[Variable]]:
    """Return the variables of each layer, or [] unless all connections join adjacent layers."""
    depths: dict[Variable, int] = {}
    for source, _, target, _ in connections:
        depth = depths.setdefault(source, 0) + 1
        if depths.setdefault(target, depth) != depth:
            return []
    return [
        [variable for variable in depths if depths[variable] == depth]
        for depth in sorted(set(depths.values()))
    ]


def _scale_to_unit_magnitude(numbers: Any) -> list[float]:
    """Return `numbers` divided by their largest magnitude, with 0 for a non-finite one."""
    finite = np.nan_to_num(np.array(numbers, float), posinf=0, neginf=0)
    return (finite / (abs(finite).max(initial=0) or 1)).tolist()


def build_network_diagram(
    values: GraphValues, style: Style, shading: Shading = "value"
) -> NetworkDiagram | None:
    """Return the network in the unfolded graph of `values`, or None without a hidden layer."""
    graph = values.graph
    connections = list(_iter_connections(graph))
    layers = _assign_layers(connections)
    is_layered = len(layers) in _LAYER_COUNTS and all(
        variable.role is Role.INPUT for variable in layers[0]
    )
    if not is_layered or graph.root in layers[-1]:
        return None
    if all(
        not unit.shape
        and split_operation(graph.nodes[graph.indices[unit]].formula)[0] in _CURVE_FUNCTIONS
        for unit in layers[1]
    ):
        return None
    numbers = values.values if shading == "value" else values.gradients
    visible_units: dict[Variable, list[tuple[int, int]]] = {}  # entry index, index in the layer
    unit_layers = []
    for layer in layers:
        entries = [
            (variable, index) for variable in layer for index in range(np.size(numbers[variable]))
        ]
        layer_numbers = np.concatenate([np.ravel(numbers[variable]) for variable in layer])
        intensities = _scale_to_unit_magnitude(abs(layer_numbers))
        units: list[NetworkUnit | None] = []
        for entry_index in select_visible_indices(len(entries), _MAX_VISIBLE_UNITS):
            if entry_index is None:
                units.append(None)
                continue
            variable, index = entries[entry_index]
            visible_units.setdefault(variable, []).append((index, len(units)))
            symbol = make_entry_variable(variable, (index,)) if variable.shape else variable
            label = format_label(layer_numbers[entry_index], style)
            units.append(NetworkUnit(format_symbol(symbol), label, intensities[entry_index]))
        unit_layers.append(tuple(units))

    weights: dict[tuple[int, int, int], float] = {}
    for source, weight, target, is_transposed in connections:
        shape = np.size(numbers[target]), np.size(numbers[source])
        if np.size(numbers[weight]) != shape[0] * shape[1]:
            return None
        matrix = np.reshape(
            np.transpose(numbers[weight]) if is_transposed else numbers[weight], shape
        )
        depth = next(index for index, layer in enumerate(layers) if source in layer)
        for column, source_index in visible_units.get(source, ()):
            for row, target_index in visible_units.get(target, ()):
                weights[depth, source_index, target_index] = matrix[row, column]
    intensities = _scale_to_unit_magnitude(list(weights.values()))
    return NetworkDiagram(
        f"The network, shaded by {shading}",
        tuple(unit_layers),
        tuple(NetworkWeight(*key, value) for key, value in zip(weights, intensities, strict=True)),
        Role.PREDICTION if shading == "value" else Role.GRADIENT,
    )
