"""`explainer compare`."""

import click

from explainer.api.renderable import Renderable
from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.errors import InputError
from explainer.problem.options import parse_values
from explainer.reports.sections import COMPARISON_SECTIONS
lazy from explainer.reports.comparison.guesses import (
    build_comparison_dict,
    build_comparison_document,
    prepare_guesses,
)


@define_command(
    'compare houses --cost sae --guess "theta0=60000,theta1=468" --guess "theta0=80000,theta1=528"',
    'compare prius --guess "a1=0,a2=1" --guess "a1=1,a2=0"',
    'compare least-squares --guess "w=[1,3]" --guess "w=[2,3]"',
)
@click.option(
    "--guess",
    "guesses",
    metavar="NAME=VALUE,...",
    multiple=True,
    help="Values for the parameters, in the file's units. Give it once for each guess.",
)
@add_output_options
@add_problem_options(metavar="PROBLEM")
def compare(arguments: ProblemArguments, output: OutputOptions, guesses: tuple[str, ...]) -> None:
    """Work out the errors of each guess, and rank the guesses by their cost.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    """
    problem = arguments.load_trainable()
    output.reject_overwrite(arguments.get_source_paths(problem))
    if not guesses:
        raise InputError('Give each guess to compare, such as: --guess "theta0=1,theta1=2"')
    parsed_guesses = [parse_values("A guess", guess) for guess in guesses]

    output.write(
        Renderable(
            lambda style: build_comparison_document(problem, parsed_guesses, style),
            lambda _: build_comparison_dict(problem, parsed_guesses),
            lambda script: script.generate_comparison_script(
                *prepare_guesses(problem, parsed_guesses)[:2]
            ),
            section_names=COMPARISON_SECTIONS,
        )
    )
