"""The problem statement that precedes the questions of a sheet."""

from collections.abc import Iterator
from dataclasses import replace

from explainer.document import (
    Block,
    EquationLine,
    Equations,
    Paragraph,
    TableBlock,
    TableRow,
    Text,
    format_inline_list,
    format_text,
    join_texts,
)
from explainer.pipeline.solve import TrainingResult
from explainer.printing.inline import format_equation
from explainer.quantities.step_symbols import DECAY, INITIAL_RATE
from explainer.reports.derivation.model import build_model_blocks
from explainer.reports.formatting import format_cell
from explainer.reports.step.equation_formatter import EquationFormatter, strip_row_index
from explainer.symbolic.arrays import DesignMatrix, FeatureVector
from explainer.symbolic.expressions import Diff, find_variables, remove_prime, substitute_nodes
from explainer.symbolic.model.definition import COST
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.optimizers import DIRECTION, RATE, SHRINKAGE, THETA, G, T
from explainer.tutor.worksheets.array_parts import build_parameter_list

_LOGARITHMIC_COSTS = ("log-loss", "cross-entropy", "poisson")
# By whether there are several parameters, and whether the rule is a single assignment.
_UPDATE_TEMPLATES = {
    (True, True): "Step 0 is the start: {parameters}. Each parameter is updated by "
    "{target}\xa0←\xa0{formula}, with {constants}.",
    (True, False): "Step 0 is the start: {parameters}. Each parameter is updated by the lines "
    "below, with {constants}.",
    (False, True): "Step 0 is the start: {parameters}. The update is {target}\xa0←\xa0{formula}, "
    "with {constants}.",
    (False, False): "Step 0 is the start: {parameters}. The update is the lines below, "
    "with {constants}.",
}


def iter_model_blocks(formatter: EquationFormatter, hides_shapes: bool = False) -> Iterator[Block]:
    """Yield the model and cost equations, then their glossary unless `hides_shapes`."""
    model = formatter.evaluator.model
    equations, *glossary = build_model_blocks(model)
    assert isinstance(equations, Equations)
    if hides_shapes:
        equations = Equations(tuple(replace(line, shape="") for line in equations.lines))
        glossary = []
    cost_lines = (
        [EquationLine(COST, (model.cost,), _describe_cost(formatter))] if model.targets else []
    )
    yield Equations((*equations.lines, *cost_lines))
    yield from glossary


def _describe_cost(formatter: EquationFormatter) -> Text:
    evaluator, model = formatter.evaluator, formatter.evaluator.model
    error = strip_row_index(next(iter(evaluator.registry.errors.values())))
    penalty_variables = find_variables(model.penalty) if model.penalty else []
    constant_notes = [
        format_text("{name} = {value}.", name=variable, value=format_cell(value, formatter.style))
        for variable, value in model.fixed.items()
        if variable in penalty_variables or variable in model.means
    ]
    if (
        model.total_count_symbol in penalty_variables
        and model.total_count_symbol != model.row_count_symbol
    ):
        constant_notes.append(format_text("{} counts all the rows.", model.total_count_symbol))
    logarithm_note = (
        format_text("Logarithms are natural.") if model.cost_preset in _LOGARITHMIC_COSTS else ()
    )
    return join_texts(
        [format_text("The cost. An error is {}.", error), logarithm_note, *constant_notes]
    )


def format_parameters(formatter: EquationFormatter) -> Text:
    """Return the parameter values at the step of `formatter`, as an inline list.

    Arrays do not fit in a line, so the caller prints them after this text.
    """
    evaluator = formatter.evaluator
    if evaluator.model.has_arrays:
        return format_text("the values below")
    return format_inline_list(
        [
            format_equation(
                variable,
                formatter.format_value(evaluator.build_quantity("parameter", variable.name)),
            )
            for variable in evaluator.model.parameters
        ]
    )


def iter_update_rule_blocks(
    result: TrainingResult, formatter: EquationFormatter
) -> Iterator[Block]:
    """Yield the initial parameters and the update rule, inline if it is a single assignment."""
    config, style = result.run.config, formatter.style
    parameters = formatter.evaluator.model.parameters
    optimizer = config.optimizer
    theta = parameters[0] if len(parameters) == 1 else THETA
    is_single_assignment = len(optimizer.assignments) == 1
    substitutions = {THETA: theta} | ({G: Diff(COST, theta)} if is_single_assignment else {})
    rules = [
        (substitute_nodes(variable, substitutions), substitute_nodes(formula, substitutions))
        for variable, formula in optimizer.assignments
    ]
    values = (
        {INITIAL_RATE: config.rate, DECAY: config.decay} if config.decay else {RATE: config.rate}
    )
    values |= optimizer.constants
    constants = format_inline_list(
        [format_equation(variable, format_cell(value, style)) for variable, value in values.items()]
    )
    opening = format_text(
        _UPDATE_TEMPLATES[len(parameters) > 1, is_single_assignment],
        parameters=format_parameters(formatter),
        target=rules[0][0],
        formula=rules[0][1],
        constants=constants,
    )
    yield Paragraph(
        join_texts(
            [
                opening,
                *_iter_rule_notes(
                    result, formatter, is_single_assignment, T in optimizer.used_variables
                ),
            ]
        )
    )
    if formatter.evaluator.model.has_arrays:
        yield build_parameter_list(formatter)
    if not is_single_assignment:
        yield Equations(
            tuple(EquationLine(variable, (formula,), relation="←") for variable, formula in rules)
        )


def _iter_rule_notes(
    result: TrainingResult,
    formatter: EquationFormatter,
    is_single_assignment: bool,
    uses_step_counter: bool,
) -> Iterator[Text]:
    config, evaluator = result.run.config, formatter.evaluator
    if not is_single_assignment:
        yield format_text("{} is the parameter's partial derivative.", G)
    if config.optimizer.uses_hessian:
        template = "{d} solves {hessian}{d} = {g}, for the Hessian {hessian} and the gradient {g}."
        yield format_text(template, d=DIRECTION, hessian=HESSIAN, g=G)
    if config.optimizer.is_proximal and (penalty := evaluator.model.l1_penalty):
        template = "{k} is {factor} for a weight, and 0 for a bias."
        yield format_text(template, k=SHRINKAGE, factor=penalty.formula.args[0])
    if config.optimizer.state:
        yield format_text(
            "At the start, {}.",
            format_inline_list(
                [format_text("{} = 0", variable) for variable in config.optimizer.state]
            ),
        )
    if decay_definition := evaluator.get_definition(evaluator.build_quantity("learning-rate")):
        yield format_text(
            "The rate is {rate} = {formula}.", rate=RATE, formula=decay_definition.display_formula
        )
    if uses_step_counter or decay_definition:
        yield format_text("{} counts the updates from 1.", T)


def format_problem_summary(result: TrainingResult, formatter: EquationFormatter) -> Text:
    """Return the model, the initial parameters and the learning rate in one line, for the key."""
    model, config = result.prepared.model, result.run.config
    formulas = model.definitions if model.targets else {**model.definitions, COST: model.cost}
    equations = [
        format_equation(strip_row_index(variable), strip_row_index(formula))
        for variable, formula in formulas.items()
        if not isinstance(formula, FeatureVector | DesignMatrix)
    ]
    if model.has_arrays:
        return format_text("{}.", format_inline_list(equations))
    return format_text(
        "{model}. At the start, {parameters}, with {rate}."
        if result.run.last_step
        else "{model}. At the start, {parameters}.",
        model=format_inline_list(equations),
        parameters=format_parameters(formatter),
        rate=format_equation(RATE, format_cell(config.rate, formatter.style)),
    )


def build_data_table(formatter: EquationFormatter) -> TableBlock:
    """Return the unscaled training data as a transposed table, with one column per data row."""
    prepared = formatter.evaluator.prepared
    assert prepared.train is not None
    row_numbers = prepared.train.row_numbers.tolist()
    rows = [
        TableRow(
            (
                remove_prime(variable),
                *(format_cell(value, formatter.style, variable.role) for value in values),
            )
        )
        for variable in (*prepared.model.inputs, *prepared.model.targets)
        for values in [prepared.train.raw_values[variable]]
    ]
    return TableBlock((("row",), *((str(number),) for number in row_numbers)), tuple(rows))
