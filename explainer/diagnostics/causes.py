"""Diagnoses the cause of each outcome, and finds the evidence for it."""

from typing import Literal, NamedTuple

import numpy as np

from explainer.diagnostics.domain_violations import has_row_axis
from explainer.diagnostics.identifiability import get_input_label, map_weights_to_inputs
from explainer.diagnostics.outcome import RunAnalysis
from explainer.diagnostics.separability import find_absent_classes, find_class_separation
from explainer.document import Role
from explainer.numeric.curvature import Curvature, compute_curvature
from explainer.prepared_problem import PreparedProblem
from explainer.solvers.cost_structure import is_staircase
from explainer.solvers.probes import is_saturated, probe_profile
from explainer.solvers.reference_solver import NoOptimum
from explainer.solvers.stationary_points import find_degenerate_directions, is_on_plateau
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import Frac, Variable, find_variables, iter_subexpressions
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import Model
from explainer.symbolic.numpy_printer import find_logit, match_log_probability

# fmt: off
Cause = Literal[
    "none",
    "bad-row", "bad-start", "not-probabilities", "left-domain",  # undefined
    "too-fast", "uphill", "ill-conditioned", "too-slow", "decayed", "tolerance", "too-few-steps",
    "flat-bottom", "short-batch",
    "nonsmooth", "batches", "constant-step-size",  # bouncing
    "labels", "one-class", "absent-class", "separable",  # no minimum
    "unbounded", "infimum-not-attained", "edge",
    "staircase", "symmetry", "dead", "kink", "peak", "saddle", "plateau",  # stuck
    "singular-hessian", "wrong-stationary-point", "poor-parabola",  # Newton's method
]
# fmt: on

_MAX_CONDITION_NUMBER = 300  # a Hessian with a larger λmax / λmin is ill-conditioned


class IllScaledFeature(NamedTuple):
    """An input whose magnitude makes the Hessian ill-conditioned, and its range."""

    label: str
    minimum: float
    maximum: float


def diagnose_cause(analysis: RunAnalysis) -> Cause:
    """Return the cause of `analysis.outcome`, which is "none" for a converged run."""
    match analysis.outcome:
        case "converged":
            return "none"
        case "undefined":
            return _diagnose_undefined(analysis)
        case "no-minimum":
            return _diagnose_no_minimum(analysis)
        case "stuck" if analysis.resting_point == "unsolvable":
            return "singular-hessian"
        case "stuck" if analysis.resting_point in ("maximum", "saddle"):
            return "wrong-stationary-point"
        case "stuck":
            return _diagnose_stuck(analysis)
        case "diverged" | "bouncing":
            return _diagnose_instability(analysis)
    return _diagnose_slow_convergence(analysis)


def find_ill_conditioning(analysis: RunAnalysis) -> Curvature | None:
    """Return the curvature at the optimum if it is ill-conditioned, otherwise None."""
    if analysis.criterion is None or analysis.criterion.is_nonsmooth:
        return None
    if analysis.run.config.algorithm.traits.uses_hessian:  # which undoes any conditioning
        return None
    optimum, curvature = analysis.criterion.optimum, analysis.solver.curvature
    if optimum is not analysis.solver.result:
        curvature = compute_curvature(
            analysis.prepared.objective, optimum.parameters, optimum.null_space.shape[1]
        )
    if curvature is None or not curvature.min_eigenvalue > 0:
        return None
    return curvature if curvature.condition_number > _MAX_CONDITION_NUMBER else None


def find_ill_scaled_feature(
    prepared: PreparedProblem, curvature: Curvature
) -> IllScaledFeature | None:
    """Return the unscaled input that explains an ill-conditioned `curvature`, or None.

    It is the input of the parameter with the most curvature if its values are large, or else
    that of the parameter with the least if its values are small.
    """
    if prepared.train is None or prepared.scaling.scalers:
        return None
    inputs = map_weights_to_inputs(prepared)
    for index in (curvature.steepest_parameter_index, curvature.flattest_parameter_index):
        if (variable := inputs.get(prepared.model.layout.get_entry(index))) is not None:
            values = prepared.train.values[variable]
            minimum, maximum = float(values.min()), float(values.max())
            magnitude = max(-minimum, maximum)
            if magnitude > 3 if index == curvature.steepest_parameter_index else magnitude < 0.3:
                return IllScaledFeature(get_input_label(prepared, variable), minimum, maximum)
    return None


def find_invalid_label(prepared: PreparedProblem) -> tuple[str, int, float] | None:
    """Return the column, row number and value of the first log-loss label outside [0, 1]."""
    if prepared.train is None or not _is_log_loss(prepared.model):
        return None
    for target, column in prepared.model.targets.items():
        labels = prepared.train.values[target]
        if len(invalid_indices := np.flatnonzero((labels < 0) | (labels > 1))):
            index = invalid_indices[0]
            return column, int(prepared.train.row_numbers[index]), float(labels[index])
    return None


def find_symmetric_parameters(analysis: RunAnalysis) -> list[Variable]:
    """Return two parameters with equal initial and equal final values, or an empty list."""
    if analysis.solver.is_convex or analysis.prepared.train is None:
        return []
    order = np.lexsort((analysis.final_parameters, analysis.prepared.initial_parameters))
    initial, final = analysis.prepared.initial_parameters[order], analysis.final_parameters[order]
    is_symmetric = (initial[1:] == initial[:-1]) & (final != initial)[1:]
    is_symmetric &= np.isclose(final[1:], final[:-1], rtol=1e-9, atol=0)
    if not is_symmetric.any():
        return []
    first_index = int(is_symmetric.argmax())
    return [
        analysis.prepared.model.layout.get_entry(index)
        for index in sorted(order[first_index : first_index + 2])
    ]


def find_dead_relu_inputs(analysis: RunAnalysis) -> list[float]:
    """Return the maximum input of each ReLU unit that outputs 0 on every row, sorted."""
    values = analysis.prepared.objective.compute_values(analysis.final_parameters)
    formulas = analysis.prepared.model.definitions.values()
    relus = {
        node
        for formula in formulas
        for node in iter_subexpressions(formula)
        if is_call(node, "relu")
    }
    max_inputs: list[float] = []
    for relu in relus:
        inputs = evaluate_expression(relu.operands[0], values)
        unit_inputs = np.max(inputs, axis=0) if has_row_axis(relu, inputs) else inputs
        max_inputs += np.ravel(unit_inputs).tolist()
    return sorted(max_input for max_input in max_inputs if max_input <= 0)


def _is_log_loss(model: Model) -> bool:
    """Return whether the loss, preset or custom, contains log(1 − prediction)."""
    log_terms = filter(None, map(match_log_probability, iter_subexpressions(model.loss)))
    return any(is_complement for _, is_complement in log_terms)


def _has_unbounded_probabilities(model: Model) -> bool:
    """Return whether log-loss is applied to predictions that are not sigmoid outputs."""
    sigmoid_flags = (
        find_logit(variable, model.definitions) is not None for variable in model.predictions
    )
    return _is_log_loss(model) and not all(sigmoid_flags)


def _diagnose_undefined(analysis: RunAnalysis) -> Cause:
    violation = analysis.violation
    assert violation is not None
    if (
        violation.row_number
        and violation.operand is not None
        and not analysis.solver.structure.compute_degree(violation.operand)
    ):
        return "bad-row"
    if violation.operation == "log" and _has_unbounded_probabilities(analysis.prepared.model):
        return "not-probabilities"
    return "bad-start" if violation.step == 0 and violation.stage != "update" else "left-domain"


def _diagnose_no_minimum(analysis: RunAnalysis) -> Cause:
    if find_invalid_label(analysis.prepared):
        return "labels"
    if not isinstance(analysis.reference, NoOptimum) or analysis.reference.reason == "unknown":
        return "unbounded"
    train, model = analysis.prepared.train, analysis.prepared.model
    if _has_unbounded_probabilities(model):
        return "not-probabilities"
    if analysis.reference.reason == "infimum-not-attained" and model.classes:
        return _diagnose_class_infimum(analysis)
    if analysis.reference.reason == "infimum-not-attained" and train is not None:
        label_count = max(
            (len(np.unique(train.values[variable])) for variable in model.targets), default=0
        )
        if label_count == 1 and _is_log_loss(model):
            return "one-class"
        is_perfect_classifier = analysis.prepared.classes and analysis.has_zero_infimum
        if label_count == 2 and (
            analysis.solver.is_convex or _is_log_loss(model) or is_perfect_classifier
        ):
            return "separable"
    return analysis.reference.reason


def _diagnose_class_infimum(analysis: RunAnalysis) -> Cause:
    """Return why the cost for a one-hot target approaches an infimum that it does not attain."""
    prepared = analysis.prepared
    if find_absent_classes(prepared):
        return "absent-class"
    if prepared.model.penalty is not None:
        return "infimum-not-attained"
    separation = find_class_separation(prepared, analysis.reference.parameters)
    is_separable = separation.separated_pairs and (
        analysis.solver.is_convex or not separation.confused_pairs
    )
    return "separable" if is_separable else "infimum-not-attained"


def _diagnose_stuck(analysis: RunAnalysis) -> Cause:
    prepared = analysis.prepared
    is_zero_initialized = (
        prepared.train
        and len(prepared.initial_parameters) > 1
        and not prepared.initial_parameters.any()
    )
    if is_staircase(prepared.model):
        return "staircase"
    if find_symmetric_parameters(analysis):
        return "symmetry"
    if find_dead_relu_inputs(analysis):
        return "dead"
    if (
        is_zero_initialized
        and not analysis.final_parameters.all()
        and not analysis.solver.is_convex
    ):
        return "symmetry"
    if analysis.solver.is_skipped or is_on_plateau(
        prepared.objective, analysis.final_parameters, analysis.optimality_gap
    ):
        return "plateau"
    eigenvalues = np.linalg.eigvalsh(
        np.nan_to_num(prepared.objective.compute_hessian(analysis.final_parameters))
    )
    displacement = analysis.reference.parameters - analysis.final_parameters
    if -eigenvalues[0] * (displacement @ displacement) > 1e-3 * analysis.optimality_gap:
        return "peak" if eigenvalues[-1] < 0 else "saddle"
    if prepared.model.is_nonsmooth:
        return "kink"
    return "saddle" if _is_degenerate_saddle(analysis) else "plateau"


def _is_degenerate_saddle(analysis: RunAnalysis) -> bool:
    """Return whether the Hessian is singular and higher-order terms decrease the cost nearby."""
    objective, parameters = analysis.prepared.objective, analysis.final_parameters
    directions = find_degenerate_directions(objective.compute_hessian(parameters))
    if (
        len(parameters) < 2
        or not directions.size
        or is_saturated(objective, parameters, directions)
    ):
        return False
    with np.errstate(all="ignore"):
        return probe_profile(objective, parameters, directions[:, :1]) is not None


def _diagnose_instability(analysis: RunAnalysis) -> Cause:
    first_record, config = analysis.run.get_record(0), analysis.run.config
    if analysis.violation is not None and not np.isfinite(
        first_record.cost + first_record.gradient.sum()
    ):
        return "bad-start"
    is_smooth_full_batch = not (analysis.is_batched or analysis.prepared.model.is_nonsmooth)
    if config.algorithm.traits.uses_hessian and is_smooth_full_batch:
        return "poor-parabola" if config.rate < 2 else "too-fast"
    if (first_record.next_parameters - first_record.parameters) @ first_record.gradient > 0:
        return "uphill"
    is_nonsmooth = (
        analysis.criterion.is_nonsmooth
        if analysis.criterion
        else analysis.prepared.model.is_nonsmooth
    )
    limit = analysis.rate_limit
    exceeds_limit = limit is not None and config.rate >= limit * (1 - 1e-9)
    if analysis.outcome == "bouncing" and not exceeds_limit:
        if is_nonsmooth:
            return "nonsmooth"
        if analysis.is_batched:
            return "batches"
        if not _is_update_proportional(analysis):
            return "constant-step-size"
    return "ill-conditioned" if find_ill_conditioning(analysis) else "too-fast"


def _is_update_proportional(analysis: RunAnalysis) -> bool:
    """Return whether no optimizer assignment divides by the gradient or the optimizer state."""
    formulas = (formula for _, formula in analysis.run.config.optimizer.assignments)
    denominators = (
        node.args[1]
        for formula in formulas
        for node in iter_subexpressions(formula)
        if isinstance(node, Frac)
    )
    return not any(
        variable.role in (Role.GRADIENT, Role.STATE)
        for denominator in denominators
        for variable in find_variables(denominator)
    )


def _has_short_batch_bias(analysis: RunAnalysis) -> bool:
    """Return whether an epoch's batch gradients cancel although the full gradient is not 0."""
    config, objective = analysis.run.config, analysis.prepared.objective
    if (
        not (analysis.is_batched and config.batch and objective.row_count % config.batch)
        or config.shuffle
    ):
        return False
    row_count, parameters = objective.row_count, analysis.final_parameters
    last_batch = np.arange(row_count - row_count % config.batch, row_count)
    full_gradient = objective.compute_gradient(parameters)
    last_gradient = objective.compute_gradient(parameters, last_batch)
    bias = last_gradient * (config.batch - len(last_batch)) / row_count
    return bool(np.linalg.norm(full_gradient + bias) < 0.1 * np.linalg.norm(full_gradient))


def _diagnose_slow_convergence(analysis: RunAnalysis) -> Cause:
    config = analysis.run.config
    if analysis.outcome == "crawling" and find_symmetric_parameters(analysis):
        return "symmetry"
    if _has_short_batch_bias(analysis):
        return "short-batch"
    criterion, initial_gap = analysis.criterion, analysis.initial_cost - analysis.reference.cost
    is_near_optimum = analysis.optimality_gap < 0.01 * initial_gap
    if criterion and is_near_optimum and criterion.is_degenerate_along(analysis.final_parameters):
        return "flat-bottom"
    if analysis.run.last_step and find_ill_conditioning(analysis):
        return "ill-conditioned"
    if analysis.run.stop_reason == "tolerance":
        return "tolerance"
    if analysis.outcome == "unfinished":
        return "too-few-steps"
    final_rate = config.compute_learning_rate(analysis.run.last_step)
    return "decayed" if final_rate < config.rate / 10 else "too-slow"
