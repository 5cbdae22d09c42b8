"""Symbolic expressions: parsing, model construction and rule-by-rule differentiation."""
