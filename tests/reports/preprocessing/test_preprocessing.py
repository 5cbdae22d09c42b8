import numpy as np
import pytest

from explainer.document import Equations, Style, TableBlock
from explainer.pipeline.prepare import prepare_problem
from explainer.problem.schema import Problem
from explainer.reports import evaluation, preprocessing
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Variable
from tests.support.calculator import get_last_digit_unit
from tests.support.runs import render_normalized_text

HOUSES = "size,price\n260,179900\n915,539900\n1186,573900\n1365,699900"
RENT = "area,rent\n9,1.4\n11,1.6\n18,2.0\n22,2.2\n13,2.0"
STYLE = Style()


def solve_least_squares(prepared):
    *inputs, target = prepared.train.values.values()
    return np.linalg.lstsq(np.column_stack([np.ones(len(target)), *inputs]), target)[0]


def test_report_shows_scaling_unscaling_and_prediction():
    prepared = prepare_problem(Problem(table=HOUSES))
    scaling = render_normalized_text(preprocessing.build_scaling_blocks(prepared, STYLE))
    assert all(expected in scaling for expected in ("931.5", "419.49", "−1.6008", "--scale zscore"))
    assert "ŷ = 75,244 + 454.27·size" in render_normalized_text(
        preprocessing.build_unscaling_blocks(prepared, solve_least_squares(prepared), STYLE)
    )
    prediction = render_normalized_text(
        evaluation.build_prediction_blocks(
            prepared, solve_least_squares(prepared), {"size": 1100}, STYLE
        )
    )
    assert "price = 574,945" in prediction and "less sure" not in prediction
    assert "less sure" in render_normalized_text(
        evaluation.build_prediction_blocks(
            prepared, solve_least_squares(prepared), {"size": 9}, STYLE
        )
    )


def test_report_shows_split_and_test_errors():
    prepared = prepare_problem(Problem(table=RENT, test=(5,), scale="none"))
    assert "Row 5 is held out for testing: a split of 80:20" in render_normalized_text(
        preprocessing.build_data_blocks(prepared, STYLE)
    )
    assert "5 2 1.68 −0.32 0.32" in render_normalized_text(
        evaluation.build_metrics_blocks(prepared, np.array([0.9, 0.06]), STYLE)
    )
    assert preprocessing.build_scaling_blocks(prepared, STYLE) == []


def test_unscaling_notes_missing_unscaled_form():
    prepared = prepare_problem(Problem(table=HOUSES, model="price = w*size", scale="zscore"))
    assert "--scale none" in render_normalized_text(
        preprocessing.build_unscaling_blocks(prepared, np.ones(1), STYLE)
    )


def test_fitted_model_keeps_enough_digits_for_large_offsets():
    prepared = prepare_problem(Problem(table="year,y\n2015,30.1\n2016,34.7\n2018,40.2\n2019,44.9"))
    text = preprocessing.format_fitted_model(prepared, solve_least_squares(prepared), STYLE)
    (year,) = text[-1].atoms(Variable)
    expected = np.polyval(
        np.polyfit(prepared.table["year"].values, prepared.table["y"].values, 1), 2017
    )
    assert evaluate_expression(text[-1], {year: 2017}) == pytest.approx(expected, rel=1e-4)


def test_scaling_of_logistic_model_avoids_sigma_symbol():
    prepared = prepare_problem(
        Problem(table="x,y\n1,no\n2,yes\n4,no\n7,yes", model="logistic", test=(1,))
    )
    assert "σ" not in render_normalized_text(preprocessing.build_scaling_blocks(prepared, STYLE))
    assert "answered yes" in render_normalized_text(
        evaluation.build_metrics_blocks(prepared, np.ones(2), STYLE)
    )


@pytest.mark.parametrize("seed", range(15))
def test_printed_equations_evaluate_to_printed_results(seed):
    rng = np.random.default_rng(seed)
    row_count, magnitudes = rng.choice([8, 30]), 10.0 ** rng.integers(-9, 9, 3)
    data = {
        name: magnitude * rng.normal(20, 1, row_count)
        for name, magnitude in zip("aby", magnitudes, strict=True)
    }
    scale = ["zscore", "zscore-sample", "minmax", "mean-range", "max"][seed % 5]
    prepared = prepare_problem(Problem(data=data, scale=scale, test=0.3))
    blocks = [
        *preprocessing.build_scaling_blocks(prepared, STYLE),
        *preprocessing.build_unscaling_blocks(prepared, solve_least_squares(prepared), STYLE),
        *evaluation.build_prediction_blocks(
            prepared, solve_least_squares(prepared), {"a": magnitudes[0], "b": magnitudes[1]}, STYLE
        ),
        *evaluation.build_metrics_blocks(prepared, solve_least_squares(prepared), STYLE),
    ]
    lines = [line for block in blocks if isinstance(block, Equations) for line in block.lines]
    equations = [line.sides[-2:] for line in lines if len(line.sides) > 1]
    assert len(equations) >= 8
    for expression, result in equations:
        assert abs(
            evaluate_expression(expression, {}) - float(result.value)
        ) <= get_last_digit_unit(result.text)
    (error_table,) = (block for block in blocks if isinstance(block, TableBlock) and block.totals)
    column = [row.cells[-1] for row in error_table.rows]
    difference = sum(cell.value for cell in column) - error_table.totals[0].cells[-1].value
    assert abs(difference) <= 1.001 * max(
        float(get_last_digit_unit(number.text)) for number in column
    )
