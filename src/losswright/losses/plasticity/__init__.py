"""Loss Adapted Plasticity: a source whose labels keep contradicting the others' gradually loses its weight.

Capstick, Palermo, Cui and Barnaghi, "Training Neural Networks on Data Sources with Unknown Reliability".
:class:`LossAdaptedPlasticity` is the published rule. :class:`LAPLoss` is the safe rule, which spares sources
that are merely hard.
"""

from losswright.losses.plasticity.evidence import (
    Evidence,
    class_surprise,
    score_surprise,
    tag_surprise,
    value_strata,
    value_surprise,
)
from losswright.losses.plasticity.published import (
    LossAdaptedPlasticity,
    PlasticityState,
    loss_adapted_plasticity,
    plasticity_state,
)
from losswright.losses.plasticity.safe import LAPState, lap_state, lap_step, lap_weights
from losswright.losses.plasticity.wrapper import LAPLoss

__all__ = [
    "Evidence",
    "LAPLoss",
    "LAPState",
    "LossAdaptedPlasticity",
    "PlasticityState",
    "class_surprise",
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
