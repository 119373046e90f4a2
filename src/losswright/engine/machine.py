"""What the engine assumes of the hardware: threads, the cache, and the price of a step."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from losswright.networks import Network

_CACHE_FLOATS = 2**20
_CARD_FLOATS = 2**28


@contextmanager
def without_denormals() -> Iterator[None]:
    """A dead unit's momentum decays into denormal numbers, on which many processors crawl."""
    already = bool(torch.tensor(1e-30) * 1e-10 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(already)


def keep_freed_memory() -> None:
    """glibc hands a step's freed activations back to the system, and faulting them in again doubles the step.

    It stops doing so for blocks below the largest one that it has yet freed, up to 32 MB.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


def stack_size(network: Network, batch_size: int, device: str) -> int:
    """The most members whose step stays in the cache; on a card, in a gigabyte of its memory."""
    weights, activations = network.cost
    room = _CACHE_FLOATS * network.caches_a_stack if device == "cpu" else _CARD_FLOATS
    return max(1, int(room / (4 * weights + batch_size * activations)))


def step_seconds(network: Network, batch_size: int) -> float:
    """Roughly what one member's step takes on a core. An estimate, so that plans never depend on a clock."""
    weights, activations = network.cost
    return (weights * (0.05 * batch_size + 1) + 0.5 * batch_size * activations) * 1e-9
