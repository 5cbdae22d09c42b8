"""The parts of kind `likelihood`: the derivation of the cost, then the likelihood in numbers."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import starmap

from explainer.document import (
    AnswerSpace,
    Block,
    Equations,
    Inline,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
    format_text,
)
from explainer.pipeline.solve import TrainingResult
from explainer.reports.derivation.likelihood import build_likelihood_lines
from explainer.reports.formatting import format_cell
from explainer.reports.likelihood import build_likelihood_table, build_loss_lines, build_total_line
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.symbolic.expressions import Blank, remove_prime
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.likelihood import build_row_likelihood
from explainer.tutor.worksheets import array_parts, problem_statement, step_parts
from explainer.tutor.worksheets.answer_fields import make_choice_field
from explainer.tutor.worksheets.variant import Part, QuizContent

_DERIVATION_LINE_COUNT = 7  # height of the answer space
_COST_LABEL = "Apart from constants and any penalty, the cost is"
_COST_CHOICES = ("L/m", "(log L)/m", "−(log L)/m", "−L/m")


def iter_assumption_blocks(formatter: EquationFormatter) -> Iterator[Block]:
    """Yield the assumed distribution, one row's probability under it, and the parameters."""
    model = formatter.evaluator.model
    yield Equations(tuple(build_likelihood_lines(model)[:2]))
    yield Paragraph(
        format_text("The model has {}.", problem_statement.format_parameters(formatter))
    )
    if model.has_arrays:
        yield array_parts.build_parameter_list(formatter)


def iter_likelihood_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    """Yield the parts that ask for the derivation, each row's probability, L, log L and J."""
    formatter = step_parts.make_step_formatter(result, 0, replace(style, exact=False))
    evaluator, model = formatter.evaluator, result.prepared.model
    formulas = build_row_likelihood(model)
    template = (
        "Write the likelihood {likelihood} of all the rows, and derive {cost} from it and from a "
        "prior on the weights."
        if model.penalties
        else "Write the likelihood {likelihood} of all the rows. Show that it is largest where "
        "{cost} is smallest."
    )
    yield Part(
        format_text(template, likelihood=formulas.total_symbol, cost=COST),
        (AnswerSpace(_DERIVATION_LINE_COUNT),),
        (Equations(tuple(build_likelihood_lines(model)[2:])),),
        quiz=QuizContent(
            lambda: [make_choice_field(_COST_LABEL, _COST_CHOICES[2], _COST_CHOICES)],
            prompt=format_text("Derive the cost from the likelihood {}.", formulas.total_symbol),
        ),
    )

    rows = evaluator.row_sums.get_row_numbers().tolist()
    densities = tuple(evaluator.build_quantity("likelihood", row=row) for row in rows)
    yield Part(
        format_text(
            "For each row, find the prediction and then {}.", strip_row_index(formulas.row_symbol)
        ),
        (_build_blank_table(formatter), AnswerSpace(2)),
        (build_likelihood_table(formatter), Equations((formatter.build_line(densities[0]),))),
        (*step_parts.list_prediction_quantities(formatter), *densities),
    )

    totals = tuple(evaluator.build_quantity(kind) for kind in ("likelihood", "log-likelihood"))
    yield Part(
        format_text("Find the likelihood and its natural logarithm."),
        (AnswerSpace(2), step_parts.build_answer_boxes(map(evaluator.get_symbol, totals))),
        (Equations(tuple(build_total_line(formatter, is_log) for is_log in (False, True))),),
        totals,
        step_parts.build_labelled_answers(formatter, totals),
    )

    cost = evaluator.build_quantity("cost")
    cost_lines = build_loss_lines(formatter)
    cost_lines += [formatter.build_line(cost)] if model.penalties else []
    yield Part(
        format_text("Use the log-likelihood to find the cost."),
        (AnswerSpace(2), step_parts.build_answer_boxes([COST])),
        (Equations(tuple(cost_lines)),),
        (cost,),
        step_parts.build_labelled_answers(formatter, [cost]),
    )


def _build_blank_table(formatter: EquationFormatter) -> TableBlock:
    """Return the table of the data, with blank columns for the predictions and for p."""
    evaluator, model = formatter.evaluator, formatter.evaluator.model
    train = evaluator.prepared.train
    assert train is not None
    given_variables = [*model.inputs, *(() if model.classes else model.targets)]
    blank_symbols = [*model.predictions, build_row_likelihood(model).row_symbol]
    header = [
        *("row", *map(remove_prime, given_variables)),
        *(*["class"] * bool(model.classes), *map(strip_row_index, blank_symbols)),
    ]

    def build_row(index: int, row: int) -> TableRow:
        cells: list[Inline] = [
            format_cell(train.raw_values[variable][index], formatter.style, variable.role)
            for variable in given_variables
        ]
        cells += [evaluator.get_class_label(row)] if model.classes else []
        return TableRow((str(row), *cells, *(Blank() for _ in blank_symbols)))

    rows = starmap(build_row, enumerate(train.row_numbers.tolist()))
    return TableBlock(tuple((label,) for label in header), tuple(rows))
