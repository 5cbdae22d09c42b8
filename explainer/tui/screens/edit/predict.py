"""The prediction screen."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from explainer.document import Block, Paragraph, Plot
from explainer.errors import InputError
from explainer.problem.options import format_option_value
from explainer.reports.comparison.interactive_prediction import (
    PredictionRequest,
    build_prediction_view,
    format_input_hint,
    get_default_inputs,
)
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.screens.edit.form import Field, Form
from explainer.tui.walkthrough.session import Session
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.document_view import DocumentView
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.plot_view import PlotView
lazy from explainer.pipeline.solve import TrainingResult

PredictionContent = tuple[list[Block], Plot | None]


class PredictScreen(FullScreen[None]):
    """Shows the calculation of the model's prediction for the inputs in a form."""

    ABOUT = (
        "Type inputs in the file's units, and see the model work out its prediction. It uses the "
        "parameters of the last step, or of the step that you came from."
    )
    DEFAULT_CSS = """
    PredictScreen DocumentView { height: auto; max-height: 70%; }
    PredictScreen.-short PlotView, PredictScreen.-plain PlotView { display: none; }
    PredictScreen.-short DocumentView, PredictScreen.-plain DocumentView {
        height: 1fr; max-height: 100%;
    }
    """
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]  # noqa: RUF012
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(
            "ctrl+s", "switch", "other step", tooltip="Use the last step, or the one you were at"
        ),
        Binding("pagedown", "scroll(1)", "scroll", priority=True, tooltip="Scroll the working"),
        Binding("pageup", "scroll(-1)", show=False, priority=True),
    ]

    def __init__(self, session: Session) -> None:
        super().__init__(classes="-plain")
        self._training_result: TrainingResult = session.result
        self._steps = [session.result.run.last_step, session.step]  # index 0 is active
        fields = [
            Field(name, text, format_input_hint(session.prepared, name))
            for name, text in get_default_inputs(session.prepared).items()
        ]
        self.form = Form(
            fields or [Field("none", "", "the model reads no input", is_editable=False)]
        )
        self.form.styles.height = 2 + min(len(self.form.fields), 5)
        self._prediction_worker: CoalescingWorker[PredictionContent] = CoalescingWorker(
            self, self._show_prediction, "Predicting"
        )
        self._title_bar = TitleBar()
        self._calculation_view = DocumentView(classes="pane")
        self._plot_view = PlotView(has_title=False, classes="pane")

    def compose(self) -> ComposeResult:
        self.form.border_title = "Inputs"
        self._calculation_view.border_title = "The prediction"
        yield self._title_bar
        yield self.form
        yield self._calculation_view
        yield self._plot_view
        yield KeyHints()

    def on_mount(self) -> None:
        self._request_prediction()

    def on_form_edited(self) -> None:
        self._request_prediction()

    def on_form_submitted(self) -> None:
        self.form.action_step(1)

    def on_plot_view_clicked(self, event: PlotView.Clicked) -> None:
        is_vertical_input = self.form.current_field is not next(iter(self.form.fields.values()))
        self.form.set_current_value(format_option_value(event.y if is_vertical_input else event.x))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "switch":
            return self._steps[0] != self._steps[1]
        return super().check_action(action, parameters)

    def action_switch(self) -> None:
        self._steps.reverse()
        self._request_prediction()

    def action_scroll(self, page_count: int) -> None:
        self._calculation_view.scroll_pages(page_count)

    def _request_prediction(self) -> None:
        step, style = self._steps[0], self.app.settings.style
        status = f"with the parameters of step {step:,}"
        if step == self._training_result.run.last_step:
            status = f"with the parameters of step {step:,}, the last"
        self._title_bar.show("Predict", status)
        inputs = {key: field.value for key, field in self.form.fields.items() if field.is_editable}
        self._prediction_worker.submit(
            lambda: build_prediction_view(
                PredictionRequest(self._training_result, step, inputs), style
            )
        )

    def _show_prediction(self, content: PredictionContent | InputError) -> None:
        if isinstance(content, InputError):
            self.form.mark_error(content, self.form.current_field)
            self._calculation_view.show([Paragraph((str(content),), "warning")])
            self._plot_view.show(None)
            return
        blocks, plot = content
        self.form.mark_error(None)
        self.set_class(plot is None, "-plain")
        self._calculation_view.show(blocks, keep_position=True)
        self._plot_view.border_title = "On the fit"
        self._plot_view.show(plot)
