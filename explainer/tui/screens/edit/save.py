"""Export of a branch as a problem file."""

import re
from pathlib import Path

from explainer.api.problem_export import save_problem_file
from explainer.problem.problem_file import list_source_files
from explainer.tui.context import AppContext
from explainer.tui.walkthrough.session import Branch, Session
from explainer.tui.widgets.save_dialog import open_save_dialog


def save_branch(app: AppContext, session: Session, branch: Branch) -> None:
    """Prompt for a path and write the problem of `branch` to it."""
    problem, comment = branch.result.prepared.problem, ""
    source = Path(table.source).stem if (table := branch.result.prepared.table) else "problem"
    name_components = [problem.title or source, branch.label if branch.parent else ""]
    name = "-".join(re.findall(r"[^\W_]+", " ".join(name_components).lower()))[:48] or "problem"
    if branch.parent and branch.origin_step:
        comment = f'It goes on from step {branch.origin_step:,} of the run "{branch.parent.label}".'

    def write_problem(path: Path) -> None:
        save_problem_file(branch.result, path, comment)
        session.unsaved_branches.discard(branch)

    open_save_dialog(
        app, "Save the problem", f"{name}.toml", write_problem, list_source_files(None, problem)
    )
