"""The API objects for a training run and its steps, with values as NumPy arrays."""

import operator
import warnings
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any, Literal

import numpy as np
import sympy

from explainer.api.renderable import Renderable
from explainer.array_types import FloatArray
from explainer.dataset.features import build_dataset, find_predictors, list_input_columns
from explainer.dataset.unscaling import to_original_units
from explainer.diagnostics import metrics
from explainer.errors import InputError
from explainer.numeric.parallel import limit_blas_threads
from explainer.pipeline.solve import TrainingResult
from explainer.prepared_problem import PreparedProblem
from explainer.problem.options import parse_option
from explainer.reports import run_report
from explainer.reports.step.phases import serialize_step
from explainer.symbolic.sympy_conversion import to_sympy
lazy from explainer.api.array_inputs import broadcast_to_rows, select_inputs
lazy from explainer.api.check import Answers, Check, GradientCheck
lazy from explainer.api.derivation import Derivation
lazy from explainer.api.graph import Graph
lazy from explainer.reports.graph.report import GraphReport
lazy from explainer.reports.run_json import build_run_dict, unwrap_single_prediction
lazy from explainer.reports.step.quantity_lookup import get_quantity_value
lazy from explainer.reports.step.quantity_parser import parse_quantity


def warn_about_dropped_rows(result: TrainingResult) -> None:
    """Emit a UserWarning at the caller of `explain` if rows with missing values were dropped."""
    prepared = result.prepared
    if prepared.table is None or prepared.train is None:
        return
    if len(prepared.train) + len(prepared.test or ()) < len(prepared.table):
        _, notes = build_dataset(prepared.model, prepared.table)
        warnings.warn(notes[-1], UserWarning, stacklevel=3)


def _split_by_name(prepared: PreparedProblem, vector: FloatArray) -> dict[str, Any]:
    values = prepared.model.layout.unflatten(vector.copy())
    return {parameter.name: value for parameter, value in values.items()}


class Step(Renderable):
    """The state after `number` updates, and the numeric calculation of the next update.

    If the inputs were scaled, all values are in scaled units.
    """

    @limit_blas_threads()
    def __init__(
        self, result: TrainingResult, number: int, source_paths: Iterable[str] = ()
    ) -> None:
        super().__init__(
            lambda style: run_report.build_step_document(result, number, style),
            lambda style: serialize_step(result, number, style),
            source_paths=source_paths,
            section_names=["updates"],
        )
        self.number = number
        self._prepared, self._record = result.prepared, result.run.get_record(number)
        self._optimizer = result.run.config.optimizer

    @property
    def parameters(self) -> dict[str, Any]:
        """The parameter values by name: floats, or arrays for vectors and matrices."""
        return _split_by_name(self._prepared, self._record.parameters)

    @property
    def theta(self) -> FloatArray:
        """The parameter values as one vector, in the order of `parameters`, matrices by row."""
        return self._record.parameters.copy()

    @property
    def cost(self) -> float:
        """The cost at this step."""
        return float(self._record.cost)

    @property
    def gradient(self) -> FloatArray:
        """The gradient that the next update uses, in the order of `theta`."""
        return self._record.gradient.copy()

    @property
    def gradients(self) -> dict[str, Any]:
        """The same gradient by parameter name, each with its parameter's shape."""
        return _split_by_name(self._prepared, self._record.gradient)

    @property
    def predictions(self) -> FloatArray:
        """The prediction for each training row, with one column per target or class if several."""
        prepared = self._prepared
        if prepared.train is None:
            return np.empty(0)
        values = prepared.objective.compute_values(self._record.parameters)
        columns = [
            np.full((len(prepared.train), *map(int, variable.row_shape)), values[variable])
            for variable in prepared.model.predictions
        ]
        return columns[0] if len(columns) == 1 else np.column_stack(columns)

    @property
    def update(self) -> dict[str, sympy.Expr]:
        """The optimizer's update rule for a parameter `theta` with partial derivative `g`."""
        return {
            variable.name: to_sympy(formula, lambda variable: sympy.Symbol(variable.name))
            for variable, formula in self._optimizer.assignments
        }

    def __repr__(self) -> str:
        return f"<Step {self.number}: cost {self.cost:.5g}>"


class Result(Renderable):
    """A run of gradient descent. Print it, show it in Jupyter, save it, or read its values."""

    def __init__(self, result: TrainingResult, source_paths: Iterable[str] = ()) -> None:
        super().__init__(
            lambda style: run_report.build_run_document(result, style),
            lambda style: build_run_dict(result, style),
            lambda script: script.generate_run_script(result),
            source_paths,
            run_report.list_section_names(result),
        )
        self._result, self._prepared = result, result.prepared

    @property
    @limit_blas_threads()
    def outcome(self) -> str:
        """converged, unfinished, crawling, bouncing, stuck, no-minimum, diverged or undefined."""
        return self._result.outcome

    @cached_property
    def derivation(self) -> Derivation:
        """The derivation of the cost and the gradient."""
        prepared = self._prepared
        return Derivation(prepared.problem, prepared.model, prepared.derivation, self.source_paths)

    def step(self, number: int | Literal["last"]) -> Step:
        """Return step `number`, replayed exactly: 0 is the first, and -1 or "last" the last."""
        last_step = self._result.run.last_step
        index = last_step if number == "last" else operator.index(number)
        if not -last_step - 1 <= index <= last_step:
            raise InputError(f"There is no step {number}. This run has steps 0 to {last_step}.")
        return Step(self._result, index % (last_step + 1), self.source_paths)

    @limit_blas_threads()
    def graph(
        self,
        step: int | Literal["last"] = 0,
        row: int | None = None,
        *,
        fold: bool | None = None,
        node: str | None = None,
        shade: Literal["value", "gradient"] = "value",
    ) -> Graph:
        """Return the computation graph at `step`: with data, of the loss of `row` (default 1).

        `fold` gives one node for each definition; by default a large graph is drawn folded. `node`
        names a node to highlight and trace. `shade` applies to the picture of a layered network.
        """
        state, row = self.step(step), None if row is None else operator.index(row)
        report = GraphReport(
            self._prepared, state.theta, state.number, row, fold, node, shade, result=self._result
        )
        return Graph(report, self.source_paths)

    @cached_property
    def final(self) -> Step:
        """The last step."""
        return self.step("last")

    @property
    @limit_blas_threads()
    def parameters(self) -> dict[str, Any]:
        """The final parameter values by name, for inputs in original units."""
        parameter_values = to_original_units(self._prepared, self.final.theta)
        if parameter_values is None:
            raise InputError(
                "This model's parameters cannot be converted for unscaled inputs. Read the scaled "
                'ones from result.final.parameters, or run with scale="none".'
            )
        return _split_by_name(self._prepared, parameter_values)

    @property
    def classes(self) -> tuple[str, ...]:
        """The sorted labels of a one-hot target, in the order of its probabilities, or ()."""
        return self._prepared.model.classes

    @property
    def cost(self) -> float:
        """The cost at the last step."""
        return self.final.cost

    @property
    def curve(self) -> tuple[Any, FloatArray]:
        """Arrays of step numbers and their costs. A long run is subsampled."""
        history = self._result.run.history
        return np.array(history.steps), np.array(history.costs)

    def predict(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        """Return the prediction for inputs in original units, by column for several targets.

        Pass the inputs by name or in order. Lists of values give an array of predictions. For a
        one-hot target, a prediction is an array with the probability of each of `classes`.
        """
        input_names = list_input_columns(find_predictors(self._prepared.model))
        if len(inputs) == 1:
            columns = select_inputs(inputs[0], input_names) | named_inputs
        elif len(inputs) in (0, len(input_names)):
            columns = dict(zip(input_names, inputs, strict=False)) | named_inputs
        else:
            raise InputError(f"predict takes {len(input_names)} inputs, not {len(inputs)}.")
        predictions = [
            unwrap_single_prediction(
                metrics.predict_targets(
                    self._prepared, self.final.theta, *parse_option("predict", row)
                )
            )
            for row in broadcast_to_rows(columns)
        ]
        if any(map(np.ndim, columns.values())):
            return np.array(predictions)
        return np.array(predictions[0]) if self.classes else predictions[0]

    def predict_class(self, /, *inputs: Any, **named_inputs: Any) -> Any:
        """Return the most probable of `classes`, or an array of them. See `predict`."""
        if not self.classes:
            raise InputError(
                "predict_class needs a model with a probability for each class, such as "
                'model="softmax". Use predict instead.'
            )
        model, probabilities = self._prepared.model, self.predict(*inputs, **named_inputs)
        labels = [metrics.select_class(model, row) for row in np.atleast_2d(probabilities)]
        return labels[0] if probabilities.ndim == 1 else np.array(labels)

    @limit_blas_threads()
    def check(self, *answers: Answers) -> Check:
        """Return `answers` graded: lines such as "theta1@1 = 0.767", or mappings by quantity."""
        return Check.from_answers(self._result, answers, self.source_paths)

    @limit_blas_threads()
    def check_gradient(self, function: Callable[..., Any]) -> Check:
        """Return `function` graded against the derived gradient, at seeded parameter values.

        It receives the keywords that it names, from `X`, `y`, the parameters' names and the flat
        `theta`, and returns a mapping by parameter name or one flat array.
        """
        return GradientCheck(self._result, function, self.source_paths)

    @limit_blas_threads()
    def value(self, quantity: str) -> Any:
        """Return the value of `quantity`, such as "gradient.theta1@0": a float or an array."""
        return get_quantity_value(
            self._result, parse_quantity(self._prepared, quantity, self.final.number)
        )

    def __repr__(self) -> str:
        return f"<Result: {self.outcome} at step {self.final.number}, cost {self.cost:.5g}>"
