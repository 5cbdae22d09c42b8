"""Tables as Typst source, with the sizes that are known, since automatic ones are slow."""

from collections.abc import Sequence
from typing import TypeGuard

from explainer import document as doc
from explainer.document import Inline, Span
from explainer.printing.markup_boxes import estimate_text_width
from explainer.printing.number_format import format_literal
from explainer.printing.typst import quote_string
from explainer.rendering.page_layout import ColumnLayout
from explainer.rendering.typst_text import format_array, format_boolean, render_text
from explainer.symbolic.expressions import Blank, NumberLiteral

_CELL_PADDING = 1.1  # ems, on both sides together
_NUMERAL_WIDTHS = dict.fromkeys("0123456789", 0.5) | {".": 0.278, ",": 0.278, "−": 0.778}  # ems


def _is_plain_number(inline: Inline) -> TypeGuard[NumberLiteral]:
    return isinstance(inline, NumberLiteral) and not set(inline.text) & set("e/")


def _render_cell(inline: Inline) -> str:
    """Return a table cell. Plain numbers use text mode, which is much faster than math mode."""
    if _is_plain_number(inline):
        return f"number-text({quote_string(format_literal(inline))})"
    return "none" if inline == "" else render_text((inline,))


def _estimate_extra_width(inline: Inline) -> float:
    """Return the ems by which the widest letters could exceed the estimated width of `inline`."""
    text = inline.text if isinstance(inline, Span) else inline if isinstance(inline, str) else ""
    return estimate_text_width(text) * (0.3 if text.isascii() else 0.9)


def _may_wrap(table: doc.TableBlock, columns: list[ColumnLayout], max_width: float) -> bool:
    """Return whether `table` may exceed `max_width`, so that Typst must size its cells."""
    rows = [row.cells for row in (*table.rows, *table.totals) if row]
    extra_width = sum(
        max(
            [
                sum(map(_estimate_extra_width, header)),
                *(_estimate_extra_width(row[index]) for row in rows),
            ]
        )
        for index, header in enumerate(table.header)
    )
    width = sum(column.width + _CELL_PADDING for column in columns) + extra_width
    return width > max_width or any(column.is_wrapped for column in columns)


def _format_column_width(cells: Sequence[Inline]) -> str:
    """Return the width of the widest of `cells` if all are plain numbers, or else "auto"."""
    texts = [format_literal(cell) if _is_plain_number(cell) else cell for cell in cells]
    numerals = [
        text for text in texts if isinstance(text, str) and _NUMERAL_WIDTHS.keys() >= {*text}
    ]
    if len(numerals) < len(cells):
        return "auto"
    widths = (sum(map(_NUMERAL_WIDTHS.__getitem__, numeral)) for numeral in numerals)
    return f"{max(widths, default=0):.3f}em"


def render_form(table: doc.TableBlock, columns: list[ColumnLayout]) -> str:
    """Return `table`, which has answer cells, as a call of `answer-table`."""

    def render_form_cell(inline: Inline) -> str:
        return (
            "[]"
            if isinstance(inline, Blank)
            else "disabled-cell"
            if inline == ""
            else _render_cell(inline)
        )

    rows = [row.cells for row in (*table.rows, *table.totals) if row]
    widths = (
        f"{column.width + 1:.1f}fr" if isinstance(first_cell, Blank) else "auto"
        for column, first_cell in zip(columns, rows[0], strict=True)
    )
    cells = [
        *map(render_text, table.header),
        *(render_form_cell(inline) for row in rows for inline in row),
    ]
    return "answer-table" + format_array([format_array(widths), render_text(table.caption), *cells])


def render_table(table: doc.TableBlock, columns: list[ColumnLayout], max_width: float) -> str:
    """Return `table` as a call of `data-table`. `max_width` is in ems."""

    def render_row(row: doc.TableRow | None) -> str:
        if row is None:
            return ", ".join(["faint($dots.v$)"] * len(columns))
        texts = map(_render_cell, row.cells)
        return ", ".join(
            f"highlighted-cell({text})" if row.is_highlighted else text for text in texts
        )

    totals = ["table.hline(stroke: 0.5pt)", *map(render_row, table.totals)] if table.totals else []
    rows = [row.cells for row in (*table.rows, *table.totals) if row]
    may_wrap = _may_wrap(table, columns, max_width)
    has_plain_rows = (
        all(table.rows)
        and not may_wrap
        and all(
            isinstance(cell, str | Span) or _is_plain_number(cell) for row in rows for cell in row
        )
    )
    return "data-table" + format_array(
        [
            format_array("left" if column.is_text else "right" for column in columns),
            format_array(
                "auto" if may_wrap else _format_column_width([row[index] for row in rows])
                for index in range(len(columns))
            ),
            format_boolean(has_plain_rows),
            render_text(table.caption),
            format_array(map(render_text, table.header)),
            *map(render_row, table.rows),
            *totals,
        ]
    )
