"""The dialog for entering an objective function."""

from explainer.document import format_inline_list
from explainer.errors import InputError
from explainer.printing.inline import format_inline
from explainer.problem.options import make_problem
from explainer.problem.schema import Problem
from explainer.symbolic.model.construction import build_model
from explainer.tui.widgets.dialogs import PromptDialog

_EXAMPLE = "(x - 3)^2 + 2*y^2"


def build_objective_prompt() -> PromptDialog[Problem]:
    """Return a prompt that parses its input as a problem with an `objective`."""
    question = "Descent will look for its lowest point. Use any letters, the signs\n"
    question += "+ - * / ^ and functions such as sin, exp, log and abs."
    return PromptDialog(
        "Type a function",
        question,
        _parse_objective,
        placeholder=_EXAMPLE,
        describe=_describe_objective,
    )


def _parse_objective(text: str) -> Problem:
    if not text.strip():
        raise InputError(f"Type a function, such as {_EXAMPLE}")
    problem = make_problem({"objective": text})
    build_model(problem, None)
    return problem


def _describe_objective(problem: Problem) -> str:
    names = format_inline(format_inline_list(build_model(problem, None).parameters))
    return f"✓ Descent will adjust {names}. Press enter to begin."
