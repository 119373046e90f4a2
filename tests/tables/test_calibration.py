import pytest
import torch
from scipy.optimize import minimize_scalar

from losswright.tables.targets import Levels
from losswright.tables.targets.classes import PRIORS, TEMPERATURE


def target_for(metric):
    return Levels("y", labels=(1, 2, 10), values=(1.0, 2.0, 10.0)).with_metric(metric)


@pytest.mark.parametrize(
    ("metric", "value"), [("accuracy", 1), ("mae", 2), ("rmse", 4.4), ("balanced-accuracy", 10)]
)
def test_the_decoder_suits_the_metric(metric, value):
    predictions, priors = torch.tensor([[[0.4], [0.25], [0.35]]]), {PRIORS: torch.tensor([[0.5, 0.4, 0.1]])}
    assert target_for(metric).decide(predictions, priors).values.item() == pytest.approx(value)


@pytest.mark.parametrize("scale", [0.02, 1, 50])
def test_calibration_finds_the_temperature_of_least_log_loss(scale):
    generator, target = torch.Generator().manual_seed(0), target_for("log-loss")
    logits = 2 * torch.randn(1, 3, 4000, generator=generator)
    y = torch.multinomial(logits[0].T.softmax(1), 1, generator=generator).T
    state = {TEMPERATURE: torch.ones(1)}
    state = target.calibrate(scale * logits, y, torch.ones(1, 4000), state, rounds=12)
    best = minimize_scalar(
        lambda t: torch.nn.functional.cross_entropy(t * logits.double(), y).item(), bounds=(0, 9)
    )
    assert scale / state[TEMPERATURE].item() == pytest.approx(best.x, rel=0.01)


def test_a_holdout_without_mistakes_does_not_give_certainty():
    target, state, y = target_for("log-loss"), {TEMPERATURE: torch.ones(1)}, torch.arange(12)[None] % 3
    scores = torch.nn.functional.one_hot(y).mT.float()
    state = target.calibrate(scores, y, torch.ones(1, 12), state, rounds=30)
    assert 0.9 < target.predict(scores, state).max() < 0.99
