"""Which rows hold one text or picture, or near copies of it."""

from collections.abc import Iterable

import numpy as np

from losswright.tables.columns import Column, Run

_COMMON_SHARE, _LARGEST_SHARE, _FEW_ROWS = 0.05, 0.25, 10


def near_copies(contents: Iterable[tuple[Column, np.ndarray]], run: Run) -> np.ndarray | None:
    """A code for each row, shared by rows that have the same content in any column. None without content."""
    found = None
    for column, items in contents:
        rows, present = len(items), np.flatnonzero(items.astype(bool))
        codes = np.arange(rows)
        if len(present):
            own = column.copies(items[present].tolist(), run)
            # What a large part of the table holds, such as "No comment" or a placeholder, is a category.
            is_item = np.bincount(own)[own] <= max(_FEW_ROWS, _COMMON_SHARE * rows)
            codes[present[is_item]] = rows + own[is_item]
        joined = linked(codes if found is None else found, codes)
        # Pairs of texts from one pool chain into a group too large to leave out of any split.
        if np.bincount(joined).max() <= max(_FEW_ROWS, _LARGEST_SHARE * rows):
            found = joined
        else:
            run.notes.append(
                f"Copies in {column.name!r} and in the columns before it link most rows together, so splits "
                "keep together only the copies in those other columns."
            )
    return found


def linked(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Groups, numbered from 0, such that rows which share either code share a group."""
    from scipy.sparse import coo_array, csgraph

    offset, size = first.max() + 1, first.max() + second.max() + 2
    links = coo_array((np.ones(len(first), dtype=bool), (first, offset + second)), shape=(size, size))
    return np.unique(csgraph.connected_components(links, directed=False)[1][first], return_inverse=True)[1]
