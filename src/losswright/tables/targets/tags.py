"""Tags, of which a row may have any number."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from losswright.metrics import Labels, Metric, Prediction, Scored
from losswright.phrases import counted, quoted
from losswright.tables import spellings
from losswright.tables.targets.base import Label
from losswright.tables.targets.classes import Classes, positions
from losswright.tables.targets.several import Several

_FEWEST_ROWS = 5


@dataclass(frozen=True)
class Tag(Classes):
    """One tag among several, absent or present. Most are rare, so F1 is that of its presence alone."""

    metric_names = ("macro-f1", "roc-auc", "log-loss", "accuracy", "balanced-accuracy")

    @property
    def metrics(self) -> list[Metric]:
        return [replace(own, score=_f1) if own.name == "macro-f1" else own for own in super().metrics]

    def review(self, y: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
        if y.sum() >= _FEWEST_ROWS:
            return []
        return [f"The tag {quoted(self.name)} is on {counted(int(y.sum()), 'row')} only, too few to learn."]


@dataclass(frozen=True)
class Tags(Several):
    """One column whose cells are lists. Each tag is a target of its own."""

    tags: tuple[Label, ...] = ()

    def encode(self, labels: Any) -> np.ndarray:
        """A tag that training lacked is left out."""
        rows, found = self.locate(labels)
        y = np.zeros((len(labels), len(self.tags)))
        y[rows[found >= 0], found[found >= 0]] = 1
        return y

    def locate(self, lists: Any) -> tuple[np.ndarray, np.ndarray]:
        """For every tag in the lists, its row, and its place among the known tags or -1."""
        written = pd.Series([tag for own in lists for tag in own], dtype=object)
        rows = np.repeat(np.arange(len(lists)), [len(own) for own in lists])
        return rows, positions(written, list(map(spellings.spell, self.tags)))

    def decode(self, y: Any) -> np.ndarray:
        lists = ([self.tags[n] for n in np.flatnonzero(row)] for row in np.asarray(y))
        return np.fromiter(lists, object, len(y))

    def label_table(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame({"label": self.decode(y)})

    def test_labels(self, labels: Any) -> Labels:
        return super().test_labels(self.encode(labels))

    def predicted_labels(self, prediction: Prediction) -> np.ndarray:
        return self.decode(prediction.labels.classes[0].T.numpy())

    def table(self, prediction: Prediction) -> pd.DataFrame:
        chances = zip(self.tags, prediction.predictions[0, 1::2].numpy(), strict=True)
        columns = {f"probability_{tag}": chance for tag, chance in chances}
        return pd.DataFrame({"prediction": self.predicted_labels(prediction), **columns})


def _f1(scored: Scored) -> Tensor:
    truth, predicted = scored.truth.classes == 1, scored.predicted.classes == 1
    return 2 * scored.average(truth & predicted) / (scored.average(truth) + scored.average(predicted))
