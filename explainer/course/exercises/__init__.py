"""Exercises for lesson questions, which combine the tutor's grading with the author's text."""
