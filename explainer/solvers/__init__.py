"""Reference solvers that minimize a cost independently of the training run."""
