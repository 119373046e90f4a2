"""The authors' protocol: a sigmoid network, one-row updates at rate 0.1, and momentum 0.7."""

from dataclasses import asdict, dataclass
from itertools import product
from typing import NamedTuple

import pandas as pd

from losswright import Recipe
from losswright.recipes import CB1, CB2, CB3, SSE, CrossEntropy
from reproduce.classification_based.figures import draw_gains, draw_robustness
from reproduce.classification_based.tables import (
    LARGE,
    SMALL,
    accuracies,
    across_tables,
    cross_validate,
    mean_accuracies,
)
from reproduce.common import Run

RATE, MOMENTUM = 0.1, 0.7
# The authors give neither of these.
HIDDEN, DECAY = 8, 1e-4
PAIRS = [*product(("cb3", "cb2", "cb1"), ("ce", "ce-wd", "sse")), ("cb1-0", "cb1")]


class Training(NamedTuple):
    epochs: int
    repeats: int
    batch: int


@dataclass(frozen=True)
class Size:
    tables: tuple[str, ...]
    robustness: tuple[str, ...]
    small: Training
    large: Training | None = None


SIZES = {
    "quick": Size(SMALL[:6], SMALL[:1], Training(10, 3, 1)),
    "default": Size(SMALL + LARGE, SMALL[:3], Training(80, 5, 1), Training(30, 3, 8)),
    "full": Size(SMALL + LARGE, SMALL + LARGE, Training(1000, 10, 1), Training(1000, 10, 1)),
}
# The authors' networks took hundreds of epochs, which small batches make affordable.
LONGER_SIZES = {
    "quick": Size(SMALL[:6], (), Training(50, 3, 8)),
    "default": Size(SMALL[:7], (), Training(400, 3, 8)),
    "full": Size(SMALL, (), Training(5000, 10, 8)),
}


def reproduce(run: Run, size: Size) -> None:
    results, robustness, curves = {}, [], []
    for table in size.tables:
        study = cross_validate(run, table, robustness=table in size.robustness, **protocol(table, size))
        results[table] = accuracies(study)
        robustness += study.summary.get("robustness", [])
        curves += study.details["robustness_curves"]
        means = mean_accuracies(results)
        summaries = {"across": across_tables(means, PAIRS), "robustness": averaged(robustness)}
        run.save({"settings": asdict(size), "accuracy": results, **summaries})
        print(table, means.loc[table].round(2).to_dict(), flush=True)
    draw_gains(results).savefig(run.out / "accuracy.png", dpi=80)
    if curves:
        draw_robustness(pd.DataFrame(curves)).savefig(run.out / "robustness.png", dpi=80)


def protocol(table: str, size: Size) -> dict[str, object]:
    epochs, repeats, batch = size.large if size.large and table in LARGE else size.small
    return {
        "losses": errors(epochs),
        "hidden": (HIDDEN,),
        "activation": "sigmoid",
        "optimizer": "sgd",
        "momentum": MOMENTUM,
        "batch_size": batch,
        # A batch's loss is a mean, so at this rate a row moves the weights as far as it would alone.
        "learning_rates": [RATE * batch],
        "epochs": epochs,
        "patience": None,
        "repeats": repeats,
    }


def errors(epochs: int) -> list[Recipe]:
    return [
        CrossEntropy(),
        CrossEntropy(name="ce-wd", settings=({"weight_decay": DECAY},)),
        SSE(),
        CB1(name="cb1-0", space="sigmoid", settings=({"margin": 0.0},)),
        CB1(space="sigmoid"),
        CB2(space="sigmoid", ramp_epochs=epochs),
        CB3(space="sigmoid"),
    ]


def averaged(robustness: list[dict]) -> dict[str, dict]:
    """For each thing varied and each loss, the figures' means over the tables. Accuracy is in percent."""
    if not robustness:
        return {}
    rows = pd.DataFrame(robustness)
    rows[["mean", "std"]] *= 100
    return {
        varied: own.groupby("loss", sort=False).mean(numeric_only=True).round(4).to_dict("index")
        for varied, own in rows.groupby("varied", sort=False)
    }
