"""The known mistakes, and the value that each would give for a quantity."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from heapq import nsmallest
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from explainer.document import Text, join_texts
from explainer.quantities.registry import NODE_KINDS, QuantityId
from explainer.quantities.row_sums import is_finite
from explainer.tutor.mistakes.faulty_formulas import MistakeRule
from explainer.tutor.mistakes.graph_rules import list_graph_rules
from explainer.tutor.mistakes.mistake_rules import build_mistake_rules
from explainer.tutor.mistakes.simulated_run import (
    SimulatedRun,
    compute_max_lookback,
    get_source_step,
    is_computed,
)
lazy from explainer.pipeline.solve import TrainingResult


class MistakeDescription(NamedTuple):
    """The user-facing title of a mistake, and the advice that states the correct rule."""

    title: str
    advice: str


MISTAKES = {
    "lost-minus": MistakeDescription(
        "A lost minus sign", "Keep the error the same way round, and carry every minus along."
    ),
    "added-gradient": MistakeDescription(
        "The gradient added", "The gradient points uphill, so the update subtracts it."
    ),
    "missed-chain-factor": MistakeDescription(
        "A missing chain-rule factor",
        "The chain rule multiplies by the derivative of every inside.",
    ),
    "factor-of-two": MistakeDescription(
        "A factor of two", "Follow each 2 and each ½ from the cost onwards, and use it once."
    ),
    "missed-average": MistakeDescription(
        "A mistake in the averaging", "A mean divides by the number of rows, and a sum does not."
    ),
    "missed-rate": MistakeDescription(
        "The learning rate left out", "Without it, every step is the wrong length."
    ),
    "not-simultaneous": MistakeDescription(
        "Updates made in turn",
        "Find the whole gradient first, and only then change the parameters.",
    ),
    "dropped-constant": MistakeDescription(
        "A constant dropped", "A constant has derivative 0, but it keeps its place in the bracket."
    ),
    "squared-the-sum": MistakeDescription(
        "The sum squared", "Square each error first, or positive and negative errors cancel."
    ),
    "unscaled-input": MistakeDescription(
        "An unscaled input", "Scale each input before it goes into any formula."
    ),
    "wrong-transpose": MistakeDescription(
        "A wrong transpose",
        "Write the shape under each factor: inner sizes match, and a gradient has its "
        "parameter's shape.",
    ),
    "elementwise-product": MistakeDescription(
        "The wrong kind of product",
        "A matrix product adds along a row and a column, and ⊙ multiplies entry by entry.",
    ),
    "softmax-diagonal": MistakeDescription(
        "Softmax taken entry by entry",
        "Each score changes every probability, because they all share one denominator.",
    ),
    "missed-path": MistakeDescription(
        "A missing path", "Where a value is used more than once, add the gradients from all uses."
    ),
    "extra-chain-factor": MistakeDescription(
        "An extra chain-rule factor",
        "Use each derivative once. With log-loss or cross-entropy, that of the output function "
        "has already cancelled in ŷ − y.",
    ),
    "wrong-derivative-argument": MistakeDescription(
        "A derivative taken at the wrong value",
        "With h = σ(z), the derivative is h(1 − h), and with h = tanh z it is 1 − h².",
    ),
    "missed-activation": MistakeDescription(
        "A missing activation", "Apply each unit's function before its value is passed on."
    ),
    "log-of-difference": MistakeDescription(
        "A logarithm split at a minus", "Subtract first, and then take the logarithm of the result."
    ),
    "penalized-bias": MistakeDescription(
        "A penalty on the bias", "The penalty covers the weights, and spares each bias."
    ),
    "missed-penalty": MistakeDescription(
        "The penalty left out", "The penalty is part of the cost, so add its derivative."
    ),
    "diagonal-hessian": MistakeDescription(
        "No mixed derivatives", "Differentiate each partial derivative by every parameter."
    ),
    "missed-hessian": MistakeDescription(
        "The Hessian left out", "Newton's move is the d that solves Hd = g."
    ),
    "wrong-inverse": MistakeDescription(
        "A wrong inverse", "Solve Hd = g, and check the answer by multiplying it by H."
    ),
    "root-finding": MistakeDescription(
        "Newton's method for a root", "To minimise, divide the first derivative by the second."
    ),
    "wrong-line-search": MistakeDescription(
        "A mistake in the line search", "Work out the cost at your rate, and at its neighbours."
    ),
    "missed-threshold": MistakeDescription(
        "No soft threshold", "After the step, move each weight αλ/m towards 0, and stop at 0."
    ),
    "wrong-threshold": MistakeDescription(
        "A wrong soft threshold", "Move each weight, but no bias, αλ/m towards 0, and stop at 0."
    ),
    "wrong-broadcast": MistakeDescription(
        "A wrong broadcast",
        "Give both arrays the same shape, with .ravel() or .reshape(-1, 1), before combining them.",
    ),
}
_MISTAKE_RANKS = {mistake: rank for rank, mistake in enumerate(MISTAKES)}
_STAGES_BY_KIND = {
    "cost": {"model", "cost"},
    "gradient": {"model", "gradient"},
    "adjoint": {"model", "gradient"},
    "node": {"node"},
    "node-gradient": {"node-gradient"},
    "hessian": {"hessian"},
    "direction": {"model", "gradient", "hessian", "direction"},
    "learning-rate": {"rate"},
    "parameter": {"model", "gradient", "update"},
    "state": {"model", "gradient", "update"},
    "sum": {"model", "cost", "gradient"},
    "term": {"model", "cost", "gradient"},
}
_MAX_SINGLE_STEP_LOOKBACK = 4  # steps searched for a mistake that is made only once
_MAX_PAIR_COUNT = 200
_MAX_PAIRED_ENTRIES = 100  # larger array models are not searched for two mistakes at once


class WrongValue(NamedTuple):
    """The `value` of `quantity` under the mistake rules of `simulation`."""

    quantity: QuantityId
    simulation: SimulatedRun
    value: Any  # a float, or an array of the quantity's shape

    @property
    def is_in_source_step(self) -> bool:
        """Whether a mistake is made in the step that computes the quantity."""
        return get_source_step(self.quantity) in self.simulation.steps

    @property
    def mistakes(self) -> tuple[str, ...]:
        """The ids of the mistakes, in the order of `MISTAKES`."""
        return sort_mistakes(
            self.get_mistake_id(mistake_rule) for mistake_rule in self.simulation.mistake_rules
        )

    @property
    def mistake(self) -> str:
        """The id of the first mistake."""
        return self.mistakes[0]

    @property
    def description(self) -> Text:
        """The joined descriptions of the mistake rules."""
        return join_texts(
            mistake_rule.description for mistake_rule in self.simulation.mistake_rules
        )

    def get_mistake_id(self, mistake_rule: MistakeRule) -> str:
        """Return the id under which `mistake_rule` is reported for this quantity."""
        kind = self.quantity.kind
        is_direct = (
            self.is_in_source_step
            and kind != "parameter"
            and can_affect(mistake_rule, self.quantity)
        )
        return mistake_rule.mistake if is_direct else get_mistake_after_update(mistake_rule.mistake)


def get_mistake_after_update(mistake: str) -> str:
    """Return the id of `mistake` after an update, where a negated gradient equals an added one."""
    return "added-gradient" if mistake == "lost-minus" else mistake


def sort_mistakes(mistakes: Iterable[str]) -> tuple[str, ...]:
    """Return the distinct ids of `mistakes`, in the order of `MISTAKES`."""
    return tuple(sorted(set(mistakes), key=_MISTAKE_RANKS.__getitem__))


def can_affect(mistake_rule: MistakeRule, quantity: QuantityId) -> bool:
    """Return whether `mistake_rule` can change `quantity` within the step that computes it."""
    if mistake_rule.update_groups:
        return quantity.kind in ("gradient", "parameter", "state")
    if mistake_rule.chain_overrides and quantity.kind == "value":
        return "model" in mistake_rule.stages or quantity.name.startswith("delta_")
    return bool(
        _STAGES_BY_KIND.get(quantity.kind, {"model", "row"}).intersection(mistake_rule.stages)
    )


def list_rule_pairs(mistake_rules: Iterable[MistakeRule]) -> list[tuple[MistakeRule, MistakeRule]]:
    """Return up to `_MAX_PAIR_COUNT` pairs of different mistakes, most likely first.

    A mistake inside the backward pass has many variants, each of which is less likely.
    """
    pairs = (pair for pair in combinations(mistake_rules, 2) if pair[0].mistake != pair[1].mistake)
    return nsmallest(
        _MAX_PAIR_COUNT, pairs, key=lambda pair: sum(bool(rule.chain_overrides) for rule in pair)
    )


def is_close(first: Any, second: Any, rel_tol: float, abs_tol: float = 0.0) -> bool:
    """Return `math.isclose` of two numbers, or whether it holds for all entries of two arrays."""
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=rel_tol, abs_tol=abs_tol)
    pairs = zip(np.ravel(first).tolist(), np.ravel(second).tolist(), strict=True)
    return all(math.isclose(*pair, rel_tol=rel_tol, abs_tol=abs_tol) for pair in pairs)


def is_different(first: Any, second: Any) -> bool:
    """Return whether `first` and `second` differ by more than floating-point error."""
    return not is_close(first, second, rel_tol=1e-13, abs_tol=1e-14)


class MistakeSearch:
    """Enumerates the wrong values of `quantity` given `typed_values`, most likely first.

    `evaluate` replaces the value of `quantity` with another function of a simulation at step 0.
    `mistake_rules` replace those of the model.
    """

    def __init__(
        self,
        result: TrainingResult,
        quantity: QuantityId,
        typed_values: Mapping[QuantityId, Any] | None = None,
        evaluate: Callable[[SimulatedRun], float] | None = None,
        mistake_rules: tuple[MistakeRule, ...] = (),
    ) -> None:
        self.quantity = quantity
        self.baseline = SimulatedRun(result, typed_values=typed_values or {})
        self.evaluate = evaluate or (lambda simulation: simulation.compute_value(quantity))
        self.baseline_value = self.evaluate(self.baseline)
        self.mistake_rules = mistake_rules or (
            build_mistake_rules(result.prepared) if evaluate or is_computed(quantity) else ()
        )
        self.source_step = 0 if evaluate else get_source_step(quantity)
        self.first_step = max(self.source_step - compute_max_lookback(result), 0)
        if quantity.kind in NODE_KINDS:  # a graph is worked at the true parameters of its step
            self.mistake_rules = list_graph_rules(result.prepared, quantity)
            self.first_step = self.source_step
        self._single_mistake_cache: dict[bool, list[WrongValue]] = {}

    def find_single_mistakes(self, is_rare: bool = False) -> list[WrongValue]:
        """Return the wrong values from one common mistake, or from a rare one if `is_rare`."""
        if is_rare not in self._single_mistake_cache:
            wrong_values = list(self._evaluate_candidates(self._iter_single_candidates(is_rare)))
            self._single_mistake_cache[is_rare] = sorted(wrong_values, key=_get_directness_rank)
        return self._single_mistake_cache[is_rare]

    def _iter_single_candidates(
        self, is_rare: bool
    ) -> Iterator[tuple[tuple[MistakeRule, ...], range]]:
        source_step, first_step = self.source_step, self.first_step
        for mistake_rule in self.mistake_rules:
            affects_update = mistake_rule.stages not in (("cost",), ("hessian",))
            affects_earlier_steps = affects_update and first_step < source_step
            if mistake_rule.is_rare == is_rare:
                affects_quantity = can_affect(mistake_rule, self.quantity)
                step_ranges = [range(source_step, source_step + 1)] * affects_quantity
                step_ranges += [
                    range(first_step, source_step),
                    *[range(first_step, source_step + 1)] * affects_quantity,
                ] * affects_earlier_steps
                yield from (((mistake_rule,), steps) for steps in step_ranges)
            elif (
                is_rare
                and affects_earlier_steps
                and 1 < source_step - first_step <= _MAX_SINGLE_STEP_LOOKBACK
            ):
                yield from (
                    ((mistake_rule,), range(step, step + 1))
                    for step in range(first_step, source_step)
                )

    def iter_mistake_pairs(self) -> Iterator[WrongValue]:
        """Yield the wrong values from two common mistakes, in the source step or every step."""
        for steps in dict.fromkeys(
            range(start, self.source_step + 1) for start in (self.source_step, self.first_step)
        ):
            rule_by_effect: dict[tuple[str, str], MistakeRule] = {}
            for wrong_value in self.find_single_mistakes():
                if len(steps) > 1 or wrong_value.simulation.steps == steps:
                    digits = " ".join(f"{entry:.12g}" for entry in np.ravel(wrong_value.value))
                    effect = wrong_value.mistake, digits
                    rule_by_effect.setdefault(effect, wrong_value.simulation.mistake_rules[0])
            # A mistake with no effect alone may have one in combination with another.
            rule_by_mistake = {
                mistake_rule.mistake: mistake_rule
                for mistake_rule in self.mistake_rules[::-1]
                if can_affect(mistake_rule, self.quantity)
            }
            effective_mistakes = {mistake_rule.mistake for mistake_rule in rule_by_effect.values()}
            latent_rules = [
                mistake_rule
                for mistake, mistake_rule in rule_by_mistake.items()
                if mistake not in effective_mistakes and not mistake_rule.is_rare
            ]
            selected_rules = [
                mistake_rule
                for mistake_rule in self.mistake_rules
                if mistake_rule in (*rule_by_effect.values(), *latent_rules)
            ]
            rule_pairs = list_rule_pairs(selected_rules)
            yield from self._evaluate_candidates((pair, steps) for pair in rule_pairs)

    def iter_unlikely_mistakes(self) -> Iterator[WrongValue]:
        """Yield the wrong values from one rare mistake, then from pairs of common mistakes."""
        yield from self.find_single_mistakes(is_rare=True)
        model = self.baseline.result.prepared.model
        if self.quantity.kind in NODE_KINDS:  # among small integers, some pair nearly always fits
            return
        if not model.has_arrays or model.layout.size <= _MAX_PAIRED_ENTRIES:
            yield from self.iter_mistake_pairs()

    def _evaluate_candidates(
        self, candidates: Iterable[tuple[tuple[MistakeRule, ...], range]]
    ) -> Iterator[WrongValue]:
        for mistake_rules, steps in candidates:
            simulation = replace(self.baseline, mistake_rules=mistake_rules, steps=steps)
            value = self.evaluate(simulation)
            # A chained formula rounds differently even where its mistake has no effect.
            if any(rule.chain_overrides for rule in mistake_rules) and is_close(
                value, self.baseline_value, rel_tol=1e-11, abs_tol=1e-13
            ):
                continue
            if is_finite(value) and is_different(value, self.baseline_value):
                yield WrongValue(self.quantity, simulation, value)


def _get_directness_rank(wrong_value: WrongValue) -> tuple[bool, int, bool]:
    (mistake_rule,) = wrong_value.simulation.mistake_rules
    return (
        not wrong_value.is_in_source_step,
        len(wrong_value.simulation.steps),
        wrong_value.mistake != mistake_rule.mistake,
    )


def deduplicate_matches(matches: Iterable[WrongValue]) -> tuple[WrongValue, ...]:
    """Return one of `matches` for each set of mistakes, the most direct first."""
    match_by_mistakes: dict[tuple[str, ...], WrongValue] = {}
    for wrong_value in matches:
        match_by_mistakes.setdefault(wrong_value.mistakes, wrong_value)
    return tuple(
        sorted(
            match_by_mistakes.values(),
            key=lambda wrong_value: (
                len(wrong_value.mistakes),
                not wrong_value.is_in_source_step,
                _MISTAKE_RANKS[wrong_value.mistake],
            ),
        )
    )
