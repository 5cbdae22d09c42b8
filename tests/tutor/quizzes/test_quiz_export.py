"""Quiz files, read back by independent readers."""

import base64
import json
import re
import zipfile
from dataclasses import replace
from functools import cache
from io import BytesIO

import lxml.html
import numpy as np
import pytest
from lxml import etree

from explainer.api.quiz_export import QuizExport
from explainer.document import Axis, Plot, Series, Style
from explainer.problem.schema import Problem
from explainer.rendering.options import PrintOptions
from explainer.tutor.mistakes.search import MISTAKES
from explainer.tutor.quizzes.quiz import build_quiz
from explainer.tutor.worksheets.documents import serialize_worksheet
from explainer.tutor.worksheets.kinds import KIND_TITLES
from explainer.tutor.worksheets.variant_generation import generate_variants
from tests.support.commands import run_command
from tests.support.quizzes import match_number, parse_cloze, read_assessment

TITLE = r"<b>A/B</b> & {1:NUMERICAL:=1} {#1} $$x$$ \(y\) ~ ]]> @@PLUGINFILE@@"


def render_quiz(variants, format):
    return QuizExport(variants).render(format, Style(), PrintOptions())


@cache
def generate_kind(kind):
    return generate_variants(Problem(), [kind], 1, 7, Style())


@pytest.mark.parametrize("kind", KIND_TITLES)
def test_moodle_accepts_answers_and_explains_wrong_numbers(kind):
    variants = generate_kind(kind)
    category, question = etree.fromstring(render_quiz(variants, "moodle"))
    assert (category.get("type"), question.get("type")) == ("category", "cloze")
    assert len(question.findtext("generalfeedback/text")) > 100
    fields = parse_cloze(question.findtext("questiontext/text"))
    assert all(sum(item.is_correct for item in alternatives) == 1 for _, alternatives in fields)
    numeric = [alternatives for name, alternatives in fields if name == "NUMERICAL"]
    for expected in serialize_worksheet(variants)["variants"][0]["questions"]:
        for index, answer in np.ndenumerate(expected["answer"]):
            candidates = [item for item in numeric if match_number(item, answer).is_correct]
            assert candidates
            for mistake, wrong in expected["wrong"].items():
                if (number := np.asarray(wrong)[index]) != pytest.approx(answer, rel=1e-8):
                    matches = [match_number(item, number) for item in candidates]
                    title = MISTAKES[mistake].title.lower()
                    assert any(
                        not match.is_correct
                        and (title in match.feedback.lower() or "Either" in match.feedback)
                        for match in matches
                    )


@pytest.mark.parametrize("kind", KIND_TITLES)
def test_qti_lists_one_right_answer_for_each_field_of_every_part(kind):
    variants = generate_kind(kind)
    (question,) = build_quiz(variants, Style()).banks[0].questions
    assert all(part.field_groups for part in question.parts)
    items = read_assessment(render_quiz(variants, "qti")).findall(".//{*}item")
    assert len(items) == sum(len(group) for part in question.parts for group in part.field_groups)
    for item in items:
        assert len(item.findall(".//{*}setvar")) == 1
        assert item.find("{*}itemfeedback").get("ident") == "general_fb"
        if item.find(".//{*}response_str") is not None:
            low, value, high = (
                [float(element.text) for element in item.iterfind(f".//{{*}}{tag}")]
                for tag in ("vargte", "varequal", "varlte")
            )
            assert len(value) == 1 and low <= value <= high
            assert high[0] - low[0] <= 0.11 * abs(value[0]) + 1e-9


def test_qti_groups_draw_one_item_from_all_variants(tmp_path):
    run_command("worksheet --variants 3 -o", str(path := tmp_path / "quiz.zip"))
    variants = json.loads(run_command("worksheet --variants 3 --format json").stdout)["variants"]
    assessment = read_assessment(path.read_bytes())
    groups = assessment.findall(".//{*}section/{*}section")
    assert {group.findtext(".//{*}selection_number") for group in groups} == {"1"}
    costs = [float(element.text) for element in groups[1].iterfind(".//{*}varequal")]
    assert costs == [
        question["answer"]
        for variant in variants
        for question in variant["questions"]
        if question["quantity"] == "cost@0"
    ]
    identifiers = [item.get("ident") for item in assessment.iterfind(".//{*}item")]
    assert len(set(identifiers)) == len(identifiers)


@pytest.mark.parametrize("example", ["exam", "xor"])
def test_moodle_offers_four_distinct_formulas_for_a_derivation(example):
    output = run_command(f"worksheet {example} --kind derive --format moodle").stdout_bytes
    fields = parse_cloze(etree.fromstring(output).findtext(".//questiontext/text"))
    choices = [{item.answer for item in items} for name, items in fields if name != "NUMERICAL"]
    assert choices and all(len(answers) == 4 for answers in choices)


def test_quiz_keeps_title_as_text():
    plain, titled = (
        etree.fromstring(run_command("worksheet --format moodle --title", title).stdout.encode())
        for title in ("Plain", TITLE)
    )
    text = titled.findtext(".//questiontext/text")
    assert parse_cloze(text) == parse_cloze(plain.findtext(".//questiontext/text"))
    assert "{#1}" not in text and "@@" not in text
    heading = lxml.html.fromstring(text).find(".//strong")
    assert heading.text_content() == f"{TITLE} · Variant 1"
    assert not any("$$" in node or r"\(" in node for node in heading.itertext())
    assert len(re.split("(?<!/)/(?!/)", titled.findtext(".//category/text"))) == 4


def test_quiz_embeds_figures_as_png_files():
    plot = Plot("Fit", Axis("x"), Axis("y"), (Series("curve", [0, 1], [1, 2]),))
    variants = [replace(generate_kind("update")[0], statement=(plot,))]
    text = etree.fromstring(render_quiz(variants, "moodle")).find(".//questiontext")
    assert f'src="@@PLUGINFILE@@/{text.find("file").get("name")}"' in text.findtext("text")
    assert base64.b64decode(text.findtext("file")).startswith(b"\x89PNG")
    package = render_quiz(variants, "qti")
    (name,) = re.findall(r'%24/(.*?)"', read_assessment(package).findtext(".//{*}mattext"))
    assert zipfile.ZipFile(BytesIO(package)).read(name).startswith(b"\x89PNG")
