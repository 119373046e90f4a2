"""Whether a source's record is worse than its peers' by more than its inputs can excuse."""

from typing import NamedTuple

import torch
from torch import Tensor

# Fewer weighted rows than one of the most depressed source.
_NO_ROWS = 1e-4
# The threshold at a leniency of 1: these shares of a source's gain, and of its chance loss up to 1 nat.
_OF_GAIN, _OF_CHANCE = 0.4, 0.12
# The gain counts from this share of the chance loss, which a language model reaches on shuffled words.
_NEAR_CHANCE = 0.85
# A shift of the logits by dz adds dz . dp to the surprise: 4 times the distance below, or more where the
# network is sure.
_EXCUSE = 3 * 4
# The distance at which a source's inputs are clearly its own.
_CLEARLY_APART = 0.04
# This share of a source's further entropy is excused. Beyond so many classes it fades: over a vocabulary,
# text that leaves the network unsure and surprises it all the same is the very fault to find.
_OF_ENTROPY, _FEW_CLASSES = 0.5, 100
# In nats. Once the peers' rows are learnt by heart their spread vanishes, and any source would stand out.
_SMALLEST_SPREAD = 0.2


class Blame(NamedTuple):
    """Each of these is ``(S,)``."""

    suspicion: Tensor
    """Positive if the source is to blame: ``min(excess - threshold, surprise) - excuse - standard_error``."""
    surprise: Tensor
    excess: Tensor
    threshold: Tensor
    excuse: Tensor
    standard_error: Tensor
    has_peers: Tensor


def blame(sums: Tensor, weights: Tensor, leniency: float, num_classes: int, surprise_alone: bool) -> Blame:
    """Judge each source by ``LAPState.sums``. With ``surprise_alone`` they hold no losses or predictions.

    Wrong labels leave the network's predictions on a source like those on its peers. Predictions that differ
    show that the inputs differ, and the surprise that this may account for is excused: muting such a
    source would keep the network from ever learning it.
    """
    weighted = sums * weights
    both = torch.stack([sums, weighted.sum(-1, keepdim=True) - weighted], 1)  # each source, and its peers
    totals = both.sum(2)
    rows = totals[0].clamp(min=_NO_ROWS)
    _, _, means, squares, losses, chances, _ = (totals / rows).unbind()
    (own_rows, peer_rows), surprise = rows.unbind(), means[0]

    group_rows, _, group_surprise, *_, predicted = both.unbind()
    (own_count, peer_count), (own_sum, peer_sum) = group_rows.unbind(), group_surprise.unbind()
    excess = ((own_sum * peer_count).addcmul(own_count, peer_sum, value=-1) / (peer_count + 1)).sum(
        0
    ) / own_rows
    variances = squares.addcmul(means, means, value=-1).abs()
    standard_error = (variances.mean(0) / own_rows).sqrt()

    if surprise_alone:
        threshold, excuse = (
            leniency * variances[1].sqrt().clamp(min=_SMALLEST_SPREAD),
            torch.zeros_like(excess),
        )
    else:
        chance, peer_chance = chances.unbind()
        gain = (_NEAR_CHANCE * chance - losses[0]).relu()
        threshold = (gain * (leniency * _OF_GAIN)).add(chance.clamp(max=1), alpha=leniency * _OF_CHANCE)
        # Twice the squared Hellinger distance between the mean predictions, less what sampling alone gives.
        roots, peer_roots = (predicted / rows.unsqueeze(1)).abs().sqrt().unbind()
        distance = (roots - peer_roots).square().sum(0).sub(own_rows.reciprocal(), alpha=1.5).relu()
        # Rare labels surprise a network until it has learnt them. Guesses are rare too, but on common inputs.
        rarity = (chance - peer_chance).relu()
        excuse = (distance * _EXCUSE).addcmul(
            distance.clamp(max=_CLEARLY_APART), rarity, value=2 / _CLEARLY_APART
        )
        if num_classes > 1:
            entropy, peer_entropy = (losses - means).unbind()
            share = _OF_ENTROPY * min(_FEW_CLASSES / num_classes, 1)
            excuse = excuse.add((entropy - peer_entropy).relu(), alpha=share)
    # A regularised network is too unsure of easy rows: a hard source exceeds them, yet is no surprise.
    suspicion = torch.minimum(excess - threshold, surprise) - excuse - standard_error
    return Blame(suspicion, surprise, excess, threshold, excuse, standard_error, peer_rows > 2 * _NO_ROWS)
