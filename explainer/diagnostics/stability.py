"""The stability limit of an algorithm's learning rate."""

from explainer.training.config import TrainingConfig


def compute_rate_limit(config: TrainingConfig, stable_rate: float | None) -> float | None:
    """Return the limit for the algorithm of `config`, given that of plain descent, or None."""
    factor = config.algorithm.traits.stability_factor
    return None if factor is None or stable_rate is None else factor * stable_rate
