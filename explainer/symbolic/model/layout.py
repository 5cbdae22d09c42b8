"""The position of each named parameter in the flat parameter vector."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.errors import InputError
from explainer.symbolic.expressions import Variable
from explainer.symbolic.shapes import Shape, format_shape


def make_entry_variable(array: Variable, index: tuple[int, ...]) -> Variable:
    """Return the scalar for the entry at 0-based `index`. Its name counts from 1: `W1[2,1]`."""
    if not index:
        return array
    position = ",".join(str(coordinate + 1) for coordinate in index)
    style = array.style._replace(is_bold=False, entry=position)
    return Variable(f"{array.name}[{position}]", array.role, style, array.is_per_row)


def require_numeric_shape(parameter: Variable) -> tuple[int, ...]:
    """Return the shape of `parameter`. Raise InputError if one of its sizes is symbolic."""
    if symbolic_size := next((size for size in parameter.shape if isinstance(size, str)), None):
        example: Shape = tuple(4 if isinstance(size, str) else size for size in parameter.shape)
        raise InputError(
            f"{parameter.name} has the shape {format_shape(parameter.shape)}, and nothing gives "
            f"the size {symbolic_size}. Set it in shapes, as in --shapes "
            f"{parameter.name}={'x'.join(map(str, example))}, or give an array in start."
        )
    return tuple(map(int, parameter.shape))


class ParameterLayout:
    """Maps parameters to slices of the flat vector. A matrix is stored row by row."""

    def __init__(self, parameters: Iterable[Variable]) -> None:
        self.shapes = {parameter: require_numeric_shape(parameter) for parameter in parameters}
        self.slices: dict[Variable, slice] = {}
        self.size = 0
        for parameter, shape in self.shapes.items():
            start, self.size = self.size, self.size + math.prod(shape)
            self.slices[parameter] = slice(start, self.size)

    @cached_property
    def entries(self) -> tuple[Variable, ...]:
        """A scalar variable for each element of the vector. A scalar parameter is its own entry."""
        return tuple(
            make_entry_variable(parameter, index)
            for parameter, shape in self.shapes.items()
            for index in np.ndindex(shape)
        )

    def get_entry(self, index: int) -> Variable:
        """Return `entries[index]`, without building the other entries."""
        parameter, span = next(item for item in self.slices.items() if index < item[1].stop)
        position = np.unravel_index(index - span.start, self.shapes[parameter])
        return make_entry_variable(parameter, tuple(map(int, position)))

    def unflatten(self, vector: Any) -> dict[Variable, Any]:
        """Return each parameter's value in `vector`: a float, or an array of its shape.

        If each element of `vector` is itself a vector, that axis leads in every value.
        """
        if len(vector) != self.size:
            raise ValueError(f"vector has {len(vector)} elements, expected {self.size}")
        values: dict[Variable, Any] = {}
        for parameter, span in self.slices.items():
            if shape := self.shapes[parameter]:
                block = np.asarray(vector[span], float).T
                values[parameter] = block.reshape(*block.shape[:-1], *shape)
            else:
                value = vector[span.start]
                values[parameter] = value if np.ndim(value) else float(value)
        return values

    def flatten(self, values: Mapping[Variable, Any]) -> FloatArray:
        """Return the vector that holds `values`. A number fills every entry of its parameter."""
        vector = np.empty(self.size)
        for parameter, span in self.slices.items():
            vector[span] = np.ravel(values[parameter])
        return vector

    def to_dict(self, vector: FloatArray) -> dict[str, Any]:
        """Return the values of `unflatten` by name, with nested lists for arrays."""
        values = self.unflatten(vector).items()
        return {parameter.name: np.asarray(value).tolist() for parameter, value in values}
