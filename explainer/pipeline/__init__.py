"""Prepares and solves a problem, and builds fixes, branches and guesses from the result."""
