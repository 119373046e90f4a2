"""A user's own module as a network: it makes the features, and a linear layer on top makes the outputs."""

import math
from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from losswright.engine.networks import Backward, Cost, Ends, Weights
from losswright.errors import InputError


@dataclass(frozen=True)
class Backbone:
    """Wraps ``make()``, for inputs of ``shape`` and ``dtype`` a row, with ``width`` outputs."""

    make: Callable[[], nn.Module]
    shape: tuple[int, ...]
    dtype: torch.dtype
    width: int

    @property
    def cost(self) -> Cost:
        # Unknown, so taken as too large: a stack then holds one split's candidates, which share their seeds.
        return Cost(math.inf, math.inf)

    def initial(self, seeds: Sequence[int]) -> tuple[Weights, Weights]:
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
        leaves = {
            name: weights[name].detach().requires_grad_(training)
            for name, parameter in module.named_parameters()
            if parameter.requires_grad
        }
        with torch.set_grad_enabled(training):
            stacked = weights | leaves
            body = {name.removeprefix("body."): w for name, w in stacked.items() if name.startswith("body.")}
            features = torch.stack(list(self._features(module[0], body, inputs))).flatten(2)
            weight = stacked["head.weight"]
            attached = (features @ weight.mT + stacked["head.bias"].unsqueeze(1), features, weight)

        def backward(ends: Ends, gradients: Weights) -> None:
            used = [(x, g) for x, g in zip(attached, ends, strict=True) if g is not None and x.requires_grad]
            tensors, incoming = zip(*used, strict=True)
            found = torch.autograd.grad(tensors, list(leaves.values()), incoming, materialize_grads=True)
            for name, gradient in zip(leaves, found, strict=True):
                gradients[name].copy_(gradient)

        return Ends(*(tensor.detach() for tensor in attached)), backward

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

    def _build(self, seed: int) -> nn.Sequential:
        if isinstance(self.make, nn.Module) or not callable(self.make):
            raise InputError("backbone must be a function that returns a new nn.Module, not a module itself.")
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            torch.manual_seed(seed)
            try:
                body = self.make().cpu()
                features = body.eval()(torch.zeros(2, *self.shape, dtype=self.dtype))[0].numel()
            except Exception as error:
                raise InputError(
                    f"backbone() must return a module that maps a {self.dtype} batch of shape "
                    f"{('rows', *self.shape)} to a tensor of features. It raised: {error}"
                ) from error
            return nn.Sequential(OrderedDict(body=body, head=nn.Linear(features, self.width)))
