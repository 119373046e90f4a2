"""A loss written for one network, as the gradients of a whole stack."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from losswright.engine.python_state import record_checked
from losswright.engine.recording import record
from losswright.errors import InputError
from losswright.networks import Ends
from losswright.recipes import Batch, Loss, Problem, Recipe, State

ROW_WEIGHTS = "row_weights"

LossGradients = Callable[..., tuple[Sequence[Tensor | None], Sequence[Tensor | None]]]


def loss_gradients(
    recipe: Recipe,
    problem: Problem,
    ends: Ends,
    columns: dict[str, Tensor],
    state: State,
    trained: Sequence[str],
) -> LossGradients:
    """A function from ``(*ends, *columns.values(), *state.values())`` to the gradients of the ends and ``trained``.

    It holds for these shapes only. ``vmap`` and autograd run once, here: on small networks their
    bookkeeping would cost more than the arithmetic. ``state`` is left as it was.
    """

    def of_one_member(batch: dict[str, Tensor], state: State) -> Tensor:
        row_weights, after = batch.pop(ROW_WEIGHTS, None), dict(state)
        loss = recipe.loss(Batch(**batch, problem=problem), after)
        _store(after, state)
        return _reduced(loss, row_weights, len(batch["outputs"]))

    def gradients(*flat: Tensor) -> tuple[Sequence[Tensor | None], Sequence[Tensor | None]]:
        given = zip(Ends._fields, flat, strict=False)
        leaves = {name: end.detach().requires_grad_() for name, end in given if end is not None}
        rest = iter(flat[len(ends) :])
        batch = leaves | {name: next(rest) for name in columns}
        own = {name: next(rest) for name in state}
        own |= {name: own[name].detach().requires_grad_() for name in trained}
        with torch.enable_grad():
            losses = torch.vmap(of_one_member, randomness="different")(batch, own)
            inputs = [*leaves.values(), *(own[name] for name in trained)]
            found = torch.autograd.grad(losses.sum(), inputs, allow_unused=True)
        return (found[: len(leaves)] + (None,) * len(ends))[: len(ends)], found[len(leaves) :]

    def recorded() -> torch.fx.GraphModule:
        return record(gradients, *ends, *columns.values(), *(tensor.clone() for tensor in state.values()))

    return (recorded() if recipe.identity else record_checked(recorded, recipe)).forward


def _store(after: State, state: State) -> None:
    """Write what the loss assigned into the stack's own tensors."""
    if changed := sorted(after.keys() ^ state.keys()):
        raise InputError(f"The loss added or removed state[{changed[0]!r}]. Return every entry from start.")
    for name, tensor in state.items():
        if after[name] is tensor:
            continue
        value = torch.as_tensor(after[name], device=tensor.device).detach()
        if value.shape != tensor.shape or not torch.can_cast(value.dtype, tensor.dtype):
            raise InputError(
                f"state[{name!r}] must stay {tensor.dtype} of shape {tuple(tensor.shape)}, as start returned it; "
                f"the loss assigned {value.dtype} of shape {tuple(value.shape)}."
            )
        tensor.copy_(value)


def _reduced(loss: Tensor | Loss, row_weights: Tensor | None, count: int) -> Tensor:
    """The one place where rows are weighted."""
    rows, penalty, weights = Loss(*loss) if isinstance(loss, tuple) else Loss(loss)
    if not isinstance(rows, Tensor) or rows.shape not in ((), (count,), (count, 1)):
        raise InputError(
            f"A recipe's loss must return a tensor of shape ({count},), one loss a row, or one number."
        )
    for factor in (factor for factor in (weights, row_weights) if factor is not None):
        if not rows.ndim:
            raise InputError(
                "Rows have weights here, so the recipe must return one loss a row, not their mean."
            )
        rows = rows.flatten() * factor
    return rows.mean() if penalty is None else rows.mean() + penalty
