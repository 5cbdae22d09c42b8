"""Seeds for the tests on random input. `SEEDS=50 pytest ...` runs 50 times as many."""

import os


def list_seeds(default_count=1):
    """Return the first `default_count` seeds, times the factor in the SEEDS variable."""
    return range(default_count * int(os.environ.get("SEEDS", 1)))
