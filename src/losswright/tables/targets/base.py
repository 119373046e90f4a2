"""What every kind of target answers, so that no other code asks which kind it has.

Tensors are those of a stack. *Scores* are ``(members, outputs, rows)`` before calibration, and *predictions*
are the same after it: probabilities, or numbers in the target's units. ``weights`` is ``(members, rows)``,
and 0 on padding. A target keeps what it fits to one network in that network's ``state``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from losswright.described import Described
from losswright.errors import InputError
from losswright.metrics import METRICS, Labels, Metric, Prediction, Scored, prediction_gap, usual_name
from losswright.phrases import counted, quoted
from losswright.reading.series import as_numbers, kind_of
from losswright.tables import spellings

Label = str | int | float | bool
State = dict[str, Tensor]

_STEPS_AN_EPOCH = 40
_TIE_BREAK = 1e-3


class Head(Protocol):
    """How one network's outputs are read. Every recipe is one."""

    def logits(self, outputs: Tensor, state: State) -> Tensor: ...

    def value(self, outputs: Tensor, state: State, median: bool) -> Tensor: ...

    def spread(self, outputs: Tensor, state: State) -> Tensor | None: ...


class Part(NamedTuple):
    """A single target, the rows that have its label, and those labels."""

    target: "Target"
    rows: np.ndarray
    y: np.ndarray


class Example(NamedTuple):
    """A kind of target in a plain PyTorch script."""

    meaning: str
    labels: str
    baseline: str
    predict: str


@dataclass(frozen=True)
class Target(Described):
    """What is predicted, and the metric that it is predicted for."""

    name: str
    reason: str = "as asked"  # why it is of this kind
    labels: tuple[Label, ...] = ()  # the classes as the user wrote them, in order
    values: tuple[float, ...] = ()  # each class's number, rising; its position where the classes are words
    metric_name: str | None = None
    notes: tuple[str, ...] = field(default=(), compare=False)

    task: ClassVar[str]
    metric_names: ClassVar[tuple[str, ...]]  # the default first
    example: ClassVar[Example]
    has_distances: ClassVar[bool] = True  # whether one wrong label can be further off than another

    @property
    def metric(self) -> Metric:
        return next(each for each in self.metrics if each.name == (self.metric_name or self.metric_names[0]))

    @property
    def metrics(self) -> list[Metric]:
        return [metric for name, metric in METRICS.items() if name in self.metric_names]

    def with_metric(self, name: str | None) -> Self:
        if name is not None and usual_name(name) not in self.metric_names:
            known = ", ".join(metric.name for metric in self.metrics)
            raise InputError(
                f"--metric {name} is no metric for the task, {self.task}. Choose from {known}, or set --task."
            )
        return replace(self, metric_name=name and usual_name(name))

    def each(self, y: np.ndarray) -> list[Part]:
        """The single targets that this one consists of, for work that takes one at a time."""
        return [Part(self, np.arange(len(y)), y)]

    def joined(self, states: Sequence[State]) -> State:
        """One network's state, from that of ``each`` target."""
        return states[0]

    # Labels

    def encode(self, labels: Any) -> np.ndarray:
        """The user's labels as ``y``."""
        raise NotImplementedError

    def decode(self, y: Any) -> np.ndarray:
        """``y`` as the user's labels."""
        raise NotImplementedError

    def label_table(self, y: np.ndarray) -> pd.DataFrame:
        """The same as columns, to stand beside those of ``table``."""
        return pd.DataFrame({"label": self.decode(y)})

    def as_labels(self, y: Tensor) -> Labels:
        """``y`` as a metric reads it."""
        return Labels(y, y)

    def test_labels(self, labels: pd.Series) -> Labels:
        """The same for the user's labels of a test table, which may hold some that training did not."""
        raise NotImplementedError

    def review(self, y: np.ndarray, weights: np.ndarray | None = None) -> list[str]:
        """Notes on labels that will be hard to learn or to score."""
        return []

    def corrupted(self, y: np.ndarray, others: np.ndarray, random: np.random.Generator) -> np.ndarray:
        """Wrong labels in place of ``y``, such as ``others`` might have."""
        return random.choice(others, len(y))

    # Training

    @property
    def outputs(self) -> int:
        """How many outputs a network usually needs."""
        return len(self.labels) or 1

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Whole numbers from 0, which every part of a split should hold in the same proportions."""
        return y

    def sized(self, training_rows: Sequence[int], batch_size: int | None) -> tuple[Self, int]:
        """This target and the batch size, with the defaults that suit training sets of these sizes."""
        usual = 2 ** min(max(math.floor(math.log2(max(training_rows) / _STEPS_AN_EPOCH) + 0.5), 5), 9)
        return self, int(min(batch_size or usual, *training_rows))

    def clipped(self, y: np.ndarray, train: np.ndarray) -> np.ndarray:
        """The labels to train and validate on."""
        return y

    def start(self, y: np.ndarray, weights: np.ndarray | None = None) -> State:
        """The target's part of one network's state, from its training labels and their weights."""
        return {}

    def for_training(self, y: np.ndarray, state: State) -> np.ndarray:
        """The labels as that network's loss gets them."""
        return y

    def baseline_loss(self, outputs: Tensor, target: Tensor) -> Tensor:
        """Each row's loss under the usual loss for this kind, for one network."""
        raise NotImplementedError

    def validation_rows(self, train: np.ndarray, holdout: np.ndarray, seed: int) -> np.ndarray:
        """The rows that ``validate`` needs. Only those of the hold-out have a weight there."""
        return holdout

    def calibration_rows(self, train: np.ndarray, holdout: np.ndarray) -> np.ndarray:
        return holdout

    def validate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State) -> tuple[Scored, State]:
        """The hold-out's predictions after an epoch, and the calibration that gave them."""
        # The calibration drifts slowly, so one round an epoch keeps up with it.
        calibration = self.calibrate(scores, y, weights, state, rounds=1)
        state = state | calibration
        return self.scored(self.predict(scores, state), state, y, weights), calibration

    def merit(self, scored: Scored, score: Tensor, state: State) -> Tensor:
        """What chooses among epochs and candidates. Higher is better, and NaN means divergence."""
        # A hold-out of one class has no ROC AUC, so the score alone may be NaN in a sound network.
        return self.metric.sign * score.double().nan_to_num(0) - _TIE_BREAK * self.tie_break(scored)

    def tie_break(self, scored: Scored) -> Tensor:
        """A smooth error, for where a small hold-out's scores tie. NaN if the predictions are not finite."""
        return 0 * scored.predictions.flatten(1).sum(1)

    # Predicting

    def scores(self, head: Head, outputs: Tensor, state: State) -> Tensor:
        """Scores from the networks' outputs, ``(members, rows, width)``."""
        raise NotImplementedError

    def calibrate(self, scores: Tensor, y: Tensor, weights: Tensor, state: State, rounds: int = 16) -> State:
        """The entries of the state that make ``predict`` right for these rows."""
        return {}

    def predict(self, scores: Tensor, state: State) -> Tensor:
        return scores

    def average(self, predictions: Tensor) -> Tensor:
        """The members' predictions as those of one."""
        return predictions.double().mean(0, keepdim=True)

    def spread(self, head: Head, outputs: Tensor, state: State) -> Tensor | None:
        """How far each network's heads disagree, in the target's units, if it has several."""
        spreads = []
        for member, own in enumerate(outputs):
            own_state = {name: tensor[member] for name, tensor in state.items()}
            if (spread := head.spread(own, own_state)) is None:
                return None
            spreads.append(spread.double() * self.spread_unit(own_state))
        return torch.stack(spreads)

    def spread_unit(self, state: State) -> Tensor | float:
        """What one unit of a network's outputs is in the target's units."""
        return 1.0

    def decide(self, predictions: Tensor, state: State) -> Labels:
        """The labels that the metric rewards most."""
        raise NotImplementedError

    def fit_intervals(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        predicted: Labels,
        y: np.ndarray,
        weights: np.ndarray,
        seed: int,
    ) -> State:
        """What ``with_intervals`` needs, from the held-out predictions of those ``rows`` of the features."""
        return {}

    def with_intervals(self, prediction: Prediction, features: np.ndarray, fitted: State) -> Prediction:
        return prediction

    def scored(self, predictions: Tensor, state: State, y: Tensor, weights: Tensor) -> Scored:
        return Scored(self.as_labels(y), self.decide(predictions, state), predictions, weights)

    def table(self, prediction: Prediction) -> pd.DataFrame:
        """What ``losswright predict`` writes."""
        columns = {"prediction": self.predicted_labels(prediction)}
        if prediction.interval is not None:
            columns["low"], columns["high"] = prediction.interval.T
        for label, probability in zip(self.labels, prediction.predictions[0].numpy(), strict=False):
            columns[f"probability_{label}"] = probability
        if prediction.spread is not None:
            columns["spread"] = prediction.spread.numpy()
        return pd.DataFrame(columns)

    def predicted_labels(self, prediction: Prediction) -> np.ndarray:
        return self.decode(prediction.labels.classes[0].numpy())

    def difference(self, *runs: np.ndarray) -> float:
        """How far apart the runs' predicted values are, on average over all pairs."""
        return prediction_gap(*runs)

    def against_truth(self, y: np.ndarray, predicted: Labels) -> dict[str, Any]:
        """The figures of a plot of predictions against labels."""
        raise NotImplementedError

    # Models that are no networks

    def constant(self, y: np.ndarray, weights: np.ndarray | None = None) -> Tensor:
        """The best prediction that ignores the features, ``(1, outputs, 1)``."""
        raise NotImplementedError

    def amounts(self, y: np.ndarray) -> np.ndarray:
        """The labels as numbers to regress on, where they have distances."""
        return y

    def scores_from_amounts(self, amounts: np.ndarray) -> np.ndarray:
        """A regression's predictions as ``(outputs, rows)`` scores."""
        return amounts[None]


def has_label(labels: pd.Series) -> np.ndarray:
    """Which rows hold a label, rather than a gap, a blank or an infinity."""
    return (
        np.isfinite(as_numbers(labels))
        if kind_of(labels) == "number"
        else spellings.factorize(labels)[0] >= 0
    )


def refuse_gaps(name: str, labels: pd.Series) -> None:
    if gaps := int((~has_label(labels)).sum()):
        raise InputError(
            f"The target {quoted(name)} is NaN, blank or infinite in {counted(gaps, 'row')}. Leave such rows out."
        )
