"""Plain training and both LAP rules, with their defaults, on sources that are wrong or only hard."""

import numpy as np
import torch
from torch import nn

from benchmarks.harness import publish
from benchmarks.plasticity_tasks import CONDITIONS, DATA, TEST_ROWS
from benchmarks.quality import data_folder
from losswright import LAPLoss, LossAdaptedPlasticity

METHODS, SEEDS, BATCH = ("plain", "published", "safe"), range(3), 32
MUTED = 0.5
USUAL = ("random labels", "30% wrong", "own targets")
RUNS = {
    "digits": (*USUAL, "other scanner"),
    "house prices": (*USUAL, "shifted inputs"),
    "2 of 200 tags": ("random labels", "own targets"),
    "2 of 500 tags": ("one with random labels", "shifted inputs"),
    "10,000 classes": ("one with random labels", "own targets"),
    "50,000 classes": ("one with random labels",),
}


def train(task, method):
    """The held-out loss at the last step, and each source's weight then."""
    network = nn.Sequential(
        nn.Linear(task.x.shape[1], task.hidden), nn.ReLU(), nn.Linear(task.hidden, task.outputs)
    )
    optimizer, base = (
        torch.optim.Adam(network.parameters(), task.rate, fused=True),
        task.criterion(reduction="none"),
    )
    rule = LAPLoss(base) if method == "safe" else LossAdaptedPlasticity()
    for rows in torch.randint(len(task.x) - TEST_ROWS, (task.steps, BATCH)):
        outputs, y, sources = network(task.x[rows]).squeeze(1), task.y[rows], task.sources[rows]
        if method == "safe":
            loss = rule(outputs, y, sources)
        else:
            loss = (rule(base(outputs, y), sources) if method == "published" else base(outputs, y)).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    with torch.no_grad():
        held_out = zip(task.x[-TEST_ROWS:].split(100), task.y[-TEST_ROWS:].split(100), strict=True)
        loss = sum(base(network(x).squeeze(1), y).sum().item() for x, y in held_out) / TEST_ROWS
    return loss, {record["source"]: record["weight"] for record in rule.report()}


def spread(values):
    return f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}"


def measure(folder, data, condition):
    runs = {method: [] for method in METHODS}
    for seed in SEEDS:
        torch.manual_seed(seed)
        task = DATA[data](folder)
        CONDITIONS[condition](task)
        for method in METHODS:
            torch.manual_seed(seed)
            runs[method].append(train(task, method))
    row = {"data": data, "sources": condition}
    row |= {f"held-out loss, {method}": spread([loss for loss, _ in runs[method]]) for method in METHODS}
    for kind, is_wrong in ("wrong", True), ("right", False):
        for method in METHODS[1:]:
            weights = [item for _, weights in runs[method] for item in weights.items()]
            muted = [weight < MUTED for source, weight in weights if (source < task.wrong) == is_wrong]
            row[f"{kind} sources muted, {method}"] = f"{sum(muted)} of {len(muted)}" if muted else ""
    print(*row.values(), sep=" | ", flush=True)
    return row


if __name__ == "__main__":
    torch.set_num_threads(1)
    folder = data_folder(__doc__)
    rows = [measure(folder, data, condition) for data in RUNS for condition in RUNS[data]]
    publish("plasticity_sources", rows, arguments="--data FOLDER")
