"""The names of Adam's paper: m and v for the averages that the optimizer calls v and s."""

import re

from explainer.symbolic.model.symbol_table import SymbolTable, build_symbol_table
from explainer.tutor.answers.answer import RELATION_SIGN
lazy from explainer.pipeline.solve import TrainingResult

_MOMENT = re.compile(
    r"(?<![\w.\\])(?:\\hat *\{? *(?P<accented>[mv]) *\}?|(?P<letter>[mv])(?P<hat>_?hat|\u0302)?)"
    r"(?![^\W\d_])(?P<suffix>[_.]\{?\\?[^\W\d]\w*\}?)?"
)
_OWN_LETTERS = {"m": "v", "v": "s"}


def _match_moment(result: TrainingResult, statement: str) -> re.Match[str] | None:
    """Return the moment that `statement` assigns, unless that name is a variable of the model."""
    name = RELATION_SIGN.split(statement, maxsplit=1)[0].partition("@")[0].strip()
    model = result.prepared.model
    variable = build_symbol_table(model).find(re.sub(r"\.[0-9]+$", "", name))
    return None if variable in model.variables else _MOMENT.match(name)


def names_first_moment(result: TrainingResult, statement: str) -> bool:
    """Return whether the optimizer is Adam and `statement` gives its m."""
    if result.run.config.optimizer.name != "adam":
        return False
    match = _match_moment(result, statement)
    return match is not None and "m" in match.group("accented", "letter")


def rename_moments(result: TrainingResult, statement: str) -> str:
    """Return `statement`, which is in the paper's names, in those of the optimizer.

    Outside the update of a moment, a bare m or v keeps its meaning, such as the row count.
    """
    is_moment_update = _match_moment(result, statement) is not None
    model_variables = SymbolTable(result.prepared.model.variables)

    def rename_moment(match: re.Match[str]) -> str:
        letter, suffix = match["accented"] or match["letter"], match["suffix"] or ""
        hat = "hat" if match["accented"] or match["hat"] else ""
        if not (is_moment_update or hat) or model_variables.find(match[0]):
            return match[0]
        return _OWN_LETTERS[letter] + hat + (suffix if match.start() == 0 else "")

    return _MOMENT.sub(rename_moment, statement)
