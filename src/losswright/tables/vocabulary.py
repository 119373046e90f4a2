"""TF-IDF of one column of text, fitted on one network's training rows."""

import math
from base64 import b64decode, b64encode
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from losswright.tables.ngrams import CHARACTERS

_LARGEST = 2**17
_CELLS_AT_ONCE = 2**18


def vocabulary_size(ngrams: float) -> int:
    """How many n-grams to keep, of texts that hold so many in all. New ones come ever more slowly (Heaps' law)."""
    return min(_LARGEST, 2 + int(36 * math.sqrt(ngrams)))


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """The commonest n-grams of the training rows, in rising order after a 0 for all others.

    It reads a `span` of the features that holds a row's hashes, then as many counts. In their place it puts
    positions in the vocabulary, then weights. So no row is ever as wide as the vocabulary.
    """

    span: slice
    hashes: np.ndarray
    idf: np.ndarray

    @classmethod
    def fit(cls, features: np.ndarray, train: np.ndarray, span: slice, most: int) -> "Vocabulary":
        held = features[train, span.start : (span.start + span.stop) // 2].astype(np.int32)
        hashes, texts = np.unique(held[held > 0], return_counts=True)
        kept = np.sort(np.argsort(-texts, kind="stable")[: min(most, vocabulary_size(texts.sum())) - 1])
        idf = 1 + np.log((1 + len(train)) / (1 + texts[kept]))
        return cls(span, np.r_[0, hashes[kept]].astype(np.float32), np.r_[0, idf].astype(np.float32))

    def transform(self, features: np.ndarray) -> np.ndarray:
        block, own = torch.from_numpy(features[:, self.span].astype(np.float32)), self.tensors
        for part in block.split(max(1, _CELLS_AT_ONCE // block.shape[1])):
            part.copy_(tf_idf(part, **own))
        return block.numpy()

    @property
    def tensors(self) -> dict[str, Tensor]:
        return {"hashes": torch.tensor(self.hashes), "idf": torch.tensor(self.idf)}

    def to_dict(self) -> dict[str, Any]:
        """As lists of numbers, a model's vocabularies would take seconds to read."""
        packed = b64encode(np.stack([self.hashes, self.idf]).astype("<f4").tobytes())
        return {"span": [self.span.start, self.span.stop], "hashes_and_idf": packed.decode()}

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> "Vocabulary":
        hashes, idf = np.frombuffer(b64decode(data["hashes_and_idf"]), "<f4").reshape(2, -1)
        return cls(slice(*data["span"]), hashes, idf)


def tf_idf(block: Tensor, hashes: Tensor, idf: Tensor) -> Tensor:
    """The weight is `(1 + log(count)) * idf`, with a row's words and its characters each scaled to length √½."""
    found, counts = block.float().chunk(2, dim=1)
    places = torch.searchsorted(hashes, found.contiguous()).clamp(max=len(hashes) - 1)
    places = places * (hashes[places] == found)
    weights, are_characters = (1 + counts.clamp(min=1).log()) * idf[places], found >= CHARACTERS
    scaled = F.normalize(weights * are_characters) + F.normalize(weights * ~are_characters)
    return torch.cat([places.float(), scaled * 0.5**0.5], dim=1)
