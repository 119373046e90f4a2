"""Trains one loss on one split, and scores the network that the validation rows choose."""

import math
import time
from collections.abc import Callable, Sequence
from copy import deepcopy
from itertools import pairwise
from typing import NamedTuple

import torch
from scipy.stats import spearmanr
from torch import Tensor, nn

from reproduce.label_diversity.data import Rows, Split
from reproduce.label_diversity.methods import Method


class Budget(NamedTuple):
    """What every loss gets alike."""

    rates: Sequence[float]
    epochs: int
    batch_size: int
    width: int


class Fit(NamedTuple):
    validation_mae: float
    rate: float
    model: nn.Module
    step_seconds: float


def evaluate(
    build: Callable[[Tensor, int], Method], split: Split, budget: Budget, seed: int
) -> dict[str, float]:
    """Test scores at the learning rate and the epoch with the least validation MAE."""
    classes = split.train.y.unique()
    method = build(classes, seed)
    fits = [_fit(method, classes, split, budget, rate, seed) for rate in budget.rates]
    best = min(fits, key=lambda fit: fit.validation_mae)
    outputs, y = _outputs(best.model, split.test), split.test.y
    mean_errors = (method.mean(outputs) - y).abs()
    scores = {
        "mae": _mae(method, classes, outputs, y),
        "mae_of_mean": mean_errors.mean().item(),
        "rmse": mean_errors.square().mean().sqrt().item(),
        "accuracy": (_nearest(classes, method.mode(outputs)) == y).float().mean().item(),
        "validation_mae": best.validation_mae,
        "rate": best.rate,
        "logits": method.width,
        "step_ms": 1e3 * min(fit.step_seconds for fit in fits),
    }
    if method.spread and (spread := method.spread(outputs)).std() > 0:
        scores["spread_error_correlation"] = spearmanr(spread.cpu(), mean_errors.cpu()).statistic
    return scores


def _fit(method: Method, classes: Tensor, split: Split, budget: Budget, rate: float, seed: int) -> Fit:
    x, y = split.train
    torch.manual_seed(seed)
    model = _network(x, budget.width, method.width).to(x.device)
    order = torch.Generator().manual_seed(seed)
    optimizer = torch.optim.AdamW(model.parameters(), rate, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, budget.epochs)
    least, best, quickest = math.inf, model, math.inf
    for _ in range(budget.epochs):
        model.train()
        batches, start = torch.randperm(len(y), generator=order).split(budget.batch_size), time.process_time()
        for rows in batches:
            optimizer.zero_grad()
            method.loss(model(x[rows]), y[rows]).backward()
            optimizer.step()
        quickest = min(quickest, (time.process_time() - start) / len(batches))
        schedule.step()
        error = _mae(method, classes, _outputs(model, split.validation), split.validation.y)
        if error <= least:
            least, best = error, deepcopy(model)
    return Fit(least, rate, best, quickest)


def _network(x: Tensor, width: int, outputs: int) -> nn.Module:
    """Two hidden layers for a table; for images, three strided convolutions in place of the first."""
    if x.ndim == 2:
        body, features = [nn.Linear(x.shape[1], width), nn.ReLU()], width
    else:
        body, channels = [], [1, width // 8, width // 4, width // 2]
        for before, after in pairwise(channels):
            body += [nn.Conv2d(before, after, 3, 2, 1, bias=False), nn.BatchNorm2d(after), nn.ReLU()]
        body.append(nn.Flatten())
        features = channels[-1] * math.prod(math.ceil(side / 8) for side in x.shape[2:])
    network = nn.Sequential(*body, nn.Linear(features, width), nn.ReLU(), nn.Linear(width, outputs))
    return network.to(memory_format=torch.channels_last)


@torch.no_grad()
def _outputs(model: nn.Module, rows: Rows) -> Tensor:
    return model.eval()(rows.x)


def _mae(method: Method, classes: Tensor, outputs: Tensor, y: Tensor) -> float:
    return (_nearest(classes, method.median(outputs)) - y).abs().mean().item()


def _nearest(classes: Tensor, values: Tensor) -> Tensor:
    return classes[(values.unsqueeze(1) - classes).abs().argmin(1)]
