"""Deep CCA relates the left and right halves of digits, on two ranks.

    torchrun --nproc-per-node 2 --master-addr 127.0.0.1 examples/with_torchrun.py

The loss joins the ranks' rows by itself, so any number of ranks learns what one does.
"""

import torch
import torch.distributed as dist
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from torch import nn

from losswright import DCCALoss, fit_cca


class Towers(nn.Module):
    def __init__(self):
        super().__init__()
        self.left = nn.Sequential(nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 4))
        self.right = nn.Sequential(nn.Linear(32, 128), nn.ReLU(), nn.Linear(128, 4))

    def forward(self, images):
        left, right = halves(images)
        return self.left(left), self.right(right)


def halves(images):
    return [half.flatten(1) for half in images.chunk(2, dim=2)]


dist.init_process_group("gloo")
rank, ranks = dist.get_rank(), dist.get_world_size()

torch.manual_seed(0)  # every rank draws the same batches, and takes its own part of each
train, test = train_test_split(torch.tensor(load_digits().images / 16).float(), random_state=0)

towers = Towers()
model = nn.parallel.DistributedDataParallel(towers)
criterion = DCCALoss()
optimizer = torch.optim.Adam(model.parameters(), lr=0.005)
for _ in range(20):
    for batch in torch.randperm(len(train)).chunk(5):
        loss = criterion(*model(train[batch[rank::ranks]]))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

if rank == 0:
    print(f"last loss: {loss.item():.4f}")
    with torch.no_grad():
        for name, embed in {"linear": halves, "deep": towers}.items():
            cca = fit_cca(*embed(train), k=4)
            print(f"{name} correlation on test rows: {cca.correlations(*embed(test)).mean():.3f}")
dist.destroy_process_group()
