import pytest

from explainer.document import Style
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.reports.step.phases import build_phases
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.reports.step.trace import trace_quantity
from tests.support.calculator import (
    assert_equation_holds,
    assert_rounded,
    collect_lines,
    collect_quantity_numbers,
)
from tests.support.runs import PROBLEMS, render_plain_text, solve_named_problem


def trace_recursively(result, names, style):
    """Return the traces of `names`, and transitively of every quantity in them."""
    traces, pending = {}, list(names)
    while pending:
        if (name := pending.pop()) not in traces:
            traces[name] = trace_quantity(result, name, style)
            pending += [number.quantity for number in collect_quantity_numbers(traces[name].blocks)]
    return traces


@pytest.mark.parametrize("name", [name for name in PROBLEMS if name not in ("settled", "networks")])
def test_every_printed_value_has_consistent_trace(name):
    result, style = solve_named_problem(name), Style(exact=name == "line")
    literals = collect_quantity_numbers(
        [block for item in build_phases(result, 0, style) for block in item.blocks]
    )
    for text, quantity_trace in trace_recursively(
        result,
        [
            literal.quantity
            for literal in literals
            if "@1" not in literal.quantity or "cost" not in literal.quantity
        ],
        style,
    ).items():
        assert str(parse_quantity(result.prepared, text)) == text
        line, *_ = collect_lines(quantity_trace.blocks)
        assert line.sides[-1].quantity == text
        assert_rounded(line.sides[-1].text, get_quantity_value(result, quantity_trace.quantity))
        for item in serialize_arithmetic([line]):
            assert_equation_holds(item["left"], item["right"])


def test_trace_reaches_table_cells():
    traces = trace_recursively(solve_named_problem("houses"), ["theta1@2"], Style())
    assert {"gradient.theta1@1", "error.2@0", "theta0@0", "spread.size"} <= traces.keys()
    assert "line 3 has 915 in the column size" in render_plain_text(
        traces["unscaled.size.2"].blocks
    )


def test_trace_expands_long_sum_in_chunks():
    result = solve_named_problem("curve")
    *terms, remainder = trace_quantity(result, "sum.cost@0").sources
    assert (len(terms), str(remainder)) == (12, "sum.cost.13@0")
    assert get_quantity_value(result, remainder) == sum((k * k % 11) ** 2 for k in range(12, 30))


def test_trace_shows_original_class_label():
    assert "has yes in the column passed" in render_plain_text(
        trace_quantity(solve_named_problem("logistic"), "y.2").blocks
    )
