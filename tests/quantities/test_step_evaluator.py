"""The evaluator reproduces the training loop, and applies overrides where a number is used."""

import numpy as np
import pytest

from explainer.quantities.overrides import Overrides, Rounding, StepFormulas
from explainer.quantities.registry import QuantityId
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.quantities.step_inputs import StepInputs
from tests.support.runs import LINE, PROBLEMS, solve_options

GRADIENT = QuantityId("gradient", "theta1", step=0)
UPDATED = QuantityId("parameter", "theta1", step=1)


def create_evaluator(result, step, **overrides):
    prepared = result.prepared
    inputs = StepInputs.from_record(result.run.get_record(step), prepared.train)
    return StepEvaluator(
        prepared, inputs, result.run.config, Overrides(StepFormulas(prepared), **overrides)
    )


@pytest.mark.parametrize(
    "keys",
    [
        *(PROBLEMS[name] for name in ("root", "networks", "adam", "written", "objective")),
        LINE | {"rate": "backtracking"},
    ],
)
def test_evaluator_reproduces_training_loop(keys):
    result = solve_options(**keys)
    evaluator, expected = create_evaluator(result, 1), result.run.get_record(2).parameters
    names = [name.name for name in result.prepared.model.parameters]
    actual = [evaluator.get_value(QuantityId("parameter", name, step=2)) for name in names]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


@pytest.mark.parametrize(
    ("overrides", "gradient", "updated"),
    [
        ({"values": {GRADIENT: -9.0}}, -23 / 3, 0.9),
        ({"values": {QuantityId("error", row=3, step=0): -4.0}}, -20 / 3, 2 / 3),
        ({"values": {QuantityId("sum", "theta1", step=0): -30.0}}, -10, 1),
        ({"rounding": Rounding(frozenset({"gradient"}), 2)}, -23 / 3, 0.77),
    ],
)
def test_evaluator_applies_override_to_later_quantities(overrides, gradient, updated):
    evaluator = create_evaluator(solve_options(**LINE), 0, **overrides)
    assert evaluator.get_value(GRADIENT) == pytest.approx(gradient)
    assert evaluator.get_value(UPDATED) == pytest.approx(updated)
