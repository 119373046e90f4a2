"""Label diversity: classify an ordered target into several differently cut sets of bins at once.

Berg, Oskarsson and O'Connor, "Deep Ordinal Regression with Label Diversity", ICPR 2020.
"""

from losswright.losses.label_diversity.bins import Bins
from losswright.losses.label_diversity.functions import (
    label_diversity_loss,
    label_diversity_mean,
    label_diversity_median,
    label_diversity_probabilities,
    label_diversity_spread,
)
from losswright.losses.label_diversity.modules import BinnedLoss, LabelDiversityLoss

__all__ = [
    "BinnedLoss",
    "Bins",
    "LabelDiversityLoss",
    "label_diversity_loss",
    "label_diversity_mean",
    "label_diversity_median",
    "label_diversity_probabilities",
    "label_diversity_spread",
]
