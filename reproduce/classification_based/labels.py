"""Wrong labels on scikit-learn's digits: does CB3's confidence find them, and which loss resists them?"""

from collections import defaultdict
from dataclasses import asdict, dataclass

import torch
import torch.nn.functional as F
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score
from torch import Tensor, nn

from losswright import CB1Loss, CB2Loss, CB3Loss
from reproduce.common import Run, spread

CLASSES, FLIPPED = 10, 0.2
TRAIN_ROWS, HOLDOUT_ROWS, BATCH = 1152, 200, 64
RATES = (0.003, 0.01, 0.03)


@dataclass(frozen=True)
class Size:
    seeds: int
    epochs: int


SIZES = {"quick": Size(2, 10), "default": Size(5, 40), "full": Size(20, 200)}


@dataclass(frozen=True)
class Digits:
    """Shuffled rows: training first, then the hold-out, whose labels are as wrong, then the test."""

    x: Tensor
    truth: Tensor
    given: Tensor


def reproduce(run: Run, size: Size) -> None:
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(size.seeds):
        digits = flipped_digits(seed, run.device)
        for loss in ("ce", "cb1", "cb2", "cb3"):
            epochs = [epoch for rate in RATES for epoch in train(digits, loss, rate, size.epochs, seed)]
            for figure, value in max(epochs, key=lambda epoch: epoch["holdout"]).items():
                found[loss][figure].append(value)
    results = {loss: {name: spread(values) for name, values in own.items()} for loss, own in found.items()}
    run.save({"settings": asdict(size), "losses": results})
    print(results)


def flipped_digits(seed: int, device: str) -> Digits:
    torch.manual_seed(seed)
    pixels, labels = load_digits(return_X_y=True)
    order = torch.randperm(len(labels))
    x, truth = torch.tensor(pixels / 16).float()[order], torch.tensor(labels)[order]
    shift = torch.randint_like(truth, 1, CLASSES) * (torch.rand(len(truth)) < FLIPPED)
    return Digits(x.to(device), truth.to(device), ((truth + shift) % CLASSES).to(device))


def train(digits: Digits, loss: str, rate: float, epochs: int, seed: int) -> list[dict[str, float]]:
    """After each epoch: the accuracies in percent, and how well the doubts rank the flipped rows."""
    torch.manual_seed(seed)
    x, given, device = digits.x, digits.given, digits.x.device
    model = nn.Sequential(nn.Linear(x.shape[1], 64), nn.ReLU(), nn.Linear(64, CLASSES)).to(device)
    optimizer = torch.optim.Adam(model.parameters(), rate, fused=True)
    criterion = {
        "ce": nn.CrossEntropyLoss(),
        "cb1": CB1Loss(),
        "cb2": CB2Loss(epochs * TRAIN_ROWS // BATCH),
        "cb3": CB3Loss(TRAIN_ROWS, CLASSES),
    }[loss].to(device)
    flipped, history = (given != digits.truth)[:TRAIN_ROWS].cpu(), []
    for _ in range(epochs):
        for rows in torch.randperm(TRAIN_ROWS).to(device).split(BATCH):
            optimizer.zero_grad()
            criterion(model(x[rows]), given[rows], *[rows] * (loss == "cb3")).backward()
            optimizer.step()
        with torch.no_grad():
            logits = model(x)
        guess, test = logits.argmax(1), TRAIN_ROWS + HOLDOUT_ROWS
        row_losses = F.cross_entropy(logits, given, reduction="none")[:TRAIN_ROWS]
        doubts = -criterion.confidence if loss == "cb3" else row_losses
        history.append(
            {
                "holdout": 100 * (guess == given)[TRAIN_ROWS:test].float().mean().item(),
                "test": 100 * (guess == digits.truth)[test:].float().mean().item(),
                "roc_auc": roc_auc_score(flipped, doubts.cpu()),
            }
        )
    return history
