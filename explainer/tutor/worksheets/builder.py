"""Assembly of a worksheet variant from a training result, for each worksheet kind."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from random import Random

from explainer.document import (
    AnswerSpace,
    Block,
    Heading,
    Paragraph,
    Role,
    Style,
    Text,
    format_inline_list,
    format_text,
)
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.derivation.partial_derivatives import build_derivation_blocks
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.symbolic.str_printer import to_source
from explainer.tutor.exercises.exercise import ChoiceField
from explainer.tutor.exercises.quantity import FormulaExercise, NumberExercise
from explainer.tutor.worksheets import array_parts, graph_parts, problem_statement, step_parts
from explainer.tutor.worksheets.error_table_parts import build_guess_parts
from explainer.tutor.worksheets.expected_mistakes import ExpectedMistakes, index_by_mistake
from explainer.tutor.worksheets.find_mistake_parts import build_find_mistake_parts
from explainer.tutor.worksheets.hessian_parts import MAX_HESSIAN_SIZE, iter_hessian_parts
from explainer.tutor.worksheets.kinds import ARRAY_KINDS
from explainer.tutor.worksheets.learning_rate_parts import build_rate_parts
from explainer.tutor.worksheets.likelihood_parts import (
    iter_assumption_blocks,
    iter_likelihood_parts,
)
from explainer.tutor.worksheets.newton_parts import MAX_NEWTON_PARAMETERS, iter_newton_parts
from explainer.tutor.worksheets.scaling_parts import build_statistics_part, iter_scaling_parts
from explainer.tutor.worksheets.shape_parts import format_given_shapes, iter_shape_parts
from explainer.tutor.worksheets.variant import Part, QuizContent, Variant

_DERIVATION_LINE_COUNT = 12  # height of the answer space
_SCALAR_KINDS = ("hessian", "newton", "errors", "rate", "scaling", "find-the-mistake")


def _iter_derivation_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    prepared, formatter = result.prepared, step_parts.make_step_formatter(result, 0, style)
    derivatives = [
        formatter.evaluator.get_symbol(quantity)
        for quantity in step_parts.list_gradient_quantities(formatter)
    ]

    def iter_formula_fields() -> Iterator[ChoiceField]:
        for parameter, symbol in zip(prepared.model.parameters, derivatives, strict=True):
            exercise = FormulaExercise(result, QuantityId("gradient", parameter.name), style)
            yield from (replace(field, label=(symbol,)) for field in exercise.build_answer_fields())

    is_array_objective = prepared.model.has_arrays and prepared.train is None
    _introduction, *blocks = build_derivation_blocks(prepared.model, prepared.derivation, style)
    yield Part(
        format_text(
            "Derive {} in matrix form. Write the shape beside each line."
            if prepared.model.has_arrays
            else "Derive {}. Take one rule at a time, and name it.",
            format_inline_list(derivatives),
        ),
        (AnswerSpace(_DERIVATION_LINE_COUNT // (3 if is_array_objective else 1)),),
        tuple(replace(block, level=3) if isinstance(block, Heading) else block for block in blocks),
        json_fields={
            "formulas": {
                f"gradient.{parameter.name}": to_source(formula)
                for parameter, formula in prepared.derivation.gradient.items()
            }
        },
        quiz=QuizContent(
            iter_formula_fields, prompt=format_text("Derive {}.", format_inline_list(derivatives))
        ),
    )
    if prepared.model.has_arrays:
        yield from array_parts.iter_step_parts(formatter, shows_formulas=False)
        if result.run.last_step:
            yield array_parts.build_update_part(formatter)
        return
    prompt = format_text(
        "Use your formulas to find the gradient at {}.",
        problem_statement.format_parameters(formatter),
    )
    quantities = step_parts.list_gradient_quantities(formatter)
    table = (step_parts.build_full_table(formatter),) if prepared.train else ()
    yield Part(
        prompt,
        (
            *((problem_statement.build_data_table(formatter),) if table else ()),
            AnswerSpace(5),
            step_parts.build_answer_boxes(derivatives),
        ),
        (*table, *step_parts.build_gradient_solution(formatter)),
        quantities,
        step_parts.build_labelled_answers(formatter, quantities),
    )


def _iter_update_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    if result.prepared.model.has_arrays:
        for step in range(result.run.last_step):
            formatter = step_parts.make_step_formatter(result, step, style)
            yield from array_parts.iter_step_parts(formatter, shows_formulas=not step)
            yield array_parts.build_update_part(formatter)
        return
    yield from step_parts.build_step_parts(result, style)
    if result.run.last_step == 1 and len(result.prepared.model.definitions) <= 1:
        yield step_parts.build_outcome_part(
            *(step_parts.make_step_formatter(result, step, style) for step in (0, 1))
        )


def _build_parts(
    kind: str,
    result: TrainingResult,
    style: Style,
    rng: Random,
    expected_mistakes: ExpectedMistakes,
) -> Iterable[Part]:
    match kind:
        case "errors":
            return build_guess_parts(result, style, rng)
        case "shapes":
            return iter_shape_parts(result.prepared, rng)
        case "derive" | "matrix-gradient":
            return _iter_derivation_parts(result, style)
        case "likelihood":
            return iter_likelihood_parts(result, style)
        case "graph":
            return graph_parts.iter_graph_parts(result, style)
        case "hessian":
            return iter_hessian_parts(result, style)
        case "newton":
            return iter_newton_parts(result, style)
        case "rate":
            return build_rate_parts(result, style, rng)
        case "scaling":
            return iter_scaling_parts(result, style)
        case "find-the-mistake":
            return build_find_mistake_parts(result, style, rng, expected_mistakes)
    return _iter_update_parts(result, style)


def find_unmet_requirement(kind: str, result: TrainingResult) -> str:
    """Return the requirement of `kind` that `result` does not meet, or "" if it meets all."""
    prepared, config = result.prepared, result.run.config
    if kind in (_SCALAR_KINDS if prepared.model.has_arrays else ARRAY_KINDS):
        return f"a model {'without' if prepared.model.has_arrays else 'with'} vectors or matrices"
    has_hidden_layer = (
        any(variable.role is Role.GRADIENT for variable in prepared.derivation.definitions)
        if prepared.model.has_arrays
        else prepared.derivation.backward_partials
    )
    is_plain_descent = (
        config.algorithm.traits.is_plain_descent and not config.decay and not config.batch
    )
    requirements = {
        "errors": (prepared.train, "a table of data"),
        "scaling": (prepared.scaling.scalers, "an input to scale"),
        "rate": (
            is_plain_descent and kind == "rate" and result.is_quadratic and result.stable_rate,
            "plain gradient descent on a quadratic cost, such as the squared error of a line",
        ),
        "logistic": (prepared.model.cost_preset == "log-loss", "the cost log-loss"),
        "likelihood": (prepared.model.likelihood, "a distribution, such as --likelihood normal"),
        "hessian": (
            len(prepared.model.parameters) <= MAX_HESSIAN_SIZE and not prepared.model.is_nonsmooth,
            f"a cost with no kink and at most {MAX_HESSIAN_SIZE} parameters",
        ),
        "newton": (
            config.algorithm.traits.uses_hessian
            and prepared.model.layout.size <= MAX_NEWTON_PARAMETERS,
            f"Newton's method, on at most {MAX_NEWTON_PARAMETERS} parameters",
        ),
        "graph": (
            kind != "graph" or graph_parts.has_sheet_graph(result),
            f"one loss for each row, and a graph of at most {graph_parts.MAX_SHEET_NODES} nodes",
        ),
        "softmax": (prepared.model.classes, "a softmax over classes"),
        "backprop": (has_hidden_layer, "a model with a hidden layer"),
        "matrix-backprop": (has_hidden_layer, "a model with a hidden layer"),
        "find-the-mistake": (is_plain_descent, "plain gradient descent"),
    }
    is_met, requirement = requirements.get(kind, (True, ""))
    return "" if is_met else requirement


def build_variant(
    kind: str,
    result: TrainingResult,
    style: Style,
    rng: Random,
    expected_mistakes: ExpectedMistakes,
    unit_note: Text,
) -> Variant:
    """Return the variant of `kind` for `result`. Raise UnsuitableVariantError if there is none."""
    formatter = step_parts.make_step_formatter(result, 0, style)
    parts = (
        [build_statistics_part(formatter)]
        if result.prepared.scaling.scalers and kind not in ("shapes", "graph")
        else []
    )
    parts += _build_parts(kind, result, style, rng, expected_mistakes)
    notes = [Paragraph(unit_note)] if unit_note else []
    statement = (*_iter_statement_blocks(kind, result, formatter), *notes)
    quantities = tuple(dict.fromkeys(*part.quantities for part in parts))
    find_wrong_values = (
        graph_parts.iter_wrong_node_values
        if kind == "graph"
        else expected_mistakes.compute_wrong_values
    )
    wrong_values = tuple(find_wrong_values(result, quantities))
    exercises = tuple(
        NumberExercise(result, quantity, style, index_by_mistake(wrong_values, quantity))
        for quantity in quantities
    )
    return Variant(
        kind,
        result,
        statement,
        problem_statement.format_problem_summary(result, formatter),
        tuple(parts),
        exercises,
        wrong_values,
        expected_mistakes.mistake_rules,
    )


def _iter_statement_blocks(
    kind: str, result: TrainingResult, formatter: EquationFormatter
) -> Iterator[Block]:
    prepared = result.prepared
    yield from problem_statement.iter_model_blocks(formatter, hides_shapes=kind == "shapes")
    if kind == "shapes":
        yield Paragraph(format_given_shapes(prepared))
    elif kind == "derive" and prepared.model.has_arrays:
        yield Paragraph(format_text("Step 0 has these parameters."))
        yield array_parts.build_parameter_list(formatter)
    elif kind == "graph":
        yield from graph_parts.iter_blank_graph_blocks(result, formatter.style)
    elif kind == "likelihood":
        yield from iter_assumption_blocks(formatter)
    elif kind == "scaling":
        yield Paragraph(
            format_text(
                "After scaling, the model has {}.", problem_statement.format_parameters(formatter)
            )
        )
    elif result.run.last_step:
        yield from problem_statement.iter_update_rule_blocks(result, formatter)
    if kind == "rate" and prepared.train and len(prepared.model.parameters) == 1:
        yield problem_statement.build_data_table(formatter)
