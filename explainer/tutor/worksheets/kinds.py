"""The names of the worksheet kinds. This module has no slow imports, so that --help is fast."""

from explainer.errors import InputError
from explainer.names import NameIndex

MAX_VARIANT_COUNT = 200
MIXED_KIND = "mixed"
KIND_TITLES = {
    "errors": "Which guess is better?",
    "derive": "Deriving the gradient",
    "update": "Gradient descent by hand",
    "rate": "Will it converge?",
    "scaling": "Scaling the inputs",
    "logistic": "Logistic regression by hand",
    "backprop": "Backpropagation by hand",
    "graph": "A computation graph",
    "find-the-mistake": "Find the mistake",
    "likelihood": "From a likelihood to a cost",
    "hessian": "Second derivatives",
    "newton": "Newton's method by hand",
    "shapes": "Shapes",
    "matrix-gradient": "A gradient in matrix form",
    "softmax": "Softmax by hand",
    "matrix-backprop": "Backpropagation in matrices",
}
ARRAY_KINDS = ("shapes", "matrix-gradient", "softmax", "matrix-backprop")
MIXED_KINDS = tuple(
    kind
    for kind in KIND_TITLES
    if kind not in (*ARRAY_KINDS, "graph", "likelihood", "hessian", "newton")
)


def parse_kinds(text: str) -> list[str]:
    """Return the distinct kinds in comma-separated `text`, or ["mixed"] if it includes that."""
    index = NameIndex([*KIND_TITLES, MIXED_KIND])
    kinds = []
    for name in text.split(","):
        if (kind := index.find(name)) is None:
            advice = index.format_advice(name, "kinds")
            raise InputError(f'There is no kind of worksheet called "{name.strip()}". {advice}')
        kinds.append(kind)
    return [MIXED_KIND] if MIXED_KIND in kinds else list(dict.fromkeys(kinds))
