"""Tests of the text of complete run reports."""

import re

import pytest

from explainer.document import Equations, Style
from explainer.printing.printer import MarkupPrinter
from explainer.printing.typst import TYPST
from explainer.rendering.page_layout import layout_equations
from explainer.reports.figures import build_animation
from explainer.reports.normal_equations import build_normal_equations_blocks
from explainer.reports.run_report import build_run_document
from explainer.reports.step.phases import build_phases, serialize_step
from tests.support.calculator import assert_equation_holds
from tests.support.runs import (
    CLASSIFICATION_CSV,
    LINE,
    SEVEN_ROWS_CSV,
    render_normalized_text,
    render_plain_text,
    solve_named_problem,
    solve_options,
)

TOWNS = "town,y\nAshby,1\nBrook,2\nAshby,2\nCrewe,5"
OUTLIER = "x,y\n1,2\n2,4\n3,5\n4,20\n5,11"
XOR = {
    "table": "x1,x2,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0",
    "model": "h1 = tanh(w1*x1 + w2*x2 + b1); h2 = tanh(w3*x1 + w4*x2 + b2); y = v1*h1 + v2*h2 + c",
    "rate": 0.1,
    "steps": 1,
}


def render_report(**keys):
    return render_normalized_text(build_run_document(solve_options(**keys), Style()).blocks)


@pytest.mark.parametrize("keys", [{}, {"features": ["x", "x^2"], "l2": 2, "scale": "zscore"}])
def test_converged_last_step_has_short_consistent_numbers(keys):
    result = solve_options(table=SEVEN_ROWS_CSV, **keys)
    last_step = result.run.last_step
    prediction_text, cost_text, gradient_text, update_text = (
        render_normalized_text(phase.blocks) for phase in build_phases(result, last_step, Style())
    )
    assert not re.search(r"\.\d{7}", prediction_text + cost_text)
    assert not re.search(r"\de-\d", cost_text)
    assert "Almost 0" in gradient_text and "lowers the cost" not in gradient_text
    assert "this update is not made" in update_text and "corner" not in update_text
    for equation in serialize_step(result, last_step)["arithmetic"]:
        assert_equation_holds(equation["left"], equation["right"])


def test_tiny_update_prints_enough_digits():
    text = render_report(**LINE | {"start": {"theta0": 1, "theta1": 1}, "rate": 1e-7})
    assert "We now have θ₀ = 1.0000001, θ₁ = 1.0000003" in text and "Almost 0" not in text


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"table": OUTLIER, "cost": "mae"}, "lies on a corner"),
        ({"table": OUTLIER, "cost": "mae"}, "some change in θ₀ and θ₁"),
        ({"table": OUTLIER, "cost": "mae"}, "matched a minimum"),
        (LINE | {"l2": 0.25}, "with λ = 0.25."),
        (XOR | {"l2": 1}, "The biases are left out"),
        (LINE | {"rate": 1}, "too large: descent settles only for α < 0.3606"),
        (LINE | {"rate": 0.001}, "Below 0, as here"),
        (LINE | {"features": ["x", "x^2"]}, "x₂ is x² and"),
        (LINE | {"cost": "mean(abs(y - yhat)/y)"}, "Divide by yᵢ."),
        (LINE | {"table": SEVEN_ROWS_CSV, "batch": 3}, "takes 3 updates"),
        (LINE | {"batch": 2}, "lowers the batch's cost"),
        ({"table": TOWNS, "features": ["town"], "steps": 1}, "“town = Brook” is 1 where"),
        ({"table": CLASSIFICATION_CSV, "model": "logistic", "steps": 1}, "Predicted minus actual"),
        ({"objective": "x^4 - 3*x^2", "start": {"x": 2}, "steps": 1}, "= 4x³ − 3·2x Power rule"),
    ],
)
@pytest.mark.usefixtures("no_fix_search")
def test_run_report_contains_expected_text(keys, expected):
    assert expected in render_report(**keys)


def test_penalty_text_omits_intercept_when_model_has_none():
    assert "left out" not in render_report(**LINE | {"model": "y = w*x", "l2": 1})


def test_step_report_shows_every_partial_of_xor_network():
    text = render_normalized_text(
        block for phase in build_phases(solve_options(**XOR), 0, Style()) for block in phase.blocks
    )
    assert text.count("lowers the cost") == 9


def test_animation_of_diverged_run_shows_first_steps():
    result = solve_named_problem("diverged")
    frames = build_animation(result).frames
    assert result.run.last_step > 30 and len(frames) == 3
    assert frames[-1].caption[-1].endswith("further out still.")


def test_table_caption_precedes_header():
    assert "Test rows row x y" in render_report(**LINE | {"table": SEVEN_ROWS_CSV, "test": [2]})


def test_long_normal_equations_align_on_equals_sign():
    result = solve_options(table=SEVEN_ROWS_CSV, features=["x", "x^2"], scale="none", steps=1)
    blocks = build_normal_equations_blocks(result, Style())
    lines = [line for line in render_plain_text(blocks, 100).splitlines() if "From" in line]
    assert len(lines) == 3 and len({line.index("=") for line in lines}) == 1
    system = next(
        block for block in blocks if isinstance(block, Equations) and len(block.lines) == 3
    )
    assert all(line.left for line in layout_equations(system.lines, MarkupPrinter(TYPST), 43).lines)


def test_mean_in_cost_is_defined_with_value():
    text = render_report(table="x,y\n1,2\n2,3\n3,5", cost="mean(((y - yhat)/mean(y))^2)", steps=1)
    assert re.search(r"ȳ = .* = 3\.3333\s+A mean over all the training rows", text)
    assert "Held fixed" not in text and "3.333333333" not in text
