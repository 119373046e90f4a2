"""Ten sources of images: the paper's six corruptions, and two ways for clean sources to differ."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from reproduce.plasticity.training import CORRUPT_SOURCES, SOURCES, Task, mlp, standardised

CLASSES = 10
# The paper corrupts batch by batch. Here a source's rows are cut into such runs once, before training.
RUN = 128


def _chunk_shuffle(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    strips = x.unflatten(2, (4, -1))
    order = torch.rand(len(x), 1, 4, 1, 1).argsort(2)
    return strips.take_along_dim(order, 2).flatten(2, 3), y


def _label_shuffle(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return x, torch.cat([run[torch.randperm(len(run))] for run in y.split(RUN)])


def _label_flip(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    return x, torch.cat([run[0].expand_as(run) for run in y.split(RUN)])


CORRUPTIONS = {
    "chunk shuffle": _chunk_shuffle,
    "random label": lambda x, y: (x, torch.randint(CLASSES, (CLASSES,))[y]),
    "label shuffle": _label_shuffle,
    "label flip": _label_flip,
    "added noise": lambda x, y: (x + torch.randn_like(x), y),
    "replaced by noise": lambda x, y: (torch.randn_like(x), y),
}
CONDITIONS = ("none", *CORRUPTIONS, "clean, own classes", "clean, other scanner")


def _other_scanner(x: Tensor) -> Tensor:
    """Off centre, paler and grainy."""
    return 0.3 + 0.6 * x.roll((4, 4), (2, 3)) + 0.05 * torch.randn_like(x)


@dataclass(frozen=True)
class ImageSet:
    """Images in [0, 1] as ``(rows, channels, height, width)``."""

    x: Tensor
    y: Tensor
    x_test: Tensor
    y_test: Tensor
    encode: Callable[[Tensor], Tensor] | None
    """Fixed features for a small MLP, or ``None`` to train a convolutional network on the pixels."""

    def task(self, condition: str, seed: int) -> Task:
        """A seventh of the rows stay clean, for validation. Another scanner is scored on its own kind."""
        torch.manual_seed(seed)
        held, rows = torch.randperm(len(self.x)).tensor_split([len(self.x) // 7])
        x, y, x_held, x_test = self.x[rows], self.y[rows], self.x[held], self.x_test
        sources = y.clone() if condition == "clean, own classes" else torch.arange(len(x)) % SOURCES
        corrupt = (sources < CORRUPT_SOURCES) & (condition in CORRUPTIONS)
        for source in sources[corrupt].unique():
            own = sources == source
            x[own], y[own] = CORRUPTIONS[condition](x[own], y[own])
        if condition == "clean, other scanner":
            x[sources == 0], x_held, x_test = map(_other_scanner, (x[sources == 0], x_held, x_test))

        network = _convolutional
        if self.encode is not None:
            x, x_held, x_test = map(self.encode, (x, x_held, x_test))
            network = mlp(x.shape[1], 64, CLASSES)
        return Task((x, y), sources, corrupt, (x_held, self.y[held]), (x_test, self.y_test), network)


def load(file: Path, rows: int | None, test_rows: int | None, small: bool) -> ImageSet:
    arrays = np.load(file)
    test = torch.randperm(len(arrays["y_test"]), generator=torch.Generator().manual_seed(0))[:test_rows]
    x, x_test = (
        torch.tensor(images).view(*images.shape[:3], -1).permute(0, 3, 1, 2) / 255
        for images in (arrays["x_train"][:rows], arrays["x_test"][test])
    )
    y, y_test = torch.tensor(arrays["y_train"][:rows]).long(), torch.tensor(arrays["y_test"][test]).long()
    encode = None if not small else _halved if x.shape[1] == 1 else _patch_features(x)
    return ImageSet(x, y, x_test, y_test, encode)


def _halved(x: Tensor) -> Tensor:
    return functional.avg_pool2d(x, 2).flatten(1)


def _patch_features(x: Tensor, count: int = 48, size: int = 6) -> Callable[[Tensor], Tensor]:
    """Whitened random patches as filters, rectified and pooled by quadrant. They use no labels."""
    patches = functional.unfold(x[:300], size, stride=size).mT.flatten(0, 1)
    patches = patches - patches.mean(1, keepdim=True)
    picked = torch.randint(len(patches), (count,), generator=torch.Generator().manual_seed(0))
    whitened = torch.linalg.solve(patches.T.cov() + 0.003 * torch.eye(patches.shape[1]), patches[picked].T).T
    filters = functional.normalize(whitened).view(count, -1, size, size)

    def pooled(images: Tensor) -> Tensor:
        responses = (functional.conv2d(part, filters, stride=2).abs().sqrt() for part in images.split(100))
        return torch.cat([functional.avg_pool2d(r, r.shape[-1] // 2).flatten(1) for r in responses])

    # Scaled once, so that one condition's corrupt rows cannot change the features of its clean ones.
    reference = pooled(x[:300])
    return lambda images: standardised(reference, pooled(images))[0]


def _convolutional() -> nn.Module:
    blocks = [(nn.LazyConv2d(width, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)) for width in (32, 64, 64)]
    layers = [layer for block in blocks for layer in block]
    return nn.Sequential(*layers, nn.Flatten(), nn.LazyLinear(64), nn.ReLU(), nn.Linear(64, CLASSES))
