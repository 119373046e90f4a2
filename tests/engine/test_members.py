"""A member of a stack is the same network trained alone by a plain torch loop."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from coral_pytorch.losses import corn_loss
from torch import nn

import losswright as lw
from losswright.engine import Member, Schedule, Tensors, loop, train
from losswright.engine.batches import Batches
from losswright.functional import Bins, hl_gauss_bins
from losswright.networks import MLP, Backbone, Dense, Towers
from losswright.options import TASKS
from losswright.recipes import BUILT_IN, DCCA, Problem
from losswright.tables.targets import KINDS, Views

ROWS, LEVELS = 70, (2.0, 3.0, 5.0, 6.0)
SCHEDULE = Schedule(epochs=3, steps=4, batch_size=16)
CPU = torch.device("cpu")


def mlp(sizes, activation="relu"):
    return MLP(sizes[0], tuple(Dense(units, activation) for units in sizes[1:-1]), sizes[-1])


def problem_of(task):
    levels = () if task == "regression" else LEVELS
    return Problem(KINDS[task]("y", labels=levels, values=levels), ROWS, (False,) * 3, 3, 4)


def data(task):
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(ROWS, 5, generator=generator)
    value = inputs[:, 0] + 0.3 * torch.randn(ROWS, generator=generator)
    target = value if task == "regression" else torch.bucketize(value, torch.tensor([-0.7, 0, 0.7]))
    sources = torch.arange(ROWS) % 3
    target = torch.where(sources == 2, -target if task == "regression" else 3 - target, target)
    consensus = value if task == "regression" else (value[:, None] * torch.arange(4)).softmax(1)
    columns = {"target": target, "consensus": consensus, "rows": torch.arange(ROWS), "sources": sources}
    return Tensors(inputs, columns | {"confidence": 0.5 + sources / 2}, problem_of(task))


def always_better():
    epochs = iter(range(1000))
    return lambda outputs, rows, mask, state: (outputs.flatten(1).sum(1) * 0 + next(epochs), {}, {})


def members_for(recipe, problem, target):
    members = []
    for n, rate in enumerate([0.003, 0.03, 0.01]):
        rows, setting = np.arange(n, 60 - 3 * n), dict(recipe.settings[n % len(recipe.settings)])
        decay = setting.pop("weight_decay", 0.0)
        state = recipe.start(problem, target[rows]) | {name: torch.tensor(v) for name, v in setting.items()}
        members.append(Member(rows, np.arange(60, ROWS - n), n, 10 + n, rate, decay, state))
    return members


def plain_network(weights, activation=nn.ReLU, prefix=""):
    layers = []
    for n in range(sum(name.startswith(prefix) for name in weights) // 2):
        weight = weights[f"{prefix}{n}.weight"][0]
        layers += [nn.Linear(*weight.shape), activation()]
        layers[-2].load_state_dict({"weight": weight.T, "bias": weights[f"{prefix}{n}.bias"][0, :, 0]})
    return nn.Sequential(*layers[:-1])


def train_alone(model, loss_of, member, schedule):
    pace = {"lr": member.learning_rate, "weight_decay": member.weight_decay}
    optimizer = torch.optim.AdamW(model.parameters(), **pace)
    if schedule.momentum is not None:
        optimizer = torch.optim.SGD(model.parameters(), momentum=schedule.momentum, **pace)
    batches = Batches([member.train], [member.order_seed], schedule.steps, schedule.batch_size, CPU)
    for _ in range(schedule.epochs):
        for rows in batches.next_epoch()[:, 0]:
            optimizer.zero_grad()
            loss_of(rows).backward()
            optimizer.step()


def plain_criterion(name, task, model, table, member):
    """Each recipe's loss from torch, a peer, or the public Module."""
    y, sources, state = table.columns["target"], table.columns["sources"], member.state
    values = y if task == "regression" else torch.tensor(LEVELS)[y]
    own = values[member.train]

    def baseline(out, rows):
        return F.mse_loss(out[:, 0], y[rows]) if task == "regression" else F.cross_entropy(out, y[rows])

    if name in ("label-diversity", "rvc", "hl-gauss"):
        kind, recipe = lw.HLGaussLoss if name == "hl-gauss" else lw.LabelDiversityLoss, BUILT_IN[name]
        if task == "ordinal":
            binned = kind.for_classes(LEVELS)
        elif name == "hl-gauss":
            binned = kind(hl_gauss_bins(Bins.from_quantiles(own, heads=1, bins=recipe.bins)))
        else:
            binned = kind.from_quantiles(own, heads=recipe.heads, bins=recipe.bins)
        return lambda out, rows: binned(out, values[rows])
    if name == "covariance":
        penalty = lw.CovarianceLoss(model[-1], strength=float(state["strength"]))
        return lambda out, rows: baseline(out, rows) + penalty(y[rows])
    if name == "mse" and task == "ordinal":
        return lambda out, rows: F.mse_loss(out[:, 0], (values[rows] - own.mean()) / own.std(correction=0))
    if name == "lap":
        pace = {"history_length": 2, "warmup_iters": 2, "discrete_amount": float(state["discrete_amount"])}
        lap = lw.LAPLoss(nn.CrossEntropyLoss(reduction="none"), sources=range(3), **pace)
        return lambda out, rows: lap(out, y[rows], sources[rows])
    if name == "annotator":
        model.register_parameter("skill", (annotator := lw.AnnotatorLoss(3, 4)).skill)
        model.register_parameter("confusion", annotator.confusion)
        return lambda out, rows: annotator(out, y[rows], sources[rows])
    if name == "consensus":
        agreed, confidence = table.columns["consensus"], table.columns["confidence"]
        loss = F.mse_loss if task == "regression" else F.cross_entropy
        return lambda out, rows: (
            loss(out.squeeze(1), agreed[rows], reduction="none") * confidence[rows]
        ).mean()
    cb2, cb3 = lw.CB2Loss(total_steps=12), lw.CB3Loss(ROWS, 4)
    return {
        "ce": baseline,
        "ce-wd": baseline,
        "mse": baseline,
        "sse": lambda out, rows: 2 * F.mse_loss(out.sigmoid(), F.one_hot(y[rows], 4).float()),
        "label-smoothing": lambda out, rows: F.cross_entropy(out, y[rows], label_smoothing=0.1),
        "gce": lambda out, rows: ((1 - out.softmax(1)[range(len(rows)), y[rows]] ** 0.7) / 0.7).mean(),
        "huber": lambda out, rows: F.huber_loss(out[:, 0], y[rows], delta=0.5),
        "cb1": lambda out, rows: lw.CB1Loss()(out, y[rows]),
        "cb2": lambda out, rows: cb2(out, y[rows]),
        "cb3": lambda out, rows: cb3(out, y[rows], rows),
        "corn": lambda out, rows: corn_loss(out, y[rows], 4),
    }[name]


# LAPLoss estimates a regression target's scale as it goes, while the recipe knows it: see the test after.
CASES = [
    (name, task)
    for name in BUILT_IN
    for task in BUILT_IN[name].tasks
    if task in TASKS and (name, task) != ("lap", "regression")
]


def check_recipe(name, task, schedule=SCHEDULE, activation="relu", criterion_of=plain_criterion):
    recipe, table = BUILT_IN[name](), data(task)
    if name == "lap":
        recipe = BUILT_IN[name](history_length=2, warmup_iters=2, settings=({"discrete_amount": 0.2},))
    problem = problem_of(task)
    network = mlp((5, 7, 6, recipe.width(problem)), activation)
    members = members_for(recipe, problem, table.columns["target"])
    trained = train(network, recipe, always_better(), table, members, schedule)
    for n, member in enumerate(members):
        kind = {"relu": nn.ReLU, "sigmoid": nn.Sigmoid}[activation]
        model = plain_network(network.initial([member.weights_seed])[0], kind)
        start, criterion = model(table.inputs).detach(), criterion_of(name, task, model, table, member)
        train_alone(model, lambda rows: criterion(model(table.inputs[rows]), rows), member, schedule)  # noqa: B023
        stacked = plain_network({key: weight[n:] for key, weight in trained.weights.items()}, kind)
        torch.testing.assert_close(stacked(table.inputs), model(table.inputs), atol=2e-4, rtol=1e-3)
        assert (model(table.inputs) - start).abs().max() > 2e-3


@pytest.mark.parametrize(("name", "task"), CASES)
def test_a_member_equals_a_plain_loop(name, task):
    check_recipe(name, task)


def test_lap_in_regression_equals_a_plain_loop_on_the_pure_functions():
    def criterion_of(name, task, model, table, member):
        pure, states = lw.functional, [lw.functional.lap_state(3, 1)]

        def criterion(out, rows):
            y, sources = table.columns["target"][rows], table.columns["sources"][rows]
            evidence = pure.value_surprise(out[:, 0], y), sources
            weights, states[0] = pure.lap_step(
                states[0], *evidence, history_length=2, warmup_iters=2, discrete_amount=0.2
            )
            return (weights * (out[:, 0] - y) ** 2).mean()

        return criterion

    check_recipe("lap", "regression", criterion_of=criterion_of)


@pytest.mark.parametrize("name", ["ce-wd", "cb3", "covariance"])
def test_so_it_does_with_sgd_and_sigmoid_units(name):
    check_recipe(name, "classification", replace(SCHEDULE, momentum=0.7), "sigmoid")


def test_so_do_deep_cca_towers():
    network, inputs = (
        Towers((mlp((3, 6, 2)), mlp((2, 6, 2)))),
        data("regression").inputs,
    )
    members = [Member(np.arange(60), np.arange(60, 70), seed, seed, 0.01) for seed in range(2)]
    schedule = replace(SCHEDULE, momentum=0.5)
    trained = train(
        network,
        DCCA(),
        always_better(),
        Tensors(inputs, {}, Problem(Views("views", components=2), ROWS, (), 3, 4)),
        members,
        schedule,
    )
    towers = nn.ModuleList(plain_network(network.initial([1])[0], prefix=f"{n}.") for n in range(2))
    criterion = lw.DCCALoss(DCCA.epsilon, power=2)
    train_alone(
        towers,
        lambda rows: criterion(towers[0](inputs[rows, :3]), towers[1](inputs[rows, 3:])),
        members[1],
        schedule,
    )
    torch.testing.assert_close(trained.weights["1.0.weight"][1], towers[1][0].weight.T, atol=1e-5, rtol=1e-4)


def test_so_does_a_backbone_with_batch_norm_dropout_and_a_frozen_layer():
    def make():
        return nn.Sequential(
            nn.Linear(5, 8).requires_grad_(False), nn.Linear(8, 8), nn.BatchNorm1d(8), nn.Dropout(0.3)
        )

    table, schedule = data("classification"), replace(SCHEDULE, momentum=0.5, seed=4)
    member, before = Member(np.arange(60), np.arange(60, 70), 3, 4, 0.05), torch.get_rng_state()
    trained = train(
        Backbone((5,), False, 4, make),
        BUILT_IN["ce"](),
        always_better(),
        table,
        [replace(member, learning_rate=0.2), member],
        schedule,
    )
    assert torch.equal(torch.get_rng_state(), before)

    torch.manual_seed(3)
    model = nn.Sequential(make(), nn.Linear(8, 4))
    torch.manual_seed(4)
    train_alone(
        model,
        lambda rows: F.cross_entropy(model(table.inputs[rows]), table.columns["target"][rows]),
        member,
        schedule,
    )
    for name, tensor in model[0].state_dict().items():
        torch.testing.assert_close(trained.weights[f"body.{name}"][1], tensor)


def run_stack(name, members, validate=None, schedule=SCHEDULE):
    return train(
        mlp((5, 7, 4)),
        BUILT_IN[name](),
        validate or always_better(),
        data("classification"),
        members,
        schedule,
    )


def stack_of(name):
    problem = problem_of("classification")
    return members_for(BUILT_IN[name](), problem, data("classification").columns["target"])


@pytest.mark.parametrize("name", ["ce", "cb3", "covariance", "lap"])
def test_a_diverged_member_is_reported_and_harms_no_other(name):
    members = stack_of(name)
    healthy = run_stack(name, members)
    mixed = run_stack(name, [members[0], replace(members[1], learning_rate=1e30), members[2]])
    assert mixed.diverged.tolist() == [False, True, False]
    for key, weight in healthy.weights.items():
        assert torch.equal(weight[[0, 2]], mixed.weights[key][[0, 2]])


@pytest.mark.parametrize("shrinks", [False, True])
def test_each_member_stops_on_its_own_and_keeps_its_best_epoch(monkeypatch, shrinks):
    monkeypatch.setattr(loop, "_RECORDING_SECONDS", 0 if shrinks else 1e9)
    members, peaks, sizes = stack_of("cb3"), torch.tensor([2, 7, 4]), []

    def validate(outputs, rows, mask, state):
        sizes.append(len(outputs))
        merit = -(len(sizes) - peaks[10 - mask.sum(1).long()]).abs().float()
        return merit, {"score": merit}, {}

    trained = run_stack("cb3", members, validate, replace(SCHEDULE, epochs=20, patience=2))
    assert (trained.best_epoch.tolist(), trained.last_epoch.tolist()) == ([2, 7, 4], [4, 9, 6])
    assert sizes == ([3, 3, 3, 3, 2, 2, 1, 1, 1] if shrinks else [3] * 9)
    assert trained.history["score"].isfinite().sum(1).tolist() == [4, 9, 6]
    for n, member in enumerate(members):
        alone = run_stack("cb3", [member], schedule=replace(SCHEDULE, epochs=int(peaks[n])))
        torch.testing.assert_close(trained.weights["0.weight"][n], alone.weights["0.weight"][0])
        torch.testing.assert_close(trained.state["leads"][n], alone.state["leads"][0])


def test_every_epoch_shows_a_member_all_its_rows_and_no_others():
    rows = [np.arange(10, 47), np.arange(100, 130)]
    batches = Batches(rows, [0, 1], steps=5, size=8, device=CPU)
    epochs = [batches.next_epoch() for _ in range(4)]
    for member, own in enumerate(rows):
        assert all(set(epoch[:, member].flatten().tolist()) == set(own) for epoch in epochs)
        assert len({frozenset(epoch[0, member].tolist()) for epoch in epochs}) == 4


@pytest.mark.parametrize(("name", "task"), [*CASES, ("lap", "regression")])
def test_a_step_reads_no_value_on_the_host(name, task):
    """Meta tensors have no values, so a step that asked for one, and made a GPU wait, would raise."""
    recipe, table = BUILT_IN[name](), data(task)
    problem = problem_of(task)
    members = members_for(recipe, problem, table.columns["target"])
    on_meta = Tensors(
        table.inputs.to("meta"), {key: column.to("meta") for key, column in table.columns.items()}, problem
    )
    stack = loop.Stack(
        mlp((5, 7, recipe.width(problem))), recipe, on_meta, members, replace(SCHEDULE, steps=1)
    )
    assert stack.run_epoch()
    assert stack._gradients is not None and all(weight.is_meta for weight in stack.weights.values())
