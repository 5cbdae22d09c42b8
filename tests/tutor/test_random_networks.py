"""Mistakes planted in the backward pass of random networks. `SEEDS=60` tries every bug in more."""

import os

from tests.support.random_networks import measure_named_mistakes


def test_marker_names_planted_mistakes_and_accepts_right_answers():
    seed_count = int(os.environ.get("SEEDS", "0"))
    trials = [measure_named_mistakes(seed) for seed in range(seed_count)] or [
        measure_named_mistakes(seed, bug_count=2) for seed in (7, 12, 14)
    ]
    assert [*false_alarms for false_alarms, _ in trials] == []
    outcomes = [*outcomes for _, outcomes in trials]
    for medium in ("numbers", "code"):
        flags = [is_named for kind, _, is_named in outcomes if kind == medium]
        assert sum(flags) >= 0.95 * len(flags) > 0, [item for item in outcomes if not item[2]]
