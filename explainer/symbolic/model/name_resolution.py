"""Name resolution in a user-defined model or objective."""

import re
from graphlib import CycleError, TopologicalSorter

from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import normalize_name
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import (
    EULER,
    RowSum,
    Variable,
    find_variables,
    iter_subexpressions,
    rewrite_nodes,
    substitute_nodes,
)
from explainer.symbolic.model.builder import MODEL_ROW_COUNT
from explainer.symbolic.model.columns import ColumnResolver, make_column_variable
from explainer.symbolic.model.word_resolution import WordResolver
from explainer.symbolic.parsing.array_notation import SourceSpan
from explainer.symbolic.parsing.function_names import find_operation
from explainer.symbolic.parsing.identifiers import (
    strip_row_index,
)
from explainer.symbolic.parsing.lexer import (
    Statement,
    make_token_error,
)
from explainer.symbolic.parsing.parser import FormulaParser

_AMBIGUOUS_NAME_ADVICE = {
    "[eE]": "For the constant, write exp(1).",
    "(eps(ilon)?|error|noise|residual)(_?i)?|[eu]_i": "If it stands for the noise, leave it out.",
}
RESULT_NAME = "the result"  # names a formula with no left side; it is not a valid identifier


class NameResolver(WordResolver):
    """Parses the definitions in `text` into `formulas`."""

    def __init__(
        self,
        text: str,
        problem: Problem,
        columns: ColumnResolver | None,
        requires_arrays: bool = False,
    ) -> None:
        super().__init__(text, problem, columns, requires_arrays)
        self.spans: dict[Expr, SourceSpan] = {}
        self.formulas = self._parse_definitions()

    def build_notes(self) -> list[str]:
        """Return a note for each ambiguous name, such as e or epsilon."""
        notes = [
            f"{parameter.name} is learned as a parameter. {advice}"
            for parameter in self.find_implicit_parameters()
            for pattern, advice in _AMBIGUOUS_NAME_ADVICE.items()
            if self.columns and re.fullmatch(pattern, parameter.name)
        ]
        if "e" in self.words and any(
            EULER in iter_subexpressions(formula) for formula in self.formulas.values()
        ):
            notes.append(
                "e is the constant 2.71828. If you meant a parameter, list it in --parameters; "
                "if you meant the noise, leave it out."
            )
        return notes

    def find_implicit_parameters(self) -> list[Variable]:
        """Return the parameters that no option of the problem declares."""
        return [
            variable
            for variable in self.list_variables(Role.PARAMETER)
            if self._is_implicit(variable)
        ]

    def _is_implicit(self, variable: Variable) -> bool:
        return variable.role is Role.PARAMETER and variable.name not in self.declared_names

    def _resolve_left_side(self, statement: Statement) -> str:
        """Return the name that `statement` defines."""
        if statement.name is None:
            if statement is not self.statements[-1]:
                reason = "Give this formula a name, as in z = w*x + b. Only the last needs none."
                raise make_token_error(reason, self.text, statement.tokens[0], statement.tokens[-1])
            return RESULT_NAME
        stem = strip_row_index(statement.name)
        if self.columns and not self.columns.find(statement.name):
            stem = stem if stem in self.words else re.sub(r"(?<=\w{3})_?hat$", "", stem)
        column = self.columns and (self.columns.find(statement.name) or self.columns.find(stem))
        is_y = stem in ("y", "Y") and statement.name.value not in self.words
        name = column or ("y" if is_y else normalize_name(statement.name))
        if name in self.defined_variables:
            raise make_token_error(
                f"{name} is defined twice. Rename one of them.", self.text, statement.name
            )
        if name in self.words or (column and not statement.arguments):
            return name
        function = statement.arguments and ("logit" if name == "logit" else find_operation(name))
        log_match = re.fullmatch(r"(?:log|ln)_?(\w+)", name)
        if log_match and self.columns and self.columns.find(log_match[1]):
            function = "log"
        if function and function != "sigmoid":  # σ(x) = ... may name the model
            reason = (
                f"To fit {function} of a column, put that column's name in brackets, as in "
                "log(y) = a + b*x, and do not use it on the right of =."
            )
            raise make_token_error(reason, self.text, statement.name)
        if (
            self.columns
            and not statement.arguments
            and self.columns.index.find_typo_match(statement.name)
        ):
            raise make_token_error(
                str(self.columns.make_missing_error(statement.name)), self.text, statement.name
            )
        return name

    def _parse_definitions(self) -> dict[Variable, Expr]:
        row_count_symbol = MODEL_ROW_COUNT if self.problem.objective is None else None
        parser = FormulaParser(
            self.text,
            self._resolve_word,
            row_count_symbol,
            allows_sum=False,
            is_implicit=self._is_implicit,
            allows_arrays=self.has_arrays,
            spans=self.spans,
        )
        definitions = []
        for statement in self.statements:
            name = self._resolve_left_side(statement)
            # g(z) = ... is a function to be applied later, whereas h(x) = ... is the model.
            if statement.arguments and name in self.words:
                self.arguments = statement.arguments
                arguments = tuple(map(self._resolve_word, statement.arguments))
                parser.functions[name] = arguments, parser.parse(statement.tokens)
                self.arguments = ()
            else:
                self.defined_variables[name] = Variable(name, Role.INTERMEDIATE, is_per_row=True)
                definitions.append((self.defined_variables[name], statement))
        if not definitions:
            raise InputError("The model only defines functions. Add a line such as y = g(w*x).")
        return self._mark_averaged_targets(
            {variable: parser.parse(statement.tokens) for variable, statement in definitions}
        )

    def _mark_averaged_targets(self, formulas: dict[Variable, Expr]) -> dict[Variable, Expr]:
        """Return `formulas` with the role TARGET on the y of mean(y), the actual value."""
        columns = self.columns.by_name if self.columns else {}
        outputs = [
            variable
            for word, variable in self.defined_variables.items()
            if word in columns or word == "y"
        ]
        if not outputs and self.columns:
            outputs = [make_column_variable(self.columns.find(self.problem.target or "y") or "y")]
        targets = {
            variable: Variable(variable.name, Role.TARGET, is_per_row=True) for variable in outputs
        }

        def mark_targets(node: Expr) -> Expr | None:
            return substitute_nodes(node, targets) if isinstance(node, RowSum) else None

        return {
            variable: rewrite_nodes(formula, mark_targets) for variable, formula in formulas.items()
        }

    def sort_definitions(self) -> list[Variable]:
        """Return the defined variables in topological order: source order, if that is one."""
        dependencies = {
            variable: [other for other in find_variables(formula) if other in self.formulas]
            for variable, formula in self.formulas.items()
        }
        indices = {variable: index for index, variable in enumerate(dependencies)}
        if all(
            indices[other] < indices[variable]
            for variable in dependencies
            for other in dependencies[variable]
        ):
            return list(dependencies)
        try:
            return list(TopologicalSorter(dependencies).static_order())
        except CycleError as error:
            raise InputError(
                f"{error.args[1][0].name} is defined in terms of itself. "
                "Each definition may use the data, the parameters and the other definitions."
            ) from None

    def list_variables(self, role: Role) -> list[Variable]:
        """Return the variables with `role` that the formulas read, in order of occurrence."""
        variables = (*find_variables(formula) for formula in self.formulas.values())
        return [variable for variable in dict.fromkeys(variables) if variable.role is role]
