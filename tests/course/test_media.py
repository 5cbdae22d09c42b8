"""Pictures, graphs, matrices and instructions of a teacher's lesson in each format."""

import base64
import io
import re
from dataclasses import replace

import pytest
from PIL import Image

from explainer.course.catalog import list_lessons, read_lesson_entry
from explainer.course.page_resolution import resolve_page
from explainer.course.parser import load_lesson
from explainer.course.value_resolution import ValueResolver
from explainer.document import Style
from explainer.printing.inline import format_inline
from tests.support.commands import run_command

SVG = '<svg xmlns="http://www.w3.org/2000/svg" width="60" height="30">{}</svg>'
RED_RECTANGLE = '<rect width="60" height="30" fill="red"/>'


@pytest.fixture
def write_lesson(tmp_path):
    directory = tmp_path / "lessons"
    directory.mkdir()
    Image.new("RGB", (40, 20), "red").save(directory / "red box.png")

    def write_lesson(body):
        (path := directory / "lesson.md").write_text(f"# Title\n\n## Page\n\n{body}\n")
        return path

    return write_lesson


def decode_image(text):
    content = re.search(r"data:image/(?:png|jpeg);base64,([\w+/=]+)", text)[1]
    return Image.open(io.BytesIO(base64.b64decode(content))).convert("RGB")


@pytest.mark.parametrize("format", ["html", "markdown", "json"])
def test_picture_is_embedded_with_caption(write_lesson, format):
    path = write_lesson("Before. ![A red box](<red box.png>) After.")
    output = run_command(f"learn --format {format}", path).stdout
    assert decode_image(output).getpixel((5, 5)) == (255, 0, 0)
    assert all(text in output for text in ("Before.", "A red box", "After."))


def test_picture_is_caption_in_text(write_lesson):
    path = write_lesson("![A red box](red%20box.png)")
    assert "Picture: A red box" in run_command("learn --format text", path).stdout


def test_picture_is_embedded_in_pdf(write_lesson):
    pdf = run_command("learn --format pdf", write_lesson("![Box](<red box.png>)")).stdout_bytes
    assert re.search(rb"/Width 40\s*/Height 20", pdf)


@pytest.mark.parametrize("name", ["my 100%.tex", "notes.md"])
def test_picture_is_saved_beside_output(write_lesson, tmp_path, name):
    run_command("learn", write_lesson("![Box](<red box.png>)"), "-o", tmp_path / name)
    link = re.search(r"[\w-]+_files/figure-\w+\.png", (tmp_path / name).read_text())[0]
    assert Image.open(tmp_path / link).size == (40, 20)


def test_svg_is_rasterized_without_script(write_lesson):
    path = write_lesson("![Box](box.svg)")
    path.with_name("box.svg").write_text(SVG.format(f"<script>alert(1)</script>{RED_RECTANGLE}"))
    html = run_command("learn --format html", path).stdout
    assert decode_image(html).getpixel((5, 5)) == (255, 0, 0)
    assert "alert" not in html


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("![Box](https://example.invalid/box.png)", "cannot be a URL"),
        ("![Box](../outside.png)", "outside the lesson's directory"),
        ("![Box](symlink.png)", "outside the lesson's directory"),
        ("![Box](linking.svg)", "links to another file"),
        ("![Box](missing.png)", "no picture file missing.png"),
        ("![Box](lesson.md)", "not a valid PNG"),
        ("![Box](broken.svg)", "not valid SVG"),
        ("![Box](large.png)", "larger than 5 MB"),
        ("![](<red box.png>)", "caption"),
        ("- ![Box](<red box.png>)", "a paragraph of its own"),
        ("[Look.]{paper}", "no format paper"),
        ("[It is {cost@0}.]{print}", "problem"),
    ],
)
def test_check_reports_invalid_markup_by_line(write_lesson, tmp_path, markup, expected):
    path = write_lesson(f"Some text.\n{markup}")
    Image.new("RGB", (1, 1)).save(tmp_path / "outside.png")
    path.with_name("symlink.png").symlink_to(tmp_path / "outside.png")
    path.with_name("linking.svg").write_text(SVG.format('<image href="../outside.png"/>'))
    path.with_name("broken.svg").write_text("<svg")
    path.with_name("large.png").write_bytes(bytes(5_000_001))
    result = run_command("lessons check", path)
    assert result.status == 1
    assert re.search(rf"lesson.md:6: .*{expected}", " ".join(result.stdout.split()))


@pytest.mark.parametrize(
    ("medium", "expected"),
    [
        ("terminal", "Look. Type [ now. Press p to play, or space to step."),
        ("web", "Look. Drag it. Press Play to play."),
        ("print", "Look. Drag it. Open this lesson in the terminal to play."),
    ],
)
def test_instructions_match_medium(write_lesson, medium, expected):
    path = write_lesson(
        "Look. [Type `[` now.]{terminal} [Drag *it*.]{web, print} "
        "Press `p` to play, or space to step."
    )
    lesson = replace(load_lesson(read_lesson_entry(path)), medium=medium)
    page = resolve_page(lesson.pages[0], ValueResolver(lesson), Style())
    assert format_inline(page.content.blocks[0].text) == expected


def test_bundled_lessons_name_keys_only_in_terminal_spans():
    for entry in list_lessons():
        text = re.sub(r"\[(`.`|[^][])*\]\{terminal\}", "", entry.path.read_text())
        assert not re.search(r"\b[Pp]ress\b", text), entry.name


def test_lesson_lays_out_graph_and_matrix(write_lesson):
    path = write_lesson(
        '```problem circuit\nobjective = "(x + y)*z"\nstart = {x = -2, y = 5, z = -4}\n'
        "steps = 0\n```\n\nShow: graph\n\n```math\n[[1, 2], [3, 4]] @ [1, 0] = [1, 3]\n```"
    )
    text = run_command("learn --format text", path).stdout
    assert all(expected in text for expected in ("[+]", "−12", "⎡1  2⎤", "⎣3  4⎦")), text
    assert "The graph of J. " in text  # a problem without updates has no step to name
