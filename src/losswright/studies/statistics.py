"""How sure a mean over splits is, and which differences are more than noise."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr, stdtrit

LEVEL = 0.05
_POWER = 0.8


@dataclass(frozen=True)
class Estimate:
    """A mean with its 95% interval, and the one-sided p-value against "it is not above 0"."""

    mean: float
    low: float
    high: float
    p: float
    error: float  # the standard error
    freedom: float

    def detectable(self, comparisons: int) -> float:
        """The true gain that would be found four times in five, as the best of so many comparisons."""
        needed = stdtrit(self.freedom, 1 - LEVEL / comparisons) + stdtrit(self.freedom, _POWER)
        return float(needed * self.error)


def corrected_t(values: np.ndarray, test_to_train: float) -> Estimate:
    """Nadeau and Bengio's t-test over splits.

    Training parts overlap, so scores are correlated and the plain test finds winners that are not there.
    The variance of the mean gains ``test_to_train``, which is ``1 / (k - 1)`` for k folds.
    """
    mean, freedom = float(values.mean()), len(values) - 1
    error = float(np.sqrt(values.var(ddof=1) * (1 / len(values) + test_to_train)))
    if error <= 1e-9 * abs(mean):
        # Coarse scores can be equal by chance, which is worth no more than a sign test.
        return Estimate(mean, mean, mean, 0.5 ** len(values) if mean > 0 else 1.0, 0.0, freedom)
    reach = float(stdtrit(freedom, 1 - LEVEL / 2)) * error
    return Estimate(mean, mean - reach, mean + reach, float(stdtr(freedom, -mean / error)), error, freedom)


def bootstrapped(observed: float, resampled: np.ndarray) -> Estimate:
    """The percentile bootstrap, for a single split."""
    low, high = np.quantile(resampled, [LEVEL / 2, 1 - LEVEL / 2])
    p = (1 + (resampled <= 0).sum()) / (1 + len(resampled))
    return Estimate(observed, float(low), float(high), float(p), float(resampled.std()), len(resampled))


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjustment: the chance of any false winner stays within the level.

    >>> holm([0.01, 0.04, 0.03])
    [0.03, 0.06, 0.06]
    """
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.array(p_values)[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1).tolist()


@dataclass(frozen=True)
class PairedScores:
    """Every model's scores on the same splits; or on one split, then on the same resamples of its rows."""

    scores: dict[str, np.ndarray]
    test_to_train: float | None  # None for a bootstrap
    sign: int  # 1 where higher is better
    bounds: tuple[float, float] = (-np.inf, np.inf)  # of a score

    def level(self, model: str) -> Estimate:
        """A model's own score."""
        estimate = self._estimate(self.scores[model])
        return replace(
            estimate, low=max(estimate.low, self.bounds[0]), high=min(estimate.high, self.bounds[1])
        )

    def gain(self, model: str, over: str) -> Estimate:
        """How much better one model is than another, paired."""
        return self._estimate(self.sign * (self.scores[model] - self.scores[over]))

    def _estimate(self, values: np.ndarray) -> Estimate:
        if self.test_to_train is None:
            return bootstrapped(float(values[0]), values[1:])
        return corrected_t(values, self.test_to_train)
