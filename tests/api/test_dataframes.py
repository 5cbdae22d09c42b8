"""Data frames and Series keep their meaning: index, categories and missing values."""

import warnings

import numpy as np
import pandas as pd
import polars as pl
import pytest

from explainer import InputError, explain

COLUMNS = {"a": [1, 2, 3, 4, 5, 6], "b": [4, 1, 5, 2, 2, 7]}
FRAME = pd.DataFrame(COLUMNS)
TARGET = 1 + 2 * FRAME["a"] - 3 * FRAME["b"]


def get_optimum(result):
    return list(result.to_dict()["optimum"]["parameters"].values())


@pytest.mark.parametrize(
    "arguments",
    [
        ({"a": FRAME["a"], "b": FRAME["b"].sort_values(), "y": TARGET[::-1]},),
        ({"a": FRAME["a"].to_dict(), "b": FRAME["b"][::-1].to_dict(), "y": TARGET.to_dict()},),
        (FRAME, TARGET.sort_values()),
        (FRAME[::-1], TARGET.to_frame()),
        (FRAME[::-1], TARGET[::-1].to_numpy()),
    ],
)
def test_explain_pairs_rows_by_index(arguments):
    assert get_optimum(explain(*arguments, steps=0)) == pytest.approx([1, 2, -3])


def test_explain_pairs_one_input_series_by_index():
    assert get_optimum(explain(FRAME["a"], 2 * FRAME["a"][::-1] + 1)) == pytest.approx([1, 2])


def test_labels_absent_from_one_series_are_dropped_with_a_warning():
    x = pd.Series([1, 2, 4, 8], index=range(2000, 2004))
    y = pd.Series([5, 9, 17, 0], index=range(2001, 2005))
    with pytest.warns(UserWarning, match="Left out 2 rows") as warning_records:
        assert get_optimum(explain({"x": x, "y": y})) == pytest.approx([1, 2])
    assert warning_records[0].filename == __file__


@pytest.mark.parametrize(
    "data",
    [
        {"x": FRAME["a"][2:], "y": TARGET[2:].reset_index(drop=True)},
        {"x": FRAME["a"], "z": COLUMNS["b"], "y": TARGET[::-1]},
        {"x": FRAME["a"], "y": TARGET.set_axis([0, 0, 1, 2, 3, 4])},
        {"x": FRAME["a"], "y": TARGET.set_axis(list("uvwxyz"))},
    ],
)
def test_ambiguous_indexes_are_refused(data):
    with pytest.raises(InputError, match="different indexes"):
        explain(data)


def test_complete_rows_cause_no_warning():
    with warnings.catch_warnings(action="error", category=UserWarning):
        explain(FRAME.assign(unused=np.nan), TARGET, features=["a"], test=0.3, steps=0)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_integer_categories_become_indicators(library):
    columns = {"shop": [2, 10, 30, 2, 10, 30], "y": [5, 20, 8, 7, 22, 10]}
    if library == "pandas":
        frame = pd.DataFrame(columns).astype({"shop": "category"})
    else:
        frame = pl.DataFrame(columns).cast({"shop": pl.String}).cast({"shop": pl.Categorical})
    result = explain(frame, features=["shop"])
    assert get_optimum(result) == pytest.approx([6, 15, 3])
    assert result.predict(frame) == pytest.approx([6, 21, 9] * 2, abs=0.01)


def test_named_index_is_a_column_but_no_default_feature():
    frame = FRAME.assign(y=TARGET).set_index("a")
    result = explain(frame, model="y = c + u*a + v*b")
    assert result.parameters == pytest.approx({"c": 1, "u": 2, "v": -3}, abs=0.01)
    assert result.predict(frame) == pytest.approx(TARGET, abs=0.01)
    assert get_optimum(explain(frame)) == pytest.approx(np.polyfit(FRAME["b"], TARGET, 1)[::-1])


@pytest.mark.parametrize("make_target", [pl.Series, lambda values: pl.DataFrame({"t": values})])
def test_polars_frames_are_fitted_and_predicted(make_target):
    frame = pl.DataFrame(COLUMNS)
    result = explain(frame, make_target(TARGET.tolist()))
    assert get_optimum(result) == pytest.approx([1, 2, -3])
    reordered = frame.select("b", "a", remark=None)
    assert result.predict(reordered) == pytest.approx(TARGET, abs=0.01)


@pytest.mark.filterwarnings("ignore::polars.exceptions.PerformanceWarning")
def test_lazy_frame_is_refused():
    with pytest.raises(InputError, match=r"collect\(\)"):
        explain(pl.LazyFrame(COLUMNS))


def test_predict_matches_series_by_label():
    result = explain(FRAME, TARGET)
    assert result.predict(FRAME.loc[0, ["b", "a"]]) == pytest.approx(TARGET[0], abs=0.01)
    assert result.predict(a=FRAME["a"], b=FRAME["b"][::-1]) == pytest.approx(TARGET, abs=0.01)
