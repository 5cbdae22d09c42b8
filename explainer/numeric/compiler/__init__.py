"""Compiles the derived formulas to NumPy calls, based only on their structure."""
