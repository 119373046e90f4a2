"""A loss written for one network, as the gradients of a whole stack."""

from collections.abc import Callable

import torch
from torch import Tensor

from losswright.engine.networks import Ends
from losswright.engine.recording import record
from losswright.recipes import Batch, Recipe, State

LossGradients = Callable[..., tuple[Tensor, Tensor | None, Tensor | None]]


def loss_gradients(recipe: Recipe, ends: Ends, columns: dict[str, Tensor], state: State) -> LossGradients:
    """A function from ``(*ends, *columns.values(), *state.values())`` to the ends' gradients.

    It holds for these shapes only. ``vmap`` and autograd run once, here: on small networks their
    bookkeeping would cost more than the arithmetic. ``state`` is left as it was.
    """

    def of_one_member(batch: dict[str, Tensor], state: State) -> Tensor:
        after = dict(state)
        value = recipe.loss(Batch(**batch), after)
        for name, tensor in state.items():
            if after[name] is not tensor:
                tensor.copy_(after[name].detach())
        if not isinstance(value, Tensor) or value.ndim:
            raise ValueError("A recipe's loss must return one number as a tensor: take the rows' mean.")
        return value

    def gradients(*flat: Tensor) -> tuple[Tensor | None, ...]:
        given = zip(Ends._fields, flat, strict=False)
        leaves = {name: end.detach().requires_grad_() for name, end in given if end is not None}
        rest = iter(flat[len(ends) :])
        batch = leaves | {name: next(rest) for name in columns}
        with torch.enable_grad():
            losses = torch.vmap(of_one_member)(batch, {name: next(rest) for name in state})
            found = torch.autograd.grad(losses.sum(), list(leaves.values()), allow_unused=True)
        return found + (None,) * (len(ends) - len(found))

    return record(gradients, *ends, *columns.values(), *(tensor.clone() for tensor in state.values()))
