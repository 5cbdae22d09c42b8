"""See how a model learns: every derivative, number and update of gradient descent.

>>> from explainer import explain
>>> explain("houses").outcome
'converged'
"""

lazy import os
lazy from collections.abc import Sequence
lazy from typing import Unpack

from explainer.errors import InputError
lazy from explainer.api.check import Check
lazy from explainer.api.class_marks import ClassMarks
lazy from explainer.api.derivation import Derivation
lazy from explainer.api.graph import Graph
lazy from explainer.api.keywords import ProblemKeywords, parse_keywords
lazy from explainer.api.result import Result, Step, warn_about_dropped_rows
lazy from explainer.api.sweep import Sweep
lazy from explainer.pipeline.solve import solve_problem
lazy from explainer.pipeline.sweep import run_sweep
lazy from explainer.problem.variation import parse_variation
lazy from explainer.tutor.classroom.sheet_selection import SheetOptions

__all__ = [
    "Check",
    "ClassMarks",
    "Derivation",
    "Graph",
    "InputError",
    "Result",
    "Step",
    "Sweep",
    "derive",
    "explain",
    "grade",
    "sweep",
]


def explain(problem: object = None, y: object = None, /, **keys: Unpack[ProblemKeywords]) -> Result:
    """Derive a model's gradient, run gradient descent, and return the explained `Result`.

    `problem` is a data file, a problem file (.toml), an example's name, a mapping of columns, a
    data frame or an array of rows. With `y`, it holds the inputs alone. The keywords are the keys
    of a problem file, and override it:

        explain("houses.csv", model="price = b + w*size", rate=1e-7, steps=3)

    A formula may be text or a SymPy expression. Invalid input raises `InputError`. A run that
    fails to converge does not raise: its `outcome` and its text give the cause. Rows dropped for
    a missing value cause a `UserWarning`.
    """
    validated_problem, source_paths = parse_keywords(problem, keys, y)
    result = solve_problem(validated_problem)
    warn_about_dropped_rows(result)
    return Result(result, source_paths)


def derive(
    problem: object = None, /, *, order: int = 1, **keys: Unpack[ProblemKeywords]
) -> Derivation:
    """Return the `Derivation` without training. The arguments are those of `explain`.

    `problem` may also be a model formula, and no data is required. With `order=2`, the result
    also has `hessian`, `convex` and `stationary_points`.
    """
    return Derivation.from_problem(*parse_keywords(problem, keys), order)


def grade(
    problem: object = None,
    /,
    *,
    answers: str | os.PathLike[str],
    answers_sheet: str | None = None,
    questions: str | Sequence[str] | None = None,
    kind: str | None = None,
    variants: int | None = None,
    roster: str | os.PathLike[str] | None = None,
    **keys: Unpack[ProblemKeywords],
) -> ClassMarks:
    """Return the `ClassMarks` of the spreadsheet `answers`, which has a row for each student.

    `problem` and the keywords are those of `explain`. For a worksheet, `kind`, `variants` and
    `seed` are those that made it. `questions` names what each column holds, if its header does not.
    """
    options = SheetOptions(kind, variants, keys.pop("seed", None))
    validated_problem, source_paths = parse_keywords(problem, keys)
    return ClassMarks.from_file(
        validated_problem,
        answers,
        options,
        source_paths,
        questions=questions,
        sheet_name=answers_sheet,
        roster=roster,
    )


def sweep(
    problem: object = None,
    y: object = None,
    /,
    *,
    vary: object,
    folds: int | None = None,
    **keys: Unpack[ProblemKeywords],
) -> Sweep:
    """Train once for each value of one key, and return the `Sweep` that compares the runs.

    `vary` is a mapping such as `{"l2": [0, 1, 10]}`, or the text `"l2=0,1,10"`. Each run is scored
    on the `test` rows, or by cross-validation with `folds` folds. The other arguments are those of
    `explain`.
    """
    variation = parse_variation(vary)
    validated_problem, source_paths = parse_keywords(problem, keys, y)
    return Sweep(run_sweep(validated_problem, variation, folds), source_paths)
