"""A quiz as a QTI 1.2 package for Canvas.

A Canvas question takes one number, and a question group draws independently of the others. So each
answer of a sheet becomes a group, whose questions each state their whole variant.
"""

import hashlib
import io
import zipfile
from collections.abc import Iterator
from itertools import count, zip_longest
from xml.etree.ElementTree import Element

from explainer.document import Detail
from explainer.printing.characters import sanitize_text
from explainer.rendering.portable_html import PortableRenderer, render_text
from explainer.tutor.exercises.exercise import AnswerField, ChoiceField, NumberField
from explainer.tutor.quizzes.quiz import Question, QuestionBank, Quiz
from explainer.tutor.quizzes.xml_elements import (
    ImageStore,
    format_xml_number,
    make_element,
    serialize_xml,
)

_QTI_NAMESPACE = "http://www.imsglobal.org/xsd/ims_qtiasiv1p2"
_MANIFEST_NAMESPACE = "http://www.imsglobal.org/xsd/imsccv1p1/imscp_v1p1"
_FILE_PREFIX = "%24IMS-CC-FILEBASE%24/"
_RESPONSE_ID, _SOLUTION_ID = "response1", "general_fb"
_RESPONSE_DECIMAL_PLACES = 4  # Canvas rounds a typed number to these


def _make_material(html: str) -> Element:
    return make_element("material", make_element("mattext", html, texttype="text/html"))


def _make_feedback(identifier: str, html: str) -> Element:
    return make_element(
        "itemfeedback", make_element("flow_mat", _make_material(html)), ident=identifier
    )


def _make_comparison(tag: str, value: str) -> Element:
    return make_element(tag, value, respident=_RESPONSE_ID)


def _make_condition(test: Element, feedback_id: str = "") -> Element:
    """Return the condition that shows `feedback_id`, or with none awards full marks."""
    if feedback_id:
        action = make_element("displayfeedback", feedbacktype="Response", linkrefid=feedback_id)
    else:
        action = make_element("setvar", "100", action="Set", varname="SCORE")
    attributes = {"continue": "Yes" if feedback_id else "No"}
    return make_element("respcondition", make_element("conditionvar", test), action, **attributes)


def _make_number_test(field: NumberField) -> Element:
    """Return the test for the right number alone, since Canvas accepts every listed one."""
    value, tolerance, *_ = field.accepted
    rounding_error = 1.001 * abs(round(value, _RESPONSE_DECIMAL_PLACES) - value)
    wrong_values = (interval.value for interval in field.rejected if interval.mistake)
    if all(abs(other - value) > rounding_error for other in (0, *wrong_values)):
        tolerance = max(tolerance, rounding_error)
    bounds = make_element(
        "and",
        _make_comparison("vargte", format_xml_number(value - tolerance)),
        _make_comparison("varlte", format_xml_number(value + tolerance)),
    )
    return make_element("or", _make_comparison("varequal", format_xml_number(value)), bounds)


class _AssessmentBuilder:
    """Builds the elements of an assessment, and collects its `images`."""

    def __init__(self, detail: Detail) -> None:
        self.images = ImageStore(_FILE_PREFIX)
        self._renderer = PortableRenderer(detail, self.images.add_image)
        self._choice_numbers = count(1)

    def _build_choice_elements(
        self, field: ChoiceField
    ) -> tuple[Element, list[Element], list[Element]]:
        """Return the response element of `field`, its conditions and its feedback elements."""
        labels, conditions, feedback_elements, awards = [], [], [], []
        for choice, feedback in zip(field.choices, field.feedback, strict=True):
            identifier = str(next(self._choice_numbers))
            material = _make_material(render_text(choice))
            labels.append(make_element("response_label", material, ident=identifier))
            test = _make_comparison("varequal", identifier)
            conditions.append(_make_condition(test, f"{identifier}_fb"))
            explanation = self._renderer.render_blocks(feedback.blocks)
            feedback_elements.append(_make_feedback(f"{identifier}_fb", explanation))
            if feedback.is_correct:
                awards.append(_make_condition(test))
        choices = make_element("render_choice", *labels)
        response = make_element("response_lid", choices, ident=_RESPONSE_ID, rcardinality="Single")
        return response, conditions + awards, feedback_elements

    def _make_item(self, title: str, context: str, field: AnswerField, solution: str) -> Element:
        if isinstance(field, NumberField):
            question_type, request = "numerical_question", "Enter"
            blank = make_element(
                "render_fib", make_element("response_label", ident="answer1"), fibtype="Decimal"
            )
            response = make_element(
                "response_str", blank, ident=_RESPONSE_ID, rcardinality="Single"
            )
            conditions, feedback = [_make_condition(_make_number_test(field))], list[Element]()
        else:
            question_type, request = "multiple_choice_question", "Choose"
            response, conditions, feedback = self._build_choice_elements(field)
        metadata = (
            make_element(
                "qtimetadatafield",
                make_element("fieldlabel", key),
                make_element("fieldentry", value),
            )
            for key, value in (("question_type", question_type), ("points_possible", "1"))
        )
        text = f"{context}<p><strong>{request} only this:</strong> {render_text(field.label)}</p>"
        score = make_element(
            "decvar", maxvalue="100", minvalue="0", varname="SCORE", vartype="Decimal"
        )
        return make_element(
            "item",
            make_element("itemmetadata", make_element("qtimetadata", *metadata)),
            make_element("presentation", _make_material(text), response),
            make_element(
                "resprocessing",
                make_element("outcomes", score),
                _make_condition(make_element("other"), _SOLUTION_ID),
                *conditions,
            ),
            _make_feedback(_SOLUTION_ID, solution),
            *feedback,
            title=title,
        )

    def _iter_items(self, question: Question) -> Iterator[tuple[int, int, Element]]:
        """Yield an item for each field, with the indices of its part and of its field group."""
        context, solution = self._renderer.render_blocks(question.statement), ""
        for part_index, part in enumerate(question.parts):
            context += self._renderer.render_blocks(part.blocks)
            solution += self._renderer.render_blocks(part.solution_blocks)
            title = f"Variant {question.number}, part {part_index + 1}"
            for group_index, fields in enumerate(part.field_groups):
                for field in fields:
                    yield part_index, group_index, self._make_item(title, context, field, solution)

    def iter_sections(self, bank: QuestionBank) -> Iterator[Element]:
        """Yield question groups that each draw one item, and have items of every variant."""
        items: dict[tuple[int, int], list[Element]] = {}
        group_counts = [
            min((len(part.field_groups) for part in parts if part and part.field_groups), default=0)
            for parts in zip_longest(*(question.parts for question in bank.questions))
        ]
        for question in bank.questions:
            for part_index, group_index, item in self._iter_items(question):
                shared_index = min(group_index, group_counts[part_index] - 1)
                items.setdefault((part_index, shared_index), []).append(item)
        for (part_index, group_index), group in sorted(items.items()):
            selection = make_element(
                "selection",
                make_element("selection_number", "1"),
                make_element("selection_extension", make_element("points_per_item", "1")),
            )
            title = f"{bank.title}, part {part_index + 1}, answer {group_index + 1}"
            yield make_element(
                "section", make_element("selection_ordering", selection), *group, title=title
            )


def _make_manifest(identifier: str, assessment_path: str, images: ImageStore) -> Element:
    def make_resource(name: str, path: str, **attributes: str) -> Element:
        return make_element(
            "resource", make_element("file", href=path), identifier=name, **attributes
        )

    return make_element(
        "manifest",
        make_element(
            "metadata",
            make_element("schema", "IMS Content"),
            make_element("schemaversion", "1.1.3"),
        ),
        make_element("organizations"),
        make_element(
            "resources",
            make_resource(identifier, assessment_path, type="imsqti_xmlv1p2"),
            *(make_resource(name[:-4], name, type="webcontent", href=name) for name in images),
        ),
        identifier=f"{identifier}_manifest",
        xmlns=_MANIFEST_NAMESPACE,
    )


def render_quiz(quiz: Quiz, detail: Detail) -> bytes:
    """Return `quiz` as a ZIP archive."""
    builder = _AssessmentBuilder(detail)
    root_section = make_element("section", *(*builder.iter_sections(bank) for bank in quiz.banks))
    assessment = make_element("assessment", root_section, title=sanitize_text(quiz.title))
    # Canvas overwrites earlier imports that have the same identifiers, so they follow the content.
    statements = (element[0][0].text or "" for element in assessment.iter("presentation"))
    texts = [assessment.attrib["title"], *statements]
    identifier = f"quiz{hashlib.sha256(''.join(texts).encode()).hexdigest()[:16]}"
    for tag in ("section", "item"):
        for number, element in enumerate(assessment.iter(tag), 1):
            element.set("ident", f"{identifier}_{tag}{number}")
    assessment.set("ident", identifier)
    root_section.set("ident", "root_section")
    path = f"{identifier}/{identifier}.xml"
    files = {
        "imsmanifest.xml": serialize_xml(_make_manifest(identifier, path, builder.images)),
        path: serialize_xml(make_element("questestinterop", assessment, xmlns=_QTI_NAMESPACE)),
        **builder.images,
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():  # a ZipInfo has a fixed date
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, compresslevel=1)
    return buffer.getvalue()
