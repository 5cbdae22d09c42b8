import os
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from explainer import explain
from explainer.numeric.compiler import tape
from explainer.numeric.parallel import map_in_parallel

# SciPy is first imported in the middle of the call, so its BLAS cannot be limited in advance.
_FIT_SCRIPT = """
import numpy as np
from explainer import explain
x, z = np.random.default_rng(0).uniform(0, 2, (2, 11_000))
data = {"x": x, "y": 2 * np.exp(0.7 * x) + z}
result = explain(data, model="y = a*exp(b*x) + c", steps=5, show=[])
print(result.outcome, result.parameters, result.to_dict())
"""


def test_output_is_independent_of_blas_thread_count():
    columns = np.random.default_rng(0).normal(size=(130, 1500))
    data, outputs = {f"x{j}": column for j, column in enumerate(columns)}, []
    for thread_count in (1, 2):
        with threadpool_limits(thread_count):
            limits_before = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
            outputs.append(explain(data, rate=0.1, steps=3, show=[]).to_dict())
            limits_after = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
            assert limits_before.items() <= limits_after.items()
    assert outputs[0] == outputs[1]


def test_automatic_rate_and_scipy_fit_are_independent_of_blas_thread_count():
    command = [sys.executable, "-c", _FIT_SCRIPT]
    one_thread_output, two_thread_output = (
        subprocess.check_output(command, env=os.environ | {"OPENBLAS_NUM_THREADS": thread_count})
        for thread_count in "12"
    )
    assert one_thread_output == two_thread_output


def test_output_is_independent_of_core_count(monkeypatch):
    x = np.random.default_rng(0).normal(size=(8, 90_000))
    data = {f"x{j}": column for j, column in enumerate(x[1:])} | {"y": 1.0 * (x[0] > x[1])}
    outputs = []
    for core_count in (1, 3):
        monkeypatch.setattr(tape, "CORE_COUNT", core_count)
        outputs.append(explain(data, model="logistic", rate=0.5, steps=2).to_dict())
    assert outputs[0] == outputs[1]
    inputs = np.vstack([np.ones(90_000), x[1:]])
    gradient = list(outputs[0]["steps"][0]["gradient"].values())
    np.testing.assert_allclose(gradient, inputs @ (0.5 - data["y"]) / 90_000, atol=1e-14)


def test_map_in_parallel_preserves_order_and_numpy_error_state():
    with np.errstate(divide="ignore"):
        assert map_in_parallel(np.reciprocal, [1.0, 0.0, 4.0, 0.0]) == [1, np.inf, 0.25, np.inf]
    for items in ([0, 1], [1, 0]):
        with pytest.raises(ZeroDivisionError):
            map_in_parallel(lambda item: 1 / item, items)
