"""A user's own module as a network: it makes the features, and a linear layer on top makes the outputs."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import torch
from torch import Tensor, nn

from losswright.errors import InputError
from losswright.networks.base import (
    Backward,
    Cost,
    Ends,
    Network,
    TrainingInputs,
    Weights,
    by_autograd,
    under,
)
from losswright.networks.pretrained import pretrained_parameters
from losswright.phrases import listed
from losswright.tables.inputs import Inputs

_FINE_TUNING_RATE, _FINE_TUNING_BATCH, _FINE_TUNING_STEPS = 5e-5, 32, 100
_NEW_WEIGHTS_RATE = 1e-3


@dataclass(frozen=True)
class Backbone(Network):
    """Wraps ``make()``, for inputs of that ``shape`` a row."""

    shape: tuple[int, ...]
    integers: bool
    outputs: int
    make: Callable[[], nn.Module] | None = field(default=None, compare=False)
    new_weights_factor: float = field(default=1.0, compare=False)  # on the rate, beside pretrained weights

    @classmethod
    def of(
        cls, make: Callable[[], nn.Module], inputs: Inputs, outputs: int, rates: Sequence[float] = ()
    ) -> Self:
        if texts := [column.name for column, _ in inputs.blocks if column.holds == "ngrams"]:
            raise InputError(
                f"A backbone cannot read the free text in {listed(texts)}. Leave it out, pass --text-encoder, "
                "or give an array of token ids."
            )
        factor = max(1.0, _NEW_WEIGHTS_RATE / max(rates, default=math.inf))
        return cls(inputs.shape, inputs.integers, outputs, make, factor)

    def own_defaults(self, inputs: Inputs, rows: int) -> dict[str, Any]:
        """The usual rates would wipe out in a few steps what a pretrained module has learnt."""
        fine_tuning = {
            "batch_size": _FINE_TUNING_BATCH,
            "epochs": min(max(3, math.ceil(_FINE_TUNING_STEPS * _FINE_TUNING_BATCH / rows)), 10),
            "learning_rates": (_FINE_TUNING_RATE,),
            "schedule": "cosine",
        }
        return self.defaults(inputs, rows) | (fine_tuning if self._pretrained else {})

    def rate_factor(self, name: str) -> float:
        if self.new_weights_factor == 1 or not self._pretrained or name in self._pretrained:
            return 1.0
        return self.new_weights_factor

    @property
    def cost(self) -> Cost:
        # Unknown, so taken as too large: a stack then holds one split's candidates, which share their seeds.
        return Cost(math.inf, math.inf)

    def initial(self, seeds: Sequence[int], inputs: TrainingInputs | None = None) -> tuple[Weights, Weights]:
        modules = [self._build(seed) for seed in seeds]
        members = [dict(module.named_parameters()) | dict(module.named_buffers()) for module in modules]
        trained: Weights = {}
        others: Weights = {}
        for name, tensor in members[0].items():
            stacked = torch.stack([member[name].detach() for member in members])
            (trained if tensor.requires_grad else others)[name] = stacked
        return trained, others

    def forward(self, weights: Weights, inputs: Tensor, training: bool) -> tuple[Ends, Backward]:
        module = self._template.train(training)

        def run(weights: Weights) -> tuple[Tensor, Tensor, Tensor]:
            features = torch.stack(list(self._features(module[0], under("body.", weights), inputs))).flatten(
                2
            )
            weight = weights["head.weight"]
            return features @ weight.mT + weights["head.bias"].unsqueeze(1), features, weight

        trained = [name for name, parameter in module.named_parameters() if parameter.requires_grad]
        return by_autograd(run, weights, trained, training)

    def source(self, outputs: str) -> str:
        return f"nn.Sequential(nn.LazyLinear(128), nn.ReLU(), nn.Linear(128, {outputs}))  # stands in for your backbone"

    def check(self) -> None:
        self._build(0)

    def for_prediction(self, tensor: Tensor) -> Tensor:
        return tensor

    def restored(self, weights: Weights, backbone: Callable[[], nn.Module] | None) -> Self:
        if backbone is None:
            raise InputError(
                "This model was trained on your own network: use load_model(path, backbone=make_module)."
            )
        network = replace(self, make=backbone)
        trained, others = network.initial([0])
        if _shapes(trained | others) != _shapes(weights):
            raise InputError("This backbone's parameters differ from those of the one that was trained.")
        return network

    @staticmethod
    def _features(body: nn.Module, weights: Weights, inputs: Tensor) -> Iterator[Tensor]:
        cards = [inputs.device] if inputs.is_cuda else []
        for member, rows in enumerate(inputs):
            # All members get the same dropout draws: those that each would get alone.
            with torch.random.fork_rng(cards, enabled=member < len(inputs) - 1):
                features = torch.func.functional_call(
                    body, {name: w[member] for name, w in weights.items()}, rows
                )
            yield features

    @cached_property
    def _template(self) -> nn.Sequential:
        return self._build(0)

    @cached_property
    def _pretrained(self) -> frozenset[str]:
        return pretrained_parameters(self._template, self._build(1))

    def _build(self, seed: int) -> nn.Sequential:
        if isinstance(self.make, nn.Module) or not callable(self.make):
            raise InputError("backbone must be a function that returns a new nn.Module, not a module itself.")
        dtype = torch.int64 if self.integers else torch.float32
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.manual_seed(seed)
            try:
                body = self.make().cpu().float()
                features = body.eval()(torch.zeros(2, *self.shape, dtype=dtype))[0].numel()
            except Exception as error:
                raise InputError(
                    f"backbone() must return a module that maps a {dtype} batch of shape "
                    f"{('rows', *self.shape)} to a tensor of features. It raised: {error}"
                ) from error
            return nn.Sequential(OrderedDict(body=body, head=nn.Linear(features, self.outputs)))


def _shapes(weights: Weights) -> dict[str, torch.Size]:
    return {name: tensor.shape[1:] for name, tensor in weights.items()}
