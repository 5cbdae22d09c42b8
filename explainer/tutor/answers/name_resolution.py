"""Resolution of names such as `J`, `dw`, `new w`, `ŷ₂` or `w after step 1` to quantities."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from explainer.document import Style
from explainer.errors import InputError
from explainer.names import normalize_name
from explainer.quantities.registry import UPDATED_KINDS, QuantityId, get_quantity_registry
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.reports.step.quantity_lookup import get_quantity_value
from explainer.reports.step.quantity_parser import parse_quantity
from explainer.symbolic.expressions import ONE, Variable
from explainer.symbolic.model.cost_presets import find_cost_preset
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.symbol_table import SymbolTable
from explainer.tutor.answers.answer import Answer
from explainer.tutor.answers.final_values import match_final_value
from explainer.tutor.answers.formula_aliases import (
    ERROR_PATTERN,
    LEARNING_RATE_PATTERN,
    PREDICTION_PATTERN,
    find_delta_variable,
)
from explainer.tutor.answers.notation import convert_latex_derivatives, rewrite_derivatives
from explainer.tutor.answers.rounded_array import RoundedValue
from explainer.tutor.answers.rounded_number import MIN_SIGNIFICANT_DIGITS, parse_rounded_numbers
from explainer.tutor.mistakes.search import is_close
lazy from explainer.pipeline.solve import TrainingResult

_COST_PATTERN = r"(?:J|L|E|(?-i:C)|f|ℓ|cost|loss|MSE|SSE|error)"
_GRADIENT_NAME = re.compile(
    rf"[d∂]\s*{_COST_PATTERN}(?:_?total|\([^()]*\))?\s*/\s*[d∂]\s*(.+)"
    rf"|diff\({_COST_PATTERN},\s*([^()]+)\)"
    rf"|\(?[d∂]\s*/\s*[d∂]\s*([^\s()]+)\)?\s+{_COST_PATTERN}"
    rf"|∇_?\{{?\s*(\w+)\s*\}}?\s+{_COST_PATTERN}(?:\(.*\))?|(.+?)[._]grad((?:\.[0-9]+)?)"
    rf"|d{_COST_PATTERN}_?d(.+)|(?:grad(?:ient)?[_ .]|∇_?|(?-i:d)_?)\s*(.+)",
    re.IGNORECASE,
)
_GRADIENT_WORDS = re.compile(
    r"^(?:the )?(?:gradient|(?:partial )?derivative)(?: of (?:J|the cost))? "
    r"(?:for|of|by|with respect to|wrt|w\.r\.t\.?) ",
    re.IGNORECASE,
)
_INITIAL_VALUE = re.compile(
    r"(?:the )?(?:initial|starting|old) (.+)|(.+) (?:at the start|before (?:the )?update)",
    re.IGNORECASE,
)
_ROW_SUFFIX = re.compile(
    r"(.+?)(?:\s+(?:in|for|of)\s+row\s*|\^\{?\(|⁽|_\{?)?([0-9₀-₉⁰¹²³⁴-⁹]+)[)⁾]?\}?"
)
_STEP_PATTERN = r"(?:step|update|iteration)"
_STEP_SUFFIX = re.compile(
    rf"\s+(?:at|after|in)\s+(?:{_STEP_PATTERN}\s*([0-9]+)|([0-9]+)\s*{_STEP_PATTERN}s?)$",
    re.IGNORECASE,
)
_ITERATE_SUPERSCRIPT = re.compile(r"(.+?)\^\{?[(⁽]([0-9⁰¹²³⁴-⁹]+)[)⁾]\}?")
_MAX_CANDIDATE_COUNT = 12  # steps or columns
_FINAL_TOLERANCE = 1e-3  # relative; a final value may be computed from rounded numbers
# (pattern, replacement) pairs, tried in order on a name that the problem does not define.
_ALIAS_RULES = (
    (r"(?-i:e)", "error"),
    (r"(?-i:H)(\[.+\])?", r"hessian\1"),
    (r"(?-i:H)_?([1-9]),?([1-9])", r"hessian[\1,\2]"),
    (rf"{_COST_PATTERN}(?:\s*\([^()0-9][^()]*\)| of A)?", "cost"),
    (r"(?:the\s+)?(?:the|new|updated)\s+(.+)", r"\1"),
    (r"(.+?)(?:[_ ]?new|\s*\(new\)|['′⁺])", r"\1"),
    (LEARNING_RATE_PATTERN, "learning-rate"),
    (rf"(?:{ERROR_PATTERN}|(?-i:e))(\.[0-9]+)?", r"error\1"),
    (rf"(?:{PREDICTION_PATTERN})(\.[0-9]+)?", r"prediction\1"),
    (r"(?:yhat|y_hat|h|prediction)\s*([0-9]+)", r"prediction.\1"),
    (r"(?:e|error|residual)\s*([0-9]+)", r"error.\1"),
    (r"([vs])_?(hat)?_\{?(.+?)\}?", r"\1\2.\3"),
    (r"([vs])_?(hat)?_?d(.+)", r"\1\2.\3"),
    (r"(?-i:p)(\.[0-9]+)?", r"prediction\1"),
    (r"(?-i:p)([0-9]+)", r"prediction.\1"),
    (r"(.+)_\{[tkn] ?\+ ?1\}", r"\1"),
    (r"predictions|errors|gradients|slopes", lambda match: match[0][:-1]),
)


def resolve_quantity_name(result: TrainingResult, text: str) -> QuantityId:
    """Return the quantity that `text` names. Raise InputError if no alias of it resolves."""
    model = result.prepared.model
    body, step = split_step_suffix(text)
    body = convert_latex_derivatives(body, model).strip()
    if match := _INITIAL_VALUE.fullmatch(body := _GRADIENT_WORDS.sub("gradient.", body)):
        body, step = match[1] or match[2], step or "@0"
    name = (body[1:-1] if re.fullmatch(r"\([d∂].*\)", body) else body) + step
    backward_aliases = list(_iter_backward_aliases(result, name))
    is_derivative = rewrite_derivatives(name, model).lstrip().startswith("diff(")
    if is_derivative and not backward_aliases:
        example = f"dJ/d{model.parameters[-1].name}"
        raise InputError(f"Only derivatives of the cost can be checked, as in {example} = ...")
    errors = []
    aliases = (*_iter_scaling_aliases(result, name), *_expand_aliases(name, model.cost_preset))
    candidates = (name, *aliases, *backward_aliases, *_iter_step_aliases(result, name))
    for candidate in backward_aliases if is_derivative else candidates:
        try:
            quantity = parse_quantity(result.prepared, candidate, result.run.last_step)
            return _replace_delta_with_adjoint(result, quantity)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def split_step_suffix(text: str) -> tuple[str, str]:
    """Return the name in `text`, and its step as "@k" or ""."""
    name = _STEP_SUFFIX.sub(lambda match: f"@{match[1] or match[2]}", text)
    match = re.fullmatch(r"(.*?)\s*(@\s*\w+)", name)
    return (match[1], match[2]) if match else (name, "")


def split_gradient_name(text: str, model: Model) -> str | None:
    """Return the z of a name for the cost's derivative, such as ∂J/∂z, dz or z.grad, or None."""
    name = convert_latex_derivatives(text, model).strip()
    name = name[1:-1] if re.fullmatch(r"\([d∂].*\)", name) else name
    match = _GRADIENT_NAME.fullmatch(name)
    if match is None or re.search(r"/\s*[d∂]", variable_name := "".join(match.groups(""))):
        return None
    return variable_name.strip()


def _iter_backward_aliases(result: TrainingResult, name: str) -> Iterator[str]:
    """Yield the quantity names for a derivative or a δ, whose row may be a subscript."""
    body, step = split_step_suffix(name)
    variable_name = split_gradient_name(body, result.prepared.model)
    readings = [(variable_name or body, "")]
    if match := re.fullmatch(r"(.+)\.([0-9]+)", readings[0][0]) or _ROW_SUFFIX.fullmatch(
        readings[0][0]
    ):
        readings.append((match[1], f".{normalize_name(match[2])}"))
    parameters = SymbolTable(result.prepared.model.parameters)
    for stem, row in readings:
        if variable := find_delta_variable(result.prepared, stem):
            yield f"gradient.{variable.name}{row}{step}"
        elif variable_name and not (row and parameters.find(stem)):  # dw2 is no row of dw
            yield f"gradient.{stem}{row}{step}"


def _replace_delta_with_adjoint(result: TrainingResult, quantity: QuantityId) -> QuantityId:
    """Return the adjoint that equals the δ `quantity`, or any other `quantity` unchanged."""
    if quantity.kind != "value":
        return quantity
    registry = get_quantity_registry(result.prepared)
    array, index = registry.split_entry(quantity)
    for variable, delta in registry.adjoints.deltas.items():
        if delta.name == array.name and registry.adjoints.scale == ONE:
            return array._replace(kind="adjoint", name=variable.name).with_index(index)
    return quantity


def _expand_aliases(name: str, preset: str | None) -> list[str]:
    body, separator, step = name.partition("@")
    body = normalize_name(body)
    if named_preset := find_cost_preset(body):  # the name MSE does not denote a half-MSE cost
        is_synonym = (named_preset, preset) == ("cross-entropy", "log-loss")
        return [f"cost{separator}{step}"] if named_preset == preset or is_synonym else []
    return [
        (replacement(match) if callable(replacement) else match.expand(replacement))
        + separator
        + step
        for pattern, replacement in _ALIAS_RULES
        if (match := re.fullmatch(pattern, body, re.IGNORECASE))
    ]


def _iter_scaling_aliases(result: TrainingResult, name: str) -> Iterator[str]:
    """Yield the quantity name of a scaling statistic that is printed as `name`, such as μ or σ₂."""
    prepared = result.prepared
    inputs = prepared.scaled_inputs
    for x in inputs[:_MAX_CANDIDATE_COUNT]:
        scaled = build_scaled_input(prepared, x, Style())
        for kind, statistic in (("shift", scaled.center), ("spread", scaled.scale)):
            symbol = statistic and statistic.style
            if symbol and normalize_name(symbol.base + symbol.subscript) == normalize_name(name):
                yield f"{kind}.{x.name}"


def _iter_step_aliases(result: TrainingResult, name: str) -> Iterator[str]:
    """Yield quantity names if `name` implies a step: w⁽¹⁾, J(0, 0), or x₁ without data."""
    model, body = result.prepared.model, normalize_name(name)
    suffix_match = None if model.targets else re.fullmatch(r"(\D+)([0-9]+)", body)
    if match := _ITERATE_SUPERSCRIPT.fullmatch(name.replace("⁽", "^⁽")) or suffix_match:
        yield f"{match[1]}@{normalize_name(match[2])}"
    if match := re.fullmatch(rf"{_COST_PATTERN}([0-9]+)", body):
        yield f"cost@{match[1]}"
    state_match = re.fullmatch(r"([vs](?:_?hat)?)(?:_t|([0-9]+))?(@.+)?", body)
    if state_match and len(model.parameters) == 1:
        step = f"@{state_match[2]}" if state_match[2] else state_match[3] or ""
        yield f"{state_match[1].replace('_', '')}.{model.parameters[0].name}{step}"
    whole_gradient = re.fullmatch(r"(?:gradient|grad|∇J?)(@.+)?", body)
    if whole_gradient and model.has_arrays and len(model.parameters) == 1:
        yield f"gradient.{model.parameters[0].name}{whole_gradient[1] or ''}"
    if len(model.parameters) == 1 and re.fullmatch(rf"{_COST_PATTERN}['′](?:\(\D+\))?", body):
        yield f"gradient.{model.parameters[0].name}"
    if match := re.fullmatch(rf"{_COST_PATTERN}(['′])?\((.+)\)", body):
        point = [parse_rounded_numbers(number) for number in match[2].split(",")]
        if len(point) != model.layout.size or not all(point) or (match[1] and point[1:]):
            return
        for step in range(min(result.run.last_step, _MAX_CANDIDATE_COUNT) + 1):
            pairs = zip(point, result.run.get_record(step).parameters, strict=True)
            if all(candidates[0].matches_significantly(value) for candidates, value in pairs):
                yield f"{f'gradient.{model.parameters[0].name}' if match[1] else 'cost'}@{step}"


def infer_step(
    result: TrainingResult,
    quantity: QuantityId,
    number: RoundedValue | None,
    earlier: Sequence[Answer],
) -> int:
    """Return the step of an answer that names none: the step reached by `earlier`, or the last.

    `number` is None for an update that is written relative to the previous value.
    """
    step, last_step = _infer_current_step(result, quantity, number, earlier), result.run.last_step
    if number is None or quantity.kind not in ("parameter", "cost") or step >= last_step:
        return step
    if number.matches(get_quantity_value(result, quantity._replace(step=step))):
        return step
    if (
        quantity.kind == "parameter"
        and earlier
        and _is_other_parameter(earlier[-1], quantity, last_step)
    ):
        return last_step
    # Earlier answers about the current step take precedence over a match with the final value.
    for answer in earlier:
        uses_gradient = answer.quantity.kind == "gradient" and answer.quantity.step == step - 1
        is_sibling = _is_other_parameter(answer, quantity, step) and is_true_value(result, answer)
        if quantity.kind == "parameter" and (uses_gradient or is_sibling):
            return step
    if quantity.kind == "cost" and earlier:
        return step
    if (next_step := _find_next_update(result, quantity, number, earlier)) is not None:
        return next_step
    if match_final_value(result, quantity._replace(step=last_step), number):
        return last_step
    final_value = get_quantity_value(result, quantity._replace(step=last_step))
    is_near = is_close(number.value, final_value, rel_tol=_FINAL_TOLERANCE)
    return (
        last_step
        if is_near or number.matches_significantly(final_value, MIN_SIGNIFICANT_DIGITS - 1)
        else step
    )


def _find_next_update(
    result: TrainingResult, quantity: QuantityId, number: RoundedValue, earlier: Sequence[Answer]
) -> int | None:
    """Return the step after the last one answered for `quantity`, if `number` is its value."""
    steps = [
        answer.quantity.step
        for answer in earlier
        if answer.quantity._replace(step=None) == quantity and answer.quantity.step is not None
    ]
    if not steps or steps[-1] >= result.run.last_step:
        return None
    value = get_quantity_value(result, quantity._replace(step=steps[-1] + 1))
    return steps[-1] + 1 if number.matches_significantly(value) else None


def is_true_value(result: TrainingResult, answer: Answer) -> bool:
    """Return whether the answer's number is a rounding of its quantity's value."""
    return answer.number is not None and answer.number.matches(
        get_quantity_value(result, answer.quantity)
    )


def _is_other_parameter(answer: Answer, quantity: QuantityId, step: int) -> bool:
    other = answer.quantity
    return (other.kind, other.step) == ("parameter", step) and other.name != quantity.name


def _infer_current_step(
    result: TrainingResult,
    quantity: QuantityId,
    number: RoundedValue | None,
    earlier: Sequence[Answer],
) -> int:
    registry = get_quantity_registry(result.prepared)
    step_quantities = [entry.quantity for entry in earlier if entry.quantity.step is not None]
    answered = {(entry.name, entry.step) for entry in step_quantities if entry.kind == "parameter"}

    def is_answered(parameter: Variable, step: int | None) -> bool:
        entries = map(
            QuantityId("parameter", parameter.name).with_index,
            np.ndindex(result.prepared.model.layout.shapes[parameter]),
        )
        return (parameter.name, step) in answered or all(
            (entry.name, step) in answered for entry in entries
        )

    complete_steps = (
        step
        for step in {step for _, step in answered}
        if all(is_answered(parameter, step) for parameter in result.prepared.model.parameters)
    )
    reached_step = min(max(filter(None, complete_steps), default=0), result.run.last_step)
    if quantity.kind not in UPDATED_KINDS:
        return reached_step
    is_initial_section = quantity.kind == "parameter" and all(
        entry.kind == "parameter" and entry.step == 0 for entry in step_quantities
    )
    if (
        is_initial_section
        and number
        and np.array_equal(
            number.value,
            registry.get_parameter_value(result.prepared.initial_parameters, quantity.name),
        )
    ):
        return 0
    step = 1 + max(
        (entry.step or 0 for entry in step_quantities if entry.kind == "gradient"), default=0
    )
    if step > reached_step:
        return step
    # The gradient may be omitted. Assume the next update, unless `number` repeats the last one.
    last_quantity = quantity._replace(step=reached_step)
    earlier_sides = [entry.sides[-1] for entry in earlier if entry.quantity == last_quantity]
    values: list[Any] = [
        get_quantity_value(result, last_quantity),
        *(side.value for side in earlier_sides if isinstance(side, RoundedValue)),
    ]
    is_repeated = number is not None and any(map(number.matches, values))
    return reached_step if is_repeated or reached_step == result.run.last_step else reached_step + 1


def format_quantity_name(result: TrainingResult, quantity: QuantityId) -> str:
    """Return the name of `quantity` in the problem's notation, such as w1@1 for theta1@1."""
    model = result.prepared.model
    if model.preset and result.prepared.problem.notation == "wb":
        display_names = {
            variable.name: variable.style.base + variable.style.subscript
            for variable in model.parameters
        }
        quantity = quantity._replace(name=display_names.get(quantity.name, quantity.name))
    return str(quantity)
