"""Grading of answers against a training run, with feedback, hints and reports."""
