"""What the engine asks of an architecture."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, NamedTuple, Self

import torch
from torch import Tensor, nn

from losswright.described import Described
from losswright.errors import InputError
from losswright.tables.inputs import Inputs

_MOST_WEIGHTS = 100_000_000

Weights = dict[str, Tensor]
# From a member's place in the stack to its training inputs, for layers that start from the data.
TrainingInputs = Callable[[int], Tensor]


class Ends(NamedTuple):
    """What a loss may read of a network, or its gradients with respect to them (None where unused)."""

    outputs: Tensor  # (members, rows, width)
    features: Tensor | None  # (members, rows, features): what enters the last layer
    weight: Tensor | None  # (members, width, features): that layer's weight


# Takes the ends' gradients, and fills in those of the trained weights.
Backward = Callable[[Ends, Weights], None]


class Cost(NamedTuple):
    """The size of one member."""

    weights: float
    activations: float  # numbers that a step keeps for each row

    @staticmethod
    def total(parts: Sequence["Cost"]) -> "Cost":
        return Cost(sum(part.weights for part in parts), sum(part.activations for part in parts))


@dataclass(frozen=True)
class Network(Described):
    """An architecture, as plain data. It holds no weights, so one object serves any number of stacks."""

    # Whether the noise of small hold-outs is damped: a smooth error has a say in the choice of epoch and
    # setting, and networks that are only averaged make one choice together.
    steadies_choice: ClassVar[bool] = False
    # How many times a stack may outgrow the cache. A step of many small operations gains more from sharing them.
    caches_a_stack: ClassVar[int] = 1

    @classmethod
    def suits(cls, inputs: Inputs) -> bool:
        """Whether it may be the default for these inputs."""
        return True

    @classmethod
    def defaults(cls, inputs: Inputs, rows: int) -> dict[str, Any]:
        """The training options that the user leaves open, for so many training rows."""
        return {
            "hidden": (128,),
            "activation": "relu",
            "dropout": 0.0,
            "epochs": 200,
            "learning_rates": (0.003, 0.01, 0.03),
            "schedule": "constant",
            "weight_decay": 0.0,
            "averaging": 0.0,
            "beta2": 0.999,
        }

    @property
    def cost(self) -> Cost:
        raise NotImplementedError

    def initial(self, seeds: Sequence[int], inputs: TrainingInputs | None = None) -> tuple[Weights, Weights]:
        """Each member's weights, from its own seed and inputs alone: those to train, and the others."""
        raise NotImplementedError

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        """Run ``(members, rows, ...)``."""
        raise NotImplementedError

    def rate_factor(self, name: str) -> float:
        """That weight's learning rate, as a multiple of its member's. It is asked of a recipe's parameters too."""
        return 1.0

    def source(self, outputs: str) -> str:
        """The same network as plain PyTorch for inputs ``x``, with that expression for its outputs."""
        raise NotImplementedError

    @property
    def definitions(self) -> list[str]:
        """The classes that ``source`` needs beyond torch's own, as Python source."""
        return []

    def check(self) -> None:
        """Refuse, before any training, a network that cannot be trained."""
        if self.cost.weights > _MOST_WEIGHTS:
            raise InputError(
                f"Each network would have {self.cost.weights:,} weights, and the limit is {_MOST_WEIGHTS:,}. "
                "Lower --hidden."
            )

    def for_prediction(self, tensor: Tensor) -> Tensor:
        """In float32 a row's last digits would depend on which other rows came with it."""
        return tensor.double() if tensor.is_floating_point() else tensor

    def restored(self, weights: Weights, backbone: Callable[[], nn.Module] | None) -> Self:
        """The network of a model file, with the user's code that the file does not hold."""
        return self


def by_autograd(
    run: Callable[[Weights], tuple[Tensor, Tensor, Tensor]],
    weights: Weights,
    trained: Iterable[str],
    training: bool,
) -> tuple[Ends, Backward]:
    """A forward pass whose backward pass, for the ``trained`` weights, autograd works out."""
    leaves = {name: weights[name].detach().requires_grad_(training) for name in trained}
    # torch.export cannot save a graph that switches gradients off, and here nothing asks for them.
    with torch.enable_grad() if training else nullcontext():
        attached = run(weights | leaves)

    def backward(ends: Ends, gradients: Weights) -> None:
        used = [(x, g) for x, g in zip(attached, ends, strict=True) if g is not None and x.requires_grad]
        tensors, incoming = zip(*used, strict=True)
        found = torch.autograd.grad(tensors, list(leaves.values()), incoming, materialize_grads=True)
        for name, gradient in zip(leaves, found, strict=True):
            gradients[name].copy_(gradient)

    return Ends(*(tensor.detach() for tensor in attached)), backward


def under(prefix: str, weights: Weights) -> Weights:
    """The weights of one part of a network, by their names within it."""
    return {short: weights[name] for short, name in _names_under(prefix, tuple(weights))}


@lru_cache(maxsize=1024)
def _names_under(prefix: str, names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name.removeprefix(prefix), name) for name in names if name.startswith(prefix)]
