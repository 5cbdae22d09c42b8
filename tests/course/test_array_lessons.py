"""Array notation in lessons, and directives on an array problem."""

import pytest

from explainer.course.validation import validate_lesson
from tests.support.commands import run_command

PROBLEM = """\
```problem trees
table = "a,c,tree\\n1,2,ash\\n2,0,birch\\n3,5,cedar\\n0,1,ash"
target = "tree"
scale = "none"
start = { W = [[1, 2], [3, 4], [5, 6]], b = [0, 0, 0] }
rate = 0.1
steps = 4
predict = [{ a = 1, c = 1 }]
```
"""
DIRECTIVES = (
    "table", "scatter", "fit", "lines", "cost", "map", "slope W[2,1]", "model", "cost-formula",
    "derivation W", "errors", "sums", "working W@1, W[2,1]@1", "predict", "measure", "slopes",
    "adjust", "steps", "prediction", "scores", "verdict",
)  # fmt: skip


def write_page(tmp_path, text):
    path = tmp_path / "arrays.md"
    path.write_text(f"# Arrays\n\nA lesson.\n\n## Page\n\n{text}\n", encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("$J = norm(X w - y)^2 = r^T r$", "J = ‖Xw − y‖² = rᵀr"),
        (r"$g = 2 X^\top (Xw - y)$", "g = 2Xᵀ(Xw − y)"),
        (r"$(W^{T} d) \odot relu(z)$", "(Wᵀd) ⊙ relu(z)"),
        ("$w = (X^T X)^-1 X^T y$", "w = (XᵀX)⁻¹Xᵀy"),
        (r"$L = \prod_{k=1}^{K} p[k] + 1$", "L = Πₖ pₖ + 1"),
        (r"$\sum_k y[k]*log(p[k])$", "Σₖ yₖ log(pₖ)"),
        (r"$\prod(p)$", "Πᵢ p"),
        ("$z[j] = sum_k(W[j,k] x[k])$", "zⱼ = Σₖ Wⱼₖxₖ"),
        ("$[[1, 2], [3, 4]] [5, 6]$", "[1, 2; 3, 4]·[5; 6]"),
        (PROBLEM + "\n{W@0} has {W[2,1]@0}.", "[1, 2; 3, 4; 5, 6] has 3."),
        (PROBLEM + "\n$diff(J, W) = (yhat - y) x^T$", "∂J/∂W = (ŷ − y) xᵀ"),
    ],
)
def test_lesson_prints_array_notation(tmp_path, source, expected):
    result = run_command("learn --format text", str(write_page(tmp_path, source)))
    assert expected in result.stdout, result.stderr


def test_fit_directive_labels_validation_rows(tmp_path):
    path = write_page(tmp_path, "```problem split from rent\n```\n\nShow: fit validation")
    output = run_command("learn --format text", str(path)).stdout
    assert "○ validation rows" in output
    assert "test rows" not in output


def test_directives_accept_array_problem(tmp_path):
    text = "\n\n".join([PROBLEM, *(f"Show: {directive}" for directive in DIRECTIVES)])
    assert not validate_lesson(write_page(tmp_path, text))


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{2 * W@0}", "W@0 is an array"),
        ("{new.tree}", "new.tree is an array"),
        ("$[[1, 2], [3]]$", "differ in length"),
        (r"$a = \prod$", "needs a term"),
        ("Show: matrix", "in matrix form already"),
    ],
)
def test_invalid_array_notation_is_reported(tmp_path, source, message):
    (diagnostic,) = validate_lesson(write_page(tmp_path, f"{PROBLEM}\n{source}"))
    assert message in diagnostic.message
