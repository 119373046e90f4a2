"""Whether a source's record is worse than its peers' by more than its inputs can excuse."""

import torch
from torch import Tensor

from losswright.losses.plasticity.evidence import ClassEvidence, Evidence, ValueEvidence

# In nats. Once the peers' rows are learnt by heart their spread vanishes, and any source would stand out.
_SMALLEST_SPREAD = 0.2
# Fewer weighted rows than one of the most depressed source.
_NO_ROWS = 1e-4


def blame(
    evidence: Evidence, record: Tensor, outputs: Tensor, weights: Tensor, leniency: float
) -> tuple[Tensor, Tensor]:
    """For each source, a margin that is positive if it is to blame, and whether it has any peers.

    Wrong labels leave the network's outputs on a source like those on its peers. Outputs that differ show
    that the inputs differ, and twice the surprise that this accounts for is excused: muting such a source
    would keep the network from ever learning it. One standard error is excused too.
    """

    def of_peers(sums: Tensor) -> Tensor:
        weighted = sums * weights
        return weighted.sum(-1, keepdim=True) - weighted

    rows, peer_rows = record[0], of_peers(record[0]).clamp(min=_NO_ROWS)
    _, mean, square, excess = record / rows
    if isinstance(evidence, ValueEvidence):
        centre, variance = _mean_and_variance(outputs[:, 0] / rows)
        peer_centre, explained = _mean_and_variance(of_peers(outputs[:, 0]) / peer_rows)
        # Rows picked by their target move the predictions by only the explained share of their own shift.
        shift = (centre - peer_centre) / explained.clamp(0.01, 1)
        excuse = shift * shift + (variance - explained).abs()
        margin = (excess - excuse).sub((explained / 2).clamp(min=_SMALLEST_SPREAD), alpha=leniency)
    else:
        _, peer_variance = _mean_and_variance(of_peers(record[1:3]) / peer_rows)
        spread = peer_variance.clamp(min=_SMALLEST_SPREAD**2).sqrt()
        # A regularised network is too unsure of easy rows: a hard source exceeds them, yet is no surprise.
        margin = torch.minimum(excess.sub(spread, alpha=leniency), mean)
        if isinstance(evidence, ClassEvidence):
            logits, residuals = outputs / rows
            shift = logits - of_peers(outputs[0]) / peer_rows
            margin = margin.sub((shift * residuals).sum(0).relu(), alpha=2)
    standard_error = ((square - mean * mean).abs() / rows).sqrt()
    return margin - standard_error, peer_rows > 2 * _NO_ROWS


def _mean_and_variance(moments: Tensor) -> tuple[Tensor, Tensor]:
    mean, square = moments
    return mean, square - mean * mean
