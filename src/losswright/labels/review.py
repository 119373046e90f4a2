"""Which items to ask someone to check."""

import numpy as np

SIZE = 200


def choose_for_review(doubt: np.ndarray, checked: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The items, and which of them were drawn at random.

    Half are the most doubted, which mend the most labels. Half are a random sample of the others, without which
    the error rate cannot be measured. The two kinds alternate, so that the checker may stop anywhere.
    """
    open_items = np.flatnonzero(~np.isnan(doubt) & ~np.isin(np.arange(len(doubt)), checked))
    ranked = open_items[np.argsort(-doubt[open_items], kind="stable")]
    doubted = min(SIZE // 2, int(np.sum(doubt[ranked] > 0.2)))
    drawn = np.random.default_rng([seed, len(checked)]).permutation(len(ranked) - doubted)[: SIZE - doubted]
    places = np.concatenate([np.arange(doubted), doubted + drawn])
    turns = np.concatenate([np.arange(doubted), np.arange(len(drawn))])
    places = places[np.argsort(turns, kind="stable")]
    return ranked[places], places >= doubted
