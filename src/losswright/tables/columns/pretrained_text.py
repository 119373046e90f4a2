"""Free text, as the vectors of the pretrained model that --text-encoder names."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from losswright import encoders
from losswright.phrases import counted, quoted
from losswright.tables.columns.base import Column, Offer, Run
from losswright.tables.columns.free_text import FreeText, is_free_text


@dataclass(frozen=True)
class PretrainedText(FreeText):
    """Each text's vector. An empty cell is missing."""

    name: str
    width: int
    encoder: str
    revision: str

    holds = "vector"

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        if offer.options.text_encoder is None or not is_free_text(offer):
            return None
        if not offer.values.count():
            return "empty"
        found = encoders.Checkpoint.find(offer.options.text_encoder)
        offer.run.notes.append(f"Read {quoted(offer.name)} as free text, with {found}.")
        width = encoders.text_width(found, device=offer.run.device, progress=offer.run.progress)
        return cls(offer.name, width, found.name, found.revision)

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        is_present, checkpoint = values.notna().to_numpy(), encoders.Checkpoint(self.encoder, self.revision)
        out[~is_present] = np.nan
        if not is_present.any():
            return
        out[is_present], is_cut = encoders.encode_texts(
            values[is_present].tolist(), checkpoint, device=run.device, progress=run.progress
        )
        if is_cut.any():
            run.notes.append(
                f"Cut short {is_cut.sum():,} of the {counted(len(is_cut), 'text')} in {quoted(self.name)}: "
                "the encoder reads only the start of a long one."
            )
