"""The worksheet kind `newton`: its synthetic problems and its parts."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from random import Random
from typing import Any

from explainer.document import AnswerSpace, Block, EquationLine, Equations, Style, Text, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.quantities.registry import QuantityId
from explainer.reports.step.equation_formatter import EquationFormatter
from explainer.reports.step.linear_solve import iter_solution_blocks
from explainer.training.algorithms.newton import HESSIAN
from explainer.training.optimizers import DIRECTION, G
from explainer.tutor.worksheets import step_parts
from explainer.tutor.worksheets.variant import Part, UnsuitableVariantError

MAX_NEWTON_PARAMETERS = 3
_ROUND_DETERMINANTS = (8, 16, 20, 32, 40, 50, 80, 100)  # dividing by these gives short decimals


def generate_newton_problem(rng: Random) -> dict[str, Any]:
    """Return a cubic in x and y whose Hessian at the start is positive definite, with integers."""
    while True:
        x, y = rng.randint(1, 3), rng.choice((-3, -2, -1, 1, 2, 3))
        cubic, mixed, square = rng.randint(1, 2), rng.choice((-4, -2, 2, 4)), rng.randint(1, 5)
        if 12 * cubic * x * square - mixed**2 in _ROUND_DETERMINANTS:
            terms = {"x^3": cubic, "x*y": mixed, "y^2": square, "x": -rng.randint(1, 9)}
            objective = " + ".join(f"{factor}*{term}" for term, factor in terms.items())
            objective = f" {objective}".replace("+ -", "- ").replace(" 1*", " ").strip()
            start = {"x": x, "y": y}
            return {
                "objective": objective,
                "start": start,
                "optimizer": "newton",
                "rate": 1,
                "steps": 1,
            }


def _build_part(
    formatter: EquationFormatter,
    prompt: Text,
    quantities: list[QuantityId],
    solution: tuple[Block, ...],
    line_count: int,
) -> Part:
    boxes = step_parts.build_answer_boxes(map(formatter.evaluator.get_symbol, quantities))
    answers = step_parts.build_labelled_answers(formatter, quantities)
    return Part(prompt, (AnswerSpace(line_count), boxes), solution, tuple(quantities), answers)


def _iter_solve_parts(formatter: EquationFormatter) -> Iterator[Part]:
    evaluator = formatter.evaluator
    if evaluator.newton_system.definiteness != "positive":
        raise UnsuitableVariantError("the Hessian is not positive definite")
    parameters, hessian = evaluator.model.parameters, evaluator.build_quantity("hessian")
    indices = combinations_with_replacement(range(len(parameters)), 2)
    entries = [hessian.with_index(index) for index in indices]
    prompt = format_text(
        "Find the Hessian {hessian} at step {step}, with its rows in the order of the parameters.",
        hessian=HESSIAN,
        step=str(evaluator.step),
    )
    solution = Equations((EquationLine(HESSIAN, (formatter.format_array(hessian),)),))
    yield _build_part(formatter, prompt, entries, (solution,), 4)
    prompt = format_text("Solve {hessian}{d} = {g} for {d}.", hessian=HESSIAN, d=DIRECTION, g=G)
    directions = [evaluator.build_quantity("direction", item.name) for item in parameters]
    yield _build_part(formatter, prompt, directions, tuple(iter_solution_blocks(formatter)), 4)


def iter_newton_parts(result: TrainingResult, style: Style) -> Iterator[Part]:
    """Yield the parts of each update: the gradient, the Hessian, the linear solve and the move."""
    for part in step_parts.build_step_parts(result, style):
        if (first := part.quantities[0]).kind != "parameter":
            yield part
            continue
        formatter = step_parts.make_step_formatter(result, (first.step or 1) - 1, style)
        yield from _iter_solve_parts(formatter)
        lines = (formatter.build_line(item, show_formula=False) for item in part.quantities)
        yield _build_part(
            formatter, part.prompt, list(part.quantities), (Equations(tuple(lines)),), 2
        )
