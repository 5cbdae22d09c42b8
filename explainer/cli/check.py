"""`explainer check`."""

import re
import shlex
from itertools import takewhile
from typing import BinaryIO

import click

from explainer.cli.command import define_command
from explainer.cli.output_options import OutputOptions, add_output_options
from explainer.cli.problem_options import ProblemArguments, add_problem_options, decode_argument
from explainer.cli.progress_bar import show_progress_bar
from explainer.errors import InputError
from explainer.files import decode_text
from explainer.problem.options import parse_option
from explainer.tutor.worksheets.kinds import MAX_VARIANT_COUNT, parse_kinds
lazy from explainer.api.check import Check
lazy from explainer.data.loader import is_workbook
lazy from explainer.pipeline.solve import solve_problem
lazy from explainer.tutor.answers.parser import parse_entries
lazy from explainer.tutor.classroom.column_roles import is_answer_header
lazy from explainer.tutor.worksheets.variant_generation import generate_variants

EXIT_INCORRECT_ANSWER = 1
_MAX_FILE_BYTES = 1_000_000
_MAX_TITLE_LINES = 5


@define_command(
    'check homework.toml --answer "cost@0 = 6.33" --answer "theta1@1 = 23/30"',
    'check houses --answer "gradient.theta1 = mean((yhat - y)*size)"',
    "check homework.toml --variant 17 --answers sam.txt",
    "check homework.toml --answers my-working.txt -o feedback.pdf",
)
@click.option(
    "--answer",
    "answer_texts",
    metavar='"QUANTITY = ..."',
    multiple=True,
    help="A number or a formula for cost@0, theta1@1, gradient.theta1@0, prediction.2@0 (row 2) "
    "and so on. Without @, gradient.theta1 is the formula. Give it once for each answer.",
)
@click.option(
    "--answers",
    "file",
    metavar="FILE",
    type=click.File("rb"),
    help="A file with an answer on each line (- for standard input). A line that starts with = "
    "is the next line of a derivation.",
)
@click.option(
    "--variant",
    type=click.IntRange(1, MAX_VARIANT_COUNT),
    metavar="N",
    help="Mark sheet N of a worksheet. Give the PROBLEM, --kind, --seed and options that made it.",
)
@click.option("--kind", metavar="KIND", help="The worksheet's kind, with --variant.")
@add_output_options
@add_problem_options(metavar="PROBLEM")
def check(
    arguments: ProblemArguments,
    output: OutputOptions,
    answer_texts: tuple[str, ...],
    file: BinaryIO | None,
    variant: int | None,
    kind: str | None,
) -> int:
    """Mark your numbers and formulas, and find the mistake behind any that is wrong.

    PROBLEM is a data file, a problem file (.toml) or an example. The exit status is 1 if an
    answer is not right or cannot be read.
    """
    if kind and not variant:
        raise InputError(
            "--kind names a worksheet. Say which sheet to mark too, as in --variant 1."
        )
    seed = arguments.overrides.pop("seed", 0) if variant else 0
    problem = arguments.load() if variant else arguments.load_trainable()
    path = str(getattr(file, "name", "<stdin>"))
    output.reject_overwrite([*arguments.get_source_paths(problem), path])
    if not answer_texts and file is None:
        raise InputError(
            'Give an answer, as in --answer "cost@0 = 6.33", or a file: --answers FILE'
        )
    if file is not None and path == "<stdin>" and problem.data == "-":
        raise InputError("The data and the answers cannot both be piped in. Put one in a file.")
    lines = [] if file is None else _read_answer_lines(file, path)

    if variant:
        kinds, seed = parse_kinds(kind or "update"), parse_option("seed", seed)
        result = generate_variants(problem, kinds, variant, seed, output.style)[-1].result
    else:
        with show_progress_bar() as progress:
            result = solve_problem(problem, progress=progress)
    answers = parse_entries(result, lines, path.replace("<stdin>", "standard input"))
    lines = [*decode_argument(text).splitlines() for text in answer_texts]
    answers += parse_entries(result, lines, earlier=answers)
    check_result = Check(result, answers)
    output.write(check_result)
    return 0 if check_result.correct else EXIT_INCORRECT_ANSWER


def _is_class_header(line: str, path: str) -> bool:
    """Return whether `line` is the header of a table of a class's answers."""
    cells = [cell.strip(' "') for cell in re.split("[,;\t]", line)]
    if len(cells) < 2 or re.search(r"[=≈←→]|: *[-−.\d]", line) or line.startswith("#"):
        return False
    is_table_file = path.lower().endswith((".csv", ".tsv")) and not re.search(r"\s[-−.\d]", line)
    return is_table_file or is_answer_header(cells)


def _read_answer_lines(file: BinaryIO, path: str) -> list[str]:
    content = file.read(_MAX_FILE_BYTES + 1)
    lines = [] if is_workbook(content) else decode_text(content).lstrip("\ufeff").splitlines()
    leading_lines = takewhile(lambda line: "=" not in line, lines[:_MAX_TITLE_LINES])
    if is_workbook(content) or any(_is_class_header(line, path) for line in leading_lines):
        raise InputError(
            f"{path} is a table, and check reads one student's answers, one on each line. "
            f"To mark a class, use: explainer grade PROBLEM --answers {shlex.quote(path)}"
        )
    if len(content) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is over 1 MB, too large for --answers. Check the file name.")
    return lines
