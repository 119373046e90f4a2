"""Sums and means over the joined batch of all ranks, for losses that depend on a batch's moments alone."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from losswright.losses._conventions import is_learning


def joins_ranks(module: nn.Module, distributed: bool) -> bool:
    """Whether this call of a loss treats the batches of several ranks as one."""
    return (
        distributed
        and is_learning(module)
        and dist.is_available()
        and dist.is_initialized()
        and dist.get_world_size() > 1
    )


def sum_over_ranks(local: Tensor) -> Tensor:
    """The sum of every rank's tensor, for a loss that all ranks then compute alike.

    DDP averages gradients, but those through this sum must add up, so they are scaled by the world size.
    What reaches the loss by another way, such as a shared weight, is left as it is.
    """
    total = local.detach().clone(memory_format=torch.contiguous_format)
    dist.all_reduce(total)
    if not local.requires_grad:
        return total
    return total + dist.get_world_size() * (local - local.detach())


def centre_over_ranks(rows: Tensor, kept: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """This rank's rows minus the joined batch's mean, and that batch's number of rows.

    The mean carries no gradient: centred second moments do not change with it to first order.
    ``kept`` says which rows count; the others must be zero.
    """
    sums = rows.detach().sum(0)
    count = sums.new_tensor(len(rows)) if kept is None else kept.sum().to(sums)
    totals = sum_over_ranks(torch.cat([sums.flatten(), count[None]]))
    return rows - totals[:-1].view_as(sums) / totals[-1].clamp(min=1), totals[-1]


def place_among_ranks(rows: Tensor) -> tuple[int, int]:
    """Where this rank's rows start in the joined batch, and that batch's length."""
    lengths = torch.zeros(dist.get_world_size(), dtype=torch.long, device=rows.device)
    lengths[dist.get_rank()] = len(rows)
    every = sum_over_ranks(lengths).tolist()
    return sum(every[: dist.get_rank()]), sum(every)
