"""Telling free text from categories and codes, and what the kinds of column that read it share."""

import re

import numpy as np
import pandas as pd

from losswright import encoders
from losswright.reading.limits import MAX_LEVELS
from losswright.tables.columns.base import Column, Offer, Run

_SAMPLED = 500
# These scripts put no spaces between words: Thai, Lao, Burmese, Khmer, kana and Chinese characters.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{1,4}|[\u3040-\u30ff\u3400-\u9fff]{1,2}")


class FreeText(Column):
    """What all ways of reading free text share."""

    kind, read_as, has_content = "text", "text", True

    def copies(self, content: list[str], run: Run) -> np.ndarray:
        return encoders.text_copies(content)


def is_free_text(offer: Offer) -> bool:
    return offer.name in offer.options.free_text or (
        offer.is_undecided_text and reads_like_prose(offer.values)
    )


def reads_like_prose(values: pd.Series) -> bool:
    """Whether the values are phrases that seldom repeat, or more sentences than a list of options would have.

    >>> reads_like_prose(pd.Series([f"It broke after {days} days" for days in range(12)]))
    True
    >>> reads_like_prose(pd.Series(["I agree with this in part", "I do not agree at all"] * 6))
    False
    """
    counts = values.value_counts(sort=False)
    if len(counts) < 3:
        return False
    sample = counts.index[:: 1 + len(counts) // _SAMPLED]
    words = sum(_words(text[:1000]) for text in sample) / len(sample)
    if words >= 5:
        return bool(
            len(counts) > MAX_LEVELS or (counts == 1).sum() >= max(3, len(counts) / 3) or counts.max() < 3
        )
    is_varied = len(counts) > counts.sum() / 2 or (counts == 1).sum() >= max(20, len(counts) / 2)
    return bool(words >= 2.5 and len(counts) >= 10 and is_varied)


def _words(text: str) -> int:
    return sum(any(map(str.isalpha, word)) for word in _UNSPACED.sub(" a ", text).split())
