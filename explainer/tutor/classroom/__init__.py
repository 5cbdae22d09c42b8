"""Marking of a whole class: the table of answers, the marks, the gradebook and the reports."""
