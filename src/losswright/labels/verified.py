"""Labels that someone has checked: what may be learnt from them, and the count of wrong labels that they give."""

from dataclasses import dataclass

import numpy as np

from losswright.labels.findings import Interval, Z

ENOUGH = 20  # verified labels, before a pattern is learnt from them or a count rests on them
CORRECTIONS_ONLY = (
    "Nearly every verified label differs from the given one, so they were taken as corrections, and no pattern of "
    "mistakes was learnt from them. Fill in the labels that are right too."
)


@dataclass(frozen=True)
class Verified:
    item: np.ndarray
    answer: np.ndarray
    random: np.ndarray | None = None  # which were drawn at random; None if nobody recorded it

    @classmethod
    def nothing(cls) -> "Verified":
        return cls(np.empty(0, np.intp), np.empty(0, np.intp))

    def only(self, kept: np.ndarray) -> "Verified":
        return Verified(
            self.item[kept], self.answer[kept], None if self.random is None else self.random[kept]
        )

    def sample(self, doubt: np.ndarray) -> np.ndarray:
        """Which of them stand for all items. Without a record, all do if they are about as doubtful as the rest."""
        if self.random is not None:
            return self.random
        ranks = np.sort(doubt[~np.isnan(doubt)])
        share = (
            sum(np.searchsorted(ranks, doubt[self.item], side) for side in ("left", "right")) / 2 / len(ranks)
        )
        return np.full(len(self.item), abs(np.sum(share - 0.5)) <= 3 * np.sqrt(len(self.item) / 12))


def are_corrections(wrong: np.ndarray, doubt: np.ndarray) -> bool:
    """Whether the checker seems to have written a label only where the given one was wrong.

    A pattern learnt from such rows would say that every label is wrong.
    """
    return len(wrong) >= ENOUGH and wrong.mean() > 0.9 and wrong.mean() > doubt.mean() + 0.1


def count_from_sample(
    doubt: np.ndarray, checked: np.ndarray, wrong: np.ndarray, prior_doubt: np.ndarray
) -> Interval:
    """The number of wrong labels, by survey sampling's difference estimator, which is unbiased for any model.

    Args:
        doubt: of each item, and 0 or 1 where it is verified.
        checked: the verified items.
        wrong, prior_doubt: of the random sample: whether each label was wrong, and its doubt before that was known.
    """
    certain = doubt[checked].sum()
    others = np.count_nonzero(~np.isnan(doubt)) - len(checked)
    surprise = wrong - prior_doubt
    estimate = np.clip(np.nansum(doubt) + others * surprise.mean(), certain, certain + others)
    # One made-up surprise keeps the interval open when the sample happens to hold no wrong label.
    variance = (np.square(surprise - surprise.mean()).sum() + 1) / len(surprise)
    margin = Z * np.sqrt(variance * others * (others / len(surprise) + 1))
    return Interval(estimate, max(estimate - margin, certain), min(estimate + margin, certain + others))
