"""The lesson figures of Newton's parabola and of a line search."""

import pytest

from tests.support.commands import run_command

LESSON = """\
# Methods

A lesson.

```problem valley
objective = "x^4 + x*y + y^2"
start = {{ x = 1, y = 1 }}
steps = 2
{setting}
```

## Page

The second derivative is {{hessian[1,1]@0}}.

Show: {figure}
"""


@pytest.mark.parametrize(
    ("setting", "figure", "title"),
    [
        ('optimizer = "newton"', "parabola", "The parabola at step 0"),
        ('rate = "exact"', "line-search", "The line search at step 0"),
    ],
)
def test_lesson_shows_the_figure_and_reads_the_hessian(tmp_path, setting, figure, title):
    path = tmp_path / "methods.md"
    path.write_text(LESSON.format(setting=setting, figure=figure), encoding="utf-8")
    output = run_command("learn --format text", str(path)).stdout
    assert title in output
    assert "second derivative is 12" in output
