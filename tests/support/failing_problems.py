"""A small problem for every cause that the diagnosis detects, with its expected outcome."""

from functools import cache

from tests.support.runs import HOUSES, SEVEN_ROWS_CSV, solve_options

THREE_ROWS_CSV = "x,y\n1,2\n2,3\n3,5"
SEPARABLE_CSV = "x,y\n1,0\n2,0\n3,0\n5,1\n6,1\n7,1"
OVERLAPPING_CSV = "x,y\n1,0\n2,0\n3,1\n4,0\n5,1\n6,1"
XOR_CSV = "x1,x2,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0"
TWO_UNIT_MODEL = (
    "h1 = tanh(w1*x1 + w2*x2 + b1); h2 = tanh(w3*x1 + w4*x2 + b2); y = v1*h1 + v2*h2 + c"
)


def build_objective_options(objective, start, rate=None, steps=None, **options):
    start = dict(zip("xy", start if isinstance(start, tuple) else [start], strict=False))
    return {"objective": objective, "start": start, "rate": rate, "steps": steps, **options}


def build_fit_options(table, model, rate, steps, **options):
    return {"table": table, "model": model, "rate": rate, "steps": steps, **options}


TYPED_LOG_LOSS = "-mean(y*log(yhat) + (1 - y)*log(1 - yhat))"
FAILING_PROBLEMS = {
    "bad-row": ("undefined", build_fit_options("x,y\n1,2\n0,1\n2,3", "y = a + b*log(x)", 0.1, 5)),
    "bad-start": (
        "undefined",
        build_fit_options(THREE_ROWS_CSV, "y = log(x + b)", 0.1, 5, start={"b": -2}),
    ),
    "not-probabilities": (
        "undefined",
        build_fit_options(OVERLAPPING_CSV, "linear", 0.1, 5, cost="log-loss"),
    ),
    "left-domain": ("undefined", build_objective_options("x - log(x)", 5, 10, 20)),
    "too-fast": ("diverged", build_objective_options("x^2", 10, 1.1, 10)),
    "uphill": (
        "diverged",
        build_objective_options("x^2", 1, 0.1, 10, optimizer="theta = theta + rate*g"),
    ),
    "ill-conditioned": ("diverged", HOUSES | {"rate": 0.01}),
    "too-slow": ("crawling", build_objective_options("x^2", 10, 1e-6, 100)),
    "decayed": ("crawling", build_objective_options("x^2", 10, 0.01, 1000, decay=1)),
    "tolerance": ("crawling", build_objective_options("x^2", 10, 1e-3, tolerance=0.5)),
    "too-few-steps": ("unfinished", build_objective_options("x^2", 10, 0.2, 10)),
    "flat-bottom": ("unfinished", build_objective_options("x^4", 1, 0.01, 1000)),
    "short-batch": (
        "crawling",
        build_fit_options(
            SEVEN_ROWS_CSV, "linear", 0.1, 40_000, batch=2, decay=0.01, scale="zscore"
        ),
    ),
    "nonsmooth": ("bouncing", build_objective_options("|x|", 1, 0.3, 50)),
    "batches": ("bouncing", build_fit_options(THREE_ROWS_CSV, "linear", 0.1, 3000, batch=1)),
    "constant-step-size": (
        "bouncing",
        build_objective_options("x^2", 5, 0.1, 500, optimizer="rmsprop"),
    ),
    "labels": (
        "no-minimum",
        build_fit_options(
            OVERLAPPING_CSV.replace(",0", ",-1"),
            "y = sigmoid(w*x + b)",
            0.1,
            50,
            cost=TYPED_LOG_LOSS,
        ),
    ),
    "absent-class": (
        "no-minimum",
        build_fit_options("x,y\n1,a\n2,b\n3,a\n4,b\n2,c", "softmax", 0.1, 20, test=[5]),
    ),
    "one-class": ("no-minimum", build_fit_options("x,y\n1,1\n2,1", "logistic", 0.1, 20)),
    "separable": ("no-minimum", build_fit_options(SEPARABLE_CSV, "logistic", 0.3, 500)),
    "unbounded": ("no-minimum", build_objective_options("3*x + 1", 1, 0.1, 20)),
    "infimum-not-attained": ("no-minimum", build_objective_options("exp(x)", 0, 0.1, 100)),
    "edge": ("no-minimum", build_objective_options("sqrt(x)", 1, 0.01, 5)),
    "symmetry": ("stuck", build_fit_options(XOR_CSV, TWO_UNIT_MODEL, 0.1, 300, start="zeros")),
    "staircase": ("stuck", build_fit_options("x,y\n1,0\n2,0\n3,1", "y = sign(w*x + b)", 1, 2)),
    "dead": (
        "stuck",
        build_fit_options(THREE_ROWS_CSV, "y = relu(w*x + b)", 0.1, 20, start={"w": -1}),
    ),
    "kink": ("stuck", build_objective_options("(|x| - 1)^2", 0, 0.1, 5)),
    "peak": ("stuck", build_objective_options("x^4 - 2*x^2", 0, 0.1, 10)),
    "saddle": ("stuck", build_objective_options("x^2 + y^4/4 - y^2/2", (1, 0), 0.1, 300)),
    "plateau": ("stuck", build_objective_options("-exp(-x^2)", 10, 0.1, 100)),
    "singular-hessian": ("stuck", build_objective_options("x^4 + x", 0, 1, 5, optimizer="newton")),
    "wrong-stationary-point": (
        "stuck",
        build_objective_options("x^4 - 2*x^2", 0.1, 1, 10, optimizer="newton"),
    ),
    "poor-parabola": (
        "diverged",
        build_objective_options("sqrt(1 + x^2)", 1.5, 1, 3, optimizer="newton"),
    ),
}


@cache
def solve_failing_problem(cause):
    """Return the cached training result of the problem for `cause`."""
    return solve_options(**FAILING_PROBLEMS[cause][1])
