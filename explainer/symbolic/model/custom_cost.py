"""Parsing, name resolution and validation of a user-defined cost."""

import re

from sympy import Expr, Pow

from explainer.document import Role
from explainer.errors import FormulaError, InputError
from explainer.names import NameIndex, normalize_name
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import (
    RowSum,
    Variable,
    count_variable_uses,
    find_variables,
    iter_subexpressions,
    make_row_mean,
    mul,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.array_detection import has_array_options
from explainer.symbolic.model.builder import ModelBuilder, choose_unused_name
from explainer.symbolic.model.columns import ColumnResolver, make_column_variable
from explainer.symbolic.model.cost_presets import COST_PRESETS, build_preset_cost, find_cost_preset
from explainer.symbolic.model.definition import Feature
from explainer.symbolic.model.structure import contains_symbol, find_dependents
from explainer.symbolic.model.symbol_table import (
    SymbolTable,
    build_capital_aliases,
    build_output_aliases,
)
from explainer.symbolic.parsing.array_notation import has_array_tokens
from explainer.symbolic.parsing.identifiers import find_barred_name, split_array_product
from explainer.symbolic.parsing.lexer import NO_ROW_INDEX_MESSAGE, ROW_MARK, parse_statements
from explainer.symbolic.parsing.parser import FormulaParser, Group
from explainer.symbolic.parsing.sum_limits import SUM_WITH_LIMITS
from explainer.symbolic.parsing.text_checks import check_no_optimization_prefix, check_no_typos
from explainer.symbolic.parsing.word_checks import (
    reject_array_entry,
    reject_capital_x,
    reject_function_name,
    reject_mean_name,
)
lazy from explainer.symbolic.model.array_model import resolve_model_shapes
lazy from explainer.symbolic.model.identity_matrix import parse_identity_matrix
lazy from explainer.symbolic.model.notation import (
    normalize_notation,
    remove_class_indices,
    rewrite_sigma_sums,
)
lazy from explainer.symbolic.model.probabilities import has_class_distribution
lazy from explainer.symbolic.model.validation import check_no_joined_factors

MAX_COST_DEFINITIONS = 5
# Xθ, the matrix form of the presets linear and logistic. X^T θ and X θ^T do not match.
_PRESET_MATRIX_FORM = re.compile(r"(?<![^\W\d])X *[*@·]? *(?:θ|theta)(?![\w^'ᵀ²]|\.T)")
# Common identifiers for the prediction (index 0) and the target (index 1) of an output pair.
_OUTPUT_INDICES = dict.fromkeys(("y_pred", "ypred", "pred", "prediction", "predicted"), 0)
_OUTPUT_INDICES |= dict.fromkeys(("y_true", "actual", "observed", "target"), 1)


def _collect_words(cost: str, columns: ColumnResolver | None) -> set[str]:
    column_names = columns.by_name if columns else ()
    check_no_optimization_prefix(cost, column_names)
    parsed_statements = (
        []
        if find_cost_preset(cost)
        else parse_statements(rewrite_sigma_sums(SUM_WITH_LIMITS.sub("Σ ", cost)), column_names)
    )
    return {str(token) for statement in parsed_statements for token in statement.tokens}


def choose_row_count_symbol(
    builder: ModelBuilder, cost: str, columns: ColumnResolver | None
) -> Variable:
    """Return an unused m, n or N for the row count, preferring a letter that `cost` uses."""
    words = _collect_words(cost, columns)
    letters = sorted("mnN", key=lambda letter: letter not in words)
    referenced_columns = words.intersection(columns.by_name if columns else ())
    return Variable(choose_unused_name(letters, builder.collect_used_names() | referenced_columns))


def _get_declared_names(problem: Problem) -> set[str]:
    return set(map(normalize_name, [*(problem.fixed or ()), *(problem.parameters or ())]))


def _parse_cost(
    text: str,
    builder: ModelBuilder,
    columns: ColumnResolver | None,
    row_count_symbol: Variable,
    problem: Problem,
) -> Expr:
    """Return the expression for `text`, and add its new inputs and parameters to `builder`."""
    declared_names = _get_declared_names(problem)
    output_pairs = list(zip(builder.predictions, builder.targets, strict=True))
    aliases = build_output_aliases(builder.predictions, builder.targets, row_count_symbol)
    aliases += [("x", variable) for variable in builder.inputs if len(builder.inputs) == 1]
    if builder.has_arrays:
        aliases += build_capital_aliases(builder.predictions, builder.targets)
    symbol_table = SymbolTable(
        [*builder.list_variables(), row_count_symbol], aliases, builder.row_count
    )
    local_definitions: dict[str, Expr] = {}
    if len(output_pairs) == 1 and output_pairs[0][1] not in map(
        symbol_table.find, _collect_words(text, columns)
    ):
        local_definitions["y"] = output_pairs[0][1]  # even where an input is called y

    def is_row_dependent(word: str) -> bool:
        variable = symbol_table.find(word)
        return variable.is_per_row if variable else bool(columns and columns.find(word))

    def resolve_unknown_word(word: str) -> Expr:
        if columns and (column := columns.find(word)):
            variable = make_column_variable(columns.require_numeric(column))
            builder.inputs[variable] = Feature(variable, label=column)
            return variable
        if len(output_pairs) == 1 and word in _OUTPUT_INDICES:
            return output_pairs[0][_OUTPUT_INDICES[word]]
        if preset := find_cost_preset(word):
            if preset == "cross-entropy" and not has_class_distribution(builder):
                preset = "log-loss"
            return Group(build_preset_cost(preset, output_pairs, row_count_symbol))
        if normalize_name(word) not in declared_names:
            if (averaged_name := find_barred_name(word)) and is_row_dependent(averaged_name):
                return Group(make_row_mean(resolve_word(averaged_name), row_count_symbol))
            factors = split_array_product(word) if builder.has_arrays else []
            if factors and all(map(symbol_table.find, factors)):
                return mul(*map(symbol_table.resolve, factors))
            if builder.has_arrays and builder.linear_sum and normalize_name(word) == "theta":
                raise InputError(
                    "With the models linear and logistic, θ may stand only in Xθ. For a penalty, "
                    "use --l2, or write the model with a vector: y = X w + b."
                )
            if builder.has_arrays and builder.linear_sum and word == "X":
                raise InputError(
                    "With the models linear and logistic, X may stand only in Xθ. "
                    "For other weights, write the model too: y = X w."
                )
            if builder.has_arrays:
                is_initialized = isinstance(problem.start, dict) and word in problem.start
                if not is_initialized and (identity := parse_identity_matrix(word)):
                    return identity
                reject_array_entry(word, symbol_table.find)
            reject_mean_name(word, is_row_dependent)
            if not is_row_dependent("X"):
                reject_capital_x(word)
            if word in ("i", "j"):
                raise InputError(NO_ROW_INDEX_MESSAGE)
            reject_function_name(word, symbol_table.find)
            # Costs seldom add parameters, so even weight counts as a typo for weights.
            similar_column = columns and (
                columns.index.find_typo_match(word) or columns.index.find_close_match(word, 0.9)
            )
            if similar_column or symbol_table.index.find_typo_match(word):
                return symbol_table.resolve(word)
        return Variable(normalize_name(word), Role.PARAMETER)

    def resolve_word(word: str) -> Expr:
        if normalize_name(word) in local_definitions:
            formula = local_definitions[normalize_name(word)]
            return Group(formula) if formula.is_Mul else formula
        is_column = (
            columns
            and word in columns.by_name
            and symbol_table.find(word) in (None, row_count_symbol)
        )
        return (
            resolve_unknown_word(word)
            if is_column
            else symbol_table.resolve(word, resolve_unknown_word)
        )

    def is_implicit(variable: Variable) -> bool:
        is_new = variable.role is Role.PARAMETER and variable not in builder.parameters
        initialized_names = map(
            normalize_name, problem.start if isinstance(problem.start, dict) else ()
        )
        return is_new and variable.name not in {*declared_names, *initialized_names}

    _check_no_row_weights(text, symbol_table)
    if builder.has_arrays and has_class_distribution(builder):
        text = remove_class_indices(text)
    if builder.linear_sum and not symbol_table.find("X"):
        text = _PRESET_MATRIX_FORM.sub(f" `{builder.linear_sum.name}` ", text)
    text = rewrite_sigma_sums(normalize_notation(text, symbol_table, builder.predictions))
    parsed_statements = parse_statements(
        text, [*(columns.by_name if columns else ()), *declared_names, *COST_PRESETS]
    )

    def is_known(word: str) -> bool:
        is_defined = any(word == statement.name for statement in parsed_statements)
        is_declared = normalize_name(word) in declared_names or word in (
            columns.by_name if columns else ()
        )
        is_initialized = isinstance(problem.start, dict) and word in problem.start
        return is_defined or is_declared or is_initialized or symbol_table.find(word) is not None

    if not builder.has_arrays and (
        has_array_options(problem)
        or any(has_array_tokens(statement.tokens, is_known) for statement in parsed_statements)
    ):
        builder.has_arrays, builder.scalars = True, builder.list_variables()
    parser = FormulaParser(
        text,
        resolve_word,
        row_count_symbol,
        is_implicit=is_implicit,
        allows_arrays=builder.has_arrays,
        spans=builder.spans,
    )
    if len(parsed_statements) > MAX_COST_DEFINITIONS:
        raise InputError(
            f"A cost may have {MAX_COST_DEFINITIONS} definitions at most. "
            "Put the others in the model."
        )
    for statement in parsed_statements:
        formula = parser.parse(statement.tokens)
        local_definitions[normalize_name(statement.name or "")] = formula
    variables = find_variables(formula)
    check_no_joined_factors([formula], list(filter(is_implicit, variables)), is_row_dependent)
    builder.parameters += [
        variable
        for variable in variables
        if variable.role is Role.PARAMETER and variable not in builder.parameters
    ]
    for variable, definition in builder.definitions.items():
        if definition.args:  # a definition that the cost repeats is replaced by its variable
            formula = substitute_nodes(formula, {definition: variable})
    return (
        _resolve_row_count(formula, builder, row_count_symbol) if formula.has(RowSum) else formula
    )


def _check_no_row_weights(text: str, symbol_table: SymbolTable) -> None:
    """Raise FormulaError for the wᵢ of Σ wᵢ(ŷᵢ − yᵢ)², which is not the model's parameter w."""
    for match in re.finditer(rf"\b([^\W\d_])(?:{ROW_MARK}|_i\b)", text):
        variable = symbol_table.variables.get(match[1])
        is_known = match[0] in symbol_table.variables or symbol_table.find("i")
        if variable is not None and variable.role is Role.PARAMETER and not is_known:
            reason = (
                f"{variable.name} is a parameter, so it is the same in every row. Remove the "
                "index, or for weighted rows, name a column of weights."
            )
            raise FormulaError(reason, text, *match.span())


def _resolve_row_count(cost: Expr, builder: ModelBuilder, row_count_symbol: Variable) -> Expr:
    """Return `cost` with each column m, n or N outside its sums replaced by the row count."""
    outer_variables = [
        variable
        for variable in find_variables(_mask_row_sums(cost, row_count_symbol))
        if variable.name in ("m", "n", "N")
    ]
    builder.notes += [
        f"In the cost, {variable.name} is the model's parameter. "
        f"The row count is {row_count_symbol.name}."
        for variable in outer_variables
        if variable.role is Role.PARAMETER
    ]
    replacements = {
        variable: row_count_symbol for variable in outer_variables if variable.role is Role.INPUT
    }
    cost = rewrite_nodes(
        cost, lambda node: node if isinstance(node, RowSum) else replacements.get(node)
    )
    for variable in (
        replacements.keys() - count_variable_uses([cost, *builder.definitions.values()]).keys()
    ):
        del builder.inputs[variable]
    return cost


def _mask_row_sums(cost: Expr, row_count_symbol: Variable) -> Expr:
    """Return `cost` with `row_count_symbol` as a placeholder for each sum."""
    return rewrite_nodes(cost, lambda node: row_count_symbol if isinstance(node, RowSum) else None)


def build_custom_cost(
    text: str,
    builder: ModelBuilder,
    columns: ColumnResolver | None,
    row_count_symbol: Variable,
    problem: Problem,
) -> Expr:
    """Return the cost for `text`. Raise InputError if it is invalid or probably mistyped."""
    declared_names = _get_declared_names(problem)
    if re.fullmatch(r"\w+(?:[- ]\w+)*", text) and "y" not in text.split():
        raise InputError(
            f"There is no cost {text}. {NameIndex(COST_PRESETS).format_advice(text, 'presets')} "
            "Or write a formula, such as mean((yhat - y)^2)."
        )
    check_no_typos(text, [*(columns.by_name if columns else ()), *declared_names])
    model_variables = {*builder.parameters, *builder.inputs}
    cost = _parse_cost(text, builder, columns, row_count_symbol, problem)
    new_variables = [
        variable
        for variable in find_variables(cost)
        if variable not in model_variables and variable.name not in declared_names
    ]
    new_parameters = [variable for variable in new_variables if variable.role is Role.PARAMETER]
    roles = {variable.role for variable in new_variables}
    if (
        new_parameters
        and columns
        and Role.PREDICTION in roles
        and not roles & {Role.TARGET, Role.INPUT}
    ):
        raise InputError(
            "The cost reads no actual value, and the problem has no name "
            f"{new_parameters[0].name}. Write y for the actual value and yhat for its prediction, "
            "as in mean((yhat - y)^2)."
        )
    use_counts = count_variable_uses([cost])
    unsummed_parameters = find_variables(_mask_row_sums(cost, row_count_symbol))
    if builder.has_arrays:
        cost = resolve_model_shapes(builder, problem, columns, cost, row_count_symbol)
    row_sums = [node for node in iter_subexpressions(cost) if isinstance(node, RowSum)]
    for row_sum in row_sums if Role.TARGET in roles else ():
        if {variable.role for variable in find_variables(row_sum.args[0])} == {Role.PARAMETER}:
            raise InputError(
                "A sum runs over the rows, not over the parameters. Write a penalty term by term, "
                "as in 0.1*(w1^2 + w2^2), or use --l2."
            )
    if any(isinstance(node, Pow) and node.base in row_sums for node in iter_subexpressions(cost)):
        builder.notes.append(
            "The cost takes a power of a whole sum. For a sum of squares, write sum((...)^2)."
        )
    masked_cost = _mask_row_sums(cost, row_count_symbol)
    # Training would minimize the coefficient of a term instead of the term itself.
    for variable in new_parameters if columns and columns.row_count else ():
        if variable.name == "lambda" or (
            use_counts[variable] == 1 and variable in unsummed_parameters
        ):
            display_name = (
                variable.name
                if variable.name in text
                else variable.style.base + variable.style.subscript
            )
            raise InputError(
                f"{display_name} has no value, and a weight or a penalty's strength cannot be "
                f"learned. Set it with --fixed {display_name}=0.1, write {row_count_symbol.name} "
                "for the row count, or list it in --parameters if it is something else."
            )
    if unsummed_variables := [
        variable for variable in find_variables(masked_cost) if variable.is_per_row
    ]:
        if row_sums or (columns and columns.row_count > 1):
            raise InputError(
                f"The cost must be one number, but {unsummed_variables[0].name} differs from row "
                "to row. Put that part inside sum(...) or mean(...)."
            )
        return RowSum(cost, row_count_symbol)
    return cost


def check_uses_model(builder: ModelBuilder, loss: Expr, parameters: list[Variable]) -> None:
    """Raise InputError if `loss` depends on none of the model's `parameters`."""
    if parameters and not contains_symbol(loss, find_dependents(builder.definitions, parameters)):
        raise InputError(
            "The cost does not use the model. Write yhat for its prediction and y for the actual "
            "value, as in mean((yhat - y)^2), and give the model itself with --model."
        )
