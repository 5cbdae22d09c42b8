"""`explainer graph` and `Result.graph`, against autograd and published examples."""

import re
from xml.etree import ElementTree

import autograd
import autograd.numpy as anp
import numpy as np
import pytest

from explainer import InputError, explain
from tests.support.commands import run_command

PRODUCT = 'graph --objective "(x + y)*z" --start x=-2,y=5,z=-4'
TABLE = {"x1": [0.5, -1.0, 2.0], "x2": [1.5, 0.25, -1.0], "y": [1, 0, 1]}
NETWORK = "h = tanh(W1 x + b1); y = sigmoid(w2^T h + b2)"


def get_nodes(graph):
    return {node["name"]: node for node in graph.nodes}


def sigmoid(z):
    return 1 / (1 + anp.exp(-z))


def test_json_lists_inputs_then_operations_with_values_and_gradients():
    nodes = run_command(f"{PRODUCT} --format json").json["nodes"]
    keys = "name", "operation", "inputs", "value", "gradient"
    assert [tuple(node[key] for key in keys) for node in nodes] == [
        ("x", "input", [], -2, -4),
        ("y", "input", [], 5, -4),
        ("z", "input", [], -4, 3),
        ("v1", "+", ["x", "y"], 3, -4),
        ("J", "*", ["v1", "z"], -12, 1),
    ]


@pytest.mark.parametrize(
    ("objective", "operations"),
    [
        ("a + b + c", ["+", "+"]),
        ("1/(1 + exp(-(a - b*c)))", ["*", "-", "neg", "exp", "+", "/"]),
        ("sigmoid(a - b*c)", ["*", "-", "sigmoid"]),
        ("log(1 + exp(a*b*c))", ["*", "*", "exp", "+", "log"]),
    ],
)
def test_graph_has_one_node_for_each_operation_as_typed(objective, operations):
    nodes = run_command("graph --format json --objective", objective).json["nodes"]
    assert [node["operation"] for node in nodes[3:]] == operations


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize(
    ("objective", "function"),
    [
        ("a*a*b - a/b + b^a", lambda a, b: a * a * b - a / b + b**a),
        (
            "c = a*b + 1; d = c^2 - sin(c); d/c + max(a, b)*relu(b - a)",
            lambda a, b: ((c := a * b + 1) ** 2 - anp.sin(c)) / c + b * (b - a),
        ),
        ("c = a; c*sqrt(b) - pi*abs(-a)", lambda a, b: a * anp.sqrt(b) - anp.pi * a),
    ],
)
def test_gradients_of_objective_match_autograd(objective, function, fold):
    result = explain(objective=objective, start={"a": 0.7, "b": 1.9}, rate=0.01, steps=2)
    nodes, parameters = get_nodes(result.graph(2, fold=fold)), result.step(2).parameters
    point = parameters["a"], parameters["b"]
    assert nodes["J"]["value"] == pytest.approx(function(*point))
    actual = nodes["a"]["gradient"], nodes["b"]["gradient"]
    np.testing.assert_allclose(actual, autograd.grad(function, (0, 1))(*point))


@pytest.mark.parametrize("fold", [False, True])
@pytest.mark.parametrize(
    "model", [NETWORK, "h = tanh(X W1^T + b1); y = sigmoid(h w2 + b2)"], ids=["row", "matrix"]
)
def test_gradients_of_network_row_match_autograd(model, fold):
    shapes = {"W1": "3x2"}
    result = explain(TABLE, model=model, cost="log-loss", shapes=shapes, scale="none", steps=1)
    nodes, parameters = get_nodes(result.graph(1, 2, fold=fold)), result.step(1).parameters

    def compute_loss(p):
        hidden = anp.tanh(p["W1"] @ anp.array([-1.0, 0.25]) + p["b1"])
        return -anp.log(1 - sigmoid(p["w2"] @ hidden + p["b2"]))

    for name, expected in autograd.grad(compute_loss)(parameters).items():
        np.testing.assert_allclose(nodes[name]["gradient"], expected, rtol=1e-9)


@pytest.mark.parametrize("example", ["houses", "exam", "flowers", "network", "xor"])
def test_row_gradients_average_to_the_gradient_of_the_cost(example):
    result = explain(example, steps=1)
    step = result.step(1)
    rows = [get_nodes(result.graph(1, row + 1)) for row in range(len(step.predictions))]
    for name, expected in step.gradients.items():
        actual = np.mean([nodes[name]["gradient"] for nodes in rows], axis=0)
        np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("fold", [False, True])
def test_saturated_sigmoid_has_finite_loss_and_gradient(fold):
    keys = {"model": "y = sigmoid(w*x1)", "cost": "log-loss", "scale": "none", "steps": 0}
    nodes = get_nodes(explain(TABLE, start={"w": -60}, **keys).graph(row=2, fold=fold))
    assert (nodes["loss"]["value"], nodes["w"]["gradient"]) == pytest.approx((60, -1))


def test_squared_norm_has_a_gradient_where_the_residual_is_zero():
    result = explain(TABLE, model="y = X w", cost="norm(yhat - y)^2", start="zeros", steps=0)
    assert get_nodes(result.graph(row=2))["w"]["gradient"].tolist() == [0, 0]


def test_text_adds_the_terms_of_a_value_that_is_used_twice():
    text = run_command('graph --objective "x*y + x" --start x=3,y=4').stdout
    assert "= 1·4 + 1·1 = 5" in text
    assert "x is used twice" in text


def test_node_option_traces_only_the_paths_to_that_node():
    text = run_command(f"{PRODUCT} --node x").stdout.partition("Backward pass")[2]
    assert "∂x" in text and "∂v₁" in text and "∂z" not in text and "∂y" not in text


def test_large_graph_is_folded_in_text_but_not_in_json():
    assert "folded" in run_command("graph network").stdout
    assert "folded" not in run_command("graph network --no-fold").stdout
    counts = [
        len(run_command(f"graph network --format json {option}").json["nodes"])
        for option in ("", "--no-fold", "--fold")
    ]
    assert counts[0] == counts[1] > counts[2]


def test_wide_model_is_not_folded_into_a_node_taller_than_a_page():
    table = {f"x{index}": [index, 1] for index in range(1, 9)} | {"y": [0, 1]}
    text = str(explain(table, rate=0.001, steps=0).graph())
    assert "folded" not in text and "continued" in text


def test_svg_file_is_xml_with_every_value_and_gradient(tmp_path):
    path = tmp_path / "graph.svg"
    assert run_command(f"{PRODUCT} -o", path).status == 0
    texts = {element.text for element in ElementTree.parse(path).iterfind(".//{*}text")}
    assert {"x", "−2", "(−4)", "+", "3", "×", "−12", "(1)"} <= texts


def test_python_graph_saves_svg_and_shows_in_jupyter(tmp_path):
    graph = explain(objective="x^2", start={"x": 3}, steps=0).graph()
    graph.save(tmp_path / "graph.svg")
    assert ">(6)<" in (tmp_path / "graph.svg").read_text()
    assert 'alt="The computation graph of J"' in graph._repr_html_()


def test_html_has_a_frame_for_each_move():
    page = run_command("graph --objective x^2 --start x=3 --format html").stdout
    assert re.findall(r'<text[^>]* data-frame="([^"]*)"[^>]*>\(6\)<', page) == ["2 3"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("graph houses --row 99", "There is no row 99"),
        ("graph houses --steps 2 --step 3", "There is no step 3"),
        ("graph houses --step -1", "--step"),
        (f"{PRODUCT} --row 1", "an objective has no data"),
        (f"{PRODUCT} --node q", "The graph has no node q"),
        ("graph houses --cost 'sum((yhat - y)^2)/sum(yhat^2 + 1)'", "no single loss"),
    ],
)
def test_invalid_request_is_refused(command, message):
    result = run_command(command)
    assert result.status == 2
    assert message in " ".join(result.stderr.split())


def test_graph_above_the_node_limit_is_refused(monkeypatch):
    monkeypatch.setattr("explainer.symbolic.computation_graph.MAX_NODE_COUNT", 4)
    with pytest.raises(InputError, match="at most 4 nodes"):
        explain(objective="(x + y)^2*z^2", steps=0).graph(fold=False)


def test_run_has_a_graph_section_for_a_small_model_or_on_request():
    assert "The computation graph" in run_command("run houses --steps 1").stdout
    text = run_command("run network --steps 1 --sections graph").stdout
    assert "Backward pass" in text and "The network, shaded by value" in text


@pytest.mark.parametrize(
    ("directive", "expected", "hidden"),
    [
        ("graph", "(−2)", "___"),
        ("graph forward row 2", "0.5", "(1)"),
        ("graph blank, folded", "[ℓ]", "(1)"),
        ("graph blnk", "Unknown argument blnk", "[+]"),
        ("network", "not a network", "[+]"),
    ],
)
def test_lesson_shows_graph_at_the_requested_stage(tmp_path, directive, expected, hidden):
    problem = 'table = "x,y\\n1,3\\n2,3"\nmodel = "y = w*x"\nstart = { w = 1 }\nrate = 0.1'
    path = tmp_path / "lesson.md"
    path.write_text(f"# A\n\nB.\n\n```problem p\n{problem}\n```\n\n## C\n\nShow: {directive}\n")
    result = run_command("learn --format text", path)
    assert expected in result.stdout + result.stderr
    assert hidden not in result.stdout


@pytest.mark.parametrize(
    ("options", "expected_texts"),
    [
        ("--objective x^2/y --start x=1,y=3", ["1/3", "(2/3)", "(−1/9)"]),
        # Each update multiplies x by 1 − 0.1·2/7 = 34/35, and 35³ = 42,875.
        ("--objective x^2/7 --start x=1 --rate 0.1 --steps 3 --step 3", ["39,304/42,875"]),
        ("--objective exp(x) --start x=1", ["2.72", "It is in decimals: exp gives"]),
    ],
)
def test_exact_graph_has_fractions_or_names_the_reason(options, expected_texts):
    text = " ".join(run_command(f"graph {options} --exact").stdout.split())
    assert [expected for expected in expected_texts if expected not in text] == []


@pytest.mark.parametrize(("function", "is_network"), [("exp", False), ("tanh", True)])
def test_graph_draws_network_only_for_activation(function, is_network):
    command = f'graph --table "x,y;1,2;2,3;3,5" --model "y = a*{function}(b*x) + c" --steps 1'
    assert ("The network" in run_command(command).stdout) == is_network
