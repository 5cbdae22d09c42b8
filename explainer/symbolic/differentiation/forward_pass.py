"""Splits array formulas into statements that each need one identity to differentiate."""

from itertools import permutations

import numpy as np
from sympy import Add, Expr, Mul, Pow

from explainer.document import Role
from explainer.symbolic.arrays import (
    ArrayCall,
    MatrixProduct,
    get_shape,
    is_array_call,
    is_squared_norm,
    make_array_call,
)
from explainer.symbolic.dependencies import select_definitions
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    Frac,
    MatrixTranspose,
    SymbolStyle,
    Variable,
    find_variables,
    iter_subexpressions,
    mul,
    rebuild_node,
    rewrite_nodes,
    substitute_nodes,
    subtract,
)
from explainer.symbolic.functions import Call, is_call
from explainer.symbolic.matrix_algebra import decompose_product, transpose
from explainer.symbolic.model.builder import choose_unused_name
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.structure import contains_symbol
from explainer.symbolic.shapes import UNIT_AXIS

# Each of these is a statement of its own, with a variable as its operand.
_ISOLATED_FUNCTIONS = ("softmax", "inv", "det", "diag")


class ForwardPass:
    """The statements that compute `root` from the parameters, in evaluation order.

    `intermediates` are the variables that it introduces, such as r = Xw − y.
    """

    def __init__(self, model: Model, root: Variable, formula: Expr, used_names: set[str]) -> None:
        self.model, self.root, self.used_names = model, root, used_names
        self.dependent_variables = set(model.parameters)
        self.statements: dict[Variable, Expr] = {}
        self.intermediates: dict[Variable, Expr] = {}
        # The softmax of each cross-entropy, by its scores. It is differentiated with the logarithm.
        self.fused_softmaxes: dict[Variable, Variable] = {}
        self.normalized_weights: dict[Variable, Expr] = {}  # by scores: targets that sum to 1
        definitions = select_definitions(model.definitions | {root: formula}, [root])
        for variable, definition in definitions.items():
            if variable == root or self._is_dependent(definition):
                self._owner = variable
                definition = rewrite_nodes(definition, self._recognize_softmax)
                self.statements[variable] = self._split(definition)
                self.dependent_variables.add(variable)
        self.restated_formulas = {
            variable: statement
            for variable, statement in self.statements.items()
            if variable in self.intermediates or contains_symbol(statement, self.intermediates)
        }
        self._fuse_cross_entropies()

    def _is_dependent(self, expr: Expr) -> bool:
        return contains_symbol(expr, self.dependent_variables)

    def _resolve(self, expr: Expr) -> Expr:
        return self.model.definitions.get(expr, expr)

    def _recognize_softmax(self, expr: Expr) -> Expr | None:
        """Return softmax(z) for exp(z)/sum(exp(z)), and logsumexp(z) for log(sum(exp(z)))."""
        if not (isinstance(expr, Frac) or is_call(expr, "log")):
            return None
        if not is_array_call(total := self._resolve(expr.args[1]), "sum"):
            return None
        exponentials = self._resolve(total.operand)
        if not is_call(exponentials, "exp") or len(get_shape(exponentials)) != 1:
            return None
        if isinstance(expr, Call):
            return make_array_call("logsumexp", *exponentials.operands)
        is_softmax = self._resolve(expr.args[0]) == exponentials
        return make_array_call("softmax", *exponentials.operands) if is_softmax else None

    def _split(self, expr: Expr) -> Expr:
        """Return `expr` with a new variable for each operand that needs its own statement."""
        if not expr.args or not self._is_dependent(expr):
            return expr
        if is_squared_norm(expr):
            return rebuild_node(expr, [self._split(expr.base), expr.exp])
        return rebuild_node(expr, [self._split_operand(expr, operand) for operand in expr.args])

    def _split_operand(self, parent: Expr, operand: Expr) -> Expr:
        if not operand.args or not self._is_dependent(operand):
            return operand
        if isinstance(operand, MatrixTranspose) and not is_array_call(parent, *_ISOLATED_FUNCTIONS):
            return MatrixTranspose(self._split_operand(parent, operand.args[0]))
        needs_name = self._needs_name(parent, split_operand := self._split(operand))
        return self._add_intermediate(parent, split_operand) if needs_name else split_operand

    def _needs_name(self, parent: Expr, operand: Expr) -> bool:
        if is_call(parent, "log") and is_array_call(operand, "det"):
            return False  # the determinant cancels in the derivative
        if any(is_array_call(node, *_ISOLATED_FUNCTIONS) for node in (parent, operand)):
            return True
        if isinstance(parent, MatrixProduct) and get_shape(parent):
            return not isinstance(operand, MatrixProduct)
        is_nonlinear = (
            isinstance(parent, Call | Pow | MatrixProduct)
            or is_array_call(parent, "norm", "norm1", "logsumexp")
            or (isinstance(parent, Mul) and sum(bool(get_shape(arg)) for arg in parent.args) > 1)
        )
        return is_nonlinear and any(
            isinstance(node, MatrixProduct | ArrayCall) and self._is_dependent(node)
            for node in iter_subexpressions(operand)
        )

    def _add_intermediate(self, parent: Expr, formula: Expr) -> Variable:
        """Return the variable of a statement for `formula`, which is an operand of `parent`."""
        for variable, other_formula in self.intermediates.items():
            if other_formula == formula:
                return variable
        shape = get_shape(formula)
        names = _suggest_names(parent, formula, self._owner.style.subscript)
        name = choose_unused_name(
            [name.capitalize() if len(shape) == 2 else name for name in names], self.used_names
        )
        self.used_names.add(name)
        is_per_row = any(variable.is_per_row for variable in find_variables(formula))
        variable = Variable(name, Role.INTERMEDIATE, SymbolStyle.from_name(name), is_per_row)
        variable = variable.with_shape(shape)
        self.statements[variable] = self.intermediates[variable] = formula
        self.dependent_variables.add(variable)
        return variable

    def _fuse_cross_entropies(self) -> None:
        """Rewrite each yᵀlog softmax(z) in terms of z, so that no line divides by a probability."""
        for variable, formula in self.statements.items():
            self.statements[variable] = rewrite_nodes(formula, self._expand_log_softmax)
        softmaxes = {
            variable: self.statements.pop(variable) for variable in self.fused_softmaxes.values()
        }
        for variable, formula in self.statements.items():
            self.statements[variable] = substitute_nodes(formula, softmaxes)

    def _expand_log_softmax(self, expr: Expr) -> Expr | None:
        """Return yᵀz − logsumexp(z) if `expr` is yᵀlog softmax(z), in any spelling."""
        scale, factors = _split_inner_product(expr)
        for weights, logarithm in permutations(factors) if len(factors) == 2 else ():
            if not is_call(logarithm, "log") or get_shape(weights) != get_shape(logarithm):
                continue
            (probabilities,) = logarithm.operands
            softmax = self.statements.get(probabilities, probabilities)
            if not (isinstance(probabilities, Variable) and is_array_call(softmax, "softmax")):
                continue
            if (expanded := self._expand_weighted_sum(weights, softmax.operand)) is not None:
                self.fused_softmaxes[softmax.operand] = probabilities
                if self._sums_to_one(weights):
                    self.normalized_weights[softmax.operand] = weights
                return expanded if scale == ONE else mul(scale, expanded)
        return None

    def _expand_weighted_sum(self, weights: Expr, scores: Expr) -> Expr | None:
        shape, normalizer = get_shape(scores), make_array_call("logsumexp", scores)
        if len(shape) == 1:
            if not self._sums_to_one(weights):
                normalizer = mul(make_array_call("sum", weights), normalizer)
            return subtract(MatrixProduct(transpose(weights), scores), normalizer)
        if shape[0] == UNIT_AXIS or not self._sums_to_one(weights):
            return None
        return subtract(
            make_array_call("sum", mul(weights, scores)), make_array_call("sum", normalizer)
        )

    def _sums_to_one(self, weights: Expr) -> bool:
        """Return whether `weights` are one-hot targets, or constants whose rows sum to 1."""
        if weights in self.model.fixed:
            return bool(np.all(abs(np.sum(self.model.fixed[weights], axis=-1) - 1) < 1e-15))
        return weights in self.model.targets and bool(weights.row_shape)


def _split_inner_product(expr: Expr) -> tuple[Expr, list[Expr]]:
    """Return c and the arrays if `expr` is c times the sum of their elementwise product."""
    match expr:
        case MatrixProduct(args=(MatrixTranspose(args=(left,)), right)) if not get_shape(expr):
            return ONE, [left, right]
        case ArrayCall(function="trace", operand=MatrixProduct(args=(left, right))):
            if isinstance(left, MatrixTranspose):
                return ONE, [transpose(left), right]
            return ONE, [left, transpose(right)]
        case ArrayCall(function="sum"):
            product = decompose_product(expr.operand)
            scale = product.extract_scalars().to_expression()
            if set(product.powers.values()) == {1}:
                return scale, list(product.powers)
    return ONE, []


def _suggest_names(parent: Expr, formula: Expr, subscript: str) -> list[str]:
    """Return conventional names for `formula`: r for a residual, z for a function's input."""
    is_squared = (
        is_array_call(parent, "norm", "norm1")
        or (isinstance(parent, Pow) and parent.exp == TWO)
        or (isinstance(parent, MatrixProduct) and not get_shape(parent))
    )
    if is_squared and isinstance(formula, Add):
        return ["r", "e", "r"] if len(get_shape(formula)) == 2 else ["r"]
    if isinstance(formula, ArrayCall) and formula.function in ("softmax", "det", "inv"):
        return [{"softmax": "p", "det": "d", "inv": "b"}[formula.function], "u"]
    if isinstance(parent, Call) or is_array_call(parent, "softmax", "logsumexp"):
        return [f"z{subscript}" if subscript.isdigit() else "z", "z"]
    return ["h" if isinstance(formula, Call) else "u"]
