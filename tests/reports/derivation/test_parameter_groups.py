import numpy as np
import pytest

from explainer.printing.inline import format_inline
from explainer.printing.latex import to_latex
from explainer.reports.derivation.derivation_json import build_derivation_dict
from explainer.reports.derivation.rule_explanations import explain_step
from explainer.symbolic.differentiation.steps import flatten_highlights
from explainer.symbolic.str_printer import to_source
from tests.support.objectives import prepare_test_problem


def assert_group_lines_match_individual_derivations(prepared):
    lines_by_parameter = build_derivation_dict(prepared.model, prepared.derivation)["derivation"]
    for variable in prepared.model.parameters:
        partial = prepared.derivation.get_partial(variable)
        assert prepared.derivation.gradient[variable] == partial.result
        assert [
            (line["why"], line["formula"], line["latex"])
            for line in lines_by_parameter[variable.name]
        ] == [
            (
                format_inline(explain_step(step)),
                to_source(flatten_highlights(step.after)),
                to_latex(flatten_highlights(step.after)),
            )
            for step in partial.steps
        ]


@pytest.mark.parametrize(
    "keys", [{}, {"model": "logistic", "scale": "zscore"}, {"l2": 1.0, "notation": "wb"}]
)
@pytest.mark.parametrize("columns", [("x1", "x2", "x14"), ("size", "a", "b_1", "é %&{x}", "θ")])
def test_feature_weight_lines_match_individual_derivations(columns, keys):
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=9) for name in columns} | {"y": np.arange(9) % 2}
    prepared = prepare_test_problem({"data": data, **keys})
    assert prepared.derivation.generic_group
    assert_group_lines_match_individual_derivations(prepared)


@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"l2": 1.0, "scale": "zscore"},
        {"cost": "rmse"},
        {"cost": "mean(size*(y - yhat)^2) + w1^2"},
        {"cost": "mean(abs(y - yhat))/mean(yhat^2)", "fixed": {"w1": 2}},
    ],
)
def test_hidden_unit_weight_lines_match_individual_derivations(keys):
    rng = np.random.default_rng(0)
    data = {name: rng.normal(size=9) for name in ("x1", "x2", "size", "a b", "θ", "y")}
    model = """
        h = relu(w1*x1 + x2*w_b + slope*size + w4*`a b` + w5*θ + tied*x1 - w7*x2 + 2*w8*x1 + b)
        hidden = sigmoid(p1*x1 + p2*x1 + p3*h + p4*size + p5*x2 + tied*x2)
        y = c1*h + c2*hidden + c3*x1 + c4*h*x2 + c5*θ
    """
    prepared = prepare_test_problem({"data": data, "model": model, "start": "random", **keys})
    assert len(prepared.derivation.unit_groups) == 3
    assert_group_lines_match_individual_derivations(prepared)
