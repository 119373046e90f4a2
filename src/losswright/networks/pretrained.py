"""Telling the weights that a module brings from earlier training from those that it draws anew."""

import math

import torch
from torch import Tensor, nn

_MATRICES, _CORNER, _SMALLEST_SIDE = 12, 384, 8
_ABOVE_CHANCE = 1.15


def pretrained_parameters(module: nn.Module, again: nn.Module) -> frozenset[str]:
    """The names of the trainable parameters that were learnt. ``again`` is the module built from another seed.

    A learnt one is the same under both seeds, and no constant. So is a random one if the function that builds
    the module sets its own seed, and therefore most such matrices must also show traces of training.
    """
    pairs = zip(module.named_parameters(), again.parameters(), strict=True)
    fixed = {name: w.detach() for (name, w), other in pairs if w.equal(other) and w.min() < w.max()}
    matrices = [
        w.flatten(1) for w in fixed.values() if w.ndim > 1 and min(len(w), w[0].numel()) >= _SMALLEST_SIDE
    ]
    sample = matrices[:: 1 + len(matrices) // _MATRICES]
    if sum(map(_shows_training, sample)) <= len(sample) / 2:
        return frozenset()
    return frozenset(name for name in fixed if module.get_parameter(name).requires_grad)


def _shows_training(matrix: Tensor) -> bool:
    """Independent entries give a largest singular value near (√m + √n) times their size. Training raises it."""
    corner = matrix[:_CORNER, :_CORNER]
    by_chance = corner.square().mean().sqrt() * sum(map(math.sqrt, corner.shape))
    return bool(torch.linalg.matrix_norm(corner, 2) > _ABOVE_CHANCE * by_chance)
