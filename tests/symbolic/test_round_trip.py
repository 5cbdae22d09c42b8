"""An accepted formula, printed and parsed again, has the value of what was typed.

Each formula is generated together with its value, which Python's own arithmetic computes. Its text
takes a random notation at every node, so the oracle shares no code with the parser.
"""

import math
import random
from typing import NamedTuple

import numpy as np
import pytest

from explainer.errors import InputError
from explainer.problem.latex import convert_latex
from explainer.problem.options import make_problem
from explainer.problem.schema import Problem
from explainer.symbolic.evaluation import evaluate_definitions, evaluate_expression
from explainer.symbolic.expressions import substitute_nodes
from explainer.symbolic.model.columns import PlaceholderColumn
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.str_printer import to_source
from tests.support.seeds import list_seeds

X = [0.7, 1.3, 2.2]
MEAN = sum(X) / len(X)
PARAMETERS = {"a": 1.7, "b": 0.6, "w1": 1.2, "theta0": 0.9}
SPELLINGS = {
    "x": ["x", "x", "x_i", "xᵢ", "x[i]", "x^{(i)}", "𝑥"],
    "w1": ["w1", "w_1", "w₁", "w_{1}", "w[1]"],
    "theta0": ["theta0", "θ₀", "θ_0", r"\theta_0", "theta[0]"],
}
SUM, SIGNED, PRODUCT, POWER, ATOM = range(5)


def compute_sigmoid(u):
    return 1 / (1 + math.exp(-u))


FUNCTIONS = [
    (math.exp, ["exp({})", "np.exp({})", "e^({})", r"e^{{{}}}", r"\exp\left({}\right)", "EXP({})"]),
    (math.log, ["log({})", "ln({})", r"\ln({})"]),
    (math.log10, ["log10({})", r"\log_{{10}}({})"]),
    (math.sqrt, ["sqrt({})", "√({})", r"\sqrt{{{}}}"]),
    (abs, ["abs({})", "|{}|", r"\left|{}\right|"]),
    (math.tanh, ["tanh({})", r"\tanh[{}]"]),
    (compute_sigmoid, ["σ({})", "(1/(1 + exp(-({}))))"]),
]
FORMULA_COUNT = 150


class Formula(NamedTuple):
    text: str
    precedence: int
    values: list[float]  # one for each row
    parameters: frozenset[str] = frozenset()


def generate_leaf(generator):
    match generator.choice(["number", "x", "x", "mean", "parameter", "parameter"]):
        case "number":
            text, value = generator.choice([("2", 2), ("0.5", 0.5), ("½", 0.5), ("15e-1", 1.5)])
            return Formula(text, ATOM, [value] * 3)
        case "x":
            return Formula(generator.choice(SPELLINGS["x"]), ATOM, X)
        case "mean":
            return Formula(generator.choice(["x̄", r"\bar{x}", "mean(x)"]), ATOM, [MEAN] * 3)
    name = generator.choice(list(PARAMETERS))
    text = generator.choice(SPELLINGS.get(name, [name]))
    return Formula(text, ATOM, [PARAMETERS[name]] * 3, frozenset([name]))


def combine_formulas(generator, function, template, precedence, operands, min_precedences):
    texts = [
        operand.text
        if operand.precedence >= minimum
        else generator.choice(["({})", r"\left({}\right)"]).format(operand.text)
        for operand, minimum in zip(operands, min_precedences, strict=True)
    ]
    values = [function(*row) for row in zip(*(operand.values for operand in operands), strict=True)]
    parameters = frozenset().union(*(operand.parameters for operand in operands))
    return Formula(template.format(*texts), precedence, values, parameters)


def generate_formula(generator, depth):
    if depth == 0:
        return generate_leaf(generator)
    function, templates = generator.choice(FUNCTIONS)
    is_power = function is math.exp
    # Each is a function, its templates, its precedence and the minimum precedence of each operand.
    function, templates, precedence, min_precedences = generator.choice([
        (lambda u, v: u + v, ["{} + {}", "{}+{}"], SUM, [SUM, PRODUCT]),
        (lambda u, v: u - v, ["{} - {}", "{}−{}"], SUM, [SUM, PRODUCT]),
        (lambda u, v: u * v, ["{}*{}", "{}·{}", r"{} \times {}"], PRODUCT, [PRODUCT, POWER]),
        (lambda u, v: u * v, ["{} {}", "{} ({})"], PRODUCT, [POWER, POWER]),
        (lambda u, v: u / v, ["{}/{}", "{} ÷ {}", "{} ./ {}"], PRODUCT, [PRODUCT, POWER]),
        (lambda u, v: u / v, [r"\frac{{{}}}{{{}}}"], ATOM, [SUM, SUM]),
        (math.pow, ["{}^({})", "{}**({})", "{}^{{{}}}"], POWER, [ATOM, SUM]),
        (lambda u: u**2, ["{}²", "{}^2", "{}.^2"], POWER, [ATOM]),
        (lambda u: -u, ["-{}"], SIGNED, [PRODUCT]),
        (function, templates, POWER if is_power else ATOM, [SUM]),
    ])  # fmt: skip
    operands = [generate_formula(generator, generator.randrange(depth)) for _ in min_precedences]
    template = generator.choice(templates)
    return combine_formulas(generator, function, template, precedence, operands, min_precedences)


def parse_and_print(text):
    """Return the names of the model's parameters, and its formula as the product prints it."""
    problem = Problem(model=convert_latex(text))
    model = build_model(problem, [PlaceholderColumn("x"), PlaceholderColumn("y")])
    formula = substitute_nodes(model.definitions[model.predictions[0]], model.definitions)
    return {parameter.name for parameter in model.parameters}, to_source(formula)


def evaluate_in_python(source):
    functions = {name: getattr(math, name) for name in ("exp", "log", "sqrt", "tanh")}
    functions |= {"sigmoid": compute_sigmoid, "softplus": lambda u: math.log1p(math.exp(u))}
    scope = functions | PARAMETERS | {"c": 0, "xbar": MEAN}
    return [eval(source.replace("^", "**"), scope | {"x": x}) for x in X]


@pytest.mark.parametrize("seed", list_seeds(1))
def test_parse_and_print_round_trip_preserves_value(seed):
    generator, accepted_count = random.Random(seed), 0
    for _ in range(FORMULA_COUNT):
        try:
            formula = generate_formula(generator, 5)
        except ArithmeticError, ValueError:  # outside a function's domain
            continue
        try:
            parameters, source = parse_and_print(f"y = {formula.text} + c")
        except InputError:
            continue
        accepted_count += 1
        assert parameters == {"c", *formula.parameters}, formula.text
        expected = pytest.approx(formula.values, rel=1e-9, abs=1e-12)
        assert evaluate_in_python(source) == expected, formula.text
        assert evaluate_in_python(parse_and_print(f"y = {source}")[1]) == expected, formula.text
    assert accepted_count > FORMULA_COUNT * 0.6


ARRAYS = {
    "s": np.array(0.8),
    "u": np.array([0.5, -1.2, 0.9]),
    "v": np.array([1.1, 0.4, -0.7]),
    "A": np.array([[1.5, 0.2, -0.4], [0.7, 2.1, 0.3], [-0.6, 0.1, 1.8]]),
    "B": np.array([[0.9, -0.3, 0.5], [0.2, 1.4, -0.8], [0.4, 0.6, 1.1]]),
}
TRANSPOSES = ["{}^T", "{}^{{T}}", "{}ᵀ", r"{}^\top", "{}.T", "{}'", r"{}^{{\mathsf{{T}}}}"]
MATRIX_PRODUCTS = ["{} {}", "{}*{}", "{} @ {}"]
INVERSES = ["inv(A) {}", "A^-1 {}", "A⁻¹ {}"]
NORMS = ["norm({})", "‖({})‖", r"\lVert ({}) \rVert_2", "||({})||"]
# For each rank: a function, its templates, its precedence and the rank of each operand.
ARRAY_OPERATIONS = {
    0: [
        (np.dot, ["dot({}, {})", "{} · {}", "{}^T {}", "{}'*{}"], PRODUCT, [1, 1]),
        (lambda a, m, b: a @ m @ b, ["{}^T {} {}", "{}.T @ {} @ {}"], PRODUCT, [1, 2, 1]),
        (np.linalg.norm, NORMS, ATOM, [1]),
        (np.linalg.norm, NORMS, ATOM, [2]),
        (lambda a: abs(a).sum(), ["norm({}, 1)", "‖({})‖_1"], ATOM, [1]),
        (np.trace, ["trace({})", r"\operatorname{{tr}}({})"], ATOM, [2]),
        (np.linalg.det, ["det({})", r"\det({})"], ATOM, [2]),
        (np.sum, ["sum({})"], ATOM, [2]),
        (np.mean, ["mean({})"], ATOM, [2]),
        (np.logaddexp.reduce, ["logsumexp({})"], ATOM, [1]),
    ],
    1: [
        (np.matmul, MATRIX_PRODUCTS, PRODUCT, [2, 1]),
        (np.multiply, ["{}*{}", "{} ⊙ {}", "{} .* {}", r"{} \odot {}"], PRODUCT, [1, 1]),
        (lambda a, m, b: a * (m @ b), ["{} ⊙ {} {}"], PRODUCT, [1, 2, 1]),
        (lambda a: np.exp(a) / np.exp(a).sum(), ["softmax({})"], ATOM, [1]),
        (np.diag, ["diag({})"], ATOM, [2]),
    ],
    2: [
        (np.matmul, MATRIX_PRODUCTS, PRODUCT, [2, 2]),
        (np.multiply, ["{} ⊙ {}", "{} .* {}"], PRODUCT, [2, 2]),
        (np.outer, ["{} {}^T", "{} @ {}'"], PRODUCT, [1, 1]),
        (np.transpose, TRANSPOSES, POWER, [2]),
        (np.add, ["{} + {}"], SUM, [2, 1]),
        (np.diag, ["diag({})"], ATOM, [1]),
        (lambda m: np.linalg.solve(ARRAYS["A"], m), INVERSES, PRODUCT, [2]),
    ],
}  # fmt: skip


def generate_array_formula(generator, rank, depth):
    if depth == 0:
        name = generator.choice([name for name, value in ARRAYS.items() if value.ndim == rank])
        text = generator.choice([name, name, rf"\mathbf{{{name}}}"])
        return Formula(text, ATOM, [ARRAYS[name]], frozenset([name]))
    function, templates, precedence, ranks = generator.choice([
        *ARRAY_OPERATIONS[rank],
        (np.subtract, ["{} - {}"], SUM, [rank, rank]),
        (np.multiply, ["{} {}", "{}*{}"], PRODUCT, [0, rank]),
        (np.square, ["{}^2", "{}²"], POWER, [rank]),
        (np.tanh, ["tanh({})"], ATOM, [rank]),
    ])  # fmt: skip
    operands = [
        generate_array_formula(generator, rank, generator.randrange(depth)) for rank in ranks
    ]
    template, min_precedences = generator.choice(templates), [ATOM] * len(ranks)
    return combine_formulas(generator, function, template, precedence, operands, min_precedences)


def parse_and_evaluate_arrays(text, names):
    """Return the value of the objective `text` at ARRAYS, and its formula as printed."""
    start = {name: ARRAYS[name] for name in names}
    model = build_model(make_problem({"objective": text, "start": start}), None)
    assert {parameter.name for parameter in model.parameters} == names, text
    values = {parameter: ARRAYS[parameter.name] for parameter in model.parameters}
    value = evaluate_expression(model.loss, evaluate_definitions(model.definitions, values))
    return value, to_source(model.loss)


@pytest.mark.parametrize("seed", list_seeds(1))
def test_parse_and_print_round_trip_preserves_array_value(seed):
    generator = random.Random(seed)
    for _ in range(FORMULA_COUNT):
        formula = generate_array_formula(generator, 0, 4)
        names, expected = {*"uA", *formula.parameters}, pytest.approx(formula.values[0] + 2.5, 1e-9)
        value, source = parse_and_evaluate_arrays(f"{formula.text} + u^T u + 0*det(A)", names)
        assert value == expected, formula.text
        assert parse_and_evaluate_arrays(source, names)[0] == expected, source
