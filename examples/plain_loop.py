"""CB3 finds wrong labels, in a plain loop with mixed precision and a checkpoint that resumes exactly.

Stop it at any time and run it again: it carries on from checkpoint.pt, up to --epochs.
"""

import argparse
from pathlib import Path

import torch
from sklearn.datasets import load_digits
from torch import nn

from losswright import CB3Loss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--epochs", type=int, default=16)
epochs = parser.parse_args().epochs

torch.manual_seed(0)
pixels, digits = load_digits(return_X_y=True)
x, truth = torch.tensor(pixels / 16).float(), torch.tensor(digits)
wrong = torch.rand(len(x)) < 0.1
y = (truth + wrong * torch.randint(1, 10, truth.shape)) % 10

model = nn.Sequential(nn.Linear(64, 64), nn.ReLU(), nn.Linear(64, 10))
criterion = CB3Loss(num_samples=len(x), num_classes=10)
optimizer = torch.optim.AdamW(model.parameters(), lr=0.005)
# The criterion remembers each row's margins, so it goes into the checkpoint like the other two.
parts = {"model": model, "criterion": criterion, "optimizer": optimizer}

checkpoint, done = Path("checkpoint.pt"), 0
if checkpoint.exists():
    saved = torch.load(checkpoint)
    for name, part in parts.items():
        part.load_state_dict(saved[name])
    torch.set_rng_state(saved["random"])
    done = saved["epoch"]

for epoch in range(done + 1, epochs + 1):
    for rows in torch.randperm(len(x)).split(64):
        with torch.autocast("cpu", dtype=torch.bfloat16):
            loss = criterion(model(x[rows]), y[rows], rows)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    states = {name: part.state_dict() for name, part in parts.items()}
    draft = checkpoint.with_suffix(".draft")  # an interrupted save must not spoil the last good one
    torch.save({**states, "random": torch.get_rng_state(), "epoch": epoch}, draft)
    draft.replace(checkpoint)
    print(f"last loss of epoch {epoch}: {loss.item():.3f}")

doubted = criterion.confidence.argsort()[:100]
print(f"wrong labels among all rows: {wrong.float().mean():.2f}")
print(f"wrong labels among the 100 most doubted: {wrong[doubted].float().mean():.2f}")
