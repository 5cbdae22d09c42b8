"""Printers for formulas, and formatting of numbers."""
