"""Calls a student's gradient function, and splits its result by parameter."""

import inspect
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from explainer.array_types import FloatArray
from explainer.dataset.features import find_feature_columns
from explainer.errors import InputError
from explainer.symbolic.expressions import Variable
from explainer.symbolic.model.symbol_table import SymbolTable, get_display_name
from explainer.text_format import format_truncated_list
from explainer.tutor.answers.name_resolution import split_gradient_name
lazy from explainer.prepared_problem import PreparedProblem

_RETURN_ADVICE = "Return a mapping from each parameter's name to its gradient, or one flat array."


class ReturnValueError(Exception):
    """The function returned something that is no gradient. `array` is it, if it is numeric."""

    def __init__(self, message: str, array: Any = None) -> None:
        super().__init__(message)
        self.array = array


def format_numpy_shape_mismatch(actual: tuple[int, ...], expected: tuple[int, ...]) -> str:
    """Return the sentence that names both shapes, as NumPy prints them and as the reports do."""

    def format_size(shape: tuple[int, ...]) -> str:
        return f"{shape}, that is {'×'.join(map(str, shape))}" if shape[1:] else str(shape)

    return f"Yours has shape {format_size(actual)}, but it must have shape {format_size(expected)}."


class GradientFunction:
    """Calls `function` with the keywords that its signature names, always on fresh copies."""

    def __init__(self, prepared: PreparedProblem, function: Callable[..., Any]) -> None:
        if not callable(function):
            raise InputError(
                "check_gradient takes a function, such as lambda X, y, theta: ..., not "
                f"{type(function).__name__}. To mark a formula or numbers, use check."
            )
        self.model, self.function = prepared.model, function
        self._data = _collect_data(prepared)
        self._weight_vectors = _group_numbered_parameters(self.model.parameters)
        try:
            signature = inspect.signature(function).parameters.values()
        except ValueError:
            raise InputError("The function's signature cannot be read. Wrap it in a def.") from None
        available = list(self._build_arguments(prepared.initial_parameters))
        self._positional = [item.name for item in signature if item.kind is item.POSITIONAL_ONLY]
        self._names = [item.name for item in signature if item.name in available]
        for item in signature:
            if item.kind is item.VAR_KEYWORD:
                self._names = available
            elif item.name not in available and item.default is item.empty:
                raise InputError(
                    f"The function's argument {item.name} has no value to pass. Name its "
                    f"arguments from {format_truncated_list(available)}."
                )

    def _build_arguments(self, theta: FloatArray) -> dict[str, Any]:
        """Return every available keyword. A name of the model shadows X, y and theta."""
        values = self.model.layout.unflatten(theta)
        arguments = {**self._data, "theta": theta}
        arguments |= {get_display_name(parameter): value for parameter, value in values.items()}
        arguments |= {
            name: np.array([values[member] for member in members])
            for name, members in self._weight_vectors.items()
        }
        return arguments | {parameter.name: value for parameter, value in values.items()}

    def call(self, theta: FloatArray, array_type: type[np.ndarray] = np.ndarray) -> Any:
        """Return the function's result at `theta`. Arrays are passed as `array_type`."""
        arguments = self._build_arguments(theta)
        copies = {
            name: np.array(value, float).view(array_type) if np.ndim(value) else np.float64(value)
            for name in self._names
            if (value := arguments[name]) is not None
        }
        positional = [copies.pop(name) for name in self._positional if name in copies]
        with np.errstate(all="ignore"):
            return self.function(*positional, **copies)

    def split_result(self, returned: Any) -> dict[Variable, Any]:
        """Return the arrays in `returned` by parameter. Raise ReturnValueError if that fails.

        An array may have the wrong shape, and a mapping may leave parameters out.
        """
        parameters = self.model.parameters
        if isinstance(returned, Mapping):
            return self._split_mapping(returned)
        if isinstance(returned, list | tuple) and len(returned) == len(parameters) > 1:
            return dict(zip(parameters, map(_to_array, returned), strict=True))
        array = _to_array(returned)
        if len(parameters) == 1 and array.shape != (self.model.layout.size,):
            return {parameters[0]: array}
        return self._split_vector(array, parameters)

    def _split_vector(self, array: Any, parameters: tuple[Variable, ...]) -> dict[Variable, Any]:
        shapes = [self.model.layout.shapes[parameter] for parameter in parameters]
        offsets = np.cumsum([np.prod(shape, dtype=int) for shape in shapes]).tolist()
        if array.size != offsets[-1] or array.squeeze().ndim > 1:
            raise ReturnValueError(format_numpy_shape_mismatch(array.shape, (offsets[-1],)), array)
        parts = zip(np.split(array.ravel(), offsets[:-1]), shapes, strict=True)
        return dict(zip(parameters, (part.reshape(shape) for part, shape in parts), strict=True))

    def _split_mapping(self, returned: Mapping[Any, Any]) -> dict[Variable, Any]:
        arrays: dict[Variable, Any] = {}
        symbol_table = SymbolTable(self.model.parameters)
        vectors = {"theta": self.model.parameters, **self._weight_vectors}
        for key, value in returned.items():
            for name in (str(key), split_gradient_name(str(key), self.model) or ""):
                if parameter := symbol_table.find(name):
                    arrays[parameter] = _to_array(value)
                    break
                if name in vectors:
                    arrays |= self._split_vector(_to_array(value), vectors[name])
                    break
        return arrays


def _to_array(value: Any) -> Any:
    """Return a copy of `value` as a real array, keeping single precision."""
    try:
        array = np.asarray(value).copy()
    except (TypeError, ValueError, RuntimeError) as error:
        raise ReturnValueError(f"The result is no array: {error} {_RETURN_ADVICE}") from None
    if array.dtype.kind not in "fiub":
        raise ReturnValueError(
            f"The function returned {type(value).__name__} where numbers belong. {_RETURN_ADVICE}"
        )
    return array if array.dtype.kind == "f" else array.astype(float)


def _collect_data(prepared: PreparedProblem) -> dict[str, Any]:
    """Return X and y as the model's inputs, followed by its constants."""
    model, train = prepared.model, prepared.train
    constants = {variable.name: value for variable, value in model.fixed.items()}
    if train is None or prepared.table is None:
        return constants
    columns = [np.ones(len(train))] * (model.preset in ("linear", "logistic"))
    inputs = list(model.inputs)
    if not (model.preset or model.has_arrays):  # a formula may name the columns in any order
        column_names = [column.name for column in prepared.table.columns]
        inputs.sort(key=lambda x: column_names.index(find_feature_columns(model.inputs[x])[0].name))
    columns += [train.values[variable] for variable in inputs]
    targets = [train.values[variable] for variable in model.targets]
    y = targets[0] if len(targets) == 1 else np.column_stack(targets)
    design_matrix = np.column_stack(columns) if columns else np.empty((len(train), 0))
    return {"X": design_matrix, "y": y, "Y": y} | constants


def _group_numbered_parameters(parameters: tuple[Variable, ...]) -> dict[str, tuple[Variable, ...]]:
    """Return the scalars w1, w2, ... by their common name w, if no parameter has that name."""
    groups: dict[str, tuple[Variable, ...]] = {}
    for parameter in parameters:
        name = get_display_name(parameter)
        if (stem := name.rstrip("0123456789")) not in (name, "theta") and not parameter.shape:
            groups[stem] = (*groups.get(stem, ()), parameter)
    names = set(map(get_display_name, parameters))
    return {stem: members for stem, members in groups.items() if stem not in names}
