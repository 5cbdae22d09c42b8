"""The screen that sweeps one key of the active run's problem."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.worker import get_current_worker

from explainer.api.sweep import Sweep
from explainer.document import Block, Paragraph
from explainer.errors import InputError
from explainer.pipeline.sweep import SweepResult, run_sweep
from explainer.problem.options import TABLE_KEYS
from explainer.problem.variation import parse_variation
from explainer.reports.comparison.sweep import build_sweep_blocks
from explainer.tui.screens.edit.form import Field, Form
from explainer.tui.walkthrough.session import Session
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.workers import run_in_background

_DEFAULT_FOLD_COUNT = 5


class SweepScreen(FullScreen[None]):
    """Trains the problem once for each value in a form, and compares the runs."""

    ABOUT = (
        "Choose a hyperparameter. Type a key and its values, and press Enter. Each value is scored "
        "by cross-validation, or with no folds on the held-out rows."
    )
    DEFAULT_CSS = "SweepScreen Form { height: 5; } SweepScreen DocumentView { height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "sweep", "run", priority=True, tooltip="Train with each value"),
        Binding("pagedown", "scroll(1)", "scroll", priority=True, tooltip="Scroll the result"),
        Binding("pageup", "scroll(-1)", show=False, priority=True),
        Binding("ctrl+s", "export", "export", priority=True, tooltip="Export the result"),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__()
        self._problem, self._table = session.problem, session.table
        train, test = session.prepared.train, session.prepared.test
        key, values = ("l2", "0, 0.1, 1, 10") if train else ("rate", "0.01, 0.03, 0.1, 0.3")
        fold_count = 0 if test or not train else min(len(train), _DEFAULT_FOLD_COUNT)
        self.form = Form(
            [
                Field("key", key, "such as l2, rate or features"),
                Field("values", values, "such as 0, 1, 10"),
                Field("folds", str(fold_count) if fold_count > 1 else "", "none"),
            ]
        )
        self.sweep_result: SweepResult | None = None
        self._title_bar, self._view = TitleBar(), DocumentView(classes="pane")

    def compose(self) -> ComposeResult:
        self.form.border_title, self._view.border_title = "What to vary", "The runs"
        yield from (self._title_bar, self.form, self._view, KeyHints())

    def on_mount(self) -> None:
        self._show_blocks([Paragraph(("Press Enter to train with each value.",))])

    def action_scroll(self, page_count: int) -> None:
        self._view.scroll_pages(page_count)

    def build_printout(self) -> Sweep | None:
        """Return the report of the last sweep, or None if there is none."""
        if self.sweep_result is None:
            return None
        data = self._problem.data
        return Sweep(self.sweep_result, [data] * isinstance(data, str))

    def action_sweep(self) -> None:
        key, values, folds = (field.value.strip() for field in self.form.fields.values())

        def report_progress(done: int, total: int) -> bool:
            if not (is_cancelled := get_current_worker().is_cancelled):
                self.call_later(self._title_bar.show, "Sweep", f"{done / total:.0%} done")
            return is_cancelled

        def compute_sweep() -> SweepResult:
            if key.casefold() in TABLE_KEYS:  # a remote client must not name a file
                raise InputError("This screen keeps the table as it is. Vary another key.")
            if folds and not (folds.isdecimal() and len(folds) < 10):
                raise InputError("folds must be a whole number, 2 or more, or empty.")
            variation, fold_count = parse_variation({key: values}), int(folds) if folds else None
            return run_sweep(self._problem, variation, fold_count, self._table, report_progress)

        run_in_background(
            self, compute_sweep, self._show_result, self._show_error, "sweep", status="Sweeping"
        )

    def _show_blocks(self, blocks: list[Block]) -> None:
        self.call_later(self._title_bar.show, "Sweep", "choose a hyperparameter")
        self._view.show(blocks)

    def _show_result(self, result: SweepResult) -> None:
        self.sweep_result = result
        self._show_blocks(build_sweep_blocks(result, self.app.settings.style))

    def _show_error(self, error: InputError) -> None:
        self.sweep_result = None
        self._show_blocks([Paragraph((str(error),), "warning")])
