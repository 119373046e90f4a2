"""Probabilities as the target give the expected loss. The contract suite holds them to its oracles too."""

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.testing import assert_close

from losswright import CB1Loss, CB3Loss, CORNLoss, HLGaussLoss, LabelDiversityLoss
from losswright.functional import Bins, cb1_loss, label_diversity_loss

CLASSES = 5
# Each loss from its options, and its number of logits.
LOSSES = {
    "cb1": (CB1Loss, 5),
    "cb1-sigmoid": (lambda **options: CB1Loss(0.6, space="sigmoid", **options), 5),
    "label-diversity": (lambda **options: LabelDiversityLoss.one_against_sides(CLASSES, **options), 13),
    "hl-gauss": (lambda **options: HLGaussLoss.for_classes(range(CLASSES), **options), 9),
    "corn": (CORNLoss, 4),
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def with_gradient(loss_of, logits):
    logits = logits.clone().requires_grad_()
    loss = loss_of(logits)
    return loss, torch.autograd.grad(loss.sum(), logits)[0]


def one_hot(labels, classes=CLASSES):
    return F.one_hot(labels, classes).movedim(-1, 1).float()


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize("reduction", ["mean", "none"])
def test_one_hot_rows_count_as_their_labels_with_weights_and_further_axes(name, reduction):
    make, width = LOSSES[name]
    loss = make(weight=torch.linspace(0, 3, CLASSES), reduction=reduction)
    logits, labels = 2 * torch.randn(6, width, 3), torch.randint(CLASSES, (6, 3))
    assert_close(*(with_gradient(lambda x, y=y: loss(x, y), logits) for y in (one_hot(labels), labels)))


@pytest.mark.parametrize("name", LOSSES)
def test_mixup_gives_the_mix_of_the_two_losses(name):
    make, width = LOSSES[name]
    loss = make(weight=torch.linspace(1, 3, CLASSES), reduction="none")
    logits, (a, b) = 2 * torch.randn(40, width), torch.randint(CLASSES, (2, 40))
    assert_close(
        with_gradient(lambda x: loss(x, 0.3 * one_hot(a) + 0.7 * one_hot(b)), logits),
        with_gradient(lambda x: 0.3 * loss(x, a) + 0.7 * loss(x, b), logits),
    )


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(2, 9), st.floats(0, 3), st.sampled_from(["logits", "sigmoid"]))
def test_cb1_is_the_expectation_also_where_outputs_tie(seed, classes, margin, space):
    torch.manual_seed(seed)
    logits, chances = torch.randint(-2, 3, (8, classes)).double(), torch.randn(8, classes).double().softmax(1)
    loss = CB1Loss(margin, space=space, reduction="none")
    assert_close(
        with_gradient(lambda x: loss(x, chances), logits),
        with_gradient(
            lambda x: sum(p * loss(x, torch.full((8,), k)) for k, p in enumerate(chances.T)), logits
        ),
    )


@pytest.mark.parametrize("mask", [-1e9, torch.finfo(torch.float32).min])
def test_cb1_is_as_precise_beside_masked_classes_and_large_logits(mask):
    logits, chances = 1000 + torch.randn(30, 4), torch.randn(30, 4).softmax(1)
    loss, gradient = with_gradient(
        lambda x: cb1_loss(F.pad(x, (0, 2), value=mask), F.pad(chances, (0, 2)), reduction="none"), logits
    )
    assert_close(loss, cb1_loss(logits.double(), chances, reduction="none").float())
    assert gradient.isfinite().all()


def test_cb1_gives_no_loss_or_gradient_to_a_row_that_leads():
    labels = torch.arange(50) % CLASSES
    logits = torch.rand(50, CLASSES) + 2.1 * one_hot(labels)
    assert not any(part.any() for part in with_gradient(lambda x: cb1_loss(x, one_hot(labels)), logits))


def test_cb1_builds_no_table_of_classes_by_classes():
    logits, labels = torch.randn(2, 300_000), torch.tensor([7, 11])  # such a table would take 720 GB
    assert_close(cb1_loss(logits, one_hot(labels, 300_000)), cb1_loss(logits, labels))


def test_cb3_learns_the_expected_lead_whatever_the_class_weights():
    criterion = CB3Loss(num_samples=1, num_classes=2, weight=torch.tensor([1.0, 9.0]))
    criterion(torch.tensor([[2.0, 0.0]]), torch.tensor([[0.75, 0.25]]), torch.tensor([0]))
    assert criterion.confidence.item() == pytest.approx(0.1 * (0.75 * 2 - 0.25 * 2))


def test_bins_without_classes_need_to_be_told_what_the_columns_stand_for():
    loss = LabelDiversityLoss.equal_width(0, 10)
    logits, chances = torch.randn(4, loss.out_features), torch.tensor([[0.25, 0.75]]).expand(4, 2)
    with pytest.raises(ValueError, match=r"not built for classes.*classes="):
        loss(logits, chances)
    with pytest.raises(ValueError, match=r"classes must be finite and within.*Got 11"):
        loss(logits, chances, classes=[1.5, 11])
    expected = 0.25 * loss(logits, torch.full((4,), 1.5)) + 0.75 * loss(logits, torch.full((4,), 8.0))
    assert_close(loss(logits, chances, classes=[1.5, 8]), expected)


def test_the_pure_function_gives_nan_for_a_class_out_of_range():
    bins, chances = Bins.for_classes([1, 2]), torch.tensor([[0.5, 0.5]])
    logits = torch.zeros(1, bins.out_features)
    assert label_diversity_loss(logits, chances, bins, classes=torch.tensor([1, 3])).isnan()
