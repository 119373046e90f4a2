"""What finding near copies takes, of texts or of pictures: likely pairs, and groups that do not run together."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.sparse import coo_array, csgraph

_NEIGHBOURS = 3
_PAIRS_AT_ONCE = 4096


def largest_group(items: int) -> int:
    """More distinct look-alikes than this are a kind of item, such as a form or a fixed camera's view."""
    return max(10, min(items // 20, 50), items // 100)


def likely_pairs(
    signatures: np.ndarray, is_likely: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> np.ndarray:
    """The (2, pairs) rows that sort next to each other by some part of their signatures, and pass `is_likely`.

    `signatures` has bytes that similar items tend to share. Looking only at neighbours in sorted order
    (Charikar, 2002) keeps the work near linear even when most items are alike.
    """
    items, width = signatures.shape
    found = []
    for start in range(0, width, 2):
        keys = signatures.take(range(start, start + 8), axis=1, mode="wrap").view(">u8").ravel()
        order = np.argsort(keys, kind="stable")
        ranked = signatures[order]
        for step in range(1, _NEIGHBOURS + 1):
            kept = np.flatnonzero(is_likely(ranked[:-step], ranked[step:]))
            first, second = order[kept], order[kept + step]
            found.append(np.minimum(first, second) * items + np.maximum(first, second))
    return np.stack(np.divmod(np.unique(np.concatenate(found)), items))


def measured(pairs: np.ndarray, distance: Callable[..., np.ndarray]) -> np.ndarray:
    """Each pair's distance, in bounded memory."""
    parts = np.split(pairs, range(_PAIRS_AT_ONCE, pairs.shape[1], _PAIRS_AT_ONCE), axis=1)
    return np.concatenate([distance(*part) for part in parts])


def tight_groups(
    items: int, pairs: np.ndarray, distances: np.ndarray, radii: Sequence[float], gap: float = 1
) -> np.ndarray:
    """Each item's group, by single linkage at the largest of `radii` at which the group is small and stands apart.

    It stands apart if no other item is within `gap` times the radius. Similar items shade into each other,
    but copies do not.
    """

    def components(radius: float) -> tuple[np.ndarray, np.ndarray]:
        close = pairs[:, distances <= radius]
        links = coo_array((np.ones(close.shape[1], dtype=bool), tuple(close)), shape=(items, items))
        labels = csgraph.connected_components(links, directed=False)[1]
        return labels, np.bincount(labels)[labels]

    groups = np.arange(items)
    for level, radius in enumerate(sorted(radii), start=1):
        labels, sizes = components(radius)
        is_tight = (sizes <= largest_group(items)) & (sizes == components(gap * radius)[1])
        groups = np.where(is_tight, level * items + labels, groups)
    return np.unique(groups, return_inverse=True)[1]
