"""Optimizers as symbolic assignments, which are both printed and compiled."""

import re
from dataclasses import dataclass
from functools import lru_cache

from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.names import NameIndex, format_suggestion, normalize_name
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import (
    SymbolStyle,
    Variable,
    find_variables,
    mul,
    substitute_nodes,
)
from explainer.symbolic.parsing.lexer import parse_statements
from explainer.symbolic.parsing.parser import CONSTANTS, FormulaParser

THETA = Variable("theta", Role.PARAMETER)
G = Variable("g", Role.GRADIENT)
RATE = Variable("rate", Role.RATE, SymbolStyle("α"))
T = Variable("t")
BETA, BETA2, EPS = Variable("beta"), Variable("beta2"), Variable("eps", style=SymbolStyle("ε"))
MULTIPLIER = Variable("rho", style=SymbolStyle("ρ"))  # of the rate, for each parameter
DIRECTION = Variable("d", Role.GRADIENT)  # Newton's H⁻¹g
SHRINKAGE = Variable("k")  # λ/m of `l1` for a weight, and 0 for a bias

PRESETS = {
    "gd": "theta = theta - rate*g",
    "momentum": "v = beta*v + g; theta = theta - rate*v",
    "nesterov": "v = beta*v + g; theta = theta - rate*(g + beta*v)",
    "exponential": "theta = theta - rate*beta^t*g",
    "adagrad": "s = s + g^2; theta = theta - rate*g/(sqrt(s) + eps)",
    "rmsprop": "s = beta*s + (1 - beta)*g^2; theta = theta - rate*g/(sqrt(s) + eps)",
    "adam": "v = beta*v + (1 - beta)*g; s = beta2*s + (1 - beta2)*g^2; "
    "vhat = v/(1 - beta^t); shat = s/(1 - beta2^t); "
    "theta = theta - rate*vhat/(sqrt(shat) + eps)",
    "newton": "theta = theta - rate*d",
}
# Replaces gd under `l1`: a step on the rest of the cost, and then the soft threshold.
_SOFT_THRESHOLD_RULE = (
    "g_fit = g - k*sign(theta); u = theta - rate*g_fit; theta = sign(u)*max(abs(u) - rate*k, 0)"
)
_SOFT_THRESHOLD_RULES = {
    "gd": _SOFT_THRESHOLD_RULE,
    "momentum": "g_fit = g - k*sign(theta); u = theta - rate*g_fit + beta*v; "
    "v = sign(u)*max(abs(u) - rate*k, 0) - theta; theta = theta + v",
}
_RULE_INPUTS = {PRESETS["newton"]: DIRECTION} | dict.fromkeys(
    _SOFT_THRESHOLD_RULES.values(), SHRINKAGE
)
CUSTOM_RULE = "written"  # the optimizer name for a rule that matches no preset

_BUILTIN_VARIABLES = {variable.name: variable for variable in (THETA, G, RATE, T, BETA, BETA2, EPS)}
_ALIASES = {"alpha": RATE, "eta": RATE, "lr": RATE, "beta1": BETA, "epsilon": EPS}
_EXAMPLE = '"v = beta*v + g; theta = theta - rate*v"'

Assignments = tuple[tuple[Variable, Expr], ...]


@dataclass(frozen=True)
class Optimizer:
    """An update rule with its constants and state variables."""

    name: str  # the preset that the assignments match, or else CUSTOM_RULE
    assignments: Assignments  # run in order, for each parameter
    constants: dict[Variable, float]  # those that the assignments use
    state: tuple[Variable, ...]  # persists between updates; initially 0
    used_variables: frozenset[Variable]  # those that the assignments read

    @property
    def uses_hessian(self) -> bool:
        """Whether the assignments read Newton's direction."""
        return DIRECTION in self.used_variables

    @property
    def is_proximal(self) -> bool:
        """Whether the assignments end with the soft threshold of `l1`."""
        return SHRINKAGE in self.used_variables

    @property
    def option_value(self) -> str | None:
        """The value of --optimizer for this preset; None for the default or a custom rule."""
        return None if self.name in ("gd", CUSTOM_RULE) else self.name


def create_optimizer(problem: Problem) -> Optimizer:
    """Return the preset or custom rule that `problem.optimizer` specifies."""
    text = problem.optimizer.replace("←", "=").replace("<-", "=").replace(":=", "=")
    assignments = _parse_assignments(text if "=" in text else PRESETS[_resolve_preset_name(text)])
    name = next(
        (name for name, rule in PRESETS.items() if _parse_assignments(rule) == assignments),
        CUSTOM_RULE,
    )
    if problem.l1 and name in _SOFT_THRESHOLD_RULES:
        assignments = _parse_assignments(_SOFT_THRESHOLD_RULES[name])
    if problem.multipliers:
        scaled_rate = {RATE: mul(RATE, MULTIPLIER)}
        assignments = tuple(
            (variable, substitute_nodes(formula, scaled_rate)) for variable, formula in assignments
        )
    used_variables = frozenset(*find_variables(formula) for _, formula in assignments)
    constants = {BETA: problem.beta, BETA2: problem.beta2, EPS: problem.eps}
    return Optimizer(
        name,
        assignments,
        {variable: value for variable, value in constants.items() if variable in used_variables},
        _find_state_variables(assignments),
        used_variables,
    )


def _resolve_preset_name(text: str) -> str:
    name = text.strip().lower()
    if name == "auto":  # `pipeline.acceleration` replaces it where plain descent fails
        return "gd"
    if name in PRESETS:
        return name
    choices_hint = f"Choose {', '.join(PRESETS)}, or write the update out, as in {_EXAMPLE}."
    advice = format_suggestion(NameIndex(PRESETS).find_close_match(name, cutoff=0.6), choices_hint)
    if name == "sgd":
        advice = "For stochastic descent keep gd, and add --batch 1 --shuffle."
    raise InputError(f"There is no optimizer called {text.strip() or 'that'}. {advice}")


@lru_cache(maxsize=32)
def _parse_assignments(text: str) -> Assignments:
    parsed_statements = parse_statements(text)
    target_names = [normalize_name(statement.name or "") for statement in parsed_statements]
    if not all(target_names):
        raise InputError(f"Each line of the optimizer must set a name, as in {_EXAMPLE}.")
    state_variables = {
        target_name: Variable(target_name, Role.STATE)
        for target_name in target_names
        if target_name not in _BUILTIN_VARIABLES
    }
    # An e that is not raised to a power is the ASCII spelling of ε.
    variables = CONSTANTS | ({} if re.search(r"e *(\^|\*\*)", text) else {"e": EPS})
    variables |= _ALIASES | _BUILTIN_VARIABLES | state_variables
    if rule_input := _RULE_INPUTS.get(text):
        variables[rule_input.name] = rule_input
    parser = FormulaParser(text, lambda name: _resolve_name(name, variables))
    formulas = [parser.parse(statement.tokens) for statement in parsed_statements]
    assignments = tuple(zip(map(variables.__getitem__, target_names), formulas, strict=True))
    _validate_assignments(assignments)
    return assignments


def _resolve_name(name: str, variables: dict[str, Variable]) -> Expr:
    index = NameIndex(variables)
    if (match := index.find(name)) is not None:
        return variables[match]
    first, second = normalize_name(name[:-1]), normalize_name(name[-1])
    if not name.isascii() and first in variables and second in variables:  # αg, βv
        return mul(variables[first], variables[second])
    advice = format_suggestion(index.find_close_match(name))
    raise InputError(
        f"The optimizer uses {name}, which nothing sets. {advice}{advice and ' '}"
        "An update can use theta (any one parameter), g (its gradient), rate, t, beta, beta2, eps "
        f"and the names that it sets itself, as in {_EXAMPLE}."
    )


def _validate_assignments(assignments: Assignments) -> None:
    targets = [target for target, _ in assignments]
    if THETA not in targets:
        raise InputError(
            "The optimizer never sets theta, so no parameter would move. Call the parameter "
            f"theta, whatever the model calls it, as in {_EXAMPLE}."
        )
    for target in targets:
        if target is not THETA and target.role is not Role.STATE:
            advice = (
                "Give the new value another name."
                if target in (G, T)
                else f"Give the new value another name, or set it with --{target.name}."
            )
            raise InputError(
                f"The optimizer cannot set {target.name}, which is given to it. {advice}"
            )
    if not any({G, DIRECTION}.intersection(find_variables(rule)) for _, rule in assignments):
        raise InputError(
            "The optimizer never uses the gradient g, so it cannot descend. "
            f"An example: {_EXAMPLE}."
        )


def _find_state_variables(assignments: Assignments) -> tuple[Variable, ...]:
    """Return the rule's own variables that are read before they are assigned."""
    state_variables: dict[Variable, None] = {}
    assigned: set[Variable] = set()
    for target, formula in assignments:
        state_variables |= {
            operand: None
            for operand in find_variables(formula)
            if operand.role is Role.STATE and operand not in assigned
        }
        assigned.add(target)
    return tuple(state_variables)
