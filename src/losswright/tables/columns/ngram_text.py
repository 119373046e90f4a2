"""Free text, as the n-grams that it holds."""

import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from losswright.options import TEXT_ENCODER
from losswright.phrases import counted, quoted
from losswright.tables.columns.base import Column, Offer, Run
from losswright.tables.columns.free_text import FreeText, is_free_text
from losswright.tables.ngrams import CHARACTERS, MOST_CHARACTERS, count_ngrams
from losswright.tables.scaler import Scaler
from losswright.tables.vocabulary import Vocabulary, vocabulary_size

_SAMPLED = 1000
_SHARE_THAT_FITS = 0.95
_SLOTS_STEP, _FEWEST_SLOTS, _MOST_SLOTS, _MOST_CELLS = 32, 64, 2048, 2**27


@dataclass(frozen=True)
class NGramText(FreeText):
    """The hashes of a text's n-grams in so many `slots`, then their counts. Each network fits its own vocabulary.

    A text with more n-grams than slots loses runs of characters first, then pairs of words, then words.
    """

    name: str
    slots: int
    capacity: int  # no vocabulary is larger

    holds = "ngrams"

    @property
    def width(self) -> int:  # type: ignore[override]
        return 2 * self.slots

    @property
    def noise_unit(self) -> np.ndarray:
        return np.repeat([0, self.slots**-0.5], self.slots)

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        if not is_free_text(offer):
            return None
        if not len(texts := offer.values.dropna()):
            return "empty"
        sizes = [len(hashes) for hashes, _ in count_ngrams(texts.iloc[:: 1 + len(texts) // _SAMPLED])]
        wanted = _SLOTS_STEP * math.ceil(np.quantile(sizes, _SHARE_THAT_FITS) / _SLOTS_STEP)
        slots = max(_FEWEST_SLOTS, min(wanted, _MOST_SLOTS, _MOST_CELLS // (2 * len(offer.values))))
        offer.run.notes.append(
            f"Read {quoted(offer.name)} as free text, by word and character n-grams. A pretrained model often "
            f"does better: for English, install losswright[encoders] and pass --text-encoder {TEXT_ENCODER}."
        )
        return cls(offer.name, slots, vocabulary_size(np.minimum(sizes, slots).mean() * len(texts)))

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        rows, slots, cut = np.flatnonzero(values.notna()), self.slots, 0
        texts = values.iloc[rows].tolist()
        for row, text, (hashes, counts) in zip(rows, texts, count_ngrams(texts), strict=True):
            kept = min(len(hashes), slots)
            out[row, :kept], out[row, slots : slots + kept] = hashes[:kept], counts[:kept]
            cut += len(text) > MOST_CHARACTERS or (len(hashes) > slots and hashes[slots] < CHARACTERS)
        if cut:
            run.notes.append(
                f"Cut short {cut:,} of the {counted(len(texts), 'text')} in {quoted(self.name)}: "
                f"at most {slots:,} n-grams of each are read."
            )

    def scaled(self, scaler: Scaler, span: slice, features: np.ndarray, train: np.ndarray) -> Scaler:
        own = Vocabulary.fit(features, train, span, self.capacity)
        return replace(scaler, vocabularies=(*scaler.vocabularies, own))

    def magnitudes(self, block: np.ndarray) -> np.ndarray:
        """The hashing trick: each n-gram adds 1 or -1 to one cell, so texts that share n-grams lie close."""
        rows, slots = block[:, : self.slots].nonzero()
        rest, cells = np.divmod(block[rows, slots].astype(np.int32), self.width)
        sketch = np.bincount(rows * self.width + cells, 1 - 2 * (rest & 1), block.size).reshape(block.shape)
        return sketch / np.sqrt(1 + np.bincount(rows, minlength=len(block)))[:, None]
