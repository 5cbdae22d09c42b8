import math

import pytest

from explainer.errors import InputError
from explainer.reports.step.trace import trace_quantity
from tests.support.grading import grade_lines
from tests.support.runs import solve_options

# v1 = x + y = 3, v2 = v1·x = −6, J = v2·z = 24
PRODUCT = {"objective": "(x + y)*x*z", "start": "x=-2,y=5,z=-4", "steps": 1, "rate": 0.01}
NEURON = {"objective": "3*sigmoid(w*x)", "start": "w=0.5,x=3", "steps": 0}
SIGMOID = 1 / (1 + math.exp(-1.5))


@pytest.mark.parametrize(
    "line",
    ["v1 = 3", "v₂ = -6", "dJ/dv1 = 8", "v2.grad = -4", "node.J@0 = 24", "gradient.node.x@0 = -4"],
)
def test_node_answer_is_right_in_each_notation(line):
    (grade,) = grade_lines(solve_options(**PRODUCT), [line])
    assert grade.verdict == "right"


@pytest.mark.parametrize(
    ("options", "line", "mistake"),
    [
        (PRODUCT, "gradient.node.x@0 = -12", "missed-path"),
        (PRODUCT, "dJ/dv1 = -2", "missed-chain-factor"),
        (PRODUCT, "dJ/dv1 = -8", "lost-minus"),
        (PRODUCT, "v2 = 6", "lost-minus"),
        (NEURON, "v2 = 1.5", "missed-activation"),
        (NEURON, "dJ/dv1 = -2.25", "wrong-derivative-argument"),
        (NEURON, f"dJ/dv1 = {3 * (SIGMOID * (1 - SIGMOID)) ** 2:.5f}", "extra-chain-factor"),
    ],
)
def test_node_mistake_is_named(options, line, mistake):
    (grade,) = grade_lines(solve_options(**options), [line])
    assert grade.mistake == mistake


def test_wrong_node_is_carried_into_named_quantities_in_any_order():
    grades = grade_lines(solve_options(**PRODUCT), ["dJ/dz = -14", "J = 56", "v1 = 7"])
    assert [grade.verdict for grade in grades] == ["carried", "carried", "unexplained"]


def test_v1_stays_the_optimizer_state_with_momentum():
    options = {"objective": "x^2 + x", "start": "x=1", "optimizer": "momentum", "steps": 2}
    (grade,) = grade_lines(solve_options(**options), ["v1 = 3"])
    assert str(grade.quantity) == "state.v.x@1"


def test_trace_of_node_gradient_lists_both_uses():
    sources = trace_quantity(solve_options(**PRODUCT), "gradient.node.x@0").sources
    assert [*map(str, sources)] == ["gradient.node.v1@0", "gradient.node.v2@0", "node.v1@0"]


def test_unknown_node_is_refused_with_the_node_names():
    with pytest.raises(InputError, match="v9 is not one of the nodes"):
        trace_quantity(solve_options(**PRODUCT), "node.v9@0")
