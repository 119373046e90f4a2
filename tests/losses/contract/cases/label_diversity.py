"""Label diversity and its rivals. The targets are years, which half precision cannot hold."""

from functools import partial
from statistics import NormalDist

import torch

from losswright.losses.corn import CORNLoss, corn_loss
from losswright.losses.hl_gauss import HLGaussLoss, hl_gauss_loss
from losswright.losses.label_diversity import Bins, LabelDiversityLoss, label_diversity_loss
from tests.losses.contract.case import (
    PER_ROW,
    WITH_PROBABILITIES,
    Case,
    changing,
    draw_probabilities,
    expectation,
    setting_first,
)

YEARS = range(1950, 1955)
UNEQUAL_HEADS = [[1950, 1952, 1954], [1951, 1953], [1950, 1951, 1952, 1953, 1954]]
EQUAL_HEADS = [[1950, 1951.5, 1954], [1950.25, 1952, 1953]]


def batch(width, draw_target, rows, generator):
    logits = 2 * torch.randn(rows, width, generator=generator).double()
    return {"input": logits, "target": draw_target(rows, generator)}


def whole(classes):
    return lambda rows, generator: torch.randint(classes.start, classes.stop, (rows,), generator=generator)


def fractional(rows, generator):
    return 1950 + 4 * torch.rand(rows, generator=generator).double()


def chances(rows, generator):
    return draw_probabilities(rows, len(YEARS), generator)


def row_by_row(loss_of_row):
    return lambda input, target: torch.stack(list(map(loss_of_row, input, target.tolist())))


def diversity_row(heads, logits, value):
    losses = []
    for centres, own in zip(heads, logits.split([len(centres) for centres in heads]), strict=True):
        distances = [abs(centre - value) for centre in centres]
        losses.append(-(own.exp() / own.exp().sum())[distances.index(min(distances))].log())
    return sum(losses) / len(heads)


def corn_row(logits, label):
    chances = [logit.sigmoid() if label > k else 1 - logit.sigmoid() for k, logit in enumerate(logits)]
    return -sum(chance.log() for chance in chances[: label + 1])


def gauss_row(centres, logits, value):
    width = centres[1] - centres[0]
    below = NormalDist(value, 0.75 * width).cdf
    masses = [below(centre + width / 2) - below(centre - width / 2) for centre in centres]
    probabilities = logits.exp() / logits.exp().sum()
    return -sum(mass / sum(masses) * p.log() for mass, p in zip(masses, probabilities, strict=True))


BINNED_MISTAKES = {
    "within the bins' range.*Got 1955": setting_first("target", 1955),
    "within the bins' range.*Got 1949": setting_first("target", 1949),
    "target must be finite.*Got nan": changing("target", lambda target: target * torch.nan),
    "target must have shape": changing("target", lambda target: target[:, None]),
    "out_features": changing("input", lambda logits: logits[:, 1:]),
}

CASES = [
    Case(
        name="label-diversity-classes",
        batch=partial(batch, 10, whole(YEARS)),
        oracle=row_by_row(partial(diversity_row, UNEQUAL_HEADS)),
        module=partial(LabelDiversityLoss, UNEQUAL_HEADS),
        function=label_diversity_loss,
        constants={"bins": Bins.from_centres(UNEQUAL_HEADS)},
        options=("reduction", "ignore_index"),
        mistakes=BINNED_MISTAKES,
    ),
    Case(
        name="label-diversity-continuous",
        batch=partial(batch, 6, fractional),
        oracle=row_by_row(partial(diversity_row, EQUAL_HEADS)),
        module=partial(LabelDiversityLoss, EQUAL_HEADS),
        function=label_diversity_loss,
        constants={"bins": Bins.from_centres(EQUAL_HEADS)},
        options=("reduction", "ignore_index"),
        mistakes=BINNED_MISTAKES,
    ),
    Case(
        name="label-diversity-one-head",
        batch=partial(batch, 5, whole(YEARS)),
        oracle=row_by_row(partial(diversity_row, [YEARS])),
        module=partial(LabelDiversityLoss.for_classes, YEARS, bins=5),
        function=None,
        options=PER_ROW,
        classes=YEARS,
        mistakes=BINNED_MISTAKES,
    ),
    Case(
        name="hl-gauss-classes",
        batch=partial(batch, 9, whole(YEARS)),
        oracle=row_by_row(partial(gauss_row, range(1948, 1957))),
        module=partial(HLGaussLoss.for_classes, YEARS),
        function=None,
        options=PER_ROW,
        classes=YEARS,
        mistakes=BINNED_MISTAKES,
    ),
    Case(
        name="hl-gauss-continuous",
        batch=partial(batch, 12, fractional),
        oracle=row_by_row(partial(gauss_row, [1949.25 + k / 2 for k in range(12)])),
        module=partial(HLGaussLoss.equal_width, 1950, 1954, bins=8),
        function=hl_gauss_loss,
        constants={"bins": HLGaussLoss.equal_width(1950, 1954, bins=8).bins},
        options=("reduction", "ignore_index"),
        mistakes=BINNED_MISTAKES,
    ),
    Case(
        name="corn",
        batch=partial(batch, 4, whole(range(5))),
        oracle=row_by_row(corn_row),
        module=CORNLoss,
        function=corn_loss,
        options=PER_ROW,
        classes=range(5),
        terms=lambda batch: (batch["target"] + 1).clamp(max=4),
        mistakes={
            r"target must lie in 0\.\.4.*Got 5": setting_first("target", 5),
            r"target must lie in 0\.\.4.*Got -1": setting_first("target", -1),
            "target must hold class indices": changing("target", torch.Tensor.float),
            "input must be floating-point logits": changing("input", lambda logits: logits[:, 0]),
        },
    ),
    Case(
        name="label-diversity-probabilities",
        batch=partial(batch, 10, chances),
        oracle=expectation(row_by_row(partial(diversity_row, UNEQUAL_HEADS)), YEARS),
        module=partial(LabelDiversityLoss, UNEQUAL_HEADS),
        call=lambda module, batch: module(*batch.values(), classes=list(YEARS)),
        function=label_diversity_loss,
        constants={"bins": Bins.from_centres(UNEQUAL_HEADS), "classes": torch.tensor(YEARS)},
        **WITH_PROBABILITIES,
    ),
    Case(
        name="hl-gauss-probabilities",
        batch=partial(batch, 9, chances),
        oracle=expectation(row_by_row(partial(gauss_row, range(1948, 1957))), YEARS),
        module=partial(HLGaussLoss.for_classes, YEARS),
        function=hl_gauss_loss,
        constants={"bins": HLGaussLoss.for_classes(YEARS).bins},
        **WITH_PROBABILITIES,
    ),
    Case(
        name="corn-probabilities",
        batch=partial(batch, 4, chances),
        oracle=expectation(row_by_row(corn_row), range(5)),
        module=CORNLoss,
        function=corn_loss,
        terms=lambda batch: batch["target"] @ torch.tensor([1, 2, 3, 4, 4]).double(),
        **WITH_PROBABILITIES,
    ),
]
