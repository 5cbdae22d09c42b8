"""Generation of readable NumPy functions from the formulas of a model."""

import keyword
import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from sympy import Expr

from explainer.printing.characters import sanitize_text, to_ascii
from explainer.symbolic.expressions import Variable, find_variables
from explainer.symbolic.model.definition import Model
from explainer.symbolic.numpy_printer import (
    COMPOSITE_FUNCTIONS,
    generate_helper_sources,
    stabilize_logs,
    to_numpy_source,
)

LINE_WIDTH = 88
INDENT = "    "
_SOFTPLUS_COMMENT = "# log(sigmoid(z)) is -softplus(-z), and log(1 - sigmoid(z)) is -softplus(z)."
_RESERVED_NAMES = (
    "np",
    "len",
    "sum",
    "print",
    "range",
    "next",
    "cost",
    "gradient",
    "rows",
    "ALL_ROWS",
)


class IdentifierAllocator:
    """Assigns a unique Python identifier to each Variable. User-defined names are sanitized."""

    def __init__(self, *reserved: str) -> None:
        self._used_names = {*keyword.kwlist, *COMPOSITE_FUNCTIONS, *_RESERVED_NAMES, *reserved}
        self._identifiers: dict[Variable, str] = {}

    def __call__(self, variable: Variable) -> str:
        if variable not in self._identifiers:
            identifier = "_".join(re.findall("[A-Za-z0-9]+", to_ascii(variable.name)))
            identifier = identifier if identifier[:1].isalpha() else f"x{identifier}"
            while identifier in self._used_names:
                identifier += "_"
            self._used_names.add(identifier)
            self._identifiers[variable] = identifier
        return self._identifiers[variable]


def format_float(value: float) -> str:
    """Return `value` at full precision, so that a script reproduces the run exactly."""
    return repr(float(value)).removesuffix(".0")


def format_comment(text: str) -> list[str]:
    """Return `text`, sanitized and wrapped, as comment lines."""
    return textwrap.wrap(
        sanitize_text(text), LINE_WIDTH - 4, initial_indent="# ", subsequent_indent="# "
    )


def indent_lines(lines: Iterable[str]) -> list[str]:
    """Return `lines` with the nonempty ones indented by one level."""
    return [INDENT + line if line else line for line in lines]


def format_statement(prefix: str, body: str, suffix: str = "", brackets: str = "()") -> list[str]:
    """Return a statement on one line, or else with `body` wrapped inside `brackets`."""
    if len(prefix + body + suffix) + 2 * len(INDENT) <= LINE_WIDTH:
        return [prefix + body + suffix]
    protected_body = re.sub(r"(?<![,\s]) (?![-+] )|(?<= [-+]) ", "\0", body)
    lines = textwrap.wrap(
        protected_body, LINE_WIDTH - 12, break_long_words=False, break_on_hyphens=False
    )
    body_lines = indent_lines(line.replace("\0", " ") for line in lines)
    return [prefix + brackets[:1], *body_lines, brackets[1:] + suffix]


def format_array(variable: str, values: Iterable[float]) -> list[str]:
    """Return the lines that assign `values` to `name` as a NumPy array."""
    return format_statement(
        f"{variable} = np.array([", ", ".join(map(repr, map(float, values))), "])", ""
    )


def format_function(header: str, body: Iterable[str]) -> str:
    """Return the source of a function with the signature `header` and the lines `body`."""
    return "\n".join([f"def {header}:", *indent_lines(body)])


class ModelCodeGenerator:
    """Generates functions of `theta` and, given data, of `rows`: input columns, then targets."""

    def __init__(
        self, model: Model, backward_definitions: Mapping[Variable, Expr] | None = None
    ) -> None:
        self.model = model
        self.get_identifier = IdentifierAllocator("theta")
        self.arguments = "theta, rows" if model.targets else "theta"
        formulas = model.definitions_and_means | dict(backward_definitions or {})
        self._definitions = {
            variable: formula
            for variable, formula in formulas.items()
            if variable not in model.fixed
        }
        self._formulas: list[Expr] = []
        self._row_count_source = "len(rows)"

    def generate_cost(self) -> str:
        """Return the source of the function `cost`."""
        formula = self._stabilize_logs(self.model.cost)
        body = [
            *self._generate_assignments([formula]),
            *self._explain_stable_logs(formula),
            *format_statement("return ", self._generate_expression(formula)),
        ]
        return format_function(f"cost({self.arguments})", body)

    def generate_gradient(self, gradient: Mapping[Variable, Expr]) -> str:
        """Return the source of the function `gradient`, given each parameter's derivative."""
        formulas = {
            variable: self._stabilize_logs(derivative) for variable, derivative in gradient.items()
        }
        assignments = self._generate_assignments(formulas.values())
        lines = [
            *format_statement(
                "", self._generate_expression(formula), f",  # dJ/d{self.get_identifier(variable)}"
            )
            for variable, formula in formulas.items()
        ]
        body = [*assignments, "return np.array([", *indent_lines(lines), "])"]
        return format_function(f"gradient({self.arguments})", body)

    def generate_predict(self) -> str:
        """Return the source of the function `predict`."""
        predictions = self.model.predictions
        assignments = self._generate_assignments(predictions, include_targets=False)
        return_statement = "return " + ", ".join(map(self.get_identifier, predictions))
        return format_function("predict(theta, rows)", [*assignments, return_statement])

    def generate_helpers(self, extra_formulas: Iterable[Expr] = ()) -> list[str]:
        """Return the non-NumPy functions that the generated code and `extra_formulas` call."""
        return generate_helper_sources([*self._formulas, *extra_formulas])

    def _stabilize_logs(self, formula: Expr) -> Expr:
        return stabilize_logs(formula, self._definitions)

    def _explain_stable_logs(self, formula: Expr) -> list[str]:
        return [] if formula == self.model.cost else [_SOFTPLUS_COMMENT]

    def _format_constant(self, value: Any) -> str:
        return format_float(value)

    def _format_assignment(self, variable: Variable, source: str) -> list[str]:
        return format_statement(f"{self.get_identifier(variable)} = ", source)

    def _generate_inputs(
        self, required_variables: set[Variable], include_targets: bool
    ) -> list[str]:
        """Return the lines that define the parameters and the data columns."""
        model = self.model
        lines = self._generate_unpacking(model.parameters, "theta")
        if columns := [*model.inputs, *(model.targets if include_targets else ())]:
            lines += self._generate_unpacking(columns, "rows.T")
        return lines

    def _generate_expression(self, formula: Expr) -> str:
        self._formulas.append(formula)
        return to_numpy_source(formula, self.get_identifier)

    def _generate_unpacking(self, variables: Iterable[Variable], source: str) -> list[str]:
        identifiers = [self.get_identifier(variable) for variable in variables]
        targets = ", ".join(identifiers) if len(identifiers) > 1 else f"[{identifiers[0]}]"
        return format_statement("", targets, f" = {source}")

    def _generate_assignments(
        self, formulas: Iterable[Expr], include_targets: bool = True
    ) -> list[str]:
        """Return the lines that define every variable on which `formulas` depend."""
        model = self.model
        required_variables = {*find_variables(formula) for formula in formulas}
        definitions: dict[Variable, Expr] = {}
        for variable in reversed(self._definitions):
            if variable in required_variables:
                definitions[variable] = self._stabilize_logs(self._definitions[variable])
                required_variables.update(find_variables(definitions[variable]))
        lines = self._generate_inputs(required_variables, include_targets)
        constant_sources = {
            variable: self._format_constant(value) for variable, value in model.fixed.items()
        }
        for count_variable, source in (
            (model.total_count_symbol, "ALL_ROWS"),
            (model.row_count_symbol, self._row_count_source),
        ):
            constant_sources |= {} if count_variable is None else {count_variable: source}
        for variable, source in constant_sources.items():
            if variable in required_variables:
                lines += self._format_assignment(variable, source)
        for variable, formula in reversed(definitions.items()):
            lines += self._format_assignment(variable, self._generate_expression(formula))
        return lines
