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


def trained_weights(base, x, y, sources, width, hidden=16, rate=0.01, steps=550):
    """Each source's weight after training at batch 32."""
    network = nn.Sequential(nn.Linear(x.shape[1], hidden), nn.ReLU(), nn.Linear(hidden, width))
    criterion = LAPLoss(base(reduction="none"), sources=range(4))
    optimizer = torch.optim.Adam(network.parameters(), rate, fused=True)
    for rows in torch.randint(len(x), (steps, 32)):
        optimizer.zero_grad()
        criterion(network(x[rows]).squeeze(1), y[rows], sources[rows]).backward()
        optimizer.step()
    return [row["weight"] for row in criterion.report()]


def many_classes(count):
    y = torch.multinomial(torch.arange(1, count + 1.0) ** -1.2, ROWS, replacement=True)
    return nn.CrossEntropyLoss, torch.randn(count, 16)[y] + 0.5 * torch.randn(ROWS, 16), y, count


def sparse_tags(count):
    tags = torch.randint(count, (ROWS, 2))
    x = torch.randn(count, 32)[tags].sum(1) + 0.5 * torch.randn(ROWS, 32)
    return nn.BCEWithLogitsLoss, x, torch.zeros(ROWS, count).scatter(1, tags, 1), count


def numbers(count):
    x = torch.randn(ROWS, FEATURES)
    return nn.MSELoss, x, x[:, 0] + x[:, 1].abs() + 0.5 * torch.randn(ROWS), count


@pytest.mark.parametrize(
    ("make", "count", "share"),
    [
        (many_classes, 10_000, 1),
        (sparse_tags, 200, 1),
        (sparse_tags, 500, 1),
        (many_classes, 10, 0.3),
        (numbers, 1, 0.3),
    ],
)
def test_safe_rule_mutes_guesses_among_many_classes_or_sparse_tags_or_beside_right_labels(make, count, share):
    torch.manual_seed(0)
    base, x, y, width = make(count)
    sources = torch.arange(ROWS) % 4
    guesses = y[torch.randperm(ROWS)] if y.is_floating_point() else torch.randint_like(y, count)
    spoilt = (sources == 0) & (torch.rand(ROWS) < share)
    y[spoilt] = guesses[spoilt]
    x[sources == 1] = 0.7 * x[sources == 1] + torch.randn(x.shape[1])
    wrong, *right = trained_weights(base, x, y, sources, width, hidden=16 if count > 500 else 48)
    assert wrong < 0.25
    assert min(right) > 0.95


def test_safe_rule_spares_a_source_of_rare_classes():
    torch.manual_seed(0)
    base, x, y, width = many_classes(2000)
    assert min(trained_weights(base, x, y, y.argsort().argsort() * 4 // ROWS, width)) > 0.95


def test_safe_rule_spares_a_source_that_takes_long_to_learn():
    torch.manual_seed(0)
    y, hard = torch.randint(10, (ROWS,)), torch.arange(ROWS) % 10 == 0
    sources = (torch.arange(ROWS) % 3).masked_fill(hard, 3)
    x = torch.randn(20, 32)[y + 10 * hard] * (1 - 0.7 * hard[:, None]) + 0.3 * torch.randn(ROWS, 32)
    assert min(trained_weights(nn.CrossEntropyLoss, x, y, sources, 10, rate=0.001)) > 0.95
