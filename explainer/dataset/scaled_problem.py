"""The part of a prepared problem that conversion between original and scaled units needs."""

from typing import Protocol

from explainer.data.table import Table
from explainer.dataset.features import Dataset
from explainer.dataset.scaling import Scaling
from explainer.symbolic.model.definition import Model


class ScaledProblem(Protocol):
    """A model, its data and its input scaling."""

    @property
    def model(self) -> Model: ...
    @property
    def scaling(self) -> Scaling: ...
    @property
    def table(self) -> Table | None: ...
    @property
    def train(self) -> Dataset | None: ...
