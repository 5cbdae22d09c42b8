"""Applies an optimizer's assignments to each parameter, for presets and custom rules alike."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.numeric.compiler.graph import Graph, NodeEvaluator, collect_nodes
from explainer.numeric.compiler.lowering import Lowering, lower_to_ufuncs
from explainer.numeric.work import NUMPY_CALL_OPERATIONS
from explainer.symbolic.expressions import Variable
from explainer.training.algorithms.base import (
    AlgorithmTraits,
    CostFunction,
    Iteration,
    OptimizerState,
    Stage,
    StageEntry,
    UpdateInputs,
    UpdatePath,
)
from explainer.training.optimizers import (
    BETA,
    CUSTOM_RULE,
    DIRECTION,
    MULTIPLIER,
    RATE,
    SHRINKAGE,
    THETA,
    G,
    Optimizer,
    T,
)

_OVERHEAD_CALLS = 15  # building an Iteration takes as long as this many NumPy calls
_VELOCITY_TEXT = "The velocity: part of the last one, plus the new gradient."
_SQUARED_AVERAGE_TEXT = "A running average of the squared gradients."
_SHORTER_STEPS_TEXT = "Steep directions get shorter steps."
_MULTIPLIER_TEXT = "Each parameter's multiplier of the learning rate, the same in every update."
# One sentence for each assignment of a preset.
_DESCRIPTIONS = {
    "gd": ["Step against the gradient, which is downhill."],
    "momentum": [_VELOCITY_TEXT, "Step along it."],
    "nesterov": [_VELOCITY_TEXT, "Step along the gradient and the velocity to come."],
    "exponential": ["Step against the gradient. Each update's rate is β times the one before."],
    "adagrad": ["The squared gradients so far, added up.", _SHORTER_STEPS_TEXT],
    "rmsprop": [_SQUARED_AVERAGE_TEXT, _SHORTER_STEPS_TEXT],
    "adam": [
        "A running average of the gradients.",
        _SQUARED_AVERAGE_TEXT,
        "Both start at 0 and so run low at first. This corrects the first,",
        "and this the second.",
        "Step along the average gradient, measured against its usual size.",
    ],
    "newton": ["Subtract the move that solves the equations."],
}
_FIT_GRADIENT_TEXT = (
    "The gradient without the lasso penalty's part. k is λ/m for a weight, and 0 for a bias."
)
_SOFT_THRESHOLD_DESCRIPTIONS = {
    "gd": [
        _FIT_GRADIENT_TEXT,
        "An ordinary step on that gradient.",
        "The soft threshold: move αk towards 0, and stop at 0 rather than cross it.",
    ],
    "momentum": [
        _FIT_GRADIENT_TEXT,
        "An ordinary step on that gradient, plus part of the last move.",
        "The move, after the soft threshold has brought u nearer to 0.",
        "Make that move.",
    ],
}


class UpdateGraph:
    """The assignments for one parameter, as a graph from which every loop is compiled."""

    def __init__(self, optimizer: Optimizer) -> None:
        graph, carried_variables = Graph(), (THETA, *optimizer.state)
        variable_nodes = {
            variable: graph.make_leaf("variable", variable)
            for variable in (*carried_variables, G, RATE, T, MULTIPLIER, SHRINKAGE, DIRECTION)
        }
        self.gradient = variable_nodes[G]
        self.learning_rate = variable_nodes[RATE]
        self.time = variable_nodes[T]
        self.vector_constants = {item: variable_nodes[item] for item in (MULTIPLIER, SHRINKAGE)}
        constants = {
            variable: graph.make_number(value) for variable, value in optimizer.constants.items()
        }
        lowering = Lowering(graph, variable_nodes | constants, should_stack=False)
        assignment_nodes = []
        for variable, formula in optimizer.assignments:
            lowering.define([(variable, formula)])
            assignment_nodes.append(lowering.bindings[variable])
        self.assignment_nodes = lower_to_ufuncs(graph, assignment_nodes)
        # The parameter and then each state variable, before and after the update.
        self.inputs = [variable_nodes[variable] for variable in carried_variables]
        self.outputs = lower_to_ufuncs(
            graph, [lowering.bindings[variable] for variable in carried_variables]
        )
        self.nodes = collect_nodes(self.outputs)
        self.operation_count = sum(bool(node.args) for node in self.nodes)


class AssignmentAlgorithm:
    """Runs the assignments in order. The training loop compiles `graph` and skips the stages."""

    def __init__(
        self, optimizer: Optimizer, vector_constants: Mapping[Variable, FloatArray]
    ) -> None:
        self.optimizer, self._vector_constants = optimizer, vector_constants
        self._multipliers = vector_constants.get(MULTIPLIER)
        self._descriptions = _DESCRIPTIONS.get(optimizer.name, [""] * len(optimizer.assignments))
        if optimizer.is_proximal:
            self._descriptions = _SOFT_THRESHOLD_DESCRIPTIONS[optimizer.name]

    @cached_property
    def graph(self) -> UpdateGraph:
        """The assignments as a graph."""
        return UpdateGraph(self.optimizer)

    @cached_property
    def traits(self) -> AlgorithmTraits:
        """The properties of the preset; none is assumed of a custom rule."""
        beta = self.optimizer.constants.get(BETA, 0.0)
        traits = {
            "gd": AlgorithmTraits(
                "Plain gradient descent", is_plain_descent=True, stability_factor=1
            ),
            "momentum": AlgorithmTraits(
                "Gradient descent with momentum", momentum=beta, stability_factor=1 + beta
            ),
            "nesterov": AlgorithmTraits(
                "Gradient descent with Nesterov's momentum",
                stability_factor=(1 + beta) / (1 + 2 * beta),
            ),
            "newton": AlgorithmTraits("Newton's method", uses_hessian=True),
            "exponential": AlgorithmTraits("Gradient descent with exponential decay"),
            "adagrad": AlgorithmTraits("AdaGrad"),
            "rmsprop": AlgorithmTraits("RMSProp", needs_decay=True),
            "adam": AlgorithmTraits("Adam", needs_decay=True),
            CUSTOM_RULE: AlgorithmTraits("The rule given", needs_decay=True),
        }[self.optimizer.name]
        if self.optimizer.is_proximal:
            addition = "momentum and a soft threshold" if traits.momentum else "a soft threshold"
            title = f"Gradient descent with {addition}"
            traits = replace(traits, title=title, is_plain_descent=False, is_proximal=True)
        if self._multipliers is None:
            return traits
        # The limits that the Hessian gives hold only for one rate that all parameters share.
        title = f"{traits.title.replace('Plain g', 'G')}, at a rate for each parameter"
        return replace(
            traits, title=title, is_plain_descent=False, momentum=None, stability_factor=None
        )

    def init_state(self, parameters: FloatArray) -> OptimizerState:
        """Return zeros for each state variable."""
        return {variable: np.zeros_like(parameters) for variable in self.optimizer.state}

    def prepare_update(self, inputs: UpdateInputs) -> UpdatePath:
        """Return the update as a function of the learning rate."""
        return lambda rate: self.compute_update(inputs._replace(learning_rate=rate))

    def compute_update(self, inputs: UpdateInputs) -> Iteration:
        """Return an Iteration whose last stage, `update`, is elementwise."""
        bindings: dict[Variable, Any] = {
            THETA: inputs.parameters,
            G: inputs.gradient,
            RATE: inputs.learning_rate,
            T: inputs.step + 1.0,
            **self._vector_constants,
            **{entry.quantity: entry.value for stage in inputs.stages for entry in stage.entries},
            **inputs.state,
        }
        values = self._evaluator.evaluate(lambda leaf: bindings[leaf.label])
        entries = []
        for (variable, formula), value, description in zip(
            self.optimizer.assignments, values, self._descriptions, strict=True
        ):
            bindings[variable] = value if np.ndim(value) else np.full_like(inputs.parameters, value)
            entries.append(StageEntry(variable, formula, bindings[variable], description))
        next_state = {variable: np.asarray(bindings[variable]) for variable in inputs.state}
        stages = [*inputs.stages, Stage("update", tuple(entries), is_elementwise=True)]
        if self._multipliers is not None:
            entry = StageEntry(MULTIPLIER, None, self._multipliers, _MULTIPLIER_TEXT)
            stages.insert(0, Stage("multipliers", (entry,)))
        return Iteration(inputs.learning_rate, np.asarray(bindings[THETA]), next_state, (*stages,))

    def count_operations(self, objective: CostFunction) -> int:
        """Return the operations of one NumPy call for each node of the graph, and the overhead."""
        call_operations = NUMPY_CALL_OPERATIONS + objective.layout.size
        return (self.graph.operation_count + _OVERHEAD_CALLS) * call_operations

    @cached_property
    def _evaluator(self) -> NodeEvaluator:
        return NodeEvaluator(self.graph.assignment_nodes)
