"""The training loop: steps, validation after each epoch, and each member's best weights."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from losswright.engine.machine import step_seconds, without_denormals
from losswright.engine.stack import Member, Schedule, Stack, Tensors
from losswright.networks import Network, Weights, infer
from losswright.recipes import Recipe, State
from losswright.torch_modes import one_thread

_RECORDING_SECONDS = 0.008
# Seeding acts on the whole process, and Dask and joblib may call from several threads.
_ONE_AT_A_TIME = threading.Lock()


class Validation(NamedTuple):
    """What a validator makes of an epoch, for each member."""

    merit: Tensor  # higher is better, and NaN means divergence
    history: dict[str, Tensor]  # to keep of every epoch
    calibration: State  # new values for entries of the state


# Takes the outputs on the members' validation rows, those rows, their padding mask, and the state.
Validator = Callable[[Tensor, Tensor, Tensor, State], Validation]


@dataclass(frozen=True)
class Trained:
    """Every member at its best epoch. One that never had a finite score has epoch 0 and merit -inf."""

    weights: Weights
    state: State
    merit: Tensor
    best_epoch: Tensor
    last_epoch: Tensor
    diverged: Tensor
    history: dict[str, Tensor]  # (members, epochs, ...), NaN after a member's last epoch
    cut_short: bool


def train(
    network: Network,
    recipe: Recipe,
    validate: Validator,
    data: Tensors,
    members: Sequence[Member],
    schedule: Schedule,
) -> Trained:
    """Train the members side by side, each as if it were alone."""
    device = data.inputs.device
    cards = [device] if device.type == "cuda" else []
    with _ONE_AT_A_TIME, one_thread(), without_denormals(), torch.no_grad(), torch.random.fork_rng(cards):
        torch.manual_seed(schedule.seed)
        stack = Stack(network, recipe, data, members, schedule)
        best = _BestEpochs(stack)
        cut_short, wasted = False, 0.0
        for epoch in range(1, schedule.epochs + 1):
            cut_short = not stack.run_epoch()
            outputs = infer(network, stack.averaged, data.inputs, stack.validation)
            merit, history, calibration = validate(outputs, stack.validation, stack.mask, stack.state)
            stack.state |= calibration
            running = best.add(epoch, stack, merit, history)
            finished = len(running) - int(running.sum())
            if cut_short or finished == len(running):
                break
            # A smaller stack must be recorded anew, so finished members ride along until they have cost as much.
            wasted += finished and finished * schedule.steps * step_seconds(network, schedule.batch_size)
            if wasted > _RECORDING_SECONDS:
                stack.keep(running)
                wasted = 0.0
        return best.result(cut_short)


class _BestEpochs:
    """Each member's best epoch so far, and whether it goes on."""

    def __init__(self, stack: Stack) -> None:
        self.patience = stack.schedule.patience or stack.schedule.epochs
        self.weights = {name: tensor.clone() for name, tensor in stack.weights.items()}
        self.state = {name: tensor.clone() for name, tensor in stack.state.items()}
        self.merit = torch.full_like(stack.ids, -torch.inf, dtype=torch.float64)
        self.best_epoch, self.last_epoch = torch.zeros_like(stack.ids), torch.zeros_like(stack.ids)
        self.running = torch.ones_like(stack.ids, dtype=torch.bool)
        self.diverged = ~self.running
        self.history: dict[str, list[Tensor]] = {}

    def add(self, epoch: int, stack: Stack, merit: Tensor, history: dict[str, Tensor]) -> Tensor:
        """Take in an epoch, and say which of the stack's members go on."""
        places = self.running[stack.ids].nonzero().squeeze(1)
        ids, merit = stack.ids[places], merit[places].double()
        for name, values in history.items():
            everyone = values.new_full((len(self.merit), *values.shape[1:]), torch.nan)
            self.history.setdefault(name, []).append(everyone.index_copy_(0, ids, values[places]))

        better = merit > self.merit[ids]
        improved, improved_places = ids[better], places[better]
        if len(improved):
            self.merit[improved], self.best_epoch[improved] = merit[better], epoch
            for best, now in (self.weights, stack.averaged), (self.state, stack.state):
                for name, tensor in now.items():
                    best[name].index_copy_(0, improved, tensor.index_select(0, improved_places))

        finite = merit.isfinite()
        self.last_epoch[ids], self.diverged[ids] = epoch, ~finite
        self.running[ids] = finite & (self.best_epoch[ids] > epoch - self.patience)
        return self.running[stack.ids]

    def result(self, cut_short: bool) -> Trained:
        history = {name: torch.stack(epochs, dim=1) for name, epochs in self.history.items()}
        epochs = self.best_epoch, self.last_epoch
        return Trained(self.weights, self.state, self.merit, *epochs, self.diverged, history, cut_short)
