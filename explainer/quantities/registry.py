"""Identifiers for the quantities of a run, and their mapping to the model's expressions."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import count
from typing import Any, Literal, NamedTuple

import numpy as np
from sympy import Expr

from explainer.array_types import FloatArray
from explainer.document import Role
from explainer.quantities.adjoints import Adjoints
from explainer.quantities.array_structure import (
    Index,
    contracts_rows,
    get_row_term,
    is_row_sum,
    list_contracted_operands,
)
from explainer.symbolic.arrays import get_shape, is_array_call, make_array_call
from explainer.symbolic.expressions import (
    MatrixTranspose,
    SymbolStyle,
    Variable,
    iter_subexpressions,
    subtract,
)
from explainer.symbolic.functions import is_call
from explainer.symbolic.model.definition import COST, Model
from explainer.symbolic.model.layout import make_entry_variable
from explainer.symbolic.shapes import ROW_AXIS
lazy from explainer.prepared_problem import PreparedProblem
lazy from explainer.symbolic.differentiation.derivation import Derivation

# fmt: off
QuantityKind = Literal[
    "cost", "parameter", "gradient", "prediction", "error", "value", "term", "sum", "part",
    "hessian", "direction", "shrinkage",
    "state", "learning-rate", "update", "rows", "batch-rows", "constant",
    "data", "unscaled", "cell", "shift", "spread", "nudge", "nudge-size", "raised", "lowered",
    "adjoint", "likelihood", "log-likelihood", "node", "node-gradient",
]
# fmt: on
UPDATED_KINDS = ("parameter", "state")
ROW_KINDS = ("prediction", "error", "value", "term", "data", "adjoint")
LIKELIHOOD_KINDS = ("likelihood", "log-likelihood")  # of one row if it is named, else of all
# The value and the gradient of a node of the computation graph.
NODE_KINDS: tuple[Literal["node", "node-gradient"], ...] = ("node", "node-gradient")
COMPUTED_KINDS = (
    *NODE_KINDS,
    *ROW_KINDS,
    *LIKELIHOOD_KINDS,
    "sum",
    "cost",
    "gradient",
    "hessian",
    "direction",
    *UPDATED_KINDS,
)
_MAX_LABEL_NODES = 9
_ENTRY_PATTERN = re.compile(r"(.*)\[\s*([0-9]{1,12}(?:\s*,\s*[0-9]{1,12})*)\s*\]")


class QuantityId(NamedTuple):
    """Identifies a value of a run. `str` gives the form that users type: gradient.theta1@0."""

    kind: QuantityKind
    name: str = ""  # of the parameter, definition, column or sum; for several outputs, the target
    row: int | None = None  # the table row number; for a sum, its first row
    step: int | None = None
    slot: str = ""  # the optimizer variable, for the kind "state"; "folded" for a node

    def __str__(self) -> str:
        is_kind_implicit = self.kind == "parameter" and self.name != "cost"
        prefix: str = "" if is_kind_implicit else self.kind
        prefix = {"adjoint": "gradient", "node-gradient": "gradient.node"}.get(self.kind, prefix)
        segments = (prefix, self.slot, self.name, str(self.row or ""))
        if self.kind in ("prediction", "error", "hessian") and not split_entry_name(self.name)[0]:
            segments = (prefix + self.name, "", "", str(self.row or ""))
        return ".".join(filter(None, segments)) + ("" if self.step is None else f"@{self.step}")

    def with_index(self, index: Index) -> QuantityId:
        """Return the entry of this array at the 0-based `index`, or this quantity if it is ()."""
        if not index:
            return self
        position = ",".join(str(coordinate + 1) for coordinate in index)
        return self._replace(name=f"{self.name}[{position}]")


def may_be_array(model: Model, quantity: QuantityId) -> bool:
    """Return whether `quantity` may be an array or its entry, as a Hessian is in any `model`."""
    return model.has_arrays or quantity.kind == "hessian"


@lru_cache(maxsize=4096)
def split_entry_name(name: str) -> tuple[str, Index]:
    """Return the array name and 0-based index of `W[2,1]`, or (`name`, ()) without an index."""
    if not (match := _ENTRY_PATTERN.fullmatch(name)):
        return name, ()
    return match[1], tuple(int(coordinate) - 1 for coordinate in match[2].split(","))


class Part(NamedTuple):
    """An unnamed array subexpression, such as Xw − y, that needs a sum for each of its entries."""

    formula: Expr
    is_batched: bool


class _ParameterIndex(dict[str, Variable]):
    """The parameters by name. Looking up the name of an entry returns the entry's variable."""

    def __missing__(self, name: str) -> Variable:
        array_name, index = split_entry_name(name)
        if not index:
            raise KeyError(name)
        return make_entry_variable(self[array_name], index)


class NamedSum(NamedTuple):
    """A sum over rows in the cost or in a partial derivative."""

    name: str
    total: Expr  # `is_row_sum` holds for it
    owner: Variable  # the cost, or the first parameter whose partial derivative contains the sum
    is_batched: bool  # the sum is over the batch only

    @property
    def term(self) -> Expr:
        return get_row_term(self.total)

    @property
    def role(self) -> Role:
        return Role.COST if self.owner == COST else Role.GRADIENT


class QuantityRegistry:
    """The variables, sums and errors of a model, by `QuantityId.name`."""

    def __init__(self, model: Model, derivation: Derivation, is_batched: bool) -> None:
        self.model, self.is_batched, self._derivation = model, is_batched, derivation
        self.formulas = {COST: model.cost, **derivation.gradient}
        self.definitions = model.definitions | derivation.definitions
        self.parameters = _ParameterIndex(_index_by_name(model.parameters))
        self.defined_variables = _index_by_name(self.definitions)
        self.data_variables = _index_by_name([*model.inputs, *model.targets])
        self.sums: dict[str, NamedSum] = {}
        self._sums_by_formula: dict[tuple[Expr, bool], NamedSum] = {}
        self.sums_by_owner = {owner: self._register_sums(owner) for owner in self.formulas}
        outputs = list(model.targets.values()) if len(model.targets) > 1 else [""]
        self.predictions = dict(zip(outputs, model.predictions, strict=False))
        loss_nodes = set(iter_subexpressions(model.loss))
        self.errors: dict[str, Expr] = {
            output: subtract(y, yhat) if subtract(y, yhat) in loss_nodes else subtract(yhat, y)
            for output, (yhat, y) in zip(outputs, model.compared_pairs, strict=False)
        }
        # The subexpressions that are quantities. A later entry takes precedence.
        self.keys_by_expr: dict[Expr, tuple[QuantityKind, str]] = {
            **{variable: ("constant", variable.name) for variable in model.fixed},
            **{variable: ("parameter", variable.name) for variable in model.parameters},
            **{variable: ("data", variable.name) for variable in self.data_variables.values()},
            **{variable: ("value", variable.name) for variable in self.definitions},
            **{variable: ("prediction", output) for output, variable in self.predictions.items()},
            **{error: ("error", output) for output, error in self.errors.items()},
        }

    @cached_property
    def adjoints(self) -> Adjoints:
        """The derivatives of a row's loss, which are the quantities of the kind "adjoint"."""
        return Adjoints(self.model, self._derivation)

    def split_entry(self, quantity: QuantityId) -> tuple[QuantityId, Index]:
        """Return the array of the entry `quantity` and its index, or (`quantity`, ())."""
        is_column = quantity.kind == "cell" or quantity.name in self.data_variables
        if not may_be_array(self.model, quantity) or is_column or quantity.name in self.predictions:
            return quantity, ()
        name, index = split_entry_name(quantity.name)
        return quantity._replace(name=name), index

    def get_flat_index(self, name: str) -> int:
        """Return the index in the parameter vector of the scalar parameter or entry `name`."""
        array_name, index = (name, ()) if name in self.parameters else split_entry_name(name)
        layout, parameter = self.model.layout, self.parameters[array_name]
        offset = int(np.ravel_multi_index(index, layout.shapes[parameter])) if index else 0
        return layout.slices[parameter].start + offset

    def get_parameter_value(self, vector: FloatArray, name: str) -> Any:
        """Return the elements of `vector` for the parameter or entry `name`: a float or array."""
        layout, parameter = self.model.layout, self.parameters[name]
        if parameter.shape:
            return vector[layout.slices[parameter]].reshape(layout.shapes[parameter])
        return float(vector[self.get_flat_index(name)])

    @cached_property
    def parts(self) -> dict[str, Part]:
        """The parts of every formula by name, each after the parts that it contains."""
        if not self.model.has_arrays:
            return {}
        parts = dict.fromkeys(
            self._make_part(node, self.is_backward(owner))
            for owner, formula in (self.definitions | self.formulas).items()
            for node in self.find_parts(formula)
        )
        return {f"p{number}": part for number, part in enumerate(parts, 1)}

    @cached_property
    def part_symbols(self) -> dict[str, Expr]:
        """The symbol of each part: its formula, or a numbered letter if the formula is long."""
        used_letters = {
            variable.style.base for variable in (*self.model.variables, *self.definitions)
        }
        letter = next((letter for letter in "TSGFE" if letter not in used_letters), "part")
        symbols: dict[str, Expr] = {}
        numbers = count(1)
        for name, (formula, _) in self.parts.items():
            symbols[name] = formula
            if len(list(iter_subexpressions(formula))) > _MAX_LABEL_NODES:
                style = SymbolStyle(letter, str(next(numbers)))
                symbols[name] = Variable(name, Role.INTERMEDIATE, style).with_shape(
                    get_shape(formula)
                )
        return symbols

    @cached_property
    def _part_names(self) -> dict[Part, str]:
        return {part: name for name, part in self.parts.items()}

    def _make_part(self, node: Expr, is_batched: bool) -> Part:
        return Part(node, is_batched and self.is_batched)

    def find_part_name(self, node: Expr, is_batched: bool) -> str | None:
        """Return the name of the part `node`, or None if it is not a part."""
        return self._part_names.get(self._make_part(node, is_batched))

    def find_parts(self, formula: Expr) -> Iterator[Expr]:
        """Yield the parts of `formula` in order of evaluation, possibly with repetitions."""
        operands = list_contracted_operands(formula)
        for operand in operands or formula.args:
            yield from self.find_parts(operand)
        for operand in operands:
            while isinstance(operand, MatrixTranspose):
                operand = operand.args[0]
            needs_sum = any(map(list_contracted_operands, iter_subexpressions(operand)))
            if needs_sum and ROW_AXIS not in get_shape(operand)[1:]:
                yield operand
        if is_array_call(formula, "inv"):
            yield make_array_call("det", formula.operand)

    def is_backward(self, owner: Variable) -> bool:
        """Return whether the formula of `owner` belongs to the gradient, and so uses the batch."""
        return owner != COST and owner not in self.model.definitions

    @cached_property
    def data_dependents(self) -> set[Variable]:
        """The inputs, the targets, and the definitions that cannot be evaluated without them."""
        variables = set(self.data_variables.values())
        for variable, formula in self.definitions.items():
            if variable.has_row_axis or not variables.isdisjoint(iter_subexpressions(formula)):
                variables.add(variable)
        if self.model.targets:
            variables.update(map(self.adjoints.get_symbol, self.model.definitions))
        return variables

    @cached_property
    def _row_coupled_variables(self) -> set[Variable]:
        variables: set[Variable] = set()
        for variable, formula in self.definitions.items():
            nodes = iter_subexpressions(formula)
            if any(node in variables or contracts_rows(node) for node in nodes):
                variables.add(variable)
        return variables

    def couples_rows(self, formula: Expr) -> bool:
        """Return whether the value of `formula` in one row depends on the other rows."""
        return self.model.has_arrays and any(
            node in self._row_coupled_variables or contracts_rows(node)
            for node in iter_subexpressions(formula)
        )

    @cached_property
    def kink_arguments(self) -> list[Expr]:
        """The expressions at whose zeros the cost is not differentiable."""
        backward_formulas = (
            formula
            for variable, formula in self.definitions.items()
            if variable not in self.model.definitions
        )
        nodes = (
            *iter_subexpressions(formula)
            for formula in (*backward_formulas, *self.formulas.values())
        )
        return list(
            dict.fromkeys(node.operands[0] for node in nodes if is_call(node, "sign", "step"))
        )

    def _register_sums(self, owner: Variable) -> dict[Expr, NamedSum]:
        is_batched = self.is_batched and owner != COST
        named_sums = {}
        for total in find_row_sums(self.formulas[owner]):
            if (named_sum := self._sums_by_formula.get((total, is_batched))) is None:
                name = stem = "cost" if owner == COST else owner.name
                while name in self.sums:
                    name = f"{stem}:{int(name.removeprefix(stem)[1:] or 1) + 1}"
                named_sum = NamedSum(name, total, owner, is_batched)
                self.sums[name] = self._sums_by_formula[total, is_batched] = named_sum
            named_sums[total] = named_sum
        return named_sums

    def find_sum(self, node: Expr, is_batched: bool) -> NamedSum | None:
        """Return the named sum whose formula is `node`, or None."""
        return self._sums_by_formula.get((node, is_batched and self.is_batched))

    def get_owner(self, quantity: QuantityId) -> Variable:
        """Return the cost, the parameter or the adjoint that the quantity is computed for."""
        name = self.split_entry(quantity)[0].name
        if quantity.kind == "adjoint":
            return self.adjoints.get_symbol(self.adjoints.variables[name])
        if quantity.kind in ("sum", "term"):
            return self.sums[name].owner
        return COST if quantity.kind == "cost" else self.parameters[name]

    def get_row_expr(self, quantity: QuantityId) -> Expr:
        """Return the variable or formula of a per-row `quantity`, or of its array."""
        quantity = self.split_entry(quantity)[0]
        match quantity.kind:
            case "prediction":
                return self.predictions[quantity.name]
            case "error":
                return self.errors[quantity.name]
            case "value":
                return self.defined_variables[quantity.name]
            case "adjoint":
                return self.adjoints.get_formula(self.adjoints.variables[quantity.name])
            case "term":
                return self.sums[quantity.name].term
            case "part":
                return self.parts[quantity.name].formula
        return self.data_variables[quantity.name]

    def get_quantity(self, node: Expr, row: int | None, step: int | None) -> QuantityId:
        """Return the quantity of the subexpression `node`, with `row` and `step` if they apply."""
        kind, name = self.keys_by_expr[node]
        row = row if kind in ("data", "error", "prediction") or node.has_row_axis else None
        return QuantityId(kind, name, row, None if kind in ("data", "constant") else step)


def find_row_sums(formula: Expr) -> list[Expr]:
    """Return each distinct sum over rows in `formula`, in reading order."""
    return list(dict.fromkeys(filter(is_row_sum, iter_subexpressions(formula))))


def _index_by_name(variables: Iterable[Variable]) -> dict[str, Variable]:
    return {variable.name: variable for variable in variables}


_build_cached_registry = lru_cache(maxsize=8)(QuantityRegistry)


def get_quantity_registry(prepared: PreparedProblem) -> QuantityRegistry:
    """Return the cached registry for the model of `prepared`."""
    batch_size, row_count = prepared.problem.batch, len(prepared.train or ())
    return _build_cached_registry(
        prepared.model, prepared.derivation, batch_size is not None and batch_size < row_count
    )
