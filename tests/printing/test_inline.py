from explainer.document import Paragraph, format_text
from explainer.pipeline.branching import create_branch
from explainer.printing.inline import insert_nonbreaking_spaces
from explainer.printing.number_format import make_number
from explainer.rendering.terminal.render_buffer import RenderOptions
from explainer.rendering.text import render_blocks
from explainer.reports.comparison.branch_summary import build_fork_blocks
from tests.support.runs import solve_named_problem


def test_wrapping_never_breaks_at_equals_sign_or_before_unit():
    result = solve_named_problem("houses")
    paragraph = Paragraph(
        format_text("What rent does this rule give for 13 m², or for {} m²?", make_number(20))
    )
    blocks = [paragraph, *build_fork_blocks(result.prepared, create_branch(result, {}, 2))]
    for width in range(36, 100):
        for line in render_blocks(blocks, width, RenderOptions()).lines:
            text = "".join(segment.text for segment in line).strip()
            assert not text.endswith("=") and not text.startswith(("=", "m²")), width


def test_nonbreaking_spaces_bind_relations_and_units():
    text = insert_nonbreaking_spaces("J = 3 for 13 m², and 2 more").replace("\xa0", "~")
    assert text == "J~=~3 for 13~m², and 2 more"
