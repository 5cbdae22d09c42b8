"""`explainer graph`."""

import functools
from typing import Literal

import click

from explainer.cli.command import SectionOption, define_command
from explainer.cli.output_options import OutputOptions, build_output_decorator
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.progress_bar import show_progress_bar
lazy from explainer.api.graph import Graph
lazy from explainer.api.result import Result
lazy from explainer.pipeline.prepare import prepare_problem
lazy from explainer.pipeline.solve import solve_problem
lazy from explainer.reports.graph.report import GraphReport

_make_option = functools.partial(click.option, cls=SectionOption, section="The graph")


def _parse_step(ctx: click.Context, param: click.Parameter, text: str) -> int | Literal["last"]:
    if text == "last":
        return "last"
    if not text.isdecimal() or len(text) > 18:
        raise click.BadParameter(f"{text!r} is not a step. Write a whole number from 0, or last.")
    return int(text)


@define_command(
    'graph --objective "(x + y)*z" --start "x=-2,y=5,z=-4"',
    "graph houses --step 3 --row 2 -o graph.svg",
    "graph xor --shade gradient -o network.pdf",
)
@_make_option("--step", default="0", callback=_parse_step, metavar="K", help="A step, or last.")
@_make_option("--row", type=int, metavar="I", help="The row whose loss is drawn. The default is 1.")
@_make_option(
    "--fold/--no-fold",
    default=None,
    help="One node for each definition, or for each operation. A large graph is folded.",
)
@_make_option("--node", metavar="NAME", help="Highlight this node, and trace its gradient.")
@_make_option(
    "--shade",
    type=click.Choice(["value", "gradient"]),
    default="value",
    help="What shades a network's units and weights.",
)
@build_output_decorator({".svg": "svg"})
@add_problem_options()
def graph(
    arguments: ProblemArguments,
    output: OutputOptions,
    step: int | Literal["last"],
    row: int | None,
    fold: bool | None,
    node: str | None,
    shade: Literal["value", "gradient"],
) -> None:
    """Draw the computation graph: values go forward, and gradients come back.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    With data, the graph is that of one row's loss. It can also be written as .svg.
    """
    problem = arguments.load_trainable()
    output.reject_overwrite(arguments.get_source_paths(problem))

    with show_progress_bar() as progress:
        if step == 0:  # needs no training
            prepared = prepare_problem(problem, progress=progress)
            report = GraphReport(prepared, prepared.initial_parameters, 0, row, fold, node, shade)
            result = Graph(report)
        else:
            run = Result(solve_problem(problem, progress=progress))
            result = run.graph(step, row, fold=fold, node=node, shade=shade)
    output.write(result)
