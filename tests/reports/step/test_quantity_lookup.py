import pytest

from explainer.errors import InputError
from explainer.printing.inline import format_inline
from explainer.reports.step.quantity_lookup import (
    format_quantity_label,
    get_quantity_formula,
    get_quantity_value,
)
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.symbolic.str_printer import to_source
from tests.support.runs import LINE, solve_named_problem, solve_options


def parse_text(result, text):
    return parse_quantity(result.prepared, text, result.run.last_step)


def get_value(result, text):
    return get_quantity_value(result, parse_text(result, text))


@pytest.mark.parametrize(
    ("text", "expected", "label"),
    [
        ("cost@0", 38 / 6, "the cost at step 0"),
        ("J @ 0", 38 / 6, "the cost at step 0"),
        ("θ₁@1", 23 / 30, "θ₁ after step 1"),
        ("theta_0@0", 0, "θ₀ at the start"),
        ("Gradient.theta1@0", -23 / 3, "the partial derivative ∂J/∂θ₁ at step 0"),
        ("prediction.2@1", 28 / 15, "the prediction in row 2 at step 1"),
        ("yhat.2@1", 28 / 15, "the prediction in row 2 at step 1"),
        ("error.3@0", -5, "the error in row 3 at step 0"),
        ("term.cost.3@0", 25, "(ŷ − y)² in row 3 at step 0"),
        ("x.2", 2, "x in row 2"),
        ("rate@last", 0.1, "the learning rate at step 3"),
    ],
)
def test_quantity_has_expected_value_and_label(text, expected, label):
    result = solve_named_problem("line")
    assert get_value(result, text) == pytest.approx(expected)
    assert format_inline(format_quantity_label(result, parse_text(result, text))) == label


def test_quantity_without_step_resolves_to_formula():
    result = solve_named_problem("line")
    quantity = parse_text(result, "gradient.theta1")
    assert (
        get_quantity_formula(result, quantity)
        == result.prepared.derivation.gradient[result.prepared.model.parameters[1]]
    )
    assert to_source(get_quantity_formula(result, parse_text(result, "error"))) == "yhat - y"


def test_lookup_returns_optimizer_state():
    result = solve_named_problem("adam")
    assert get_value(result, "v.theta1@0") == 0
    assert get_value(result, "vhat.theta1@1") == pytest.approx(result.run.get_record(0).gradient[1])


def test_model_names_shadow_builtin_kinds():
    result = solve_options(**LINE, model="y = rate*x + cost")
    assert get_value(result, "rate@1") == pytest.approx(23 / 30)
    assert get_value(result, "parameter.cost@1") == pytest.approx(1 / 3)
    assert get_value(result, "cost@0") == pytest.approx(38 / 6)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("line", "gradiant.theta1@0", "Did you mean gradient"),
        ("line", "gradient.w@0", "w is not one of the parameters.*theta0, theta1"),
        ("line", "gradient@0", "Name one of the parameters"),
        ("line", "cost@soon", "followed by a step"),
        ("line", "cost@-1", "followed by a step"),
        ("line", "cost@4", "steps 0 to 3"),
        ("line", "cost", "Name one, as in cost@0"),
        ("line", "cost.2@0", "one number for all the rows"),
        ("line", "prediction@0", "Name the row, as in prediction.1@0"),
        ("line", "prediction.0@0", "numbered from 1 to 3"),
        ("line", "", "There is no quantity"),
        ("line", "shift.x", "no scaled inputs"),
        ("network", "prediction.1@0", "Name one of the targets"),
        ("adam", "vhat.theta1@0", "first set by the first update"),
        ("objective", "error.1@0", "has no rows"),
    ],
)
def test_lookup_rejects_invalid_quantity(name, text, message):
    with pytest.raises(InputError, match=message):
        get_value(solve_named_problem(name), text)
