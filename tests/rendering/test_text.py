import re
import unicodedata
from pathlib import Path

import pytest
from rich.color import Color
from rich.text import Text

from explainer.document import (
    Document,
    EquationLine,
    Equations,
    Paragraph,
    Role,
    TableBlock,
    TableRow,
)
from explainer.printing.palette import DARK_PALETTE, LIGHT_PALETTE
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.rendering.terminal.table import render_table_panels
from explainer.rendering.text import render_blocks, render_text
from explainer.symbolic.expressions import NumberLiteral, subtract
from tests.support import documents
from tests.support.commands import run_command
from tests.support.documents import THETA1, J
from tests.support.golden import assert_golden
from tests.support.lines import get_line_texts

FULL_DOCUMENT = documents.build_document(
    documents.build_long_sum(), documents.build_table(12), documents.build_animation()
)
DERIVATIVE = NumberLiteral("-7.6667", Role.GRADIENT, "gradient.theta1@0")
UPDATE = Equations(
    (
        EquationLine(
            THETA1,
            (subtract(NumberLiteral(0), DERIVATIVE), NumberLiteral("7.6667", quantity="theta1@1")),
        ),
    )
)


def measure_width(line):
    wide_count = sum(unicodedata.east_asian_width(char) in "WF" for char in line)
    return len(line) + wide_count - sum(map(bool, map(unicodedata.combining, line)))


def test_text_matches_golden_file():
    text = render_text(
        documents.build_document(documents.build_fit_plot(), documents.build_cost_map()),
        80,
        unfold=True,
    )
    assert_golden(Path(__file__).with_name("golden") / "notes.txt", text)


@pytest.mark.parametrize("ascii", [False, True])
@pytest.mark.parametrize("width", [20, 33, 40, 57, 80, 140])
def test_text_fits_requested_width(width, ascii):
    long_words = documents.build_special_text_document(["价格" * 40, "x" * 150, "e\u0301" * 70])
    for document in (FULL_DOCUMENT, documents.build_special_text_document(), long_words):
        text = render_text(document, width, ascii=ascii, unfold=True)
        assert max(map(measure_width, text.splitlines())) <= width
        assert text.isascii() or not ascii


def test_color_adds_only_escape_sequences():
    document = documents.build_document(documents.build_fit_plot())
    plain, colored = render_text(document), render_text(document, colour=True)
    assert "\x1b" not in plain
    assert "\x1b[" in colored
    assert Text.from_ansi(colored).plain.split() == plain.split()


def test_user_text_is_sanitized():
    text = render_text(documents.build_special_text_document(), 200)
    assert "\x1b" not in text
    for user_text in documents.SPECIAL_TEXTS:
        assert text.count(user_text.replace("\x1b", "\ufffd")) >= 12


def test_explanation_moves_below_formula_when_narrow():
    wide, narrow = (
        get_line_texts(render_blocks([documents.build_derivation()], width)) for width in (100, 40)
    )
    assert any("Σ" in line and "Chain rule." in line for line in wide)
    assert "Differentiate each row's term;" in [line.strip() for line in narrow]
    assert {line.index("= ") for line in wide + narrow if "Σ" in line} == {4}


def test_expanded_paths_control_substep_visibility():
    blocks = [Paragraph(("First.",)), documents.build_derivation()]
    folded = render_blocks(blocks, 100, RenderOptions(expanded_paths=()))
    (fold,) = (region for region in folded.hit_regions if region.kind == "fold")
    assert fold.key == (1, 1)
    assert get_line_texts(folded)[fold.y + 1].startswith("▸")
    assert "moves" not in "".join(get_line_texts(folded))
    expanded = render_blocks(blocks, 100, RenderOptions(expanded_paths={fold.key}))
    (substep_region,) = (region for region in expanded.hit_regions if region.key == (1, 1, 0))
    assert get_line_texts(expanded)[fold.y + 1].startswith("▾")
    assert "Only θ₁xᵢ moves." in get_line_texts(expanded)[substep_region.y]


def test_quantity_has_hit_region_and_highlight():
    buffer = render_blocks(
        [UPDATE], 60, RenderOptions(DARK_PALETTE, highlighted_quantity=DERIVATIVE.quantity)
    )
    region = buffer.find_hit_region(get_line_texts(buffer)[0].index("−7.6667"), 0)
    assert region.key == DERIVATIVE.quantity
    assert get_line_texts(buffer)[region.y][region.x : region.x + region.width] == "−7.6667"
    assert [segment.text for segment in buffer.lines[0] if segment.style.reverse] == ["−7.6667"]


@pytest.mark.parametrize("palette", [DARK_PALETTE, None])
def test_changed_subexpression_is_highlighted_with_or_without_color(palette):
    lines = Equations(documents.build_derivation().lines[1:2])
    (line,) = render_blocks([lines], 100, RenderOptions(palette, is_flat=True)).lines
    assert [
        segment.text for segment in line if segment.style.bgcolor or segment.style.underline
    ] == ["xᵢ"]


@pytest.mark.parametrize("width", [30, 40, 61, 200])
def test_wide_table_splits_without_truncating_numbers(width):
    table = documents.build_table(15)
    text = (
        "\n".join(get_line_texts(render_blocks([table], width))).replace(",", "").replace("−", "-")
    )
    numbers = [cell.text for row in (*table.rows, *table.totals) if row for cell in row.cells[1:]]
    assert sorted(re.findall(r"-?\d+\.\d+", text)) == sorted(numbers)
    assert text.count("sum") == len(render_table_panels(table, width, RenderOptions()))


def test_columns_align_on_decimal_points_with_wide_characters():
    rows = (
        TableRow(("价格", NumberLiteral("12.5"))),
        TableRow(("x\u0304", NumberLiteral("0.125"))),
    )
    lines = get_line_texts(render_blocks([TableBlock((("name",), (J,)), rows)], 40))
    assert lines[2:] == ["价格   12.5", "x\u0304       0.125"]


def test_table_panel_separates_header_body_and_totals():
    rows = tuple(TableRow((str(n), NumberLiteral(n * 10)), row_number=n) for n in (4, 5))
    table = TableBlock((("row",), (J,)), rows, (TableRow(("sum", NumberLiteral(90))),))
    (panel,) = render_table_panels(table, 40, RenderOptions(highlighted_row=5))
    assert [get_line_texts(buffer) for buffer in panel] == [
        ["  row    J", "  ────────"],
        ["    4   40", "▸   5   50"],
        ["  ────────", "  sum   90"],
    ]
    assert panel.body.find_hit_region(3, 1).key == 5


def test_empty_blocks_render_no_text():
    blocks = (
        Paragraph(()),
        Equations(()),
        TableBlock((), ()),
        Equations((EquationLine(None, ()),)),
    )
    assert not render_text(Document("", blocks)).strip()


def compute_luminance(color):
    channels = [channel / 255 for channel in Color.parse(color).get_truecolor()]
    linear = [
        channel / 12.92 if channel <= 0.04045 else ((channel + 0.055) / 1.055) ** 2.4
        for channel in channels
    ]
    return sum(
        channel * weight for channel, weight in zip(linear, (0.2126, 0.7152, 0.0722), strict=True)
    )


@pytest.mark.parametrize("palette", [DARK_PALETTE, LIGHT_PALETTE])
def test_palette_colors_meet_wcag_contrast(palette):
    for color in (
        *palette.role_colours.values(),
        *palette.branch_colours,
        palette.faint,
        palette.warning,
    ):
        dark, light = sorted([compute_luminance(color), compute_luminance(palette.paper)])
        assert (light + 0.05) / (dark + 0.05) >= 4.5, color


def test_frame_caption_notes_scaled_inputs():
    assert "Step 2, for scaled inputs: θ₀" in run_command("run houses --steps 2").stdout
    assert "Step 2: θ₀" in run_command("run houses --steps 2 --scale none").stdout
