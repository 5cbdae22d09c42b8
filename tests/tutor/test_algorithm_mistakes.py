"""Marking of the Hessian, Newton's method, line searches and the soft threshold."""

from functools import cache

import pytest

from explainer import explain
from tests.support.commands import run_command

# At the start: g = (5, 14) and H = [[12, 2], [2, 10]]; J = 70 and g = 61 with H = 52; g = (10, 10).
PROBLEMS = {
    "newton": {"objective": "x^3 + 2*x*y + 5*y^2 - 9*x", "start": "x=2,y=1", "optimizer": "newton"},
    "cubic": {"objective": "4*x^3 + 2*x^2 + 5*x + 20", "start": "x=2", "optimizer": "newton"},
    "exact": {"objective": "(x^2 + 10*y^2)/2", "start": "x=10,y=1", "rate": "exact"},
    "halving": {"objective": "(x^2 + 10*y^2)/2", "start": "x=10,y=1", "rate": "backtracking"},
    "lasso": {"table": "x,y\n1,2\n2,3\n3,5", "l1": 4, "rate": 0.1},
    "array": {"table": "x,y\n1,2\n2,3\n3,5", "l1": 4, "rate": 0.1, "model": "y = X w + b"},
}


@cache
def solve_case(name):
    return explain(**{"rate": 1, "steps": 1} | PROBLEMS[name])


@pytest.mark.parametrize(
    ("problem", "answer", "expected"),
    [
        ("newton", "H = [[12, 2], [2, 10]]", "right"),
        ("newton", "hessian@0 = [[12, 0], [0, 10]]", "diagonal-hessian"),
        ("newton", "hessian[2,2]@0 = 5", "factor-of-two"),
        ("newton", f"x@1 = {2 - (10 * 5 - 2 * 14) / 116:.5f}", "right"),
        ("newton", f"x@1 = {2 - (10 * 5 + 2 * 14) / 116:.5f}", "wrong-inverse"),
        ("newton", "direction.y@0 = 14", "missed-hessian"),
        ("newton", "x = x - rate*d", "right"),
        ("cubic", f"x@1 = {2 - 70 / 61:.5f}", "root-finding"),
        ("exact", "rate@0 = 2/11", "right"),
        ("exact", "rate@0 = 5.5", "wrong-line-search"),
        ("halving", "rate@0 = 0.5", "wrong-line-search"),
        ("lasso", "theta1@1 = 19/30", "right"),
        ("lasso", "theta1@1 = 23/30", "missed-threshold"),
        ("lasso", "theta0@1 = 0.2000", "wrong-threshold"),
        ("lasso", "hessian[2,2]@0 = 14/3", "right"),
        ("array", "w[1]@1 = 23/30", "missed-threshold"),
    ],
)
def test_check_names_the_mistake(problem, answer, expected):
    check = solve_case(problem).check(answer)
    (grade,) = check.to_dict()["answers"]
    assert (grade.get("mistake") or grade["verdict"]) == expected
    assert answer.partition(" = ")[2] in str(check)


def test_wrong_hessian_is_carried_into_the_update():
    check = solve_case("cubic").check("hessian@0 = 48", f"x@1 = {2 - 61 / 48:.5f}")
    assert check.to_dict()["answers"][1]["verdict"] == "carried"


def test_newton_worksheet_asks_for_the_hessian_and_the_direction():
    output = run_command("worksheet --kind newton --format json").stdout
    assert "hessian[1,2]@0" in output and "direction.y@0" in output
