"""The trace screen: navigation from a quantity to the operands of its formula."""

from dataclasses import replace
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from explainer.api.renderable import Renderable
from explainer.document import Block, Document, Equations, Heading, Paragraph, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.rendering.terminal.render_buffer import RenderBuffer
from explainer.reports.step.trace import Trace, trace_quantity
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.workers import run_in_background


class TraceScreen(FullScreen[None]):
    """Displays the derivation of `quantity`, with a stack of the operands opened from it."""

    ABOUT = (
        "A number, its formula and the values that went into it. "
        "Open any of them in turn, down to the cells of the data."
    )
    DEFAULT_CSS = "TraceScreen DocumentView { padding: 1 1 0 2; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "choose(1)", "choose", key_display="↑↓", tooltip="Pick a value"),
        Binding("up", "choose(-1)", show=False),
        Binding("pagedown", "scroll(1)", show=False),
        Binding("pageup", "scroll(-1)", show=False),
        Binding("enter,right,space", "open", "open it", tooltip="Open the value"),
        Binding("left,backspace", "back", "back", tooltip="Return to the number before"),
    ]

    def __init__(self, result: TrainingResult, quantity: str) -> None:
        super().__init__()
        self._result, self._initial_quantity = result, quantity
        self._trace_stack: list[Trace] = []
        self._view = DocumentView(clickable_kinds=("quantity",))

    def compose(self) -> ComposeResult:
        yield TitleBar("Where did this number come from?")
        yield self._view
        yield KeyHints()

    def on_mount(self) -> None:
        self._open_quantity(self._initial_quantity)

    def should_defer_key(self, key: str) -> bool:
        """Return True until the current trace has been rendered."""
        return not self._view.buffer or super().should_defer_key(key)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("open", "choose"):
            return not self._trace_stack or bool(self._trace_stack[-1].sources)
        return super().check_action(action, parameters)

    def _open_quantity(self, quantity: str) -> None:
        if quantity in (stack_quantities := [str(entry.quantity) for entry in self._trace_stack]):
            del self._trace_stack[stack_quantities.index(quantity) + 1 :]
            self._push_trace(self._trace_stack.pop())
            return
        style = self.app.settings.style
        run_in_background(
            self,
            lambda: trace_quantity(self._result, quantity, style),
            self._push_trace,
            group="trace",
            blocks_input=True,
            status="Tracing the number",
        )

    def _push_trace(self, trace: Trace) -> None:
        self._trace_stack.append(trace)
        computed_sources = [source for source in trace.sources if source.step is not None]
        self._show_trace(str(next(iter(computed_sources or trace.sources), "")))

    def _show_trace(self, selected_quantity: str) -> None:
        *ancestors, trace = self._trace_stack
        ancestor_blocks = [_summarize_trace(entry) for entry in ancestors]
        blocks: list[Block] = [
            *ancestor_blocks,
            Heading(format_text("This is {}", trace.title)),
            *trace.blocks,
        ]
        if not trace.sources:
            blocks.append(Paragraph(format_text("The trail ends here."), "note"))
        self._view.show(blocks)

        def reveal_trace(buffer: RenderBuffer) -> None:
            """Scroll to the current trace, keeping as many ancestors visible as fit."""
            self._view.reveal(
                top := buffer.block_offsets[len(ancestor_blocks)], len(buffer.lines) - top
            )
            self._select_quantity(selected_quantity)

        self._view.call_with_buffer(reveal_trace)
        self.refresh_bindings()

    def _select_quantity(self, quantity: str) -> None:
        """Move the cursor to the last occurrence of `quantity`, which is in the operand list."""
        regions = self._view.buffer.hit_regions if self._view.buffer else []
        self._view.update_options(highlighted_quantity=quantity)
        if matches := [region for region in regions if region[:2] == ("quantity", quantity)]:
            self._view.set_cursor(matches[-1])

    def action_choose(self, delta: int) -> None:
        sources = (
            list(dict.fromkeys(map(str, self._trace_stack[-1].sources)))
            if self._trace_stack
            else []
        )
        current_key = self._view.cursor.key if self._view.cursor else None
        index = sources.index(str(current_key)) + delta if current_key in sources else 0
        if 0 <= index < len(sources):
            self._select_quantity(sources[index])
        else:
            self._view.scroll_lines(delta)

    def action_open(self) -> None:
        if region := self._view.cursor:
            self._open_quantity(str(region.key))

    def action_scroll(self, page_count: int) -> None:
        self._view.scroll_pages(page_count)

    def action_back(self) -> None:
        if len(self._trace_stack) > 1:
            self._show_trace(str(self._trace_stack.pop().quantity))
        else:
            self.dismiss()

    def on_document_view_picked(self, event: DocumentView.Picked) -> None:
        self._open_quantity(str(event.region.key))

    def build_printout(self) -> Renderable | None:
        """Return a document of the traces on the stack, or None if the stack is empty."""
        blocks = [
            block for entry in self._trace_stack for block in (Heading(entry.title), *entry.blocks)
        ]
        document = Document("Where did this number come from?", tuple(blocks))
        return Renderable(lambda _: document) if blocks else None


def _summarize_trace(trace: Trace) -> Equations:
    """Return the first equation of `trace`, annotated with its title."""
    equations = trace.blocks[0]
    assert isinstance(equations, Equations)
    return Equations((replace(equations.lines[0], reason=format_text("This is {}.", trace.title)),))
