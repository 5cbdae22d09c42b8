"""The command registry. Command NAME is the function NAME in `explainer.cli.NAME`."""

COMMANDS = {
    "learn": "Open one lesson of the course.",
    "walk": "Step through a problem on screen, one update at a time.",
    "run": "Print the worked run: set-up, derivation, steps and result.",
    "derive": "Print the derivation alone. It needs no data.",
    "graph": "Draw the computation graph, with its values and gradients.",
    "compare": "Rank guesses by their errors, side by side.",
    "sweep": "Train with several values of a key, and choose the best.",
    "data": "Show how a data file was read, and what is in it.",
    "check": "Mark your own numbers and formulas, and find the mistake.",
    "worksheet": "Make exercise sheets with their keys.",
    "grade": "Mark a whole class from a spreadsheet of its answers.",
    "lessons": "List the lessons and the examples.",
    "site": "Write the course as web pages, for any phone.",
    "serve": "Offer the course and the walk-through in a browser.",
}


def format_overview() -> str:
    """Return the text of `explainer --help`."""
    command_list = "\n".join(f"  {name:<10} {summary}" for name, summary in COMMANDS.items())
    return f"""\
Usage: explainer [COMMAND] [PROBLEM] [OPTIONS]

See how a model learns: every derivative, number and update of gradient descent.
With no command, it opens the course. PROBLEM is a data file, a problem file
(.toml) or the name of an example, such as houses.

Commands:
{command_list}

Examples:
  explainer walk houses
  explainer run my-data.csv --target price -o notes.pdf
  explainer derive --model "y = a*exp(b*x)" --cost mse

Options:
  -h, --help  Show this page, or after a command, that command's options.
  --version   Show the version.
  --light, --present, --ascii
              Open the course in light colours, for a projector, or in ASCII.

For completion with the Tab key, add this to ~/.bashrc (in zsh, say zsh_source):
  eval "$(_EXPLAINER_COMPLETE=bash_source explainer)\""""
