"""The Documents of a whole training run and of a single step."""

from collections.abc import Iterator

from explainer.array_types import FloatArray
from explainer.document import Block, Document, Heading, Paragraph, Style, Text, format_text
from explainer.problem.schema import Problem
from explainer.reports import evaluation, preprocessing
from explainer.reports.conventions import build_convention_blocks
from explainer.reports.derivation.definitions import MODEL_DEPENDENTS, get_definition_builders
from explainer.reports.derivation.report import (
    build_section,
    get_derivation_builders,
    get_report_title,
)
from explainer.reports.diagnosis.automatic_settings import build_settings_blocks
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from explainer.reports.figures import build_animation
from explainer.reports.likelihood import build_distribution_blocks, build_initial_likelihood_section
from explainer.reports.normal_equations import build_normal_equations_blocks
from explainer.reports.preprocessing.scaling import build_scaling_definitions
from explainer.reports.sections import SectionBuilder, build_sections
from explainer.reports.step.phases import build_phases
from explainer.text_format import format_count, format_truncated_list
lazy from explainer.diagnostics.outcome import FAILED_OUTCOMES
lazy from explainer.pipeline.solve import TrainingResult
lazy from explainer.reports.graph.report import build_graph_section

_OUTCOME_SUMMARIES = {
    "converged": "Converged after {}",
    "unfinished": "Still descending after {}",
    "crawling": "Crawling, far from the minimum, after {}",
    "bouncing": "Bouncing, and getting no nearer, after {}",
    "stuck": "Stuck, and not at a minimum, after {}",
    "no-minimum": "Stopped after {}, as the cost has no minimum",
    "diverged": "Diverged, and stopped after {}",
    "undefined": "Left the formula's domain after {}",
}
_PHASE_TITLES = {"slopes": "Find the gradient"}
_MAX_SUBTITLE_PARAMETERS = 3


def build_step_document(result: TrainingResult, step: int, style: Style) -> Document:
    """Return the report of the update at `step`."""
    title = get_report_title(result.prepared.problem, result.prepared.model)
    return Document(title, tuple(_iter_step_blocks(result, step, style)))


def _get_section_builders(result: TrainingResult, style: Style) -> dict[str, SectionBuilder]:
    """Return the builder of each section of `run`, in the order of printing."""
    prepared = result.prepared
    builders = get_derivation_builders(prepared.model, prepared.derivation, style)
    return {
        "data": lambda: build_section(
            "The data", *preprocessing.build_data_blocks(prepared, style)
        ),
        "scaling": lambda: preprocessing.build_scaling_blocks(prepared, style),
        "model": builders["model"],
        # The line that replaces an omitted cost section follows the model, not the conventions.
        **({} if style.includes_section("cost") else {"cost": builders["cost"]}),
        "conventions": lambda: build_section(
            "Conventions", *build_convention_blocks(prepared, result.run.config)
        ),
        "cost": lambda: [*builders["cost"](), *build_initial_likelihood_section(prepared, style)],
        "derivation": lambda: [*builders["derivation"](), *_build_optimum_blocks(result, style)],
        "graph": lambda: build_section(
            "The computation graph", *build_graph_section(prepared, style)
        ),
        "updates": lambda: _iter_update_blocks(result, style),
        "figures": lambda: build_section(
            "The run in pictures",
            build_animation(result),
            *_build_distribution_blocks(result, style),
        ),
        "result": lambda: [
            *build_section("The result", *build_outcome_blocks(result, style)),
            *_build_unscaling_blocks(result, style),
        ],
        "predictions": lambda: _iter_prediction_blocks(result, style),
        "scores": lambda: _build_metrics_blocks(result, style),
    }


def list_section_names(result: TrainingResult) -> list[str]:
    """Return the names of the sections of `run`, without building any."""
    return list(_get_section_builders(result, Style()))


def build_run_document(result: TrainingResult, style: Style) -> Document:
    """Return the report of `run`: the sections that `style` selects, by default all."""
    prepared = result.prepared
    substitutes = get_definition_builders(prepared.model, prepared.derivation, style)
    if style.includes_section("model", *MODEL_DEPENDENTS):
        substitutes["scaling"] = lambda: build_scaling_definitions(prepared, style)
    blocks = build_sections(_get_section_builders(result, style), style, substitutes)
    title = get_report_title(prepared.problem, prepared.model)
    subtitle = _summarize_outcome(result, style) if style.includes_section("result") else ()
    return Document(title, blocks, subtitle, subtitle_reveals_outcome=True)


def _build_distribution_blocks(result: TrainingResult, style: Style) -> list[Block]:
    if result.outcome in FAILED_OUTCOMES:
        return []
    return build_distribution_blocks(result.prepared, _get_final_parameters(result), style)


def _build_optimum_blocks(result: TrainingResult, style: Style) -> list[Block]:
    """Return the normal equations, which reveal the result, if that section is printed too."""
    is_requested = style.detail != "brief" and style.includes_section("result")
    if not is_requested or result.outcome in FAILED_OUTCOMES:
        return []
    return build_normal_equations_blocks(result, style)


def _iter_update_blocks(result: TrainingResult, style: Style) -> Iterator[Block]:
    if style.includes_section("conventions", "result"):  # each update states its own rate
        yield from build_section("Setting out", *build_settings_blocks(result))
    yield from _iter_unreached_step_notes(result)
    steps = list(result.report_steps)
    if not style.includes_section("result") and result.prepared.problem.show == Problem().show:
        # The last step makes no update: by default it is printed only to lead to the result.
        steps = [step for step in steps if step != result.run.last_step] or steps
    for step in steps:
        yield from _iter_step_blocks(result, step, style)


def _summarize_outcome(result: TrainingResult, style: Style) -> Text:
    """Return the subtitle: the outcome, and the fitted model if it converged and is short."""
    summary = format_text(
        _OUTCOME_SUMMARIES[result.outcome], format_count(result.run.last_step, "step")
    )
    parameters = _get_final_parameters(result)
    fitted_model: Text = ()
    if result.outcome == "converged" and len(parameters) <= _MAX_SUBTITLE_PARAMETERS:
        fitted_model = preprocessing.format_fitted_model(result.prepared, parameters, style)
    return (
        format_text("{summary}: {model}", summary=summary, model=fitted_model)
        if fitted_model
        else format_text("{}.", summary)
    )


def _iter_unreached_step_notes(result: TrainingResult) -> Iterator[Block]:
    requested_steps, last_step = result.prepared.problem.show, result.run.last_step
    unreached_steps = [
        step for step in requested_steps if isinstance(step, int) and step > last_step
    ]
    if unreached_steps and requested_steps != Problem().show:
        note = format_text(
            "The run ends at step {last_step}, so it never reaches {steps}.",
            last_step=f"{last_step:,}",
            steps=format_truncated_list(unreached_steps),
        )
        yield Paragraph(note, "note")


def _iter_step_blocks(result: TrainingResult, step: int, style: Style) -> Iterator[Block]:
    is_last = step == result.run.last_step
    yield Heading((f"Step {step:,}, the last" if is_last else f"Step {step:,} → {step + 1:,}",))
    for phase in build_phases(result, step, style):
        yield Heading((_PHASE_TITLES.get(phase.name, phase.name.capitalize()),), 2)
        yield from phase.blocks


def _get_final_parameters(result: TrainingResult) -> FloatArray:
    return result.run.get_record(result.run.last_step).parameters


def _build_unscaling_blocks(result: TrainingResult, style: Style) -> list[Block]:
    if result.outcome in FAILED_OUTCOMES:
        return []
    parameters = _get_final_parameters(result)
    return preprocessing.build_unscaling_blocks(result.prepared, parameters, style)


def _iter_prediction_blocks(result: TrainingResult, style: Style) -> Iterator[Block]:
    prepared, parameters = result.prepared, _get_final_parameters(result)
    if not prepared.problem.predict:
        return
    yield Heading(("Predictions",))
    if result.outcome != "converged":
        warning = "The run has not converged, so this is only what its last parameters say."
        yield Paragraph((warning,), "warning" if result.outcome in FAILED_OUTCOMES else "note")
    for inputs in prepared.problem.predict:
        yield from evaluation.build_prediction_blocks(prepared, parameters, inputs, style)


def _build_metrics_blocks(result: TrainingResult, style: Style) -> list[Block]:
    if result.outcome in FAILED_OUTCOMES and not result.prepared.test:
        return []
    return evaluation.build_metrics_blocks(result.prepared, _get_final_parameters(result), style)


def iter_evaluation_blocks(result: TrainingResult, style: Style) -> Iterator[Block]:
    """Yield the sections that follow the result; only requested ones on failure."""
    yield from build_section("The distribution", *_build_distribution_blocks(result, style))
    yield from _build_unscaling_blocks(result, style)
    yield from _iter_prediction_blocks(result, style)
    yield from _build_metrics_blocks(result, style)
