"""The manual's commands and snippets run, and its link targets exist."""

import ast
import re
import shlex
from pathlib import Path

import pytest

from explainer.tutor.mistakes.search import MISTAKES
from tests.support.commands import run_command

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text("utf-8") for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
MANUAL_TEXT = "\n".join(PAGES.values())


def find_code_blocks(language, text=MANUAL_TEXT):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def normalize_command(line):
    return shlex.join(shlex.split(line, comments=True)[1:])


COMMANDS = dict.fromkeys(
    normalize_command(line)
    for block in find_code_blocks("sh")
    for line in block.splitlines()
    if line.startswith("explainer")
)
# A `text` block directly after an `sh` block is an excerpt of its first command's output.
OUTPUT_EXCERPTS = {
    normalize_command(line): excerpt
    for line, excerpt in re.findall(r"```sh\n(.*)\n[^`]*```\n\n```text\n([^`]*)```", MANUAL_TEXT)
}


@pytest.fixture
def working_directory(tmp_path, monkeypatch):
    """A working directory with the manual's example files and a sample table."""
    monkeypatch.chdir(tmp_path)
    for name, _, text in re.findall(
        r"`([\w-]+\.\w+)`:\n\n(`{3,})\w+\n(.*?)^\2$", MANUAL_TEXT, re.DOTALL | re.MULTILINE
    ):
        Path(name).write_text(text, "utf-8")
    Path("my-data.csv").write_text("size,rooms,price\n50,2,150\n80,3,230\n65,3,200\n120,4,330\n")


@pytest.mark.parametrize("line", COMMANDS)
def test_documented_command_succeeds(line, working_directory, monkeypatch):
    launches = []
    for module in ("explainer.cli.walk", "explainer.cli.learn"):
        monkeypatch.setattr(
            f"{module}.launch_app", lambda create_screen, _: launches.append(create_screen())
        )
    monkeypatch.setattr(
        "explainer.cli.serve.run_server", lambda *arguments: launches.append(arguments)
    )
    result = run_command(re.sub(r"--variants \d+", "--variants 2", line))
    assert result.status in ((0, 1) if line.startswith("check") else (0,)), result.stderr
    patterns = re.findall(r"(?:-o|--key|--summary) '?([^\s']+)", line.replace("{name}", "*"))
    for pattern in patterns:
        paths = list(Path().glob(pattern))
        assert paths and all(path.stat().st_size for path in paths), pattern
    assert patterns or launches or result.stdout
    assert OUTPUT_EXCERPTS.get(line, "").rstrip() in result.stdout


def test_documented_commands_suit_cmd_and_powershell():
    for block in find_code_blocks("sh"):
        for line in re.findall(r"^explainer [^#\n]*", block, re.MULTILINE):
            assert not re.search(r"[,;']", re.sub(r'"[^"]*"', "", line)), line


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in PAGES[page]], ids=lambda page: page.name
)
def test_python_examples_return_commented_values(page, working_directory):
    source = "".join(find_code_blocks("python", PAGES[page]))
    namespace = {}
    for statement in ast.parse(source).body:
        code = ast.unparse(statement)
        if comment := source.splitlines()[statement.end_lineno - 1].partition("  # ")[2]:
            actual, expected = eval(code, namespace), ast.literal_eval(comment)
            assert actual == expected or actual == pytest.approx(expected, rel=1e-4), code
        else:
            exec(code, namespace)


def test_every_mistake_is_documented():
    documented = re.findall(r"^\| `([\w-]+)`", PAGES[ROOT / "docs/mistakes.md"], re.MULTILINE)
    assert sorted(documented) == sorted(MISTAKES)


def test_readme_links_to_every_page():
    readme = PAGES[ROOT / "README.md"]
    assert [page for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in readme] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    page_text = re.sub(r"(`+).*?\1", "", PAGES[page], flags=re.DOTALL)
    for target, heading in re.findall(r"\]\(([\w./]*)#?([\w-]*)\)", page_text):
        path = (page.parent / target).resolve() if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", PAGES[path].lower(), re.MULTILINE)
            assert heading in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
