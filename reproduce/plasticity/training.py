"""The rival ways to train on rows from several sources, and the one protocol that they share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from losswright import LAPLoss, LossAdaptedPlasticity

SOURCES, CORRUPT_SOURCES = 10, 4
LEARNING_RATES = (1e-3, 3e-3)
CHECKPOINTS = 25
GCE_EXPONENT = 0.7

Rows = tuple[Tensor, Tensor]


@dataclass(frozen=True)
class Task:
    """Inputs and labels to train, choose and score on. Floating-point labels make it a regression."""

    train: Rows
    sources: Tensor
    corrupt: Tensor
    """Which training rows come from a source that an oracle would drop."""
    validation: Rows
    test: Rows
    network: Callable[[], nn.Module]
    num_sources: int = SOURCES


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    haste: float
    """Both rules' ``depression_strength``, which shortens their pace in step with a shortened training."""


@dataclass
class Outcome:
    """Accuracy in percent, or squared error, at each checkpoint; and the sources' weights there."""

    lower_is_better: bool
    validation: list[float] = field(default_factory=list)
    test: list[float] = field(default_factory=list)
    weights: list[list[float]] = field(default_factory=list)

    @property
    def merits(self) -> np.ndarray:
        return np.array(self.validation) * (-1 if self.lower_is_better else 1)

    @property
    def chosen(self) -> float:
        """The test score where the validation score was best."""
        return self.test[self.merits.argmax()]


def train(task: Task, method: str, rate: float, schedule: Schedule, seed: int, device: str) -> Outcome:
    """One network. The seed alone decides its first weights and, but for ``clean only``, its batches."""
    torch.manual_seed(seed)
    kept = ~task.corrupt if method == "clean only" else torch.ones_like(task.corrupt)
    x, y, sources = (tensor[kept].to(device) for tensor in (*task.train, task.sources))
    network, outcome = task.network().to(device), Outcome(lower_is_better=y.is_floating_point())
    optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
    loss_of, weighting = _loss(method, y.is_floating_point(), task.num_sources, schedule.haste)
    for _ in range(CHECKPOINTS):
        for rows in torch.randint(len(x), (schedule.steps // CHECKPOINTS, schedule.batch_size)).to(device):
            optimizer.zero_grad()
            loss_of(network(x[rows]).squeeze(1), y[rows], sources[rows]).backward()
            optimizer.step()
        outcome.validation.append(_score(network, task.validation, device))
        outcome.test.append(_score(network, task.test, device))
        if weighting is not None:
            outcome.weights.append([row["weight"] for row in weighting.report()])
    return outcome


def train_over_seeds(tasks: Sequence[Task], method: str, schedule: Schedule, device: str) -> list[Outcome]:
    """One outcome a task. The first task's validation rows choose the learning rate."""
    trials = {rate: train(tasks[0], method, rate, schedule, 0, device) for rate in LEARNING_RATES}
    rate = max(trials, key=lambda rate: trials[rate].merits.max())
    others = [train(task, method, rate, schedule, seed, device) for seed, task in enumerate(tasks[1:], 1)]
    return [trials[rate], *others]


def mlp(inputs: int, hidden: int, outputs: int) -> Callable[[], nn.Module]:
    return lambda: nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, outputs))


def standardised(reference: Tensor, *tensors: Tensor) -> list[Tensor]:
    mean, deviation = reference.mean(0), reference.std(0).clamp(min=1e-6)
    return [(tensor - mean) / deviation for tensor in tensors]


def _loss(method: str, regression: bool, num_sources: int, haste: float):
    """``(outputs, labels, sources) -> loss``, and whatever holds the sources' weights."""
    base = (nn.MSELoss if regression else nn.CrossEntropyLoss)(reduction="none")
    options = {"sources": range(num_sources), "depression_strength": haste}
    if method == "safe":
        criterion = LAPLoss(base, **options)
        return criterion, criterion
    if method == "published":
        weighting = LossAdaptedPlasticity(history_length=25, leniency=0.8, **options)
        return lambda outputs, y, sources: weighting(base(outputs, y), sources).mean(), weighting
    if method == "GCE":
        return (
            lambda outputs, y, _: (1 - (-GCE_EXPONENT * base(outputs, y)).exp()).mean() / GCE_EXPONENT,
            None,
        )
    if method == "absolute error":
        return lambda outputs, y, _: nn.functional.l1_loss(outputs, y), None
    return lambda outputs, y, _: base(outputs, y).mean(), None


@torch.no_grad()
def _score(network: nn.Module, rows: Rows, device: str) -> float:
    x, y = rows
    outputs = torch.cat([network(part.to(device)).squeeze(1).cpu() for part in x.split(2000)])
    scores = (outputs - y).square() if y.is_floating_point() else 100.0 * (outputs.argmax(1) == y)
    return scores.mean().item()
