"""JSON lines of a parameter group, printed once with placeholders and filled in per member."""

from collections.abc import Callable, Iterator

from explainer.printing.latex import to_latex
from explainer.printing.terminal_boxes import format_symbol
from explainer.symbolic.differentiation.scalar_gradient import ParameterGroup
from explainer.symbolic.differentiation.steps import DerivationStep
from explainer.symbolic.expressions import SymbolStyle, Variable
from explainer.symbolic.str_printer import quote_name

JsonLines = list[dict[str, str]]

_PRINTERS: dict[str, Callable[[Variable], str]] = {
    "why": lambda variable: format_symbol(variable.style, variable.is_per_row),
    "formula": lambda variable: quote_name(variable.name),
    "latex": to_latex,
}


def iter_group_lines(
    group: ParameterGroup, serialize_steps: Callable[[list[DerivationStep]], JsonLines]
) -> Iterator[tuple[Variable, JsonLines]]:
    """Yield each parameter of `group` with the serialized lines of its derivation."""
    templates: dict[tuple[SymbolStyle, SymbolStyle], tuple[JsonLines, dict[str, list[str]]]] = {}
    for parameter, x in group.members.items():
        symbol_styles = (
            _make_placeholder_style(parameter.style, "ʬ"),
            _make_placeholder_style(x.style, "ʭ"),
        )
        if symbol_styles not in templates:
            replacements = {
                variable: Variable(
                    symbol_style.base[0] * 3, variable.role, symbol_style, variable.is_per_row
                )
                for variable, symbol_style in zip(
                    (group.parameter, group.input), symbol_styles, strict=True
                )
            }
            steps = [step.substitute(replacements) for step in group.partial.steps]
            placeholders = {
                key: [*map(printer, replacements.values())] for key, printer in _PRINTERS.items()
            }
            templates[symbol_styles] = serialize_steps(steps), placeholders
        template, placeholders = templates[symbol_styles]
        lines = [line.copy() for line in template]
        for key, (parameter_placeholder, input_placeholder) in placeholders.items():
            parameter_text, input_text = _PRINTERS[key](parameter), _PRINTERS[key](x)
            for line in lines:
                line[key] = (
                    line[key]
                    .replace(parameter_placeholder, parameter_text)
                    .replace(input_placeholder, input_text)
                )
        yield parameter, lines


def _make_placeholder_style(symbol_style: SymbolStyle, character: str) -> SymbolStyle:
    """Return a unique style that gets the same spacing and brackets as `symbol_style`."""
    return SymbolStyle(
        character * min(len(symbol_style.base), 2),
        symbol_style.subscript and "0",
        symbol_style.accent,
        symbol_style.is_bold,
    )
