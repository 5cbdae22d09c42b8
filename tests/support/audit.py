"""Checks of a random problem's output against an independent calculator and optimizer."""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize

from explainer import derive, sweep
from explainer.api.result import Result
from explainer.document import Style
from explainer.errors import InputError
from explainer.pipeline.solve import solve_problem
from explainer.problem.options import update_problem
from explainer.rendering.options import PrintOptions
from explainer.training.history import run_training
from tests.support.calculator import assert_equation_holds
from tests.support.cost_oracle import compile_cost, flatten_parameters

_NON_FINITE_PATTERN = re.compile(r"(?<![\w.\\\"'])-?(nan|inf|NaN|Infinity)\b")
_PLOT_GAP = "(nan,nan)"  # pgfplots' notation for a missing point
_MAX_SCRIPT_STEPS = 3000
_PERTURBED_RUN_COUNT = 4
_SENSITIVITY_FACTOR = 100  # a script rounds differently at every operation, not only at the start
# In other runs, rounding errors can grow until they decide the final parameters.
_REPRODUCIBLE_OUTCOMES = ("converged", "unfinished", "crawling", "no-minimum", "stuck")


def _render_report(report, formats, errors, sections=None):
    """Return the JSON of `report`, and append to `errors` each non-finite number in `formats`."""
    with warnings.catch_warnings(action="error"):  # a warning would reach the user's terminal
        for output_format in ("text", *formats):
            content = report.render(output_format, Style(sections=sections), PrintOptions())
            if output_format != "pdf" and (
                match := _NON_FINITE_PATTERN.search(content.decode().replace(_PLOT_GAP, ""))
            ):
                errors.append(f"bare {match[0]} in {output_format} of {report!r}")
        return json.loads(
            report.render("json", Style(), PrintOptions()),
            parse_constant=lambda constant: errors.append(f"bare {constant}"),
        )


def find_output_errors(options, training_result, formats=()):
    """Return one message per error in the JSON, text and `formats` output of `training_result`."""
    errors = []
    report = _render_report(Result(training_result), formats, errors)
    for equation in (equation for step in report["steps"] for equation in step["arithmetic"]):
        try:
            assert_equation_holds(equation["left"], equation["right"])
        except AssertionError, ArithmeticError, TypeError:
            errors.append(f"false sum: {equation['left']} = {equation['right']}")
    if report["outcome"] == "converged":
        with np.errstate(all="ignore"):
            errors += _check_minimum(options, report, training_result.prepared.scaling.method)
    return errors


def _check_minimum(options, report, scaling):
    """Return an error if Nelder-Mead finds a significantly lower cost near the final parameters."""
    cost = compile_cost(options, report["final"]["parameters"], scaling)
    initial, final = (
        flatten_parameters(record["parameters"]) for record in (report["steps"][0], report["final"])
    )
    final_cost = cost(final)
    cost_decrease = np.nan_to_num(abs(cost(initial) - final_cost))
    search_radii = np.where(final == 0, np.abs(final).max() or 1, np.abs(final)) / 50
    min_cost = minimize(
        lambda offset: np.nan_to_num(cost(final + search_radii * offset), nan=np.inf),
        np.zeros(len(final)),
        method="Nelder-Mead",
        bounds=[(-1, 1)] * len(final),
        options={
            "initial_simplex": np.eye(len(final) + 1, len(final)) / 2,
            "fatol": 0,
            "maxfev": max(300, 80 * len(final)),
        },
    ).fun
    rounding_tolerance = 1e-12 * abs(np.nan_to_num(cost(final + search_radii)))
    tolerance = 2e-3 * abs(final_cost) + 1e-4 * cost_decrease + rounding_tolerance
    if not final_cost - min_cost <= tolerance:
        return [f"false converged: the cost is {final_cost:.6g}, and nearby it is {min_cost:.6g}"]
    return []


def find_fix_errors(options, training_result):
    """Return an error if the offered fix, applied as a user would, does not converge."""
    if not (changes := training_result.diagnosis.fix_changes):
        return []
    fixed = solve_problem(update_problem(training_result.prepared.problem, changes))
    is_solved = fixed.outcome == "no-minimum" and fixed.analysis.is_solved_by_network
    if fixed.outcome == "converged" or is_solved:
        return []
    return [f"the fix {changes} ends {fixed.outcome}"]


def find_script_errors(options, training_result):
    """Return an error if the exported script does not end at the run's final parameters."""
    if training_result.run.last_step > _MAX_SCRIPT_STEPS:
        return []
    result = Result(training_result)
    printed_lines = []
    namespace = {"__name__": "script", "print": lambda *items, **_: printed_lines.append(items)}
    exec(result.render("python", Style(), PrintOptions()), namespace)
    with np.errstate(all="ignore"):
        actual, expected = namespace["main"](), result.final.theta
    is_reproducible = result.outcome in _REPRODUCIBLE_OUTCOMES or result.final.number <= 3
    if training_result.run.config.line_search and training_result.prepared.model.has_nonsmooth_loss:
        is_reproducible = result.final.number <= 1  # the search ends on a kink, on either side
    if options.get("optimizer") == "newton" and result.outcome == "no-minimum":
        is_reproducible = result.final.number <= 3  # later, the Hessian is rounding error
    tolerance = 1e-6 * np.abs([expected, result.step(0).theta]).max() + 1e-12
    is_close = np.allclose(actual, expected, 1e-5, tolerance, equal_nan=True)
    has_overflowed = result.outcome == "no-minimum" and np.isnan(actual).any()
    if is_close or not (is_reproducible or has_overflowed):
        return []
    trajectory = {items[1]: items[-1] for items in printed_lines if items[0] == "step"}
    return _check_sensitivity(training_result, trajectory | {result.final.number: actual})


def _check_sensitivity(training_result, script_trajectory):
    """Return an error at the first step whose deviation a 1-ulp change of the start cannot explain.

    `script_trajectory` maps step numbers to the script's parameters.
    """
    run, generator = training_result.run, np.random.default_rng(0)
    start = run.config.start
    ulps = np.spacing(np.where(start == 0, np.abs(run.get_record(1).parameters).max(), start))
    config = replace(run.config, steps=run.last_step, tolerance=None)
    perturbed_runs = [
        run_training(training_result.prepared.objective, replace(config, start=start + offsets))
        for offsets in ulps * generator.choice([-1, 1], (_PERTURBED_RUN_COUNT, len(start)))
    ]
    for step, actual in script_trajectory.items():
        expected = run.get_record(step).parameters
        perturbed = [
            other.get_record(min(step, other.last_step)).parameters for other in perturbed_runs
        ]
        tolerance = _SENSITIVITY_FACTOR * np.abs(perturbed - expected).max() + 1e-12
        if tolerance > np.abs(expected).max():
            break  # no digit is significant from here on
        if not np.allclose(actual, expected, 1e-5, tolerance):
            return [f"at step {step} the script is at {actual}, and the run at {expected}"]
    return []


def find_graph_errors(options, training_result):
    """Return the errors in the graph of the last step, whose gradients must match the run's."""
    result, errors = Result(training_result), []
    with suppress(InputError):
        nodes = _render_report(result.graph("last"), ["svg"], errors)["nodes"]
        if "objective" in options and np.isfinite(result.final.gradient).all():
            gradients = {node["name"]: node["gradient"] for node in nodes}
            actual = flatten_parameters({name: gradients[name] for name in result.final.parameters})
            tolerance = 1e-9 * (1 + np.abs([result.step(0).gradient, result.final.gradient]).max())
            if not np.allclose(actual, result.final.gradient, atol=tolerance):
                errors.append(f"the graph's gradient is {actual}, not {result.final.gradient}")
    return errors


def find_section_errors(options, training_result):
    """Return the errors in each section of the report, printed alone."""
    result, errors = Result(training_result), []
    for name in set(result.section_names) - {"updates", "figures"}:  # these are slow
        with suppress(InputError):  # the section is empty
            _render_report(result, [], errors, frozenset([name]))
    return errors


def find_convexity_errors(options, training_result):
    """Return the errors in `derive --order 2`, whose claims the oracle's chords must confirm."""
    errors = []
    try:
        report = _render_report(derive(**options, order=2), [], errors)
    except InputError:
        return []
    final = Result(training_result).final.parameters
    cost = compile_cost(options, final, "none")

    def is_above_chord(first, second):
        costs = np.array([cost(first), cost((first + second) / 2), cost(second)])
        return costs[1] - (costs[0] + costs[2]) / 2 > 1e-9 * np.abs(costs).max()

    generator, size = np.random.default_rng(0), len(flatten_parameters(final))
    chords = generator.normal(size=(200, 2, size)) * 10 ** generator.uniform(-4, 2, (200, 1, 1))
    with np.errstate(all="ignore"):
        if report["convex"] and any(is_above_chord(*chord) for chord in chords):
            errors.append("false claim of convexity")
        if report["convex"] is False:
            first, _, second = map(flatten_parameters, report["counterexample"]["points"])
            if not is_above_chord(first, second):
                errors.append("false counterexample to convexity")
    return errors


def find_sweep_errors(options, training_result):
    """Return the errors in a sweep of `steps`, each of whose runs must stop at its value."""
    errors = []
    keywords = {key: value for key, value in options.items() if key != "steps"}
    with suppress(InputError), warnings.catch_warnings(action="ignore", category=UserWarning):
        folds = 2 if "table" in options else None
        report = _render_report(sweep(**keywords, vary={"steps": [1, 8]}, folds=folds), [], errors)
        errors += [f"sweep run {run}" for run in report["runs"] if run["steps"] > int(run["value"])]
    return errors
