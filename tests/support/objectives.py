"""Problems that cover each code path of the compiler, and symbolic oracles for them."""

import numpy as np

from explainer.pipeline.prepare import prepare_problem
from explainer.problem.schema import Problem
from explainer.symbolic.evaluation import evaluate_expression
from explainer.training.config import TrainingConfig
from explainer.training.optimizers import create_optimizer

HIDDEN_LAYER = "h = tanh(a*x1 + b*x2 + c); k = tanh(d*x1 + f*x2 + g); "
PROBLEM_OPTIONS = {
    "line": {"model": "y = w*x1 + b"},
    "ridge": {"features": ("x1", "x2", "x1^2"), "target": "y", "l2": 0.7},
    "fixed": {"model": "y = w*x1 - v*x2/3 + b + 2", "fixed": {"b": 0.35}, "cost": "sse"},
    "constant": {"model": "y = b", "cost": "mse"},
    "shared": {"model": "y = w*x1 + w*x2 + w*v*x1*x2"},
    "rmse": {"model": "y = w*x1 + v*x2 + b", "cost": "rmse"},
    "mae": {"model": "y = w*x1 + b", "cost": "mae"},
    "huber": {"model": "y = w*x1 + b", "cost": "huber"},
    "weighted": {"model": "y = w*x1 + b", "cost": "sum(x2^2*(y - yhat)^2)/m + 0.1*|w|"},
    "two sums": {"model": "y = w*x1 + sin(v*x2)", "cost": "mean((yhat - y)^2) - mean(yhat - y)^2"},
    "logistic": {"model": "logistic", "features": ("x1", "x2"), "target": "label", "l2": 0.2},
    "margin": {"model": "label = w*x1 + b", "cost": "mean(log(1 + exp(-(2*y - 1)*yhat)))"},
    "hinge": {"model": "label = w*x1 + b", "cost": "mean(max(0, 1 - (2*y - 1)*yhat))"},
    "growth": {"model": "y = a*exp(b*x1) + c"},
    "power": {"model": "y = a*(1 + x1^2)^b/(2 + c^2) + atan(d*x2)"},
    "network": {"model": HIDDEN_LAYER + "label = sigmoid(p*h + q*k + r)", "cost": "log-loss"},
    "outputs": {"model": HIDDEN_LAYER + "y = p*h + q*k + r; label = s*h + u*k + v"},
    "corners": {"model": "y = p*relu(a*x1 + b) + q*softplus(c*x2 + d)"},
    "two lines": {"model": "y = a*x1 + b; label = c*x1 + d*x2"},
    "objective": {"objective": "(1 - x)^2 + 2*(y - x^2)^2 + cos(x*y)"},
    "bowl": {"objective": "x^2/2"},
}


def generate_columns(row_count, seed=0):
    """Return `row_count` seeded rows of two inputs, a binary label and a target, by name."""
    rng = np.random.default_rng(seed)
    x1, x2, noise = rng.normal(size=(3, row_count))
    label = (x1 + noise > 0).astype(float)
    return {"x1": x1, "x2": x2, "label": label, "y": 1 + x1 - x2 / 2 + noise / 3}


def prepare_test_problem(options, row_count=7):
    """Return the PreparedProblem for `options` on generated data, unscaled by default."""
    data = None if "objective" in options else generate_columns(row_count)
    return prepare_problem(Problem(**{"data": data, "scale": "none", "start": "zeros"} | options))


def sample_parameters(prepared, seed=1):
    """Return a seeded parameter vector for `prepared`, uniform in [-0.8, 0.8)."""
    return np.random.default_rng(seed).uniform(-0.8, 0.8, len(prepared.initial_parameters))


def build_config(start, optimizer="gd", rate=0.01, **settings):
    return TrainingConfig(
        create_optimizer(Problem(optimizer=optimizer)), np.array(start, float), rate, **settings
    )


def evaluate_symbolic_cost(prepared, parameters):
    """Return the cost at `parameters` from its expression, without the compiler."""
    return evaluate_expression(prepared.model.cost, prepared.objective.compute_values(parameters))


def evaluate_symbolic_gradient(prepared, parameters, batch=None):
    """Return the gradient at `parameters` on the rows `batch`, from the derived expressions."""
    values = prepared.objective.compute_values(
        parameters, None if batch is None else prepared.train.select(batch)
    )
    return np.array(
        [
            evaluate_expression(prepared.derivation.gradient[parameter], values)
            for parameter in prepared.model.parameters
        ]
    )
