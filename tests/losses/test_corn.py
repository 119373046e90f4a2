import pytest
import torch
from coral_pytorch import dataset, losses

from losswright.losses.corn import CORNLoss, corn_loss, corn_probabilities


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("rows", "classes", "present"), [(1, 2, 2), (40, 6, 6), (9, 16, 3)])
def test_matches_the_authors_package(rows, classes, present):
    logits = torch.randn(rows, classes - 1, dtype=torch.float64, requires_grad=True)
    target = torch.randint(present, (rows,))
    ours, theirs = corn_loss(logits, target), losses.corn_loss(logits, target, classes)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, logits), torch.autograd.grad(theirs, logits))


def test_the_median_is_the_authors_prediction():
    logits = torch.randn(200, 5) + 1
    median = (CORNLoss().predict_proba(logits).cumsum(1) < 0.5).sum(1)
    assert torch.equal(median, dataset.corn_label_from_logits(logits))


def test_a_rows_loss_is_the_negative_log_of_its_labels_probability():
    logits, target = 8 * torch.randn(6, 4, 3), torch.randint(5, (6, 3))
    chances = corn_probabilities(logits)
    torch.testing.assert_close(chances.sum(1), torch.ones(6, 3))
    own = chances.gather(1, target[:, None])[:, 0]
    torch.testing.assert_close(corn_loss(logits, target, reduction="none"), -own.log())


def test_huge_logits_give_the_exact_loss():
    assert corn_loss(torch.tensor([[-1e4, 1e4, 1e4]]), torch.tensor([1]), reduction="sum") == 2e4


@pytest.mark.parametrize("label", [-1, 3])
def test_the_function_never_gives_a_bad_label_a_finite_loss(label):
    assert corn_loss(torch.zeros(2, 2), torch.tensor([0, label])).isnan()
