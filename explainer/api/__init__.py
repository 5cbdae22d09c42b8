"""The Python API: result objects that expose their values, render themselves and save to files."""
