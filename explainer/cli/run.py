"""`explainer run`."""

from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.progress_bar import show_progress_bar
lazy from explainer.api.result import Result
lazy from explainer.pipeline.solve import solve_problem


@define_command(
    "run houses",
    'run houses --start "theta0=60000,theta1=468" --rate 1e-7 --steps 3',
    'run homes.csv --target price --features "size,rooms" --test 0.2 -o notes.pdf',
    'run --objective "(x - 3)^2" --rate 0.1 --steps 5 --show "0,1,2"',
)
@add_output_options
@add_problem_options()
def run(arguments: ProblemArguments, output: OutputOptions) -> None:
    """Print the worked run: the set-up, the derivation, chosen steps and the result.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    An option overrides the key of the same name in a problem file.
    """
    problem = arguments.load_trainable()
    output.reject_overwrite(arguments.get_source_paths(problem))

    with show_progress_bar() as progress:
        result = solve_problem(problem, progress=progress)
    output.write(Result(result))
