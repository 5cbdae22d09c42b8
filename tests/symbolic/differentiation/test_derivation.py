"""Every step of each derivation, compared with sympy.diff."""

import random

import pytest
import sympy

from explainer.problem.schema import Problem
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.differentiation.steps import flatten_highlights
from explainer.symbolic.expressions import (
    Diff,
    RowSum,
    Variable,
    iter_subexpressions,
    rewrite_nodes,
)
from explainer.symbolic.model.columns import PlaceholderColumn
from explainer.symbolic.model.construction import build_model
from explainer.symbolic.model.cost_presets import COST_PRESETS
from explainer.symbolic.str_printer import to_source
from explainer.symbolic.sympy_conversion import to_sympy
from tests.support.seeds import list_seeds

ROW_COUNT = 2
COLUMNS = [PlaceholderColumn(name) for name in ("x1", "x2", "x3", "y")]


class Oracle:
    """Evaluates an expression at a random point, using sympy.diff for its derivatives."""

    def __init__(self, model, derivation, seed):
        rng = random.Random(seed)
        self.definitions = model.definitions | derivation.row_costs | derivation.definitions
        shared_values = {
            variable: rng.uniform(0.3, 0.9) for variable in model.parameters
        } | model.fixed
        shared_values |= {model.row_count_symbol: ROW_COUNT, model.total_count_symbol: ROW_COUNT}
        data = [*model.inputs, *model.targets]
        self.rows = [
            shared_values | {variable: rng.uniform(0.2, 0.8) for variable in data}
            for _ in range(ROW_COUNT)
        ]

    def to_sympy(self, formula, row_index, variable=None):
        """Return `formula` at row `row_index` as a SymPy function of `variable` alone."""

        def convert_symbol(symbol):
            if symbol == variable or symbol.name.startswith("#"):
                return placeholders.get(symbol, symbol)
            if symbol in self.definitions:
                return self.to_sympy(self.definitions[symbol], row_index, variable)
            return sympy.Float(self.rows[row_index][symbol], 30)

        def replace_with_placeholder(node):
            if isinstance(node, RowSum):
                value = sum(
                    self.to_sympy(node.args[0], index, variable) for index in range(ROW_COUNT)
                )
            elif isinstance(node, Diff):
                f, w = node.args
                derivative = sympy.diff(self.to_sympy(f, row_index, w), w)
                value = derivative.xreplace({w: self.to_sympy(w, row_index)})
            else:
                return None
            placeholders[Variable(f"#{len(placeholders)}")] = value
            return list(placeholders)[-1]

        placeholders = {}
        return to_sympy(rewrite_nodes(formula, replace_with_placeholder), convert_symbol)

    def evaluate(self, formula):
        return complex(self.to_sympy(formula, 0))


def list_partials(derivation):
    return [derivation.get_partial(parameter) for parameter in derivation.parameters]


def verify_derivation(seed=0, **options):
    model = build_model(Problem(**options), None if "objective" in options else COLUMNS)
    derivation = differentiate_model(model)
    oracle = Oracle(model, derivation, seed)
    partials = [
        (Diff(model.cost, parameter), derivation.get_partial(parameter))
        for parameter in model.parameters
    ]
    for derivative, partial in partials + [
        (partial.derivative, partial) for partial in derivation.backward_partials
    ]:
        expected = oracle.evaluate(derivative)
        for step in partial.steps:
            assert oracle.evaluate(step.after) == pytest.approx(expected, rel=1e-9, abs=1e-12), (
                f"{options}: {step.rule}: {to_source(step.after)}"
            )
        assert not any(isinstance(node, Diff) for node in iter_subexpressions(partial.result))
    assert derivation.gradient == {
        parameter: derivation.get_partial(parameter).result for parameter in model.parameters
    }
    return derivation


def generate_formula(rng, names, depth):
    if depth == 0:
        return rng.choice([*names, *names, "2", "0.5"])
    u, v = (generate_formula(rng, names, rng.randrange(depth)) for _ in range(2))
    templates = [
        *("{u} + {v}", "{u} - {v}", "{u}*{v}", "{u}*{v}", "-{u}", "{u}^2", "{u}^3", "2^{u}"),
        *("{u}/(2 + {v}^2)", "3/(1.5 + sin({u}))", "(1 + {u}^2)^{v}", "(1 + {u}^2)^-0.5"),
        *("exp(-{u})", "log(1 + {u}^2)", "sqrt(1 + {u}^2)", "tanh({u})", "cos({u})"),
        *("atan({u})", "sigmoid({u})", "softplus({u})", "tan(0.1*sin({u}))"),
        *("abs({u} - 0.41)", "relu({u} - 0.41)", "max({u}, {v} + 0.1)", "min({u}, 0.7 - {v})"),
    ]
    return "(" + rng.choice(templates).format(u=u, v=v) + ")"


@pytest.mark.parametrize("seed", list_seeds(10))
def test_random_model_steps_match_sympy_diff(seed):
    rng = random.Random(seed)
    names, lines = ["a", "b", "x1", "x2"], []
    for name in "uv"[: rng.randrange(3)]:
        lines.append(f"{name} = {names[-1]}*a + {generate_formula(rng, names, 2)}")
        names.append(name)
    lines.append(f"y = sigmoid(c*{names[-1]} + {generate_formula(rng, names, 2)})")
    if rng.random() < 0.5:
        lines[-1] = lines[-1].replace("sigmoid", "0.1*")
    costs = [name for name in COST_PRESETS if name != "log-loss" or "sigmoid(c" in lines[-1]]
    custom_cost = f"mean(yhat*y + {generate_formula(rng, ['yhat', 'y', 'c'], 2)}) + c^2/sum(yhat^2)"
    cost = custom_cost if rng.random() < 0.3 else rng.choice(costs)
    verify_derivation(seed, model="; ".join(lines), cost=cost, l2=rng.choice([0, 0, 2.0]))


@pytest.mark.parametrize("seed", list_seeds(10))
def test_random_objective_steps_match_sympy_diff(seed):
    rng = random.Random(seed)
    prefix = "u = p*q; v = u + sin(u); u*v + " if seed % 4 == 0 else "p*q + "
    verify_derivation(seed, objective=prefix + generate_formula(rng, ["p", "q"], 3))


@pytest.mark.parametrize("cost", COST_PRESETS)
@pytest.mark.parametrize("l2", [0, 1.5])
def test_presets_with_many_features_use_generic_group(cost, l2):
    assert verify_derivation(
        model="logistic" if cost == "log-loss" else "linear", cost=cost, l2=l2
    ).generic_group


@pytest.mark.parametrize(
    "options",
    [
        {"model": "logistic"},
        {"model": "y = 1/(1 + e^(-(w*x1 + b)))", "cost": "log-loss"},
        {
            "model": "z = w*x1 + b; y = exp(z)/(1 + exp(z))",
            "cost": "sum(-y*ln(yhat) - (1 - y)*ln(1 - yhat))/n",
        },
    ],
)
def test_log_loss_gradient_simplifies_to_error_times_input(options):
    partials = list_partials(verify_derivation(**options))
    for partial in partials:
        assert len(partial.steps) <= 12
        assert any("yhat*(1 - yhat)" in to_source(step.after) for step in partial.steps)
    assert any(to_source(partial.result).endswith("sum((yhat - y)*x1)") for partial in partials)


def test_derivation_size_is_linear_in_model_depth():
    def count_derivation_nodes(layer_count):
        lines = [f"h{k + 1} = tanh(w{k}*h{k} + h{k}^2)" for k in range(layer_count)]
        text = "; ".join(["h0 = x1", *lines, f"y = h{layer_count}"])
        derivation = differentiate_model(build_model(Problem(model=text), COLUMNS))
        partials = [*derivation.backward_partials, *list_partials(derivation)]
        return sum(
            len(list(iter_subexpressions(step.after)))
            for partial in partials
            for step in partial.steps
        )

    assert count_derivation_nodes(24) < 2.2 * count_derivation_nodes(12)


def test_step_starts_from_previous_step_result():
    for partial in list_partials(verify_derivation(model="h = tanh(w*x1 + b); y = v*h + u*h^2")):
        for previous_step, step in zip(partial.steps, partial.steps[1:], strict=False):
            assert flatten_highlights(step.before) == flatten_highlights(previous_step.after)
