"""The computation graph of a step: its diagrams, and its forward and backward pass."""
