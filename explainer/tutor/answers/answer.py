"""Parsing of one answer (a number, a calculation or a formula) for a known quantity."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from sympy import Add, Expr

from explainer.document import Style
from explainer.errors import InputError
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.quantities.registry import (
    COMPUTED_KINDS,
    LIKELIHOOD_KINDS,
    UPDATED_KINDS,
    QuantityId,
    get_quantity_registry,
    may_be_array,
)
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import is_formula
from explainer.symbolic.arrays import Ones, get_shape
from explainer.symbolic.evaluation import CONSTANT_VALUES
from explainer.symbolic.expressions import (
    Diff,
    RowSum,
    Variable,
    find_variables,
    iter_nodes_of_type,
)
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.notation import UNQUOTED
from explainer.symbolic.model.symbol_table import parse_in_model
from explainer.symbolic.shapes import ROW_AXIS, Shape
from explainer.training.optimizers import DIRECTION, MULTIPLIER, RATE, SHRINKAGE, THETA, G, T
from explainer.tutor.answers.array_literal import parse_array_literal, split_list
from explainer.tutor.answers.calculations import evaluate_calculation
from explainer.tutor.answers.design_matrix import resolve_design_matrix
from explainer.tutor.answers.formula_aliases import replace_aliases
from explainer.tutor.answers.notation import to_formula_language
from explainer.tutor.answers.rounded_array import RoundedArray, RoundedValue
from explainer.tutor.answers.rounded_number import RoundedNumber, parse_rounded_numbers
from explainer.tutor.answers.shape_checks import (
    FormulaTarget,
    Misshapen,
    check_formula_shape,
    check_number_shape,
)
from explainer.tutor.mistakes.array_differentiation import evaluate_array_derivatives
lazy from explainer.pipeline.solve import TrainingResult

MAX_ANSWER_LENGTH = 5000  # characters
# The = in a summation limit, as in Σ_{j = 1}, is not a relation sign.
RELATION_SIGN = re.compile(r"(?:(?<!_[{(]\w)(?<!_[{(]\w ):?=+|≈|~=?|←|<-)" + UNQUOTED)
_AUGMENTED_ASSIGNMENT = re.compile(
    r"(?P<name>[^=]*[^=\s*])\s*(?P<operator>[-−–+*×·/÷])=(?P<operand>.*)"
)
_STEP_IN_FORMULA = re.compile(r"(?<=[\w\]])@(?:[0-9]+|last)(?![\w.])" + UNQUOTED)
_EMBEDDED_LIST = re.compile(r"(?<![\w`])\[[^\]()]*[,;]")
_LETTER_X_AS_TIMES = re.compile(r"(?<=[0-9)])\s+x\s+(?=[-−]?[(.0-9])")
_FORMULA_KINDS = set(COMPUTED_KINDS) - {"hessian", "direction", *LIKELIHOOD_KINDS}


type Side = RoundedValue | Expr | Misshapen


class Answer(NamedTuple):
    """A parsed answer. It is correct only if each of `sides` is, as in `J = 38/6 = 6.33`."""

    quantity: QuantityId
    text: str  # the text after the first =
    sides: tuple[Side, ...]
    is_continuation: bool = False  # the line starts with =
    is_step_inferred: bool = False
    has_paper_names: bool = False  # its page calls Adam's averages m and v

    @property
    def number(self) -> RoundedValue | None:
        """The last numeric side, which later answers are computed from, or None."""
        return next((side for side in reversed(self.sides) if isinstance(side, RoundedValue)), None)


def validate_length(text: str) -> None:
    """Raise InputError if `text` has more than `MAX_ANSWER_LENGTH` characters."""
    if len(text) > MAX_ANSWER_LENGTH:
        raise InputError(f"An answer may have {MAX_ANSWER_LENGTH:,} characters at most.")


def expand_augmented_assignment(text: str, get_symbol: Callable[[str], str] = str) -> str:
    """Return `w -= x` as `w = w - (x)`, and any other text unchanged.

    `get_symbol` gives the spelling of the assigned name inside a formula.
    """
    if not (match := _AUGMENTED_ASSIGNMENT.fullmatch(text)) or RELATION_SIGN.search(match["name"]):
        return text
    name, operator, operand = map(str.strip, match.groups())
    if not operand or RELATION_SIGN.search(operand):
        raise InputError(
            f"{operator}= takes one number or formula. Give the new {name} as a separate answer."
        )
    return f"{name} = {get_symbol(name)} {operator} ({operand})"


def parse_answer(
    result: TrainingResult,
    quantity: QuantityId,
    text: str,
    previous_value: float | None = None,
    is_component: bool = False,
) -> Answer:
    """Return the parsed answer. `previous_value` is the student's parameter before the update.

    With `is_component`, a formula gives the vector for all the parameters of a scalar preset.
    """
    validate_length(text)
    if (expanded := expand_augmented_assignment(text)) != text:
        text = RELATION_SIGN.split(expanded, maxsplit=1)[1]
    sides = [side.strip() for side in RELATION_SIGN.split(text) if side.strip()]
    if not sides:
        raise InputError(f"Give a number or a formula for {quantity}.")
    target = FormulaTarget(get_formula_shape(result, quantity))
    if is_component:
        names = [parameter.name for parameter in result.prepared.model.parameters]
        target = FormulaTarget((len(names),), names.index(quantity.name))
    parsed_sides = (_parse_side(result, quantity, side, previous_value, target) for side in sides)
    checked_sides = tuple(_check_shape(result, quantity, side, target) for side in parsed_sides)
    return Answer(quantity, " = ".join(sides), checked_sides)


def get_formula_shape(result: TrainingResult, quantity: QuantityId) -> Shape:
    """Return the shape of a formula for `quantity`. A formula is the same for each row."""
    if not may_be_array(result.prepared.model, quantity) or quantity.kind not in COMPUTED_KINDS:
        return ()
    evaluator = get_step_evaluator(result, 0, Style())
    array, index = evaluator.registry.split_entry(quantity)
    return () if index else get_shape(evaluator.get_array_symbol(array))


def _check_shape(
    result: TrainingResult, quantity: QuantityId, side: RoundedValue | Expr, target: FormulaTarget
) -> Side:
    """Return `side` in the shape of `quantity`, or as a Misshapen."""
    model = result.prepared.model
    if not isinstance(side, Expr):
        # In X W + b, the vector b is a row.
        accepts_row = any(variable.shape[:1] == (ROW_AXIS,) for variable in model.definitions)
        return check_number_shape(side, np.shape(get_quantity_value(result, quantity)), accepts_row)
    array, index = get_quantity_registry(result.prepared).split_entry(quantity)
    if index:
        raise InputError(f"Give {quantity} as a number, or give a formula for the whole {array}.")
    if model.has_arrays:  # an unsupported derivative is a parse error, so other answers are graded
        for derivative in iter_nodes_of_type([side], Diff):
            evaluate_array_derivatives(derivative, model, result.prepared.derivation)
    return check_formula_shape(side, target)


def parse_entry(result: TrainingResult, text: str) -> RoundedNumber | None:
    """Return the entry `text` of a list as a number, or None if it is no number or calculation."""
    if numbers := parse_rounded_numbers(text):
        return numbers[0]
    calculation = parse_calculation(result, QuantityId("cost"), text)
    if calculation is None:
        return None
    return evaluate_calculation(calculation, {}, _collect_exact_values(result))


def parse_array(result: TrainingResult, text: str, quantity: QuantityId) -> RoundedArray | None:
    """Return `text` as a vector or a matrix, or None if it is not one.

    In a problem without arrays, only a Hessian counts, or a number in square brackets, as NumPy
    prints it.
    """
    if may_be_array(result.prepared.model, quantity):
        return parse_array_literal(text, partial(parse_entry, result))
    if "[" not in text or split_list(text)[1:] or not parse_rounded_numbers(split_list(text)[0]):
        return None
    return parse_array_literal(text, partial(parse_entry, result))


def _parse_side(
    result: TrainingResult,
    quantity: QuantityId,
    text: str,
    previous_value: float | None,
    target: FormulaTarget,
) -> RoundedValue | Expr:
    if match := _STEP_IN_FORMULA.search(text):
        raise InputError(
            f"A name after the = takes no step. Remove {match[0]}, or write the number itself."
        )
    array = parse_array(result, text, quantity)
    if not array and result.prepared.model.has_arrays and _EMBEDDED_LIST.search(text):
        raise InputError(
            "A list of numbers must stand alone, in matching brackets, as in [[1, 2], [3, 4]]. "
            "Put any arithmetic inside its entries."
        )
    if is_formula(quantity):
        if (
            array
            or quantity.kind not in _FORMULA_KINDS
            or (parse_rounded_numbers(text) and quantity.kind not in ("gradient", "adjoint"))
        ):
            example = quantity._replace(step=int(quantity.kind in UPDATED_KINDS))
            raise InputError(f"{quantity} changes from step to step. Name one, as in {example}.")
        return parse_answer_formula(result, text, target.shape)
    if array:
        return array
    expected = np.ravel(get_quantity_value(result, quantity))[0]
    if numbers := parse_rounded_numbers(text):
        return min(numbers, key=lambda number: _compute_magnitude_ratio(number.value, expected))
    if (calculation := parse_calculation(result, quantity, text)) is not None:
        return _evaluate_at_step(result, quantity, calculation, previous_value)
    formula = parse_answer_formula(result, _strip_thousands_separators(text), target.shape)
    if (
        quantity.kind not in _FORMULA_KINDS
        or quantity.kind == "data"
        or (quantity.step == 0 and (quantity.kind in UPDATED_KINDS))
    ):
        raise InputError(f"{quantity} has no formula to check. Give it as a number.")
    return formula


def parse_calculation(result: TrainingResult, quantity: QuantityId, text: str) -> Expr | None:
    """Return `text` as arithmetic on numbers, or None if it is a formula or unreadable.

    An update may still name its parameter and the learning rate, as in `w - α*(-7.67)`.
    """
    # In `0.05 x 3`, which has no other letter, x is a multiplication sign.
    if not any(map(str.isalpha, product := _LETTER_X_AS_TIMES.sub("*", text))):
        text = product
    registry, entries = get_quantity_registry(result.prepared), []
    if quantity.kind == "parameter" and registry.split_entry(quantity)[1]:
        entries = [registry.parameters[quantity.name]]
        text = re.sub(f"^`?{re.escape(quantity.name)}`?", f"`{quantity.name}`", text)
    try:
        formula = parse_answer_formula(result, _strip_thousands_separators(text), (), entries)
    except InputError:
        return None  # the caller reports the error when it parses `text` as a formula
    variables = set(find_variables(formula))
    if quantity.kind == "parameter" and isinstance(formula, Add):
        first, *rest = formula.args
        parameter = registry.parameters[quantity.name]
        if first == parameter and not parameter.shape:
            variables = {*find_variables(term) for term in rest} - {RATE}
    is_arithmetic = variables <= CONSTANT_VALUES.keys() and not formula.has(RowSum, Diff, Ones)
    return formula if is_arithmetic else None


def _collect_exact_values(result: TrainingResult) -> set[float]:
    """Return the numbers that the problem states, which are not rounded."""
    prepared = result.prepared
    return {
        *abs(prepared.initial_parameters).tolist(),
        len(prepared.train or ()),
        result.run.config.rate,
    }


def _evaluate_at_step(
    result: TrainingResult, quantity: QuantityId, calculation: Expr, previous_value: float | None
) -> RoundedNumber:
    prepared, exact_values = result.prepared, _collect_exact_values(result)
    is_array = np.ndim(get_quantity_value(result, quantity)) > 0
    if quantity.kind != "parameter" or not quantity.step or is_array:
        if not set(find_variables(calculation)) <= CONSTANT_VALUES.keys():
            raise InputError(f"{quantity} has no formula to check. Give it as a number.")
        return evaluate_calculation(calculation, {}, exact_values)
    step = quantity.step - 1
    if previous_value is None:
        previous_value = get_quantity_value(result, quantity._replace(step=step))
    scope = {
        get_quantity_registry(prepared).parameters[quantity.name]: previous_value,
        RATE: get_quantity_value(result, QuantityId("learning-rate", step=step)),
    }
    return evaluate_calculation(calculation, scope, exact_values, previous_value)


def _compute_magnitude_ratio(first: float, second: float) -> float:
    smaller, larger = sorted((abs(first), abs(second)))
    return larger / smaller if smaller else 0


def _strip_thousands_separators(text: str) -> str:
    if re.search(r"m(?:ax|in)\s*\(", text):
        return text
    return re.sub(
        r"(?<![\d.])[1-9]\d{0,2}(,\d{3})+(?!\d)", lambda match: match[0].replace(",", ""), text
    )


def _list_run_variables(result: TrainingResult) -> list[Variable]:
    """Return the variables that an answer may use in addition to those of the model."""
    derivation, optimizer = result.prepared.derivation, result.run.config.optimizer
    optimizer_variables = [RATE, G, T, *optimizer.constants, *optimizer.state]
    optimizer_variables += [
        item for item in (DIRECTION, SHRINKAGE) if item in optimizer.used_variables
    ]
    optimizer_variables += [variable for variable, _ in optimizer.assignments if variable != THETA]
    optimizer_variables += optimizer.used_variables & {MULTIPLIER}
    definitions = derivation.intermediates | derivation.definitions
    return [*definitions, *derivation.row_costs, COST, *optimizer_variables]


def parse_answer_formula(
    result: TrainingResult, text: str, shape: Shape = (), entries: Sequence[Variable] = ()
) -> Expr:
    """Return `text` parsed with the variables of `result`. Raise InputError if it is invalid.

    If the expected `shape` has axes, a sum adds over the rows only. No shape is checked. `text`
    may also name `entries` of arrays, in backticks.
    """
    model, variables = result.prepared.model, [*_list_run_variables(result), *entries]
    text = replace_aliases(result.prepared, to_formula_language(text, model), variables)
    text, replacements = resolve_design_matrix(model, text, variables, shape)
    return parse_in_model(
        model,
        text,
        [*variables, *replacements],
        expected_shape=shape,
        is_strict=False,
        replacements=replacements,
    )
