"""Rejection sampling of worksheet variants that are distinct and free of defects."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, cycle, islice
from random import Random

import numpy as np

from explainer.data.loader import load_table
from explainer.data.table import ProgressCallback, Table
from explainer.document import Style, Text, join_texts
from explainer.errors import InputError
from explainer.pipeline.prepare import prepare_problem
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.problem.options import get_nondefault_options, make_problem, update_problem
from explainer.problem.schema import Problem
from explainer.quantities.rational_evaluator import get_step_evaluator
from explainer.symbolic.evaluation import evaluate_expression
from explainer.training.optimizers import create_optimizer
from explainer.tutor.worksheets.builder import build_variant, find_unmet_requirement
from explainer.tutor.worksheets.custom_problem import CustomProblemSampler
from explainer.tutor.worksheets.expected_mistakes import ExpectedMistakes
from explainer.tutor.worksheets.kinds import MIXED_KIND, MIXED_KINDS
from explainer.tutor.worksheets.problem_generators import (
    PROBLEM_GENERATORS,
    ProblemOptions,
    generate_likelihood_problem,
)
from explainer.tutor.worksheets.variant import UnsuitableVariantError, Variant

MAX_STEP_COUNT = 3
_MAX_ATTEMPTS = 120  # for each variant
_MAX_INVALID_SAMPLES = 5
_DEFECT_REVIEW_INTERVAL = 30  # attempts after which a defect that most of them had is accepted
_KINDS_WITHOUT_UPDATES = ("graph", "hessian", "errors", "derive", "scaling", "shapes", "likelihood")
# Skipping one of these variants would change the random numbers of the following ones.
_KINDS_WITH_RANDOM_PARTS = ("errors", "shapes", "rate", "find-the-mistake")
# The options that synthetic problems accept. All others refer to a user's table.
_GENERAL_KEYS = ("title", "notation", "cost", "l2", "l1", "scale", "rate", "decay", "steps")
_OPTIMIZER_KEYS = ("optimizer", "beta", "beta2", "eps")


def _make_synthetic_sampler(problem: Problem, kind: str) -> Callable[[Random], ProblemOptions]:
    settings, generate_problem = get_nondefault_options(problem), PROBLEM_GENERATORS[kind]
    if kind == "likelihood":
        likelihood = settings.pop("likelihood", "normal")
        generate_problem = partial(generate_likelihood_problem, likelihood=likelihood)
    if unsupported_keys := [key for key in settings if key not in _GENERAL_KEYS + _OPTIMIZER_KEYS]:
        raise InputError(
            f"--{unsupported_keys[0]} needs a problem of your own. Name its file or its data, "
            "as in: explainer worksheet houses"
        )
    if kind in _KINDS_WITHOUT_UPDATES:
        settings.pop("steps", None)
    elif settings.get("steps", 1) not in range(1, MAX_STEP_COUNT + 1):
        raise InputError(f"A sheet has room for 1 to {MAX_STEP_COUNT} steps. Change --steps.")
    if kind == "find-the-mistake":
        settings["steps"] = 1
    return lambda rng: {"scale": "none", "rate": 0.1} | generate_problem(rng) | settings


def _make_custom_sampler(
    problem: Problem, kind: str, table: Table | None
) -> tuple[Callable[[Random], ProblemOptions], Text]:
    """Return the function that samples a variant's options, and the notes on changed units."""
    needs_scaling = kind == "scaling" and problem.scale in ("auto", "none")
    # Start and rate were for raw units. An array model needs its start for its shapes.
    if needs_scaling and not prepare_problem(problem, table).model.has_arrays:
        problem = update_problem(problem, {"scale": "zscore", "start": None, "rate": None})
    elif problem.scale == "auto":
        problem = update_problem(problem, {"scale": "none"})
    if kind == "newton" and problem.optimizer == "auto":
        problem = update_problem(problem, {"optimizer": "newton", "rate": None})
    if problem.rate == "auto" and create_optimizer(problem).uses_hessian:
        problem = update_problem(problem, {"rate": 1})  # a sheet states one rate, so no damping
    sampler = CustomProblemSampler(problem, table)
    steps = problem.steps if problem.steps in range(1, MAX_STEP_COUNT + 1) else 1
    steps = 0 if kind in _KINDS_WITHOUT_UPDATES else 1 if kind == "find-the-mistake" else steps
    return (
        lambda rng: sampler.sample_options(rng, hold_out=kind == "scaling") | {"steps": steps},
        join_texts(sampler.unit_notes),
    )


def _get_formula_key(result: TrainingResult) -> object:
    """Return a key that is equal for the variants that have the same formulas and shapes."""
    problem, model = result.prepared.problem, result.prepared.model
    return problem.model, problem.objective, model.parameters if model.has_arrays else ()


def _has_noise_at_kink(result: TrainingResult) -> bool:
    """Return whether the input of a ReLU or the like is 0 by hand, but not in floating point."""
    evaluator = get_step_evaluator(result, 0, Style())
    magnitudes = (
        np.abs(evaluate_expression(argument, evaluator.row_sums.get_scope()))
        for argument in evaluator.registry.kink_arguments
    )
    return any(np.any((magnitude > 0) & (magnitude < 1e-13)) for magnitude in magnitudes)


class _VariantGenerator:
    """Generates variants of one kind. The sequence depends on `seed`, and not on its length."""

    def __init__(
        self,
        kind: str,
        sample_options: Callable[[Random], ProblemOptions],
        seed: int,
        style: Style,
        unit_note: Text,
    ) -> None:
        self._unit_note = unit_note
        self.kind, self._sample_options, self._style = kind, sample_options, style
        self._rng = Random(f"{kind} {seed}")
        self._fingerprints: set[object] = set()
        self._expected_mistakes: dict[object, ExpectedMistakes] = {}  # by `_get_formula_key`
        self._unavoidable_defects: set[str] = set()  # caused by the user's options

    def find_unmet_requirement(self) -> str:
        """Return the requirement of the kind that a sample problem does not meet, or ""."""
        rng = Random(0)

        def check_sample() -> str:
            result = solve_problem(make_problem(self._sample_options(rng)))
            return find_unmet_requirement(self.kind, result)

        for _ in range(_MAX_INVALID_SAMPLES):
            with suppress(InputError):  # a column may be constant in a few rows
                return check_sample()
        return check_sample()

    def generate_variant(self) -> Variant | str:
        """Return the next variant, or the most frequent reason for rejection if none is found."""
        rejection_counts: Counter[str] = Counter()
        skipped_results: list[TrainingResult] = []  # rejected, with their defects not yet counted
        for attempt_count in range(1, _MAX_ATTEMPTS + 1):
            if is_review := attempt_count % _DEFECT_REVIEW_INTERVAL == 0:
                while skipped_results:
                    rejection_counts.update(self._list_rejection_reasons(skipped_results.pop(0)))
            try:
                result = self._sample_result()
                if not is_review and self._has_early_defect(result):
                    skipped_results.append(result)
                    continue
                variant, fingerprints = self._build_candidate(result)
            except UnsuitableVariantError as reason:
                rejection_counts[str(reason)] += 1
                continue
            if not (defects := set(self._iter_defects(variant)) - self._unavoidable_defects):
                self._fingerprints |= fingerprints
                return variant
            rejection_counts.update(sorted(defects))
            if is_review:
                self._unavoidable_defects |= {
                    defect for defect in defects if rejection_counts[defect] > 0.7 * attempt_count
                }
        return rejection_counts.most_common(1)[0][0]

    def _has_early_defect(self, result: TrainingResult) -> bool:
        """Return whether `result` can be rejected before its variant is built."""
        expected_mistakes = self._expected_mistakes[_get_formula_key(result)]
        defects = chain(
            self._iter_run_defects(result), expected_mistakes.iter_repeated_coincidences(result)
        )
        return self.kind not in _KINDS_WITH_RANDOM_PARTS and any(
            defect not in self._unavoidable_defects for defect in defects
        )

    def _list_rejection_reasons(self, result: TrainingResult) -> list[str]:
        try:
            variant, _ = self._build_candidate(result)
        except UnsuitableVariantError as reason:
            return [str(reason)]
        return sorted(set(self._iter_defects(variant)) - self._unavoidable_defects)

    def _sample_result(self) -> TrainingResult:
        """Return the run of a new problem that meets the requirements of the kind."""
        problem = make_problem(self._sample_options(self._rng))
        if repr(problem) in self._fingerprints:
            raise UnsuitableVariantError("the numbers repeat")
        try:
            result = solve_problem(problem)
        except InputError as error:
            raise UnsuitableVariantError(str(error).rstrip(".")) from None
        if result.run.stop_reason == "not-finite" or not math.isfinite(
            result.run.get_record(0).cost
        ):
            raise UnsuitableVariantError("the cost has no finite value")
        if requirement := find_unmet_requirement(self.kind, result):
            raise UnsuitableVariantError(f"it needs {requirement}")
        if (formula_key := _get_formula_key(result)) not in self._expected_mistakes:
            self._expected_mistakes[formula_key] = ExpectedMistakes(result)
        return result

    def _build_candidate(self, result: TrainingResult) -> tuple[Variant, set[object]]:
        """Return a variant, and the fingerprints of its problem and of its answers."""
        expected_mistakes = self._expected_mistakes[_get_formula_key(result)]
        variant = build_variant(
            self.kind, result, self._style, self._rng, expected_mistakes, self._unit_note
        )
        if not all(np.isfinite(exercise.value).all() for exercise in variant.exercises):
            raise UnsuitableVariantError("an answer has no finite value")
        answers = tuple(answer for part in variant.parts for _, answer in part.answers)
        if answers in self._fingerprints and self.kind != "find-the-mistake":
            raise UnsuitableVariantError("the answers repeat")
        return variant, {repr(result.prepared.problem), answers}

    def _iter_defects(self, variant: Variant) -> Iterator[str]:
        result = variant.result
        # A kink, as in max or relu, blocks the gradient on one side.
        zero_kinds = ("prediction", *["node-gradient"] * result.prepared.model.is_nonsmooth)
        for exercise in variant.exercises:
            if exercise.quantity.kind not in zero_kinds and np.max(np.abs(exercise.value)) < 1e-13:
                yield f"{exercise.quantity} is 0"
            if exercise.quantity.kind == "node" and np.all(np.abs(exercise.value) == 1):
                yield f"{exercise.quantity} is ±1, which hides a missing factor"
        yield from self._iter_run_defects(result)
        expected_mistakes = self._expected_mistakes[_get_formula_key(result)]
        yield from expected_mistakes.iter_undetectable_mistakes(
            result, variant.quantities, variant.wrong_values
        )

    def _iter_run_defects(self, result: TrainingResult) -> Iterator[str]:
        run = result.run
        if (
            self.kind != "rate"
            and run.last_step
            and run.get_record(run.last_step).cost >= run.get_record(0).cost
        ):
            yield "the cost does not fall"
        if result.prepared.train and any(
            np.ptp(values) == 0 for values in result.prepared.train.raw_values.values()
        ):
            yield "a column is the same in every row"
        if _has_noise_at_kink(result):
            yield "rounding error decides the side of a kink"


def _build_generators(
    problem: Problem, kinds: Sequence[str], seed: int, style: Style
) -> list[_VariantGenerator]:
    """Return a generator for each of `kinds`, or for each applicable kind if `mixed`."""
    table = load_table(problem)
    is_custom = table is not None or problem.objective is not None
    generators = []
    for kind in MIXED_KINDS if MIXED_KIND in kinds else kinds:
        sample_options, unit_note = (
            _make_custom_sampler(problem, kind, table)
            if is_custom
            else (_make_synthetic_sampler(problem, kind), ())
        )
        generator = _VariantGenerator(kind, sample_options, seed, style, unit_note)
        if not (requirement := generator.find_unmet_requirement()):
            generators.append(generator)
        elif MIXED_KIND not in kinds:
            raise InputError(
                f"A worksheet of the kind {kind} needs {requirement}. Choose another kind, or "
                "--kind mixed for those that suit this problem."
            )
    return generators


def generate_variants(
    problem: Problem,
    kinds: Sequence[str],
    variant_count: int | None,
    seed: int,
    style: Style,
    progress: ProgressCallback | None = None,
) -> list[Variant]:
    """Return `variant_count` variants that cycle through `kinds`, by default one of each.

    If `problem` has neither data nor an objective, it only supplies options for synthetic problems.
    """
    generators = _build_generators(problem, kinds, seed, style)
    variants, variant_count = [], variant_count or len(generators)
    for variant in islice(_cycle_generators(generators), variant_count):
        variants.append(variant)
        if progress:
            progress(len(variants), variant_count)
    return variants


def iter_variants(
    problem: Problem, kinds: Sequence[str], seed: int, style: Style
) -> Iterator[Variant]:
    """Return an endless iterator over the variants of `generate_variants`."""
    return _cycle_generators(_build_generators(problem, kinds, seed, style))


def _cycle_generators(generators: Sequence[_VariantGenerator]) -> Iterator[Variant]:
    for index, generator in enumerate(cycle(generators)):
        if isinstance(outcome := generator.generate_variant(), str):
            advice = (
                f"Ask for {index} or fewer, or change the data, the start or the rate."
                if index
                else "Change the data, the start or the rate."
            )
            raise InputError(
                f"No sound variant {index + 1} of the kind {generator.kind} was found in "
                f"{_MAX_ATTEMPTS} tries. Most often, {outcome}. {advice}"
            )
        yield outcome
