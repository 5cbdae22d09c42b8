"""Tests of derivation lines and explanations. Set UPDATE_GOLDEN=1 to update the golden files."""

import pytest

from explainer.document import Equations, Style
from explainer.printing.inline import format_inline
from explainer.problem.schema import Problem
from explainer.reports.derivation.derivation_json import build_derivation_dict
from explainer.reports.derivation.partial_derivatives import build_derivation_blocks
from explainer.symbolic.differentiation.derivation import differentiate_model
from explainer.symbolic.model.construction import build_model
from tests.support.golden import assert_golden

PROBLEMS = {
    "line": Problem(),
    "actual-minus-predicted": Problem(model="y = m*x + b", cost="sum((y - yhat)^2)/n"),
    "absolute": Problem(cost="mae"),
    "logistic": Problem(model="logistic"),
    "ridge": Problem(features=("a", "b", "c"), l2=1.0),
    "decay": Problem(model="y = a*exp(b*x) + c", cost="rmse"),
    "network": Problem(model="h = tanh(w*x + b); y = v*h + c"),
    "rosenbrock": Problem(objective="(1 - x)^2 + 100*(y - x^2)^2"),
}


def derive_problem(problem):
    model = build_model(problem, None)
    return model, differentiate_model(model)


@pytest.mark.parametrize("name", PROBLEMS)
def test_derivation_matches_golden_file(name, request):
    result = build_derivation_dict(*derive_problem(PROBLEMS[name]))
    sections = {"J": result["cost_derivation"]}
    sections |= {partial["slope"]: partial["lines"] for partial in result["backward"]}
    sections |= {f"diff(J, {name})": lines for name, lines in result["derivation"].items()}
    text = "".join(
        f"{title}\n" + "".join(f"  {line['formula']}\n      {line['why']}\n" for line in lines)
        for title, lines in sections.items()
    )
    assert_golden(request.path.parent / "golden" / f"{name}.txt", text)


def test_derivation_line_count_is_independent_of_feature_count():
    def count_lines(feature_count):
        problem = Problem(features=tuple(f"x{j + 1}" for j in range(feature_count)))
        blocks = build_derivation_blocks(*derive_problem(problem), Style())
        return sum(len(block.lines) for block in blocks if isinstance(block, Equations))

    assert count_lines(60) == count_lines(6)


def test_network_output_symbols_have_no_name_suffix():
    problem = Problem(model="h = tanh(a*x + b); y = sigmoid(v*h + c)", cost="log-loss")
    blocks = build_derivation_blocks(*derive_problem(problem), Style())
    lines = [line for block in blocks if isinstance(block, Equations) for line in block.lines]
    text = " ".join(format_inline((*line.sides, *line.reason)) for line in lines)
    assert "σ(zᵢ)" in text and "δᵢ" in text and "_" not in text
