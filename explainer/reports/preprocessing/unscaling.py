"""The report section that converts the trained parameters to the original units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from sympy import Add, Expr, Mul

from explainer.array_types import FloatArray
from explainer.dataset.features import Dataset
from explainer.dataset.unscaling import to_original_units
from explainer.dataset.weighted_sums import can_absorb_scaling, find_weighted_sums
from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.prepared_problem import PreparedProblem
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import MAX_DIGITS, make_number
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.reports.formatting import MAX_COLUMN_COUNT, highlight_options, select_preview_indices
from explainer.symbolic.expressions import (
    Frac,
    Neg,
    NumberLiteral,
    SymbolStyle,
    Variable,
    add,
    find_variables,
    mul,
    remove_row_index,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.definition import Model
from explainer.symbolic.prediction import bind_mean_values, compute_predictions

_MAX_CHECKED_ROWS = 200
_MAX_ROUNDED_PARAMETERS = 10_000  # a report lists only a few of so many
_NO_UNSCALED_FORM_NOTE = (
    "These parameters are for scaled inputs, and no values of them were found that give the same "
    "predictions from unscaled ones. Scale each new input in the same way first, or train "
    "with --scale none."
)
_SUBSTITUTION_INTRODUCTION = (
    "Descent found parameters for the scaled inputs. Put the scaling formula into the model and "
    "gather the terms, and they turn into parameters for the inputs as the file has them."
)
_ARRAY_INTRODUCTION = (
    "Descent found parameters for the scaled inputs. These give the same predictions from the "
    "inputs as the file has them:"
)
_TABLE_INTRODUCTION = (
    "Descent found parameters for the scaled inputs. Those on the right give the same predictions "
    "from the inputs as the file has them."
)


def build_unscaling_blocks(
    prepared: PreparedProblem, parameters: FloatArray, style: Style
) -> list[Block]:
    """Return the section, or no blocks if no input is scaled or `parameters` are not finite."""
    if prepared.train is None or not prepared.scaling.scalers or not np.isfinite(parameters).all():
        return []
    blocks: list[Block] = [Heading(("Back in the file's units",))]
    if (unscaled_parameters := to_original_units(prepared, parameters)) is None:
        return [*blocks, Paragraph(highlight_options(_NO_UNSCALED_FORM_NOTE), "note")]
    digits = _count_required_digits(prepared, prepared.train, unscaled_parameters, style)
    if prepared.model.has_arrays:
        return blocks + _build_array_blocks(
            prepared, parameters, unscaled_parameters, digits, style
        )
    has_few_parameters = len(parameters) <= MAX_COLUMN_COUNT + 1
    if (
        has_few_parameters
        and style.detail != "brief"
        and can_absorb_scaling(prepared.model, prepared.scaling.scalers)
    ):
        blocks.append(Paragraph((_SUBSTITUTION_INTRODUCTION,)))
        blocks += _iter_conversion_equations(
            prepared, parameters, unscaled_parameters, replace(style, digits=digits)
        )
    else:
        blocks += [
            Paragraph((_TABLE_INTRODUCTION,)),
            _build_conversion_table(prepared, parameters, unscaled_parameters, digits, style),
        ]
    if has_few_parameters:
        lines = _build_fitted_lines(prepared, unscaled_parameters, digits)
        blocks += [Paragraph(("So the model that was learned is:",)), Equations(tuple(lines))]
    return blocks


def _build_array_blocks(
    prepared: PreparedProblem,
    parameters: FloatArray,
    unscaled_parameters: FloatArray,
    digits: int,
    style: Style,
) -> list[Block]:
    """Return each parameter of an array model in original units, and whether it has changed."""
    layout, lines = prepared.model.layout, []
    scaled_values = layout.unflatten(parameters)
    for parameter, value in layout.unflatten(unscaled_parameters).items():
        if np.array_equal(value, scaled_values[parameter]):
            explanation, value_digits = "The same as for scaled inputs.", style.digits
        else:
            explanation, value_digits = "Converted.", digits
        number = (
            build_number_matrix(value, digits=value_digits, role=parameter.role)
            if parameter.shape
            else make_number(value, value_digits, parameter.role)
        )
        lines.append(EquationLine(parameter, (number,), (explanation,)))
    return [Paragraph((_ARRAY_INTRODUCTION,)), Equations(tuple(lines))]


def _fits_one_line(model: Model) -> bool:
    return model.layout.size <= MAX_COLUMN_COUNT + 1 and not model.has_arrays


def format_fitted_model(prepared: PreparedProblem, parameters: FloatArray, style: Style) -> Text:
    """Return the model at `parameters` in original units on one line; empty if that is too long."""
    is_short = _fits_one_line(prepared.model)
    unscaled_parameters = to_original_units(prepared, parameters) if is_short else None
    if (
        prepared.train is None
        or unscaled_parameters is None
        or not np.isfinite(unscaled_parameters).all()
    ):
        return ()
    lines = _build_fitted_lines(
        prepared,
        unscaled_parameters,
        _count_required_digits(prepared, prepared.train, unscaled_parameters, style),
    )
    return _join_lines(lines)


def format_scaled_model(prepared: PreparedProblem, parameters: FloatArray, style: Style) -> Text:
    """Return the model at `parameters` on one line, in the scaled inputs that the working uses."""
    if not (_fits_one_line(prepared.model) and np.isfinite(parameters).all()):
        return ()
    return _join_lines(_build_fitted_lines(prepared, parameters, style.digits, is_scaled=True))


def _join_lines(lines: list[EquationLine]) -> Text:
    return tuple(inline for line in lines for inline in (";  ", line.left, " = ", *line.sides))[1:]


def _build_fitted_lines(
    prepared: PreparedProblem, parameters: FloatArray, digits: int, is_scaled: bool = False
) -> list[EquationLine]:
    """Return the model's definitions at `parameters`, in the columns unless `is_scaled`."""
    model = (
        bind_mean_values(prepared.model, prepared.train.raw_values)
        if prepared.train
        else prepared.model
    )
    replacements: dict[Expr, Expr] = {
        variable: remove_row_index(variable) for variable in model.definitions
    }
    for variable, value in (
        *zip(model.layout.entries, parameters, strict=True),
        *model.fixed.items(),
    ):
        replacements[variable] = make_number(float(value), digits, variable.role)
    for x, feature in model.inputs.items():
        if is_scaled:
            replacements[x] = remove_row_index(x)
            continue
        columns = {
            variable: remove_row_index(variable)
            for variable in find_variables(feature.formula)
            if variable.is_per_row
        }
        indicator = Variable(x.name, x.role, SymbolStyle(f"[{feature.label}]"))
        replacements[x] = (
            substitute_nodes(feature.formula, columns) if feature.level is None else indicator
        )
    return [
        EquationLine(
            replacements[variable],
            (_rewrite_negative_terms(substitute_nodes(formula, replacements)),),
        )
        for variable, formula in model.definitions.items()
    ]


def _rewrite_negative_terms(formula: Expr) -> Expr:
    """Return `formula` with terms such as 3 + (−2)·x rewritten as 3 − 2·x."""

    def extract_sign(term: Expr) -> Expr:
        coefficient, *factors = term.args if isinstance(term, Mul) else (term,)
        if isinstance(coefficient, NumberLiteral) and coefficient.text.startswith("-"):
            return Neg(
                mul(
                    NumberLiteral(coefficient.text[1:], coefficient.role),
                    *map(_rewrite_negative_terms, factors),
                )
            )
        return _rewrite_negative_terms(term)

    return rewrite_nodes(
        formula, lambda expr: add(*map(extract_sign, expr.args)) if isinstance(expr, Add) else None
    )


def _count_required_digits(
    prepared: PreparedProblem, train: Dataset, unscaled_parameters: FloatArray, style: Style
) -> int:
    """Return the digit count at which the rounded parameters preserve the predictions.

    Unscaled terms can nearly cancel, as with calendar years, which amplifies rounding errors.
    """
    if len(unscaled_parameters) > _MAX_ROUNDED_PARAMETERS:
        return style.digits
    subsample = train.select(slice(None, None, 1 + len(train) // _MAX_CHECKED_ROWS))
    model = bind_mean_values(prepared.model, train.raw_values)
    exact_predictions = np.array(
        compute_predictions(model, unscaled_parameters, subsample.raw_values, len(subsample))
    )
    for digits in range(style.digits, MAX_DIGITS):
        rounded_parameters = np.array(
            [float(make_number(value, digits).text) for value in unscaled_parameters]
        )
        with np.errstate(all="ignore"):
            max_error = np.abs(
                compute_predictions(model, rounded_parameters, subsample.raw_values, len(subsample))
                - exact_predictions
            ).max()
        if not max_error > 10.0 ** (1 - style.digits) * np.abs(exact_predictions).max():
            return digits
    return MAX_DIGITS


def _iter_conversion_equations(
    prepared: PreparedProblem, parameters: FloatArray, unscaled_parameters: FloatArray, style: Style
) -> Iterator[Equations]:
    model = prepared.model
    values: dict[Expr, float | DisplayValue] = dict(
        zip(model.layout.entries, parameters.tolist(), strict=True)
    )
    unscaled_values = dict(zip(model.layout.entries, unscaled_parameters.tolist(), strict=True))

    def build_line(variable: Variable, formula: Expr, explanation: Text) -> EquationLine:
        unscaled_value = DisplayValue(unscaled_values[variable], variable.role)
        return substitute_values(formula, values, style, unscaled_value).to_line(
            formula, explanation=explanation
        )

    for bias, terms in find_weighted_sums(model):
        weight_lines, bias_terms = [], []
        for weight, x, sign in (
            term for term in terms if term.input.name in prepared.scaling.scalers
        ):
            scaled = build_scaled_input(prepared, x, style)
            values |= scaled.values
            explanation = format_text(
                "Replaces {weight}: the weight of one unit of {feature}.",
                weight=weight,
                feature=model.inputs[x].label,
            )
            weight_lines.append(build_line(weight, Frac(weight, scaled.scale), explanation))
            if scaled.center is not None:
                bias_term = Frac(mul(weight, scaled.center), scaled.scale)
                bias_terms.append(Neg(bias_term) if sign > 0 else bias_term)
        if weight_lines:
            yield Equations(tuple(weight_lines))
        if bias is not None and bias_terms:
            explanation = format_text(
                "Replaces {}, and makes up for what was taken from the inputs.", bias
            )
            yield Equations((build_line(bias, add(bias, *bias_terms), explanation),))


def _build_conversion_table(
    prepared: PreparedProblem,
    parameters: FloatArray,
    unscaled_parameters: FloatArray,
    digits: int,
    style: Style,
) -> TableBlock:
    def build_row(index: int) -> TableRow:
        variable = prepared.model.layout.entries[index]
        cells = (
            make_number(parameters[index], style.digits, variable.role),
            make_number(unscaled_parameters[index], digits, variable.role),
        )
        return TableRow((variable, *cells))

    header = ("parameter",), ("for scaled inputs",), ("in the file's units",)
    is_complete = len(parameters) <= (100 if style.detail == "full" else 12)
    indices = (
        range(len(parameters)) if is_complete else select_preview_indices(len(parameters), style)
    )
    return TableBlock(
        header, tuple(None if index is None else build_row(index) for index in indices)
    )
