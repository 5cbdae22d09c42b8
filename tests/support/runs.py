"""Small problems of every kind, and helpers to train them and render their reports."""

from functools import cache

from explainer.document import Document
from explainer.pipeline.branching import create_branch
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from explainer.rendering.text import render_text

LINE = {"table": "x,y\n1,2\n2,3\n3,5", "rate": 0.1, "steps": 3}
HOUSES = {"table": "size,price\n260,179900\n915,539900\n1186,573900\n1365,699900"}
YEARS = {"table": "Year,sales\n2015,101\n2017,118\n2019,143\n2021,158\n2023,181"}
SEVEN_ROWS_CSV = "x,y\n3.5,18\n3.69,15\n3.44,18\n3.43,16\n4.34,15\n4.42,14\n2.37,24"
CLASSIFICATION_CSV = "a,b,passed\n0.5,1.5,no\n1,1,yes\n1.5,0.5,no\n3,0.5,yes\n2,2,no\n1,2.5,yes"
THIRTY_ROWS_CSV = "x,y\n" + "\n".join(f"{k / 7:.3f},{k * k % 11}" for k in range(30))
WEIGHTS = dict(
    zip((f"w{k}" for k in range(1, 9)), (0.15, 0.2, 0.25, 0.3, 0.4, 0.45, 0.5, 0.55), strict=True)
)
NETWORK = {
    "model": "h1 = sigmoid(w1*i1 + w2*i2 + b1); h2 = sigmoid(w3*i1 + w4*i2 + b1);"
    "o1 = sigmoid(w5*h1 + w6*h2 + b2); o2 = sigmoid(w7*h1 + w8*h2 + b2)",
    "table": "i1,i2,o1,o2\n0.05,0.10,0.01,0.99",
    "fixed": {"b1": 0.35, "b2": 0.6},
    "start": WEIGHTS,
    "cost": "half-sse",
    "rate": 0.5,
    "steps": 2,
}
PROBLEMS = {
    "line": LINE,
    "houses": HOUSES,
    "settled": LINE | {"steps": 3000},
    "diverged": HOUSES | {"rate": 0.01},
    "absolute": HOUSES | {"cost": "sae", "steps": 3, "rate": 1, "start": {"theta0": 179900}},
    "root": LINE | {"cost": "rmse", "batch": 2, "scale": "minmax"},
    "backwards": LINE | {"model": "y = m*x + b", "cost": "mean((y - yhat)^2)", "scale": "max"},
    "logistic": {
        "table": CLASSIFICATION_CSV,
        "model": "logistic",
        "rate": 0.5,
        "steps": 3,
        "l2": 1,
    },
    "saturated": {
        "table": CLASSIFICATION_CSV,
        "model": "logistic",
        "rate": 1,
        "steps": 1,
        "start": {"theta1": 800},
    },
    "network": NETWORK,
    "networks": NETWORK | {"table": NETWORK["table"] + "\n0.9,0.2,0.5,0.1\n0.3,0.7,0.2,0.6"},
    "adam": {
        "table": SEVEN_ROWS_CSV,
        "optimizer": "adam",
        "rate": 0.01,
        "decay": 0.1,
        "l2": 1,
        "batch": 3,
        "shuffle": True,
        "steps": 4,
    },
    "stochastic": {
        "table": SEVEN_ROWS_CSV,
        "optimizer": "nesterov",
        "rate": 0.01,
        "batch": 1,
        "steps": 3,
        "test": [2],
    },
    "written": LINE | {"optimizer": "theta = 0.99*theta; theta = theta - rate*g/sqrt(t)"},
    "curve": {
        "table": THIRTY_ROWS_CSV,
        "features": ["x", "x^2"],
        "scale": "zscore-sample",
        "steps": 2,
    },
    "objective": {
        "objective": "u = x - 1; v = u*y; v^2 + cos(u) + y^2",
        "start": {"x": 3, "y": 1},
        "rate": 0.1,
        "steps": 3,
    },
}


def solve_options(**options):
    """Return the training result of the problem with these `options`."""
    return solve_problem(make_problem(options))


@cache
def solve_named_problem(name):
    """Return the cached training result of `PROBLEMS[name]`."""
    return solve_options(**PROBLEMS[name])


def render_plain_text(blocks, width=400):
    """Return `blocks` rendered as uncoloured text at `width` columns."""
    return render_text(Document("", tuple(blocks)), width, False, False)


def solve_branch(parent, changes, step, table=None):
    """Return the training result of a branch from `step` of `parent`, with `changes`."""
    branch = create_branch(parent, changes, step, table)
    return solve_problem(branch.problem, branch.prepared.table)


def render_normalized_text(blocks):
    """Return `blocks` as text, with each run of whitespace replaced by one space."""
    return " ".join(render_plain_text(blocks).split())
