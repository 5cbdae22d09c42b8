"""Screens for opening a table, inspecting it and selecting the target and features."""
