"""Tables for a DocumentView that drop columns at narrow widths instead of splitting."""

from collections.abc import Callable, Sequence

from explainer.document import TableBlock
from explainer.tui.widgets.document_view import DocumentView
lazy from explainer.rendering.terminal.render_buffer import RenderBuffer, RenderOptions
lazy from explainer.rendering.terminal.table import render_table_panels
lazy from explainer.rendering.text import render_blocks


def build_responsive_renderer(
    tables: Sequence[TableBlock],
) -> Callable[[int, RenderOptions], RenderBuffer]:
    """Return a renderer of the first of `tables` that fits one row per line, else of the last."""

    def render_table(width: int, options: RenderOptions) -> RenderBuffer:
        def is_fitting(table: TableBlock) -> bool:
            first_panel, *other_panels = render_table_panels(table, width, options)
            return not other_panels and len(first_panel.body.lines) <= len(table.rows)

        return render_blocks([next(filter(is_fitting, tables[:-1]), tables[-1])], width, options)

    return render_table


def select_row(document_view: DocumentView, row_number: int | None) -> None:
    """Move the cursor of `document_view` to the table row `row_number`, or remove it if absent."""

    def move_cursor(buffer: RenderBuffer) -> None:
        document_view.reveal(0)
        document_view.set_cursor(
            next(
                (region for region in buffer.hit_regions if region[:2] == ("row", row_number)), None
            )
        )

    document_view.call_with_buffer(move_cursor)
