"""Choice of the scaling method. `auto` takes the strongest that preserves the best fit."""

import numpy as np
from sympy import Add

from explainer.dataset.features import Dataset, find_predictors
from explainer.dataset.reparameterization import is_linear
from explainer.dataset.scaling import Scaler, Scaling, fit_scaler
from explainer.dataset.unscaling import unscale_parameters
from explainer.dataset.weighted_sums import can_absorb_scaling
from explainer.problem.schema import Problem, ScaleMethod
from explainer.symbolic.expressions import Neg, iter_subexpressions
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import compute_predictions

_ZSCORE_REASON = "descent is slow where inputs are large, far from 0 or of unlike sizes"


def choose_scaling(problem: Problem, model: Model, train: Dataset) -> Scaling:
    """Return the scaling for `problem.scale`, fitted to the `train` rows."""
    if problem.scale != "auto":
        return Scaling(problem.scale, False, _fit_scalers(model, train, problem.scale))
    if reason := _find_reason_not_to_scale(problem, model):
        return Scaling("none", True, reason=reason)
    if not (scalers := _fit_scalers(model, train, "zscore")):
        return Scaling("none", True, reason="no input varies")
    if _is_scaling_invariant(model, train, scalers, is_centered=True):
        return Scaling("zscore", True, scalers, _ZSCORE_REASON)
    scalers = _fit_scalers(model, train, "max")
    if _is_scaling_invariant(model, train, scalers, is_centered=False):
        reason = "descent is slow where inputs are large or of unlike sizes"
        return Scaling("max", True, scalers, reason)
    return Scaling("none", True, reason="scaling would change what this model can fit")


def _fit_scalers(model: Model, train: Dataset, method: ScaleMethod) -> dict[str, Scaler]:
    loss_variables = set(model.loss_dependencies)
    inputs = (x for x in find_predictors(model) if x not in loss_variables)
    return {x.name: scaler for x in inputs if (scaler := fit_scaler(train.raw_values[x], method))}


def _find_reason_not_to_scale(problem: Problem, model: Model) -> str:
    if not isinstance(problem.rate, str):
        return "the rate was given for the inputs as they are"
    if isinstance(problem.start, dict) and problem.start:
        return "the start was given for the inputs as they are"
    if problem.l2 or problem.l1:
        return "scaling would change what the penalty favours"
    if problem.fixed:
        return "scaling would change what the fixed values mean"
    if {*model.parameters, *find_predictors(model)} & set(model.loss_dependencies):
        return "scaling would change what this cost measures"
    return ""


def _is_scaling_invariant(
    model: Model, train: Dataset, scalers: dict[str, Scaler], is_centered: bool
) -> bool:
    """Return whether `model` represents the same functions with and without `scalers`."""
    trial_scalers = {name: Scaler(1.0, 2.0) for name in scalers} if is_centered else scalers
    if can_absorb_scaling(model, trial_scalers):  # nonzero centers: the actual mean may be 0
        return True
    if model.has_arrays:
        return False
    # In other models, centering yields a factor such as exp(−b·mean), which can overflow.
    if is_centered and not (
        _has_location_parameter(model) or (model.intercept is not None and is_linear(model))
    ):
        return False
    parameters = np.random.default_rng(0).uniform(0.5, 1.5, model.layout.size)
    return unscale_parameters(model, parameters, scalers, train.raw_values) is not None


def _has_location_parameter(model: Model) -> bool:
    """Return whether a parameter shifts an input, as in x − c, with no singularity nearby."""
    sums = (
        node
        for formula in model.definitions.values()
        for node in iter_subexpressions(formula)
        if isinstance(node, Add)
    )
    term_sets = (
        {term.args[0] if isinstance(term, Neg) else term for term in node.args} for node in sums
    )
    if not any(terms & {*model.inputs} and terms & {*model.parameters} for terms in term_sets):
        return False
    trial_inputs = dict.fromkeys(model.inputs, np.arange(-3.0, 4))
    trial_predictions = compute_predictions(model, np.ones(model.layout.size), trial_inputs, 7)
    return all(np.isfinite(values).all() for values in trial_predictions)
