"""An algorithm that the program does not know runs and is reported through its stages alone."""

import numpy as np
import pytest

from explainer.symbolic.expressions import Variable, mul, subtract
from explainer.training.algorithms.base import AlgorithmTraits, Iteration, Stage, StageEntry
from explainer.training.config import TrainingConfig
from explainer.training.optimizers import RATE, THETA
from tests.support.commands import run_command

DIRECTION = Variable("d")
UPDATE_FORMULA = subtract(THETA, mul(RATE, DIRECTION))
COMMAND = 'run --objective "x^2 + x*y + 2*y^2 - 7*x" --start x=1,y=1 --rate 1 --steps 1'


class NewtonMethod:
    traits = AlgorithmTraits("Newton's method")

    def init_state(self, parameters):
        return {}

    def compute_update(self, inputs):
        hessian = inputs.objective.compute_hessian(inputs.parameters)
        direction = np.linalg.solve(hessian, inputs.gradient)
        parameters = inputs.parameters - inputs.learning_rate * direction
        entries = (
            StageEntry(Variable("H"), None, hessian, "The Hessian."),
            StageEntry(DIRECTION, None, direction, "The Newton direction."),
        )
        update = StageEntry(THETA, UPDATE_FORMULA, parameters)
        stages = Stage("direction", entries), Stage("update", (update,), is_elementwise=True)
        return Iteration(inputs.learning_rate, parameters, {}, stages)

    def count_operations(self, objective):
        return 100_000


@pytest.fixture(autouse=True)
def newton_method(monkeypatch):
    monkeypatch.setattr(
        "explainer.training.optimizers._parse_assignments", lambda _: ((THETA, UPDATE_FORMULA),)
    )
    monkeypatch.setattr(TrainingConfig, "algorithm", NewtonMethod())


def test_training_loop_runs_any_algorithm():
    result = run_command(f"{COMMAND} --format json").json
    assert result["final"]["parameters"] == pytest.approx({"x": 4, "y": -1})
    assert result["outcome"] == "converged"


def test_report_shows_the_vector_and_matrix_stages_of_any_algorithm():
    text = " ".join(run_command(f"{COMMAND} --show 0").stdout.split())
    assert "x 2 1 y 1 4" in text
    assert "x −3 y 2" in text
    assert "x ← 1 − 1·(−3) = 4" in text
