"""The report's plots as functions, and three more for your own training loop.

Each returns a ``matplotlib.figure.Figure`` that shows itself in a notebook. pyplot never learns of it.
"""

from losswright.report.plots.comparison import (
    confusion,
    differences,
    disagreement,
    importance,
    learning_curves,
    predicted_against_true,
    robustness,
    source_weights,
)
from losswright.report.plots.correlation import canonical_correlations, first_component
from losswright.report.plots.training import feature_gram, label_bins, lap_weights

__all__ = [
    "canonical_correlations",
    "confusion",
    "differences",
    "disagreement",
    "feature_gram",
    "first_component",
    "importance",
    "label_bins",
    "lap_weights",
    "learning_curves",
    "predicted_against_true",
    "robustness",
    "source_weights",
]
