import numpy as np
import pytest

from explainer.dataset.scaling import Scaler, fit_scaler

VALUES = np.array([2.0, 4, 4, 4, 5, 5, 7, -9])


@pytest.mark.parametrize(
    ("method", "center", "scale"),
    [
        ("zscore", 2.75, np.std(VALUES)),
        ("zscore-sample", 2.75, np.std(VALUES, ddof=1)),
        ("minmax", -9, 16),
        ("mean-range", 2.75, 16),
        ("max", 0, 9),
    ],
)
@pytest.mark.parametrize("magnitude", [1, 1e-200, 1e200])
def test_fit_scaler_computes_statistics_at_any_magnitude(method, center, scale, magnitude):
    assert np.divide(fit_scaler(VALUES * magnitude, method), magnitude) == pytest.approx(
        [center, scale]
    )


@pytest.mark.parametrize("method", ["zscore", "zscore-sample", "minmax", "mean-range", "max"])
def test_fit_scaler_returns_none_for_constant_column(method):
    assert fit_scaler(np.full(7, 0.1), method) is None


def test_scaler_inverse_restores_values():
    scaler = Scaler(3.5, 0.2)
    assert scaler.inverse.apply(scaler.apply(VALUES)) == pytest.approx(VALUES)
