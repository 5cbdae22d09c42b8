"""Array models built without the parser, for tests of the layers that consume them."""

from explainer.document import Role
from explainer.symbolic.arrays import DesignMatrix, FeatureVector, MatrixProduct, make_array_call
from explainer.symbolic.expressions import (
    ONE,
    Frac,
    MatrixTranspose,
    Neg,
    Variable,
    add,
    make_row_mean,
    mul,
)
from explainer.symbolic.functions import make_call
from explainer.symbolic.model.definition import Feature, Model
from explainer.symbolic.shapes import ROW_AXIS

ROW_COUNT = Variable("m")
INPUTS = [Variable(name, Role.INPUT, is_per_row=True) for name in ("age", "dose")]


def make_array(name, role, *shape, is_per_row=False):
    """Return a variable of `shape`."""
    return Variable(name, role, is_per_row=is_per_row).with_shape(shape)


def build_network_model(is_per_row):
    """Return a 2-4-3 ReLU and softmax network, written for one row or for all the rows."""
    rows = () if is_per_row else (ROW_AXIS,)

    def make_activation(name, role, size):
        name = name if is_per_row else name.capitalize()
        return make_array(name, role, *rows, size, is_per_row=is_per_row)

    def build_layer(number, layer_input, size):
        shape = (size, *layer_input.row_shape) if is_per_row else (*layer_input.row_shape, size)
        weights = make_array(f"W{number}", Role.PARAMETER, *shape)
        parameters.extend([weights, make_array(f"b{number}", Role.PARAMETER, size)])
        factors = (weights, layer_input) if is_per_row else (layer_input, weights)
        return add(MatrixProduct(*factors), parameters[-1])

    parameters = []
    x, y = make_activation("x", Role.INPUT, 2), make_activation("y", Role.TARGET, 3)
    z1, h = (make_activation(name, Role.INTERMEDIATE, 4) for name in ("z1", "h"))
    z2, yhat = (
        make_activation("z2", Role.INTERMEDIATE, 3),
        make_activation("yhat", Role.PREDICTION, 3),
    )
    definitions = {
        x: (FeatureVector if is_per_row else DesignMatrix)(*INPUTS),
        z1: build_layer(1, x, 4),
        h: make_call("relu", z1),
        z2: build_layer(2, h, 3),
        yhat: make_array_call("softmax", z2),
    }
    if is_per_row:
        loss = Neg(
            make_row_mean(MatrixProduct(MatrixTranspose(y), make_call("log", yhat)), ROW_COUNT)
        )
    else:
        loss = Neg(
            mul(Frac(ONE, ROW_COUNT), make_array_call("sum", mul(y, make_call("log", yhat))))
        )
    return Model(
        tuple(parameters),
        definitions,
        loss,
        inputs={variable: Feature(variable, label=variable.name) for variable in INPUTS},
        targets={y: "y"},
        predictions=(yhat,),
        row_count_symbol=ROW_COUNT,
        total_count_symbol=ROW_COUNT,
        classes=("ash", "birch", "cedar"),
        cost_preset="cross-entropy",
    )
