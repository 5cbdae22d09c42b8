"""Rendering of equations, tables and plots as terminal lines."""
