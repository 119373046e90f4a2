"""Copies and near copies of a text, by MinHash over runs of characters. No model is needed."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from pyarrow import compute

from losswright.encoders.copies import largest_group, likely_pairs, measured, tight_groups

_RUN = 5
_BINS = 256
_CHARACTERS_AT_ONCE = 200_000
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_RADII = (0.05, 0.1, 0.25)  # Jaccard distances
_LEAST_RARE_SHARE = 0.5
_FEWEST_BINS = 12


def text_copies(texts: Sequence[str]) -> np.ndarray:
    """A code for each text, which its copies and near copies share.

    Letter case, spacing and punctuation do not count. Near copies share three quarters of their runs of five
    characters, and half of the runs that are rare among these texts, so a common signature or form joins nothing.

    >>> long = "The battery lasted two days, and then the screen went black for good"
    >>> text_copies([long, "Great!", long.replace("two", "2"), "great", "Not great"]).tolist()
    [0, 1, 0, 1, 2]
    """
    plain = _plain(texts).dictionary_encode()
    hashes = _min_hashes(plain.dictionary.to_pylist())
    rare = hashes.copy()
    for column in rare.T:
        column[np.bincount(column)[column] > largest_group(len(hashes))] = 0

    def distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        is_telling = _shared(rare[first], rare[second]) >= _LEAST_RARE_SHARE
        return np.where(is_telling, 1 - _shared(hashes[first], hashes[second]), 1)

    # A short text leaves most bins empty, so each byte of a signature draws on eight.
    signatures = rare.reshape(len(rare), 8, _BINS // 8).max(axis=1).astype(np.uint8)
    pairs = likely_pairs(signatures, lambda first, second: _shared(first, second) >= _LEAST_RARE_SHARE / 2)
    return tight_groups(len(hashes), pairs, measured(pairs, distance), _RADII)[plain.indices.to_numpy()]


def _plain(texts: Sequence[str]) -> pa.Array:
    written = pa.array(texts, pa.large_string())
    lower = compute.utf8_lower(compute.utf8_normalize(written, "NFKC"))
    plain = compute.utf8_trim(compute.replace_substring_regex(lower, r"[\pP\pZ\pC]+", " "), " ")
    return compute.if_else(compute.equal(plain, ""), written, plain)


def _min_hashes(texts: list[str]) -> np.ndarray:
    """One-permutation MinHash (Li, Owen and Zhang, 2012): 16 bits of each bin's least hash, or 0 for none."""
    lengths = np.array([len(text) for text in texts], dtype=np.int64)
    hashes = np.zeros((len(texts), _BINS), dtype=np.uint16)
    chunks = np.cumsum(lengths + _BINS) // _CHARACTERS_AT_ONCE
    for rows in np.split(np.arange(len(texts)), np.flatnonzero(np.diff(chunks)) + 1):
        characters = np.frombuffer("".join(texts[row] for row in rows).encode("utf-32-le"), dtype=np.uint32)
        owners = np.repeat(np.arange(len(rows)), lengths[rows])
        runs = np.zeros(max(0, len(characters) - _RUN + 1), dtype=np.uint64)
        for offset in range(_RUN):
            runs = (runs ^ (runs >> 29) ^ characters[offset : offset + len(runs)]) * _MULTIPLIER
        is_whole = owners[: len(runs)] == owners[_RUN - 1 :]
        runs, owners = runs[is_whole], owners[: len(runs)][is_whole]
        least = np.full(len(rows) * _BINS, 0xFFFF_0000, dtype=np.uint32)
        np.minimum.at(least, owners * _BINS + (runs >> 56).astype(np.int64), (runs >> 24).astype(np.uint32))
        hashes[rows] = least.reshape(-1, _BINS).astype(np.uint16)
    return hashes


def _shared(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Among the bins that either row fills, the share in which they agree. A handful prove nothing."""
    filled = (first | second) > 0
    return (filled & (first == second)).sum(axis=1) / filled.sum(axis=1).clip(_FEWEST_BINS)
