import gc
import json
import typing
import weakref

import nbclient
import nbformat
import numpy as np
import pandas as pd
import pytest
import sympy

import explainer
from explainer import InputError, derive, explain
from explainer.api.keywords import ProblemKeywords
from explainer.problem.options import FIELDS
from tests.support import commands

COLUMNS = {"x": [1, 2, 3], "y": [2, 3, 5]}
w, b, x, y, m = sympy.symbols("w b x y m")


def test_keywords_match_problem_fields():
    assert list(ProblemKeywords.__annotations__) == list(FIELDS)


def test_to_dict_matches_command_json():
    result = explain("houses", start={"theta1": 468}, rate=1e-7, steps=3)
    completed = commands.run_command(
        "run houses --start theta1=468 --rate 1e-7 --steps 3 --format json"
    )
    assert result.to_dict() == completed.json
    assert isinstance(result, explainer.Result)


def test_step_matches_manual_calculation():
    result = explain(COLUMNS, rate=0.1, steps=4)
    initial_step, first_step = result.step(0), result.step(1)
    assert initial_step.gradient == pytest.approx([-10 / 3, -23 / 3])
    assert first_step.parameters == pytest.approx({"theta0": 1 / 3, "theta1": 23 / 30})
    assert first_step.predictions == pytest.approx(1 / 3 + 23 / 30 * np.array([1, 2, 3]))
    assert result.curve[1][:2] == pytest.approx([38 / 6, 1.2826], abs=1e-4)
    assert first_step.update == {
        "theta": sympy.Symbol("theta") - sympy.prod(sympy.symbols("rate g"))
    }
    assert result.step(-1).number == result.step("last").number == 4
    with pytest.raises(InputError, match="steps 0 to 4"):
        result.step(5)


def test_result_parameters_are_in_original_units():
    result = explain("houses")
    assert result.parameters == pytest.approx({"theta0": 75243.8, "theta1": 454.274}, rel=1e-3)
    assert result.predict(size=1100) == pytest.approx(574945, rel=1e-4)


@pytest.mark.parametrize(
    "keywords",
    [
        {"data": pd.DataFrame(COLUMNS), "model": w * x + b, "start": {w: np.float32(1)}},
        {"data": COLUMNS, "model": sympy.Eq(y, w * x + b), "start": pd.Series({"w": 1})},
        {
            "data": {name: np.array(value) for name, value in COLUMNS.items()},
            "model": "w*x + b",
            "start": "w=1",
        },
    ],
)
def test_explain_accepts_dataframes_arrays_and_sympy(keywords):
    result = explain(rate=sympy.Rational(1, 10), steps=np.int64(1), show=range(2), **keywords)
    assert result.parameters == pytest.approx({"w": 1.3, "b": 2 / 15})


def test_explain_accepts_sympy_objective():
    result = explain(objective=(x - 3) ** 2 + sympy.exp(y) - y)
    assert result.parameters == pytest.approx({"x": 3, "y": 0}, abs=1e-3)
    assert result.derivation.gradient["y"] == sympy.exp(y) - 1


@pytest.mark.parametrize(
    "keywords",
    [
        {"model": "y = w*x + b", "l2": 2},
        {"model": "h = tanh(w*x + b); y = v*h + c", "fixed": "c=0.5"},
        {"model": "y = sigmoid(w*x + b)", "cost": "log-loss"},
        {"model": "y = i*exp(b*x)", "cost": "rmse"},
    ],
)
def test_derivation_gradient_matches_sympy_diff(keywords):
    derivation = derive(**keywords)
    for parameter in derivation.parameters:
        difference = derivation.gradient[parameter.name] - derivation.cost.diff(parameter)
        difference = difference.subs(m, 2).doit()
        row_values = {
            atom: (index + 1) / 7 for index, atom in enumerate(difference.atoms(sympy.Indexed))
        }
        assert (
            abs(difference.xreplace(row_values).subs(dict.fromkeys(derivation.parameters, 0.3)))
            < 1e-12
        )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explain("houses", stepz=3), "Did you mean steps"),
        (lambda: explain(), "no rows"),
        (lambda: explain(COLUMNS, data=COLUMNS), "twice"),
        (lambda: explain(COLUMNS, model=sympy.gamma(w * x)), "gamma"),
        (lambda: explain(COLUMNS, model=lambda x: x), "model must be a formula"),
        (lambda: explain(7), "data"),
        (lambda: derive().save("a.txt", detail="all"), "brief, normal or full"),
        (lambda: derive().save("a.txt", digits=0), "digits"),
    ],
)
def test_bad_input_raises_input_error(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_save_writes_each_object_and_protects_data_file(tmp_path):
    (tmp_path / "rows.txt").write_text("1 2\n2 3\n3 5\n")
    result = explain(tmp_path / "rows.txt", steps=2)
    for renderable in (result, result.derivation, result.step(1)):
        renderable.save(tmp_path / "out.json")
        renderable.save(tmp_path / "out.txt")
        assert json.loads((tmp_path / "out.json").read_bytes()) == renderable.to_dict()
        assert (tmp_path / "out.txt").read_bytes().decode() == str(renderable)
        with pytest.raises(InputError, match="overwrite"):
            renderable.save(tmp_path / "rows.txt")


def test_results_render_in_notebook(tmp_path):
    setup = "from explainer import explain; result = explain('houses', steps=2)"
    sources = setup, "result.save('run.pdf')", "result", "result.derivation", "result.step(1)"
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    notebook = nbformat.v4.new_notebook(cells=cells)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    for cell in notebook.cells[-3:]:
        (output,) = cell.outputs
        assert r"\frac" in output.data["text/html"] and "<html" not in output.data["text/html"]
    assert (tmp_path / "run.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("keywords", [{}, {"cost": "huber", "batch": 2, "steps": 400}])
def test_deleted_result_releases_table(keywords):
    result = explain("houses", **keywords)
    result.to_dict(), str(result)
    table = weakref.ref(result._result.prepared.table)
    del result
    gc.collect()
    assert table() is None


def test_public_type_hints_resolve():
    for function in (explainer.explain, explainer.derive):
        hints = typing.get_type_hints(function)
        assert hints["return"] in (explainer.Result, explainer.Derivation)
        assert "rate" in typing.get_type_hints(*typing.get_args(hints["keys"]))


def test_derivation_cost_expands_nested_mean():
    cost = explainer.derive(COLUMNS, model="w*x", cost="mean(((y - yhat)/mean(y))^2)").cost
    cells = {
        sympy.IndexedBase(name)[i]: value
        for name in "xy"
        for i, value in enumerate(COLUMNS[name], 1)
    }
    evaluated_cost = cost.subs({"m": 3, "w": 1}).doit().subs(cells)
    assert float(evaluated_cost) == pytest.approx((1 + 1 + 4) / 3 / (10 / 3) ** 2)
