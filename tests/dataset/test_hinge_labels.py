"""The cost `hinge`, which reads a two-valued target as −1 and 1."""

import numpy as np
import pytest

from tests.support.commands import run_command

X, SIGNS = np.array([-2.0, -0.5, 0.25, 1.0, 3.0]), np.array([-1, 1, -1, 1, 1])


def run_hinge(labels, options):
    table = "x,y\n" + "".join(f"{x},{y}\n" for x, y in zip(X, labels, strict=True))
    return run_command(f"run --cost hinge --start 0.1,0.8 --scale none {options} --table", table)


@pytest.mark.parametrize("names", [(2, 4), ("no", "yes")])
def test_hinge_cost_and_accuracy_use_signed_labels(names):
    labels = [names[int(sign > 0)] for sign in SIGNS]
    output = run_hinge(labels, "--steps 0 --test 2,5 --format json").json
    losses = np.maximum(0, 1 - SIGNS * (0.1 + 0.8 * X))
    assert output["steps"][0]["cost"] == pytest.approx(losses[[0, 2, 3]].mean())
    assert output["test"]["accuracy"] == 0.5


def test_hinge_prediction_names_the_original_label():
    output = run_hinge(
        ["no", "yes", "no", "yes", "yes"], "--steps 0 --predict x=0 --sections data,predictions"
    ).stdout
    assert "gives 0.1, which is nearest to y = yes" in output
    assert "no became −1 and yes became 1" in output


def test_hinge_refuses_a_target_with_more_than_two_values():
    assert "needs two classes" in run_hinge([1, 2, 3, 1, 2], "").stderr
