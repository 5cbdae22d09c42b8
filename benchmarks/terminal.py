"""Rendering for the terminal, which the UI does on every key press."""

from collections.abc import Iterator

import numpy as np
from rich.console import Console
from rich.table import Table

from benchmarks.timing import Ratio, measure_best_time
from explainer.document import Axis, EquationLine, Equations, Plot, Series, TableBlock, TableRow
from explainer.printing.number_format import make_number
from explainer.printing.palette import DARK_PALETTE
from explainer.rendering.terminal.plot import draw_plot
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.rendering.text import render_blocks
from explainer.symbolic.expressions import Variable, add, mul

RENDER_OPTIONS = RenderOptions(DARK_PALETTE)


def measure_ratios() -> Iterator[Ratio]:
    """Yield the time of rendering a table, a plot and a long sum."""
    values = np.random.default_rng(0).normal(size=(20, 7)) * 1000
    rows = tuple(TableRow(tuple(map(make_number, row))) for row in values)
    table_block = TableBlock(tuple((name,) for name in "abcdefg"), rows)
    rich_table = Table(*"abcdefg")
    for row in values:
        rich_table.add_row(*(f"{value:.5g}" for value in row))
    console = Console(width=100)
    baseline_seconds = measure_best_time(lambda: console.render_lines(rich_table), 10)
    seconds = measure_best_time(lambda: render_blocks([table_block], 100, RENDER_OPTIONS), 10)
    yield Ratio("a 20×7 table, against rich's Table", seconds, baseline_seconds, min_speedup=3)

    series = (Series("points", *values.T[:2]), Series("curve", *values.T[2:4]))
    plot = Plot("A plot", Axis("x"), Axis("y"), series)
    seconds = measure_best_time(lambda: draw_plot(plot, 70, 18, RENDER_OPTIONS), 10)
    yield Ratio("a 70×18 plot, against that Table", seconds, baseline_seconds, min_speedup=3)
    yield Ratio(
        "a sum of 1,000 terms, against 100",
        _measure_sum_rendering(1000),
        _measure_sum_rendering(100),
        max_ratio=15,
    )


def _measure_sum_rendering(term_count: int) -> float:
    total = add(*(mul(Variable(f"w{j}"), Variable(f"x{j}")) for j in range(term_count)))
    block = Equations((EquationLine(Variable("y"), (total,)),))
    return measure_best_time(lambda: render_blocks([block], 80, RENDER_OPTIONS), 5)
