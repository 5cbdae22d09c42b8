"""Generation of vectorized NumPy functions from the formulas of an array model."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sympy import Expr

from explainer.document import Role
from explainer.rendering.python_functions import (
    LINE_WIDTH,
    IdentifierAllocator,
    ModelCodeGenerator,
    format_function,
    format_statement,
)
from explainer.symbolic.arrays import DesignMatrix, FeatureVector, get_shape
from explainer.symbolic.evaluation import CONSTANT_VALUES
from explainer.symbolic.expressions import Variable, count_variable_uses
from explainer.symbolic.model.definition import Model
from explainer.symbolic.numpy_array_printer import ARRAY_HELPER_SOURCES, ArrayNumPyPrinter
from explainer.symbolic.numpy_printer import generate_helper_sources
from explainer.symbolic.shapes import ROW_AXIS
lazy from explainer.symbolic.differentiation.derivation import Derivation


class ArrayCodeGenerator(ModelCodeGenerator):
    """Generates functions of a flat `theta` and of `rows`, in which a class is its index."""

    def __init__(
        self, model: Model, backward_definitions: Mapping[Variable, Expr] | None = None
    ) -> None:
        super().__init__(model, backward_definitions)
        self.get_identifier = IdentifierAllocator("theta", "unpack", "int", *ARRAY_HELPER_SOURCES)
        self._printer = ArrayNumPyPrinter(self.get_identifier)
        # Parameters have priority for their own names over the derivatives, such as dW.
        self._parameter_names = [self.get_identifier(variable) for variable in model.parameters]
        self._feature_arrays = [
            variable
            for variable, formula in self._definitions.items()
            if isinstance(formula, FeatureVector | DesignMatrix)
            and formula.args == tuple(model.inputs)
        ]
        for variable in self._feature_arrays:
            del self._definitions[variable]

    def generate_gradient(self, gradient: Mapping[Variable, Expr]) -> str:
        """Return the source of the function `gradient`, given each parameter's derivative."""
        formulas = list(map(self._stabilize_logs, gradient.values()))
        body, identifiers = self._generate_assignments(formulas), []
        for parameter, formula in zip(gradient, formulas, strict=True):
            name, source = self.get_identifier(parameter), self._generate_expression(formula)
            if parameter.shape and not get_shape(formula):
                source = f"np.full({name}.shape, {source})"
            derivative = Variable(f"d{name}", Role.GRADIENT, shape=parameter.shape)
            body += self._format_assignment(derivative, source)
            identifiers.append(self.get_identifier(derivative))
        body += self._generate_gradient_return(", ".join(identifiers))
        return format_function(f"gradient({self.arguments})", body)

    def generate_helpers(self, extra_formulas: Iterable[Expr] = ()) -> list[str]:
        """Return the functions that the generated code and `extra_formulas` call."""
        helpers = [
            *self._printer.generate_helper_sources(),
            *generate_helper_sources(extra_formulas),
        ]
        return [*dict.fromkeys(helpers), *self._generate_unpack()]

    def _explain_stable_logs(self, formula: Expr) -> list[str]:
        return (
            super()._explain_stable_logs(formula)
            if "softplus(" in self._printer.format(formula)
            else []
        )

    def _generate_gradient_return(self, identifiers: str) -> list[str]:
        return format_statement("return np.concatenate([", identifiers, "], axis=None)", "")

    def _generate_unpack(self) -> list[str]:
        layout, body = self.model.layout, []
        for variable, span in layout.slices.items():
            shape = layout.shapes[variable]
            source = f"theta[{span.start}:{span.stop}]" if shape else f"theta[{span.start}]"
            source += f".reshape{shape}" if len(shape) == 2 else ""
            body.append(f"{self.get_identifier(variable)} = {source}")
        body += format_statement("return ", ", ".join(self._parameter_names))
        return [format_function("unpack(theta)", body)]

    def _generate_expression(self, formula: Expr) -> str:
        return self._printer.format(formula)

    def _format_constant(self, value: Any) -> str:
        return (
            f"np.array({np.asarray(value).tolist()})"
            if np.ndim(value)
            else super()._format_constant(value)
        )

    def _format_assignment(self, variable: Variable, source: str) -> list[str]:
        """Add the shape of the NumPy value as a comment."""
        lines = super()._format_assignment(variable, source)
        sizes = ("m",) * variable.is_per_row + variable.shape
        comment = "  # " + " x ".join("m" if size == ROW_AXIS else str(size) for size in sizes)
        if sizes and len(lines[-1] + comment) + 4 <= LINE_WIDTH:
            lines[-1] += comment
        return lines

    def _generate_inputs(
        self, required_variables: set[Variable], include_targets: bool
    ) -> list[str]:
        model = self.model
        sources = dict.fromkeys(self._feature_arrays, f"rows[:, :{len(model.inputs)}]")
        for index, variable in enumerate((*model.inputs, *model.targets)):
            column = f"rows[:, {index}]"
            one_hot = f"np.eye({len(model.classes)})[{column}.astype(int)]"
            sources[variable] = one_hot if variable.row_shape else column
        lines = format_statement("", ", ".join(self._parameter_names), " = unpack(theta)")
        for variable, source in sources.items():
            if variable in required_variables:
                lines += self._format_assignment(variable, source)
        return lines


class NamedArrayCodeGenerator(ArrayCodeGenerator):
    """Generates functions that take each array as an argument, so that sizes may be symbolic."""

    def __init__(self, model: Model, derivation: Derivation) -> None:
        super().__init__(model, derivation.definitions)
        formulas = [model.cost, *derivation.gradient.values(), *self._definitions.values()]
        bound_variables = {*self._definitions, *model.fixed, *CONSTANT_VALUES}
        bound_variables |= {model.row_count_symbol, model.total_count_symbol}
        free_variables = [
            variable
            for variable in count_variable_uses(formulas)
            if variable not in bound_variables
        ]
        free_variables.sort(key=lambda variable: variable in model.targets)
        arguments = dict.fromkeys([*model.parameters, *free_variables])
        self.arguments = ", ".join(map(self.get_identifier, arguments))
        if data := [variable for variable in arguments if variable.has_row_axis]:
            self._row_count_source = f"len({self.get_identifier(data[0])})"

    def _generate_gradient_return(self, identifiers: str) -> list[str]:
        return format_statement("return ", identifiers)

    def _generate_unpack(self) -> list[str]:
        return []

    def _generate_inputs(
        self, required_variables: set[Variable], include_targets: bool
    ) -> list[str]:
        return []
