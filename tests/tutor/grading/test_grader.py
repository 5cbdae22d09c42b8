"""Edge cases of grading. Expected values are computed by hand for the three-row `line` problem."""

import shlex

import pytest

from explainer.errors import InputError
from explainer.tutor.grading.grader import find_first_incorrect
from tests.support.grading import grade_lines
from tests.support.runs import HOUSES, LINE, solve_named_problem, solve_options

SCALED_OPTIONS = {
    "table": "x,y\n10,3\n20,6\n40,7\n50,12\n80,17",
    "scale": "zscore",
    "start": {"theta0": 2, "theta1": 1.5},
    "rate": 0.3,
    "steps": 3,
}


def grade_verdicts(*lines, result=None):
    grades = grade_lines(result or solve_named_problem("line"), lines)
    return [(grade.verdict, *grade.mistakes) for grade in grades]


@pytest.mark.parametrize(
    "line",
    [
        *(
            f"gradient.theta1@0 = {number}"
            for number in (
                *("-7.67", "−7,667", "-23/3", "-7 2/3", "-7.666...", "(-7.67)", "- 7.67."),
                *("-0.767e1", "-76.7 × 10^-1", "-767·10⁻²", "(-2 - 6 - 15)/3 = -7.67"),
            )
        ),
        "2) J@0 ≈ 6.33  # by hand",
        "∂J/∂θ₁@0 = -7.67",
        "θ₁@1 ← 0 - 0.1*(-7.667)",
        "cost@1 = 1.276",  # from 0.33 and 0.77
        "dJ/dtheta1 = 1/m Σ (ŷᵢ − yᵢ)xᵢ",
        "gradient.theta1 = 1/m Σ_{i=1}^m (h_θ(x^(i)) - y^(i)) x^(i)",
        "gradient.theta1 = Σ x*yhat/m - Σ x*y/m",
        "gradient.theta1 = 4.667*theta1 + 2*theta0 - 7.667",
        "gradient.theta1 = 1/2m * sum(d/dtheta1 (yhat - y)^2)",
        "theta1 = theta1 - α*mean((yhat - y)*x)",
        "prediction = theta0 + x*theta1",
    ],
)
def test_grader_accepts_equivalent_notations(line):
    assert grade_verdicts(line) == [("right",)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("theta0@1 = 0.33", ("coarse",)),
        ("cost@0 = 6", ("coarse",)),
        ("theta0@1 = 0.34", ("unexplained",)),
        ("cost@0 = 6.34", ("unexplained",)),
        ("gradient.theta1@0 = -7.66", ("unexplained",)),
        ("gradient.theta1 = -23/3", ("unexplained",)),
        ("gradient.theta1 = (yhat - y)*x", ("unexplained",)),
        ("gradient.theta1 = mean((theta1*x - y)*x)", ("mistake", "dropped-constant")),
        ("gradient.theta1@0 = 7.67", ("mistake", "lost-minus")),
        ("theta1@1 = -0.767", ("mistake", "added-gradient")),
        ("theta1 = theta1 + rate*dJ/dtheta1", ("mistake", "added-gradient")),
        ("cost@1 = 15.26", ("mistake", "added-gradient")),
        ("cost = sum(yhat - y)^2/(2m)", ("mistake", "squared-the-sum")),
        ("gradient.theta1 = 2*mean((y - yhat)*x)", ("mistake", "lost-minus", "factor-of-two")),
        ("theta1@1 = 23", ("mistake", "missed-average", "missed-rate")),
    ],
)
def test_grader_classifies_incorrect_answers(line, expected):
    assert grade_verdicts(line) == [expected]


def test_grader_requires_digits_that_resolve_update():
    result = solve_options(**HOUSES, start={"theta0": 60000, "theta1": 468}, rate=1e-7, steps=3)
    for number, verdict in {"468": "coarse", "468.0": "coarse", "467.987": "right"}.items():
        assert grade_verdicts(f"theta1@1 = {number}", result=result) == [(verdict,)]
    assert grade_verdicts("theta1@1 = 468.013", result=result) == [("mistake", "added-gradient")]
    for number in ("546,039,388", "546 039 388", "546.039.388", "$546,000,000"):
        assert grade_verdicts(f"cost@0 = {number}", result=result) == [("right",)]


def test_grader_reports_all_matching_mistakes():
    result = solve_options(table="x,y\n1,2\n3,7", rate=0.1, steps=1)
    (grade,) = grade_lines(result, ["gradient.theta1@0 = -23"])
    assert [wrong_value.mistakes for wrong_value in grade.matches] == [
        ("factor-of-two",),
        ("missed-average",),
    ]


def test_grader_carries_errors_in_any_line_order():
    lines = ["cost@1 = 15.26", "gradient.theta0@0 = 3.333", "gradient.theta1@0 = 7.667"]
    lines += ["theta0@1 = -0.3333", "theta1@1 = -0.7667"]
    sign_mistake, carried = ("mistake", "lost-minus"), ("carried", "added-gradient")
    assert grade_verdicts(*lines) == [carried, sign_mistake, sign_mistake, carried, carried]
    grades = grade_lines(solve_named_problem("line"), lines)
    assert find_first_incorrect(grades) is grades[1]


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("gradient.theta1@0 = -9.13", "theta1@1 = 0.913", ("carried",)),
        ("gradient.theta1@0 = -9.13", "theta1@1 = -0.913", ("mistake", "added-gradient")),
        ("gradient.theta1@0 = -9.13", "theta1@1 = 0.767", ("right",)),
        ("prediction.2@0 = 1", "cost@0 = 5.5", ("carried",)),
        ("error.3@0 = -4", "gradient.theta1@0 = -6.67", ("carried",)),
        ("sum.cost@0 = 33", "cost@0 = 5.5", ("carried",)),
        ("gradient.theta1 = mean((yhat - y)*x^2)", "theta1@1 = 1.967", ("carried",)),
    ],
)
def test_grader_distinguishes_carried_from_new_error(first, second, expected):
    assert grade_verdicts(first, second) == [("unexplained",), expected]


def test_grader_locates_first_invalid_derivation_line():
    lines = [
        "dJ/dθ1 = 1/(2m) sum(d/dθ1 (yhat - y)^2)",
        "= 1/(2m) sum(2(yhat - y) * diff(θ0 + θ1*x, θ1))",
        "= 1/(2m) sum(2(yhat - y))",
        "= mean(yhat - y)",
    ]
    mistake = "missed-chain-factor"
    assert grade_verdicts(*lines) == [
        ("right",),
        ("right",),
        ("mistake", mistake),
        ("carried", mistake),
    ]


@pytest.mark.parametrize(
    ("options", "line", "option"),
    [
        (LINE, "cost@0 = 12.67", "--cost mse"),
        (LINE, "gradient.theta1 = 2*sum((yhat - y)*x)", "--cost sse"),
        (SCALED_OPTIONS, "spread.x = 27.39", "--scale zscore-sample"),
        (SCALED_OPTIONS, "prediction.2@0 = 0.9046", "--scale zscore-sample"),
        (LINE | {"optimizer": "momentum"}, "theta1@1 = 0.07667", "--optimizer"),
        (
            {"table": "x,y\n1,0\n2,1\n3,0", "model": "logistic", "steps": 1},
            "J@0 = 0.301",
            "log(10)",
        ),
    ],
)
def test_convention_option_makes_answer_correct(options, line, option):
    result = solve_options(**options)
    (grade,) = grade_lines(result, [line])
    assert not grade.is_correct
    assert option in grade.convention.format_options(result)
    arguments = shlex.split(grade.convention.format_options(result))
    changes = {key[2:]: value for key, value in zip(arguments[::2], arguments[1::2], strict=True)}
    assert grade_verdicts(line, result=solve_options(**options | changes)) == [("right",)]


def test_parser_reads_column_quotient_as_division():
    result = solve_options(
        table="dose,days,y\n1,2,2\n3,4,7", model="y = w*dose/days", rate=0.1, steps=1
    )
    assert grade_verdicts("dJ/dw = mean((yhat - y)*dose/days)", result=result) == [("right",)]


def test_formula_comparison_handles_kinks_and_saturation():
    assert (
        grade_verdicts("gradient.theta1 = -sum(size)", result=solve_named_problem("absolute"))[0][0]
        != "right"
    )
    derivative = "mean((1/(1 + exp(-(theta0 + theta1*a + theta2*b))) - y)*a) + theta1/m"
    assert grade_verdicts(
        f"gradient.theta1 = {derivative}", result=solve_named_problem("logistic")
    ) == [("right",)]
    assert grade_verdicts(
        "gradient.theta1 = (yhat - y)*x", result=solve_named_problem("stochastic")
    ) == [("right",)]


def test_grader_detects_missed_chain_factor_in_network_and_objective():
    line = "gradient.w5 = (o1hat - o1)*h1".replace(
        "o1hat", solve_named_problem("network").prepared.model.predictions[0].name
    )
    assert grade_verdicts(line, result=solve_named_problem("network")) == [
        ("mistake", "missed-chain-factor")
    ]
    result = solve_options(objective="(3x - 2)^2 + x*y", start={"x": 1, "y": 2}, rate=0.1, steps=1)
    assert grade_verdicts("df/dx = 2(3x - 2) + y", result=result) == [
        ("mistake", "missed-chain-factor")
    ]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("cost@0", "no ="),
        ("= 3", "must name its quantity"),
        ("cost@0 =", "Give a number"),
        ("theta1@9 = 1", "steps 0 to 3"),
        ("cost@0 = 9^9^9", "too large"),
        ("cost@0 = 1e999", "too large"),
        ("cost@0 = __import__('os')", "cannot hold"),
        ("dyhat/dtheta1 = x", "derivatives of the cost"),
        ("cost@0 = " + "1" * 6000, "5,000"),
    ],
    ids=lambda text: text[:20],
)
def test_parser_rejects_malformed_answer(line, message):
    with pytest.raises(InputError, match=message):
        grade_verdicts(line)
