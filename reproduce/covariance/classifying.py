"""Ten classes of images, and the small convolutional network that learns them."""

from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn, optim
from torch.nn import functional as F
from torch.optim.lr_scheduler import CosineAnnealingLR, LRScheduler

from reproduce.covariance.training import in_batches

CLASSES = 10
FEATURES = 128
PENALTIES = ((1.0, False), (10.0, False), (10.0, True))


@dataclass(frozen=True)
class Labelled:
    """Standardised images (rows, channels, height, width) and their classes."""

    images: Tensor
    labels: Tensor


class Classifying:
    """A ``training.Problem``. The last seventh of the training file is held out for validation."""

    max_gradient_norm = None

    def __init__(self, file: Path, rows: int | None, width: int, device: str) -> None:
        with np.load(file) as arrays:
            x, y, x_test, y_test = (arrays[name] for name in ("x_train", "y_train", "x_test", "y_test"))
        split = len(x) - len(x) // 7
        x_train, y_train = x[:split][:rows], y[:split][:rows]
        mean, std = float(x_train.mean()), float(x_train.std())

        def labelled(pixels: np.ndarray, labels: np.ndarray) -> Labelled:
            images = torch.tensor(pixels, dtype=torch.float32, device=device).view(*pixels.shape[:3], -1)
            classes = torch.tensor(labels, dtype=torch.long, device=device)
            return Labelled((images.permute(0, 3, 1, 2) - mean) / std, classes)

        self.train = labelled(x_train, y_train)
        self.validation = labelled(x[split:], y[split:])
        self.test = labelled(x_test, y_test)
        self.rows, self.width = len(x_train), width

    def network(self) -> nn.Module:
        """Three convolutions that each halve the image, one hidden layer, and the head."""
        channels, side = self.train.images.shape[1:3]
        layers = []
        for outputs in (self.width, 2 * self.width, 4 * self.width):
            layers += [nn.Conv2d(channels, outputs, 3, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
            channels, side = outputs, (side + 1) // 2
        body = nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side**2, FEATURES), nn.ReLU())
        model = nn.Sequential(OrderedDict(body=body, head=nn.Linear(FEATURES, CLASSES)))
        return model.to(self.train.images.device)

    def scheduler(self, model: nn.Module, rate: float, epochs: int) -> LRScheduler:
        return CosineAnnealingLR(optim.Adam(model.parameters(), rate, fused=True), epochs)

    def loss(self, model: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor, None]:
        labels = self.train.labels[rows]
        return F.cross_entropy(model(self.train.images[rows]), labels), labels, None

    def validation_error(self, model: nn.Module) -> float:
        return 100 - accuracy(model, self.validation)


def predict(model: nn.Module, part: Labelled) -> Tensor:
    return in_batches(model, part.images, 256).argmax(1)


def accuracy(model: nn.Module, part: Labelled) -> float:
    """In percent."""
    return 100 * (predict(model, part) == part.labels).sum().item() / len(part.labels)
