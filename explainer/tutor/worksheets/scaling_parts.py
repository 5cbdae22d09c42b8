"""The parts of kind `scaling`: the statistics, the scaled rows and a prediction for new input."""

from collections.abc import Iterator
from dataclasses import replace

from explainer.document import AnswerSpace, Equations, Style, format_inline_list, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.printing.inline import format_equation
from explainer.quantities.registry import QuantityId
from explainer.quantities.scaling_formulas import build_scaled_input
from explainer.reports.formatting import format_cell
from explainer.reports.preprocessing.scaling import build_scaling_blocks
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.forward_pass import build_definition_lines
from explainer.symbolic.expressions import remove_prime, remove_row_index
from explainer.symbolic.model.definition import COST
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.problem_statement import build_data_table
from explainer.tutor.worksheets.variant import Part

_STATISTIC_DESCRIPTIONS = {
    "zscore": "the mean and the standard deviation, dividing by the number of rows",
    "zscore-sample": "the mean and the standard deviation, dividing by one less than the rows",
    "minmax": "the minimum and the range",
    "mean-range": "the mean and the range",
    "max": "the largest size",
}


def build_statistics_part(formatter: EquationFormatter) -> Part:
    """Return the part that asks for the center and scale of each scaled input."""
    prepared, style = formatter.evaluator.prepared, formatter.style
    inputs = prepared.scaled_inputs
    scaled_inputs = [build_scaled_input(prepared, x, style) for x in inputs]
    statistics = {
        quantity: symbol
        for x, scaled in zip(inputs, scaled_inputs, strict=True)
        for quantity, symbol in (
            (QuantityId("shift", x.name), scaled.center),
            (QuantityId("spread", x.name), scaled.scale),
        )
        if symbol is not None
    }
    formulas = [
        format_equation(remove_row_index(x), scaled.formula)
        for x, scaled in zip(inputs, scaled_inputs, strict=True)
    ]
    prompt = format_text(
        "We scale by {formulas}. Find {statistics}.",
        formulas=format_inline_list(formulas),
        statistics=_STATISTIC_DESCRIPTIONS[prepared.scaling.method],
    )
    # The first two blocks are the heading and the motivation.
    solution_blocks = build_scaling_blocks(prepared, replace(style, detail="full"))[2:]
    return Part(
        prompt,
        (
            build_data_table(formatter),
            AnswerSpace(4),
            step_parts.build_answer_boxes(statistics.values()),
        ),
        tuple(solution_blocks),
        tuple(statistics),
        tuple(
            ((symbol,), formatter.format_value(quantity)) for quantity, symbol in statistics.items()
        ),
    )


def iter_scaling_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    """Yield the part that asks for the scaled table and cost, then a prediction for a test row."""
    initial_formatter = step_parts.make_step_formatter(result, 0, style)
    formatter = step_parts.make_cost_formatter(initial_formatter)
    cost = initial_formatter.evaluator.build_quantity("cost")
    yield Part(
        format_text("Scale each row, fill in the table, and find the cost."),
        (step_parts.build_blank_table(formatter), step_parts.build_answer_boxes([COST])),
        (*step_parts.build_table_solution(formatter), step_parts.build_cost_equations(formatter)),
        (*step_parts.list_prediction_quantities(initial_formatter), cost),
        step_parts.build_labelled_answers(initial_formatter, [cost]),
    )
    if result.prepared.test:
        yield _build_prediction_part(initial_formatter)


def _build_prediction_part(formatter: EquationFormatter) -> Part:
    """Return the part that asks for the prediction for the first test row."""
    evaluator, prepared = formatter.evaluator, formatter.evaluator.prepared
    assert prepared.test is not None
    model, row = prepared.model, int(prepared.test.row_numbers[0])
    input_values = [
        format_equation(
            remove_prime(x),
            format_cell(prepared.test.raw_values[x][0], formatter.style, x.role),
        )
        for x in model.inputs
    ]
    scaled_quantities = [QuantityId("data", name, row) for name in prepared.scaling.scalers]
    quantities = [
        evaluator.build_quantity("prediction", output, row)
        for output in evaluator.registry.predictions
    ]
    first, *rest = (
        *map(formatter.build_line, scaled_quantities),
        *build_definition_lines(formatter, [*model.definitions], row),
    )
    first = replace(first, reason=format_text("Scale it just as the other rows were scaled."))
    symbols = [remove_row_index(variable) for variable in model.predictions]
    return Part(
        format_text(
            "What does the model predict for a new row with {}?", format_inline_list(input_values)
        ),
        (AnswerSpace(2), step_parts.build_answer_boxes(symbols)),
        (Equations((first, *rest)),),
        tuple(quantities),
        tuple(
            (format_text("new {}", symbol), formatter.format_value(quantity))
            for symbol, quantity in zip(symbols, quantities, strict=True)
        ),
    )
