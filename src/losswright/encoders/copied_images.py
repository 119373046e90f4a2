"""Copies and near copies of a picture, by its thumbnail. No model is needed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from losswright.encoders.cache import Batches, cached_rows
from losswright.encoders.copies import likely_pairs, measured, tight_groups
from losswright.encoders.pictures import file_hashes, load_batches
from losswright.progress import Progress

SIDE = 16
_BITS = 256
_MOST_DIFFERING_BITS = 56
_RADII = (0.01, 0.02, 0.04, 0.06, 0.08, 0.11, 0.15, 0.2)  # between unit vectors: 0.2 is a correlation of 0.98
_GAP = 2


def image_copies(paths: Sequence[Path], progress: Progress | None = None) -> np.ndarray:
    """A code for each of one or more pictures, shared by copies that were resized, resaved, brightened or mirrored."""
    hashes = file_hashes(paths)

    def compute(positions: list[int]) -> Batches:
        for batch, pictures in load_batches(paths, positions, 8 * SIDE, size=64):
            yield batch, np.stack([thumbnail(picture).ravel() for picture in pictures])

    thumbnails = cached_rows(
        "thumbnails 1",
        hashes,
        compute,
        dtype=np.uint8,
        doing="Reading pictures",
        progress=progress or Progress(),
    )
    _, first, codes = np.unique(np.array(hashes), return_index=True, return_inverse=True)
    return thumbnail_copies(thumbnails[first].reshape(-1, SIDE, SIDE, 3))[codes]


def thumbnail(picture: Image.Image) -> np.ndarray:
    return np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.BILINEAR))


def thumbnail_copies(thumbnails: np.ndarray) -> np.ndarray:
    """A code for each of the (pictures, SIDE, SIDE, 3) thumbnails, which those with nearly one pattern share."""
    colours = thumbnails.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    patterns = (thumbnails - colours).reshape(len(thumbnails), -1)
    norms = np.sqrt(np.einsum("ij,ij->i", patterns, patterns))
    # A flat picture has no pattern, and so resembles nothing.
    patterns /= np.where(norms > np.sqrt(patterns.shape[1]), norms, np.inf)[:, None]
    mirror = np.arange(patterns.shape[1]).reshape(SIDE, SIDE, 3)[:, ::-1].ravel()

    # SimHash: the side of random planes, through the mean, on which each picture and its mirror image lie.
    planes = np.random.default_rng(0).standard_normal((patterns.shape[1], _BITS), dtype=np.float32)
    middle = patterns.mean(axis=0) @ (planes + planes[mirror]) / 2
    signatures = np.concatenate(
        [np.packbits(patterns @ each > middle, axis=1) for each in (planes, planes[mirror])]
    )
    pairs = likely_pairs(signatures, _have_close_bits)
    is_mirrored, pairs = np.divmod(pairs, len(patterns))
    is_flipped = is_mirrored[0] != is_mirrored[1]

    def distance(first: np.ndarray, second: np.ndarray, flipped: np.ndarray) -> np.ndarray:
        others = patterns[second]
        others[flipped > 0] = others[flipped > 0].take(mirror, axis=1)
        return np.sqrt((2 - 2 * np.einsum("ij,ij->i", patterns[first], others)).clip(0))

    return tight_groups(
        len(patterns), pairs, measured(np.vstack([pairs, is_flipped]), distance), _RADII, _GAP
    )


def _have_close_bits(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (
        np.bitwise_count(first.view(np.uint64) ^ second.view(np.uint64)).sum(axis=1) <= _MOST_DIFFERING_BITS
    )
