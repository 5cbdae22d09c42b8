"""Lesson grading, hints and Markdown rendering, against manually computed values."""

import pytest

from explainer.course.catalog import read_lesson_entry
from explainer.course.session import LessonSession
from explainer.document import Style
from explainer.errors import InputError
from explainer.printing.inline import format_inline
from tests.support.lessons import write_lesson


def load_page(directory, title, *edits):
    session = LessonSession(read_lesson_entry(write_lesson(directory, *edits)), Style())
    return session.get_page(session.titles.index(title))[0]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("{cost@0}", "6.3333"),
        ("{three:cost@0 - cost@1, 3 digits}", "5.05"),
        ("{best.theta1} {best.theta0} {best.cost}", "1.5 0.33333 0.027778"),
        ("{cell.y.3} {steps} {train.error@0}", "5 3 3.3333"),
        ("$theta0 + theta1*x$ and $a*b*c$", "θ₀ + θ₁x and abc"),
        ("$0 - 0.1*{gradient.theta1@0} = {theta1@1}$", "0 − 0.1·(−7.6667) = 0.76667"),
        (r"from $5 to $10, \{not this\} and `{cost@0}`", "from $5 to $10, {not this} and {cost@0}"),
        ("$J(theta0, b) = b^2$ and $max(a, b)$", "J(θ₀, b) = b² and max(a, b)"),
        ("[bold]x[/] <b>y</b>", "[bold]x[/] <b>y</b>"),
    ],
)
def test_markdown_interpolates_values_and_formulas(tmp_path, written, shown):
    (paragraph,) = load_page(tmp_path, "End", "Goodbye.", written).content.blocks
    assert format_inline(paragraph.text) == shown


@pytest.mark.parametrize("asked", ["gradient.theta1@0", "sum.theta1@0 / rows"])
@pytest.mark.parametrize(
    ("typed", "right", "said"),
    [
        *((series, True, "Well worked") for series in ("-7.67", "−7,667", " -23/3", "g = -7.6667")),
        *((series, True, "Well worked") for series in ("about -7.67 points", "-23 x 1/3")),
        *(
            (series, True, "Well worked")
            for series in ("-0.00767k", "-7.67 thousand", "-767 percent")
        ),
        *((series, True, "Well worked") for series in ("-69/3²", "-69/3 squared")),
        ("-7.67 squared", False, ""),
        ("7.67", False, "sign"),
        ("-23", False, "That is the sum."),
        ("-7.7", False, "digit"),
        ("-7.5", False, ""),
    ],
)
def test_number_exercise_normalizes_informal_responses(tmp_path, asked, typed, right, said):
    feedback = load_page(tmp_path, "Work", "gradient.theta1@0", asked).exercise.grade(typed)
    assert feedback.is_correct == right
    assert said in format_inline(feedback.explanation)


@pytest.mark.parametrize(
    ("title", "typed", "said"),
    [
        ("Work", "7.667", "sign"),
        ("Derive", "mean(yhat - y)", "chain rule"),
        ("Derive", "sum(x)/m", "no error in it"),
        ("Derive", "diff(J, theta1)", "not worked out"),
        ("Tune", "rate = 1", "It grew to"),
    ],
)
def test_feedback_identifies_mistake(tmp_path, title, typed, said):
    feedback = load_page(tmp_path, title).exercise.grade(typed)
    assert not feedback.is_correct
    assert said in format_inline(feedback.explanation)


def test_feedback_omits_alternative_conventions(tmp_path):
    assert "--cost" not in format_inline(
        load_page(tmp_path, "Work").exercise.grade("-15.33").explanation
    )


@pytest.mark.parametrize(
    "typed",
    [
        "mean((yhat-y)x)",
        "dJ = -1/m * sum(x*(y - θ₀ - θ₁x))",
        "mean((y hat - y) x x)",
        "mean((theta 0 + theta 1 x - y) x)",
    ],
)
def test_formula_exercise_accepts_equivalent_formulas(tmp_path, typed):
    assert load_page(tmp_path, "Derive").exercise.grade(typed).is_correct


@pytest.mark.parametrize("title", ["Work", "Derive", "Tune"])
@pytest.mark.parametrize("typed", ["no idea", "((", "=", "9^9^9", "[red]"])
def test_grade_raises_for_unparsable_response(tmp_path, title, typed):
    with pytest.raises(InputError):
        load_page(tmp_path, title).exercise.grade(typed)


@pytest.mark.parametrize("typed", ["0.15", "rate 0.15", "α = 0.15", "0,15"])
def test_goal_exercise_normalizes_option_response(tmp_path, typed):
    assert load_page(tmp_path, "Tune").exercise.grade(typed).is_correct


@pytest.mark.parametrize("show", ["cost", "map"])
def test_static_plot_omits_future_steps(tmp_path, show):
    (plot,) = load_page(tmp_path, "End", "Goodbye.", f"Show: {show} at step 1").content.plots
    curves = [
        series for series in plot.series if series.kind == "curve" and series.label != "minimum"
    ]
    assert [len(series.x) for series in curves] in (
        [2],
        [3],
    )  # steps 0 and 1, which may be repeated
    assert len(set(curves[0].x)) == 2


def test_hints_are_generated_without_author_hints(tmp_path):
    assert len(load_page(tmp_path, "Work").exercise.hints) == 3


def test_cost_plot_shows_all_steps_except_before_prediction(tmp_path):
    def get_last_plotted_step(title):
        (plot,) = load_page(tmp_path, title, "Show: cost at step last", "Show: cost").content.plots
        return max(max(series.x) for series in plot.series if "minimum" not in str(series.label))

    assert get_last_plotted_step("Foresee") == 0
    assert get_last_plotted_step("Tune") == 3
