"""``once_per_call`` gives a checkpoint's recomputation what the call itself got."""

import pytest
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

from losswright.losses._conventions import once_per_call


class Counting(nn.Module):
    """The sum of the input times the number of calls so far."""

    calls = 0

    def count(self):
        self.calls += 1
        return torch.tensor(float(self.calls))

    def forward(self, input):
        return (input * once_per_call(self, self.count, input)).sum()


def recomputed(function, *inputs):
    return checkpoint(function, *inputs, use_reentrant=False)


@pytest.mark.parametrize(
    "total",
    [
        lambda loss, rows: sum(recomputed(loss, row) for row in rows),
        lambda loss, rows: recomputed(lambda rows: sum(map(loss, rows)), rows),
        lambda loss, rows: recomputed(lambda rows: sum(recomputed(loss, row * 1) for row in rows), rows),
    ],
    ids=["a checkpoint each", "one for all", "nested"],
)
def test_calls_that_share_a_backward_pass_each_get_their_own_result(total):
    loss, rows = Counting(), torch.tensor([[0.0, torch.inf], [1, torch.inf], [2, 3]], requires_grad=True)
    result = total(loss, rows)
    result.backward(retain_graph=True)
    result.backward()
    assert rows.grad.tolist() == [[2, 2], [4, 4], [6, 6]]
    assert loss.calls == 3


def test_the_same_batch_can_come_again_while_the_old_loss_is_kept():
    loss, row, kept = Counting(), torch.ones(1, requires_grad=True), []
    for _ in range(3):
        kept.append(recomputed(loss, row))
        kept[-1].backward()
    assert row.grad == 1 + 2 + 3


def test_calls_that_cannot_be_told_apart_are_refused():
    loss, row = Counting(), torch.ones(1, requires_grad=True)
    with pytest.raises(RuntimeError, match=r"2 training calls.*outside the checkpoint"):
        (recomputed(loss, row) + recomputed(loss, row)).backward()
