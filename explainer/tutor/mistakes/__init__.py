"""Simulation of a training run with injected mistakes and intermediate rounding."""
