"""What the features say of each item's true class, and how often labels are wrong, fitted together.

A model trained on noisy labels predicts the noisy labels: where a fifth are flipped, it is never more than 80% sure.
So the true class is modelled as a softmax of the models' weighted log-probabilities, which can be sharper than any
of them, and the labels as that class passed through one confusion matrix. Errors then show as labels that disagree
even where the features leave no doubt. Where the features always leave doubt the error rate is barely identified:
its prior keeps the estimate low, and its profile likelihood gives a wide interval.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit, log_softmax, softmax

from losswright.labels.confusion import error_pattern
from losswright.labels.findings import Z

FLOOR = 1e-4  # of a model's probabilities, whose far tail means little
MAX_ITEMS = 20_000  # enough for these few parameters
RATE_PRIOR = 1.0, 12.0  # the exponents of the error rate and of its complement
# Prior standard deviations of the classes' biases, their log-odds of error, and the log-shares of the wrong answers.
EVEN, UNEVEN = (1.0, 0.1, 0.15), (1.0, 0.4, 1.5)


@dataclass(frozen=True)
class _Parameters:
    level: np.ndarray  # the log-odds of an error
    weights: np.ndarray  # of the models
    bias: np.ndarray
    by_class: np.ndarray  # each class's log-odds of an error, less ``level``
    pattern: np.ndarray  # where errors go, as logits beside the prior's


def fit_noise(predictions: np.ndarray, tally: np.ndarray, ordered: bool) -> "NoiseModel":
    """The likelier of two models: errors that fall evenly, and errors that favour some classes.

    Args:
        predictions: probabilities, ``(models, classes, items)``.
        tally: votes, ``(classes, items)``.
    """
    scores = np.log([*(predictions + FLOOR), *(_unmixed(each, tally) for each in predictions)])
    even = NoiseModel(scores, tally, error_pattern(len(tally), ordered=False), EVEN)
    uneven = NoiseModel(scores, tally, error_pattern(len(tally), ordered), UNEVEN)
    return max(even, uneven, key=NoiseModel.log_evidence)


def _unmixed(probabilities: np.ndarray, tally: np.ndarray) -> np.ndarray:
    """The probabilities without the confusions that the labels show on the model's surest items.

    With enough rows a model learns those confusions, and no sharpening takes them out again.
    """
    best, labelled = probabilities.argmax(0), tally.any(0)
    anchors = np.eye(len(tally))
    for true, row in enumerate(probabilities):
        own = np.flatnonzero((best == true) & labelled)
        anchors[true] += tally[:, own[np.argsort(-row[own])[: len(own) // 2]]].sum(1)
    return np.linalg.lstsq((anchors / anchors.sum(1, keepdims=True)).T, probabilities)[0].clip(0, 1) + 0.01


class NoiseModel:
    """``log_prior`` is of each item's class, and ``matrix`` is the chance of each answer for each true class."""

    def __init__(
        self, scores: np.ndarray, tally: np.ndarray, pattern: np.ndarray, spreads: tuple[float, ...]
    ) -> None:
        self._spreads = spreads
        labelled = np.flatnonzero(tally.any(0))
        sample = np.random.default_rng(0).permutation(labelled)[:MAX_ITEMS]
        self._scores, self._tally = scores.take(sample, 2), tally.take(sample, 1)
        models, classes = scores.shape[:2]
        self._log_pattern = np.log(pattern, out=np.full_like(pattern, -np.inf), where=pattern > 0)
        self._ends = np.cumsum([1, models, classes, classes])
        start = np.concatenate([[-2.0], np.full(models, 1.2 / models), np.zeros(classes * (classes + 2))])
        self._best, self._least = self._minimise(start, (-12.0, 1.0))
        fitted = self._unpack(self._best)
        self.log_prior = log_softmax(np.tensordot(fitted.weights, scores, 1) + fitted.bias[:, None], axis=0)
        self.matrix = self._matrix(fitted)[0]

    def log_evidence(self) -> float:
        """Laplace's approximation, with a diagonal curvature in which a label counts as half an observed one."""
        _, rate, spread = self._matrix(self._unpack(self._best))
        errors = self._tally.sum(1) * rate / 2
        curvatures = errors * (1 - rate), errors[:, None] * spread * (1 - spread)
        pairs = zip(curvatures, self._spreads[1:], strict=True)
        return -self._least - sum(np.log1p(curvature * scale**2).sum() / 2 for curvature, scale in pairs)

    def rate_range(self) -> tuple[float, float]:
        """The ends of the error rate's profile-likelihood interval, as multiples of its estimate."""
        level = self._best[0]
        low, high = (expit(level + self._reach(sign)) / expit(level) for sign in (-1, 1))
        return low, high

    def _reach(self, sign: int) -> float:
        """How far the level can move before the fit is significantly worse."""
        point, steps, roots = self._best, [0.0], [0.0]
        for step in (0.15, 0.4, 1.0, 2.5, 6.0):
            level = self._best[0] + sign * step
            point, loss = self._minimise(point, (level, level))
            steps.append(step)
            roots.append(np.sqrt(2 * max(loss - self._least, 0)))
            if roots[-1] > Z:
                break
        return sign * float(np.interp(Z, np.maximum.accumulate(roots), steps))

    def _unpack(self, point: np.ndarray) -> _Parameters:
        level, weights, bias, by_class, pattern = np.split(point, self._ends)
        return _Parameters(level, weights, bias, by_class, pattern.reshape(len(bias), -1))

    def _matrix(self, at: _Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rate, spread = expit(at.level + at.by_class), softmax(at.pattern + self._log_pattern, axis=1)
        return np.diag(1 - rate) + rate[:, None] * spread, rate, spread

    def _minimise(self, start: np.ndarray, level: tuple[float, float]) -> tuple[np.ndarray, float]:
        low, high = np.full(len(start), -np.inf), np.full(len(start), np.inf)
        low[1 : self._ends[1]] = 0
        low[0], high[0] = level
        # The models' weights and biases are far better determined than the rest; L-BFGS needs them on one scale.
        unit = np.ones(len(start))
        unit[1 : self._ends[2]] = 0.25

        def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = self._loss(point * unit)
            return value, gradient * unit

        options = {"maxiter": 200, "ftol": 1e-6, "maxcor": 20}
        found = minimize(loss, start / unit, jac=True, bounds=Bounds(low, high), options=options)
        return found.x * unit, found.fun

    def _loss(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        """The negative log-posterior, and its gradient."""
        at = self._unpack(point)
        matrix, rate, spread = self._matrix(at)
        logits = np.tensordot(at.weights, self._scores, 1) + at.bias[:, None]
        prior, prior_norm = _normalised(logits)
        posterior, norm = _normalised(logits + np.log(matrix + 1e-300) @ self._tally)
        counts = posterior @ self._tally.T
        errors = counts - np.diag(counts.diagonal())
        rate_slope = rate * counts.sum(1) - errors.sum(1)
        overall, (wrong, right) = expit(at.level), RATE_PRIOR
        ridges = list(zip((at.bias, at.by_class, at.pattern), self._spreads, strict=True))
        value = prior_norm - norm - (wrong * np.log(overall) + right * np.log1p(-overall)).item()
        value += sum(np.square(part / scale).sum() / 2 for part, scale in ridges)
        slopes = (prior - posterior).sum(1), rate_slope, spread * errors.sum(1)[:, None] - errors
        gradient = [
            rate_slope.sum() + (wrong + right) * overall - wrong,
            np.tensordot(self._scores, prior - posterior, 2),
            *((slope + part / scale**2).ravel() for slope, (part, scale) in zip(slopes, ridges, strict=True)),
        ]
        return value, np.concatenate(gradient)


def _normalised(logits: np.ndarray) -> tuple[np.ndarray, float]:
    """The softmax over classes, and the sum of the items' log-normalisers."""
    top = logits.max(0)
    powers = np.exp(logits - top)
    total = powers.sum(0)
    return powers / total, float(top.sum() + np.log(total).sum())
