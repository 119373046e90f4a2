import torch

from losswright.engine.recording import record


def test_a_replay_follows_new_inputs_and_repeats_writes():
    def step(x, index, count):
        count.add_(1)
        totals = torch.zeros(2, 3).scatter_add_(1, index, x)
        first, second = x.sort(1).values.unbind()
        return totals * torch.tensor([1.0, 2.0, 3.0]).add_(count), first - second, None

    generator, count, expected_count = torch.Generator().manual_seed(0), torch.zeros(()), torch.zeros(())
    replay = record(step, torch.zeros(2, 5), torch.zeros(2, 5).long(), torch.zeros(()))
    for _ in range(3):
        inputs = torch.randn(2, 5, generator=generator), torch.randint(3, (2, 5), generator=generator)
        torch.testing.assert_close(replay(*inputs, count), step(*inputs, expected_count))
    assert count == 3


def test_constant_and_unused_work_is_left_out():
    replay = record(lambda x: (x.exp(), x * torch.ones_like(x).mul(3).sqrt())[1], torch.zeros(4))
    calls = [node.target for node in replay.graph.nodes if node.op == "call_function"]
    assert calls == [torch.ops.aten.mul.Tensor]
    torch.testing.assert_close(replay(torch.ones(4)), torch.full((4,), 3**0.5))
