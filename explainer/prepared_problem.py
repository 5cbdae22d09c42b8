"""The record of everything that is resolved before the first update."""

from dataclasses import dataclass
from typing import Any

from explainer.array_types import FloatArray
from explainer.data.table import Table
from explainer.dataset.features import Dataset
from explainer.dataset.labels import BinaryClasses
from explainer.dataset.scaling import Scaling
from explainer.errors import InputError
from explainer.numeric.objective import Objective
from explainer.problem.options import replace_start
from explainer.problem.schema import Problem
from explainer.symbolic.differentiation.derivation import Derivation
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.definition import Model
from explainer.symbolic.model.parameter_lookup import resolve_parameter_values


@dataclass(frozen=True, eq=False)
class PreparedProblem:
    """A problem with its model, datasets, scaling, objective and initial parameters."""

    problem: Problem
    table: Table | None
    model: Model  # scaled inputs are primed
    derivation: Derivation
    train: Dataset | None
    test: Dataset | None
    scaling: Scaling
    initial_parameters: FloatArray  # the flat vector of `model.layout`
    data_notes: tuple[str, ...]
    initialization_note: str  # why the initialization is random, or how to improve it
    objective: Objective  # on the training set
    classes: dict[Variable, BinaryClasses]  # for each binary target; see also `model.classes`
    is_randomly_initialized: bool

    @property
    def notes(self) -> tuple[str, ...]:
        """The notes on everything that was skipped, converted or assumed."""
        note = self.initialization_note
        return (*self.data_notes, note) if note else self.data_notes

    @property
    def scaled_inputs(self) -> list[Variable]:
        """The model's inputs that have a scaler."""
        return [x for x in self.model.inputs if x.name in self.scaling.scalers]

    def resolve_multipliers(self) -> FloatArray | None:
        """Return the flat vector of the problem's `multipliers`, 1 where none is given, or None."""
        if not self.problem.multipliers:
            return None
        requested = resolve_parameter_values(self.model, self.problem.multipliers, "multipliers")
        values = self.model.layout.flatten(dict.fromkeys(self.model.parameters, 1.0) | requested)
        if not (values > 0).all():
            raise InputError("multipliers must be above 0. To hold a parameter still, use fixed.")
        return values

    @property
    def shape_changes(self) -> dict[str, Any]:
        """The `shapes` that keeps the arrays of a `start` that is replaced, or {}."""
        shapes = replace_start(self.problem, None).shapes
        return {"shapes": shapes} if shapes != self.problem.shapes else {}
