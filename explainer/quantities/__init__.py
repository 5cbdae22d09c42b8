"""The named quantities of a step: their identifiers, formulas and values."""
