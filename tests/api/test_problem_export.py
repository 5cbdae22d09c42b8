import numpy as np
import pytest

from explainer.api import problem_export
from explainer.api.problem_export import save_problem_file
from explainer.data.cell_editing import replace_cell
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import make_problem
from explainer.problem.problem_file import load_problem
from tests.support.runs import solve_branch

PASTED = 'id\t=Size (m²)\ttown\tpool\tprice\n1\t1.186,5\t"a, b"\tyes\t9\n2\t20\t-c\tno\t\n'
PASTED += '3\t35,25\t-c\tno\t4\n4\t7\t"a, b"\tyes\t2\n5\t90\t@d\tno\t7\n6\t12\t@d\tyes\t1\n'


def assert_round_trip(result, path):
    save_problem_file(result, path, 'From "run\n1"\x1b[2J')
    reloaded = solve_problem(load_problem(path))
    assert reloaded.run.last_step == result.run.last_step
    assert reloaded.run.history.parameters.tolist() == result.run.history.parameters.tolist()
    assert reloaded.run.history.costs.tolist() == result.run.history.costs.tolist()
    return reloaded


@pytest.mark.parametrize(
    ("example", "changes"),
    [
        ("houses", {"cost": "mae", "steps": 40}),
        ("homes", {"optimizer": "adam", "batch": 3, "shuffle": True, "test": 0.2, "epochs": 5}),
        ("exam", {"scale": "minmax", "rate": 0.7, "decay": 0.1, "tolerance": 1e-3}),
        ("bowl", {"rate": 40}),
    ],
)
def test_export_reproduces_run_and_branch_exactly(example, changes, tmp_path):
    parent = solve_problem(load_problem(example))
    assert_round_trip(parent, tmp_path / "parent.toml")
    assert_round_trip(solve_branch(parent, changes, 2), tmp_path / "branch.toml")


def test_export_reproduces_pasted_and_edited_tables(tmp_path):
    options = {"table": PASTED, "features": ["=Size (m²)", "town", "pool"], "steps": 6}
    parent = solve_problem(make_problem(options))
    assert_round_trip(parent, tmp_path / "pasted.toml")
    table = replace_cell(replace_cell(parent.prepared.table, 1, "price", "0.125"), 0, "pool", "no")
    assert_round_trip(solve_branch(parent, {}, 3, table), tmp_path / "edited.toml")


def test_export_references_data_file_until_cell_is_edited(tmp_path):
    data, text = tmp_path / "rows.csv", "Sales\nx;y\n1;2,5\n2;3\n4;6\n"
    data.write_text(text)
    (tmp_path / "saved").mkdir()
    parent = solve_problem(load_problem(data, {"skip": 1, "steps": 4}))
    assert_round_trip(parent, tmp_path / "saved/plain.toml")
    assert 'data = "../rows.csv"' in (tmp_path / "saved/plain.toml").read_text()
    branch = solve_branch(parent, {}, 1, replace_cell(parent.prepared.table, 2, "y", "60"))
    assert assert_round_trip(branch, tmp_path / "edited.toml").prepared.table["y"].values[2] == 60
    assert data.read_text() == text


def test_export_writes_large_table_to_new_file(tmp_path, monkeypatch):
    monkeypatch.setattr(problem_export, "_MAX_EMBEDDED_TABLE_LENGTH", 100)
    (tmp_path / "long.csv").write_text("mine")
    x, y = np.random.default_rng(0).normal(size=(2, 50))
    assert_round_trip(
        solve_problem(make_problem({"data": {"x": x, "y": y}})), tmp_path / "long.toml"
    )
    assert (tmp_path / "long.csv").read_text() == "mine"
    assert 'data = "long-2.csv"' in (tmp_path / "long.toml").read_text()
