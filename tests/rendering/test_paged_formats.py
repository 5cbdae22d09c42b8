"""Tests of PDF and compiled LaTeX output, with the text extracted by poppler."""

import re
import subprocess
import unicodedata
from dataclasses import replace
from itertools import pairwise

import pytest

from explainer.document import (
    Document,
    EquationLine,
    Equations,
    Heading,
    PageBreak,
    Paragraph,
    TableBlock,
    TableRow,
)
from explainer.rendering.formats import render_document
from explainer.rendering.options import PrintOptions
from explainer.symbolic.expressions import ONE, Variable
from tests.support import documents
from tests.support.documents import (
    SPECIAL_TEXTS,
    build_animation,
    build_document,
    build_long_sum,
    build_special_text_document,
    build_table,
)
from tests.support.programs import needs_poppler, needs_tex

pytestmark = needs_poppler

LARGE_DOCUMENT = build_document(
    build_long_sum(), build_table(column_count=20), build_table(row_count=80), build_animation()
)


def extract_text(pdf, *flags):
    command = ["pdftotext", *flags, "-", "-"]
    return subprocess.run(command, input=pdf, capture_output=True, check=True).stdout.decode()


def extract_pages(pdf):
    return unicodedata.normalize("NFKC", extract_text(pdf, "-layout")).split("\f")[:-1]


def measure_width_and_margin(pdf):
    """Return the page width and the minimum right margin of any word, in points."""
    boxes = extract_text(pdf, "-bbox")
    width = float(re.search(r'page width="([\d.]+)', boxes)[1])
    return width, width - max(map(float, re.findall(r'xMax="([\d.]+)', boxes)))


def compile_latex(source, directory):
    (directory / "run.tex").write_bytes(source)
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "run.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, check=False)
    assert process.returncode == 0, process.stdout.decode("latin-1")[-1500:]
    assert b"Missing character" not in (directory / "run.log").read_bytes()
    return (directory / "run.pdf").read_bytes()


@pytest.mark.parametrize(
    ("options", "width", "margin"),
    [({}, 595, 55), ({"paper": "letter"}, 612, 63), ({"slides": True}, 720, 38)],
)
def test_pdf_content_stays_within_margins(options, width, margin):
    overlong_equation = Equations((EquationLine(ONE, (Variable("long" * 40),), ("w" * 300,)),))
    document = replace(LARGE_DOCUMENT, blocks=(*LARGE_DOCUMENT.blocks, overlong_equation))
    measurements = measure_width_and_margin(
        render_document(document, "pdf", PrintOptions(detail="full", **options))
    )
    assert round(measurements[0]) == width
    assert measurements[1] >= margin


def test_split_tables_repeat_header_and_first_column():
    long_table_pages = extract_pages(
        render_document(Document("T", (build_table(row_count=120),)), "pdf")
    )
    assert len(long_table_pages) > 1
    assert all(re.search(r"row +x1 +x2", page) for page in long_table_pages)
    (wide_table_page,) = extract_pages(
        render_document(Document("T", (build_table(column_count=20),)), "pdf")
    )
    assert wide_table_page.count("sum") == wide_table_page.count("row ") > 1
    assert re.findall(r"x(\d+)", wide_table_page) == [str(n) for n in range(1, 21)]


def test_heading_stays_with_next_paragraph():
    blocks = [
        block
        for n in range(99)
        for block in (Heading(("Head",)), *[Paragraph(("Text",))] * (1 + n % 3))
    ]
    for page in extract_pages(render_document(Document("T", tuple(blocks)), "pdf")):
        assert page.rindex("Text") > page.rfind("Head")


def test_slides_separate_table_and_plot_under_same_heading():
    blocks = (Heading(("Errors",)), build_table(row_count=8), build_animation())
    document = Document("T", blocks, ("Diverged.",), subtitle_reveals_outcome=True)
    title, first, second = extract_pages(
        render_document(document, "pdf", PrintOptions(slides=True))
    )
    assert title.strip() == "T"
    assert [(page.split()[0], "sum" in page, "The fit" in page) for page in (first, second)] == [
        ("Errors", True, False),
        ("Errors", False, True),
    ]


def test_pdf_escapes_user_text():
    pdf_text = re.sub(
        r"\s", "", extract_text(render_document(build_special_text_document(), "pdf"), "-raw")
    )
    for text in SPECIAL_TEXTS[:-2]:
        assert pdf_text.count(text.replace(" ", "")) >= 12


@needs_tex
def test_latex_compiles_within_margins(tmp_path):
    pdf = compile_latex(
        render_document(LARGE_DOCUMENT, "latex", PrintOptions(detail="full")), tmp_path
    )
    assert measure_width_and_margin(pdf)[1] >= 55
    assert "Chain rule." in extract_text(pdf)


@needs_tex
def test_latex_fragment_compiles_with_listed_packages(tmp_path):
    fragment = render_document(
        build_document(build_long_sum(), build_table(9), build_animation()),
        "latex",
        PrintOptions(fragment=True),
    )
    preamble = b"\n".join(re.findall(rb"^% (\\usepackage.*)", fragment, re.MULTILINE))
    source = rb"\documentclass{article}%s\begin{document}%s%s\end{document}"
    pdf = compile_latex(source % (preamble, fragment, fragment), tmp_path)
    assert measure_width_and_margin(pdf)[1] >= 115


@needs_tex
def test_latex_compiles_with_arbitrary_characters_and_ranges(tmp_path):
    codes = [*range(0x530), *range(0x1D00, 0x2400), 0x4EF7, 0xFF04, 0x1F600]
    all_characters = Paragraph((" ".join(map(chr, codes)),))
    letters = [Paragraph((Variable(chr(code)), " ")) for code in range(0x20, 0x400, 3)]
    blocks = (
        *build_special_text_document().blocks,
        all_characters,
        *letters,
        *documents.build_extreme_plots()[::2],
    )
    pdf_text = extract_text(
        compile_latex(
            render_document(replace(build_special_text_document(), blocks=blocks), "latex"),
            tmp_path,
        ),
        "-raw",
    )
    for text in SPECIAL_TEXTS[:8]:
        assert re.sub(r"\s", "", pdf_text).count(text.replace(" ", "")) >= 12


def test_pdf_warns_about_missing_font():
    def render_title(title):
        return extract_text(render_document(Document(title, (Paragraph(("Text",)),)), "pdf"))

    assert "no font" in render_title("\U00030000")  # a Han letter of Unicode 13
    assert "no font" not in render_title("größe θ Ж")


def test_handouts_have_separate_footers_and_page_numbers():
    blocks = (Heading(("First",)), build_table(row_count=80), PageBreak(), Heading(("Second",)))
    footers = [
        page.split()[-2:] for page in extract_pages(render_document(Document("", blocks), "pdf"))
    ]
    assert footers == [["First", "1"], ["First", "2"], ["Second", "1"]]


@pytest.mark.parametrize(("line_count", "expected_counts"), [(6, [0, 6]), (7, [0, 4, 3])])
def test_long_equation_block_splits_evenly_across_slides(line_count, expected_counts):
    lines = Equations(
        tuple(EquationLine(Variable(f"w{n}"), (ONE,), ("Why",)) for n in range(line_count))
    )
    slides = extract_pages(
        render_document(Document("T", (lines,)), "pdf", PrintOptions(slides=True))
    )
    assert [page.count("Why") for page in slides] == expected_counts


def test_pdf_table_rows_do_not_overlap_when_wide_letters_wrap():
    row = TableRow(("ЖЖЖЖЖ ШШШШШ ЮЮЮЮЮ ЩЩЩЩЩ",) * 3)
    document = build_document(TableBlock((("name",),) * 3, (row,) * 3))
    boxes = extract_text(render_document(document, "pdf", PrintOptions()), "-bbox")
    tops = sorted({float(top) for top in re.findall(r'yMin="([\d.]+)"[^>]*>[ЖЩ]', boxes)})
    assert len(tops) == 6
    assert min(lower - upper for upper, lower in pairwise(tops)) > 9
