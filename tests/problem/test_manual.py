from pathlib import Path

from explainer.problem.option_types import OPTION_TYPES
from explainer.problem.options import FIELDS
from tests.support.commands import run_command

PAGES = {
    name: (Path(__file__).parents[2] / "docs" / f"{name}.md").read_text("utf-8")
    for name in ("problems", "costs", "training", "optimizers", "json")
}


def test_manual_documents_every_key_and_preset():
    assert [key for key in FIELDS if f"`{key}`" not in PAGES["problems"]] == []
    keywords = [keyword for key in FIELDS for keyword in OPTION_TYPES[key].keywords]
    assert [keyword for keyword in keywords if f"`{keyword}`" not in "".join(PAGES.values())] == []


def test_manual_example_runs_and_json_keys_are_documented(tmp_path):
    (tmp_path / "p.toml").write_text(PAGES["problems"].split("```toml")[1].split("```")[0])
    output = run_command("run --format json", tmp_path / "p.toml").json
    assert output["parameters"] == ["wait", "pace"]
    assert [key for key in output if f"`{key}`" not in PAGES["json"]] == []
