"""The report of `compare`: parameter guesses with their errors, ranked by cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from explainer.array_types import FloatArray
from explainer.document import (
    Block,
    Document,
    EquationLine,
    Equations,
    Heading,
    Paragraph,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
)
from explainer.pipeline.branching import to_parameter_dict
from explainer.pipeline.guesses import to_guess_problem
from explainer.pipeline.prepare import prepare_problem
from explainer.prepared_problem import PreparedProblem
from explainer.printing.number_format import compute_distinguishing_digits
from explainer.problem.schema import ParameterValue, Problem
from explainer.quantities.rational_evaluator import build_guess_evaluator
from explainer.reports.comparison import branch_summary
from explainer.reports.derivation.model import build_model_blocks, elide_long_sums
from explainer.reports.figures import build_guess_plot
from explainer.reports.step.equation_formatter import EquationFormatter, select_first_and_last
from explainer.reports.step.error_table import build_table
from explainer.reports.step.forward_pass import (
    build_definition_lines,
    build_prediction_blocks,
    format_parameter_values,
)
from explainer.reports.step.phases import list_predictions
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import COST
from explainer.symbolic.model.parameter_lookup import resolve_parameter_values
from explainer.text_format import format_truncated_list

Guesses = Sequence[Mapping[str, ParameterValue]]

_MAX_DETAILED_GUESSES = {"brief": 0, "normal": 6, "full": 1000}
_MAX_PLOTTED_GUESSES = 6
_MAX_PARAMETER_COLUMNS = 6


class _EvaluatedGuess(NamedTuple):
    number: int  # 1-based, in input order
    formatter: EquationFormatter
    cost: float
    description: Text  # the values of an array model's parameters, or else empty

    @property
    def label(self) -> str:
        return f"guess {self.number}"


def prepare_guesses(
    problem: Problem, guesses: Guesses
) -> tuple[PreparedProblem, list[FloatArray], list[str]]:
    """Return the unscaled problem, a parameter vector per guess, and notes on assumed values."""
    arrays = {name: value for guess in guesses for name, value in guess.items() if np.ndim(value)}
    if arrays and not isinstance(problem.start, dict):  # only the guesses may give the shapes
        problem = replace(problem, start=arrays)
    prepared = prepare_problem(to_guess_problem(problem))
    variables, parameter_vectors, notes = prepared.model.parameters, [], list(prepared.notes)
    for number, guess in enumerate(guesses, 1):
        values = resolve_parameter_values(prepared.model, guess, key=f"Guess {number}")
        parameter_vectors.append(
            prepared.model.layout.flatten(dict.fromkeys(variables, 0.0) | values)
        )
        if missing_names := [variable.name for variable in variables if variable not in values]:
            name_list = format_truncated_list(missing_names, 6)
            notes.append(f"Guess {number} gives no value for {name_list}, so 0 is used.")
    return prepared, parameter_vectors, notes


def _evaluate_guesses(
    prepared: PreparedProblem, parameter_vectors: list[FloatArray], style: Style
) -> tuple[list[_EvaluatedGuess], str]:
    """Return the evaluated guesses, and the reason for any fallback from fractions to floats."""
    guesses, fallback_reasons = [], []
    for number, parameters in enumerate(parameter_vectors, 1):
        evaluator, fallback_reason = build_guess_evaluator(prepared, parameters, style)
        cost = float(evaluator.get_value(evaluator.build_quantity("cost")))
        formatter = EquationFormatter(evaluator, style)
        description = (
            branch_summary.format_parameter_values(prepared, parameters)
            if prepared.model.has_arrays
            else ()
        )
        guesses.append(_EvaluatedGuess(number, formatter, cost, description))
        fallback_reasons.append(fallback_reason)
    return guesses, max(fallback_reasons, default="")


def build_comparison_dict(problem: Problem, guesses: Guesses) -> dict[str, Any]:
    """Return the JSON output of `compare`, with `guesses` in input order."""
    prepared, parameter_vectors, notes = prepare_guesses(problem, guesses)
    entries = [
        {
            "parameters": to_parameter_dict(prepared, parameters),
            "cost": guess.cost,
            "predictions": list_predictions(guess.formatter),
        }
        for parameters, guess in zip(
            parameter_vectors,
            _evaluate_guesses(prepared, parameter_vectors, Style())[0],
            strict=True,
        )
    ]
    return {"guesses": entries, "notes": notes}


def build_comparison_document(problem: Problem, guesses: Guesses, style: Style) -> Document:
    """Return the report of `compare`: the errors of each guess, the ranking and a plot."""
    prepared, parameter_vectors, notes = prepare_guesses(problem, guesses)
    evaluated_guesses, fallback_reason = _evaluate_guesses(prepared, parameter_vectors, style)
    ranked_guesses = sorted(
        evaluated_guesses, key=lambda guess: guess.cost if math.isfinite(guess.cost) else math.inf
    )
    detailed_guesses = ranked_guesses[: _MAX_DETAILED_GUESSES[style.detail]]
    notes += [f"Some of the working is in decimals: {fallback_reason}."] * bool(fallback_reason)
    cost_line = EquationLine(
        COST,
        (elide_long_sums(prepared.model.cost),),
        format_text("The cost of a guess. Lower is better."),
    )
    blocks: list[Block] = build_model_blocks(prepared.model)  # every section uses its symbols
    if prepared.model.targets and style.sections != {"model"}:
        blocks.append(Equations((cost_line,)))
    blocks += [Paragraph((note,), "note") for note in notes]
    if style.includes_section("predictions"):
        blocks += [*_iter_guess_blocks(guess) for guess in detailed_guesses]
    if style.includes_section("result"):
        blocks += [
            Heading(format_text("The ranking")),
            *_iter_row_cost_tables(detailed_guesses),
            _build_ranking_table(ranked_guesses, style),
            Paragraph(_describe_best_guess(ranked_guesses)),
        ]
    if style.includes_section("figures") and math.isfinite(ranked_guesses[0].cost):
        plotted_guesses = (
            evaluated_guesses
            if len(evaluated_guesses) <= _MAX_PLOTTED_GUESSES
            else ranked_guesses[:1]
        )
        points = [parameter_vectors[guess.number - 1] for guess in plotted_guesses]
        blocks.append(
            build_guess_plot(prepared, points, labels=[guess.label for guess in plotted_guesses])
        )
    return Document(problem.title or "Comparing guesses", tuple(blocks))


def _iter_guess_blocks(guess: _EvaluatedGuess) -> Iterator[Block]:
    formatter, evaluator = guess.formatter, guess.formatter.evaluator
    parameters = guess.description or format_parameter_values(formatter)
    yield Heading(
        format_text("Guess {number}: {parameters}", number=str(guess.number), parameters=parameters)
    )
    row_number = next(iter(evaluator.row_sums.get_row_numbers()[:1].tolist()), None)
    if row_number is not None and evaluator.model.has_arrays:
        yield from build_prediction_blocks(formatter)
    else:
        if row_number is not None:
            yield Paragraph(format_text("Row {} is predicted like this:", str(row_number)))
        definitions = list(evaluator.model.definitions)
        if lines := build_definition_lines(formatter, definitions, row_number):
            yield Equations(lines)
    if row_number is not None:
        yield build_table(formatter)
    yield Equations((formatter.build_line(evaluator.build_quantity("cost")),))


def _iter_row_cost_tables(guesses: list[_EvaluatedGuess]) -> Iterator[TableBlock]:
    """Yield a table of each row's cost under every guess, if the cost is a single row sum."""
    if len(guesses) < 2 or len(guesses[0].formatter.evaluator.registry.sums_by_owner[COST]) != 1:
        return
    tables = [build_table(guess.formatter) for guess in guesses]

    def merge_rows(rows: tuple[Any, ...]) -> TableRow:
        return TableRow((rows[0].cells[0], *(row.cells[-1] for row in rows)), rows[0].row_number)

    rows = zip(*(table.rows for table in tables), strict=True)
    totals = zip(*(table.totals for table in tables), strict=True)
    yield TableBlock(
        (("row",), *((guess.label,) for guess in guesses)),
        tuple(row[0] and merge_rows(row) for row in rows),
        tuple(map(merge_rows, totals)),
        format_text("Each row's {}, side by side.", tables[0].header[-1]),
    )


def _build_ranking_table(ranked_guesses: list[_EvaluatedGuess], style: Style) -> TableBlock:
    model = ranked_guesses[0].formatter.evaluator.model
    variables: list[Variable] = []  # a few entries of a larger array model identify no guess
    if not model.has_arrays or model.layout.size <= _MAX_PARAMETER_COLUMNS:
        variables = select_first_and_last(list(model.layout.entries), _MAX_PARAMETER_COLUMNS)
    costs = [guess.cost for guess in ranked_guesses if math.isfinite(guess.cost)]
    digits = max((compute_distinguishing_digits(*pair) for pair in pairwise(costs)), default=0)
    rows = []
    for guess in ranked_guesses:
        formatter, evaluator = guess.formatter, guess.formatter.evaluator
        rank = 1 + sum(cost < guess.cost for cost in costs) if guess.cost in costs else ""
        values = (
            formatter.format_value(evaluator.build_quantity("parameter", variable.name))
            for variable in variables
        )
        cost = (
            formatter.get_display_value(evaluator.build_quantity("cost"))
            ._replace(min_digits=digits)
            .to_expr(style)
        )
        rows.append(TableRow((guess.label, *values, cost, str(rank)), is_highlighted=rank == 1))
    return TableBlock(
        (("",), *((variable,) for variable in variables), (COST,), ("rank",)), tuple(rows)
    )


def _describe_best_guess(ranked_guesses: list[_EvaluatedGuess]) -> Text:
    best_guess = ranked_guesses[0]
    if not math.isfinite(best_guess.cost):
        return format_text("No guess has a finite cost. Try other values.")
    if len(ranked_guesses) == 1:
        return format_text("Add another --guess to see which of them is better.")
    tied_numbers = [str(guess.number) for guess in ranked_guesses if guess.cost == best_guess.cost]
    if len(tied_numbers) > 1:
        return format_text("Guesses {} tie for the lowest cost.", format_inline_list(tied_numbers))
    return format_text(
        "Guess {} has the lowest cost, so it is the best of these. Gradient descent needs no luck: "
        "the gradient tells it which way is better.",
        str(best_guess.number),
    )
