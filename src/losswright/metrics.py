"""What scikit-learn's metrics lack: agreement between models, and scores of a whole stack in one call.

A study scores hundreds of networks after every epoch, which one scikit-learn call each cannot keep up with.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations, pairwise, permutations
from typing import Literal, NamedTuple

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

_RESAMPLES = 2000
_NUMBERS_AT_ONCE = 2**22


def classifier_output_difference(*predictions: ArrayLike) -> float:
    """The share of rows on which two runs predict different labels, averaged over all pairs of runs.

    Pass one array of labels a run, or one array of shape ``(runs, rows)``. A constant predictor
    scores 0, so read it beside the accuracy.

    >>> classifier_output_difference(["a", "b", "b", "a"], ["a", "b", "a", "a"])
    0.25
    """
    runs = np.sort(_as_runs(predictions), axis=0)
    # Once sorted, each run agrees with exactly the equal labels just above it.
    agreeing, streak = 0, np.zeros(runs.shape[1], dtype=np.int64)
    for above, run in pairwise(runs):
        streak = (streak + 1) * (above == run)
        agreeing += int(streak.sum())
    return 1 - agreeing / (runs.size * (len(runs) - 1) / 2)


def prediction_gap(*predictions: ArrayLike) -> float:
    """The mean absolute gap between two runs' numeric predictions, averaged over all pairs of runs.

    >>> prediction_gap([1.0, 2.0], [2.0, 4.0])
    1.5
    """
    runs = np.sort(_as_runs(predictions).astype(np.float64), axis=0)
    below = np.arange(1, len(runs))
    pairs_across = below * (len(runs) - below)
    return float((pairs_across @ np.diff(runs, axis=0)).mean() / (len(runs) * (len(runs) - 1) / 2))


def component_correlations(*views: ArrayLike) -> np.ndarray:
    """Each column's correlation between aligned embeddings ``(rows, k)``, averaged over pairs of views."""
    centred = [np.asarray(view, dtype=np.float64) for view in views]
    centred = [view - view.mean(0) for view in centred]
    unit = [view / np.maximum(np.linalg.norm(view, axis=0), 1e-300) for view in centred]
    return np.mean([(first * second).sum(0) for first, second in combinations(unit, 2)], axis=0)


def total_correlation(*views: ArrayLike) -> float:
    """The sum of :func:`component_correlations`. Give it the projections of held-out rows.

    >>> round(total_correlation([[0, 1], [1, 0], [2, 2]], [[0, 2], [2, 0], [4, 4]]), 6)
    2.0
    """
    return float(component_correlations(*views).sum())


def retrieval_recall(*views: ArrayLike, top: int = 1) -> float:
    """How often a row's partner in another view is among the ``top`` nearest by cosine. Ties share the credit.

    >>> retrieval_recall([[1, 0], [0, 1], [-1, 0]], [[2, 1], [1, 2], [-3, 0]])
    1.0
    """
    rows = [np.asarray(view, dtype=np.float64) for view in views]
    unit = [view / np.maximum(np.linalg.norm(view, axis=1, keepdims=True), 1e-300) for view in rows]
    recalls = []
    for queries, items in permutations(unit, 2):
        similarity = queries @ items.T
        own = similarity.diagonal()[:, None]
        recalls.append(np.clip((top - (similarity > own).sum(1)) / (similarity == own).sum(1), 0, 1).mean())
    return float(np.mean(recalls))


def effective_rows(weights: np.ndarray) -> float:
    """How many rows of equal weight would give as sure a mean (Kish's effective sample size)."""
    return float(weights.sum() ** 2 / np.square(weights).sum())


def _as_runs(predictions: tuple[ArrayLike, ...]) -> np.ndarray:
    runs = np.asarray(predictions[0] if len(predictions) == 1 else predictions)
    if runs.ndim != 2 or len(runs) < 2 or not runs.size:
        raise ValueError(f"predictions must hold two or more runs on the same rows, got shape {runs.shape}.")
    return runs


class Labels(NamedTuple):
    """True or predicted labels, ``(members, rows)``: as class indices (not in regression) and as numbers."""

    classes: Tensor
    values: Tensor


class Prediction(NamedTuple):
    """One model's answer for some rows, in the shapes of a stack of one."""

    predictions: Tensor
    labels: Labels
    spread: Tensor | None = None
    interval: np.ndarray | None = None  # (rows, 2): low and high


class Scored(NamedTuple):
    """What a metric reads. ``weights`` is 0 on padding, or counts a row's draws in a bootstrap."""

    truth: Labels
    predicted: Labels
    predictions: Tensor  # (members, classes, rows) of probabilities, or (members, 1, rows) of numbers
    weights: Tensor

    def average(self, per_row: Tensor) -> Tensor:
        return (per_row * self.weights).sum(1) / self.weights.sum(1)

    def per_class(self, classes: Tensor, only: Tensor | int = 1) -> Tensor:
        """The weight of each class, ``(members, classes)``."""
        counts = self.weights.new_zeros(len(self.weights), self.predictions.shape[1])
        return counts.scatter_add_(1, classes, self.weights * only)

    @staticmethod
    def under_each(weights: np.ndarray, truth: Labels, prediction: Prediction) -> "Scored":
        """One model's predictions, repeated for each row of ``weights``."""
        count = len(weights)
        truth, predicted = (
            Labels(*(part.expand(count, *part.shape[1:]) for part in each))
            for each in (truth, prediction.labels)
        )
        predictions = prediction.predictions.expand(count, -1, -1)
        return Scored(truth, predicted, predictions, torch.from_numpy(weights).double())

    @property
    def hits(self) -> Tensor:
        return self.truth.classes == self.predicted.classes


def _accuracy(scored: Scored) -> Tensor:
    return scored.average(scored.hits)


def _balanced_accuracy(scored: Scored) -> Tensor:
    classes = scored.truth.classes
    return (scored.per_class(classes, scored.hits) / scored.per_class(classes)).nanmean(1)


def _macro_f1(scored: Scored) -> Tensor:
    both = scored.per_class(scored.truth.classes) + scored.per_class(scored.predicted.classes)
    return (2 * scored.per_class(scored.truth.classes, scored.hits) / both).nanmean(1)


def _roc_auc(scored: Scored) -> Tensor:
    """One class against the rest, averaged over the classes that the rows hold."""
    ordered, order = scored.predictions.contiguous().sort(2)
    classes = torch.arange(ordered.shape[1], device=ordered.device).unsqueeze(1)
    weights = scored.weights.unsqueeze(1).expand_as(ordered).gather(2, order)
    positive = weights * (scored.truth.classes.unsqueeze(1).expand_as(ordered).gather(2, order) == classes)
    negatives_below = torch.nn.functional.pad((weights - positive).cumsum(2), (1, 0))
    tie_edges = (torch.searchsorted(ordered, ordered, right=right) for right in (False, True))
    beaten = sum(negatives_below.gather(2, edge) for edge in tie_edges) / 2
    return ((positive * beaten).sum(2) / (positive.sum(2) * negatives_below[..., -1])).nanmean(1)


def _log_loss(scored: Scored) -> Tensor:
    of_truth = scored.predictions.gather(1, scored.truth.classes.unsqueeze(1)).squeeze(1)
    return -scored.average(of_truth.clamp(min=1e-15).log())


def _quadratic_kappa(scored: Scored) -> Tensor:
    truth, predicted = scored.truth.classes, scored.predicted.classes
    by_chance = scored.average(truth**2 + predicted**2) - 2 * scored.average(truth) * scored.average(
        predicted
    )
    return 1 - scored.average((truth - predicted) ** 2) / by_chance


def _mae(scored: Scored) -> Tensor:
    return scored.average((scored.truth.values - scored.predicted.values).abs())


def _rmse(scored: Scored) -> Tensor:
    return scored.average((scored.truth.values - scored.predicted.values).square()).sqrt()


def _r2(scored: Scored) -> Tensor:
    truth = scored.truth.values
    variance = scored.average((truth - scored.average(truth).unsqueeze(1)).square())
    return 1 - _rmse(scored).square() / torch.where(variance > 0, variance, torch.nan)


def _total_correlation(scored: Scored) -> Tensor:
    """The predictions are embeddings, ``(members, views, components, rows)``."""
    members = zip(scored.predictions.cpu(), scored.weights.cpu() > 0, strict=True)
    return scored.weights.new_tensor([total_correlation(*views[..., rows].mT) for views, rows in members])


Decoder = Literal["mode", "balanced mode", "median", "mean"]


@dataclass(frozen=True)
class Metric:
    """A score for each member, NaN where its rows cannot give one, and the decoder that suits it."""

    name: str
    score: Callable[[Scored], Tensor]
    sign: int  # 1 where higher is better, -1 where lower is
    decoder: Decoder
    bounds: tuple[float, float]
    needs: str = ""  # what a fold must have enough of to be scored alone: "classes" or "rows"


METRICS = {
    metric.name: metric
    for metric in (
        Metric("accuracy", _accuracy, 1, "mode", (0, 1)),
        Metric("balanced-accuracy", _balanced_accuracy, 1, "balanced mode", (0, 1), "classes"),
        Metric("macro-f1", _macro_f1, 1, "mode", (0, 1), "classes"),
        Metric("roc-auc", _roc_auc, 1, "mode", (0, 1)),
        Metric("log-loss", _log_loss, -1, "mode", (0, np.inf)),
        Metric("quadratic-kappa", _quadratic_kappa, 1, "mean", (-1, 1), "rows"),
        Metric("mae", _mae, -1, "median", (0, np.inf)),
        Metric("rmse", _rmse, -1, "mean", (0, np.inf), "rows"),
        Metric("r2", _r2, 1, "mean", (-np.inf, 1), "rows"),
        Metric("total-correlation", _total_correlation, 1, "mean", (-np.inf, np.inf)),
    )
}
_OTHER_NAMES = {"f1": "macro-f1", "f1-macro": "macro-f1", "auc": "roc-auc", "logloss": "log-loss"}
_OTHER_NAMES |= {"kappa": "quadratic-kappa", "qwk": "quadratic-kappa"}


def usual_name(metric: str) -> str:
    """A metric's name in ``METRICS``, however it was written."""
    spelled = str(metric).lower().replace("_", "-").replace(" ", "-")
    return _OTHER_NAMES.get(spelled, spelled)


def bootstrap(
    metric: Metric,
    truth: Labels,
    predictions: list[Prediction],
    groups: np.ndarray,
    weights: np.ndarray,
    seed: int,
    resamples: int = _RESAMPLES,
) -> np.ndarray:
    """Each model's score on the same resamples of the rows, where all have one. A group is drawn whole."""
    random, count, parts = np.random.default_rng([seed, 2]), groups.max() + 1, []
    size = max(1, min(resamples, _NUMBERS_AT_ONCE // predictions[0].predictions.numel()))
    for _ in range(0, resamples, size):
        drawn = random.multinomial(count, np.full(count, 1 / count), size)[:, groups] * weights
        parts.append([metric.score(Scored.under_each(drawn, truth, each)).numpy() for each in predictions])
    scores = np.hstack(parts)
    return scores[:, np.isfinite(scores).all(0)]
