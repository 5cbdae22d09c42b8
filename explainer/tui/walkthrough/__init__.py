"""The walk-through: an interactive view of a training run, advanced by key presses."""
