"""Fitting array models, against NumPy and SciPy as oracles."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from explainer import InputError, explain
from explainer.api.problem_export import save_problem_file
from explainer.dataset.sampling import estimate_costs
from explainer.pipeline.branching import create_branch
from explainer.pipeline.guesses import GuessSession
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem

GENERATOR = np.random.default_rng(3)
CLASS_INDICES = np.arange(60) % 3
FEATURES = (GENERATOR.normal(size=(60, 2)) + np.eye(3, 2)[CLASS_INDICES]) * [3, 0.5] + [20, -2]
LABELS = np.array(["ash", "birch", "cedar"])
AMOUNTS = FEATURES @ [1.5, -2] + 4 + GENERATOR.normal(size=60)
XOR = {"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 1, 1, 0]}
ROW_NETWORK = "h = tanh(W1 x + b1); y = softmax(W2 h + b2)"
MATRIX_NETWORK = "H = relu(X W1 + b1); y = softmax(H W2 + b2)"


def make_columns(target=LABELS[CLASS_INDICES], features=FEATURES):
    return {"age": features[:, 0], "dose": features[:, 1], "y": list(target)}


def solve_dataset(data, **options):
    return solve_problem(make_problem({"data": data, **options}))


def get_text(result):
    return " ".join(str(result).split())


def compute_cross_entropy(vector, features=FEATURES):
    scores = features @ vector[:6].reshape(3, 2).T + vector[6:]
    return -log_softmax(scores, axis=1)[np.arange(60), CLASS_INDICES].mean()


def test_softmax_converges_to_the_scipy_optimum_in_original_units():
    result = explain(make_columns(), predict="age=21,dose=-2")
    standardized = (FEATURES - FEATURES.mean(0)) / FEATURES.std(0)
    expected_cost = minimize(compute_cross_entropy, np.zeros(9), (standardized,)).fun
    weights, bias = result.parameters["W"], result.parameters["b"]
    assert result.outcome == "converged"
    assert not result.step(0).theta.any()
    assert compute_cross_entropy(np.append(weights, bias)) == pytest.approx(expected_cost)
    probabilities, output = softmax(weights @ [21, -2] + bias), result.to_dict()
    assert result.predict(age=21, dose=-2) == pytest.approx(probabilities)
    assert output["predict"] == [pytest.approx(probabilities.tolist())]
    assert output["predicted_classes"] == [LABELS[probabilities.argmax()]]
    assert result.predict_class(FEATURES).tolist() == [*LABELS[result.final.predictions.argmax(1)]]
    assert output["shapes"] == {"W": [3, 2], "b": [3]}
    assert any("score of every class" in note for note in output["notes"])


def test_numeric_classes_are_sorted_by_value_and_missing_labels_are_dropped():
    columns = {"a": [1, 2, 3, 4, 5], "c": [2, 1, 0, 3, 1], "y": [10, 9, None, -1, 9]}
    prepared = solve_dataset(columns, model="softmax", steps=1).prepared
    assert prepared.model.classes == ("-1", "9", "10")
    (target,) = prepared.model.targets
    assert prepared.train.values[target].tolist() == np.eye(3)[[2, 1, 0, 1]].tolist()


def test_test_split_reports_a_confusion_matrix_of_all_classes():
    result = explain(make_columns(), test=list(range(1, 22)), batch=8, steps=30)
    expected = np.zeros((3, 3), int)
    np.add.at(expected, (CLASS_INDICES[:21], result.predict(FEATURES[:21]).argmax(1)), 1)
    metrics = result.to_dict()["test"]
    assert metrics["confusion"] == expected.tolist()
    assert metrics["accuracy"] == pytest.approx(expected.trace() / 21)


@pytest.mark.parametrize("l2", [0, 1])
def test_class_absent_from_the_training_rows_has_no_minimum(l2):
    result = explain(make_columns(["oak", *LABELS[CLASS_INDICES[1:]]]), test=[1, 2], l2=l2)
    assert result.outcome == "no-minimum"
    assert "No training row has the label oak" in get_text(result)


def test_separable_class_is_named_and_the_penalty_converges():
    features = FEATURES + 30 * (CLASS_INDICES == 0)[:, None]
    result = explain(make_columns(features=features))
    text = get_text(result)
    assert result.outcome == "no-minimum"
    assert "The class ash is separable" in text
    assert "confuses birch with cedar" in text
    assert "Tried here, that converges" in text


@pytest.mark.parametrize("model", ["y = X w + b", "y = w^T x + b", "y = b - x^T w"])
def test_linear_regression_matches_lstsq(model):
    result = explain(make_columns(AMOUNTS), model=model)
    *weights, bias = np.linalg.lstsq(np.column_stack([FEATURES, np.ones(60)]), AMOUNTS)[0]
    sign = -1 if "-" in model else 1
    assert result.outcome == "converged"
    assert sign * result.parameters["w"] == pytest.approx(weights, rel=1e-4)
    assert result.to_dict()["optimum"]["parameters"]["b"] == pytest.approx(bias)


def test_ridge_optimum_matches_the_closed_form():
    fixed = {"X": FEATURES[:5].tolist(), "y": AMOUNTS[:5].tolist()}
    result = solve_dataset(None, objective="norm(X w - y)^2 + 3 w^T w", fixed=fixed, steps=1)
    matrix = FEATURES[:5]
    expected = np.linalg.solve(matrix.T @ matrix + 3 * np.eye(2), matrix.T @ AMOUNTS[:5])
    assert result.optimum.parameters == pytest.approx(expected)


def test_one_norm_optimum_is_the_soft_threshold():
    options = {"objective": "norm(w - c)^2 / 2 + norm(w, 1)", "fixed": {"c": [3, -0.5, -2]}}
    result = solve_dataset(None, **options, rate=0.1, steps=1)
    assert result.optimum.parameters == pytest.approx([2, 0, -1])


@pytest.mark.parametrize("model", [ROW_NETWORK, MATRIX_NETWORK])
def test_network_parameters_in_original_units_give_the_same_predictions(model):
    result = explain(make_columns(), model=model, shapes={"b1": 3}, steps=20)
    unscaled = explain(make_columns(), model=model, start=result.parameters, rate=0.1, steps=1)
    assert result.cost < result.step(0).cost
    assert unscaled.step(0).predictions == pytest.approx(result.final.predictions)


@pytest.mark.parametrize(
    "options",
    [
        {"model": "h = tanh(W x + c); y = sigmoid(v^T h + d)", "shapes": {"h": 4}},
        {"model": ROW_NETWORK, "shapes": {"h": 4}},
        {"model": "h = tanh(p*a + q*b + r); k = tanh(s*a + t*b + u); y = sigmoid(v*h + w*k + c)"},
    ],
)
@pytest.mark.usefixtures("no_fix_search")
def test_solved_xor_is_reported_first(options):
    result = explain(XOR, **options, cost="cross-entropy", steps=300)
    text = get_text(result)
    assert text.index("the network has solved XOR") < text.index("No minimum:")
    assert "It is the network that separates the classes" in text


def test_large_network_trains_without_a_reference_optimum():
    result = explain(make_columns(), model=MATRIX_NETWORK, shapes={"b1": 200}, steps=40)
    output = result.to_dict()
    assert result.cost < 0.9 * result.step(0).cost
    assert output["optimum"] is None
    assert any("No optimum was sought" in note for note in output["notes"])


def test_branch_inherits_only_arrays_of_unchanged_shape():
    parent = solve_dataset(make_columns(), model=ROW_NETWORK, shapes={"h": 2}, steps=5)
    parameters = parent.run.get_record(3).parameters
    branch = create_branch(parent, {"rate": 0.01, "steps": 1}, 3)
    assert solve_problem(branch.problem).run.get_record(0).parameters.tolist() == [*parameters]
    wider = create_branch(parent, {"shapes": {"h": 3}}, 3)
    assert wider.initial_parameters[-3:].tolist() == parameters[-3:].tolist()
    assert wider.new_parameter_indices == tuple(range(18))


def test_saved_problem_file_repeats_the_run(tmp_path):
    result = solve_dataset(make_columns(), model=ROW_NETWORK, shapes={"h": 2}, steps=5)
    save_problem_file(result, tmp_path / "run.toml")
    assert explain(tmp_path / "run.toml").final.theta.tolist() == [
        *result.analysis.final_parameters
    ]


@pytest.mark.parametrize("model", ["y = X w + b", "y = w^T x + b"])
def test_estimated_cost_scales_a_sample_to_all_rows(model):
    prepared = solve_dataset(
        make_columns(AMOUNTS), model=model, cost="mse", rate=1e-4, steps=1
    ).prepared
    costs = estimate_costs(
        prepared.model, prepared.model.cost, np.ones((2, 3)), prepared.train.select(slice(10)), 60
    )
    assert costs == pytest.approx([np.mean((FEATURES.sum(1) + 1 - AMOUNTS)[:10] ** 2)] * 2)


def test_undefined_array_entry_is_traced_to_its_row():
    columns = {"age": [1, 2, 3], "dose": [1, 1, -1], "y": [1, 2, 3]}
    result = explain(columns, model="y = w^T log(x)", start={"w": [1, 1]}, rate=0.1, steps=1)
    assert result.outcome == "undefined"
    assert "In row 3" in get_text(result)


def test_predict_class_is_refused_without_classes():
    with pytest.raises(InputError, match="Use predict instead"):
        explain(make_columns(AMOUNTS), steps=1).predict_class(age=1, dose=2)


def test_shapes_from_start_survive_a_branch_a_guess_and_a_restart():
    start = {"W1": [[0, 0]] * 3, "b1": [0] * 3}
    parent = solve_dataset(make_columns(), model=ROW_NETWORK, start=start, scale="zscore", steps=5)
    assert create_branch(parent, {"rate": 0.1}, 2).prepared.model.layout.size == 21
    assert create_branch(parent, {"start": "random"}).prepared.model.layout.size == 21
    assert len(GuessSession(parent).parameters) == 21
    singular = solve_dataset(
        None, objective="norm(inv(S))^2 + norm(S)^2", start={"S": [[1, 1], [1, 1]]}
    )
    assert singular.diagnosis.fix_changes["shapes"] == {"S": "2x2"}
