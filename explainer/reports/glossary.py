"""The glossary of symbols and terms."""

from explainer.document import (
    Block,
    DefinitionList,
    Heading,
    Inline,
    Role,
    Span,
    TableBlock,
    TableRow,
)
from explainer.symbolic.expressions import Variable

_SYMBOLS: tuple[tuple[Inline, str, str], ...] = (
    (
        Variable("x", Role.INPUT),
        "feature",
        "What is known about an example, such as a house's size.",
    ),
    (Variable("y", Role.TARGET), "target", "The right answer, such as the price it sold for."),
    (Variable("yhat", Role.PREDICTION), "y-hat", "The model's prediction of y."),
    ("ŷ − y", "error", "How far a prediction is off. Positive means too high."),
    (
        Variable("theta", Role.PARAMETER),
        "theta",
        "A parameter: a number that the model learns. In a line, θ₀ is the height at x = 0 and θ₁ "
        "is the tilt.",
    ),
    ("w, b", "weight, bias", "Other names for parameters. w multiplies a feature; b is added."),
    (Variable("J", Role.COST), "cost", "One number for how wrong the model is. Lower is better."),
    ("m", "count", "The number of rows. Some courses write n."),
    ("xᵢ", "x sub i", "The x of row number i."),
    ("x′", "x prime", "x after scaling."),
    ("Σ", "sum", "Add up what follows, once for each row."),
    ("|e|", "size", "The absolute value of e: e without its sign."),
    (
        "∂J/∂θ",
        "partial",
        "A partial derivative: how fast J changes as θ grows, with the others held still.",
    ),
    (
        "∇J",
        "gradient",
        "All the partial derivatives together. It points uphill, so descent goes the other way.",
    ),
    (
        Variable("alpha", Role.RATE),
        "alpha",
        "The learning rate. Each move is α times the gradient.",
    ),
    ("←", "becomes", "The left side takes the value of the right side."),
    ("1e-7", "e notation", "1 times 10 to the power −7, which is 0.0000001."),
    ("μ, σ", "mu, sigma", "A column's mean, and its standard deviation: how widely it spreads."),
    ("σ(z)", "sigmoid", "Squeezes any number z into a probability between 0 and 1."),
    ("log", "logarithm", "Always the natural one, also written ln."),
    (Variable("lambda"), "lambda", "The strength of a penalty; also an eigenvalue."),
    (
        Variable("delta", Role.GRADIENT),
        "delta",
        "In a network, the gradient that is passed back to a unit from those after it.",
    ),
    ("v, s", "state", "An optimizer's memory of past gradients (v), and of their squares (s)."),
    (
        "β, ε",
        "beta, epsilon",
        "How much of that memory is kept, and a guard against dividing by 0.",
    ),
    ("Xᵀ", "X transposed", "The table of features X, with its rows turned into columns."),
    ("4×3", "shape", "A matrix with 4 rows and 3 columns. A vector is one column."),
    ("W[2,1]", "entry", "The number in row 2 and column 1 of W."),
    ("⊙", "elementwise", "Multiply two arrays of one shape, entry by entry."),
    ("H", "Hessian", "The matrix of second derivatives: how the gradient itself changes."),
    ("ℓ", "loss", "One row's part of the cost."),
    ("Π", "product", "Multiply what follows, once for each row."),
    ("‖a‖", "norm", "The length of a: the root of the sum of its squared entries."),
)

_TERMS = {
    "Activation": "A function such as ReLU or tanh that bends a unit's weighted sum.",
    "Adam": "An optimizer with momentum, and a step size of its own for each parameter.",
    "Backpropagation": "The chain rule, worked from the cost back through a network.",
    "Batch": "The rows that one update uses, when it does not use them all.",
    "Bias": "The parameter that is added alone. Other courses say intercept or offset.",
    "Branch": "Another run, made by changing something, that stands beside the first.",
    "Chain rule": "If a changes b and b changes c, multiply the two derivatives to get dc/da.",
    "Classification": "Predicting a category. Predicting a number is regression.",
    "Computation graph": "A formula drawn with one node for each operation.",
    "Converged": "The run has reached a minimum: no small move lowers the cost.",
    "Convex": "Shaped like one bowl, so that every minimum is the lowest one.",
    "Cost": "The number that training lowers. Other courses say loss, objective or risk.",
    "Cross-entropy": "The cost for classes: minus the log of the true class's probability.",
    "Cross-validation": "Validating on each of k folds of the rows in turn, and averaging.",
    "Derivative": "How much one thing changes for each unit of another: its graph's slope.",
    "Design matrix": "X: the table of features, with one row for each example.",
    "Diverged": "The cost keeps growing, usually because the learning rate is too large.",
    "Eigenvalue": "Of the Hessian: how sharply the cost curves along one direction.",
    "Epoch": "One pass through all the training rows.",
    "Feature": "An input column. Other courses say predictor or independent variable.",
    "Gradient descent": "Predict, measure the cost, find the gradient, move downhill, and repeat.",
    "Hyperparameter": "A setting that you choose and training does not, such as α or λ.",
    "Lasso": "The L1 penalty: a cost on the weights' sizes, which sets some to exactly 0.",
    "Learning rate": "α, which scales each update. Other courses write η or lr, or say step size.",
    "Likelihood": "The probability of the data that was seen, under given parameters.",
    "Line search": "Choosing each update's learning rate by trying the cost along its direction.",
    "Log-loss": "The cost for yes-or-no answers. Other courses say binary cross-entropy.",
    "MAE": "Mean absolute error: the mean of the errors' sizes.",
    "Model": "A formula that turns features into a prediction.",
    "Momentum": "Keeping part of the last move, as a rolling ball does.",
    "MSE": "Mean squared error: the mean of the errors' squares.",
    "Newton's method": "Fit a parabola to the cost, and jump to its lowest point.",
    "Normal equations": "XᵀXθ = Xᵀy, which gives least squares' optimum with no updates.",
    "One-hot": "A class written as a vector: 1 for that class, and 0 for the others.",
    "Optimizer": "The rule that turns the gradient into a move.",
    "Optimum": "The parameters with the lowest cost.",
    "Overfitting": "Fitting the training rows so closely that new rows are predicted badly.",
    "Prior": "What is believed about the parameters before any data is seen.",
    "Regularization": "A penalty on large weights, such as ridge or lasso, against overfitting.",
    "Residual": "One row's error. In a plot, it is the gap between the point and the line.",
    "Ridge": "The L2 penalty: a cost on the weights' squares. Also called weight decay.",
    "Saddle point": "The gradient is 0, but the cost falls one way and rises another.",
    "Scaling": "Bringing the features to like sizes, so that one learning rate suits them all.",
    "Softmax": "Turns one score for each class into probabilities that add up to 1.",
    "Stable rate": "The learning rate above which plain descent stops settling.",
    "Step": "Step 0 is the start. Step k is where the parameters are after k updates.",
    "Target": "The column to predict. Other courses say label or response.",
    "Test rows": "Rows that are kept out of training, to show how the model does on new data.",
    "Validation": "Scoring on rows kept out of training, to choose a hyperparameter.",
    "Weight": "A parameter that multiplies an input. Other courses say coefficient.",
}


def build_glossary() -> tuple[Block, ...]:
    """Return the table of symbols and the definitions of terms."""
    symbol_rows = tuple(
        TableRow((symbol, Span(name, "strong"), meaning)) for symbol, name, meaning in _SYMBOLS
    )
    return (
        TableBlock((("Symbol",), ("Name",), ("Meaning",)), symbol_rows),
        Heading(("Words",), 2),
        DefinitionList(tuple((term, (meaning,)) for term, meaning in _TERMS.items())),
    )
