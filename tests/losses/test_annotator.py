import pytest
import torch
from torch import nn

from losswright import AnnotatorLoss


@pytest.mark.parametrize("seed", range(4))
def test_a_plain_loop_learns_the_truth_and_who_swaps_classes(seed):
    torch.manual_seed(seed)
    truth, sources = torch.randint(3, (900,)), torch.randint(3, (900,))
    x = torch.randn(900, 3) + 3 * torch.eye(3)[truth]
    target = torch.where(sources == 2, torch.tensor([1, 0, 2])[truth], truth)
    network, criterion = nn.Linear(3, 3), AnnotatorLoss(3, 3)
    optimizer = torch.optim.Adam([*network.parameters(), *criterion.parameters()], 0.02)
    for _ in range(300):
        optimizer.zero_grad()
        criterion(network(x), target, sources).backward()
        optimizer.step()
    assert network(x).softmax(1)[range(900), truth].mean() > 0.85  # cross-entropy would stop near 0.75
    assert criterion.matrices.argmax(2).tolist() == [[0, 1, 2], [0, 1, 2], [1, 0, 2]]


def test_each_pixel_takes_its_rows_source():
    criterion = AnnotatorLoss(2, 3, reduction="none")
    nn.init.normal_(criterion.confusion, std=0.1)
    logits, target, sources = torch.randn(2, 3, 4), torch.randint(3, (2, 4)), torch.tensor([1, 0])
    each = torch.stack([criterion(logits[..., k], target[:, k], sources) for k in range(4)], 1)
    torch.testing.assert_close(criterion(logits, target, sources), each)


@pytest.mark.parametrize("options", [{"accuracy": 0.2}, {"accuracy": 1}, {"prior": -1}])
def test_settings_out_of_range_are_refused(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        AnnotatorLoss(2, 3, **options)
