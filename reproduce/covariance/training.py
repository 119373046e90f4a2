"""One training loop, with or without the penalty, and the choice of a setting on validation rows."""

import copy
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from typing import Protocol

import torch
from torch import Tensor, nn
from torch.optim.lr_scheduler import LRScheduler

from losswright import CovarianceLoss

PLAIN, REGULARISED = "plain", "covariance"


@dataclass(frozen=True)
class Setting:
    """A learning rate and a penalty. A strength of 0 is the plain network."""

    rate: float
    strength: float = 0.0
    center: bool = False


@dataclass(frozen=True)
class Schedule:
    """How a network trains, around what learning rate, and how many settings each loss may try."""

    epochs: int
    batch: int
    rate: float
    candidates: int
    seeds: int


class Problem(Protocol):
    """A network and its data. The network keeps its last linear layer as ``head``."""

    rows: int
    max_gradient_norm: float | None

    def network(self) -> nn.Module:
        """A new network."""

    def scheduler(self, model: nn.Module, rate: float, epochs: int) -> LRScheduler:
        """The optimiser, inside a schedule that steps once an epoch."""

    def loss(self, model: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The task's loss on these training rows, and the target and the mask for the penalty."""

    def validation_error(self, model: nn.Module) -> float:
        """What chooses the epoch and the setting."""


@dataclass(frozen=True)
class Trained:
    """A network at its best epoch."""

    model: nn.Module
    setting: Setting
    epoch: int
    validation_error: float


@cache
def train(problem: Problem, setting: Setting, schedule: Schedule, seed: int) -> Trained:
    """Train one network. Settings that share a seed share the initial weights and the batches."""
    torch.manual_seed(seed)
    model = problem.network()
    scheduler = problem.scheduler(model, setting.rate, schedule.epochs)
    penalty = CovarianceLoss(model.head, strength=setting.strength, center=setting.center)
    best_error, best_epoch, best_state = math.inf, 0, copy.deepcopy(model.state_dict())
    for epoch in range(1, schedule.epochs + 1):
        model.train()
        for rows in torch.randperm(problem.rows).tensor_split(max(problem.rows // schedule.batch, 1)):
            loss, target, mask = problem.loss(model, rows)
            if setting.strength:
                loss = loss + penalty(target, mask=mask)
            model.zero_grad()
            loss.backward()
            if problem.max_gradient_norm is not None:
                nn.utils.clip_grad_norm_(model.parameters(), problem.max_gradient_norm)
            scheduler.optimizer.step()
        scheduler.step()
        error = problem.validation_error(model.eval())
        # Accuracy often ties, and the later epoch is then the more settled one.
        if error <= best_error:
            best_error, best_epoch, best_state = error, epoch, copy.deepcopy(model.state_dict())
    penalty.remove()
    model.load_state_dict(best_state)
    print(f"{setting}, seed {seed}: validation error {best_error:.4f} at epoch {best_epoch}", flush=True)
    return Trained(model, setting, best_epoch, best_error)


def contenders(schedule: Schedule, penalties: Sequence[tuple[float, bool]]) -> dict[str, list[Setting]]:
    """The same budget for both: learning rates for the plain network, (strength, center) for the other."""
    plain = [Setting(schedule.rate * factor) for factor in (1, 2, 0.5)]
    regularised = [Setting(schedule.rate, *penalty) for penalty in penalties]
    return {PLAIN: plain[: schedule.candidates], REGULARISED: regularised[: schedule.candidates]}


def tune(
    problem: Problem, candidates: Sequence[Setting], schedule: Schedule
) -> tuple[list[Trained], dict[str, object]]:
    """Choose a candidate on the first seed. Return its network for every seed, and a record of the search."""
    trials = [train(problem, setting, schedule, 0) for setting in candidates]
    best = min(trials, key=lambda trial: trial.validation_error)
    repeats = [train(problem, best.setting, schedule, seed) for seed in range(1, schedule.seeds)]
    search = [
        {**asdict(trial.setting), "epoch": trial.epoch, "validation_error": round(trial.validation_error, 4)}
        for trial in trials
    ]
    return [best, *repeats], {"setting": asdict(best.setting), "search": search}


@torch.no_grad()
def in_batches(function: Callable[[Tensor], Tensor], inputs: Tensor, batch: int = 64) -> Tensor:
    """Apply a network without gradients, to few enough rows at a time to stay in the cache."""
    return torch.cat([function(chunk) for chunk in inputs.split(batch)])


def head_inputs(model: nn.Module, function: Callable[[Tensor], Tensor], inputs: Tensor) -> Tensor:
    """The basis functions: what last entered ``model.head`` while ``function`` ran on each batch."""
    seen = []

    def features(chunk: Tensor) -> Tensor:
        function(chunk)
        return seen[-1]

    with model.head.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])):
        return in_batches(features, inputs)
