import numpy as np
import pytest

from explainer.document import Style
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.reports.normal_equations import build_normal_equations_blocks
from explainer.symbolic.str_printer import to_source
from tests.support.calculator import assert_equation_holds, collect_lines
from tests.support.runs import LINE, render_plain_text, solve_named_problem, solve_options


def build_equation_lines(result, **style):
    return collect_lines(build_normal_equations_blocks(result, Style(**style)))


def format_equations(lines):
    return [f"{to_source(line.left)} = {to_source(line.sides[-1])}" for line in lines]


@pytest.mark.parametrize("cost", ["half-mse", "sse", "mean((y - yhat)^2)"])
def test_normal_equations_match_textbook_form(cost):
    assert format_equations(build_equation_lines(solve_options(**LINE, cost=cost), exact=True)) == [
        "3*theta0 + 6*theta1 = 10",
        "6*theta0 + 14*theta1 = 23",
        "theta1 = 3/2",
        "theta0 = 1/3",
    ]


def test_l2_penalty_adds_to_diagonal():
    assert (
        format_equations(build_equation_lines(solve_options(**LINE, l2=2)))[1]
        == "6*theta0 + 16*theta1 = 23"
    )


def test_centered_inputs_decouple_equations():
    lines = build_equation_lines(solve_named_problem("houses"))
    assert format_equations(lines)[0] == "4*theta0 = 1993600"
    for equation in serialize_arithmetic(lines):
        assert_equation_holds(equation["left"], equation["right"])


def test_printed_equations_solve_to_printed_solution():
    table = (
        "year,miles,y\n2007.1,5.3,12\n2005.7,6.1,9.7\n2006.3,5.4,10.5\n2007.9,4.2,13\n2010.2,2,20"
    )
    lines = build_equation_lines(solve_options(table=table, scale="none", steps=0))[-6:]
    coefficients = [[float(term.args[0].value) for term in line.left.args] for line in lines[:3]]
    constants, printed_solution = np.array([float(line.sides[-1].value) for line in lines]).reshape(
        2, 3
    )
    assert np.linalg.solve(coefficients, constants) == pytest.approx(printed_solution, rel=1e-4)


def test_singular_system_reports_multiple_solutions():
    result = solve_options(table="a,b,y\n1,2,1\n2,4,3\n3,6,4", steps=0)
    assert "Many solutions" in render_plain_text(build_normal_equations_blocks(result, Style()))


@pytest.mark.parametrize("name", ["logistic", "absolute", "objective"])
def test_normal_equations_are_omitted_without_least_squares_cost(name):
    assert build_normal_equations_blocks(solve_named_problem(name), Style()) == []
