"""The names that `--sections` accepts, and the selection of a report's sections."""

import re
from collections.abc import Callable, Iterable, Mapping

from explainer.document import Block, Style
from explainer.errors import InputError
from explainer.text_format import format_list
lazy from explainer.quantities.registry import QuantityId

SECTION_DESCRIPTIONS = {
    "data": "the rows that are used",
    "scaling": "how the inputs are scaled",
    "model": "the model's formulas",
    "conventions": "what courses differ on",
    "cost": "how the cost is built",
    "derivation": "the partial derivatives, rule by rule",
    "graph": "the computation graph",
    "updates": "the worked steps",
    "figures": "the plots",
    "result": "where it ended, and why",
    "predictions": "the predictions, worked out",
    "scores": "how well it fits",
}
DERIVATION_SECTIONS = ("model", "cost", "derivation")
COMPARISON_SECTIONS = ("model", "cost", "predictions", "result", "figures")
DATA_SECTIONS = ("data", "figures")
SWEEP_SECTIONS = ("result", "figures")
_SECTIONS_BY_KIND = {
    "prediction": "predictions",
    **dict.fromkeys(("cost", "likelihood", "log-likelihood"), "cost"),
    **dict.fromkeys(("node", "node-gradient"), "graph"),
}

type SectionBuilder = Callable[[], Iterable[Block]]


def parse_sections(value: str | Iterable[str] | None) -> frozenset[str] | None:
    """Return the section names in `value`, a comma-separated string or a list; None for None."""
    if value is None:
        return None
    text = ",".join(map(str, value)) if isinstance(value, Iterable) else str(value)
    names = re.findall(r"[^\s,]+", (value if isinstance(value, str) else text).lower())
    choices = format_list(list(SECTION_DESCRIPTIONS))
    if not names:
        raise InputError(f"sections is empty. The sections are {choices}.")
    for name in names:
        if name not in SECTION_DESCRIPTIONS:
            raise InputError(f"There is no section “{name}”. The sections are {choices}.")
    return frozenset(names)


def list_quantity_sections(quantities: Iterable[QuantityId]) -> list[str]:
    """Return the names of the sections that work out any of `quantities`, in print order."""
    names = set()
    for quantity in quantities:
        if quantity.kind in ("shift", "spread", "data"):
            names.add("scaling")
        else:
            names.add("derivation" if quantity.step is None else "updates")
            names.add(_SECTIONS_BY_KIND.get(quantity.kind, ""))
    return [name for name in SECTION_DESCRIPTIONS if name in names]


def check_sections(style: Style, available_names: tuple[str, ...]) -> None:
    """Raise InputError if `style.sections` selects none of `available_names`."""
    if style.sections is None or style.sections.intersection(available_names):
        return
    if not available_names:
        raise InputError(
            "--sections cannot divide this printout, which has none of a report's sections. "
            "Remove it, or print the problem's own report with explainer run."
        )
    raise InputError(
        f"This printout has no section {' or '.join(sorted(style.sections))}. "
        f"Its sections are {format_list(list(available_names))}."
    )


def build_sections(
    builders: Mapping[str, SectionBuilder],
    style: Style,
    substitutes: Mapping[str, SectionBuilder] | None = None,
) -> tuple[Block, ...]:
    """Return the blocks of the sections that `style` selects; other builders are not called.

    `substitutes[name]` builds the definitions that other sections need if `name` is omitted.
    """
    selected_builders = (
        builder if style.includes_section(name) else (substitutes or {}).get(name, tuple)
        for name, builder in builders.items()
    )
    blocks = tuple(*builder() for builder in selected_builders)
    if not blocks:
        names = format_list([name for name in builders if style.includes_section(name)])
        raise InputError(f"This problem has nothing to print in {names}. Add to --sections.")
    return blocks
