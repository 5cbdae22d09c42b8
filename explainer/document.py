"""The format-independent document model that the terminal, the TUI and all exporters render.

Every `str` in a document is plain text: renderers escape it and never parse it as markup.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # a lazy import in a dataclass field annotation would load eagerly
    from numpy.typing import ArrayLike
    from sympy import Expr


class Role(StrEnum):
    """The semantic role of a quantity, which sets its colour in formulas, tables and plots."""

    PLAIN = "plain"
    PARAMETER = "parameter"
    INPUT = "input"
    TARGET = "target"
    PREDICTION = "prediction"
    INTERMEDIATE = "intermediate"
    ERROR = "error"
    COST = "cost"
    GRADIENT = "gradient"
    RATE = "rate"
    STATE = "state"
    TEST = "test"
    OPTIMUM = "optimum"


Detail = Literal["brief", "normal", "full"]
DIGITS_RANGE = range(1, 16)  # valid values of Style.digits


@dataclass(frozen=True)
class Span:
    """Inline text with a character style."""

    text: str
    style: Literal["strong", "emphasis", "code", "faint"]


# Inline formulas, numbers and variables are all trees of `symbolic.expressions` nodes.
type Inline = str | Span | Expr
type Text = tuple[Inline, ...]


_PLACEHOLDER = re.compile(r"\{(\w*)\}")


def format_text(template: str, /, *arguments: Inline | Text, **fields: Inline | Text) -> Text:
    """Return `template` with `arguments` substituted for `{}` and `fields` for `{name}`.

    Pass user input in `arguments` or `fields`, never in `template`.
    """
    prefix, *tokens = _PLACEHOLDER.split(template)
    names, literals = tokens[::2], tokens[1::2]
    if names.count("") != len(arguments):
        raise ValueError(f"Template {template!r} does not have {len(arguments)} positional fields.")
    positional = iter(arguments)
    inlines: list[Inline] = [prefix]
    for name, literal in zip(names, literals, strict=True):
        value = fields[name] if name else next(positional)
        inlines += [*value, literal] if isinstance(value, tuple) else [value, literal]
    return tuple(inline for inline in inlines if not isinstance(inline, str) or inline)


def join_texts(items: Iterable[Inline | Text], separator: str = " ") -> Text:
    """Return the non-empty `items` joined by `separator`."""
    nonempty_items = [item for item in items if item != ()]
    return format_text(separator.join(["{}"] * len(nonempty_items)), *nonempty_items)


def format_inline_list(items: Sequence[Inline | Text], last_separator: str = " and ") -> Text:
    """Return `items` as a list in running text, such as "a, b and c"."""
    separators = [", "] * (len(items) - 2) + [last_separator] * (len(items) > 1)
    return format_text(
        "{}" * bool(items) + "".join(separator + "{}" for separator in separators), *items
    )


@dataclass(frozen=True)
class Heading:
    """A section heading."""

    text: Text
    level: int = 1  # 1 to 3, below the document's title


@dataclass(frozen=True)
class Paragraph:
    """Running text, styled according to `tone`."""

    text: Text
    tone: Literal["plain", "note", "good", "warning"] = "plain"


@dataclass(frozen=True)
class BulletList:
    """A bulleted or numbered list."""

    items: tuple[Text, ...]
    is_numbered: bool = False


@dataclass(frozen=True)
class DefinitionList:
    """Rows of a short label and its text, such as Model and Cost."""

    rows: tuple[tuple[str, Text], ...]


@dataclass(frozen=True)
class CodeBlock:
    """Preformatted text in a monospace font."""

    text: str
    language: str = ""


@dataclass(frozen=True)
class EquationLine:
    """`left = sides[0] = sides[1] ...`. If `left` is None, it continues the previous line."""

    left: Expr | None
    sides: tuple[Expr, ...]
    reason: Text = ()
    relation: Literal["=", "←", "≈", "<", ">"] = "="  # the first; all later ones are "="
    substeps: tuple[EquationLine, ...] = ()  # collapsed by default
    rule: str = ""
    previous_expr: Expr | None = None  # with the subexpression that this line rewrites highlighted
    shape: str = ""  # of an array value, such as 4×3

    @property
    def explanation(self) -> Text:
        """The shape, if any, followed by the reason."""
        if not self.shape:
            return self.reason
        return join_texts([Span(f"[{self.shape}]", "strong"), self.reason], "\u2003")


@dataclass(frozen=True)
class Equations:
    """Equation lines aligned on their first relation symbol."""

    lines: tuple[EquationLine, ...]


@dataclass(frozen=True)
class TableRow:
    """One row of a `TableBlock`."""

    cells: tuple[Inline, ...]
    row_number: int | None = None  # the data row, which links the cursor to the plots
    is_highlighted: bool = False  # for a row in the batch, or the best row


@dataclass(frozen=True)
class TableBlock:
    """A table. The first column labels the row, and numeric columns are right-aligned."""

    header: tuple[Text, ...]
    rows: tuple[TableRow | None, ...]  # None represents omitted rows
    totals: tuple[TableRow, ...] = ()
    caption: Text = ()


type Marker = Literal[
    "dot",
    "ring",
    "cross",
    "star",
    "triangle",
    "square",
    "diamond",
    "triangle-down",
    "triangle-right",
]
CLASS_MARKERS: tuple[Marker, ...] = (
    "dot",
    "triangle",
    "square",
    "diamond",
    "triangle-down",
    "triangle-right",
)


@dataclass(frozen=True, eq=False)
class Series:
    """A data series of a plot.

    The kinds `segments` and `arrow` connect points 0-1, 2-3, and so on. NaN splits a `curve`.
    """

    kind: Literal["points", "curve", "segments", "arrow"]
    x: ArrayLike
    y: ArrayLike
    role: Role = Role.PLAIN
    label: str = ""  # the legend entry, if any
    is_faint: bool = False
    marker: Marker = "dot"
    branch: int = 0  # 1-based number of a compared run or of a class, which selects the colour
    rows: ArrayLike | None = None  # the data row of each point or segment
    is_hollow: bool = False  # applies to CLASS_MARKERS


@dataclass(frozen=True, eq=False)
class Heatmap:
    """A plot background. `level[j, i]`, in [0, 1], is the value at (`x[i]`, `y[j]`).

    With `regions`, `level[k, j, i]` is positive inside the region named `regions[k]`.
    """

    x: ArrayLike
    y: ArrayLike
    level: ArrayLike
    label: str = ""
    regions: tuple[str, ...] = ()


@dataclass(frozen=True)
class Axis:
    """The label, range and scale of a plot axis."""

    label: str
    limits: tuple[float, float] | None = None  # points outside are clipped
    is_log: bool = False
    has_integer_ticks: bool = False


@dataclass(frozen=True, eq=False)
class Plot:
    """A two-dimensional plot."""

    title: str
    x: Axis
    y: Axis
    series: tuple[Series, ...]
    heatmap: Heatmap | None = None


@dataclass(frozen=True)
class DiagramNode:
    """An input or an operation of a `GraphDiagram`."""

    symbol: str
    operation: str  # empty for an input, and "=" for a definition of several operations
    inputs: tuple[int, ...]  # indices of earlier nodes
    value: str  # for an array, its shape
    gradient: str
    role: Role = Role.PLAIN
    quantity: str = ""  # the key of its hit regions, if it is selectable


@dataclass(frozen=True)
class GraphDiagram:
    """A computation graph, with `nodes` in evaluation order. Hiding a label moves no node."""

    title: str
    nodes: tuple[DiagramNode, ...]
    value_count: int | None = None  # values are shown for this many leading nodes; None for all
    gradient_count: int | None = None  # gradients are shown for this many trailing nodes
    has_blanks: bool = False  # whether a hidden label is drawn as a blank to fill in
    highlighted_index: int | None = None

    def get_labels(self, index: int) -> tuple[str | None, str | None]:
        """Return the value and the gradient of node `index`, with None for a hidden one."""
        node = self.nodes[index]
        has_value = self.value_count is None or index < self.value_count
        has_gradient = self.gradient_count is None or index >= len(self.nodes) - self.gradient_count
        return node.value if has_value else None, node.gradient if has_gradient else None


@dataclass(frozen=True)
class NetworkUnit:
    """A unit of a `NetworkDiagram`. `intensity`, in [0, 1], is the magnitude of `number`."""

    symbol: str
    number: str
    intensity: float


@dataclass(frozen=True)
class NetworkWeight:
    """A weight from unit `source` of layer `layer` to unit `target` of the next layer."""

    layer: int
    source: int
    target: int
    intensity: float  # in [-1, 1]


@dataclass(frozen=True)
class NetworkDiagram:
    """The units and weights of a layered network, shaded in the colour of `role`."""

    title: str
    layers: tuple[tuple[NetworkUnit | None, ...], ...]  # None represents omitted units
    weights: tuple[NetworkWeight, ...]
    role: Role


@dataclass(frozen=True)
class AnimationFrame:
    """The plots, or else the diagram, of one step of an `Animation`."""

    caption: Text
    plots: tuple[Plot, ...]
    diagram: GraphDiagram | None = None


@dataclass(frozen=True)
class Animation:
    """The same plots at several steps. Static formats render only the last frame."""

    frames: Sequence[AnimationFrame]


@dataclass(frozen=True)
class Picture:
    """A PNG or JPEG image. A format without images shows only `caption`."""

    caption: Text
    content: bytes
    width: int  # in CSS pixels
    height: int

    @property
    def image_format(self) -> Literal["png", "jpeg"]:
        """The format of `content`."""
        return "png" if self.content.startswith(b"\x89PNG") else "jpeg"


@dataclass(frozen=True)
class AnswerSpace:
    """Blank space for `line_count` lines of handwriting."""

    line_count: int


@dataclass(frozen=True)
class PageBreak:
    """A page break in paged formats."""


type Block = (
    Heading
    | Paragraph
    | BulletList
    | DefinitionList
    | CodeBlock
    | Equations
    | TableBlock
    | Plot
    | GraphDiagram
    | NetworkDiagram
    | Animation
    | Picture
    | AnswerSpace
    | PageBreak
)


@dataclass(frozen=True)
class Document:
    """A titled sequence of blocks."""

    title: str
    blocks: tuple[Block, ...]
    subtitle: Text = ()
    subtitle_reveals_outcome: bool = False  # if so, a title slide omits the subtitle

    def __iter__(self) -> Iterator[Block]:
        return iter(self.blocks)


@dataclass(frozen=True)
class Style:
    """The level of detail, the number format and the selected sections of a report."""

    detail: Detail = "normal"
    digits: int = 5  # minimum number of significant digits
    exact: bool = False  # whether to compute and print rational numbers
    sections: frozenset[str] | None = None  # the names of the sections to print; None for all

    def includes_section(self, *names: str) -> bool:
        """Return whether any of the sections `names` is to be printed."""
        return self.sections is None or not self.sections.isdisjoint(names)
