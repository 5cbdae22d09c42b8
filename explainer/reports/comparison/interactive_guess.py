"""Content of the guess screen: the plot, errors, cost and ranking of the current guess."""

import math
from itertools import pairwise
from typing import NamedTuple

from explainer.document import (
    Block,
    Document,
    EquationLine,
    Equations,
    Heading,
    Inline,
    Paragraph,
    Plot,
    Role,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
)
from explainer.pipeline.guesses import GuessSession
from explainer.printing.inline import format_inline
from explainer.printing.number_format import (
    choose_literal_digits,
    compute_distinguishing_digits,
    format_number,
    make_number,
)
from explainer.quantities.rational_evaluator import build_guess_evaluator
from explainer.reports.comparison.branch_summary import format_parameter_values
from explainer.reports.derivation.model import build_model_blocks, elide_long_sums
from explainer.reports.figures import build_guess_map, choose_default_parameters
from explainer.reports.figures.fit import draw_fit
from explainer.reports.figures.scene import Fit, Scene
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.error_table import build_table
from explainer.reports.step.forward_pass import build_definition_lines
from explainer.symbolic.model.definition import COST


class RankingTables(NamedTuple):
    """The ranking with its parameter columns, and without them for narrow panes."""

    full: TableBlock
    compact: TableBlock


def build_current_guess_plot(session: GuessSession) -> Plot:
    """Return the current guess plotted with fixed axes, against the data or on the cost map."""
    prepared = session.prepared
    if prepared.train is None:
        return build_guess_map(
            session.result,
            [
                session.parameters,
                *(saved_guess.parameters for saved_guess in session.saved_guesses),
            ],
        )
    fits = [Fit(prepared, session.parameters, "your guess")]
    if session.saved_guesses and session.saved_guesses[0] is not session.current_saved_guess:
        fits.append(Fit(prepared, session.saved_guesses[0].parameters, "best kept", is_faint=True))
    return draw_fit(Scene(fits, session.reference_points))


def move_guess_to_point(session: GuessSession, x: float, y: float) -> None:
    """Move the current guess towards the point (`x`, `y`) of its plot."""
    if session.prepared.train is not None:
        session.fit_through_point(x, y)
        return
    parameter_indices = map(
        session.prepared.model.layout.entries.index, choose_default_parameters(session.prepared)
    )
    session.set_pointer_values(dict(zip(parameter_indices, (x, y), strict=False)))


def format_slider_labels(session: GuessSession) -> list[str]:
    """Return a label per parameter, which includes its feature if there are several weights."""
    model = session.prepared.model
    features = model.inputs.values() if model.preset and len(model.inputs) > 1 else ()
    labels = {f"theta{j}": f" {feature.label}" for j, feature in enumerate(features, 1)}
    return [
        format_inline(variable) + labels.get(variable.name, "") for variable in model.layout.entries
    ]


def build_guess_error_blocks(session: GuessSession, style: Style) -> list[Block]:
    """Return the error table of the current guess, and the cost computed from its totals."""
    formatter = EquationFormatter(
        build_guess_evaluator(session.prepared, session.parameters, style)[0], style
    )
    cost_line = formatter.build_line(
        formatter.evaluator.build_quantity("cost"), show_formula=session.prepared.train is None
    )
    if session.prepared.train is None:
        definitions = build_definition_lines(
            formatter, list(session.prepared.model.definitions), None
        )
        return [Equations((*definitions, cost_line))]
    return [build_table(formatter), Equations((cost_line,))]


def build_guess_cost_blocks(session: GuessSession, style: Style) -> list[Block]:
    """Return a paragraph with the current cost and its change since the previous guess."""
    cost, previous_cost = session.cost, session.previous_cost
    if not math.isfinite(cost):
        return [
            Paragraph(
                format_text("Cost {symbol} is {value}", symbol=COST, value=format_number(cost))
            )
        ]
    digits, trend = style.digits, ""
    if previous_cost is not None and math.isfinite(previous_cost):
        digits = compute_distinguishing_digits(cost, previous_cost, digits)
        trend = (
            "the same"
            if cost == previous_cost
            else "↓ better"
            if cost < previous_cost
            else "↑ worse"
        )
    cost_literal = make_number(cost, digits, Role.COST)
    return [
        Paragraph(
            format_text(
                "Cost {symbol} = {value} {trend}",
                symbol=COST,
                value=cost_literal,
                trend=Span(trend, "strong"),
            )
        )
    ]


def build_guess_ranking(session: GuessSession, style: Style) -> RankingTables:
    """Return the tables of the saved guesses, ranked by cost."""
    costs = [
        saved_guess.cost for saved_guess in session.saved_guesses if math.isfinite(saved_guess.cost)
    ]
    digits = max(
        (compute_distinguishing_digits(*pair, style.digits) for pair in pairwise(costs)),
        default=style.digits,
    )
    variables = session.prepared.model.layout.entries[:6]

    def build_ranking_table(parameter_count: int) -> TableBlock:
        rows = []
        for saved_guess in session.saved_guesses:
            is_finite = math.isfinite(saved_guess.cost)
            rank = str(1 + sum(cost < saved_guess.cost for cost in costs)) if is_finite else ""
            values = [
                make_number(x, choose_literal_digits(x), Role.PARAMETER)
                for x in saved_guess.parameters[:parameter_count]
            ]
            cost: Inline = make_number(saved_guess.cost, digits, Role.COST) if is_finite else "none"
            guess_cells: list[Inline] = [*values] or [f"guess {saved_guess.number}"]
            rows.append(TableRow((rank, *guess_cells, cost), saved_guess.number))
        headers: list[Text] = [(variable,) for variable in variables[:parameter_count]]
        return TableBlock((("#",), *(headers or [("",)]), (COST,)), tuple(rows))

    return RankingTables(build_ranking_table(len(variables)), build_ranking_table(0))


def build_guess_model_blocks(session: GuessSession) -> list[Block]:
    """Return the model and cost formulas, with a note on units if the run scales its inputs."""
    model = session.prepared.model
    blocks = build_model_blocks(model)
    if model.targets:
        explanation = format_text("Lower is better.")
        cost_line = EquationLine(COST, (elide_long_sums(model.cost),), explanation)
        blocks.append(Equations((cost_line,)))
    if session.run_prepared.scaling.scalers:
        note = "You guess in the file's own units. Descent converts the guess to scaled ones."
        if session.prepared is session.run_prepared:
            note = "The parameters are for the scaled inputs (′), as in the run."
        blocks.insert(0, Paragraph((note,), "note"))
    return blocks


def build_guess_document(session: GuessSession, style: Style) -> Document:
    """Return the content of the guess screen as an exportable Document."""
    blocks = [
        *build_guess_model_blocks(session),
        Heading(
            format_text(
                "The guess {}", format_parameter_values(session.prepared, session.parameters)
            )
        ),
    ]
    blocks += [*build_guess_error_blocks(session, style), build_current_guess_plot(session)]
    if session.saved_guesses:
        blocks += [Heading(format_text("The ranking")), build_guess_ranking(session, style).full]
    return Document(session.run_prepared.problem.title or "Guesses", tuple(blocks))
