"""`explainer data`."""

from explainer.api.renderable import Renderable
from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.progress_bar import show_progress_bar
from explainer.errors import InputError
from explainer.reports.sections import DATA_SECTIONS
lazy from explainer.data.loader import load_table
lazy from explainer.reports.table.summary import build_data_dict, build_data_document


@define_command("data homes", "data sales.xlsx --sheet 2024 --target profit", "data - < prices.csv")
@add_output_options
@add_problem_options(metavar="FILE")
def data(arguments: ProblemArguments, output: OutputOptions) -> None:
    """Show how a file was read, a summary of each column, and scatter plots.

    FILE is a data file (- for standard input), a problem file (.toml) or an example.
    """
    problem = arguments.load()
    output.reject_overwrite(arguments.get_source_paths(problem))

    with show_progress_bar("Reading") as progress:
        table = load_table(problem, progress)
    if table is None:
        raise InputError("There is no table to show. Name a file: explainer data prices.csv")
    output.write(
        Renderable(
            lambda style: build_data_document(table, problem, str(arguments), style),
            lambda _: build_data_dict(table),
            lambda script: script.generate_table_script(table),
            section_names=DATA_SECTIONS,
        )
    )
