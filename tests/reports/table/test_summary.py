import json
import shlex
import statistics

import numpy as np
import pytest

from explainer.data.loader import load_table
from explainer.document import CodeBlock, Paragraph, Plot, Style
from explainer.problem.schema import Problem
from explainer.reports.table.summary import build_data_dict, build_data_document
from tests.support.commands import run_command
from tests.support.tables import read_table

HOMES = "id,size,town,sold,sale price\n1,50,a,yes,100\n2,,b,no,150\n3,90,a,yes,190\n4,70,a,no,120\n"


def find_blocks(block_type, arguments="FILE", **keys):
    problem = Problem(**keys)
    document = build_data_document(load_table(problem), problem, arguments, Style())
    return [block for block in document if isinstance(block, block_type)]


def test_data_dict_summarizes_columns():
    columns = json.loads(json.dumps(build_data_dict(read_table(HOMES)), allow_nan=False))["columns"]
    assert columns[1] == {
        "name": "size",
        "kind": "number",
        "index": False,
        "count": 3,
        "missing": 1,
        "minimum": 50,
        "mean": statistics.mean([50, 90, 70]),
        "maximum": 90,
    }
    assert columns[2]["levels"] == {"a": 3, "b": 1}


def test_data_document_plots_features_against_target():
    size, sold = find_blocks(Plot, table=HOMES)
    assert (size.x.label, size.y.label) == ("size", "sale price")
    assert list(zip(size.series[0].x, size.series[0].y, strict=True)) == [
        (50, 100),
        (90, 190),
        (70, 120),
    ]
    assert sold.x.label == "sold (0 = no, 1 = yes)"


def test_sampled_scatter_plot_keeps_extremes():
    x = np.arange(5000.0)
    (plot,) = find_blocks(Plot, data={"x": x, "y": -x})
    assert len(plot.series[0].x) < 500
    assert {0, 4999} <= set(plot.series[0].x)


def test_suggested_command_is_shell_quoted(tmp_path):
    path = tmp_path / "my homes.csv"
    path.write_text(HOMES)
    command = run_command("data --skip 0 --width 1000", path).stdout.split("\n  explainer ")[1]
    expected = ["walk", str(path), "--skip", "0", "--target", "sale price"]
    assert shlex.split(command.splitlines()[0]) == expected


def test_suggested_command_uses_logistic_model_for_binary_target():
    (code,) = find_blocks(CodeBlock, "homes --target sold", table=HOMES, target="sold")
    assert code.text == "explainer walk homes --target sold --model logistic"


def test_data_document_warns_when_model_cannot_be_built():
    assert find_blocks(Paragraph, table="a,b\nred,up\nblue,down\ngrey,left\n")[-1].tone == "warning"


@pytest.mark.parametrize(
    ("last_value", "reasons"), [(8, []), (30, []), (7000, ["far"]), (999, ["code"])], ids=str
)
def test_data_dict_reports_outliers_and_missing_value_codes(last_value, reasons):
    anomalies = build_data_dict(read_table(data={"x": [3, 5, 4, 9, 7, 12, 6, last_value]}))[
        "suspects"
    ]
    assert [(anomaly["reason"], anomaly["lines"]) for anomaly in anomalies] == [
        (reason, [8]) for reason in reasons
    ]


def test_data_dict_reports_no_outliers_in_skewed_data():
    columns = {f"c{seed}": np.random.default_rng(seed).exponential(size=200) for seed in range(30)}
    assert build_data_dict(read_table(data=columns))["suspects"] == []
