"""Comparison of a student's Python function with the derived gradient."""
