"""Small tasks whose rows come from ten sources, of which some are wrong and some are only hard."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

SOURCES, TEST_ROWS = 10, 2000


@dataclass
class Task:
    """The last ``TEST_ROWS`` rows are held out, with right labels."""

    x: Tensor
    y: Tensor
    outputs: int
    criterion: Callable[..., nn.Module] = nn.CrossEntropyLoss
    hidden: int = 64
    rate: float = 0.003
    steps: int = 800
    sources: Tensor = field(init=False)
    wrong: int = 0
    """The sources below this number have wrong labels."""

    def __post_init__(self):
        order = torch.randperm(len(self.x))
        self.x, self.y, self.sources = self.x[order], self.y[order], torch.arange(len(self.x)) % SOURCES


def digits(data):
    arrays = np.load(data / "images/mnist.npz")
    images = torch.tensor(arrays["x_train"][20_000:30_000, None]) / 255
    labels = torch.tensor(arrays["y_train"][20_000:30_000]).long()
    return Task(nn.functional.avg_pool2d(images, 2).flatten(1), labels, 10)


def house_prices(data):
    frame = pd.read_csv(data / "ordinal/california_housing.csv.gz")
    target = frame.pop("target")
    features = pd.get_dummies(frame).astype(float).rank(pct=True).fillna(0.5)
    x = torch.tensor(((features - 0.5) * 12**0.5).to_numpy(), dtype=torch.float32)
    y = torch.tensor(((target - target.mean()) / target.std()).to_numpy(), dtype=torch.float32)
    return Task(x, y, 1, nn.MSELoss)


def many_classes(classes, data):
    """Noisy copies of one point a class. The classes' frequencies fall as a power of their rank."""
    y = torch.multinomial(torch.arange(1, classes + 1.0) ** -1.2, 40_000, replacement=True)
    x = torch.randn(classes, 16)[y] + 0.5 * torch.randn(len(y), 16)
    return Task(x, y, classes, hidden=16, rate=0.01, steps=500)


def sparse_tags(tags, data):
    """Each row has two tags, and is the sum of their points plus noise."""
    chosen = torch.randint(tags, (12_000, 2))
    x = torch.randn(tags, 48)[chosen].sum(1) + 0.5 * torch.randn(len(chosen), 48)
    return Task(x, torch.zeros(len(x), tags).scatter(1, chosen, 1), tags, nn.BCEWithLogitsLoss, rate=0.01)


def wrong_labels(task, share=1.0, sources=3):
    """A share of some sources' labels is drawn evenly from the classes, or else taken from other rows."""
    spoilt = (task.sources < sources) & (torch.rand(len(task.y)) < share)
    spoilt[-TEST_ROWS:] = False
    is_class = not task.y.is_floating_point()
    guesses = torch.randint_like(task.y, task.outputs) if is_class else task.y[torch.randperm(len(task.y))]
    task.y[spoilt], task.wrong = guesses[spoilt], sources


def own_targets(task):
    """Each source holds one class, the rows with certain tags, or a tenth of the targets' range."""
    key = task.y.argmax(1) if task.y.ndim == 2 else task.y
    by_class = task.y.ndim == 1 and 1 < task.outputs <= SOURCES
    task.sources = key.clone() if by_class else key.argsort().argsort() * SOURCES // len(key)


def shifted_inputs(task):
    """One source's inputs, and those of half the held-out rows, are paler, offset and noisy."""
    rows = task.sources == 0
    rows[-TEST_ROWS // 2 :] = True
    spread = task.x.std()
    offset = 0.8 * torch.randn(task.x.shape[1])
    task.x[rows] = 0.6 * task.x[rows] + spread * (offset + 0.5 * torch.randn_like(task.x[rows]))


def other_scanner(task):
    """One source's digits, and half of those held out, are off centre, pale and grainy."""
    rows = task.sources == 0
    rows[-TEST_ROWS // 2 :] = True
    moved = task.x[rows].view(-1, 14, 14).roll((2, 2), (1, 2)).flatten(1)
    task.x[rows] = 0.3 + 0.6 * moved + 0.05 * torch.randn_like(moved)


DATA = {
    "digits": digits,
    "house prices": house_prices,
    "10,000 classes": partial(many_classes, 10_000),
    "50,000 classes": partial(many_classes, 50_000),
    "2 of 200 tags": partial(sparse_tags, 200),
    "2 of 500 tags": partial(sparse_tags, 500),
}
CONDITIONS = {
    "random labels": wrong_labels,
    "one with random labels": partial(wrong_labels, sources=1),
    "30% wrong": partial(wrong_labels, share=0.3),
    "own targets": own_targets,
    "shifted inputs": shifted_inputs,
    "other scanner": other_scanner,
}
