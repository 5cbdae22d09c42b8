"""Worksheets as quizzes for a learning management system."""
