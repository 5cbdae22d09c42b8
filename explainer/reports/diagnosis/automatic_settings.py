"""Describes the automatically chosen settings, and the options that reproduce them."""

from explainer.diagnostics.convergence import STOP_TOLERANCE
from explainer.document import Block, DefinitionList, Text, format_text
from explainer.pipeline.solve import TrainingResult
from explainer.reports.diagnosis.formatting import format_options, format_rate, format_rate_limit
from explainer.reports.formatting import highlight_options
from explainer.text_format import format_count
from explainer.training.optimizers import BETA, MULTIPLIER, RATE

_DECAY_REASONS = {
    "nonsmooth": "this cost has sharp corners, where the gradient never dies away",
    "batches": "each batch pulls its own way, even at the minimum",
    "optimizer": "this optimizer keeps up its stride however small the gradient gets",
}
_MULTIPLIERS_TEMPLATE = (
    "The cost is far more sensitive to some parameters than to others, so at any one learning rate "
    "descent would crawl. Each parameter gets its own, {rate}{rho}, where {rho} is small if the "
    "cost bends sharply along that parameter."
)
_OPTIMIZER_TEMPLATES = {
    "momentum": (
        "Momentum",
        "The cost is a long, narrow valley, so each update keeps {beta} = {value} of the last "
        "one's velocity, and gathers speed along the valley.",
    ),
    "exponential": (
        "Decay",
        "This cost has sharp corners, where the gradient never dies away, so a steady learning "
        "rate would hop around the minimum for ever. Each update multiplies it by "
        "{beta} = {value}.",
    ),
}


def build_settings_blocks(result: TrainingResult) -> list[Block]:
    """Return a definition list of the run's start, learning rate, decay and step count."""
    entries: list[tuple[str, Text]] = []
    if note := result.prepared.initialization_note:
        entries.append(("Start", highlight_options(note)))
    entries += _describe_method_changes(result)
    entries.append(("Rate", _describe_learning_rate(result) + _describe_stability(result)))
    if decay_reason := result.rate_choice.decay_reason:
        explanation = format_text(
            "The rate shrinks, because {reason}: a steady rate would hop around the minimum "
            "for ever. Update t uses {rate}/(1 + {decay}·(t − 1)).",
            reason=_DECAY_REASONS[decay_reason],
            rate=RATE,
            decay=format_rate(result.run.config.decay),
        )
        entries.append(("Decay", explanation))
    if "steps" in result.automatic_settings:
        entries.append(("Steps", (_describe_run_length(result),)))
    if result.automatic_settings:
        options = format_options(result.automatic_settings)
        entries.append(("Options", format_text("To repeat this run, add {}", options)))
    return [DefinitionList(tuple(entries))]


def _describe_method_changes(result: TrainingResult) -> list[tuple[str, Text]]:
    """Return an entry for each addition that was made because plain descent fails."""
    changes, entries = result.method_changes, []
    fields = {
        "rate": RATE,
        "rho": MULTIPLIER,
        "beta": BETA,
        "value": str(result.prepared.problem.beta),
    }
    if "multipliers" in changes:
        entries.append(("Multipliers", format_text(_MULTIPLIERS_TEMPLATE, **fields)))
    if optimizer := changes.get("optimizer"):
        label, template = _OPTIMIZER_TEMPLATES[optimizer]
        entries.append((label, format_text(template, **fields)))
    if changes:
        entries.append(
            ("Plain descent", highlight_options("To see it struggle, add --optimizer gd."))
        )
    return entries


def _describe_learning_rate(result: TrainingResult) -> Text:
    if line_search := result.run.config.line_search:
        template = {
            "auto": "{rate} = 1, Newton's full move, damped where that would not lower the cost.",
            "exact": "{rate} is picked for each update by an exact line search.",
        }.get(
            str(result.prepared.problem.rate),
            "{rate} is picked for each update by a {method} line search.",
        )
        return format_text(template, rate=RATE, method=line_search)
    choice = result.rate_choice
    if "rate" in result.method_changes:
        template = "{rate} = {value}, a round value with which this run converges."
    elif choice.source == "trials":
        template = "{rate} = {value}, chosen because it did best in short trials of round rates."
    elif choice.source == "zero-gradient":
        template = (
            "{rate} = {value}, chosen blindly, since the start offers no gradient to try a rate on."
        )
    elif choice.curvature is None:
        template = "{rate} = {value}, as given."
    elif choice.learning_rate * choice.curvature.max_eigenvalue > 1:
        template = (
            "{rate} = {value}, chosen close to the largest that is safe, because the cost is a "
            "long, narrow valley."
        )
    else:
        template = (
            "{rate} = {value}, chosen from how sharply the cost bends, so that no update "
            "overshoots."
        )
    return format_text(template, rate=RATE, value=format_rate(choice.learning_rate))


def _describe_stability(result: TrainingResult) -> Text:
    config, limit = result.run.config, result.stable_rate
    if limit is None or not config.algorithm.traits.is_plain_descent or result.analysis.is_batched:
        return ()
    if result.is_quadratic:
        template = " Descent settles for any {rate} < {limit}."
        if config.rate >= limit and not config.decay:
            template = (
                " That suits this start, but from most others descent needs {rate} < {limit}."
                if result.outcome == "converged"
                else " That is too large: descent settles only for {rate} < {limit}."
            )
        text = format_text(template, rate=RATE, limit=format_rate_limit(limit))
        return () if result.optimum is None else text
    exceeds_estimate = config.rate > limit and result.outcome == "converged"
    text = format_text(
        " Near the start, descent is stable for {rate} < {limit}: a local estimate, which changes "
        "as the parameters move.",
        rate=RATE,
        limit=format_rate_limit(limit, 3),
    )
    return (*text, " This run settles in spite of it.") if exceeds_estimate else text


def _describe_run_length(result: TrainingResult) -> str:
    run = result.run
    steps = format_count(run.last_step, "step")
    if run.stop_reason == "until" and result.outcome == "converged":
        criterion = result.analysis.criterion
        digits = (
            "five"
            if criterion
            and criterion.is_satisfied(result.analysis.final_parameters, STOP_TOLERANCE)
            else "four"
        )
        if criterion and criterion.optimum.is_unique and not criterion.optimum.is_local:
            return f"{steps}, until the parameters matched the minimum to {digits} digits."
        return f"{steps}, until the parameters matched a minimum to {digits} digits."
    if run.stop_reason == "until" and result.analysis.is_solved_by_network:
        return f"{steps}, by when every training row was in the right class."
    templates = {
        "until": "{steps}, until it was plain that more would not help.",
        "tolerance": "{steps}, until an update changed the cost by less than the tolerance.",
        "not-finite": (
            "{steps}, since update {update:,} leads to a value that cannot be worked out."
        ),
        "stopped": "{steps}, until the run was stopped.",
        "steps": "{steps}, the most that this problem gets unless you ask for more.",
    }
    return templates[run.stop_reason].format(steps=steps, update=run.last_step + 1)
