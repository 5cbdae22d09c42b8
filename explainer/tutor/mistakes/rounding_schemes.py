"""Schemes by which intermediate values are rounded in a hand calculation."""

from explainer.quantities.overrides import Rounding

_STAGE_GROUPS = (
    {"parameter"},
    {"gradient"},
    {"parameter", "gradient", "state"},
    {"row"},
    {"error"},
    {"term"},
    {"parameter", "error"},
    {"input"},
    {"statistic"},
    {"statistic", "input"},
    {"parameter", "row"},
    {"parameter", "gradient", "state", "input"},
    {"parameter", "gradient", "state", "input", "row"},
    {"parameter", "gradient", "state", "input", "row", "statistic"},
    {"parameter", "gradient", "state", "input", "row", "statistic", "term"},
)


def list_roundings(stages: frozenset[str], is_loose: bool = False) -> list[Rounding]:
    """Return the rounding schemes restricted to `stages`.

    If `is_loose`, they keep two decimal places, which may be fewer digits than an answer needs.
    """
    precisions = [(3, False), (4, False), (3, True), (4, True), (5, False), (5, True), (6, False)]
    groups = dict.fromkeys(frozenset(group & stages) for group in _STAGE_GROUPS if group & stages)
    return [
        Rounding(group, *precision)
        for precision in ([(2, True)] if is_loose else precisions)
        for group in groups
    ]
