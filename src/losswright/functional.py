"""The losses as pure functions: they run under ``torch.compile``, ``torch.vmap`` and CUDA graphs."""

from losswright.losses.annotator import annotator_loss, annotator_matrices
from losswright.losses.classification_based import cb1_loss, cb2_loss, cb3_loss, label_confidence
from losswright.losses.corn import corn_loss, corn_probabilities
from losswright.losses.covariance import covariance_loss
from losswright.losses.dcca import dcca_loss, eckart_young_loss
from losswright.losses.hl_gauss import hl_gauss_bins, hl_gauss_loss, hl_gauss_probabilities
from losswright.losses.label_diversity import (
    Bins,
    label_diversity_loss,
    label_diversity_mean,
    label_diversity_median,
    label_diversity_probabilities,
    label_diversity_spread,
)
from losswright.losses.plasticity import (
    LAPState,
    PlasticityState,
    class_surprise,
    lap_state,
    lap_step,
    lap_weights,
    loss_adapted_plasticity,
    plasticity_state,
    score_surprise,
    tag_surprise,
    value_strata,
    value_surprise,
)

__all__ = [
    "Bins",
    "LAPState",
    "PlasticityState",
    "annotator_loss",
    "annotator_matrices",
    "cb1_loss",
    "cb2_loss",
    "cb3_loss",
    "class_surprise",
    "corn_loss",
    "corn_probabilities",
    "covariance_loss",
    "dcca_loss",
    "eckart_young_loss",
    "hl_gauss_bins",
    "hl_gauss_loss",
    "hl_gauss_probabilities",
    "label_confidence",
    "label_diversity_loss",
    "label_diversity_mean",
    "label_diversity_median",
    "label_diversity_probabilities",
    "label_diversity_spread",
    "lap_state",
    "lap_step",
    "lap_weights",
    "loss_adapted_plasticity",
    "plasticity_state",
    "score_surprise",
    "tag_surprise",
    "value_strata",
    "value_surprise",
]
