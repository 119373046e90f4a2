"""Dropout, the rate's schedule and the moving average, against torch's own."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.optim import swa_utils

from losswright.engine import Member, train
from losswright.engine.batches import Batches
from losswright.networks import MLP, Dense, Dropout, Layer
from losswright.recipes import CrossEntropy
from tests.engine.test_members import CPU, SCHEDULE, always_better, data, mlp, plain_network

MEMBERS = [Member(np.arange(60 - n), np.arange(60, 70), n, 10 + n, 0.03 / (1 + n), 0.2) for n in range(3)]


@pytest.mark.parametrize("momentum", [None, 0.5])
def test_a_cosine_schedule_and_a_moving_average_equal_torchs(momentum):
    schedule = replace(SCHEDULE, epochs=10, momentum=momentum, beta2=0.9, cosine=True, averaging=2.5)
    table, network, member = data("classification"), mlp((5, 7, 4), "silu"), MEMBERS[1]
    trained = train(network, CrossEntropy(), always_better(), table, MEMBERS, schedule)

    model = plain_network(network.initial([member.weights_seed])[0], nn.SiLU)
    pace = {"lr": member.learning_rate, "weight_decay": member.weight_decay}
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.9), **pace)
    if momentum:
        optimizer = torch.optim.SGD(model.parameters(), momentum=momentum, **pace)
    shares = [0.5, *(math.cos(math.pi * step / 80) ** 2 for step in range(1, 41))]
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, shares.__getitem__)
    average = swa_utils.AveragedModel(model, multi_avg_fn=swa_utils.get_ema_multi_avg_fn(0.9))
    batches = Batches([member.train], [member.order_seed], 4, 16, CPU)
    for rows in torch.cat([batches.next_epoch()[:, 0] for _ in range(10)]):
        optimizer.zero_grad()
        F.cross_entropy(model(table.inputs[rows]), table.columns["target"][rows]).backward()
        optimizer.step()
        scheduler.step()
        average.update_parameters(model)
    torch.testing.assert_close(trained.weights["0.weight"][1], average.module[0].weight.T)


def test_dropout_draws_anew_each_step_keeps_the_mean_and_rests_in_prediction():
    torch.manual_seed(0)
    x, layer = torch.ones(2, 100, 100), Dropout(0.25)
    first, second = (layer.forward({}, x, training=True) for _ in range(2))
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(0.25**2, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert torch.equal(layer.forward({}, x, training=False), x)


def test_a_member_with_dropout_is_the_same_in_any_stack():
    def weights(members, share=0.3):
        network = MLP(5, (Dense(7, "silu"), Dropout(share)), 4)
        trained = train(network, CrossEntropy(), always_better(), data("classification"), members, SCHEDULE)
        return trained.weights["0.weight"][-1]

    torch.testing.assert_close(weights(MEMBERS), weights(MEMBERS[-1:]))
    assert not torch.allclose(weights(MEMBERS), weights(MEMBERS, share=0), atol=1e-3)


def test_a_layer_without_a_written_backward_pass_trains_by_autograd():
    class Plain(Dense):
        traced = Layer.traced

        def forward(self, weights, x, training):
            return F.silu(weights["weight"].mT @ x + weights["bias"])

    written, automatic = (
        train(network, CrossEntropy(), always_better(), data("classification"), MEMBERS, SCHEDULE).weights
        for network in (MLP(5, (kind(7, "silu"), kind(6, "silu")), 4) for kind in (Dense, Plain))
    )
    torch.testing.assert_close(written, automatic)
