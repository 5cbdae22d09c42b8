"""Readers of quiz files, by lxml and by the rules of Moodle's and Canvas's importers."""

import html
import re
import zipfile
from io import BytesIO
from typing import NamedTuple

from lxml import etree

EMBEDDED_ANSWER = re.compile(r"\{\d*:(NUMERICAL|MULTICHOICE\w*):(.*?)(?<!\\)\}", re.DOTALL)


class Alternative(NamedTuple):
    is_correct: bool
    answer: str
    feedback: str


def parse_cloze(text):
    """Return the type and the alternatives of each embedded answer in `text`."""

    def parse_alternative(source):
        grade, *parts = re.fullmatch(r"(=|%0%)(.+?)(?<!\\)#(.*)", source, re.DOTALL).groups()
        answer, feedback = (re.sub(r"\\([}#])", r"\1", html.unescape(part)) for part in parts)
        return Alternative(grade == "=", answer, feedback)

    return [
        (kind, [parse_alternative(source) for source in re.split(r"(?<!\\)~", body)])
        for kind, body in EMBEDDED_ANSWER.findall(text)
    ]


def match_number(alternatives, number):
    for alternative in alternatives:
        value, tolerance = map(float, alternative.answer.split(":"))
        if abs(number - value) <= tolerance:
            return alternative
    return Alternative(False, "", "")


def read_assessment(content):
    archive = zipfile.ZipFile(BytesIO(content))
    manifest = etree.fromstring(archive.read("imsmanifest.xml"))
    paths = [element.get("href") for element in manifest.iterfind(".//{*}file")]
    assert sorted(archive.namelist()) == sorted(["imsmanifest.xml", *paths])
    return etree.fromstring(archive.read(paths[0]))
