"""Worked steps, quantities and traces of models with vectors and matrices."""

from fractions import Fraction
from functools import cache

import numpy as np
import pytest

from explainer.document import Style
from explainer.errors import InputError
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.quantities.overrides import Overrides, Rounding, StepFormulas
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.reports.normal_equations import build_normal_equations_blocks
from explainer.reports.run_report import build_run_document, build_step_document
from explainer.reports.step.phases import serialize_step
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.reports.step.trace import trace_quantity
from tests.support.calculator import (
    assert_equation_holds,
    collect_lines,
    collect_quantity_numbers,
    evaluate_source,
    get_last_digit_unit,
)
from tests.support.runs import render_normalized_text, render_plain_text, solve_options

FLOWERS = "width,height,kind\n1,2,iris\n-1,0.5,lily\n2,-1,rose\n0.5,1,lily\n-2,1,rose\n"
PRICES = "size,age,price\n1,2,3\n2,1,5\n3,4,4\n4,2,9\n"
WEIGHTS = {
    "W1": [[1, 2], [-2, 0.5]],
    "b1": [1, 0.5],
    "W2": [[0.5, -1], [0.25, 0.5], [-0.5, 1]],
    "b2": [0, 0.5, -0.5],
}
NETWORK = {"table": FLOWERS, "model": "h = relu(W1 x + b1); kind = softmax(W2 h + b2)"}
ALL_ROWS = {"table": FLOWERS, "model": "H = tanh(X W1 + b1); kind = softmax(H W2 + b2)"}
DESIGN = {"X": [[1, 1], [1, 2], [1, 3]], "y": [2, 3, 5]}
SQUARE = [[2, 0.5, 0], [0.25, 3, 1], [0.5, 0, 1]]


def build_wide_table(row_count, column_count):
    """Return a table of random features and four classes."""
    cells = np.random.default_rng(0).normal(size=(row_count, column_count)).round(2)
    header = ",".join(f"p{column}" for column in range(column_count))
    rows = (",".join(map(str, row)) + f",{'abcd'[index % 4]}" for index, row in enumerate(cells))
    return "\n".join([f"{header},kind", *rows])


PROBLEMS = {
    "network": NETWORK | {"start": WEIGHTS},
    "adam": NETWORK | {"start": WEIGHTS, "optimizer": "adam", "batch": 2, "l2": 0.5},
    "one-row-batch": NETWORK | {"start": WEIGHTS, "optimizer": "nesterov", "batch": 1},
    "backtracking": NETWORK | {"start": WEIGHTS, "rate": "backtracking", "scale": "zscore"},
    "all-rows": ALL_ROWS | {"shapes": {"H": 3}},
    "all-rows-batch": ALL_ROWS | {"shapes": {"H": 3}, "batch": 2, "l2": 1, "optimizer": "momentum"},
    "large-scores": {
        "table": FLOWERS,
        "target": "kind",
        "start": {"W": [[900, 1], [-800, 5], [3, 700]]},
    },
    "wide": {"table": build_wide_table(15, 14), "target": "kind", "start": "random"},
    "design-matrix": {"table": PRICES, "model": "price = X w + b", "start": 0.5},
    "rmse": {"table": PRICES, "model": "price = X w + b", "cost": "rmse", "batch": 3},
    "feature-vector": {"table": PRICES, "model": "price = w^T x + b", "l2": 2, "start": 1},
    "least-squares": {"objective": "norm(X w - y)^2", "fixed": DESIGN, "start": {"w": [1, 0.5]}},
    "ridge": {"objective": "norm(X w - y)^2 + 2 w^T w", "fixed": DESIGN, "start": {"w": [1, 2]}},
    "quadratic": {"objective": "x^T A x / 2", "fixed": {"A": SQUARE}, "start": {"x": [1, 2, 3]}},
    "determinant": {"objective": "log(det(S)) + trace(inv(S))", "start": {"S": SQUARE}},
    "norms": {"objective": "norm(w) + norm(w, 1) + logsumexp(w)", "start": {"w": [1, -2]}},
    "attention": {
        "objective": "P = softmax(X W X^T); norm(P X - X)^2",
        "fixed": {"X": [[1, 0.5], [-1, 2], [0, 1]]},
        "start": {"W": [[0.5, 0.25], [-0.5, 0.1]]},
    },
    "recurrent": {
        "objective": "h1 = tanh(W a); h2 = tanh(W h1 + a); (v^T h2 - 1)^2",
        "fixed": {"a": [1, -0.5]},
        "start": {"W": [[0.5, 0.25], [-0.5, 0.1]], "v": [1, 2]},
    },
}


@cache
def solve_array_problem(name):
    """Return the cached result of two steps of `PROBLEMS[name]`."""
    return solve_options(**{"rate": 0.1, "steps": 2, "scale": "none"} | PROBLEMS[name])


def look_up_quantity(result, text):
    """Return the value of the quantity named `text`."""
    return get_quantity_value(result, parse_quantity(result.prepared, text))


def assert_blocks_hold(result, blocks):
    """Assert that each sum in `blocks` holds, and that each number is the quantity it names."""
    for equation in serialize_arithmetic(collect_lines(blocks)):
        assert_equation_holds(equation["left"], equation["right"])
    for number in set(collect_quantity_numbers(blocks)):
        difference = abs(evaluate_source(number.text) - look_up_quantity(result, number.quantity))
        assert difference <= max(get_last_digit_unit(number.text), 1e-12), number.quantity


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize(
    "style",
    [Style(), Style("full", 3), Style("brief", exact=True)],
    ids=["normal", "full", "exact"],
)
def test_step_arithmetic_holds_on_a_calculator(name, style):
    result = solve_array_problem(name)
    blocks = build_step_document(result, 0 if style == Style() else 1, style).blocks
    assert_blocks_hold(result, blocks)
    assert max(map(len, render_plain_text(blocks, 80).splitlines())) <= 80


@pytest.mark.parametrize("name", PROBLEMS)
def test_entries_trace_back_to_inputs(name):
    result = solve_array_problem(name)
    parameter = result.prepared.model.parameters[0].name
    pending, visited = [parse_quantity(result.prepared, f"{parameter}@1")], set()
    while pending and len(visited) < 30:
        if (quantity := pending.pop()) not in visited:
            visited.add(quantity)
            trace = trace_quantity(result, str(quantity))
            assert trace.quantity == quantity
            assert_blocks_hold(result, trace.blocks)
            render_plain_text(trace.blocks)
            if trace.sources and "[" in quantity.name and name != "large-scores":
                assert len(collect_lines(trace.blocks)[0].sides) > 1, quantity
            pending += trace.sources
    assert {"parameter", "gradient"} <= {quantity.kind for quantity in visited}
    assert result.prepared.train is None or "data" in {quantity.kind for quantity in visited}


@pytest.mark.parametrize("name", PROBLEMS)
def test_evaluator_agrees_with_the_training_loop(name):
    result = solve_array_problem(name)
    record, layout = result.run.get_record(1), result.prepared.model.layout
    assert look_up_quantity(result, "cost@1") == pytest.approx(record.cost)
    for parameter, gradient in layout.unflatten(record.gradient).items():
        assert look_up_quantity(result, f"gradient.{parameter.name}@1") == pytest.approx(
            gradient, abs=1e-9
        )
    for parameter, value in layout.unflatten(record.next_parameters).items():
        assert look_up_quantity(result, f"{parameter.name}@2") == pytest.approx(value)


def test_quantities_name_arrays_and_entries():
    result = solve_array_problem("network")
    assert look_up_quantity(result, "W1@0").tolist() == WEIGHTS["W1"]
    assert look_up_quantity(result, "W1[2, 1]@0") == -2
    assert look_up_quantity(result, "h.1@0").tolist() == [6, 0]
    assert look_up_quantity(result, "h[2].2@0") == 2.75
    scores = np.exp([3, 2, -3.5])
    assert look_up_quantity(result, "prediction[2].1@0") == pytest.approx(scores[1] / scores.sum())


def test_matrix_index_on_the_row_axis_is_the_data_row():
    result = solve_array_problem("all-rows")
    assert (
        look_up_quantity(result, "H[3,2]@0")
        == look_up_quantity(result, "H[2].3@0")
        == look_up_quantity(result, "H@0")[2, 1]
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("W1[3,1]@0", "the shape is 2×2"),
        ("W1[0,1]@0", "count from 1"),
        ("W1[1]@0", "the shape is 2×2"),
        ("cost[1]@0", "is one number"),
        ("h[1]@0", "Name the row"),
        ("nudge.W1@0", "one entry at a time"),
    ],
)
def test_parser_refuses_a_bad_entry(text, message):
    with pytest.raises(InputError, match=message):
        trace_quantity(solve_array_problem("network"), text)


def test_trace_refuses_the_rows_of_an_objective():
    with pytest.raises(InputError, match="no rows"):
        trace_quantity(solve_options(objective="w^2", start=1, steps=1), "rows")


def test_step_works_one_entry_in_full():
    result = solve_array_problem("network")
    text = render_normalized_text(build_step_document(result, 0, Style()).blocks)
    assert "= 1·1 + 2·2 + 1 = 6" in text
    assert "true class iris lily rose" in text
    assert {"left": "1*1 + 2*2 + 1", "right": "6"} in serialize_step(result, 0)["arithmetic"]


def test_large_matrix_shows_corners_and_shape():
    blocks = build_step_document(solve_array_problem("wide"), 0, Style()).blocks
    text = render_normalized_text(blocks)
    assert "⋯" in text and "4×14" in text
    assert "stands for the other 11 terms" in text


@pytest.mark.parametrize("model", ["softmax", "kind = softmax(X W + b)"])
def test_cancelled_bias_stays_zero_in_the_next_step(model):
    table = "width,kind\n" + "".join(f"{row / 7},{'abc'[row // 50]}\n" for row in range(150))
    result = solve_options(
        table=table, target="kind", model=model, start="zeros", rate=0.3, steps=2
    )
    assert not look_up_quantity(result, "gradient.b@0").any()
    numbers = collect_quantity_numbers(build_step_document(result, 1, Style()).blocks)
    assert {number.text for number in numbers if number.quantity == "b[2]@1"} == {"0"}


def test_exact_step_is_in_fractions():
    result = solve_array_problem("least-squares")
    evaluator = get_step_evaluator(result, 0, Style(exact=True))
    assert evaluator.get_value(parse_quantity(result.prepared, "w[1]@1")) == Fraction(9, 5)


def test_typed_entry_and_rounding_carry_forward():
    result = solve_array_problem("network")
    prepared, inputs = result.prepared, get_step_evaluator(result, 0, Style()).inputs
    typed_values = {
        parse_quantity(prepared, "h[1].1@0"): 0.0,
        parse_quantity(prepared, "gradient.W1[1,2]@0"): 10.0,
    }
    overrides = Overrides(
        StepFormulas(prepared), typed_values, Rounding(frozenset({"gradient"}), 1)
    )
    evaluator = StepEvaluator(prepared, inputs, result.run.config, overrides)

    def compute_quantity(text):
        return evaluator.compute(parse_quantity(prepared, text))

    scores = np.exp(WEIGHTS["b2"])
    assert compute_quantity("prediction.1@0") == pytest.approx(scores / scores.sum())
    assert compute_quantity("W1[1,2]@1") == compute_quantity("W1@1")[0, 1] == 1
    assert compute_quantity("b2[1]@1") == pytest.approx(
        -0.1 * float(f"{compute_quantity('gradient.b2[1]@0'):.1g}")
    )


@pytest.mark.parametrize(
    ("name", "fragments"),
    [
        ("least-squares", ["XᵀXw = Xᵀy", "1·1 + 1·2 + 1·3 = 6", "6w₁ + 14w₂ = 23", "= 1.5"]),
        ("ridge", ["(XᵀX + 2I) w = Xᵀy", "5w₁ + 6w₂ = 10"]),
        ("design-matrix", ["AᵀAθ = Aᵀy", "30w₁ + 24w₂ + 10b = 61"]),
        ("feature-vector", ["(AᵀA + D) θ = Aᵀy"]),
    ],
)
def test_normal_equations_are_in_numbers(name, fragments):
    result = solve_array_problem(name)
    blocks = build_normal_equations_blocks(result, Style())
    assert_blocks_hold(result, blocks)
    text = render_normalized_text(blocks)
    assert [fragment for fragment in fragments if fragment not in text] == []


@pytest.mark.parametrize("name", ["adam", "all-rows", "ridge", "quadratic"])
@pytest.mark.usefixtures("no_fix_search")
def test_run_report_states_the_array_conventions(name):
    text = render_normalized_text(build_run_document(solve_array_problem(name), Style()).blocks)
    assert "A vector is a column" in text
