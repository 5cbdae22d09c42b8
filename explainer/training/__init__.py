"""Optimization algorithms, and the loop that applies every one of their updates."""
