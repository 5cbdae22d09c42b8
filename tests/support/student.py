"""A NumPy oracle, independent of the program, that computes answers with injected mistakes."""

import random

import numpy as np

GRADIENT_MISTAKES = (
    "lost-minus",
    "missed-chain-factor",
    "factor-of-two",
    "missed-average",
    "dropped-constant",
    "not-simultaneous",
    "unscaled-input",
)
UPDATE_MISTAKES = ("added-gradient", "missed-rate")
COST_MISTAKES = ("factor-of-two", "missed-average", "squared-the-sum", "unscaled-input")
MODELS = ("linear", "linear", "logistic", "y = a*exp(b*x1)", "h = tanh(a*x1 + b); y = c*h")
# (factor, is_mean) for each squared-error cost.
SQUARED_COSTS = {"half-mse": (0.5, 1), "mse": (1, 1), "sse": (1, 0), "half-sse": (0.5, 0)}


def compute_sigmoid(z):
    return 1 / (1 + np.exp(-z))


class SimulatedStudent:
    """A random problem generated from `seed`, and a student's calculations for it."""

    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.model, self.row_count = rng.choice(MODELS), rng.randint(3, 7)
        is_preset = self.model in ("linear", "logistic")
        feature_count = rng.randint(1, 3) if is_preset else 1
        self.raw_inputs = (
            np.array([rng.sample(range(1, 40), self.row_count) for _ in range(feature_count)]).T
            / 10
        )
        labels = [0, 1, *rng.choices((0, 1), k=self.row_count - 2)]
        targets = [rng.randint(-20, 90) / 10 for _ in labels]
        self.y = np.array(labels if self.model == "logistic" else targets, dtype=float)
        costs = [*SQUARED_COSTS, "mae", "rmse"]
        self.cost_name = "log-loss" if self.model == "logistic" else rng.choice(costs)
        self.parameter_names = (
            [f"theta{j}" for j in range(feature_count + 1)] if is_preset else ["a", "b", "c"]
        )
        self.parameter_names = (
            self.parameter_names[:2] if "exp" in self.model else self.parameter_names
        )
        self.initial_parameters = np.array(
            [rng.choice((-1, 1)) * rng.randint(11, 79) / 100 for _ in self.parameter_names]
        )
        self.scale = rng.choice(("none", "none", "zscore", "minmax"))
        self.optimizer = rng.choice(("gd", "gd", "gd", "momentum", "nesterov", "adam", "rmsprop"))
        self.rate, self.decay = rng.choice((0.01, 0.03, 0.07)), rng.choice((0, 0, 0.5))
        self.batch = rng.choice((self.row_count, self.row_count, 3))
        self.l2 = rng.choice((0, 0, 0.7)) if is_preset else 0
        self.x = {
            "none": self.raw_inputs,
            "zscore": (self.raw_inputs - self.raw_inputs.mean(0)) / self.raw_inputs.std(0),
            "minmax": (self.raw_inputs - self.raw_inputs.min(0)) / np.ptp(self.raw_inputs, axis=0),
        }[self.scale]

    @property
    def options(self):
        columns = {f"x{j}": column.tolist() for j, column in enumerate(self.raw_inputs.T, 1)}
        return {
            "data": columns | {"y": self.y.tolist()},
            "start": dict(zip(self.parameter_names, self.initial_parameters.tolist(), strict=True)),
            "cost": self.cost_name,
            "steps": 3,
        } | {
            key: getattr(self, key)
            for key in ["model", "scale", "optimizer", "rate", "decay", "batch", "l2"]
        }

    def compute_forward_pass(self, parameters, x):
        """Return the predictions, and the outer and inner chain-rule factors for each parameter."""
        ones = np.ones(len(x))
        if "exp" in self.model:
            exponential = np.exp(parameters[1] * x[:, 0])
            return (
                parameters[0] * exponential,
                [exponential, parameters[0] * exponential],
                [ones, x[:, 0]],
            )
        if "tanh" in self.model:
            h = np.tanh(parameters[0] * x[:, 0] + parameters[1])
            hidden_derivative = parameters[2] * (1 - h * h)
            return (
                parameters[2] * h,
                [hidden_derivative, hidden_derivative, h],
                [x[:, 0], ones, ones],
            )
        z = parameters[0] + x @ parameters[1:]
        if self.model == "linear":
            return z, [ones] * len(parameters), [ones, *x.T]
        return (
            compute_sigmoid(z),
            [compute_sigmoid(z) * (1 - compute_sigmoid(z))] * len(parameters),
            [ones, *x.T],
        )

    def get_inputs(self, mistakes):
        return self.raw_inputs if "unscaled-input" in mistakes else self.x

    def compute_mistake_factor(self, mistakes, row_count):
        is_mean = SQUARED_COSTS.get(self.cost_name, (1, 1))[1]
        factor = 2 if "factor-of-two" in mistakes else 1
        return factor * (
            (row_count if is_mean else 1 / row_count) if "missed-average" in mistakes else 1
        )

    def compute_cost(self, parameters, mistakes=()):
        yhat, _, _ = self.compute_forward_pass(parameters, self.get_inputs(mistakes))
        m = self.row_count
        error = yhat - self.y
        sum_of_squares = error.sum() ** 2 if "squared-the-sum" in mistakes else (error**2).sum()
        if self.cost_name in SQUARED_COSTS:
            factor, is_mean = SQUARED_COSTS[self.cost_name]
            loss = factor * sum_of_squares / m**is_mean
        elif self.cost_name == "log-loss":
            loss = -np.mean(self.y * np.log(yhat) + (1 - self.y) * np.log(1 - yhat))
        else:
            loss = np.abs(error).mean() if self.cost_name == "mae" else np.sqrt(sum_of_squares / m)
        return (
            self.compute_mistake_factor(mistakes, m) * loss
            + self.l2 / (2 * m) * (parameters[1:] ** 2).sum()
        )

    def compute_partial_derivative(self, parameters, j, step, mistakes=()):
        batch_starts = range(0, self.row_count, self.batch)
        batch_start = batch_starts[step % len(batch_starts)]
        rows = slice(batch_start, batch_start + self.batch)
        effective_parameters = parameters.copy()
        if "dropped-constant" in mistakes and self.model in ("linear", "logistic"):
            effective_parameters[np.arange(len(parameters)) != j] = 0
        yhat, outer, inner = self.compute_forward_pass(
            effective_parameters, self.get_inputs(mistakes)[rows]
        )
        error, m = yhat - self.y[rows], len(yhat)
        if self.cost_name in SQUARED_COSTS:
            factor, is_mean = SQUARED_COSTS[self.cost_name]
            loss_derivative = 2 * factor * error / m**is_mean
        elif self.cost_name == "log-loss":
            loss_derivative = error / (yhat * (1 - yhat)) / m
        elif self.cost_name == "mae":
            loss_derivative = np.sign(error) / m
        else:
            loss_derivative = error / m / np.sqrt((error**2).mean())
        derivative = (
            loss_derivative * outer[j] * (1 if "missed-chain-factor" in mistakes else inner[j])
        ).sum()
        derivative *= self.compute_mistake_factor(mistakes, m) * (
            -1 if "lost-minus" in mistakes else 1
        )
        return derivative + self.l2 / self.row_count * parameters[j] * (j > 0)

    def compute_direction(self, g, optimizer_state, t):
        """Return the update direction for gradient `g` at time `t`, and the new state."""
        v, s = optimizer_state
        if self.optimizer == "adam":
            v, s = 0.9 * v + 0.1 * g, 0.999 * s + 0.001 * g * g
            return v / (1 - 0.9**t) / (np.sqrt(s / (1 - 0.999**t)) + 1e-8), (v, s)
        v, s = 0.9 * v + g, 0.9 * s + 0.1 * g * g
        directions = {
            "gd": g,
            "momentum": v,
            "nesterov": g + 0.9 * v,
            "rmsprop": g / (s**0.5 + 1e-8),
        }
        return directions[self.optimizer], (v, s)

    def compute_answers(
        self, mistakes=(), mistake_steps=range(3), round_intermediate=lambda number: number
    ):
        """Return the values of three steps by quantity id, with `mistakes` in `mistake_steps`.

        `round_intermediate` is applied to each value that a later calculation uses.
        """
        parameters, answers = self.initial_parameters, {}
        optimizer_state = [(0, 0)] * len(parameters)
        for step in range(3):
            step_mistakes = mistakes if step in mistake_steps else ()
            next_parameters = parameters.copy()
            answers[f"prediction.2@{step}"] = self.compute_forward_pass(
                parameters, self.get_inputs(step_mistakes)
            )[0][1]
            answers[f"cost@{step}"] = self.compute_cost(parameters, step_mistakes)
            learning_rate = (
                1 if "missed-rate" in step_mistakes else self.rate / (1 + self.decay * step)
            )
            for j, name in enumerate(self.parameter_names):
                g = self.compute_partial_derivative(
                    next_parameters if "not-simultaneous" in step_mistakes else parameters,
                    j,
                    step,
                    step_mistakes,
                )
                direction, optimizer_state[j] = self.compute_direction(
                    round_intermediate(g), optimizer_state[j], step + 1
                )
                updated_value = parameters[j] + learning_rate * direction * (
                    1 if "added-gradient" in step_mistakes else -1
                )
                answers[f"gradient.{name}@{step}"], answers[f"{name}@{step + 1}"] = g, updated_value
                next_parameters[j] = round_intermediate(updated_value)
            parameters = next_parameters
        return answers
