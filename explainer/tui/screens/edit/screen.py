"""The edit screen: a form of problem keys, with a preview of the resulting branch."""

from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.style import Style
from textual.widgets import Static

from explainer.data.table import Table
from explainer.document import Block, Paragraph, Plot
from explainer.errors import InputError
from explainer.pipeline.branching import create_branch
from explainer.problem import value_parsers
from explainer.problem.options import parse_option
from explainer.reports.comparison.branch_summary import (
    build_fork_blocks,
    build_fork_plot,
    build_formula_blocks,
    find_changed_cells,
    format_branch_label,
)
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.screens.edit import form_fields
from explainer.tui.screens.edit.cell_editor import CellEditorScreen
from explainer.tui.screens.edit.form import Field, Form
from explainer.tui.walkthrough.session import BranchRequest, Session
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import UNSAVED_CELLS_MESSAGE, FullScreen
from explainer.tui.widgets.plot_view import PlotView

_ORIGIN_STEP_KEY, _CELLS_KEY = "from step", "data cells"


class _BranchPreview(NamedTuple):
    request: BranchRequest | None  # None while nothing is changed
    blocks: list[Block]
    plot: Plot | None


class EditScreen(FullScreen[BranchRequest | None]):
    """Dismisses with the request for a new branch of `session`, or with None if cancelled."""

    ABOUT = (
        "Change anything, and a new run branches off beside the old one. It takes over the "
        "parameters of the chosen step and nothing else: it counts its own steps from 0, and the "
        "optimizer's memory, the decay and the batches begin afresh. The scaling is kept unless "
        "you change it. An emptied field goes back to its default."
    )
    DEFAULT_CSS = """
    EditScreen Form { height: 1fr; min-height: 5; }
    EditScreen #help { height: 5; padding-right: 1; link-style: none; link-color: $primary; }
    EditScreen #preview { height: auto; min-height: 6; max-height: 9; }
    EditScreen.-wide { layout: horizontal; }
    EditScreen #aside { height: auto; }
    EditScreen.-wide #aside { width: 62; height: 1fr; }
    EditScreen.-wide #help { height: 7; }
    EditScreen PlotView { display: none; }
    EditScreen.-wide.-tall PlotView { display: block; }
    EditScreen.-wide #preview { height: 1fr; max-height: 100%; }
    """
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]  # noqa: RUF012
    VERTICAL_BREAKPOINTS = [(0, "-short"), (36, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "run", "run", key_display="enter", tooltip="Run the new branch"),
        Binding(
            "pagedown", "cycle_choice(1)", "choices", priority=True, tooltip="Take the next choice"
        ),
        Binding("pageup", "cycle_choice(-1)", show=False, priority=True),
        Binding("ctrl+z", "restore", "undo", tooltip="Give the field its old value again"),
        Binding("escape", "leave", "cancel", tooltip="Return with nothing changed"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._session, self._training_result = session, session.result
        self._table = session.table
        self._last_edited_field: Field | None = None
        self._is_submit_pending = False  # whether to submit when the preview is ready
        self._preview_worker: CoalescingWorker[_BranchPreview] = CoalescingWorker(
            self, self._show_preview, "Checking the change"
        )
        self._help_view = Static(id="help", classes="pane", markup=False)
        self._preview_view = DocumentView(id="preview", classes="pane")
        self._plot_view = PlotView(has_title=False, classes="pane")
        fields = [
            Field(
                key,
                form_fields.format_field_value(self._training_result, key),
                form_fields.format_placeholder(self._training_result, key),
            )
            for key in form_fields.list_editable_keys(self._training_result)
        ]
        if self._table is not None:
            fields.insert(
                7, Field(_CELLS_KEY, "", "press enter to open the table", is_editable=False)
            )
        self.form = Form(
            [Field(_ORIGIN_STEP_KEY, str(session.origin_step), "0"), *fields], initial_index=1
        )

    def compose(self) -> ComposeResult:
        self.form.border_title = "Change anything"
        self._plot_view.border_title = "Where the new run begins"
        yield TitleBar(
            "Branch off a new run",
            f"from run {self._session.active_index + 1}: {self._session.branch.label}",
        )
        yield self.form
        with Vertical(id="aside"):
            yield self._help_view
            yield self._preview_view
            yield self._plot_view
        yield KeyHints()

    def on_mount(self) -> None:
        self._request_preview()

    def on_form_moved(self) -> None:
        field = self.form.current_field
        help_text, options = self._get_field_help(field.key)
        links = [
            (
                self.app.sanitize_text(f" {option} "),
                Style(reverse=option == field.value, underline=False)
                + Style.from_meta({"@click": f"screen.select_choice({index})"}),
            )
            for index, option in enumerate(options)
        ]
        self._help_view.border_title = field.key
        self._help_view.update(
            Content.assemble(self.app.sanitize_text(help_text), "\n", *links), layout=False
        )

    def _get_field_help(self, key: str) -> tuple[str, list[str]]:
        result = self._training_result
        last_step = result.run.last_step
        if key == _ORIGIN_STEP_KEY:
            help_text = (
                f"The step whose parameters the new run begins with, from 0 to {last_step:,}."
            )
            origin_step = int(self.form.fields[_ORIGIN_STEP_KEY].initial_value)
            return help_text, [*map(str, sorted({0, origin_step, last_step}))]
        if key == _CELLS_KEY:
            return "Change values in the table, or add a row. The file itself stays as it is.", []
        return form_fields.format_field_help(result, key), form_fields.list_choices(result, key)

    def action_select_choice(self, index: int) -> None:
        if index < len(options := self._get_field_help(self.form.current_field.key)[1]):
            self.form.set_current_value(options[index])

    def action_cycle_choice(self, delta: int) -> None:
        field = self.form.current_field
        if options := self._get_field_help(field.key)[1]:
            value = field.value or field.placeholder
            index = options.index(value) if value in options else -(delta > 0)
            self.action_select_choice((index + delta) % len(options))

    def action_restore(self) -> None:
        if self.form.current_field.key == _CELLS_KEY:
            self._table = self._session.table
        self.form.set_current_value(self.form.current_field.initial_value)

    def on_form_edited(self, event: Form.Edited) -> None:
        self._last_edited_field, self._is_submit_pending = event.field, False
        self.on_form_moved()
        self._request_preview()

    def on_form_submitted(self, event: Form.Submitted) -> None:
        table, original = self._table, self._session.table
        if event.field.key != _CELLS_KEY:
            self.action_run()
        elif table and original and self.is_active:
            row = (self._session.row or 1) - 1
            screen = CellEditorScreen(table, original, row, len(table.columns) - 1)
            self.app.push_screen(screen, self._apply_cell_edits)

    def _apply_cell_edits(self, table: Table | None) -> None:
        self._table, self._last_edited_field = table, self.form.fields[_CELLS_KEY]
        self._last_edited_field.value = (
            format_branch_label({}, cells) if (cells := self._find_changed_cells()) else ""
        )
        # Leave the cells field after an edit, so that Enter submits the form.
        self.form.select_field(_ORIGIN_STEP_KEY if cells else _CELLS_KEY)
        self._request_preview()

    def _find_changed_cells(self) -> list[tuple[str, int]]:
        original = self._session.table
        return find_changed_cells(original, self._table) if original and self._table else []

    def get_unsaved_changes_message(self) -> str:
        return UNSAVED_CELLS_MESSAGE if self._find_changed_cells() else ""

    def get_quit_warning(self) -> str:
        is_modified = any(field.is_modified for field in self.form.fields.values())
        return (
            self.get_unsaved_changes_message()
            or "The change that you typed has not been run." * is_modified
        )

    def should_defer_key(self, key: str) -> bool:
        return self._is_submit_pending

    def action_run(self) -> None:
        self._is_submit_pending = True
        self._request_preview()

    def _request_preview(self) -> None:
        fields = self.form.fields
        texts = {
            key: form_fields.normalize_field_value(key, field.value)
            for key, field in fields.items()
            if field.is_modified and key not in (_ORIGIN_STEP_KEY, _CELLS_KEY)
        }
        step_text, cells = fields[_ORIGIN_STEP_KEY].value, self._find_changed_cells()
        result, table = self._training_result, self._table
        is_wide = self.app.size.width >= 120

        def build_preview() -> _BranchPreview:
            changes = {key: text and parse_option(key, text) for key, text in texts.items()}
            branch_point = create_branch(
                result,
                changes,
                _parse_origin_step(step_text, result.run.last_step),
                table if cells else None,
            )
            request = BranchRequest(
                branch_point.problem,
                table,
                format_branch_label(changes, cells),
                branch_point.parent_step,
            )
            is_unchanged = not (changes or cells or branch_point.parent_step)
            blocks = build_fork_blocks(result.prepared, branch_point)
            blocks += build_formula_blocks(branch_point.prepared.model) if is_wide else []
            return _BranchPreview(
                None if is_unchanged else request,
                blocks,
                build_fork_plot(branch_point) if is_wide else None,
            )

        self._preview_worker.submit(build_preview)

    def _show_preview(self, result: _BranchPreview | InputError) -> None:
        if self._preview_worker.is_busy:
            return
        should_submit, self._is_submit_pending = self._is_submit_pending, False
        if isinstance(result, InputError):
            self.form.mark_error(result, self._last_edited_field)
            self._preview_view.border_title = "This cannot run yet"
            self._preview_view.show(
                [Paragraph((form_fields.format_field_error(result),), "warning")]
            )
            return
        self.form.mark_error(None)
        self._preview_view.border_title = "Enter runs it" if result.request else "Type a change"
        self._preview_view.show(result.blocks, is_flat=True)
        self._plot_view.show(result.plot)
        if should_submit and result.request:
            self.dismiss(result.request)
        elif should_submit:
            self.notify("Nothing is changed yet. Type a new value, or press esc to return.")


def _parse_origin_step(text: str, last_step: int) -> int:
    if (step := value_parsers.parse_index(text.strip() or "0", last_step)) is None:
        raise InputError(f"{_ORIGIN_STEP_KEY} must be a step of this run, from 0 to {last_step:,}.")
    return step
