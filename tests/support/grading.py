"""Grading of answer lines that are all expected to parse."""

from explainer.errors import InputError
from explainer.tutor.answers.parser import Answer, parse_entries
from explainer.tutor.grading.grader import grade_entries


def grade_lines(result, lines):
    """Return the grades of `lines`, or raise InputError for a line that does not parse."""
    entries = parse_entries(result, lines)
    for entry in entries:
        if not isinstance(entry, Answer):
            raise InputError(entry.reason)
    return grade_entries(result, entries)
