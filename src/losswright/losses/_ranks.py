"""Sums and means over the joined batch of all ranks, for losses that depend on a batch's moments alone."""

import torch
import torch.distributed as dist
from torch import Tensor, nn

from losswright.losses._conventions import is_learning, refuse_reentrant


def joins_ranks(module: nn.Module, distributed: bool) -> bool:
    """Whether this call of a loss treats the batches of several ranks as one."""
    joins = (
        distributed
        and is_learning(module)
        and dist.is_available()
        and dist.is_initialized()
        and dist.get_world_size() > 1
    )
    if joins:
        refuse_reentrant(module)
    return joins


def weigh_for_ranks(tensor: Tensor) -> Tensor:
    """The same value with the world size times its gradient, for the part of a loss that is this rank's.

    DDP averages the ranks' gradients, but those through a sum over ranks must add up.
    """
    return tensor.detach() + dist.get_world_size() * (tensor - tensor.detach())


def sums_over_ranks(*tensors: Tensor) -> list[Tensor]:
    """Each tensor summed over the ranks, in one exchange, for a loss that all ranks then compute alike."""
    local = torch.cat([tensor.flatten() for tensor in tensors])
    total = local.detach().clone()
    dist.all_reduce(total)
    if local.requires_grad:
        total = total + weigh_for_ranks(local - local.detach())
    parts = total.split([tensor.numel() for tensor in tensors])
    return [part.view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]


def centre_over_ranks(rows: Tensor) -> tuple[Tensor, Tensor]:
    """This rank's rows minus the joined batch's mean, and that batch's number of rows.

    The mean carries no gradient: centred second moments do not change with it to first order.
    """
    sums, count = sums_over_ranks(rows.detach().sum(0), rows.new_full((), len(rows)))
    return rows - sums / count.clamp(min=1), count


def place_among_ranks(rows: Tensor) -> tuple[int, int]:
    """Where this rank's rows start in the joined batch, and that batch's length."""
    lengths = torch.zeros(dist.get_world_size(), dtype=torch.long, device=rows.device)
    lengths[dist.get_rank()] = len(rows)
    every = sums_over_ranks(lengths)[0].tolist()
    return sum(every[: dist.get_rank()]), sum(every)
