"""Two ranks under DistributedDataParallel agree on text ids that only one of them has met."""

from datetime import timedelta

import torch
import torch.distributed as dist
from torch import nn

from losswright import LAPLoss, LossAdaptedPlasticity

BRISK = {"history_length": 2, "warmup_iters": 1, "discrete_amount": 0.2}
NAMES = ["only first"] * 16 + ["both"] * 16 + ["a wrong one"] * 16
# The first rank's rows in each call: none, all, and unequal parts.
CUTS = [20, 0, 48, 20, 24, 20, 30, 20]


class Model(nn.Module):
    """Holds its criteria, as a Lightning module does, so that DDP overwrites their buffers from rank 0."""

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones((), dtype=torch.float64))
        self.safe = LAPLoss(nn.MSELoss(reduction="none"), reduction="sum", **BRISK)
        self.published = LossAdaptedPlasticity(**BRISK)

    def forward(self, x, y, names):
        return self.safe(self.gain * x, y, names) + self.published((self.gain * x - y) ** 2, names).sum()


def train(model, rows_of):
    generator = torch.Generator().manual_seed(0)
    for cut in CUTS:
        x = torch.randn(48, 2, generator=generator, dtype=torch.float64)
        y, rows = torch.cat([x[:32], -x[32:]]), rows_of(cut)
        model(x[rows], y[rows], NAMES[rows]).backward()


def run_rank(rank, folder):
    dist.init_process_group("gloo", (folder / "store").as_uri(), timedelta(minutes=2), 2, rank)
    model = Model()
    train(nn.parallel.DistributedDataParallel(model), lambda cut: [slice(cut), slice(cut, None)][rank])
    torch.save((model.state_dict(), 2 * model.gain.grad), folder / str(rank))
    dist.destroy_process_group()


def test_ranks_reach_the_state_and_gradient_of_one_process(tmp_path):
    torch.multiprocessing.spawn(run_rank, (tmp_path,), nprocs=2)
    model = Model()
    train(model, lambda cut: slice(None))
    assert model.safe.report()[0]["weight"] < 0.6
    for rank in range(2):
        torch.testing.assert_close(torch.load(tmp_path / str(rank)), (model.state_dict(), model.gain.grad))
