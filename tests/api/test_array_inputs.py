import numpy as np
import pandas as pd
import pytest

from explainer import InputError, explain

X = np.array([[1, 4], [2, 1], [3, 5], [4, 2]])
Y = 1 + X @ [2, -3]
FRAME = pd.DataFrame(X, columns=["a", "b"])


@pytest.mark.parametrize(
    "arguments",
    [
        (X, Y),
        (X.tolist(), Y[:, None]),
        (FRAME, pd.Series(Y)),
        (np.c_[X, Y],),
        (FRAME.assign(y=Y).to_dict("records"),),
    ],
)
def test_explain_fits_and_predicts_array_inputs(arguments):
    result = explain(*arguments)
    assert list(result.parameters.values()) == pytest.approx([1, 2, -3], abs=1e-3)
    assert result.predict(arguments[0] if len(arguments) > 1 else X) == pytest.approx(Y, abs=1e-3)
    assert result.predict([5, 1]) == result.predict(5, 1) == pytest.approx(8, abs=1e-3)


def test_predict_accepts_unnamed_single_input():
    result = explain(range(4), [1, 3, 5, 7])
    assert result.predict(10) == pytest.approx(21, abs=1e-3)
    assert result.predict(x=[4, 5]) == pytest.approx([9, 11], abs=1e-3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: explain("houses", "price = w*size"), "by keyword"),
        (lambda: explain([[1, 2], [3]]), "equal length"),
        (lambda: explain(X, Y[:3]), "3 values"),
        (lambda: explain(X, Y).predict(3), "each of x1 and x2"),
        (lambda: explain(X, Y).predict(x1=[1, 2], x2=[1, 2, 3]), "differ in length"),
    ],
)
def test_explain_rejects_mismatched_shapes(call, message):
    with pytest.raises(InputError, match=message):
        call()
