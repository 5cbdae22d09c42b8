"""`explainer walk`."""

import os

from explainer.cli.command import define_command
from explainer.cli.problem_options import ProblemArguments, add_problem_options
from explainer.cli.screen_options import add_screen_options
from explainer.tui.settings import Settings
lazy from explainer.data.loader import load_table
lazy from explainer.tui.launcher import launch_app
lazy from explainer.tui.screens.home.screen import HomeScreen
lazy from explainer.tui.walkthrough.screen import WalkthroughScreen


@define_command(
    "walk houses",
    "walk houses --rate 0.1 --present",
    'walk homes.csv --target price --features "size,rooms"',
    'walk --objective "(x - 3)^2" --rate 0.1',
)
@add_screen_options
@add_problem_options()
def walk(arguments: ProblemArguments, settings: Settings) -> int:
    """Step through the derivation, and then through each update, with its numbers and plots.

    PROBLEM is a data file (- for standard input), a problem file (.toml) or an example.
    With none, it offers the examples. On screen, ? shows the keys and q quits.
    """
    if arguments.source is None and not arguments.overrides:
        return launch_app(lambda: HomeScreen(should_focus_examples=True), settings)

    problem, table = arguments.load_trainable(), None
    # Read a pipe before stdin is reopened as the terminal, and report a missing file early.
    if problem.data is not None and not (os.path.isfile(problem.data) and os.isatty(0)):
        table = load_table(problem)
    return launch_app(lambda: WalkthroughScreen(problem, table, has_opening=True), settings)
