"""The losses under comparison, behind one interface."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from losswright import CORNLoss, HLGaussLoss, LabelDiversityLoss


class Method(NamedTuple):
    """A loss, and the three decoders of its outputs."""

    width: int
    loss: Callable[[Tensor, Tensor], Tensor]
    mean: Callable[[Tensor], Tensor]
    median: Callable[[Tensor], Tensor]
    mode: Callable[[Tensor], Tensor]
    spread: Callable[[Tensor], Tensor] | None = None


def squared_error(classes: Tensor, seed: int) -> Method:
    """The target is scaled to about unit variance, so that the same learning rates suit it."""
    middle, scale = classes.mean(), classes.std()

    def value(outputs: Tensor) -> Tensor:
        return middle + scale * outputs[:, 0]

    return Method(1, lambda z, y: nn.functional.mse_loss(z[:, 0], (y - middle) / scale), value, value, value)


def corn(classes: Tensor, seed: int) -> Method:
    loss = CORNLoss()
    return Method(
        len(classes) - 1,
        lambda z, y: loss(z, torch.searchsorted(classes, y)),
        lambda z: loss.predict_proba(z) @ classes,
        lambda z: classes[(loss.predict_proba(z).cumsum(1) < 0.5).sum(1)],
        lambda z: classes[loss.predict_proba(z).argmax(1)],
    )


def hl_gauss(classes: Tensor, seed: int) -> Method:
    """At most 30 bins: on finer ones its Gaussian is too narrow to matter."""
    many = len(classes) > 30
    return _binned(
        HLGaussLoss.equal_width(*_ends(classes), bins=30) if many else HLGaussLoss.for_classes(classes),
        classes,
    )


def one_head(classes: Tensor, seed: int) -> Method:
    return _binned(LabelDiversityLoss.for_classes(classes, bins=len(classes)), classes)


def equal_width(classes: Tensor, seed: int) -> Method:
    return _diverse(LabelDiversityLoss.equal_width(*_ends(classes), bins=_bins(classes, 8)), classes)


def random(classes: Tensor, seed: int, heads: int = 30) -> Method:
    loss = LabelDiversityLoss.random(*_ends(classes), heads=heads, bins=_bins(classes, 10), seed=seed)
    return _diverse(loss, classes)


def one_against_sides(classes: Tensor, seed: int) -> Method:
    """This scheme numbers its classes from 0."""
    low, high = _ends(classes)
    method = _diverse(LabelDiversityLoss.one_against_sides(int(high - low) + 1), classes - low)
    return Method(
        method.width,
        lambda z, y: method.loss(z, y - low),
        lambda z: low + method.mean(z),
        lambda z: low + method.median(z),
        lambda z: low + method.mode(z),
        method.spread,
    )


def for_classes(classes: Tensor, seed: int) -> Method:
    return _diverse(LabelDiversityLoss.for_classes(classes, seed=seed), classes)


def _binned(loss: LabelDiversityLoss | HLGaussLoss, classes: Tensor) -> Method:
    loss.to(classes.device)
    return Method(
        loss.out_features,
        loss,
        loss.predict,
        lambda z: loss.predict(z, "median"),
        lambda z: classes[loss.predict_proba(z, classes).argmax(1)],
    )


def _diverse(loss: LabelDiversityLoss, classes: Tensor) -> Method:
    return _binned(loss, classes)._replace(spread=loss.spread)


def _ends(classes: Tensor) -> tuple[float, float]:
    return classes[0].item(), classes[-1].item()


def _bins(classes: Tensor, most: int) -> int:
    """Bins finer than the classes would add nothing."""
    return min(most, max(4, len(classes) // 2))


METHODS = {
    "squared error": squared_error,
    "one head": one_head,
    "equal width": equal_width,
    "random": random,
    "one against sides": one_against_sides,
    "for_classes": for_classes,
    "CORN": corn,
    "HL-Gauss": hl_gauss,
}
