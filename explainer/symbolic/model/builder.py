"""The mutable state of a model under construction, and the choice of new variable names."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import dataclass, field

from sympy import Expr

from explainer.document import Role
from explainer.errors import InputError
from explainer.problem.schema import Problem
from explainer.symbolic.expressions import SymbolStyle, Variable
from explainer.symbolic.model.columns import ColumnResolver
from explainer.symbolic.model.definition import Feature
from explainer.symbolic.parsing.array_notation import SourceSpan

# A placeholder for the row count in a model's means, which are parsed before its symbol is chosen.
MODEL_ROW_COUNT = Variable("the row count")


@dataclass
class ModelBuilder:
    """The components of a model before its cost is attached."""

    definitions: dict[Variable, Expr] = field(default_factory=dict)
    parameters: list[Variable] = field(default_factory=list)  # including the fixed ones
    inputs: dict[Variable, Feature] = field(default_factory=dict)
    targets: dict[Variable, str] = field(default_factory=dict)
    predictions: list[Variable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    row_count: int | None = None  # of every sum, if no rows are held out or batched
    has_arrays: bool = False  # if true, the formulas need `resolve_model_shapes`
    scalars: list[Variable] = field(default_factory=list)  # of a scalar model with an array cost
    spans: dict[Expr, SourceSpan] = field(default_factory=dict)  # of formulas with arrays
    linear_sum: Variable | None = None  # Xθ, under the presets linear and logistic
    classes: tuple[str, ...] = ()

    def replace_variables(self, replacements: Mapping[Variable, Variable]) -> None:
        """Apply `replacements` to the variables of the model, but not inside its formulas."""

        def replace_keys[T](mapping: dict[Variable, T]) -> dict[Variable, T]:
            return {replacements.get(key, key): value for key, value in mapping.items()}

        self.definitions = replace_keys(self.definitions)
        self.inputs, self.targets = replace_keys(self.inputs), replace_keys(self.targets)
        self.parameters = list(replace_keys(dict.fromkeys(self.parameters)))
        self.predictions = list(replace_keys(dict.fromkeys(self.predictions)))

    def list_variables(self) -> list[Variable]:
        """Return the defined variables, parameters, inputs and targets."""
        return [*self.definitions, *self.parameters, *self.inputs, *self.targets]

    def collect_used_names(self) -> set[str]:
        """Return the source names and display names that a new variable must avoid."""
        variables = self.list_variables()
        display_names = {variable.style.base + variable.style.subscript for variable in variables}
        return display_names | {variable.name for variable in variables}


def choose_unused_name(candidates: Iterable[str], used_names: Container[str]) -> str:
    """Return the first candidate not in `used_names`, or else the last with a numeric suffix."""
    for name in candidates:
        if name not in used_names:
            return name
    return next(
        f"{name}{suffix}" for suffix in range(1, 10**6) if f"{name}{suffix}" not in used_names
    )


def make_output_variables(
    column: str, used_names: Container[str], is_only_target: bool
) -> tuple[Variable, Variable]:
    """Return the prediction and target variables for `column`: ŷ and y if those are available."""
    name = "y" if is_only_target and "y" not in used_names else column
    style = SymbolStyle.from_name(name)
    prediction_name = choose_unused_name(
        [f"{name}hat" if len(style.base) == 1 else f"{name}_hat"], used_names
    )
    prediction = Variable(
        prediction_name, Role.PREDICTION, style._replace(accent="hat"), is_per_row=True
    )
    return prediction, Variable(name, Role.TARGET, style, is_per_row=True)


def choose_target(
    builder: ModelBuilder,
    problem: Problem,
    columns: ColumnResolver,
    input_columns: set[str],
    is_classification: bool,
) -> str:
    """Return the target column, and add a note to `builder` if it was chosen by default."""
    target = columns.select_target(
        problem.target, input_columns, is_classification, allows_classes=builder.has_arrays
    )
    if target in input_columns:
        raise InputError(
            f"{target} is the column to predict, so the model cannot also read it. "
            "Choose another --target, or remove it from the inputs."
        )
    if problem.target is None and target != "y" and len(columns.by_name) > 2:
        builder.notes.append(
            f"The model predicts {target}. To choose another column, use --target."
        )
    return target
