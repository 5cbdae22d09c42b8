"""Parsing and numerical comparison of a student's numbers and formulas."""
