"""The parts of a script that precede an update's assignments: Newton's solve, and line searches."""

import inspect
from collections.abc import Sequence
from types import ModuleType

from explainer.rendering.python_functions import format_float, format_function
from explainer.training.algorithms import backtracking, line_minimization, linear_solver
lazy from explainer.training.config import TrainingConfig

# The local names of a line search, which an optimizer's own variables must avoid.
LINE_SEARCH_NAMES = (
    *("update", "old_cost", "trial_cost", "derivative"),
    *("move", "tangent", "measure", "costs", "best"),
)
# NumPy functions that are not analytic, each with a replacement that keeps a complex step.
# tanh and sigmoid apply the run's derivative rules, which round to 0 where the value rounds to 1.
_ANALYTIC_FUNCTIONS = {
    "np.abs": ("complex_abs(u)", "u * np.sign(np.real(u))"),
    "np.sign": ("complex_sign(u)", "np.sign(np.real(u))"),
    "np.maximum": ("complex_max(u, v)", "np.where(np.real(u) > np.real(v), u, v)"),
    "np.minimum": ("complex_min(u, v)", "np.where(np.real(u) < np.real(v), u, v)"),
    "np.linalg.norm": ("complex_norm(u, **options)", "np.sqrt(np.sum(u * u, **options))"),
    "np.tanh": (
        "complex_tanh(u)",
        "(h := np.tanh(np.real(u))) + (u - np.real(u)) * (1 - h**2)",
    ),
    "np.logaddexp.reduce": (
        "complex_logsumexp(u, axis)",
        "np.log(np.exp(u - u.real.max(axis, keepdims=True)).sum(axis)) + u.real.max(axis)",
    ),
}
# The usual sigmoid is nan once a complex exponential overflows, and softplus loses the step at 0.
_ANALYTIC_HELPERS = {
    "sigmoid(u)": [
        'with np.errstate(over="ignore"):',
        "    value = 1 / (1 + np.exp(-np.real(u)))",
        "return value + (u - np.real(u)) * value * (1 - value)",
    ],
    "softplus(u)": [
        "small = np.exp(np.where(np.real(u) < 0, u, -u))",
        "return np.where(np.real(u) < 0, 0, u) + np.log1p(small)",
    ],
}


def add_algorithm_functions(
    functions: Sequence[str], config: TrainingConfig, arguments: str
) -> list[str]:
    """Return the model's `functions`, whose arguments are `arguments`, and the algorithm's."""
    functions = list(functions)
    if config.optimizer.uses_hessian:
        functions = [*map(_replace_helper, functions)]
        for name, (signature, source) in _ANALYTIC_FUNCTIONS.items():
            if any(f"{name}(" in function for function in functions):
                replacement = signature.partition("(")[0]
                functions = [item.replace(f"{name}(", f"{replacement}(") for item in functions]
                functions.append(format_function(signature, [f"return {source}"]))
        functions += [_generate_hessian(arguments), *_copy_functions(linear_solver)]
    if config.line_search == "exact":
        functions += ["from collections.abc import Callable", *_copy_functions(line_minimization)]
    return functions


def _replace_helper(function: str) -> str:
    """Return the source `function`, or its replacement if `_ANALYTIC_HELPERS` has one."""
    signature = function.removeprefix("def ").partition(":")[0]
    body = _ANALYTIC_HELPERS.get(signature)
    return function if body is None else format_function(signature, body)


def _copy_functions(module: ModuleType) -> list[str]:
    functions = (item for item in vars(module).values() if inspect.isfunction(item))
    return [inspect.getsource(function).rstrip() for function in functions]


def _generate_hessian(arguments: str) -> str:
    shifted_arguments = arguments.replace("theta", "theta + 1e-30j * unit")
    body = [
        "# A tiny imaginary step differentiates the gradient with no loss of digits.",
        "units = np.eye(len(theta))",
        f"columns = [gradient({shifted_arguments}) for unit in units]",
        "matrix = np.imag(columns) / 1e-30",
        "return (matrix + matrix.T) / 2",
    ]
    return format_function(f"hessian({arguments})", body)


def generate_direction(config: TrainingConfig, rows_argument: str) -> list[str]:
    """Return the lines that set Newton's d, or none for another algorithm."""
    if not config.optimizer.uses_hessian:
        return []
    is_damped = bool(config.line_search)
    return [f"d = compute_newton_direction(hessian(theta{rows_argument}), g, damp={is_damped})"]


def generate_line_search(config: TrainingConfig, state_names: str, rows_argument: str) -> list[str]:
    """Return the lines that select the rate and update `state_names`: theta and the state."""
    is_exact = config.line_search == "exact"
    generate_search = _generate_exact_search if is_exact else _generate_backtracking
    return [
        f"old_cost = cost(theta{rows_argument})",
        f"derivative = g @ (update({state_names}, g, 1.0, t)[0] - theta)",
        *generate_search(config, f"update({state_names}, g, rate, t)[0]", rows_argument),
        f"[{state_names}] = update({state_names}, g, rate, t)",
    ]


def _generate_backtracking(config: TrainingConfig, moved: str, rows_argument: str) -> list[str]:
    max_cost = f"old_cost + {format_float(backtracking.ARMIJO_CONSTANT)} * rate * derivative"
    if config.optimizer.uses_hessian:
        max_cost += f" + {backtracking.COST_RESOLUTION} * abs(old_cost) * (rate == 1)"
    return [
        "# Halve the rate until the cost falls far enough (the Armijo condition).",
        "rate = 1.0",
        f"for _ in range({backtracking.MAX_TRIAL_COUNT} if -np.inf < derivative <= 0 else 0):",
        f"    trial_cost = cost({moved}{rows_argument})",
        f"    if trial_cost <= {max_cost}:",
        "        break",
        "    rate /= 2",
        "else:",
        "    rate = 0.0",
    ]


def _generate_exact_search(_: TrainingConfig, moved: str, rows_argument: str) -> list[str]:
    arguments = f"move(rate){rows_argument}"
    return [
        "# Take the rate with the least cost.",
        f"move, tangent = make_path(lambda rate: {moved}, theta)",
        "",
        "def measure(rate):",
        f"    return rate, cost({arguments}), gradient({arguments}) @ tangent(rate)",
        "",
        "def costs(rates):",
        f"    return np.array([cost({arguments}) for rate in rates])",
        "",
        'with np.errstate(all="ignore"):',
        "    best = -np.inf < derivative < 0 and minimize_along_path(measure, costs, old_cost)",
        "rate = best[0] if best else 0.0",
    ]
