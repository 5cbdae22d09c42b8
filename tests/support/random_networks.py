"""Seeded networks with a backward pass in plain NumPy, in which a mistake can be planted.

Nothing here shares code with the program, apart from the call of `explain`.
"""

import numpy as np

from explainer import explain

RATE = 0.5
FORMS = ("vector", "matrix", "scalar")
ACTIVATIONS = {
    "sigmoid": (lambda z: 1 / (1 + np.exp(-z)), lambda h: h * (1 - h)),
    "tanh": (np.tanh, lambda h: 1 - h**2),
    "relu": (lambda z: np.maximum(z, 0), lambda h: 1.0 * (h > 0)),
}
# Each bug with the mistake that must be named. The last two have no counterpart on paper.
MISTAKE_BY_BUG = {
    "no-average": "missed-average",
    "flipped-error": "lost-minus",
    "doubled-error": "factor-of-two",
    "no-activation-derivative": "missed-chain-factor",
    "no-transpose": "wrong-transpose",
    "no-skip-gradient": "missed-path",
    "output-derivative-again": "extra-chain-factor",
    "derivative-of-input": "wrong-derivative-argument",
    "activation-twice": "wrong-derivative-argument",
    "no-activation": "missed-activation",
    "updated-weight": "not-simultaneous",
    "penalized-bias": "penalized-bias",
    "no-penalty": "missed-penalty",
    "column-targets": "wrong-broadcast",
}
CODE_ONLY_BUGS = ("no-penalty", "column-targets")


class RandomNetwork:
    """One or two hidden layers, written in one of `FORMS`. Weights are stored as outputs×inputs."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.form = FORMS[seed % 3]
        is_scalar = self.form == "scalar"
        width, depth = (2 if is_scalar else int(rng.integers(2, 5))), int(rng.integers(1, 3))
        self.activations = [str(name) for name in rng.choice(list(ACTIVATIONS), depth)]
        self.output = str(rng.choice(["linear", "sigmoid", "softmax"][: 2 if is_scalar else 3]))
        self.has_skip = depth == 2 and rng.random() < 0.6
        self.l2 = float(rng.choice([0, 0.7]))
        row_count = int(rng.integers(4, 7))
        self.X = rng.normal(size=(row_count, int(rng.integers(2, 4)))).round(1)
        labels = np.arange(row_count) % (3 if self.output == "softmax" else 2)
        self.y = {
            "linear": rng.normal(size=row_count).round(1),
            "sigmoid": labels.astype(float),
            "softmax": np.eye(3)[labels],
        }[self.output]
        sizes = [self.X.shape[1], *[width] * depth, 3 if self.output == "softmax" else 1]
        weights = [
            rng.normal(0, 0.7, shape).round(2) for shape in zip(sizes[1:], sizes, strict=False)
        ]
        biases = [rng.uniform(0.1, 0.6, size).round(2) for size in sizes[1:]]
        self.start = self._name_arrays(weights, biases)
        self._shapes = [weight.shape for weight in weights]
        columns = {f"x{index}": column for index, column in enumerate(self.X.T, 1)}
        self.result = explain(
            columns | {"y": ["abc"[label] for label in labels] if self.y.ndim == 2 else self.y},
            model=self._write_model(sizes),
            cost={"linear": "half-mse", "sigmoid": "log-loss"}.get(self.output, "cross-entropy"),
            start={name: np.asarray(value).tolist() for name, value in self.start.items()},
            l2=self.l2,
            rate=RATE,
            steps=1,
            scale="none",
        )

    def _write_model(self, sizes):
        statements, previous = [], "X" if self.form == "matrix" else "x"
        for layer, function in enumerate([*self.activations, self.output], 1):
            is_output = layer > len(self.activations)
            function = function.replace("linear", "")
            for unit in range(1, sizes[layer] + 1) if self.form == "scalar" else [""]:
                if self.form == "scalar":
                    inputs = range(1, sizes[layer - 1] + 1)
                    product = " + ".join(f"w{layer}{unit}{j}*{previous}{j}" for j in inputs)
                else:
                    product = (
                        f"{previous} W{layer}" if self.form == "matrix" else f"W{layer} {previous}"
                    )
                skip = f" + h1{unit}" * (self.has_skip and layer == 2)
                name = "y" if is_output else f"h{layer}{unit}"
                statements.append(f"z{layer}{unit} = {product} + b{layer}{unit}{skip}")
                statements.append(f"{name} = {function}(z{layer}{unit})")
            previous = f"h{layer}"
        return "; ".join(statements)

    def _name_arrays(self, weights, biases):
        named = {}
        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True), 1):
            if self.form == "scalar":
                named |= {f"w{layer}{i + 1}{j + 1}": w for (i, j), w in np.ndenumerate(weight)}
                named |= {f"b{layer}{i}": b for i, b in enumerate(bias, 1)}
            elif len(bias) == 1:
                named |= {f"W{layer}": weight[0], f"b{layer}": bias[0]}
            else:
                named[f"W{layer}"] = weight.T if self.form == "matrix" else weight
                named[f"b{layer}"] = bias
        return named

    def _collect_arrays(self, named):
        weights, biases = [], []
        for layer, shape in enumerate(self._shapes, 1):
            if self.form == "scalar":
                weight = np.array([named[f"w{layer}{i + 1}{j + 1}"] for i, j in np.ndindex(shape)])
                bias = [named[f"b{layer}{i + 1}"] for i in range(shape[0])]
            else:
                weight, bias = named[f"W{layer}"], named[f"b{layer}"]
            weights.append((weight.T if self.form == "matrix" else weight).reshape(shape))
            biases.append(np.reshape(bias, shape[0]))
        return weights, biases

    def list_bugs(self):
        """Return the bugs that this network has room for."""
        is_smooth = set(self.activations) != {"relu"}
        conditions = {
            "no-transpose": len(self.activations) == 2 and self.form != "scalar",
            "no-skip-gradient": self.has_skip,
            "output-derivative-again": self.output == "sigmoid",
            "derivative-of-input": is_smooth,
            "activation-twice": is_smooth,
            "penalized-bias": self.l2,
            "no-penalty": self.l2,
            "column-targets": self.output != "softmax",
        }
        return [bug for bug in MISTAKE_BY_BUG if conditions.get(bug, True)]

    def backpropagate(self, X, y, named, bug=None):
        """Return the gradients by parameter name, and each layer's ∂ℓ/∂z with one row per row."""
        (weights, biases), row_count = self._collect_arrays(named), len(X)
        scores, outputs = [], [X]
        for layer, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
            skip = outputs[-1] if self.has_skip and layer == 1 else 0
            scores.append(outputs[-1] @ weight.T + bias + skip)
            if layer < len(self.activations):
                activate = ACTIVATIONS[self.activations[layer]][0]
                outputs.append(scores[-1] if bug == "no-activation" else activate(scores[-1]))
        prediction = scores[-1]
        if self.output != "linear":
            odds = np.exp(prediction)
            prediction = odds / (odds.sum(1, keepdims=True) + (self.output == "sigmoid"))
        delta = prediction - y.reshape(row_count, -1)
        if bug == "column-targets":
            delta = (prediction - y).mean(1, keepdims=True)
        factors = {"flipped-error": -1, "doubled-error": 2}
        factors["output-derivative-again"] = prediction * (1 - prediction)
        deltas, weight_gradients, bias_gradients = [delta * factors.get(bug, 1)], [], []
        divisor, decay = 1 if bug == "no-average" else row_count, self.l2 / row_count
        for layer in reversed(range(len(weights))):
            delta, weight = deltas[0], weights[layer]
            weight_gradients.insert(
                0, delta.T @ outputs[layer] / divisor + decay * weight * (bug != "no-penalty")
            )
            bias_gradients.insert(
                0, delta.sum(0) / divisor + decay * biases[layer] * (bug == "penalized-bias")
            )
            if layer == 0:
                break
            if bug == "updated-weight":
                weight = weight - RATE * weight_gradients[0]
            upstream = delta @ (weight.T if bug == "no-transpose" and layer == 1 else weight)
            if self.has_skip and layer == 1 and bug != "no-skip-gradient":
                upstream = upstream + delta
            activate, derive = ACTIVATIONS[self.activations[layer - 1]]
            local_derivatives = {
                "no-activation-derivative": 1,
                "no-activation": 1,
                "derivative-of-input": derive(scores[layer - 1]),
                "activation-twice": derive(activate(outputs[layer])),
            }
            deltas.insert(0, upstream * local_derivatives.get(bug, derive(outputs[layer])))
        return self._name_arrays(weight_gradients, bias_gradients), deltas

    def check_code(self, bug=None):
        """Return the Check of the backward pass as a function."""
        return self.result.check_gradient(
            lambda X, y, **named: self.backpropagate(X, y, named, bug)[0]
        )

    def write_page(self, bug=None):
        """Return the lines of the backward pass to five digits: row 1's δs, then the gradient."""
        gradients, deltas = self.backpropagate(self.X, self.y, self.start, bug)
        values = {}
        for layer, delta in enumerate(deltas, 1):
            if self.form == "scalar":
                values |= {f"dz{layer}{unit}.1": value for unit, value in enumerate(delta[0], 1)}
            else:
                values[f"dz{layer}.1"] = delta[0].squeeze()
        values |= {f"dJ/d{name}": value for name, value in gradients.items()}
        formatter = {"float": "{:.4e}".format}
        return [
            f"{name} = {np.array2string(np.asarray(value), formatter=formatter)}"
            for name, value in values.items()
        ]


def measure_named_mistakes(seed, bug_count=None):
    """Return the right answers marked wrong, and (medium, bug, is_named) for each planted bug.

    A bug is named if every answer that it spoils is explained, and some answer by its mistake.
    """
    network = RandomNetwork(seed)
    right_page = network.write_page()
    checks = (network.check_code(), network.result.check("\n".join(right_page)))
    false_alarms = [answer for check in checks for answer in check.answers if not answer.correct]
    bugs, outcomes = network.list_bugs(), []
    for bug in np.random.default_rng(seed).permutation(bugs)[:bug_count].tolist():
        page = network.write_page(bug)
        if page == right_page:  # as when every ReLU is active
            continue
        checks = {"code": network.check_code(bug)}
        if bug not in CODE_ONLY_BUGS:
            checks["numbers"] = network.result.check("\n".join(page))
            pairs = zip(checks["numbers"].answers, page, right_page, strict=True)
            false_alarms += [
                answer for answer, line, right in pairs if line == right and not answer.correct
            ]
        for medium, check in checks.items():
            wrong = [answer for answer in check.answers if not answer.correct]
            is_named = any(MISTAKE_BY_BUG[bug] in answer.mistakes for answer in wrong)
            outcomes.append((medium, bug, is_named and all(answer.mistakes for answer in wrong)))
    return false_alarms, outcomes
