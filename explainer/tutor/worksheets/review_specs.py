"""The review exercise of each mistake. Apart from `review`, so that lessons open quickly."""

from typing import Any

from explainer.quantities.registry import QuantityKind

_SHARED_VALUE = {"model": "h = w*x + b; y = h^2 + 3*h"}
# For each mistake: the problem generator, changes to its problem, and the kind of quantity to ask.
EXERCISE_SPECS: dict[str, tuple[str, dict[str, Any], QuantityKind]] = {
    "lost-minus": ("update", {}, "gradient"),
    "added-gradient": ("update", {}, "parameter"),
    "missed-chain-factor": ("update", {}, "gradient"),
    "factor-of-two": ("update", {}, "gradient"),
    "missed-average": ("update", {}, "gradient"),
    "missed-rate": ("update", {}, "parameter"),
    "not-simultaneous": ("update", {}, "parameter"),
    "dropped-constant": ("update", {}, "gradient"),
    "squared-the-sum": ("update", {}, "cost"),
    "unscaled-input": ("scaling", {}, "prediction"),
    "wrong-transpose": ("square-matrix", {}, "gradient"),
    "elementwise-product": ("matrix-product", {}, "gradient"),
    "softmax-diagonal": ("scores", {}, "gradient"),
    "missed-path": ("derive", _SHARED_VALUE, "gradient"),
    "extra-chain-factor": ("logistic", {}, "gradient"),
    "wrong-derivative-argument": ("logistic", {"cost": "half-sse"}, "gradient"),
    "missed-activation": ("backprop", {}, "cost"),
    "log-of-difference": ("logistic", {}, "cost"),
    "penalized-bias": ("update", {"l2": 2}, "gradient"),
    "diagonal-hessian": ("newton", {}, "hessian"),
    "missed-hessian": ("newton", {}, "parameter"),
    "wrong-inverse": ("newton", {}, "parameter"),
    "root-finding": ("rate", {"optimizer": "newton", "rate": 1}, "parameter"),
    "wrong-line-search": ("rate", {"rate": "exact"}, "learning-rate"),
    "missed-threshold": ("update", {"l1": 4}, "parameter"),
    "wrong-threshold": ("update", {"l1": 4}, "parameter"),
}
REVIEWABLE_MISTAKES = tuple(EXERCISE_SPECS)  # the others are made only in code
