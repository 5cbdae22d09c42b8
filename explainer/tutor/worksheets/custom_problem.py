"""Variants of a user's problem: its model and options, on a few perturbed and rounded rows."""

from dataclasses import replace
from random import Random
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.data.csv_writer import format_csv
from explainer.data.table import Column, Table
from explainer.dataset.features import list_input_columns
from explainer.diagnostics.stopping import round_down
from explainer.document import Text
from explainer.errors import InputError
from explainer.pipeline.branching import to_parameter_dict
from explainer.pipeline.solve import TrainingResult, solve_problem
from explainer.printing.number_format import compute_magnitude
from explainer.problem.options import TABLE_KEYS, get_nondefault_options, update_problem
from explainer.problem.schema import Problem
from explainer.tutor.worksheets.unit_conversion import convert_to_small_units, is_categorical

MAX_PARAMETER_COUNT, MAX_COLUMN_COUNT, MAX_ROW_COUNT = 13, 6, 6
MAX_ENTRY_COUNT = 40  # of all parameters, if they are vectors and matrices
_SAMPLED_ROW_COUNT = 4
_ARRAY_ROW_COUNT = 3  # a row of an array model takes more work
# These options apply to the data file or to a full run, not to a table of a few rows.
_EXCLUDED_KEYS = (
    *(key for key in TABLE_KEYS if key != "table"),
    *("test", "predict", "show", "epochs", "tolerance", "shuffle"),
)


def _choose_rounding_exponent(values: FloatArray, scale: float) -> int:
    """Return the exponent that keeps two digits of `scale`, or one if `values` have no more."""
    exponent = compute_magnitude(scale or 1) - 1
    rounding_errors = np.abs(np.round(values, -exponent - 1) - values)
    return exponent + bool((rounding_errors <= 1e-12 * np.abs(values)).all())


def _make_round_number(mantissa: float, exponent: int) -> float:
    return float(f"{round(mantissa)}e{exponent}")


def perturb_value(value: float, rng: Random) -> float:
    """Return a random round number near `value`."""
    exponent = _choose_rounding_exponent(np.array([value]), abs(value)) if value else 0
    exponent = min(exponent, 0) if abs(value) < 10 else exponent
    return _make_round_number(value / 10.0**exponent + rng.choice((-3, -2, -1, 1, 2, 3)), exponent)


def _sample_weight(rng: Random) -> float:
    """Return a nonzero weight with one decimal place, too small to saturate an activation."""
    return rng.choice((-1, 1)) * rng.randint(1, 9) / 10


def _perturb_column(column: Column, row_indices: list[int], rng: Random) -> Column:
    """Return `column` at `row_indices`, with numbers perturbed and their signs preserved.

    Class labels and categories are unchanged.
    """
    finite_values, values = column.values[np.isfinite(column.values)], column.values[row_indices]
    if is_categorical(column):
        return replace(column, values=values)
    scale = float(np.ptp(finite_values)) or float(abs(finite_values[0]))
    exponent = _choose_rounding_exponent(finite_values, scale)
    max_offset = max(round(scale / 10.0**exponent / 10), 1)

    def perturb_cell(value: float) -> float:
        perturbed = _make_round_number(
            value / 10.0**exponent + rng.randint(-max_offset, max_offset), exponent
        )
        return perturbed if perturbed * value > 0 else float(f"{value:.1e}")

    return replace(column, values=np.array([perturb_cell(value) for value in values]))


class CustomProblemSampler:
    """Samples variants of `problem`. Its automatic settings are resolved once, to round numbers."""

    def __init__(self, problem: Problem, table: Table | None) -> None:
        self.problem = problem
        self._used_generators: set[Random] = set()
        settings = dict.fromkeys(("test", "predict", "tolerance")) | {"steps": 1}
        self.result = solve_problem(update_problem(problem, settings), table)
        self._validate_size()
        self.unit_notes: list[Text] = []  # a sentence for each column whose unit was changed
        if converted := convert_to_small_units(self.result):
            table, self.unit_notes = converted
            self.result = solve_problem(update_problem(problem, settings), table)
        self.options = self._resolve_options(self.result)

    @property
    def _columns(self) -> list[Column]:
        model, table = self.result.prepared.model, self.result.prepared.table
        used_names = {*list_input_columns(model.inputs), *model.targets.values()}
        return [column for column in table.columns if column.name in used_names] if table else []

    def _validate_size(self) -> None:
        model = self.result.prepared.model
        max_size = MAX_ENTRY_COUNT if model.has_arrays else MAX_PARAMETER_COUNT
        for count, max_count, noun in (
            (model.layout.size, max_size, "parameters"),
            (len(self._columns), MAX_COLUMN_COUNT, "columns"),
        ):
            if count > max_count:
                raise InputError(
                    f"This problem uses {count:,} {noun}, and a sheet that is worked by hand has "
                    f"room for {max_count}. Choose fewer with --features, or a smaller --model."
                )

    def _resolve_options(self, result: TrainingResult) -> dict[str, Any]:
        options = {
            key: value
            for key, value in get_nondefault_options(result.prepared.problem).items()
            if key not in _EXCLUDED_KEYS
        }
        model = result.prepared.model
        if model.preset:  # inference from a few rows might choose another target
            options["target"] = next(iter(model.targets.values()))
        if model.preset and model.classes:  # or another model
            options["model"] = model.preset
        if line_search := result.run.config.line_search:
            raise InputError(
                f"A worksheet states one learning rate, and --rate {line_search} picks a new one "
                "for every update. Give --rate a number, or leave it out."
            )
        # a third of the limit, as sampled rows may have more curvature
        if self.problem.rate == "auto":
            learning_rate = min(result.run.config.rate, (result.stable_rate or np.inf) / 3)
            options |= {
                "rate": round_down(learning_rate, (1, 2, 5)),
                "decay": self.problem.decay or 0.0,
            }
        return options

    def sample_options(self, rng: Random, hold_out: bool = False) -> dict[str, Any]:
        """Return the problem options of a random variant.

        If `hold_out`, the last row becomes the test set, provided that there are enough rows.
        """
        prepared = self.result.prepared
        options = self.options | {"start": self._sample_initial_parameters(rng)}
        if prepared.train is None:
            return options
        row_indices = (prepared.train.row_numbers - 1).tolist()
        if prepared.model.has_arrays and len(row_indices) > _SAMPLED_ROW_COUNT:
            row_indices = self._sample_array_rows(row_indices, rng)
        elif len(row_indices) > MAX_ROW_COUNT:
            row_indices = sorted(rng.sample(row_indices, _SAMPLED_ROW_COUNT + hold_out))
        if hold_out and len(row_indices) >= _SAMPLED_ROW_COUNT:
            options["test"] = [len(row_indices)]
        class_columns = prepared.model.targets.values() if prepared.model.classes else ()
        columns = tuple(
            replace(column, values=column.values[row_indices])
            if column.name in class_columns
            else _perturb_column(column, row_indices, rng)
            for column in self._columns
        )
        return options | {"table": format_csv(Table("", columns, np.arange(len(row_indices))))}

    def _sample_array_rows(self, row_indices: list[int], rng: Random) -> list[int]:
        """Return a few of `row_indices`. There is one for each class, so the shapes are kept."""
        model, train = self.result.prepared.model, self.result.prepared.train
        if not model.classes or train is None:
            return sorted(rng.sample(row_indices, _ARRAY_ROW_COUNT))
        one_hot = train.values[next(iter(model.targets))]
        members = (np.flatnonzero(column).tolist() for column in one_hot.T)
        return sorted(row_indices[rng.choice(indices)] for indices in members if indices)

    def _needs_random_weights(self, is_first_sample: bool) -> bool:
        """Return whether each variant samples small initial parameters of its own.

        The optimum of a network is no starting point: it saturates the units that it separates.
        """
        prepared, start = self.result.prepared, self.problem.start
        if prepared.model.has_arrays and start in (None, "random"):
            return True
        is_network = bool(prepared.derivation.backward_partials and prepared.train)
        # In a table of labels alone, such as XOR, only the start can vary.
        must_vary = not is_first_sample and all(map(is_categorical, self._columns))
        return is_network and (start is None or must_vary)

    def _sample_initial_parameters(self, rng: Random) -> dict[str, Any]:
        """Return initial parameters by name. Explicit ones vary only if there is no data."""
        prepared = self.result.prepared
        values = prepared.initial_parameters.tolist()
        is_first_sample = rng not in self._used_generators
        self._used_generators.add(rng)
        if self._needs_random_weights(is_first_sample):
            return to_parameter_dict(prepared, np.array([_sample_weight(rng) for _ in values]))
        if self.problem.start is None and (optimum := self.result.optimum):
            values = [value * rng.uniform(0.5, 1.2) for value in optimum.parameters.tolist()]
        if self.problem.start in (None, "random"):
            values = [float(f"{value:.0e}") or rng.choice((-1.0, 1.0)) for value in values]
        if prepared.train is None:
            values = [perturb_value(perturb_value(value, rng), rng) for value in values]
        return to_parameter_dict(prepared, np.array(values))
