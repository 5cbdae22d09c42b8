"""Formulas that use every array operation, in both conventions."""

from types import SimpleNamespace

import numpy as np

from explainer.dataset.features import Dataset
from explainer.document import Role
from explainer.numeric.objective import Objective
from explainer.symbolic.arrays import (
    DesignMatrix,
    FeatureVector,
    MatrixProduct,
    make_array_call,
    make_ones,
)
from explainer.symbolic.expressions import (
    TWO,
    ZERO,
    Frac,
    MatrixTranspose,
    RowSum,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.shapes import ROW_AXIS
from tests.support.array_models import INPUTS, ROW_COUNT, make_array

W, A = make_array("W", Role.PARAMETER, 3, 2), make_array("A", Role.PARAMETER, 3, 3)
b, w = make_array("b", Role.PARAMETER, 3), make_array("w", Role.PARAMETER, 2)
c = Variable("c", Role.PARAMETER)
x, y = (
    make_array("x", Role.INPUT, 2, is_per_row=True),
    make_array("y", Role.TARGET, 3, is_per_row=True),
)
X, Y = make_array("X", Role.INPUT, ROW_AXIS, 2), make_array("Y", Role.TARGET, ROW_AXIS, 3)
C = make_array("C", Role.PLAIN, 3, 3)
matmul, transpose, call = MatrixProduct, MatrixTranspose, make_array_call
z, Z = add(matmul(W, x), b), add(matmul(X, transpose(W)), b)
outer = matmul(z, transpose(x))


def sum_rows(term):
    """Return the sum of `term` over the data rows."""
    return RowSum(term, ROW_COUNT)


# Each formula stands as the gradient of the parameter that has its shape.
FORMULAS = {
    "outer product": (W, sum_rows(matmul(subtract(call("softmax", z), y), transpose(x)))),
    "sum of outer products": (W, sum_rows(add(mul(c, outer), matmul(y, transpose(x)), W))),
    "weighted outer product": (W, sum_rows(mul(matmul(transpose(w), x), outer))),
    "outer product in a chain": (W, sum_rows(matmul(A, outer, transpose(W), W))),
    "transposed outer product": (W, sum_rows(transpose(matmul(x, transpose(z))))),
    "per-row matrices": (A, sum_rows(matmul(make_call("tanh", outer), transpose(add(outer, x))))),
    "per-row inverse": (b, sum_rows(matmul(call("inv", add(call("diag", mul(z, z)), C)), y))),
    "per-row softmax of a matrix": (W, sum_rows(call("softmax", outer))),
    "backward pass": (w, sum_rows(mul(matmul(transpose(W), z), make_call("sigmoid", x)))),
    "scalar times a parameter": (b, sum_rows(mul(call("logsumexp", z), b))),
    "log softmax": (c, sum_rows(matmul(transpose(y), make_call("log", call("softmax", z))))),
    "constant product": (b, sum_rows(mul(matmul(C, y), c))),
    "all rows": (W, matmul(transpose(Frac(subtract(call("softmax", Z), Y), ROW_COUNT)), X)),
    "column sums": (b, matmul(transpose(make_call("relu", Z)), make_ones(ROW_AXIS, ROW_COUNT))),
    "reassociated chain": (w, matmul(transpose(X), matmul(X, transpose(X), X, w))),
    "Gram matrix": (w, matmul(transpose(X), X, w)),
    "norms": (c, add(call("norm", Z), call("norm1", Z), power(call("norm", matmul(X, w)), TWO))),
    "nested sum": (b, mul(call("sum", Frac(Z, call("norm", Z))), b)),
    "inverse": (A, mul(call("det", add(A, C)), transpose(call("inv", add(A, C))))),
    "trace and diag": (A, mul(call("trace", matmul(A, C, A)), call("diag", call("diag", A)))),
    "softmax of a matrix": (W, matmul(call("softmax", matmul(W, transpose(W))), add(W, w))),
    "quadratic form": (c, matmul(transpose(b), A, b)),
    "parameter itself": (A, transpose(A)),
}


def build_objective(parameter, formula, row_count):
    """Return an objective on random rows, in which `formula` stands as the gradient."""
    generator = np.random.default_rng(0)
    values = {variable: generator.normal(size=row_count) for variable in INPUTS}
    values[y] = values[Y] = np.eye(3)[generator.integers(3, size=row_count)]
    model = Model(
        (W, A, b, w, c),
        {x: FeatureVector(*INPUTS), X: DesignMatrix(*INPUTS)},
        call("sum", make_call("sin", formula)),
        fixed={C: 4 * np.eye(3) + generator.uniform(size=(3, 3))},
        row_count_symbol=ROW_COUNT,
    )
    gradient = dict.fromkeys(model.parameters, ZERO) | {parameter: formula}
    derivation = SimpleNamespace(definitions={}, gradient=gradient)
    return Objective(model, derivation, Dataset(values, values, np.arange(row_count) + 1))
