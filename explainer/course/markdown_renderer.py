"""Conversion of lesson Markdown to document blocks, with {values} and $formulas$ interpolated."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, get_args

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode
from sympy import Expr

from explainer.course.display_notation import Placeholders, convert_commands
from explainer.course.formula_reader import CONSTANTS, FormulaReader
from explainer.course.instructions import adapt_key_instructions
from explainer.course.lesson import Lesson, Medium, SourceSpan
from explainer.course.parser import get_node_source
from explainer.course.pictures import load_picture, resolve_picture_path
from explainer.course.value_resolution import ValueResolver
from explainer.document import (
    Block,
    BulletList,
    CodeBlock,
    EquationLine,
    Equations,
    Inline,
    Paragraph,
    Picture,
    Span,
    Style,
    TableBlock,
    TableRow,
    Text,
)
from explainer.errors import InputError
from explainer.names import NameIndex
from explainer.printing.inline import format_inline
from explainer.printing.matrices import build_number_matrix
from explainer.printing.number_format import MAX_DIGITS, choose_literal_digits, make_number
from explainer.symbolic.arrays import Ones
from explainer.symbolic.evaluation import evaluate_expression
from explainer.symbolic.expressions import (
    PI,
    IndexSum,
    MatrixLiteral,
    Neg,
    NumberLiteral,
    find_variables,
)
from explainer.symbolic.model.symbol_table import build_symbol_table

_VALUE = re.compile(r"\{([^{}]+)\}")
# As in Pandoc, so that "$5 and $10" stays prose.
_FORMULA = re.compile(r"\$(?!\s)([^$]+)(?<!\s)\$(?!\d)")
_DIGITS_SUFFIX = re.compile(r"(.+),\s*([0-9]{1,2})\s+digits?\s*", re.DOTALL)
_MEDIA_SUFFIX = re.compile(r"\{([a-z]+(?:[ ,]+[a-z]+)*)\}")
_RELATION = re.compile(r"(<-|[=←≈<>])")
_CONSTANT_VALUES = {CONSTANTS["e"]: math.e, PI: math.pi}


def _parse_interpolation(state: StateInline, silent: bool) -> bool:
    """Consume a {value} or $formula$ and return True, as a markdown-it inline rule."""
    for kind, pattern in (("value", _VALUE), ("formula", _FORMULA)):
        if match := pattern.match(state.src, state.pos, state.posMax):
            if not silent:
                state.push(kind, "", 0).content = match[1]
            state.pos = match.end()
            return True
    return False


def _parse_medium_span(state: StateInline, silent: bool) -> bool:
    """Consume `[text]{medium ...}` and return True, as a markdown-it inline rule."""
    if state.src[state.pos] != "[" or silent:
        return False
    label_end = state.md.helpers.parseLinkLabel(state, state.pos)
    match = _MEDIA_SUFFIX.match(state.src, label_end + 1, state.posMax)
    if label_end < 0 or not match:
        return False
    state.push("medium_open", "", 1).content = match[1]
    outer_end, state.pos, state.posMax = state.posMax, state.pos + 1, label_end
    state.md.inline.tokenize(state)
    state.push("medium_close", "", -1)
    state.pos, state.posMax = match.end(), outer_end
    return True


_INLINE_PARSER = MarkdownIt("commonmark", {"html": False})
_INLINE_PARSER.inline.ruler.after("escape", "interpolation", _parse_interpolation)
_INLINE_PARSER.inline.ruler.before("link", "medium_span", _parse_medium_span)


@lru_cache(maxsize=1024)
def _parse_inline(text: str) -> list[Token]:
    return _INLINE_PARSER.parseInline(text)[0].children or []


def list_picture_paths(lesson: Lesson) -> list[str]:
    """Return the paths of the picture files of `lesson`, omitting invalid ones."""
    paths = []
    for node in (*page.body for page in lesson.pages):
        if isinstance(node, SyntaxTreeNode) and node.type == "paragraph":
            for token in _parse_inline(get_node_source(node, lesson.entry).text):
                with suppress(InputError):
                    if token.type == "image":
                        target = str(token.attrs["src"])
                        paths.append(str(resolve_picture_path(target, lesson.entry.path)))
    return paths


class MarkdownRenderer:
    """Renders Markdown nodes with the values of `resolver`."""

    def __init__(self, resolver: ValueResolver, style: Style) -> None:
        self.resolver, self.style = resolver, style

    def render_blocks(self, node: SyntaxTreeNode) -> list[Block]:
        """Return the document blocks of the block-level `node`."""
        source = self._get_source(node)
        match node.type:
            case "paragraph":
                return list(self._iter_paragraph_blocks(source))
            case "blockquote":
                return [Paragraph(text, "note") for text in self._render_paragraphs(node)]
            case "bullet_list" | "ordered_list":
                return [
                    BulletList(tuple(self._render_paragraphs(node)), node.type == "ordered_list")
                ]
            case "table":
                return [self._render_table(node)]
            case "fence" if node.info.strip() == "math":
                return [Equations(tuple(map(self._render_equation, source.split_lines())))]
            case "fence" | "code_block":
                return [CodeBlock(node.content.rstrip("\n"), node.info.strip())]
            case "hr":
                return []
        raise source.build_error("A lesson cannot contain HTML. Write it in Markdown.")

    def _get_source(self, node: SyntaxTreeNode) -> SourceSpan:
        return get_node_source(node, self.resolver.lesson.entry)

    def _iter_paragraph_blocks(self, source: SourceSpan) -> Iterator[Block]:
        """Yield the pictures in the paragraph `source`, and the text around them."""
        for is_image, tokens in groupby(self._tokenize(source), lambda item: item.type == "image"):
            if is_image:
                yield from (self._render_picture(token, source) for token in tokens)
            elif text := self._render_tokens(tokens, source):
                yield Paragraph(text)

    def _render_picture(self, image: Token, paragraph: SourceSpan) -> Picture:
        source = paragraph.find_subspan(f"![{image.content}]")
        caption = self.render_text(source._replace(text=image.content))
        with source.locate_errors():
            if not caption:
                raise InputError("Give this picture a caption: ![What it shows](file.png)")
            return load_picture(str(image.attrs["src"]), caption, source.path)

    def _render_paragraphs(self, node: SyntaxTreeNode) -> list[Text]:
        return [
            text
            for descendant in node.walk()
            if descendant.type == "paragraph"
            and (text := self.render_text(self._get_source(descendant)))
        ]

    def _render_table(self, node: SyntaxTreeNode) -> TableBlock:
        header, *rows = (
            [self.render_text(self._get_source(cell)) for cell in row.children]
            for row in node.walk()
            if row.type == "tr"
        )
        cells = (
            [inlines[0] if len(inlines) == 1 else format_inline(inlines) for inlines in row]
            for row in rows
        )
        return TableBlock(tuple(header), tuple(TableRow(tuple(row)) for row in cells))

    def render_text(self, source: SourceSpan) -> Text:
        """Return the inline Markdown in `source` as document text."""
        return self._render_tokens(self._tokenize(source), source)

    def _tokenize(self, source: SourceSpan) -> list[Token]:
        """Return the inline tokens of `source`, without the spans for other media."""
        medium, tokens, visibility = self.resolver.lesson.medium, [], [True]
        for token in _parse_inline(adapt_key_instructions(source.text, medium)):
            if token.type == "medium_open":
                media = token.content.replace(",", " ").split()
                for name in sorted(set(media) - set(get_args(Medium))):
                    advice = NameIndex(get_args(Medium)).format_advice(name, "formats")
                    span = source.find_subspan(f"]{{{token.content}")
                    raise span.build_error(f"There is no format {name}. {advice}")
                visibility.append(visibility[-1] and medium in media)
            elif token.type == "medium_close":
                visibility.pop()
            elif visibility[-1]:
                tokens.append(token)
        return tokens

    def _render_tokens(self, tokens: Iterable[Token], source: SourceSpan) -> Text:
        """Return `tokens` as text, without the spaces that an omitted span or picture leaves."""
        inlines: list[Inline] = []
        for is_plain, group in groupby(
            self._iter_inlines(tokens, source), lambda inline: isinstance(inline, str)
        ):
            run = list(group)
            inlines += [re.sub(" {2,}", " ", "".join(map(str, run)))] if is_plain else run
        for index, strip in ((0, str.lstrip), (-1, str.rstrip)):
            if inlines and isinstance(inline := inlines[index], str):
                inlines[index] = strip(inline)
        return tuple(inline for inline in inlines if inline != "")

    def _iter_inlines(self, tokens: Iterable[Token], source: SourceSpan) -> Iterator[Inline]:
        styles: list[Any] = []
        link_suffixes: list[Any] = []
        for token in tokens:
            match token.type:
                case "strong_open" | "em_open":
                    styles.append("strong" if token.tag == "strong" else "emphasis")
                case "strong_close" | "em_close":
                    del styles[-1:]  # a picture may separate it from its opening token
                case "link_open":
                    link_suffixes.append(
                        "" if token.markup == "autolink" else f" ({token.attrs['href']})"
                    )
                case "link_close":
                    yield link_suffixes.pop() if link_suffixes else ""
                case "softbreak" | "hardbreak":
                    yield " "
                case "code_inline":
                    yield Span(token.content, "code")
                case "value":
                    with source.find_subspan("{" + token.content).locate_errors():
                        yield self._render_value(token.content)
                case "formula":
                    with source.find_subspan("$" + token.content).locate_errors():
                        yield from self._iter_formula_inlines(token.content)
                case "image":
                    raise source.find_subspan("![").build_error(
                        "A picture cannot be in a list, table, note, heading or question. "
                        "Give it a paragraph of its own."
                    )
                case _:
                    yield Span(token.content, styles[-1]) if styles else token.content

    def _render_value(self, text: str) -> Expr:
        """Return the value of `text` as `render_number` does, or as a matrix if it is an array."""
        match = _DIGITS_SUFFIX.fullmatch(text)
        quantity_text = match[1] if match else text
        if (array := self.resolver.find_array(quantity_text)) is None:
            return self.render_number(text)
        digits = min(max(int(match[2]), 1), MAX_DIGITS) if match else self.style.digits
        return build_number_matrix(array, digits=digits, role=self.resolver.get_role(quantity_text))

    def render_number(self, text: str) -> NumberLiteral:
        """Return the value of `text`, such as `cost@0` or `cost@0, 3 digits`, as a literal."""
        match = _DIGITS_SUFFIX.fullmatch(text)
        text = (match[1] if match else text).strip()
        if not math.isfinite(value := self.resolver.evaluate(text)):
            raise InputError(f"{text} has no finite value. Name an earlier step.")
        digits = int(match[2]) if match else choose_literal_digits(value, self.style.digits)
        return make_number(value, min(max(digits, 1), MAX_DIGITS), self.resolver.get_role(text))

    def _iter_formula_inlines(self, text: str) -> Iterator[Inline]:
        sides, relations = self._parse_relation_chain(text)
        for side, relation in zip(sides, [*relations, ""], strict=True):
            yield from ([side] if side is not None else [])
            yield relation and f" {relation} "

    def _render_equation(self, source: SourceSpan) -> EquationLine:
        """Return the line `left = side = side  # reason`, in which `left` is optional."""
        formula, _, reason = source.text.partition("#")
        with source.locate_errors():
            (left, *sides), relations = self._parse_relation_chain(formula)
            if not sides or None in sides or set(relations[1:]) - {"="}:
                raise InputError(
                    "Write a line as: left = right. Only its first relation may be ← or ≈."
                )
        relation: Any = relations[0]
        return EquationLine(
            left, tuple(sides), self.render_text(source.find_subspan(reason.strip())), relation
        )

    def _parse_relation_chain(self, text: str) -> tuple[list[Expr | None], list[str]]:
        """Return the sides of `text`, with None for an empty one, and the relations between."""
        placeholders = Placeholders()
        text = _VALUE.sub(
            lambda match: placeholders.add(self._render_value(match[1])),
            convert_commands(text.replace("\n", " ")),
        )
        tokens = _RELATION.split(text)
        symbol_table, has_array_model = None, False
        if self.resolver.problem_name:
            prepared = self.resolver.get_result().prepared
            symbol_table = build_symbol_table(prepared.model, prepared.derivation.definitions)
            has_array_model = prepared.model.has_arrays
        reader = FormulaReader(symbol_table, placeholders, has_array_model)
        sides = reader.parse_sides(tokens[::2])
        relations = [relation.replace("<-", "←") for relation in tokens[1::2]]
        for relation, (left, right) in zip(relations, pairwise(sides), strict=True):
            if relation == "=" and left is not None and right is not None:
                _validate_arithmetic(left, right)
        return sides, relations


def _validate_arithmetic(left: Expr, right: Expr) -> None:
    """Raise InputError if a constant `left` differs from `right` by over 1 in the last digit."""
    result = right.args[0] if isinstance(right, Neg) else right
    if not isinstance(result, NumberLiteral) or set(find_variables(left)) - set(_CONSTANT_VALUES):
        return
    if left.has(IndexSum, MatrixLiteral, Ones):  # not calculator input
        return
    with suppress(ArithmeticError):
        computed = float(evaluate_expression(left, _CONSTANT_VALUES))
        digits, _, exponent = result.text.partition("e")
        last_digit_unit = 10.0 ** (int(exponent or 0) - len(digits.partition(".")[2]))
        is_small_integer = "." not in digits and abs(result.value) < 100
        tolerance = last_digit_unit * (0.5 if is_small_integer else 1.001)
        if not abs(computed - float(evaluate_expression(right, {}))) <= tolerance:
            raise InputError(
                f"On a calculator, {format_inline(left)} is {computed:.10g}, "
                f"not {format_inline(right)}. "
                "Correct it, or show more digits, as in {theta1@1, 8 digits}."
            )
