"""Each algorithm computes one update and records how, as an `Iteration`."""
