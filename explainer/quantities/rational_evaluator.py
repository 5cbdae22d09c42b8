"""Evaluates a step in exact fractions where possible, and otherwise in floats."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from explainer.document import Style
from explainer.printing.number_format import is_short_decimal
from explainer.quantities.array_structure import has_row_axis
from explainer.quantities.cache import memoize_weakly
from explainer.quantities.calculator import InexactError, evaluate_rational
from explainer.quantities.data_definitions import MAX_EXPANDED_TERMS
from explainer.quantities.newton_values import recover_fraction
from explainer.quantities.registry import QuantityId
from explainer.quantities.row_sums import remove_rounding_noise
from explainer.quantities.step_evaluator import StepEvaluator
from explainer.quantities.step_inputs import StepInputs
lazy from explainer.array_types import FloatArray
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.training.config import TrainingConfig

_MAX_DENOMINATOR = 10**12
_MAX_EXACT_STEP = 50
_MAX_EXACT_ENTRY_COUNT = 100


def to_fraction(value: float) -> Fraction:
    """Return the short decimal `value` as a fraction, or raise InexactError if it is long."""
    if not is_short_decimal(value):
        raise InexactError("the problem holds numbers with too many digits")
    return Fraction(repr(float(value)))


def validate_fraction_size(value: Fraction) -> Fraction:
    """Return `value`, or raise InexactError if it has too many digits to display."""
    if value.denominator > _MAX_DENOMINATOR or abs(value) > _MAX_DENOMINATOR**2:
        raise InexactError("the fractions grow too long to write down")
    return value


class RationalStepEvaluator(StepEvaluator):
    """Computes each quantity exactly from its definition, the `previous` step and the table."""

    is_exact = True

    def __init__(
        self,
        prepared: PreparedProblem,
        inputs: StepInputs,
        config: TrainingConfig | None = None,
        previous: StepEvaluator | None = None,
    ) -> None:
        super().__init__(prepared, inputs, config)
        self._previous = previous
        if self.row_sums.count_rows() > MAX_EXPANDED_TERMS:
            raise InexactError(f"fractions are for tables of {MAX_EXPANDED_TERMS} rows at most")
        if self.model.has_arrays and self.model.layout.size > _MAX_EXACT_ENTRY_COUNT:
            raise InexactError(f"fractions are for {_MAX_EXACT_ENTRY_COUNT} parameters at most")
        # Evaluate eagerly, so that a step never mixes fractions and floats.
        self.get_value(self.build_quantity("cost"))
        for row in self.row_sums.get_row_numbers().tolist():
            for output in self.registry.errors:
                self._evaluate_entries(self.build_quantity("error", output, row))
        if config and config.optimizer.uses_hessian:
            self._evaluate_entries(self.build_quantity("hessian"))
        for parameter in self.registry.parameters if config else ():
            for quantity in (
                self.build_quantity("gradient", parameter),
                *self.list_updated_quantities(parameter),
            ):
                self._evaluate_entries(quantity)
        if self.model.has_arrays:  # a matrix shows entries that the cost may not read
            for quantity in self._iter_displayed_arrays():
                self._evaluate_entries(quantity)

    def _iter_displayed_arrays(self) -> Iterator[QuantityId]:
        definitions = self.registry.definitions if self._config else self.model.definitions
        rows = self.row_sums.get_row_numbers().tolist() or [None]
        for row in rows:
            for variable in (*definitions, *self.model.fixed):
                yield self.registry.get_quantity(variable, row, self.step)
            for name, part in self.registry.parts.items() if self._config else ():
                yield self.build_quantity("part", name, row if has_row_axis(part.formula) else None)

    def _evaluate_entries(self, quantity: QuantityId) -> None:
        for entry in self.list_entries(quantity):
            self.get_value(entry)

    def _compute_scalar(self, quantity: QuantityId) -> Fraction:
        if (definition := self.get_definition(quantity)) is not None:
            if definition.remainders:
                raise InexactError(f"fractions are for sums of {MAX_EXPANDED_TERMS} terms at most")
            operands = {
                node: Fraction(value) for node, value in self.get_operand_values(definition).items()
            }
            try:
                return validate_fraction_size(
                    evaluate_rational(definition.formula, operands, exact=True)
                )
            except ZeroDivisionError:
                raise InexactError("a formula divides by 0") from None
        if self._previous and quantity.kind in ("parameter", "state"):
            return Fraction(self._previous.get_value(quantity))
        value = float(super()._compute_scalar(quantity))
        is_solved_for = quantity.kind in ("hessian", "direction", "learning-rate")
        if is_solved_for and np.isfinite(value) and (fraction := recover_fraction(value)):
            return fraction
        return to_fraction(value)


@memoize_weakly
def _build_float_evaluator(result: TrainingResult, step: int) -> StepEvaluator:
    inputs = StepInputs.from_record(result.run.get_record(step), result.prepared.train)
    if result.prepared.model.has_arrays:  # the update that shows a 0 may leave 1e-16 in the loop
        parameters = inputs.parameters
        is_initial = parameters == result.prepared.initial_parameters
        cleaned = np.where(is_initial, parameters, remove_rounding_noise(parameters, parameters))
        inputs = inputs._replace(parameters=cleaned)
    return StepEvaluator(result.prepared, inputs, result.run.config)


@memoize_weakly
def _build_rational_evaluator(result: TrainingResult, step: int) -> StepEvaluator | str:
    """Return the exact evaluator of `step`, or the reason why there is none."""
    if step > _MAX_EXACT_STEP:
        return f"fractions are for the first {_MAX_EXACT_STEP} steps"
    previous = _build_rational_evaluator(result, step - 1) if step else None
    if isinstance(previous, str):
        return previous
    inputs = StepInputs.from_record(result.run.get_record(step), result.prepared.train)
    try:
        return RationalStepEvaluator(result.prepared, inputs, result.run.config, previous)
    except InexactError as error:
        return str(error)


def get_step_evaluator(result: TrainingResult, step: int, style: Style) -> StepEvaluator:
    """Return the evaluator of `step`, which is exact if `style.exact` is set and possible."""
    evaluator_or_reason = _build_rational_evaluator(result, step) if style.exact else ""
    return (
        _build_float_evaluator(result, step)
        if isinstance(evaluator_or_reason, str)
        else evaluator_or_reason
    )


def get_inexact_reason(result: TrainingResult, step: int, style: Style) -> str:
    """Return why `step` is evaluated in floats despite `style.exact`, or ""."""
    evaluator_or_reason = _build_rational_evaluator(result, step) if style.exact else ""
    return evaluator_or_reason if isinstance(evaluator_or_reason, str) else ""


def build_guess_evaluator(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> tuple[StepEvaluator, str]:
    """Return an evaluator at `parameters`, and why it is inexact despite `style.exact`, or ""."""
    inputs = StepInputs(parameters, prepared.train)
    try:
        return (RationalStepEvaluator if style.exact else StepEvaluator)(prepared, inputs), ""
    except InexactError as error:
        return StepEvaluator(prepared, inputs), str(error)
