"""The MathML dialect, which browsers typeset natively."""

import html

from explainer.printing.characters import sanitize_text
from explainer.printing.markup_boxes import Dialect


def escape_html(text: str) -> str:
    """Return `text` sanitized and escaped for HTML."""
    return html.escape(sanitize_text(text))


def _format_infix_operator(operator: str) -> str:
    return f'<mo form="infix">{operator}</mo>'


def _format_fixed_fence(fence: str) -> str:
    return f'<mo stretchy="false" lspace="0" rspace="0">{fence}</mo>'


_MROW_TEMPLATE = "<mrow>%s</mrow>"

# fmt: off
MATHML = Dialect(
    format_letter=lambda letter: f"<mi>{escape_html(letter)}</mi>",
    format_word=lambda text: f"<mtext>{escape_html(text)}</mtext>",
    format_digits=lambda digits: f"<mn>{digits}</mn>",
    symbols={
        "+": _format_infix_operator("+"), "-": _format_infix_operator("−"),
        "·": _format_infix_operator("⋅"), "×": _format_infix_operator("×"),
        "=": _format_infix_operator("="),
        "←": '<mo form="infix" stretchy="false">←</mo>', "≈": _format_infix_operator("≈"),
        "<": _format_infix_operator("&lt;"), ">": _format_infix_operator("&gt;"),
        "(": "(", ")": ")", "|": "|",
        "⊙": _format_infix_operator("⊙"), "⋮": "<mi>⋮</mi>", "⋱": "<mi>⋱</mi>", "‖": "‖",
        "Σ": "<mo>∑</mo>", "Π": "<mo>∏</mo>", "!": "<mo>!</mo>",
        "∂": "<mi>∂</mi>", "⋯": "<mi>⋯</mi>", "T": "<mtext>T</mtext>",
        "thin": '<mspace width="0.17em"></mspace>',
        "blank": '<mspace class="ex-blank" width="5em" height="1.1em" depth="0.5em"></mspace>',
    },
    templates={
        "negative": '<mo form="prefix">−</mo>%s', "comma": "%s<mo>,</mo>",
        "spaced": '%s<mspace width="2em"></mspace>',
        "(": f"{_format_fixed_fence('(')}%s{_format_fixed_fence(')')}",
        "tall (": "<mrow><mo>(</mo>%s<mo>)</mo></mrow>",
        "|": f"{_format_fixed_fence('|')}%s{_format_fixed_fence('|')}",
        "tall |": '<mrow><mo form="prefix">|</mo>%s<mo form="postfix">|</mo></mrow>',
        "opening": _format_fixed_fence("%s"), "closing": _format_fixed_fence("%s"),
        "tall opening": '<mo form="prefix" minsize="2.2em" maxsize="2.4em">%s</mo>',
        "tall closing": '<mo form="postfix" minsize="2.2em" maxsize="2.4em">%s</mo>',
        "hat": '<mover accent="true">%s<mo stretchy="false">ˆ</mo></mover>',
        "wide hat": '<mover accent="true">%s<mo>ˆ</mo></mover>',
        "bar": '<mover accent="true">%s<mo stretchy="false">¯</mo></mover>',
        "wide bar": '<mover accent="true">%s<mo>‾</mo></mover>',
        "prime": '<mrow>%s<mtext class="ex-prime">′</mtext></mrow>',
        "bold": '<mrow class="ex-bold">%s</mrow>',
        "sub": f"<msub>%s{_MROW_TEMPLATE}</msub>",
        "sup": f"<msup>{_MROW_TEMPLATE}{_MROW_TEMPLATE}</msup>", "group": "%s",
        "atom": _MROW_TEMPLATE,
        "frac": f"<mfrac>{_MROW_TEMPLATE}{_MROW_TEMPLATE}</mfrac>", "sqrt": "<msqrt>%s</msqrt>",
        "limits": f"<munderover>%s{_MROW_TEMPLATE}{_MROW_TEMPLATE}</munderover>",
        "lower limit": f"<munder>%s{_MROW_TEMPLATE}</munder>",
        "‖": f"<mrow>{_format_fixed_fence('‖')}%s{_format_fixed_fence('‖')}</mrow>",
        "tall ‖": '<mrow><mo form="prefix">‖</mo>%s<mo form="postfix">‖</mo></mrow>',
        "[": f"{_format_fixed_fence('[')}%s{_format_fixed_fence(']')}",
        "number array": '%.0s<mrow class="ex-numbers"><mo>[</mo><mtable><mtr><mtd>'
        "%s</mtd></mtr></mtable><mo>]</mo></mrow>",
        "labeled": '<mover><mrow>%s</mrow>'
        '<mrow scriptlevel="0" displaystyle="true">%s</mrow></mover>',
        "marked cell": "%s",
        "function": "<mi>%s</mi>",
        "marked": '<mrow class="ex-marked">%s</mrow>', "tint": '<mrow class="ex-%s">%s</mrow>',
        "array": "<mrow><mo>[</mo><mtable><mtr><mtd>%s</mtd></mtr></mtable><mo>]</mo></mrow>",
        "next cell": "</mtd><mtd>", "next row": "</mtd></mtr><mtr><mtd>",
    },
    separator="",
)
# fmt: on
