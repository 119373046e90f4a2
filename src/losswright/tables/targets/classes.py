"""Classes without an order."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from losswright.errors import InputError
from losswright.metrics import Labels, Scored, classifier_output_difference
from losswright.phrases import counted, listed, quoted
from losswright.reading.series import as_series
from losswright.tables import spellings
from losswright.tables.targets.base import Example, Head, State, Target, refuse_gaps

TEMPERATURE, PRIORS = "target.temperature", "target.priors"
_MAJORITY_THAT_MISLEADS = 0.75


def positions(values: pd.Series, known: Sequence[str]) -> np.ndarray:
    """Each value's place among the known spellings, or -1."""
    codes, written = spellings.factorize(values)
    return np.append(spellings.locate(written, known), -1)[codes]


def class_probabilities(outputs: Tensor, target: Tensor) -> Tensor:
    """Class indices as 0/1 rows, laid out like the outputs so that arithmetic vectorises. Soft targets stay."""
    if target.ndim == outputs.ndim:
        return target
    return torch.zeros_like(outputs).scatter_add_(1, target.unsqueeze(1), torch.ones_like(outputs[:, :1]))


@dataclass(frozen=True)
class Classes(Target):
    """``y`` is each label's index, and the predictions are probabilities at a fitted temperature."""

    task = "classification"
    metric_names: ClassVar[tuple[str, ...]] = (
        "accuracy",
        "balanced-accuracy",
        "macro-f1",
        "roc-auc",
        "log-loss",
    )
    example = Example(
        "classes from 0",
        "torch.randint({outputs}, (256,))",
        "F.cross_entropy(outputs, y[rows])",
        "model(x).argmax(1)",
    )
    has_distances = False

    def encode(self, labels: Any) -> np.ndarray:
        labels = as_series(labels, self.name)
        refuse_gaps(self.name, labels)
        if ((y := self.locate(labels)) < 0).any():
            raise InputError(
                f"{quoted(self.name)} has the label {listed(labels[y < 0].unique())}, "
                f"which is none of {listed(self.labels)}."
            )
        return y

    def locate(self, labels: pd.Series) -> np.ndarray:
        """Each label's index, or -1 for one that is not among the classes."""
        return positions(labels, list(map(spellings.spell, self.labels)))

    def decode(self, y: Any) -> np.ndarray:
        return pd.Series(self.labels).to_numpy()[np.asarray(y, dtype=np.int64)]

    def test_labels(self, labels: pd.Series) -> Labels:
        """A class that training lacked has the index -1."""
        y = self.locate(labels)
        if (y < 0).all():
            raise InputError(
                f"The test labels ({listed(labels.unique())}) are none of those in training: {listed(self.labels)}."
            )
        return self.as_labels(torch.from_numpy(y)[None])

    def review(self, y: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
        counts, notes = np.bincount(y), []
        single = [label for label, count in zip(self.labels, counts, strict=False) if count == 1]
        if single and not self.has_distances:
            notes.append(
                f"{counted(len(single), 'label')} with one row only, too few to learn: {listed(single)}."
            )
        majority = np.bincount(y, weights).max() / len(y)
        if self.metric.name == "accuracy" and majority >= _MAJORITY_THAT_MISLEADS:
            notes.append(
                f"The classes are imbalanced: always guessing the commonest scores {majority:.1%}, so accuracy "
                "is a poor guide. Consider --metric balanced-accuracy or macro-f1."
            )
        return notes

    def corrupted(self, y: np.ndarray, others: np.ndarray, random: np.random.Generator) -> np.ndarray:
        return (y + random.integers(1, self.outputs, len(y))) % self.outputs

    def start(self, y: np.ndarray, weights: np.ndarray | None = None) -> State:
        priors = (np.bincount(y, weights, self.outputs) + 0.5) / (len(y) + 0.5 * self.outputs)
        return {TEMPERATURE: torch.ones(()), PRIORS: torch.from_numpy(priors.astype(np.float32))}

    def baseline_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        return -(outputs.log_softmax(1) * class_probabilities(outputs, target)).sum(1)

    def tie_break(self, scored: Scored) -> Tensor:
        """The Brier score."""
        return scored.average(self._residuals(scored).square_().sum(1))

    def scores(self, head: Head, outputs: Tensor, state: State) -> Tensor:
        return torch.vmap(head.logits)(outputs, state).mT.contiguous()

    def calibrate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State, rounds: int = 16) -> State:
        """Move the temperature towards the least log loss, by Newton's method on its inverse."""
        weights, inverse = weights / weights.sum(1, keepdim=True), 1 / state[TEMPERATURE]
        behind = scores - scores.gather(1, y.unsqueeze(1))
        # Half a mistake of the usual size is imagined, or a hold-out without one would ask for certainty.
        margins = behind.scatter(1, y.unsqueeze(1), -torch.inf).amax(1).abs()
        imagined = 0.5 * (margins * weights).sum(1) * weights.amax(1)
        for _ in range(rounds):
            weighted = (behind * inverse.view(-1, 1, 1)).softmax(1).mul_(behind)
            mean = weighted.sum(1)
            slope = (mean * weights).sum(1) + imagined
            curvature = ((weighted.mul_(behind).sum(1) - mean * mean) * weights).sum(1).clamp_(min=1e-20)
            inverse = (inverse - slope / curvature).clamp_(inverse / 3, inverse * 3).clamp_(1e-3, 1e4)
        return {TEMPERATURE: (1 / inverse).float()}

    def predict(self, scores: Tensor, state: State) -> Tensor:
        return (scores / state[TEMPERATURE].view(-1, 1, 1)).softmax(1)

    def average(self, predictions: Tensor) -> Tensor:
        mean = super().average(predictions)
        return mean / mean.sum(1, keepdim=True)

    def decide(self, predictions: Tensor, state: State) -> Labels:
        if self.metric.decoder == "balanced mode":
            predictions = predictions / state[PRIORS].unsqueeze(2)
        return self.as_labels(predictions.max(1).indices)

    def difference(self, *runs: np.ndarray) -> float:
        return super().difference(*runs) if self.has_distances else classifier_output_difference(*runs)

    def against_truth(self, y: np.ndarray, predicted: Labels) -> dict[str, Any]:
        """A confusion matrix, with the true classes in its rows."""
        counts = np.zeros((self.outputs,) * 2, dtype=np.int64)
        np.add.at(counts, (y, predicted.classes[0].numpy()), 1)
        return {"confusion": {"labels": [str(label) for label in self.labels], "counts": counts}}

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None) -> Tensor:
        return self.start(y, weights)[PRIORS].view(1, -1, 1)

    @staticmethod
    def _residuals(scored: Scored) -> Tensor:
        """The probabilities minus the one-hot labels."""
        minus_one = torch.full_like(scored.predictions[:, :1], -1)
        return scored.predictions.scatter_add(1, scored.truth.classes.unsqueeze(1), minus_one)
