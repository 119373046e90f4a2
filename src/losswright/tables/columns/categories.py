"""Text that takes a few values."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from losswright.phrases import counted, listed, quoted
from losswright.reading.gaps import MISSING
from losswright.reading.limits import MAX_LEVELS
from losswright.tables import spellings
from losswright.tables.columns.base import Column, Offer, Run
from losswright.tables.selection import objection_to_text


@dataclass(frozen=True)
class Categories(Column):
    """One 0/1 column for each of `levels`, "" standing for a missing value."""

    name: str
    levels: tuple[str, ...]

    kind, holds = "categorical", "categories"

    @property
    def width(self) -> int:  # type: ignore[override]
        return len(self.levels)

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        name, values, notes = offer.name, offer.values, offer.run.notes
        counts = Counter(spellings.tally(*spellings.factorize(values)))
        merged = {} if isinstance(values.dtype, pd.CategoricalDtype) else spellings.strays(counts)
        for stray, usual in merged.items():
            counts[usual] += counts.pop(stray)
        if not offer.keep and (objection := objection_to_text(name, counts, len(values))):
            return objection
        if merged:
            notes.append(spellings.merging_note(name, merged))
        if gaps := len(values) - counts.total():
            counts[""] = gaps
        if len(counts) > MAX_LEVELS:
            notes.append(
                f"Kept the {MAX_LEVELS} commonest of the {len(counts):,} categories in {quoted(name)}."
            )
        commonest = sorted(counts, key=lambda level: (-counts[level], level))[:MAX_LEVELS]
        return cls(name, tuple(sorted(commonest)))

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        positions = self.positions(values)
        known = np.flatnonzero(positions >= 0)
        out[known, positions[known]] = 1.0

    def as_number(self, block: np.ndarray) -> np.ndarray:
        return block @ np.arange(1.0, self.width + 1)

    def review(self, values: pd.Series) -> list[str]:
        unseen = values[(self.positions(values) < 0) & values.notna()]
        note = (
            f"{quoted(values.name)} has {counted(len(unseen), 'row')} in categories that the model "
            f"does not know, which count as none of its own: {listed(unseen.unique(), most=4)}."
        )
        return [note] if len(unseen) else []

    def positions(self, values: pd.Series) -> np.ndarray:
        """Each row's level, or -1 for a value that has none."""
        codes, written = spellings.factorize(values)
        written = ["" if text in MISSING and text not in self.levels else text for text in written]
        return spellings.locate([*written, ""], self.levels)[codes]
