from functools import partial

import torch
from torch import nn

from losswright.losses.covariance import CovarianceLoss, covariance_loss
from tests.losses.contract.case import Case, changing, setting_first
from tests.losses.moment_oracles import covariance_oracle

FEATURES, OUTPUTS = 5, 3


class Watched(nn.Module):
    """The loss with a layer to watch."""

    def __init__(self, **options):
        super().__init__()
        self.layer = nn.Linear(FEATURES, OUTPUTS, bias=False)
        nn.init.zeros_(self.layer.weight)
        self.penalty = CovarianceLoss(self.layer, **options)

    def forward(self, features, target, weight, mask=None):
        torch.func.functional_call(self.layer, {"weight": weight}, (features,))
        return self.penalty(target, mask)


def batch(rows, generator, classes, masked):
    draw = partial(torch.randn, generator=generator, dtype=torch.float64)
    target = torch.randint(OUTPUTS, (rows,), generator=generator) if classes else 2 + draw(rows, OUTPUTS)
    data = {"features": draw(rows, FEATURES), "target": target, "weight": draw(OUTPUTS, FEATURES)}
    return data | {"mask": torch.arange(rows) % 3 < 2} if masked else data


def case(name, rows, *, classes=False, masked=False, center=False):
    mistakes = {"target must have shape": changing("target", lambda target: target[:-1])}
    if classes:
        mistakes[r"0\.\.2.*as floats.*Got 3"] = setting_first("target", OUTPUTS)
        mistakes[r"0\.\.2.*Got -1"] = setting_first("target", -1)
    if masked:
        mistakes["mask must be booleans"] = changing("mask", torch.Tensor.float)
    return Case(
        name=f"covariance-{name}",
        batch=partial(batch, classes=classes, masked=masked),
        gradients=("features", "weight"),
        shared=("weight",),
        oracle=partial(covariance_oracle, center=center, normalize=True),
        module=partial(Watched, center=center),
        function=partial(covariance_loss, center=center, normalize=True),
        mistakes=mistakes,
        ranks="joined",
        rows=rows,
        first_rank_rows=0 if name == "pairs-classes" else 4,
    )


# Small batches take the pairs, large ones the moments, in several pieces beyond 512 rows.
CASES = [
    case("pairs-classes", 14, classes=True, masked=True),
    case("pairs-centred", 14, center=True),
    case("moments-classes", 300, classes=True),
    case("moments-centred", 600, masked=True, center=True),
]
