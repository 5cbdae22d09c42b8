"""Report sections on the train/test split, scaling and unscaling."""

from explainer.reports.preprocessing.scaling import build_scaling_blocks
from explainer.reports.preprocessing.split import build_data_blocks
from explainer.reports.preprocessing.unscaling import build_unscaling_blocks, format_fitted_model

__all__ = [
    "build_data_blocks",
    "build_scaling_blocks",
    "build_unscaling_blocks",
    "format_fitted_model",
]
