"""MNIST: Gram matrices sorted by label, and what becomes of the ambiguous digits."""

from dataclasses import asdict, dataclass

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import Tensor, nn
from torch.nn import functional as F

from reproduce.common import Run, spread
from reproduce.covariance.classifying import CLASSES, PENALTIES, Classifying, Labelled, accuracy, predict
from reproduce.covariance.training import (
    PLAIN,
    REGULARISED,
    Schedule,
    contenders,
    head_inputs,
    in_batches,
    tune,
)

GRAM_ROWS = 1000
AMBIGUOUS_BELOW = 0.75
SHOWN = 12


@dataclass(frozen=True)
class Size:
    rows: int | None
    width: int
    schedule: Schedule


SIZES = {
    "quick": Size(3000, 8, Schedule(epochs=3, batch=64, rate=3e-3, candidates=1, seeds=3)),
    "default": Size(20000, 16, Schedule(epochs=5, batch=64, rate=3e-3, candidates=3, seeds=5)),
    "full": Size(None, 32, Schedule(epochs=30, batch=64, rate=3e-3, candidates=3, seeds=5)),
}


def reproduce(run: Run, size: Size) -> dict[str, object]:
    problem = Classifying(run.data / "images" / "mnist.npz", size.rows, size.width, run.device)
    test = problem.test
    order = test.labels[:GRAM_ROWS].argsort(stable=True)
    images, labels = test.images[order], test.labels[order]
    results, models, rows = {}, {}, {"inputs": images.flatten(1)}
    for loss, candidates in contenders(size.schedule, PENALTIES).items():
        runs, search = tune(problem, candidates, size.schedule)
        models[loss] = [trained.model for trained in runs]
        features = [head_inputs(model, model, images) for model in models[loss]]
        within, between = zip(*(mean_cosines(phi, labels) for phi in features), strict=True)
        results[loss] = {
            **search,
            "accuracy": spread([accuracy(model, test) for model in models[loss]]),
            "cosine within classes": spread(within),
            "cosine between classes": spread(between),
        }
        rows[f"{loss} features"] = features[0]
    rows["targets"] = F.one_hot(labels, CLASSES).float()
    draw_grams(rows).savefig(run.out / "gram.png", dpi=70)
    draw_changes(models[PLAIN][0], models[REGULARISED][0], test).savefig(run.out / "ambiguous.png", dpi=70)

    # Any second network puts right some digits that the first doubts, so a plain one is the control.
    # Both come from the next seed, so that neither shares its start with the first.
    results["ambiguous digits"] = {}
    for loss, second in models.items():
        pairs = zip(models[PLAIN], second[1:] + second[:1], strict=True)
        counts = [{name: int(found.sum()) for name, found in changes(*pair, test).items()} for pair in pairs]
        results["ambiguous digits"][loss] = {name: spread([c[name] for c in counts]) for name in counts[0]}
    return {"setup": asdict(size), **results}


def mean_cosines(features: Tensor, labels: Tensor) -> tuple[float, float]:
    """The mean cosine between different rows of one class, and between rows of different classes."""
    directions = F.normalize(features)
    cosines, same = directions @ directions.T, labels[:, None] == labels
    others = ~torch.eye(len(labels), dtype=torch.bool, device=labels.device)
    return cosines[same & others].mean().item(), cosines[~same].mean().item()


def changes(first: nn.Module, second: nn.Module, part: Labelled) -> dict[str, Tensor]:
    """The digits that ``first`` doubts, and those of them that ``second`` puts right or wrong."""
    confidence, guess = in_batches(first, part.images, 256).softmax(1).max(1)
    ambiguous = confidence < AMBIGUOUS_BELOW
    was_right, is_right = guess == part.labels, predict(second, part) == part.labels
    return {
        "ambiguous": ambiguous,
        "put right": ambiguous & ~was_right & is_right,
        "put wrong": ambiguous & was_right & ~is_right,
    }


def draw_grams(rows: dict[str, Tensor]) -> Figure:
    figure = Figure(figsize=(11, 3), layout="constrained")
    for axes, (name, matrix) in zip(figure.subplots(1, len(rows)), rows.items(), strict=True):
        gram = (matrix @ matrix.T).numpy(force=True)
        axes.imshow(gram, vmin=0, vmax=np.quantile(gram, 0.99), cmap="Greys")
        axes.set(title=name, xticks=[], yticks=[])
    return figure


def draw_changes(plain: nn.Module, regularised: nn.Module, part: Labelled) -> Figure:
    """The first digits of each kind of change, titled with the two predictions."""
    found = changes(plain, regularised, part)
    before, after = predict(plain, part), predict(regularised, part)
    figure = Figure(figsize=(11, 2.8), layout="constrained")
    for panel, name in zip(figure.subfigures(2), ("put right", "put wrong"), strict=True):
        indices = found[name].nonzero().flatten()
        panel.suptitle(f"{name}: {len(indices)} digits (plain → covariance)")
        for column, index in enumerate(indices[:SHOWN], start=1):
            axes = panel.add_subplot(1, SHOWN, column, title=f"{before[index]} → {after[index]}")
            axes.imshow(part.images[index, 0].numpy(force=True), cmap="Greys")
            axes.set_axis_off()
    return figure
