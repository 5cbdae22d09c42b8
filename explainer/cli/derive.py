"""`explainer derive`."""

import click

from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options
lazy from explainer.api.derivation import Derivation


@define_command(
    "derive houses",
    "derive --model logistic --detail full",
    'derive --objective "x^3 - 3*x + y^2" --order 2',
    'derive --model "y = a*exp(b*x)" --cost mse -o homework.tex --fragment',
)
@click.option(
    "--order",
    type=click.IntRange(1, 2),
    default=1,
    metavar="1|2",
    help="With 2, also the Hessian, convexity and an objective's stationary points.",
)
@add_output_options
@add_problem_options()
def derive(arguments: ProblemArguments, output: OutputOptions, order: int) -> None:
    """Print how the cost is built and each partial derivative is found. It needs no data.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    With no data, names that start with x are inputs and the rest are parameters.
    """
    problem = arguments.load()
    output.reject_overwrite(arguments.get_source_paths(problem))

    output.write(Derivation.from_problem(problem, order=order))
