import math

import pytest
import torch
from sklearn import metrics

from losswright.models import masked_mae, masked_mape, masked_rmse

PEERS = {
    masked_mae: metrics.mean_absolute_error,
    masked_rmse: metrics.root_mean_squared_error,
    masked_mape: metrics.mean_absolute_percentage_error,
}
every_score = pytest.mark.parametrize("score", PEERS)


@every_score
@pytest.mark.parametrize(("missing", "marker"), [(0.0, 0.0), (-1.0, -1.0), (0.0, math.nan), (None, math.nan)])
def test_missing_readings_count_for_nothing(score, missing, marker):
    torch.manual_seed(0)
    forecast, target = 30 * torch.randn(2, 4, 5, 3, dtype=torch.float64)
    present = torch.rand(target.shape) < 0.7
    expected = PEERS[score](target[present], forecast[present])
    forecast[~present], target[~present] = math.inf, marker
    error = score(forecast.requires_grad_(), target, missing=missing)
    assert error.item() == pytest.approx(expected, rel=1e-12)
    error.backward()
    assert forecast.grad.isfinite().all()
    assert torch.equal(forecast.grad != 0, present)


def test_zeros_can_be_readings():
    assert masked_mae(torch.tensor([3.0, 5.0]), torch.tensor([0.0, 4.0]), missing=None) == 2


@every_score
@pytest.mark.parametrize("target", [torch.zeros(3), torch.ones(3)], ids=["no readings", "no error"])
def test_nothing_to_learn_gives_zero_and_a_zero_gradient(score, target):
    forecast = torch.ones(3, requires_grad=True)
    error = score(forecast, target)
    error.backward()
    assert error == 0
    assert torch.equal(forecast.grad, torch.zeros(3))


@every_score
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.uint8])
def test_narrow_types_neither_overflow_nor_wrap(score, dtype):
    forecast, target = torch.full((100_000,), 32, dtype=dtype), torch.full((100_000,), 64, dtype=dtype)
    assert score(forecast, target).item() == pytest.approx(PEERS[score]([64], [32]))


@every_score
def test_shapes_never_broadcast(score):
    with pytest.raises(ValueError, match=r"shape of input, \(4, 1\), got \(4,\)"):
        score(torch.ones(4, 1), torch.ones(4))
