"""The Problem record. Its fields are the file keys, the options and the Python keywords."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

MAX_STEPS = 100_000_000

ScaleMethod = Literal["none", "zscore", "zscore-sample", "minmax", "mean-range", "max"]
LikelihoodName = Literal["normal", "laplace", "bernoulli", "categorical", "poisson"]
PositiveFloat = Annotated[float, Meta(gt=0)]
UnitFraction = Annotated[float, Meta(ge=0, lt=1)]
NonNegativeInt = Annotated[int, Meta(ge=0)]
PositiveInt = Annotated[int, Meta(ge=1)]
StepCount = Annotated[int, Meta(ge=0, le=MAX_STEPS)]
ParameterValue = float | tuple[float | tuple[float, ...], ...]  # a scalar, a vector or a matrix


def _make_meta(description: str) -> Meta:
    return Meta(description=description)


class Problem(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True, omit_defaults=True):
    """What to fit, and how. None means "not given". Derive a variant with `copy.replace`."""

    title: Annotated[str | None, _make_meta("The heading of the printout.")] = None
    # A path ("-" for standard input); from Python also a mapping of columns or a data frame.
    data: Annotated[Any, _make_meta("The data file.")] = None
    table: Annotated[str | None, _make_meta("The table itself, as text.")] = None
    sheet: Annotated[str | int | None, _make_meta("The workbook's sheet, by name or number.")] = (
        None
    )
    skip: Annotated[NonNegativeInt | None, _make_meta("Lines to skip above the table.")] = None
    decimal: Annotated[Literal["point", "comma"] | None, _make_meta("The decimal mark.")] = None
    missing: Annotated[
        float | Literal["none"] | None,
        _make_meta("The number that stands for a missing value, or none."),
    ] = None
    columns: Annotated[tuple[str, ...] | None, _make_meta("Names for the columns, in order.")] = (
        None
    )

    model: Annotated[
        str | None, _make_meta('linear, logistic, softmax, poisson, or a formula: "y = b + w*x".')
    ] = None
    target: Annotated[str | None, _make_meta("The column to predict.")] = None
    features: Annotated[
        tuple[str, ...] | None, _make_meta("The columns, or formulas of them, to predict from.")
    ] = None
    objective: Annotated[str | None, _make_meta("A plain function to minimise, with no data.")] = (
        None
    )
    parameters: Annotated[tuple[str, ...] | None, _make_meta("The names to differentiate by.")] = (
        None
    )
    fixed: Annotated[
        dict[str, ParameterValue] | None, _make_meta("Names held at a value: b=0.35.")
    ] = None
    shapes: Annotated[
        dict[str, int | str] | None, _make_meta("The sizes of vectors and matrices: h=4,W=4x2.")
    ] = None
    cost: Annotated[str | None, _make_meta("A preset such as mse or mae, or a formula.")] = None
    likelihood: Annotated[
        LikelihoodName | None,
        _make_meta("Derive the cost from normal, laplace, bernoulli, categorical or poisson."),
    ] = None
    l2: Annotated[
        float, Meta(ge=0), _make_meta("The strength of the penalty on large weights.")
    ] = 0.0
    l1: Annotated[
        float, Meta(ge=0), _make_meta("The strength of the lasso penalty, which zeroes weights.")
    ] = 0.0

    start: Annotated[
        dict[str, ParameterValue] | Literal["zeros", "random"] | None,
        _make_meta("Starting values (w=1,b=2 or 1,2), one number for all, zeros or random."),
    ] = None
    seed: Annotated[
        NonNegativeInt, _make_meta("The seed for random starts, shuffles and test rows.")
    ] = 0
    rate: Annotated[
        PositiveFloat | Literal["auto", "backtracking", "exact"],
        _make_meta("The learning rate, auto, backtracking or exact."),
    ] = "auto"
    decay: Annotated[
        Annotated[float, Meta(ge=0)] | None, _make_meta("d: update t uses rate/(1 + d*(t - 1)).")
    ] = None
    steps: Annotated[StepCount | None, _make_meta("The number of updates.")] = None
    epochs: Annotated[StepCount | None, _make_meta("The number of passes over the rows.")] = None
    tolerance: Annotated[
        PositiveFloat | None, _make_meta("Stop once an update changes the cost by less than this.")
    ] = None
    scale: Annotated[Literal[ScaleMethod, "auto"], _make_meta("How to scale the inputs.")] = "auto"
    optimizer: Annotated[
        str,
        _make_meta(
            "auto, gd, momentum, nesterov, adagrad, rmsprop, adam, newton, or a written update."
        ),
    ] = "auto"
    beta: Annotated[UnitFraction, _make_meta("The optimizer's memory.")] = 0.9
    beta2: Annotated[UnitFraction, _make_meta("Adam's memory of squared gradients.")] = 0.999
    eps: Annotated[
        float, Meta(ge=0), _make_meta("The optimizer's guard against dividing by 0.")
    ] = 1e-8
    multipliers: Annotated[
        dict[str, ParameterValue] | None,
        _make_meta("Each parameter's multiple of the learning rate: w=0.01,b=1."),
    ] = None
    batch: Annotated[PositiveInt | None, _make_meta("Rows per update.")] = None
    shuffle: Annotated[bool, _make_meta("Reorder the rows for each epoch.")] = False

    test: Annotated[
        UnitFraction | tuple[PositiveInt, ...] | None,
        _make_meta("A fraction of the rows, or their numbers, to hold out and score."),
    ] = None
    predict: Annotated[
        tuple[dict[str, float | str], ...], _make_meta("Inputs to predict for: size=1100.")
    ] = ()
    show: Annotated[
        tuple[NonNegativeInt | Literal["last"], ...],
        _make_meta("The steps to work in full: 0,1,last."),
    ] = (0, 1, "last")
    notation: Annotated[
        Literal["theta", "wb"], _make_meta("How linear and logistic models name their parameters.")
    ] = "theta"
