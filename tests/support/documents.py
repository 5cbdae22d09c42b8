"""Hand-built documents, so that rendering tests do not depend on the program's wording."""

import numpy as np
from sympy import Tuple

from explainer.document import (
    Animation,
    AnimationFrame,
    AnswerSpace,
    Axis,
    BulletList,
    CodeBlock,
    DefinitionList,
    Document,
    EquationLine,
    Equations,
    Heading,
    Heatmap,
    PageBreak,
    Paragraph,
    Plot,
    Role,
    Series,
    Span,
    TableBlock,
    TableRow,
    format_text,
)
from explainer.symbolic.expressions import (
    ONE,
    TWO,
    ZERO,
    Application,
    Blank,
    Diff,
    Dots,
    Frac,
    Highlighted,
    IndexSum,
    MatrixLiteral,
    MatrixTranspose,
    Neg,
    NumberLiteral,
    RowSum,
    SymbolStyle,
    Variable,
    add,
    mul,
    power,
    subtract,
)
from explainer.symbolic.functions import make_call

THETA0, THETA1 = Variable("theta0", Role.PARAMETER), Variable("theta1", Role.PARAMETER)
X = Variable("x", Role.INPUT, is_per_row=True)
Y = Variable("y", Role.TARGET, is_per_row=True)
YHAT = Variable("yhat", Role.PREDICTION, is_per_row=True)
J, M = Variable("J", Role.COST), Variable("m")
ERROR = subtract(YHAT, Y)

SPECIAL_TEXTS = [
    "<script>alert(1)</script>",
    "a_b & 50%",
    r"\input{x}",
    '#import "x": *',
    "[bold]",
    "a|b",
    "größe",
    "$5 or $6",
    "`tick` *star* ~^",
    "--rate",
    "\x1b[31mred",
    "价格",
]


def build_derivation():
    half = Frac(ONE, mul(TWO, M))
    inner = EquationLine(Diff(YHAT, THETA1), (X,), format_text("Only {} moves.", mul(THETA1, X)))
    return Equations(
        (
            EquationLine(
                Diff(J, THETA1),
                (mul(half, RowSum(Highlighted(Diff(power(ERROR, TWO), THETA1)), M)),),
                format_text("Differentiate each row's term; {} is only a factor.", half),
            ),
            EquationLine(
                None,
                (mul(half, RowSum(mul(TWO, ERROR, Highlighted(X)), M)),),
                format_text("Chain rule."),
                substeps=(inner,),
            ),
            EquationLine(
                None, (mul(Frac(ONE, M), RowSum(mul(ERROR, X), M)),), format_text("The 2s cancel.")
            ),
        )
    )


def build_all_node_types():
    z, j = Variable("z"), Variable("j")
    size = Variable("size", Role.INPUT, SymbolStyle("size", accent="prime"), True)
    matrix = Variable("X", style=SymbolStyle("X", is_bold=True))
    sides = [
        add(make_call("sigmoid", z), make_call("exp", Neg(z)), make_call("sqrt", power(size, TWO))),
        add(
            make_call("abs", Frac(z, TWO)),
            mul(Y, make_call("log", YHAT)),
            make_call("max", z, ZERO),
        ),
        mul(
            MatrixTranspose(matrix),
            MatrixLiteral(
                Tuple(ONE, Dots()), Tuple(NumberLiteral("-23/3"), NumberLiteral("1.5e-7"))
            ),
        ),
        add(Application(J, THETA0, THETA1), IndexSum(power(j, TWO), j, ONE, M), Blank()),
    ]
    return Equations(tuple(EquationLine(z, (side,)) for side in sides))


def build_long_sum(term_count=60):
    terms = (
        mul(Variable(f"theta{j}", Role.PARAMETER), Variable(f"x{j}")) for j in range(1, term_count)
    )
    model = add(THETA0, *terms)
    cost = Frac(RowSum(power(subtract(model, Y), TWO), M), mul(TWO, M))
    return Equations((EquationLine(J, (cost,), format_text("The model, written out.")),))


def build_table(column_count=3, row_count=3):
    def build_cells(label, row_number):
        return (
            label,
            *(
                NumberLiteral(f"{(-1) ** column_index * 1234.5 * row_number * (column_index + 1)}")
                for column_index in range(column_count)
            ),
        )

    body = [
        TableRow(build_cells(str(row_number), row_number), is_highlighted=row_number == 2)
        for row_number in range(1, row_count + 1)
    ]
    header = (
        ("row",),
        *((Variable(f"x{column_index + 1}"),) for column_index in range(column_count)),
    )
    totals = (TableRow(build_cells("sum", 9)),)
    return TableBlock(header, (*body[:-1], None, body[-1]), totals, format_text("Errors by row."))


def build_fit_plot(gradient=1.5):
    return Plot(
        "The fit",
        Axis("x"),
        Axis("y"),
        (
            Series("points", [1, 2, 3], [2, 3, 5], Role.TARGET, "data"),
            Series("curve", [0, 4], [0, 4 * gradient], Role.PREDICTION, "model"),
            Series(
                "segments", [1, 1, 3, 3], [2, gradient, 5, 3 * gradient], Role.ERROR, is_faint=True
            ),
        ),
    )


def build_cost_map():
    grid = np.linspace(-1, 1, 5)
    level = (grid[:, None] ** 2 + grid**2) / 2
    series = (
        Series("curve", [0.9, 0.2, 7], [0.8, 0.1, 0], Role.PARAMETER, "path"),
        Series("arrow", [0.9, 0.5], [0.8, 0.8], Role.GRADIENT),
        Series("points", [0], [0], Role.OPTIMUM, "best", marker="star"),
    )
    return Plot("The cost", Axis("θ₀"), Axis("θ₁"), series, Heatmap(grid, grid, level))


def build_animation():
    return Animation(
        tuple(
            AnimationFrame((f"Step {index}",), (build_fit_plot(index / 2), build_cost_map()))
            for index in range(4)
        )
    )


def build_document(*extra_blocks):
    """Return a document with every block type except plots, followed by `extra_blocks`."""
    update = subtract(NumberLiteral(0), mul(NumberLiteral("0.1"), NumberLiteral("-7.6667")))
    blocks = (
        Heading(format_text("The slope along {}", THETA1)),
        Paragraph(
            format_text(
                "Here ŷᵢ − yᵢ is the {term} ({formula}):",
                term=Span("error", "emphasis"),
                formula=ERROR,
            )
        ),
        build_derivation(),
        Heading(format_text("Step 0 → 1"), 2),
        build_table(),
        Equations((EquationLine(THETA1, (update, NumberLiteral("0.76667")), relation="←"),)),
        Paragraph(format_text("{}: the cost fell by 80%.", Span("Converged", "strong")), "good"),
        DefinitionList(
            (("Why", format_text("The rate is small.")), ("Fix", (Span("--rate 0.5", "code"),)))
        ),
        BulletList((format_text("Predict."), format_text("Measure.")), is_numbered=True),
        CodeBlock("for step in range(3):\n    theta -= rate * slope", "python"),
        Heading(format_text("Exercises"), 3),
        build_all_node_types(),
        Paragraph(format_text("Show your working."), "note"),
        AnswerSpace(3),
        PageBreak(),
        *extra_blocks,
    )
    return Document("A line", blocks, format_text("3 rows, {} = 3", M))


def build_special_text_document(texts=SPECIAL_TEXTS):
    """Return a document with each of `texts` in every position that can hold user text."""
    blocks = []
    for text in texts:
        variable = Variable(text, Role.INPUT, is_per_row=True)
        blocks += [
            Heading((text,)),
            Paragraph((text, " ", Span(text, "strong"), " ", Span(text, "code"), " ", variable)),
            DefinitionList(((text, (text,)),)),
            BulletList(((text,),)),
            CodeBlock(text),
            Equations((EquationLine(variable, (mul(THETA1, variable),), (text,)),)),
            TableBlock(
                ((text,), (variable,)), (TableRow((text, text)), TableRow((text, ONE))), (), (text,)
            ),
        ]
    series = tuple(
        Series("points", [index], [index], label=text) for index, text in enumerate(texts[:8])
    )
    plot = Plot(texts[0], Axis(texts[1]), Axis(texts[2]), series)
    return Document(" ".join(texts), (*blocks, plot), tuple(texts))


def build_extreme_plots():
    """Return plots whose ranges overflow, underflow or contain no finite value."""
    y_values = [
        [1e12, 1e12, 1e12],
        [1, 1 + 2e-16, 1],
        [467.987, 467.98701, 467.98702],
        [-1e308, 0, 1e308],
        [1e-320, 0, 5e-324],
        [np.nan, np.inf, -np.inf],
    ]
    axes = [Axis("y"), Axis("y", is_log=True), Axis("y", (0, 1e-3))]
    return [
        Plot(
            "Extreme",
            Axis("step", has_integer_ticks=True),
            axis,
            tuple(Series(kind, [0, 1, 2], y, label=kind) for kind in ("curve", "points", "arrow")),
        )
        for y in y_values
        for axis in axes
    ]
