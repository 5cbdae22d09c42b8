"""Report sections on metrics and predictions."""

from explainer.reports.evaluation.metrics import build_metrics_blocks
from explainer.reports.evaluation.prediction import build_prediction_blocks

__all__ = ["build_metrics_blocks", "build_prediction_blocks"]
