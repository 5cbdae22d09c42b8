"""`explainer sweep`."""

import click

from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options, decode_argument
from explainer.cli.progress_bar import show_progress_bar
from explainer.errors import InputError
from explainer.problem.variation import MAX_VALUE_COUNT, parse_variation
lazy from explainer.api.sweep import Sweep
lazy from explainer.pipeline.sweep import run_sweep


@define_command(
    'sweep homes --vary "l2=0,1,10" --test 0.25',
    'sweep homes --vary "l2=0.01,0.1,1,10" --folds 4 -o ridge.pdf',
    'sweep prius --vary "features=year;year,mileage" --model linear --folds 5',
)
@click.option(
    "--vary",
    metavar="KEY=VALUE,...",
    multiple=True,
    help=f"A key and up to {MAX_VALUE_COUNT} values. Put semicolons between lists of names.",
)
@click.option("--folds", type=int, metavar="K", help="Score each value by K-fold cross-validation.")
@add_output_options
@add_problem_options()
def sweep(
    arguments: ProblemArguments, output: OutputOptions, vary: tuple[str, ...], folds: int | None
) -> None:
    """Train once for each value of a key, and compare the runs on rows that they have not seen.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    """
    if len(vary) != 1:
        raise InputError('Give --vary once, with one key and its values: --vary "l2=0,1,10"')
    variation = parse_variation(decode_argument(vary[0]))
    supplies_data = variation.key in ("data", "table", "objective")
    problem = arguments.load() if supplies_data else arguments.load_trainable()
    output.reject_overwrite(arguments.get_source_paths(problem))

    with show_progress_bar("Sweeping") as progress:
        result = run_sweep(problem, variation, folds, progress=progress)
    output.write(Sweep(result))
