import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from explainer.errors import InputError
from explainer.rendering.formats import infer_format, render_document, save_document
from explainer.rendering.options import PrintOptions
from tests.support.documents import (
    SPECIAL_TEXTS,
    build_animation,
    build_document,
    build_fit_plot,
    build_long_sum,
    build_special_text_document,
)
from tests.support.golden import assert_golden

GOLDEN = Path(__file__).with_name("golden")
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


class ParsedPage(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ["notes.md", "notes.tex", "notes.html"])
def test_output_matches_golden_file(name):
    format = infer_format(name)
    document = build_document(build_fit_plot()) if format == "latex" else build_document()
    output = render_document(document, format, PrintOptions(detail="full")).decode()
    output = re.sub(r"<style>\n.*?</style>", "<style></style>", output, flags=re.DOTALL)
    assert_golden(GOLDEN / name, output)


@pytest.mark.parametrize("format", ["markdown", "latex", "html", "pdf"])
def test_rendering_is_deterministic(format):
    assert render_document(build_document(build_animation()), format) == render_document(
        build_document(build_animation()), format
    )


def test_unknown_suffix_and_non_pdf_slides_are_rejected():
    assert infer_format("RUN.PDF") == "pdf"
    with pytest.raises(InputError, match=r"run\.docx\. Use \.pdf"):
        infer_format("run.docx")
    with pytest.raises(InputError, match="PDF only"):
        render_document(build_document(), "html", PrintOptions(slides=True))


@pytest.mark.parametrize("format", ["markdown", "latex"])
def test_substeps_render_only_at_full_detail(format):
    assert b"moves" not in render_document(build_document(), format)
    assert b"moves" in render_document(build_document(), format, PrintOptions(detail="full"))


@pytest.mark.parametrize(("format", "to_html"), [("html", str), ("markdown", MARKDOWN.render)])
def test_user_text_is_escaped(format, to_html):
    def render_page(texts):
        return ParsedPage(
            to_html(render_document(build_special_text_document(texts), format).decode())
        )

    page = render_page(SPECIAL_TEXTS)
    assert page.tags - {"b", "span", "wbr"} <= render_page(["word"] * 3).tags
    for text in SPECIAL_TEXTS:
        assert page.text.count(text.replace("\x1b", "\ufffd")) >= 12


@pytest.mark.parametrize(
    "document", [build_document(build_long_sum()), build_special_text_document()]
)
def test_markdown_parser_preserves_formulas(document):
    source = re.sub("(?s)```.*?```", "", render_document(document, "markdown").decode())
    page_text = ParsedPage(MARKDOWN.render(source)).text
    formulas = re.findall(r"\$\$[^$]+\$\$|\$[^$\n]+\$", source)
    assert len(formulas) > 10
    assert [formula for formula in formulas if formula not in page_text] == []
    assert not re.search(r"operatorname|phantom|colorbox|mathchoice", source)  # GitHub refuses them


def test_saved_markdown_links_images_in_sibling_directory(tmp_path):
    save_document(build_document(build_fit_plot()), tmp_path / "my run.md")
    (image_path,) = (tmp_path / "my run_files").iterdir()
    assert f"my%20run_files/{image_path.name}" in (tmp_path / "my run.md").read_text("utf-8")
    assert "The fit" in "".join(ElementTree.parse(image_path).getroot().itertext())


def test_markdown_image_links_encode_undecodable_file_name(tmp_path):
    path = tmp_path / "gr\udcf6.md"
    save_document(build_document(build_fit_plot()), path, "markdown", PrintOptions())
    assert b"gr%F6_files/" in path.read_bytes()
