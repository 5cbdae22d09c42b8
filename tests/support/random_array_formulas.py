"""Random array formulas, each paired with an independent implementation for `autograd`."""

import operator

import autograd.numpy as anp

from explainer.document import Role
from explainer.symbolic.arrays import MatrixProduct, make_array_call
from explainer.symbolic.expressions import (
    TWO,
    Frac,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import make_call


def compute_softmax(scores):
    """Return the softmax over the last axis."""
    return anp.exp(scores) / anp.sum(anp.exp(scores), axis=-1, keepdims=True)


ELEMENTWISE_OPERATIONS = [
    (lambda u: make_call("tanh", u), anp.tanh),
    (lambda u: make_call("sin", u), anp.sin),
    (lambda u: make_call("sigmoid", u), lambda u: 1 / (1 + anp.exp(-u))),
    (lambda u: make_call("relu", u), lambda u: u * (u > 0)),
    (lambda u: make_call("log", make_call("sigmoid", u)), lambda u: -anp.log(1 + anp.exp(-u))),
    (lambda u: power(u, TWO), lambda u: u**2),
    (lambda u: mul(NumberLiteral("0.5"), u), lambda u: u / 2),
    (Neg, operator.neg),
]
BINARY_OPERATIONS = [
    (add, operator.add),
    (subtract, operator.sub),
    (mul, operator.mul),
    (lambda u, v: Frac(u, add(TWO, power(v, TWO))), lambda u, v: u / (2 + v**2)),
]


def pair_array_call(function, implementation):
    """Return the builder of a call of `function`, with `implementation`."""
    return lambda u: make_array_call(function, u), implementation


def build_dot(u, v):
    """Return uᵀv."""
    return MatrixProduct(MatrixTranspose(u), v)


class FormulaGenerator:
    """Generates formulas over shared parameters, and records their values and definitions."""

    def __init__(self, random):
        self.random = random
        self.values = {}
        self.definitions = {}
        self.defined_functions = {}

    def choose(self, options):
        """Return a random element of `options`."""
        return options[self.random.integers(len(options))]

    def generate(self, shape, depth):
        """Return a formula of `shape`, and the function that computes it from parameter values."""
        reusable = [variable for variable in self.definitions if variable.shape == shape]
        if reusable and self.random.random() < 0.3:
            variable = self.choose(reusable)
            return variable, self.defined_functions[variable]
        if depth == 0:
            name = f"{'svM'[len(shape)]}{''.join(map(str, shape))}{self.choose([1, 2])}"
            variable = Variable(name, Role.PARAMETER).with_shape(shape)
            self.values.setdefault(variable, self.random.uniform(-1, 1, shape))
            return variable, lambda values: values[variable.name]
        (build, compute), *shapes = self.choose(self.list_operations(shape))
        operands = [
            self.generate(other, depth - 1 - (depth > 1 and self.choose([0, 0, 1])))
            for other in shapes
        ]
        formula = build(*(operand for operand, _ in operands))

        def function(values):
            return compute(*(compute_operand(values) for _, compute_operand in operands))

        if self.random.random() > 0.2:
            return formula, function
        variable = Variable(f"t{len(self.definitions)}", Role.INTERMEDIATE).with_shape(shape)
        self.definitions[variable], self.defined_functions[variable] = formula, function
        return variable, function

    def list_operations(self, shape):
        """Return the operations whose result has `shape`, each with its operands' shapes."""
        size = self.choose([2, 3])
        vector, square = (size,), (size, size)
        operations = [
            (self.choose(ELEMENTWISE_OPERATIONS), shape),
            (self.choose(BINARY_OPERATIONS), shape, shape),
            (self.choose(BINARY_OPERATIONS), shape, self.choose([(), shape[1:]])),
        ]
        if not shape:
            array = self.choose([vector, (size, 2)])
            return [
                *operations,
                (pair_array_call("sum", anp.sum), array),
                (pair_array_call("norm1", lambda u: anp.sum(anp.abs(u))), array),
                (
                    (
                        lambda u: make_array_call("norm", add(u, TWO)),
                        lambda u: anp.sqrt(anp.sum((u + 2) ** 2)),
                    ),
                    array,
                ),
                (
                    (lambda u: power(make_array_call("norm", u), TWO), lambda u: anp.sum(u**2)),
                    array,
                ),
                (pair_array_call("trace", anp.trace), square),
                (
                    (
                        lambda u, v: make_array_call("det", add(u, v)),
                        lambda u, v: anp.linalg.det(u + v),
                    ),
                    square,
                    square,
                ),
                (pair_array_call("logsumexp", lambda u: anp.log(anp.sum(anp.exp(u)))), vector),
                ((build_dot, anp.dot), vector, vector),
                ((lambda u: build_dot(u, u), lambda u: anp.dot(u, u)), vector),
                (
                    (lambda u, a: MatrixProduct(MatrixTranspose(u), a, u), lambda u, a: u @ a @ u),
                    vector,
                    square,
                ),
                (
                    (
                        lambda y, z: build_dot(y, make_call("log", make_array_call("softmax", z))),
                        lambda y, z: y @ anp.log(compute_softmax(z)),
                    ),
                    vector,
                    vector,
                ),
            ]
        operations += [
            (pair_array_call("softmax", compute_softmax), shape),
            ((MatrixProduct, operator.matmul), (shape[0], size), (size, *shape[1:])),
            (
                (MatrixProduct, lambda a, b, c: a @ b @ c),
                (shape[0], size),
                square,
                (size, *shape[1:]),
            ),
        ]
        if len(shape) == 1:
            return [
                *operations,
                (pair_array_call("diag", anp.diag), shape * 2),
                (
                    pair_array_call("logsumexp", lambda u: anp.log(anp.sum(anp.exp(u), axis=1))),
                    (*shape, size),
                ),
                (
                    (
                        lambda u, v, w: MatrixProduct(u, MatrixTranspose(v), w),
                        lambda u, v, w: u * (v @ w),
                    ),
                    shape,
                    vector,
                    vector,
                ),
            ]
        operations += [
            ((MatrixTranspose, anp.transpose), shape[::-1]),
            ((lambda u, v: MatrixProduct(u, MatrixTranspose(v)), anp.outer), shape[:1], shape[1:]),
            ((lambda u, v: add(u, MatrixTranspose(v)), operator.add), shape, shape[1:]),
        ]
        if shape[0] == shape[1]:
            operations += [
                (pair_array_call("diag", anp.diag), shape[:1]),
                (pair_array_call("inv", anp.linalg.inv), shape),
            ]
        return operations
