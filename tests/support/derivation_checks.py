"""Checks by value of every line of an array derivation, including its proofs by index."""

import itertools

import numpy as np

from explainer.symbolic.arrays import get_shape
from explainer.symbolic.differentiation.index_notation import IDENTITY_MATRIX, get_indices
from explainer.symbolic.differentiation.steps import flatten_highlights
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import (
    ArrayEntry,
    Diff,
    IndexSum,
    Variable,
    find_outermost,
    iter_nodes_of_type,
    substitute_nodes,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.shapes import UNIT_AXIS

STEP_SIZE = 1e-6


class LineEvaluator:
    """Evaluates the lines of the derivation of an objective. A pending derivative is numerical."""

    def __init__(self, model, derivation, parameter_values):
        formulas = model.definitions | derivation.intermediates | {COST: model.cost}
        self.formulas = formulas | derivation.restated_formulas
        self.parameter_values = parameter_values | model.fixed
        self.values = evaluate_definitions(derivation.definitions, self.run_forward_pass({}))
        self.derivatives = {}

    def run_forward_pass(self, overrides):
        """Return all values, with `overrides` in place of those variables' own."""
        values = self.parameter_values | overrides

        def evaluate_variable(variable):
            if variable not in values:
                for operand in iter_nodes_of_type([self.formulas[variable]], Variable):
                    if operand in self.formulas:
                        evaluate_variable(operand)
                values[variable] = evaluate_expression(self.formulas[variable], values)

        for variable in self.formulas:
            evaluate_variable(variable)
        return values

    def differentiate(self, expr, variable):
        """Return ∂expr/∂variable by central differences, with the axes of `expr` first."""
        if (expr, variable) not in self.derivatives:
            value, columns = np.asarray(self.values[variable], float), []
            for offset in np.eye(value.size).reshape(value.size, *value.shape) * STEP_SIZE:
                upper, lower = (
                    evaluate_expression(expr, self.run_forward_pass({variable: shifted}))
                    for shifted in (value + offset, value - offset)
                )
                columns.append((upper - lower) / (2 * STEP_SIZE))
            shape = (*get_numeric_shape(expr), *get_numeric_shape(variable))
            self.derivatives[expr, variable] = np.stack(columns, axis=-1).reshape(shape)
        return self.derivatives[expr, variable]

    def evaluate_line(self, formula):
        """Return the value of a line in matrix form."""
        formula, values, placeholders = flatten_highlights(formula), dict(self.values), {}
        for index, derivative in enumerate(iter_nodes_of_type([formula], Diff)):
            variable = derivative.args[1]
            placeholders[derivative] = Variable(f"#{index}").with_shape(variable.shape)
            gradient = self.differentiate(*derivative.args)
            values[placeholders[derivative]] = gradient.reshape(np.shape(values[variable]))
        return evaluate_expression(substitute_nodes(formula, placeholders), values)

    def evaluate_entry(self, formula, index_values):
        """Return the value of a line in index notation. An index out of range raises IndexError."""

        def evaluate_node(node):
            if isinstance(node, IndexSum):
                return self.evaluate_sum(node, index_values)
            if isinstance(node, Diff):
                arrays = [arg.args[0] if get_indices(arg) else arg for arg in node.args]
                indices = [*get_indices(arg) for arg in node.args]
                return self.differentiate(*arrays)[*(index_values[index] for index in indices)]
            index = tuple(index_values[name] for name in get_indices(node))
            if node.args[0] == IDENTITY_MATRIX:
                return float(index[0] == index[1])
            array = evaluate_expression(node.args[0], self.values)
            return array.reshape(get_numeric_shape(node.args[0]))[index]

        nodes = find_outermost(
            formula, lambda node: isinstance(node, IndexSum | Diff | ArrayEntry) or None
        )
        placeholders = {node: Variable(f"#{index}") for index, node in enumerate(nodes)}
        values = {variable: evaluate_node(node) for node, variable in placeholders.items()}
        return evaluate_expression(substitute_nodes(formula, placeholders), self.values | values)

    def evaluate_sum(self, index_sum, index_values):
        """Return the value of `index_sum`, whose index runs over the axis that it indexes."""
        term, index = index_sum.args
        return sum(
            self.evaluate_entry(term, index_values | {index.name: index_value})
            for index_value in range(find_free_indices(term)[index.name])
        )


def get_numeric_shape(expr):
    """Return the shape of `expr` without any unit axis."""
    return tuple(size for size in get_shape(expr) if size != UNIT_AXIS)


def find_free_indices(formula):
    """Return the size of the axis that each free index of `formula` runs over."""
    if isinstance(formula, ArrayEntry):
        return dict(zip(get_indices(formula), get_numeric_shape(formula.args[0]), strict=False))
    sizes = {**find_free_indices(arg) for arg in formula.args}
    if isinstance(formula, IndexSum):
        sizes.pop(formula.args[1].name, None)
    return sizes


def has_known_ranges(formula):
    """Return whether each summation index occurs in its term, as it does not in Σᵢ 1."""
    return all(
        index_sum.args[1].name in find_free_indices(index_sum.args[0])
        for index_sum in iter_nodes_of_type([formula], IndexSum)
    )


def assert_lines_hold(model, derivation, parameter_values):
    """Assert that each line equals its derivative, and that each line of each proof is true."""
    evaluator = LineEvaluator(model, derivation, parameter_values)
    partials = [*derivation.backward_partials, *map(derivation.get_partial, model.parameters)]
    for partial in partials:
        expected = evaluator.evaluate_line(partial.derivative)
        for step in partial.steps:
            actual = evaluator.evaluate_line(step.after)
            assert np.shape(actual) == np.shape(expected), step
            np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-6, err_msg=str(step))
            for substep in step.substeps:
                if substep.rule.startswith("entry") and has_known_ranges(substep.after):
                    assert_entry_line_holds(evaluator, substep)


def assert_entry_line_holds(evaluator, step):
    """Assert that the two sides of `step` are equal for every value of the free indices."""
    sizes = find_free_indices(step.before)
    for combination in itertools.product(*map(range, sizes.values())):
        index_values = dict(zip(sizes, combination, strict=True))
        left, right = (
            evaluator.evaluate_entry(side, index_values) for side in (step.before, step.after)
        )
        np.testing.assert_allclose(right, left, rtol=1e-4, atol=1e-6, err_msg=str(step))
