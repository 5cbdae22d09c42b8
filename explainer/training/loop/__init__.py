"""Loops that apply every update, one after another."""
