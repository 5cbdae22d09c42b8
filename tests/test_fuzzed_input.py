"""Mutated formulas and answers raise only InputError. `SEEDS=50 pytest ...` runs more seeds."""

import random
import re
from contextlib import suppress

import pytest

from explainer import InputError, derive, explain
from tests.support.seeds import list_seeds

SEEDS = list_seeds()
TABLE = "x1,x2,y\n1,2,1\n2,1,2\n3,5,3\n4,3,1"
FORMULAS = [
    ("model", "y = w^T x + b"),
    ("model", "h = relu(W1 x + b1); y = softmax(W2 h + b2)"),
    ("model", "H = tanh(X W + b); y = H v + c"),
    ("model", "ln(y) = ln(a) + b*ln(x1)"),
    ("model", "1/sqrt(y + 1) = a + b*x1"),
    ("model", "logit(y/5) = dot(w, x) + b"),
    ("cost", "norm(X theta - y)^2/(2m) + norm(theta, 1)"),
    ("objective", "norm(A w - c)^2 + w^T diag(c) w"),
    ("objective", "trace(A^T inv(B) A) - log(det(B + I))"),
    ("objective", "logsumexp(A w) - sum(c ⊙ w)"),
]
ANSWERS = [
    "gradient.W1@0 = [[-0.25, 0.19], [0.22, 0.1]]",
    "W1@1 = [1 2; 3 4]",
    "W1[2,1]@1 = -0.87 - 0.5*(-0.708)",
    "dJ/dW1 = mean((yhat - y) h^T)",
    "dJ/dθ = X^T (X θ - y)/m",
    "gradient.z1.2@0 = [0.5, 1]",
    "hessian[1,2]@0 = 2.5",
    "hessian@0 = [[1, 2], [2, 7]]",
    "direction.theta1@0 = 0.3",
    "log-likelihood@0 = -3.2",
    "likelihood.2@0 = 1/4",
    "shrinkage.theta1@0 = 0.1",
    "prediction[1].3@0 = 0.33",
]
TOKENS = [
    *"()[],;=+-*/^'|‖⊙·@.ᵀ_ 012xyXWwbImT",
    *("^T", "^-1", ".T", ".*", "[1]", "[]", "[[", "]]", "1e308", "99999", "yhat", "x1", "I_3"),
    *("ln", "exp", "abs", "max", "sum", "mean", "norm", "dot", "inv", "det", "diag", "trace"),
    *("softmax", "logsumexp", "logit", "sqrt", "hinge", "mse", r"\top", r"\|", r"\frac", "last"),
]


def mutate_text(rng, text):
    """Return `text` with one or two tokens inserted, replaced, duplicated or deleted."""
    tokens = re.findall(r"\w+ ?|\S ?", text)
    for _ in range(rng.choice([1, 1, 2])):
        index = rng.randrange(len(tokens))
        replacement = rng.choice([[], [rng.choice(tokens)], *[[rng.choice(TOKENS)]] * 3])
        tokens[index : index + rng.randrange(2)] = replacement
    return "".join(tokens)


@pytest.mark.parametrize("seed", SEEDS)
def test_mutated_formula_is_derived_or_refused(seed, subtests):
    rng = random.Random(seed)
    for key, formula in FORMULAS * 4:
        options = {key: mutate_text(rng, formula)}
        if key != "objective" and rng.random() < 0.7:
            options["table"] = TABLE
        with subtests.test(**options), suppress(InputError):
            assert derive(**options).to_dict()["derivation"]
            assert explain(**options, rate=0.1, steps=1).final.number <= 1


@pytest.mark.parametrize("seed", SEEDS)
def test_mutated_answer_is_graded_or_refused(seed, subtests):
    rng = random.Random(seed)
    for options in (
        {"model": "z1 = W1 x + b1; h = relu(z1); y = w2^T h + b2", "shapes": {"h": 2}},
        {"likelihood": "poisson", "optimizer": "newton"},
        {"model": "softmax", "l1": 1},
    ):
        result = explain(table=TABLE, **options, rate=0.1, steps=1)
        for answer in (mutate_text(rng, text) for text in ANSWERS):
            with subtests.test(answer=answer), suppress(InputError):
                assert str(result.check(answer))
