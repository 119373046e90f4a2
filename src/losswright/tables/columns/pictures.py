"""Paths of pictures, as the vectors of a pretrained model."""

import os
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from losswright import encoders
from losswright.options import IMAGE_ENCODER
from losswright.phrases import counted, quoted
from losswright.reading.columns import TEXT
from losswright.reading.folders import PICTURE_SUFFIXES
from losswright.tables.columns.base import Column, Offer, Run

_ADDRESS = r"(?i)https?://.*"
_SAMPLED = 200


@dataclass(frozen=True)
class Pictures(Column):
    """Each picture's vector. An empty cell is missing, and a path with no picture is refused."""

    name: str
    width: int
    encoder: str
    revision: str

    kind, holds, read_as, has_content = "image", "vector", "text", True

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        is_named = offer.name in offer.options.image
        if not (is_named or offer.is_undecided_text):
            return None
        present = offer.values.dropna()
        sample = present.iloc[:: 1 + len(present) // _SAMPLED].astype(TEXT)
        if not is_named and not sample.str.lower().str.endswith(PICTURE_SUFFIXES).mean() > 0.5:
            return None
        if not len(present):
            return "empty"
        paths = [Path(_located(text, offer.folder)) for text in sample.unique()]
        there = [path for path in paths if os.path.isfile(path)]  # noqa: PTH113 (Path raises on a long name)
        if not there and not is_named:
            # A table of measurements often names the files that they were taken from.
            is_remote = sample.str.fullmatch(_ADDRESS).any()
            return (
                "web addresses, which are never fetched"
                if is_remote
                else f"no such pictures in {offer.folder}"
            )
        found = encoders.Checkpoint.find(offer.options.image_encoder or IMAGE_ENCODER)
        offer.run.notes.append(f"Read {quoted(offer.name)} as pictures, with {found}.")
        width = encoders.image_width(found, device=offer.run.device, progress=offer.run.progress)
        return cls(offer.name, width, found.name, found.revision)

    def content(self, values: pd.Series, folder: Path) -> pd.Series:
        return values.map({text: _located(text, folder) for text in values.dropna().unique()})

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        is_present, checkpoint = values.notna().to_numpy(), encoders.Checkpoint(self.encoder, self.revision)
        if len(gaps := values.index[~is_present] + 1):
            out[~is_present] = np.nan
            run.notes.append(
                f"{quoted(self.name)} is empty in {counted(len(gaps), 'row')} "
                f"({', '.join(map(str, gaps[:8]))}{', ...' * (len(gaps) > 8)}), where an average picture stands in."
            )
        if paths := list(map(Path, values[is_present])):
            out[is_present] = encoders.encode_images(
                paths, checkpoint, device=run.device, progress=run.progress
            )

    def copies(self, content: list[str], run: Run) -> np.ndarray:
        return encoders.image_copies(list(map(Path, content)), run.progress)


def _located(text: str, folder: Path) -> str:
    """The absolute path. Another system may have written its slashes and its accents differently."""
    forward = re.sub(r"\\+", "/", text)
    spellings = dict.fromkeys([text, *(unicodedata.normalize(form, forward) for form in ("NFC", "NFD"))])
    paths = [str(folder / os.path.expanduser(spelling)) for spelling in spellings]  # noqa: PTH111 (Path raises on ~name)
    return next(filter(os.path.exists, paths), paths[0]) if len(paths) > 1 else paths[0]
