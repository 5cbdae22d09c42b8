"""A client receives only the columns that the served problem uses."""

import pickle
import re

import aiohttp
import openpyxl
import pytest
from PIL import Image

from explainer import explain
from explainer.document import Style
from explainer.pipeline.prepare import prepare_problem
from explainer.rendering.options import PrintOptions
from explainer.tui.server.client_main import create_first_screen
from tests.support.commands import run_command
from tests.support.server import send_input, start_server, wait_for_text
from tests.support.ui import run_app

# Everything that a client must not receive contains SECRET.
ROWS = [
    ["SECRETname", "hours", "SECRETage", "score", "town"],
    ["SECRET Ann", 1, 31, 52, "Ashby"],
    ["SECRET Bo", 2, 19, 61, "Brook"],
    ["SECRET Cy", 4, 44, 70, "Ashby"],
    ["SECRET Di", 5, 27, 517, "Brook"],
    ["SECRET Ed", 7, 23, 95, "Brook"],
]
CSV = "# SECRET comment\nSECRET title\n" + "".join(",".join(map(str, row)) + "\n" for row in ROWS)
COLUMN_OPTIONS = "--target score --features hours"


@pytest.fixture
def directory(tmp_path):
    directory = tmp_path / "SECRET-directory"
    directory.mkdir()
    (directory / "class.csv").write_text(CSV)
    (directory / "class.toml").write_text(f'# SECRET\ntable = """\n{CSV}"""\n')
    workbook = openpyxl.Workbook()
    workbook.active.title = "SECRET sheet"
    workbook.create_sheet("SECRET salaries").append(["SECRET"])
    for row in ROWS:
        workbook.active.append(row)
    workbook.save(directory / "class.xlsx")
    return directory


@pytest.fixture
def build_content(monkeypatch):
    def capture_content(arguments):
        contents = []
        monkeypatch.setattr(
            "explainer.cli.serve.run_server", lambda *args: contents.append(args[0])
        )
        result = run_command(f"serve {arguments}")
        assert result.status == 0, result.stderr
        return contents[0]

    return capture_content


@pytest.mark.parametrize(
    "arguments",
    [
        f"class.csv {COLUMN_OPTIONS}",
        f"class.toml {COLUMN_OPTIONS}",
        f"class.xlsx {COLUMN_OPTIONS} --sheet 'SECRET sheet'",
        f"class.csv {COLUMN_OPTIONS} --columns SECRETa,hours,SECRETb,score,SECRETc",
        "class.csv --model 'score = w*log(hours) + b'",
    ],
)
def test_served_content_contains_only_used_columns(arguments, directory, build_content):
    content = build_content(f"{directory}/{arguments}")
    assert [column.name for column in content.table.columns] == ["hours", "score"]
    assert content.table["score"].values.tolist() == [52, 61, 70, 517, 95]
    assert b"SECRET" not in pickle.dumps(content)


def test_served_network_keeps_its_classes_and_raises_the_limit(directory, build_content):
    rows = [f"SECRET {k},{k % 7},{k},{('oak', 'ash', 'elm')[k % 3]}" for k in range(9)]
    (directory / "trees.csv").write_text("\n".join(["SECRETname,age,SECRETplot,tree", *rows]))
    content = build_content(
        f"{directory}/trees.csv --target tree --features age --shapes h=30 "
        "--model 'h = relu(W1 x + b1); y = softmax(W2 h + b2)'"
    )
    model = prepare_problem(content.problem, content.table).model
    assert model.classes == ("ash", "elm", "oak")
    assert content.limits["parameters"] == 30 + 30 + 3 * 30 + 3
    assert b"SECRET" not in pickle.dumps(content)


async def test_screens_and_downloads_show_the_same_fit_without_other_data(directory, build_content):
    path = directory / "class.csv"
    content = build_content(f"{path} --target score --features hours,town --steps 3")
    expected = explain(path, target="score", features=["hours", "town"], steps=3).parameters
    async with run_app(
        lambda: create_first_screen(content, None), size=(140, 45), is_remote=True
    ) as user:
        printouts = [user.app.screen.build_printout()]
        assert printouts[0].parameters == expected
        await user.press("d")
        printouts.append(user.app.screen.build_printout())
        assert "SECRET" not in user.text
        await user.press("c")
        assert "517" in user.text
        assert "SECRET" not in user.text
    for printout in printouts:
        for output_format in {"text", "json", "python"} & {*printout.formats}:
            assert b"SECRET" not in printout.render(output_format, Style(), PrintOptions())


async def test_lesson_is_served_from_a_redacted_copy(directory, tmp_path):
    lessons, server_directory = directory / "week", tmp_path / "server"
    lessons.mkdir()
    server_directory.mkdir()
    (lessons / "maps").mkdir()
    Image.new("RGB", (8, 8)).save(lessons / "maps" / "town.png")
    keys = 'target = "score"\nfeatures = ["hours"]'
    (lessons / "1-file.md").write_text(
        f'# One\n\nOurs.\n\n```problem marks\ndata = "../class.csv"\n{keys}\n```\n\n'
        "```problem slow from marks\nrate = 0.001\n```\n\n## Look\n\nShow: table town, score\n"
        "\n![A map](maps/town.png)\n"
    )
    (lessons / "2-inline.md").write_text(
        f'# Two\n\nOurs.\n\n```problem marks\ntable = """\n{CSV}"""\n{keys}\n```\n\n'
        "## Raw\n\nShow: file\n\n## Rent\n\n```problem rent from rent\n```\n\nShow: notes\n"
    )
    (lessons / "grades.csv").write_text(CSV)
    with start_server(str(lessons), env={"TMPDIR": str(server_directory)}) as server:
        assert "Of class.csv, visitors see these columns: hours, score, town." in server.banner
        files = [path for path in server_directory.rglob("*") if path.is_file()]
        assert not [path for path in files if b"SECRET" in path.read_bytes()]
        async with aiohttp.ClientSession(server.url) as session:
            websocket = await session.ws_connect("/ws?width=140&height=45")
            output = await wait_for_text(websocket, "Ashby")
            output += await send_input(websocket, "w", "hours")
            output += await send_input(websocket, "dc", "The cells of class.csv")
            output += await send_input(websocket, "\x1b[27u" * 3 + "\r", "5,517")
            for name in ("", "file.html", "inline.html"):
                response = await session.get(f"/site/{name}")
                assert response.status == 200
                output += await response.text()
            assert "data:image/png" in output
            assert (await session.get("/site/grades.csv")).status == 404
    assert not re.search(f"SECRET|{server_directory}", output)
