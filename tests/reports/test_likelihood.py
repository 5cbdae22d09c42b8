"""The derivation, numbers and plot of a likelihood, against scipy.stats."""

import re

import numpy as np
import pytest
from scipy import special, stats

import explainer
from explainer.document import Equations, Style
from explainer.errors import InputError
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from explainer.quantities.arithmetic import serialize_arithmetic
from explainer.rendering.options import PrintOptions
from explainer.reports.derivation.cost import build_cost_lines
from explainer.reports.figures.distribution import build_distribution_plot
from explainer.reports.likelihood import build_initial_likelihood_section
from explainer.symbolic.str_printer import to_source
from explainer.tui.walkthrough.sequence import build_fragments
from tests.support.calculator import assert_equation_holds
from tests.support.commands import run_command

X = np.array([-1.0, 0.5, 1.5, 2.0])
A, B = 0.3, 0.4
Z = A + B * X
CLASS_WEIGHTS = np.array([0.5, -0.2, 0.1])
CLASS_PROBABILITIES = special.softmax(np.outer(X, CLASS_WEIGHTS), axis=1)
AMOUNTS, LABELS, COUNTS, CLASSES = [0.2, 1.7, -0.4, 2.5], [0, 1, 0, 1], [0, 3, 1, 5], [0, 2, 1, 2]
# By likelihood: the model, the targets, the predictions, and the log-probability of each row.
CASES = {
    "normal": ("y = a + b*x", AMOUNTS, Z, stats.norm.logpdf(AMOUNTS, Z)),
    "laplace": ("y = a + b*x", AMOUNTS, Z, stats.laplace.logpdf(AMOUNTS, Z)),
    "bernoulli": (
        "y = sigmoid(a + b*x)",
        LABELS,
        special.expit(Z),
        stats.bernoulli.logpmf(LABELS, special.expit(Z)),
    ),
    "poisson": ("y = exp(a + b*x)", COUNTS, np.exp(Z), stats.poisson.logpmf(COUNTS, np.exp(Z))),
    "categorical": (
        None,
        CLASSES,
        CLASS_PROBABILITIES,
        stats.multinomial.logpmf(np.eye(3)[CLASSES], 1, CLASS_PROBABILITIES),
    ),
}
CONSTANTS = {
    "normal": -4 * stats.norm.logpdf(0),
    "laplace": -4 * stats.laplace.logpdf(0),
    "poisson": special.gammaln(np.add(COUNTS, 1)).sum(),
}
FUNCTIONS = {
    **{name: getattr(np, name) for name in ("exp", "log", "sqrt", "abs", "pi", "sum")},
    "prod_i": np.prod,
    "sum_k": lambda terms: terms.sum(axis=1),
    "prod_k": lambda factors: factors.prod(axis=1),
    "factorial": special.factorial,
    "sigmoid": special.expit,
}


def format_table(targets):
    return "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, targets, strict=True))


def make_options(likelihood, **changes):
    model, targets, *_ = CASES[likelihood]
    start = {"a": A, "b": B} if model else {"W": CLASS_WEIGHTS[:, None].tolist(), "b": [0, 0, 0]}
    options = {"table": format_table(targets), "model": model, "likelihood": likelihood}
    return options | {"start": start, "scale": "none", "rate": 0.1, "steps": 1} | changes


def solve_case(likelihood, **changes):
    return solve_problem(make_problem(make_options(likelihood, **changes)))


def evaluate_formula(formula, values):
    source = to_source(formula).replace("^", "**").replace("[i,k]", "").replace("lambda", "s")
    source = source.replace("yᵀ @ log(yhat)", "sum_k(y*log(yhat))")
    return eval(source, FUNCTIONS | values)


@pytest.mark.parametrize("likelihood", CASES)
def test_every_line_of_the_derivation_is_true(likelihood):
    _, targets, predictions, logarithms = CASES[likelihood]
    y = np.eye(3)[targets] if likelihood == "categorical" else np.array(targets, float)
    constant = CONSTANTS.get(likelihood, 0)
    values = {"x": X, "y": y, "yhat": predictions, "m": 4, "a": A, "b": B, "C": constant}
    values |= {"epsilon": y - predictions, "E": lambda _: predictions, "p": np.exp(logarithms)}
    values |= {"L": np.exp(logarithms.sum()), "J": -(logarithms.sum() + constant) / 4}
    result = solve_case(likelihood)
    *lines, _expanded_cost = build_cost_lines(result.prepared.model)
    assert len(lines) == (10 if constant else 7)
    for line in lines:
        if line.left is not None:
            expected = evaluate_formula(line.left, values)
        assert evaluate_formula(line.sides[0], values) == pytest.approx(expected, rel=1e-12)
    assert result.run.get_record(0).cost == pytest.approx(values["J"])


@pytest.mark.parametrize(
    ("key", "prior"), [("l2", stats.norm(0, 3**-0.5)), ("l1", stats.laplace(0, 1 / 3))]
)
def test_penalty_is_derived_from_its_prior(key, prior):
    result = solve_case("normal", **{key: 3})
    density, logarithm, penalty, cost = build_cost_lines(result.prepared.model)[10:14]
    values = {"b": -B, "s": 3, "m": 4, "p": prior.pdf}
    for line in (density, logarithm):
        expected = evaluate_formula(line.left, values)
        assert evaluate_formula(line.sides[0], values) == pytest.approx(expected)
    expected_penalty = (prior.logpdf(0) - prior.logpdf(B)) / 4
    assert evaluate_formula(penalty.sides[0], values) == pytest.approx(expected_penalty)
    assert cost.sides == (result.prepared.model.cost,)
    expected_loss = np.mean((Z - AMOUNTS) ** 2) / 2
    assert result.run.get_record(0).cost == pytest.approx(expected_loss + expected_penalty)


@pytest.mark.parametrize("likelihood", CASES)
def test_likelihood_quantities_match_scipy(likelihood):
    logarithms, result = CASES[likelihood][3], explainer.explain(**make_options(likelihood))
    answers = {
        "likelihood.2@0": np.exp(logarithms[1]),
        "log-likelihood.4@0": logarithms[3],
        "likelihood@0": np.exp(logarithms.sum()),
        "log-likelihood@0": logarithms.sum(),
    }
    assert result.check("\n".join(f"{name} = {value:.7g}" for name, value in answers.items()))
    assert not result.check(f"log-likelihood@0 = {1.1 * logarithms.sum():.7g}")


@pytest.mark.parametrize("likelihood", CASES)
def test_worked_likelihood_checks_on_a_calculator(likelihood):
    blocks = build_initial_likelihood_section(solve_case(likelihood).prepared, Style(exact=True))
    (equations,) = (block for block in blocks if isinstance(block, Equations))
    sums = serialize_arithmetic(list(equations.lines))
    assert len(sums) >= 3
    for equation in sums:
        assert_equation_holds(equation["left"], equation["right"])


def test_log_likelihood_is_finite_where_the_likelihood_underflows():
    output = run_command("derive houses --likelihood normal").stdout
    assert "too small for a computer" in " ".join(output.split())
    assert re.search(r"log\(L\) = −\d", output)


@pytest.mark.parametrize(
    ("likelihood", "compute_probabilities"),
    [("normal", stats.norm.pdf), ("poisson", stats.poisson.pmf)],
)
def test_distribution_plot_has_widths_proportional_to_probability(
    likelihood, compute_probabilities
):
    prepared = solve_case(likelihood).prepared
    profiles = build_distribution_plot(prepared, prepared.initial_parameters).series[1]
    is_first = (profiles.x > X[0]) & (profiles.x < X[1])
    probabilities = compute_probabilities(profiles.y[is_first], CASES[likelihood][2][0])
    ratios = (profiles.x[is_first] - X[0]) / probabilities
    assert len(ratios) > 3
    assert ratios == pytest.approx(ratios[0])


def test_walkthrough_reveals_the_derivation_and_then_the_numbers():
    fragments = build_fragments(solve_case("poisson"), "cost", 0, None, Style(), False)
    titles = [fragment.title for fragment in fragments]
    assert titles == [("The cost",)] * 11 + [("The likelihood in numbers",)] * 5


@pytest.mark.parametrize(
    ("likelihood", "targets", "message"),
    [
        ("poisson", [1, 2, -1, 3], "row 3, y is -1"),
        ("poisson", [1, 2.5, 1, 3], "row 2, y is 2.5"),
        ("bernoulli", [0, 1, 1, 2], "row 4, y is 2"),
        ("bernoulli", [0, 0.5, 0, 0.5], "row 2, y is 0.5"),
        ("categorical", [0, 1, 1.5, 2], "row 3, y is 1.5"),
        ("normal", "abac", "row 4, y is c"),
    ],
)
@pytest.mark.parametrize("function", [explainer.derive, explainer.explain])
def test_target_outside_the_support_is_refused_by_row(function, likelihood, targets, message):
    with pytest.raises(InputError, match=message):
        function(table=format_table(targets), likelihood=likelihood)


def test_conflicting_cost_is_refused_and_an_agreeing_one_is_not():
    assert run_command("derive --likelihood laplace --cost mae").status == 0
    result = run_command("derive --likelihood laplace --cost mse")
    assert result.status == 2
    assert "gives the cost mae, but cost is mse" in result.stderr


def test_default_poisson_model_reaches_the_mean_of_each_group():
    table = "x,y\n0,1\n0,3\n1,4\n1,8\n"
    output = run_command("run --likelihood poisson --predict 1 --format json --table", table).json
    assert output["outcome"] == "converged"
    assert output["predict"] == pytest.approx([6], rel=1e-3)


@pytest.mark.parametrize("likelihood", CASES)
def test_likelihood_worksheet_has_consistent_named_answers(likelihood):
    command = f"worksheet --kind likelihood --likelihood {likelihood} --format json"
    (variant,) = run_command(command).json["variants"]
    answers = {question["quantity"]: question["answer"] for question in variant["questions"]}
    densities = [value for name, value in answers.items() if name.startswith("likelihood.")]
    assert len(densities) >= 3
    assert answers["likelihood@0"] == pytest.approx(np.prod(densities))
    assert answers["log-likelihood@0"] == pytest.approx(np.log(densities).sum())


def test_normal_likelihood_worksheet_has_thirty_distinct_totals():
    variants = run_command("worksheet --kind likelihood --variants 30 --format json").json[
        "variants"
    ]
    answers = [
        tuple(
            question["answer"]
            for question in variant["questions"]
            if "likelihood@" in question["quantity"]
        )
        for variant in variants
    ]
    assert len(set(answers)) == 30


def test_check_carries_a_wrong_probability_into_the_likelihood():
    densities = np.exp(CASES["normal"][3])
    answers = f"likelihood.1@0 = 0.25\nlikelihood@0 = {0.25 * densities[1:].prod():.5g}"
    grades = explainer.explain(**make_options("normal")).check(answers).to_dict()["answers"]
    assert [grade["verdict"] for grade in grades] == ["unexplained", "carried"]


@pytest.mark.filterwarnings("error")
@pytest.mark.usefixtures("no_fix_search")
@pytest.mark.parametrize("bias", [43, 52])
def test_poisson_plot_of_a_huge_prediction_has_no_overflow(bias):
    options = {"model": "y = exp(b + w*x)", "likelihood": "poisson", "start": {"b": bias, "w": 1}}
    result = explainer.explain({"x": [1, 2, 3], "y": [0, 2, 5]}, **options, rate=1e-40, steps=0)
    assert b"Poisson" in result.render("latex", Style(), PrintOptions())
