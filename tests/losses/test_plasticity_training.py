"""In real training, under default settings, the safe rule mutes wrong sources and spares different ones."""

import pytest
import torch
from torch import nn

from losswright import LabelDiversityLoss, LAPLoss, LossAdaptedPlasticity

ROWS, FEATURES, LEVELS = 8000, 8, 5
WRONG, SHIFTED, NOISY, LOWEST, HIGHEST = [0, 1, 2], 3, 4, 10, 11


def make_sources(task):
    """Three sources with shuffled labels, two with other inputs, two with one end of the targets alone."""
    x, sources = torch.randn(ROWS, FEATURES), torch.arange(ROWS) % 10
    y = x[:, :4].sum(1) / 2 + 0.1 * torch.randn(ROWS)
    sources[(sources >= 8) & (y < -0.85)], sources[(sources >= 8) & (y > 0.85)] = LOWEST, HIGHEST
    if task != "regression":
        y = torch.bucketize(y, torch.tensor([-0.85, -0.25, 0.25, 0.85]))
    x[sources == SHIFTED] += 1.5
    x[sources == NOISY] += 1 + 0.7 * torch.randn(ROWS // 10, FEATURES)
    return x, y.where(sources > max(WRONG), y[torch.randperm(ROWS)]), sources


def lowest_weights(weighting, loss_of, width, task, batch_size):
    """Each source's lowest weight at any point of training."""
    torch.manual_seed(0)
    x, y, sources = make_sources(task)
    network = nn.Sequential(nn.Linear(FEATURES, 32), nn.ReLU(), nn.Linear(32, width))
    optimizer, lowest = torch.optim.Adam(network.parameters(), 0.01, fused=True), torch.ones(12)
    for step in range(600 if batch_size == 32 else 400):
        rows = torch.randint(ROWS, (batch_size,))
        optimizer.zero_grad()
        loss_of(network(x[rows]).squeeze(1), y[rows], sources[rows]).backward()
        optimizer.step()
        if step % 10 == 9:
            lowest = lowest.minimum(torch.tensor([row["weight"] for row in weighting.report()]))
    return lowest


@pytest.mark.parametrize("batch_size", [32, 256, 1024])
@pytest.mark.parametrize("task", ["classification", "ordinal", "regression"])
def test_safe_rule_mutes_the_wrong_sources_alone(task, batch_size):
    ordinal = LabelDiversityLoss.for_classes(range(LEVELS), reduction="none")
    base, width = {
        "classification": (nn.CrossEntropyLoss(reduction="none"), LEVELS),
        "ordinal": (ordinal, ordinal.out_features),
        "regression": (nn.MSELoss(reduction="none"), 1),
    }[task]
    criterion = LAPLoss(base, sources=range(12))
    weights = lowest_weights(criterion, criterion, width, task, batch_size)
    assert weights[WRONG].max() < 0.25
    assert weights[SHIFTED:].min() > 0.95


def test_published_rule_mutes_a_correct_source_on_the_same_data():
    weighting = LossAdaptedPlasticity(sources=range(12))

    def loss_of(outputs, y, sources):
        correct = sources > max(WRONG)
        return weighting((outputs - y)[correct].square(), sources[correct]).mean()

    assert lowest_weights(weighting, loss_of, 1, "regression", 256)[NOISY] < 0.25
