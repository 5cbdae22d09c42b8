"""The outcome of a run, its causes, candidate fixes and the learning rate."""
