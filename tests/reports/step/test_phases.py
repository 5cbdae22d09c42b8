import random
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

from explainer.document import Style
from explainer.reports.step.phases import build_phase, build_phases, get_phase_names, serialize_step
from tests.support.calculator import (
    assert_equation_holds,
    assert_rounded,
    collect_quantity_numbers,
    evaluate_source,
)
from tests.support.golden import assert_golden
from tests.support.runs import (
    HOUSES,
    LINE,
    PROBLEMS,
    render_plain_text,
    solve_named_problem,
    solve_options,
)


def build_step_blocks(result, step, **style):
    return [
        block
        for step_phase in build_phases(result, step, Style(**style))
        for block in step_phase.blocks
    ]


def collect_printed_values(result, step, **style):
    """Return the first printed text of each quantity in `step`."""
    numbers = collect_quantity_numbers(build_step_blocks(result, step, **style))
    return {number.quantity: number.text for number in reversed(numbers)}


@pytest.mark.parametrize(("name", "step"), [("line", 0), ("network", 0), ("adam", 1)])
def test_step_text_matches_golden_file(name, step):
    text = render_plain_text(build_step_blocks(solve_named_problem(name), step), 100)
    assert_golden(Path(__file__).with_name("golden") / f"step_{name}.txt", text)


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("style", [Style(), Style("full", 3), Style("brief", 8, exact=True)])
def test_step_arithmetic_is_consistent(name, style):
    result = solve_named_problem(name)
    for step in (0, result.run.last_step):
        entry = serialize_step(result, step, style)
        assert entry["arithmetic"]
        for equation in entry["arithmetic"]:
            assert_equation_holds(equation["left"], equation["right"])


@pytest.mark.parametrize("name", PROBLEMS)
def test_printed_values_match_run(name):
    result = solve_named_problem(name)
    step = min(1, result.run.last_step)
    record, texts = result.run.get_record(step), collect_printed_values(result, step)
    assert_rounded(texts[f"cost@{step}"], record.cost)
    for index, parameter in enumerate(result.prepared.model.parameters):
        assert_rounded(texts[f"gradient.{parameter.name}@{step}"], record.gradient[index])
        assert_rounded(texts[f"{parameter.name}@{step + 1}"], record.next_parameters[index])
    assert not re.search(
        r"\b(nan|inf)\b", render_plain_text(build_step_blocks(result, result.run.last_step))
    )


def test_rendered_arithmetic_is_consistent_over_24_orders_of_magnitude():
    generator, checked_count = random.Random(1), 0
    for _ in range(25):
        x, y = (10 ** generator.uniform(-12, 12) for _ in range(2))
        data = {
            "x": [generator.uniform(-x, x) for _ in range(3)],
            "y": [generator.uniform(0, y) for _ in range(3)],
        }
        result = solve_options(data=data, rate=generator.uniform(1e-4, 1) / (1 + x * x), steps=40)
        text = render_plain_text(build_step_blocks(result, generator.choice([0, 1, 40])))
        ascii_text = text.translate(
            str.maketrans({"−": "-", "·": "*", "²": "^2", ",": "", "←": "="})
        )
        for left, right in re.findall(
            r"= ([-\d(][-+*/^()\d.e ]*) = (-?[\d.e-]+)(?:  |$)", ascii_text, re.M
        ):
            if not re.search(r"\d +[-\d(]\S", left):  # part of a stacked fraction
                assert_equation_holds(left, right)
                checked_count += 1
    assert checked_count > 25 * 6


def test_small_update_gets_extra_digits():
    start = {"theta0": 60000, "theta1": 468}
    sums = serialize_step(solve_options(**HOUSES, start=start, rate=1e-7, steps=1), 0)["arithmetic"]
    assert {"left": "468 - 1e-7*125732", "right": "467.987"} in sums
    assert {"left": "60000 - 1e-7*(-2458)", "right": "60000.00025"} in sums


def test_converged_step_omits_rounding_error():
    text = render_plain_text(build_step_blocks(solve_named_problem("settled"), 2999))
    assert "The cost stayed at 0.027778" in text
    assert not re.search(r"\d{10}|e-1\d", text)


def test_backpropagation_matches_published_values():
    texts = collect_printed_values(solve_named_problem("network"), 0, digits=9)
    assert texts["prediction.o1.1@0"].startswith("0.75136507")
    assert (texts["w5@1"], texts["w1@1"]) == ("0.358916480", "0.149780716")


def test_exact_steps_use_fractions_up_to_size_limit():
    result = solve_options(**LINE | {"steps": 20})
    parameters = [Fraction(0), Fraction(0)]
    for step in range(3):
        errors = [(parameters[0] + parameters[1] * x - y, x) for x, y in ((1, 2), (2, 3), (3, 5))]
        parameters = [parameters[j] - sum(e * x**j for e, x in errors) / 30 for j in (0, 1)]
        assert collect_printed_values(result, step, exact=True)[f"theta1@{step + 1}"] == str(
            parameters[1]
        )
    assert "in decimals: the fractions grow too long" in render_plain_text(
        build_step_blocks(result, 20, exact=True)
    )
    assert "in decimals: sigmoid" in render_plain_text(
        build_step_blocks(solve_named_problem("network"), 0, exact=True)
    )


def test_gradient_phase_reports_kink():
    assert "In row 1, ŷᵢ − yᵢ is exactly 0" in render_plain_text(
        build_step_blocks(solve_named_problem("absolute"), 0)
    )


@pytest.mark.parametrize("name", ["line", "logistic", "networks", "adam", "objective"])
def test_finite_difference_matches_gradient(name):
    result = solve_named_problem(name)
    text = render_plain_text(build_phase(result, 1, "slopes", Style("full")).blocks)
    assert text.count("It agrees") == len(result.prepared.model.parameters)


def test_step_has_no_predictions_without_dataset():
    assert get_phase_names(solve_named_problem("objective")) == ("measure", "slopes", "adjust")
    assert serialize_step(solve_named_problem("objective"), 0)["predictions"] == []


def test_predictions_are_keyed_by_target():
    (row,) = serialize_step(solve_named_problem("network"), 0)["predictions"]
    assert row == pytest.approx({"o1": 0.75136507, "o2": 0.772928465})


@pytest.mark.parametrize("keys", [{}, {"cost": "rmse"}, {"l2": 3}, {"cost": "mae"}])
def test_large_problem_report_is_short_and_correct(keys):
    table = np.random.default_rng(0).normal(size=(2500, 31))
    data = {f"x{j}": table[:, j] for j in range(1, 31)} | {"y": table[:, 0]}
    result = solve_options(data=data, rate=0.1, steps=2, **keys)
    assert len(render_plain_text(build_step_blocks(result, 1), 100).splitlines()) < 130
    parameters, entry = result.run.get_record(1).parameters, serialize_step(result, 1)
    errors = parameters[0] + table[:, 1:] @ parameters[1:] - table[:, 0]
    total = np.abs(errors).sum() if keys.get("cost") == "mae" else errors @ errors
    assert_rounded(collect_printed_values(result, 1)["sum.cost@1"], total)
    assert len(entry["predictions"]) == 20
    assert float(evaluate_source(entry["arithmetic"][0]["left"])) == pytest.approx(
        entry["predictions"][0], 1e-4
    )
