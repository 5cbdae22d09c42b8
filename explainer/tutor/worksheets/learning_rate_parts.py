"""The parts of kind `rate`: the effect of the learning rate on a quadratic cost."""

from collections.abc import Iterator
from random import Random

from sympy import Expr

from explainer.diagnostics.stopping import round_down
from explainer.document import (
    AnswerSpace,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    Style,
    TableBlock,
    TableRow,
    Text,
    format_text,
    join_texts,
)
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.arithmetic import DisplayValue, substitute_values
from explainer.quantities.registry import QuantityId
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Blank,
    Diff,
    Frac,
    SymbolStyle,
    Variable,
    mul,
    subtract,
)
from explainer.symbolic.model.definition import COST
from explainer.text_format import format_count
from explainer.training.optimizers import RATE
from explainer.tutor.exercises.exercise import AnswerField
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.answer_fields import make_choice_field, make_number_field
from explainer.tutor.worksheets.variant import Part, QuizContent, UnsuitableVariantError

_CURVATURE = Variable("curvature", style=SymbolStyle("c"))
_OFFSET = Variable("offset", style=SymbolStyle("d"))
_CONTRACTION_FACTOR = subtract(ONE, mul(RATE, _CURVATURE))
_OUTCOMES = ("approaches", "overshoots", "bounces", "diverges")
_OUTCOME_INSTRUCTION = (
    "Say whether descent approaches the minimum from one side, overshoots it but settles, "
    "bounces for ever, or diverges."
)


def build_rate_parts(result: TrainingResult, style: Style, rng: Random) -> list[Part]:
    """Return the parts that ask for updates, the outcomes of three rates and the stable rate."""
    if not result.stable_rate:
        raise UnsuitableVariantError("the cost has no curvature")
    curvature = float(f"{2 / result.stable_rate:.10g}")
    formatter = step_parts.make_step_formatter(result, 0, style)
    if len(parameters := result.prepared.model.parameters) == 1:
        parts = list(_iter_single_parameter_parts(result, formatter, curvature))
        template = (
            "Each update multiplies the distance from {parameter} to its best value by {factor}."
        )
        explanation = format_text(template, parameter=parameters[0], factor=_CONTRACTION_FACTOR)
    else:
        curvature, last_step = float(f"{curvature:.3g}"), result.run.last_step
        before, after = (
            step_parts.make_step_formatter(result, step, style)
            for step in (last_step - 1, last_step)
        )
        parts = [
            *step_parts.build_step_parts(result, style),
            step_parts.build_outcome_part(before, after),
        ]
        explanation = format_text(
            "In its steepest direction this cost has curvature {symbol} = {curvature}. There, each "
            "update multiplies the distance to the minimum by {factor}.",
            symbol=_CURVATURE,
            curvature=DisplayValue(curvature).to_expr(style),
            factor=_CONTRACTION_FACTOR,
        )
    return [
        *parts,
        _build_outcomes_part(result, curvature, explanation, style, rng),
        _build_stable_rate_part(curvature, style),
    ]


def _iter_single_parameter_parts(
    result: TrainingResult, formatter: EquationFormatter, curvature: float
) -> Iterator[Part]:
    """Yield parts that use the derivative's linear form, which needs no table for each step."""
    evaluator, style = formatter.evaluator, formatter.style
    (parameter,) = evaluator.model.parameters
    (derivative,) = step_parts.list_gradient_quantities(formatter)
    initial_value = float(
        evaluator.get_value(evaluator.build_quantity("parameter", parameter.name))
    )
    offset = float(f"{curvature * initial_value - float(evaluator.get_value(derivative)):.10g}")
    linear_form = subtract(mul(_CURVATURE, parameter), _OFFSET)
    coefficients = {_CURVATURE: curvature, _OFFSET: offset}
    literals = {
        variable: DisplayValue(value).to_expr(style) for variable, value in coefficients.items()
    }
    optimum = substitute_values(Frac(_OFFSET, _CURVATURE), coefficients, style)
    collected_line = EquationLine(
        Diff(COST, parameter),
        (
            evaluator.registry.formulas[parameter],
            subtract(mul(literals[_CURVATURE], parameter), literals[_OFFSET]),
        ),
        format_text("Write out the model, and gather the terms in {}.", parameter),
    )
    template = "Write the derivative {derivative} in the form {form}. Which {parameter} is best?"
    yield Part(
        format_text(
            template, derivative=Diff(COST, parameter), form=linear_form, parameter=parameter
        ),
        (
            AnswerSpace(3),
            step_parts.build_answer_boxes([_CURVATURE, _OFFSET, format_text("best {}", parameter)]),
        ),
        (
            Equations(
                (
                    collected_line,
                    optimum.to_line(
                        parameter, Frac(_OFFSET, _CURVATURE), ("Here the derivative is 0.",)
                    ),
                )
            ),
        ),
        answers=(
            *(((variable,), literal) for variable, literal in literals.items()),
            (format_text("best {}", parameter), optimum.result),
        ),
        instructions=step_parts.format_gradient_formulas(formatter),
        json_fields={"curvature": curvature, "best": optimum.value},
        quiz=QuizContent(
            lambda: [
                *(make_number_field(*pair) for pair in coefficients.items()),
                make_number_field(format_text("best {}", parameter), offset / curvature),
            ]
        ),
    )
    yield _build_updates_part(result, style, linear_form, coefficients)


def _build_updates_part(
    result: TrainingResult, style: Style, linear_form: Expr, coefficients: dict[Variable, float]
) -> Part:
    lines: list[EquationLine] = []
    quantities: list[QuantityId] = []
    answers: list[tuple[Text, Expr]] = []
    for step in range(result.run.last_step):
        formatter = step_parts.make_step_formatter(result, step, style)
        evaluator = formatter.evaluator
        (parameter,) = evaluator.model.parameters
        (derivative,) = step_parts.list_gradient_quantities(formatter)
        (updated_parameter,) = step_parts.list_updated_parameters(formatter)
        values: dict[Expr, float | DisplayValue] = {
            **coefficients,
            parameter: formatter.get_display_value(
                evaluator.build_quantity("parameter", parameter.name)
            ),
        }
        equation = substitute_values(
            linear_form, values, style, formatter.get_display_value(derivative)
        )
        lines += [
            equation.to_line(Diff(COST, parameter), explanation=(f"At step {step}.",)),
            formatter.build_line(updated_parameter, show_formula=False),
        ]
        quantities += [derivative, updated_parameter]
        answers += step_parts.build_labelled_answers(formatter, [updated_parameter])
    return Part(
        format_text("Use it to take {}.", format_count(result.run.last_step, "update")),
        (
            AnswerSpace(1 + result.run.last_step),
            step_parts.build_answer_boxes(label for label, _ in answers),
        ),
        (Equations(tuple(lines)),),
        tuple(quantities),
        tuple(answers),
    )


def _classify_outcome(factor: float) -> str:
    factor = round(factor, 9)
    return _OUTCOMES[(factor < 0) + (factor <= -1) + (factor < -1)]


def _build_outcomes_part(
    result: TrainingResult, curvature: float, explanation: Text, style: Style, rng: Random
) -> Part:
    """Return the part that classifies the sheet's rate and up to two with other outcomes."""
    sheet_rate = result.run.config.rate
    candidate_rates = {
        round_down(multiple / curvature, tuple(range(1, 10)))
        for multiple in (0.3, 0.7, 1.3, 1.9, 2, 3, 4)
    }
    rate_by_outcome = {_classify_outcome(1 - sheet_rate * curvature): sheet_rate}
    for learning_rate in rng.sample(sorted(candidate_rates), len(candidate_rates)):
        if abs(1 - learning_rate * curvature) > 0.05:
            rate_by_outcome.setdefault(
                _classify_outcome(1 - learning_rate * curvature), learning_rate
            )
    selected = list(rate_by_outcome.items())[:3]
    rows = [
        (
            DisplayValue(learning_rate, Role.RATE).to_expr(style),
            substitute_values(
                _CONTRACTION_FACTOR, {RATE: learning_rate, _CURVATURE: curvature}, style
            ),
            outcome,
        )
        for outcome, learning_rate in selected
    ]
    header = ((RATE,), (_CONTRACTION_FACTOR,), ("what descent does",))
    blank_table = TableBlock(
        header, tuple(TableRow((learning_rate, Blank(), Blank())) for learning_rate, _, _ in rows)
    )
    solution_table = TableBlock(
        header,
        tuple(
            TableRow((learning_rate, factor.result, outcome))
            for learning_rate, factor, outcome in rows
        ),
    )

    def iter_fields() -> Iterator[AnswerField]:
        for (rate_literal, _, outcome), (_, rate) in zip(rows, selected, strict=True):
            condition = format_text("For {} = {}", RATE, rate_literal)
            label = format_text("{}, {}", condition, _CONTRACTION_FACTOR)
            yield make_number_field(label, 1 - rate * curvature)
            yield make_choice_field(format_text("{}, descent", condition), outcome, _OUTCOMES)

    return Part(
        join_texts([explanation, format_text("Find this factor for each rate.")]),
        (blank_table,),
        (solution_table,),
        answers=((("the three rates",), ", ".join(outcome for outcome, _ in selected)),),
        instructions=(_OUTCOME_INSTRUCTION,),
        json_fields={
            "rates": [
                {"rate": learning_rate, "outcome": outcome} for outcome, learning_rate in selected
            ]
        },
        quiz=QuizContent(iter_fields, replaces_table=True),
    )


def _build_stable_rate_part(curvature: float, style: Style) -> Part:
    limit = substitute_values(Frac(TWO, _CURVATURE), {_CURVATURE: curvature}, style)
    explanation = format_text(
        "The distance shrinks only while {} lies between −1 and 1.", _CONTRACTION_FACTOR
    )
    return Part(
        format_text("Below which rate does descent settle, and why?"),
        (AnswerSpace(1), Paragraph(format_text("{rate} < {limit}", rate=RATE, limit=Blank()))),
        (
            Equations(
                (EquationLine(RATE, (Frac(TWO, _CURVATURE), *limit.sides), explanation, "<"),)
            ),
        ),
        answers=((format_text("{} below", RATE), limit.result),),
        json_fields={"stable_rate": limit.value},
        quiz=QuizContent(
            lambda: [make_number_field(format_text("The limit on {}", RATE), 2 / curvature)],
            prompt=format_text("Below which learning rate does descent settle?"),
        ),
    )
