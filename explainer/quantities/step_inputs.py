"""The inputs from which a step is evaluated."""

import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any, NamedTuple, Self

from explainer.array_types import FloatArray, IntArray
from explainer.dataset.features import Dataset
from explainer.symbolic.expressions import Variable
from explainer.training.history import StepRecord


class StepInputs(NamedTuple):
    """The inputs of a step. A guess has only `parameters` and `dataset`, and no update."""

    parameters: FloatArray
    dataset: Dataset | None  # the rows on which the cost is evaluated
    step: int | None = None
    batch: IntArray | None = None  # indices into `dataset`; None for the full batch
    learning_rate: float = math.nan
    optimizer_state: Mapping[Variable, FloatArray] = MappingProxyType({})
    record: StepRecord | None = None  # set if the inputs come from the training loop
    # Values of the variables that only overridden formulas contain.
    extra_values: Mapping[Variable, Any] = MappingProxyType({})

    @classmethod
    def from_record(cls, record: StepRecord, dataset: Dataset | None) -> Self:
        """Return the inputs that the training loop had at `record`."""
        is_full_batch = record.batch is None or len(record.batch) == len(dataset or ())
        batch = None if is_full_batch else record.batch
        return cls(
            record.parameters,
            dataset,
            record.step,
            batch,
            record.learning_rate,
            record.optimizer_state,
            record,
        )
