"""Generation of standalone NumPy scripts for runs, derivations, guesses and tables."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.data.table import Table
from explainer.dataset.prediction_inputs import parse_prediction_inputs
from explainer.rendering.python_array_functions import ArrayCodeGenerator, NamedArrayCodeGenerator
from explainer.rendering.python_functions import (
    IdentifierAllocator,
    ModelCodeGenerator,
    format_array,
    format_comment,
    format_float,
    format_function,
    format_statement,
    indent_lines,
)
from explainer.rendering.python_updates import (
    LINE_SEARCH_NAMES,
    add_algorithm_functions,
    generate_direction,
    generate_line_search,
)
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.symbolic.numpy_printer import to_numpy_source
from explainer.training.batches import count_epochs_per_shuffle
from explainer.training.optimizers import MULTIPLIER, RATE, THETA, G, T
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.symbolic.differentiation.derivation import Derivation
lazy from explainer.training.config import TrainingConfig

_READ_ROWS = 'rows = np.loadtxt(DATA.split(), delimiter=",", ndmin=2)'
_MAIN_GUARD = 'if __name__ == "__main__":\n    main()'


def generate_run_script(result: TrainingResult) -> str:
    """Return a script that reproduces `result`, printing its reported steps and predictions."""
    sections = [*_generate_run_sections(result), _MAIN_GUARD]
    traits = result.run.config.algorithm.traits
    subject = traits.title if traits.uses_hessian else "Gradient descent"
    return _assemble_script(subject, result.prepared.problem.title, sections)


def generate_variants_script(results: Sequence[TrainingResult]) -> str:
    """Return a script that reproduces each of `results` in a separate function."""
    function_names = [f"variant_{number}" for number in range(1, len(results) + 1)]
    functions = [
        format_function(
            f"{variable}()",
            [*"\n\n".join(_generate_run_sections(result)).split("\n"), "return main()"],
        )
        for variable, result in zip(function_names, results, strict=True)
    ]
    main_lines = [
        line for variable in function_names for line in (f'print("{variable}")', f"{variable}()")
    ]
    return _assemble_script(
        "The variants of a worksheet",
        None,
        [*functions, format_function("main()", main_lines), _MAIN_GUARD],
    )


def _create_generator(
    model: Model, backward_definitions: Mapping[Variable, Expr]
) -> ModelCodeGenerator:
    generator_type = ArrayCodeGenerator if model.has_arrays else ModelCodeGenerator
    return generator_type(model, backward_definitions)


def _generate_run_sections(result: TrainingResult) -> list[str]:
    prepared, config = result.prepared, result.run.config
    generator = _create_generator(prepared.model, prepared.derivation.definitions)
    functions = [
        generator.generate_cost(),
        generator.generate_gradient(prepared.derivation.gradient),
    ]
    if prepared.problem.predict:
        functions.append(generator.generate_predict())
    is_batched = prepared.train is not None and (config.batch or len(prepared.train)) < len(
        prepared.train
    )
    if is_batched:
        functions.append(_generate_batch_iterator(config, len(prepared.train or ())))
    main_lines = [
        *_generate_row_loading(prepared),
        f"theta = descend({'rows' if prepared.train else ''})",
    ]
    main_lines += _generate_predictions(prepared)
    main_lines.append("return theta")
    helpers = generator.generate_helpers(formula for _, formula in config.optimizer.assignments)
    return [
        *add_algorithm_functions([*helpers, *functions], config, generator.arguments),
        _generate_training_loop(result, generator, is_batched),
        format_function("main()", main_lines),
        *_generate_training_data(prepared),
    ]


def generate_derivation_script(title: str | None, model: Model, derivation: Derivation) -> str:
    """Return a script with the cost and gradient functions, and no training loop."""
    generator: ModelCodeGenerator
    if model.has_arrays:
        generator = NamedArrayCodeGenerator(model, derivation)
        header_lines = format_comment(_describe_array_arguments(model))
    else:
        generator = ModelCodeGenerator(model, derivation.definitions)
        header_lines = format_comment(
            f"theta holds {', '.join(variable.name for variable in model.parameters)}."
        )
        if model.targets:
            header_lines += format_comment(
                f"rows is a 2-D array with the columns {', '.join(_get_column_labels(model))}."
            )
    functions = [generator.generate_cost(), generator.generate_gradient(derivation.gradient)]
    if model.penalty is not None:
        header_lines.append("ALL_ROWS = 1  # set this to the number of training rows")
    sections = ["\n".join(header_lines), *generator.generate_helpers(), *functions]
    return _assemble_script("A cost and its gradient", title, sections)


def _describe_array_arguments(model: Model) -> str:
    text = "Each vector is a 1-D array."
    if model.targets:
        text += " The inputs and the target have one row for each example."
    if any(target.row_shape for target in model.targets):
        text += " The target is one-hot."
    return text


def generate_comparison_script(prepared: PreparedProblem, guesses: Iterable[FloatArray]) -> str:
    """Return a script that prints the cost of each of `guesses`."""
    generator = _create_generator(prepared.model, {})
    cost_function = generator.generate_cost()
    main_lines = _generate_row_loading(prepared)
    for parameters in guesses:
        main_lines += [
            *format_array("theta", parameters),
            f'print(theta, "cost", cost({generator.arguments}))',
        ]
    sections = [
        *generator.generate_helpers(),
        cost_function,
        format_function("main()", main_lines),
        *_generate_training_data(prepared),
        _MAIN_GUARD,
    ]
    return _assemble_script("The cost of each guess", prepared.problem.title, sections)


def generate_table_script(table: Table) -> str:
    """Return a script that loads and summarizes the numeric columns; missing values are NaN."""
    columns = [column for column in table.columns if column.kind in ("number", "yes-no")]
    main_lines = [
        _READ_ROWS if columns else "rows = np.empty((0, 0))",
        *format_statement(
            "names = [", ", ".join(ascii(column.name) for column in columns), "]", ""
        ),
        "for name, column in zip(names, rows.T):",
        '    print(name, "from", np.nanmin(column), "to", np.nanmax(column), end=", ")',
        '    print("mean", np.nanmean(column))',
    ]
    data = _generate_data_literal(
        [column.name for column in columns], [column.values for column in columns]
    )
    return _assemble_script(
        "A table", table.source, [format_function("main()", main_lines), data, _MAIN_GUARD]
    )


def _assemble_script(subject: str, title: str | None, sections: Iterable[str]) -> str:
    # A comment on line 1 or 2 can declare an encoding, so the title goes below them.
    head = [f'"""{subject} in NumPy, written by explainer."""', "", *format_comment(title or "")]
    return "\n\n\n".join(["\n".join([*head, "import numpy as np"]), *sections]) + "\n"


def _get_column_labels(model: Model) -> list[str]:
    inputs = [feature.label or variable.name for variable, feature in model.inputs.items()]
    return [*inputs, *model.targets.values()]


def _generate_data_literal(labels: Sequence[str], columns: Sequence[FloatArray]) -> str:
    texts = [map(format_float, column.tolist()) for column in columns]
    rows = map(",".join, zip(*texts, strict=True))
    return "\n".join([*format_comment(", ".join(labels)), 'DATA = """', *rows, '"""'])


def _generate_training_data(prepared: PreparedProblem) -> list[str]:
    if (train := prepared.train) is None:
        return []
    model = prepared.model
    columns = [train.raw_values[variable] for variable in (*model.inputs, *model.targets)]
    columns = [
        column.argmax(axis=1).astype(float) if column.ndim == 2 else column for column in columns
    ]
    lines = [_generate_data_literal(_get_column_labels(model), columns)]
    if model.classes:
        legend = ", ".join(f"{index} is {label}" for index, label in enumerate(model.classes))
        lines[:0] = format_comment(f"The last column is the class: {legend}.")
    if prepared.test is not None:
        lines.insert(0, "# The training rows alone: the test rows are left out.")
    if model.penalty is not None:
        lines.append("ALL_ROWS = len(DATA.split())")
    return ["\n".join(lines)]


def _generate_row_loading(prepared: PreparedProblem) -> list[str]:
    if prepared.train is None:
        return []
    if not prepared.scaling.scalers:
        return [_READ_ROWS]
    scales = [prepared.scaling.get_scaler(variable.name) for variable in prepared.model.inputs]
    inputs = f"rows[:, :{len(scales)}]"
    return [
        _READ_ROWS,
        f"# Scale the inputs ({prepared.scaling.method}), but never the target.",
        *format_array("shift", (scale.center for scale in scales)),
        *format_array("spread", (scale.scale for scale in scales)),
        f"{inputs} = ({inputs} - shift) / spread",
    ]


def _generate_predictions(prepared: PreparedProblem) -> list[str]:
    lines = []
    input_source = "(new - shift) / spread" if prepared.scaling.scalers else "new"
    prediction_source = f"predict(theta, {input_source})"
    if prepared.model.has_arrays:
        prediction_source = f"np.squeeze(predict(theta, np.array([{input_source}]))).tolist()"
    for inputs in prepared.problem.predict:
        raw_inputs = parse_prediction_inputs(prepared, inputs).dataset.raw_values
        lines += format_array(
            "new", (raw_inputs[variable][0] for variable in prepared.model.inputs)
        )
        lines.append(f'print("prediction for", new, "is", {prediction_source})')
    return lines


def _generate_batch_iterator(config: TrainingConfig, row_count: int) -> str:
    loop_header = f"for first in range(0, len(rows), {config.batch}):"
    if not config.shuffle:
        epoch_lines = [loop_header, f"    yield rows[first : first + {config.batch}]"]
        return format_function("batches(rows)", ["while True:", *indent_lines(epoch_lines)])
    body = [
        "for deal in range(10**9):",
        f"    generator = np.random.default_rng([{config.seed}, deal])",
        f"    for epoch in range({count_epochs_per_shuffle(row_count)}):",
        "        order = generator.permutation(len(rows))",
        f"        {loop_header}",
        f"            yield rows[order[first : first + {config.batch}]]",
    ]
    return format_function("batches(rows)", body)


def _generate_training_loop(
    result: TrainingResult, generator: ModelCodeGenerator, is_batched: bool
) -> str:
    config, last_step = result.run.config, result.run.last_step
    optimizer = config.optimizer
    builtin_names = {THETA: "theta", G: "g", RATE: "rate", T: "t", MULTIPLIER: "rho"}
    reserved = (
        "batch",
        "batches",
        "batch_rows",
        "shown",
        *LINE_SEARCH_NAMES * bool(config.line_search),
    )
    allocator = IdentifierAllocator(*builtin_names.values(), *reserved)

    def get_identifier(variable: Variable) -> str:
        return builtin_names.get(variable) or allocator(variable)

    has_constant_rate = not (config.decay or config.line_search)
    initialization = [
        *format_comment(", ".join(variable.name for variable in generator.model.parameters)),
        *format_array("theta", np.asarray(config.start)),
        *([f"rate = {format_float(config.rate)}"] if has_constant_rate else []),
        *(
            f"{get_identifier(variable)} = {format_float(value)}"
            for variable, value in optimizer.constants.items()
        ),
        *(
            *format_array(get_identifier(variable), vector)
            for variable, vector in config.vector_constants.items()
        ),
        *(f"{get_identifier(variable)} = np.zeros_like(theta)" for variable in optimizer.state),
        *(["batch = batches(rows)"] if is_batched else []),
        *format_statement(
            "shown = [", ", ".join(str(step) for step in result.report_steps if step), "]", ""
        ),
    ]
    assignments = [
        *format_statement(
            f"{get_identifier(variable)} = ", to_numpy_source(formula, get_identifier)
        )
        for variable, formula in optimizer.assignments
    ]
    rows_argument = ", batch_rows" if is_batched else ", rows" if generator.model.targets else ""
    update_lines = [
        *(["batch_rows = next(batch)"] if is_batched else []),
        f"g = gradient(theta{rows_argument})",
        *generate_direction(config, rows_argument),
    ]
    if config.line_search:
        state_names = ", ".join(map(get_identifier, (THETA, *optimizer.state)))
        initialization += ["", f"def update({state_names}, g, rate, t):"]
        initialization += [*indent_lines([*assignments, f"return [{state_names}]"]), ""]
        update_lines += generate_line_search(config, state_names, rows_argument)
    else:
        if config.decay:
            update_lines.append(
                f"rate = {format_float(config.rate)} / (1 + {format_float(config.decay)} * (t - 1))"
            )
        update_lines += assignments
    print_arguments = f'"cost", cost({generator.arguments}), "theta", theta)'
    body = [
        *initialization,
        f'print("step", 0, {print_arguments}',
        f"for t in range(1, {last_step} + 1):",
        *indent_lines([*update_lines, "if t in shown:", f'    print("step", t, {print_arguments}']),
        "return theta",
    ]
    return format_function(f"descend({'rows' if generator.model.targets else ''})", body)
