"""Captions that tell the user how to read each plot."""

from explainer.document import Text, format_text
from explainer.prepared_problem import PreparedProblem
from explainer.reports.figures.cost_surface import has_heatmap
from explainer.reports.figures.fit import choose_fit_kind
from explainer.symbolic.expressions import Variable

_FIT_CAPTIONS = {
    "curve": "The line is what the model predicts. Each upright stroke is one row's error.",
    "boundary": "The prediction flips at the boundary. A mark on the wrong side is a miss.",
    "sigmoid": "The curve turns each row's score into a probability. Upright strokes are errors.",
    "diagonal": "A perfect model would put every point on the dotted line. Strokes are errors.",
    "regions": "The model answers one class in each region. A mark in another's region is a miss.",
    "score-regions": "The highest score wins. Training moves each mark towards its own region.",
    "class-curves": "The highest curve is the model's answer. Each row sits on its class's curve.",
    "true-class": "Each mark is one row. A perfect model would give its true class a 1.",
}


def format_data_caption(prepared: PreparedProblem) -> Text:
    """Return the caption of the data plot."""
    if prepared.model.classes or choose_fit_kind(prepared) == "boundary":
        return format_text("Each mark is one row. The model must learn where each class lies.")
    return format_text("Each point is one row. The model must learn to predict its height.")


def format_fit_caption(prepared: PreparedProblem) -> Text:
    """Return the caption of the fit plot."""
    return (_FIT_CAPTIONS[choose_fit_kind(prepared)],)


def format_cost_caption(is_finished: bool) -> Text:
    """Return the caption of the cost plot; `is_finished` is true at the last step."""
    if is_finished:
        return format_text("Lower is better. The dot marks this step.")
    return format_text(
        "Lower is better. The dot marks this step, and the faint part is still to come."
    )


def format_map_caption(prepared: PreparedProblem) -> Text:
    """Return the caption of the cost map, which is a slice if there is one parameter."""
    if len(prepared.initial_parameters) == 1:
        return format_tangent_caption(prepared.model.layout.entries[0])
    if not has_heatmap(prepared):
        return format_text("The model is too large to map its cost. The line is descent's path.")
    return format_text("Each place is one choice of the parameters. Descent heads downhill.")


def format_tangent_caption(parameter: Variable) -> Text:
    """Return the caption of the cost slice along `parameter`."""
    return format_text(
        "The partial derivative for {} is the slope of the straight line at the dot.", parameter
    )
