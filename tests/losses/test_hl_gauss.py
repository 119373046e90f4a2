import math

import pytest
import torch
import torch.nn.functional as F

from losswright.losses.hl_gauss import HLGaussLoss, hl_gauss_bins, hl_gauss_loss, hl_gauss_probabilities
from losswright.losses.label_diversity import Bins


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def soft_labels(bins, target):
    """What the loss trains towards, read from its gradient at equal logits."""
    logits = torch.zeros(len(target), bins.out_features, dtype=torch.float64, requires_grad=True)
    hl_gauss_loss(logits, target, bins, reduction="sum").backward()
    return (1 / bins.out_features - logits.grad).clamp(min=1e-30)


def test_the_mean_is_unbiased_up_to_the_ends_of_the_range():
    loss, angles = HLGaussLoss.equal_width(-45, 45, bins=18), torch.linspace(-45, 45, 91)
    assert (loss.predict(soft_labels(loss.bins, angles).log()) - angles).abs().max() < 0.05


@pytest.mark.parametrize("decoder", ["median", "mode"])
def test_classes_with_gaps_come_back(decoder):
    classes = torch.tensor([1, 2, 5, 100])
    loss = HLGaussLoss.for_classes(classes)
    assert loss.predict(soft_labels(loss.bins, classes).log(), decoder).tolist() == classes.tolist()


def test_the_padding_counts_for_the_end_classes():
    chances = torch.tensor([[0.1, 0.1, 0.1, 0.2, 0.3, 0.15, 0.05]])
    actual = HLGaussLoss.for_classes([1, 2, 3]).predict_proba(chances.log())
    torch.testing.assert_close(actual, torch.tensor([[0.3, 0.2, 0.5]]))


def test_a_narrow_gaussian_is_cross_entropy():
    logits, target = torch.randn(4, 8, 3), torch.randint(4, (4, 3))
    loss = HLGaussLoss.for_classes(range(4), sigma=0.01)
    torch.testing.assert_close(loss(logits, target), F.cross_entropy(logits, target + 2))


@pytest.mark.parametrize("sample", [[7], [0] * 50 + [100, 200], [1, 2, 3] + [500] * 50])
def test_tied_quantiles_are_harmless(sample):
    bins, target = hl_gauss_bins(Bins.from_quantiles(sample, heads=1, bins=12)), torch.tensor(sample).float()
    labels = soft_labels(bins, torch.cat([target, torch.tensor([-1e9, 1e9])]))
    torch.testing.assert_close(labels.sum(1), torch.ones(len(labels)).double())
    torch.testing.assert_close(hl_gauss_probabilities(labels.log(), bins).sum(1), labels.sum(1))
    commonest = target.mode().values[None]
    assert HLGaussLoss(bins).predict(soft_labels(bins, commonest).log(), "median") == commonest


def test_an_ignored_nan_stays_out_of_the_gradient():
    loss = HLGaussLoss.equal_width(0, 1, bins=4, ignore_index=math.nan)
    logits = torch.randn(2, 8, requires_grad=True)
    loss(logits, torch.tensor([0.3, math.nan])).backward()
    assert logits.grad[0].isfinite().all() and not logits.grad[1].any()


@pytest.mark.parametrize(
    ("message", "mistake"),
    [
        ("one head", lambda: HLGaussLoss(Bins.random(0, 1))),
        ("sigma", lambda: HLGaussLoss.for_classes([1, 2], sigma=0)),
        ("low below high", lambda: HLGaussLoss.equal_width(1, 0)),
    ],
)
def test_mistakes_are_named(message, mistake):
    with pytest.raises(ValueError, match=message):
        mistake()
