"""Splits a run's report into stages, and each stage into fragments revealed one per key press."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from explainer.document import Block, EquationLine, Equations, Heading, Paragraph, Style, Text
from explainer.pipeline.solve import TrainingResult
from explainer.rendering.terminal.render_buffer import LinePath
from explainer.reports import preprocessing
from explainer.reports.conventions import build_convention_blocks
from explainer.reports.derivation.report import (
    build_derivation_sections,
    build_model_section,
    build_section,
)
from explainer.reports.diagnosis.automatic_settings import build_settings_blocks
from explainer.reports.diagnosis.outcome import build_outcome_blocks
from explainer.reports.likelihood import build_initial_likelihood_section
from explainer.reports.normal_equations import build_normal_equations_blocks
from explainer.reports.run_report import iter_evaluation_blocks
from explainer.reports.step.phases import PHASE_TITLES, build_phase, get_phase_names
from explainer.symbolic.differentiation.steps import flatten_highlights
from explainer.tui.walkthrough.session import RESULT_STAGE
from explainer.tui.walkthrough.view_state import PLAYBACK_PANE
from explainer.tui.widgets.read_options_dialog import replace_read_option_advice

_INCREMENTAL_STAGES = ("scaling", "cost", "derive")
# The pane that is displayed before leaving each stage, unless it was already visible.
FOLLOW_UP_PANES = {
    "data": "fit",
    "model": "fit",
    "derive": "slope",
    "plan": "map",
    "predict": "fit",
    "measure": "errors",
    "slopes": "slope",
    "adjust": PLAYBACK_PANE,
    RESULT_STAGE: PLAYBACK_PANE,
}


class Fragment(NamedTuple):
    """A page revealed up to `end_path`. A path is (block index,) or (block index, line index)."""

    title: Text
    blocks: tuple[Block, ...]
    start_path: LinePath = (0,)  # the first element that the previous fragment did not include
    end_path: LinePath | None = None  # the first hidden element
    line_path: LinePath | None = None  # the equation line that this fragment reveals, if any
    follow_up_pane: str = ""  # the pane to display after this fragment

    @property
    def current_line(self) -> EquationLine | None:
        """The equation line at `line_path`, or None."""
        block = self.blocks[self.line_path[0]] if self.line_path else None
        return (
            block.lines[self.line_path[1]]
            if self.line_path and isinstance(block, Equations)
            else None
        )


def list_stages(result: TrainingResult) -> tuple[str, ...]:
    """Return the names of the stages that apply to `result`, in order."""
    prepared = result.prepared
    return (
        *["data"] * (prepared.train is not None),
        *["scaling"] * bool(prepared.scaling.scalers),
        "model",
        *["cost"] * (prepared.train is not None),
        "derive",
        "plan",
        *get_phase_names(result),
        RESULT_STAGE,
    )


def _replace_options_with_keys(note: str) -> str:
    """Return `note` with its command-line options replaced by the walk-through's keys."""
    return replace_read_option_advice(note, "press d, then r,").replace("use --target", "press d")


def _build_stage_blocks(
    result: TrainingResult, stage: str, step: int, row: int | None, style: Style
) -> Sequence[Block]:
    prepared = result.prepared
    match stage:
        case "data":
            return build_section(
                "The data",
                *preprocessing.build_data_blocks(prepared, style, _replace_options_with_keys),
            )
        case "scaling":
            return preprocessing.build_scaling_blocks(prepared, style)
        case "model":
            notes = (
                preprocessing.build_data_blocks(prepared, style) if prepared.train is None else []
            )
            return [*build_model_section(prepared.model), *notes]
        case "cost" | "derive":
            derivation_blocks = build_derivation_sections(
                prepared.model, prepared.derivation, style
            )
            gradient_index = max(
                index
                for index, block in enumerate(derivation_blocks)
                if isinstance(block, Heading) and block.level == 1
            )
            return (
                [
                    *derivation_blocks[:gradient_index],
                    *build_initial_likelihood_section(prepared, style),
                ]
                if stage == "cost"
                else derivation_blocks[gradient_index * (prepared.train is not None) :]
            )
        case "plan":
            has_failed = result.is_quadratic and result.outcome in ("diverged", "undefined")
            return [
                *(() if has_failed else build_normal_equations_blocks(result, style)),
                Heading(("Setting out",)),
                *build_settings_blocks(result),
                *build_convention_blocks(prepared, result.run.config),
            ]
        case "result":
            outcome_blocks = build_section("The result", *build_outcome_blocks(result, style))
            return [*outcome_blocks, *iter_evaluation_blocks(result, style)]
    return build_section(
        PHASE_TITLES[stage], *build_phase(result, step, stage, style, row=row).blocks
    )


@lru_cache(maxsize=32)
def build_fragments(
    result: TrainingResult,
    stage: str,
    step: int,
    row: int | None,
    style: Style,
    is_presenting: bool,
) -> tuple[Fragment, ...]:
    """Return the fragments of `stage` at `step`: one per slide if `is_presenting`.

    `row` is the number of the data row to calculate in detail, or None for the default rows.
    """
    pages = list(_split_pages(_build_stage_blocks(result, stage, step, row, style))) or [
        Fragment((), ())
    ]
    if is_presenting:
        fragments_by_page = [list(_split_into_slides(page)) for page in pages]
    else:
        fragments_by_page = [
            list(_split_by_line(page)) if stage in _INCREMENTAL_STAGES else [page] for page in pages
        ]
    follow_up_page = fragments_by_page[0 if stage == RESULT_STAGE else -1]
    follow_up_page[-1] = follow_up_page[-1]._replace(follow_up_pane=FOLLOW_UP_PANES.get(stage, ""))
    return tuple(*page for page in fragments_by_page)


def _split_pages(blocks: Sequence[Block]) -> Iterator[Fragment]:
    """Yield one page per heading of level 1 or 2; bare paragraphs join the next level-2 page."""
    title: Text = ()
    page: list[Block] = []
    for block in blocks:
        if not isinstance(block, Heading) or block.level > 2:
            page.append(block)
            continue
        if page and not (block.level == 2 and all(isinstance(block, Paragraph) for block in page)):
            yield Fragment(title, tuple(page))
            page = []
        title = block.text
    if page:
        yield Fragment(title, tuple(page))


def _list_paths(blocks: Sequence[Block]) -> list[LinePath]:
    return [
        (index, *line_suffix)
        for index, block in enumerate(blocks)
        for line_suffix in (
            [(line_index,) for line_index in range(len(block.lines))]
            if isinstance(block, Equations)
            else [()]
        )
    ]


def _split_by_line(page: Fragment) -> Iterator[Fragment]:
    """Yield one fragment per equation line with its preceding text; the last has the remainder."""
    paths = _list_paths(page.blocks)
    line_indices = [index for index, path in enumerate(paths) if len(path) == 2]
    if not line_indices:
        yield page
    for previous_index, index in zip([-1, *line_indices], line_indices, strict=False):
        end_path = None if index == line_indices[-1] else paths[index + 1]
        blocks = highlight_line(page.blocks, paths[index])
        yield Fragment(page.title, blocks, paths[previous_index + 1], end_path, paths[index])


def highlight_line(blocks: Sequence[Block], path: LinePath) -> tuple[Block, ...]:
    """Return `blocks` with only the rewrite at `path` highlighted, there and one line above."""

    def update_highlight(
        line: EquationLine, line_path: LinePath, next_line: EquationLine | None
    ) -> EquationLine:
        if line_path == path:
            return line
        if (
            next_line
            and next_line.previous_expr is not None
            and (line_path[0], line_path[1] + 1) == path
        ):
            return replace(line, sides=(*line.sides[:-1], next_line.previous_expr))
        return (
            replace(line, sides=tuple(map(flatten_highlights, line.sides))) if line.rule else line
        )

    def update_block(index: int, lines: tuple[EquationLine, ...]) -> Equations:
        pairs = enumerate(zip(lines, [*lines[1:], None], strict=True))
        return Equations(
            tuple(
                update_highlight(line, (index, line_index), next_line)
                for line_index, (line, next_line) in pairs
            )
        )

    return tuple(
        update_block(index, block.lines) if isinstance(block, Equations) and block.lines else block
        for index, block in enumerate(blocks)
    )


def _split_into_slides(page: Fragment) -> Iterator[Fragment]:
    """Yield one fragment per block or equation line, each with any footnote that follows it.

    A continuation line is displayed below the line that it continues.
    """
    if not page.blocks:
        yield page
    blocks = list(page.blocks)
    while blocks:
        block = blocks.pop(0)
        has_footnote = blocks and isinstance(blocks[0], Paragraph) and blocks[0].tone == "note"
        footnote = [blocks.pop(0)] if has_footnote else []
        if not isinstance(block, Equations):
            yield Fragment(page.title, (block, *footnote))
            continue
        left = None
        for index, line in enumerate(block.lines):
            left = line.left if line.left is not None else left
            visible_lines: tuple[EquationLine, ...] = (line,)
            if index and line.left is None:
                visible_lines = (
                    replace(block.lines[index - 1], left=left, reason=(), substeps=()),
                    line,
                )
            path = (0, len(visible_lines) - 1)
            trailing_blocks = footnote if index == len(block.lines) - 1 else []
            yield Fragment(
                page.title,
                highlight_line([Equations(visible_lines), *trailing_blocks], path),
                line_path=path,
            )
