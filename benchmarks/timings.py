"""Time and peak memory of every feature, through each interface, on a small and a large input. Linux only."""

import re
import tempfile
from functools import partial
from pathlib import Path

import torch
from torch import nn

import losswright as lw
from benchmarks.commands import made_up, run
from benchmarks.harness import duration, publish, race
from losswright import functional as pure
from losswright.options import TASKS
from losswright.recipes import choose_recipes

BATCHES, TABLES = (48, 6000), ((600, 12), (30_000, 40))
ESTIMATORS = dict(zip(TASKS, (lw.NeuralClassifier, lw.NeuralOrdinal, lw.NeuralRegressor), strict=True))


def losses(rows):
    """Each loss as a function and as a Module: 12 classes or levels, 96 features, 30 sources."""
    y, index, sources = torch.randint(12, (rows,)), torch.arange(rows), torch.randint(30, (rows,))
    diverse, layer = lw.LabelDiversityLoss.for_classes(range(12)), nn.Linear(96, 12)
    sizes = 12, 12, 96, diverse.out_features
    z, other, features, heads = (torch.randn(rows, size, requires_grad=True) for size in sizes)
    each = nn.CrossEntropyLoss(reduction="none")
    leads, step, safe = torch.zeros(rows, 12), torch.tensor(5), pure.lap_state(30, 12)
    published, penalty = pure.plasticity_state(30), lw.CovarianceLoss(layer)
    weighting = lw.LossAdaptedPlasticity()

    def lap():
        return (pure.lap_step(safe, pure.class_surprise(z, y), sources, y)[0] * each(z, y)).mean()

    return {
        "CB1": (partial(pure.cb1_loss, z, y), partial(lw.CB1Loss(), z, y)),
        "CB2": (lambda: pure.cb2_loss(z, y, step, 10)[0], partial(lw.CB2Loss(10), z, y)),
        "CB3": (lambda: pure.cb3_loss(z, y, index, leads)[0], partial(lw.CB3Loss(rows, 12), z, y, index)),
        "label diversity": (
            partial(pure.label_diversity_loss, heads, y, diverse.bins),
            partial(diverse, heads, y),
        ),
        "LAP, safe rule": (lap, partial(lw.LAPLoss(each), z, y, sources)),
        "LAP, published rule": (
            lambda: pure.loss_adapted_plasticity(published, each(z, y), sources)[0].mean(),
            lambda: weighting(each(z, y), sources).mean(),
        ),
        "Covariance Loss": (
            partial(pure.covariance_loss, features, y, layer.weight),
            lambda: (layer(features), penalty(y))[1],
        ),
        "Deep CCA": (partial(pure.dcca_loss, z, other), partial(lw.DCCALoss(), z, other)),
        "Eckart-Young": (partial(pure.eckart_young_loss, z, other), partial(lw.EckartYoungLoss(), z, other)),
    }


def in_process(call, **pace):
    """The median time, and how far the process grew."""

    def kilobytes(name):
        return int(re.search(rf"{name}:\s+(\d+)", Path("/proc/self/status").read_text())[1])

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, seconds = kilobytes("VmRSS"), race({"": call}, **pace)[""]
    return f"{duration(seconds)}, +{max(0, kilobytes('VmHWM') - before) / 1024:.0f} MB"


def loss_cells(rows):
    for name, forms in losses(rows).items():
        for interface, loss in zip(("function", "Module"), forms, strict=True):
            yield f"{name}, {interface}", in_process(lambda loss=loss: loss().backward(), seconds=0.1)


def estimator_cells(rows, columns):
    for task, kind in ESTIMATORS.items():
        frame = made_up(rows, columns, task)
        X, y, sources = frame.drop(columns="target"), frame["target"], frame.index % 10
        for recipe in choose_recipes((), task, has_sources=True):
            model = kind(loss=recipe.name, network="mlp", epochs=3)
            yield (
                f"{kind.__name__}.fit, {recipe.name}",
                in_process(partial(model.fit, X, y, sources=sources), seconds=0, rounds=1),
            )
        yield f"{kind.__name__}.predict", in_process(partial(model.predict, X), seconds=0, rounds=3)
    model = lw.DeepCCA(views=["a_*", "b_*"], epochs=3)
    yield "DeepCCA.fit", in_process(partial(model.fit, X), seconds=0, rounds=1)
    yield "DeepCCA.transform", in_process(partial(model.transform, X), seconds=0, rounds=3)


def command_cells(rows, columns):
    short = "--network mlp" + " --epochs 3" * (rows > 10_000)
    lines = {
        "losswright --help": "--help",
        "compare, classification": f"compare classification.csv --target target --out study {short}",
        "compare, ordinal": f"compare ordinal.csv --target target --task ordinal {short}",
        "compare, regression": f"compare regression.csv --target target {short}",
        "compare --robustness": f"compare classification.csv --target target --robustness --losses cb2 {short}",
        "correlate": f"correlate regression.csv --view a_* --view b_* {short}",
        "predict": "predict study classification.csv",
        "report": "report study",
    }
    with tempfile.TemporaryDirectory() as folder:
        for task in TASKS:
            made_up(rows, columns, task).to_csv(Path(folder) / f"{task}.csv", index=False)
        for name, line in lines.items():
            seconds, megabytes = run(folder, line)
            yield name, f"{duration([seconds])}, {megabytes:.0f} MB"
        yield (
            "read_table",
            in_process(partial(lw.read_table, Path(folder) / "ordinal.csv"), seconds=0, rounds=3),
        )


def main():
    small, large = (
        dict([*command_cells(*table), *loss_cells(batch), *estimator_cells(*table)])
        for batch, table in zip(BATCHES, TABLES, strict=True)
    )
    publish(
        "timings",
        [{"": name, "small": small[name], "large": large[name]} for name in small],
        ["scikit-learn"],
    )


if __name__ == "__main__":
    main()
