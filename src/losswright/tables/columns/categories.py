"""Text whose values repeat."""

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

_MOST_CODES = 2**15 - 1


@dataclass(frozen=True)
class Categories(Column):
    """One 0/1 column for each of `levels`, "" standing for a missing value.

    Then, in binary digits, a value's place from 1 among the `rarer` ones, or 0.
    """

    name: str
    levels: tuple[str, ...]
    rarer: tuple[str, ...] = ()

    kind, holds = "categorical", "categories"

    @property
    def width(self) -> int:  # type: ignore[override]
        return len(self.levels) + self.digits

    @property
    def digits(self) -> int:
        return len(self.rarer).bit_length()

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
        ranked = sorted(counts, key=lambda level: (-counts[level], level))
        # A vector that one row has to itself could only learn that row's label by heart.
        rarer = [level for level in ranked[MAX_LEVELS:] if counts[level] > 1][:_MOST_CODES]
        if len(counts) > (kept := MAX_LEVELS + len(rarer)):
            notes.append(f"Kept the {kept:,} commonest of the {len(counts):,} categories in {quoted(name)}.")
        return cls(name, tuple(sorted(ranked[:MAX_LEVELS])), tuple(rarer))

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        positions = self.positions(values)
        common = np.flatnonzero((positions >= 0) & (positions < len(self.levels)))
        out[common, positions[common]] = 1.0
        codes = np.maximum(positions + 1 - len(self.levels), 0)
        out[:, len(self.levels) :] = codes[:, None] >> np.arange(self.digits) & 1

    def as_number(self, block: np.ndarray) -> np.ndarray:
        count = len(self.levels)
        return block @ np.r_[1.0 : count + 1, (count + 1) * 2 ** np.arange(self.digits)]

    def review(self, values: pd.Series) -> list[str]:
        unseen = values[(self.positions(values) < 0) & values.notna()]
        note = (
            f"{quoted(values.name)} has {counted(len(unseen), 'row')} in categories that the model "
            f"does not know, which count as none of its own: {listed(unseen.unique(), most=4)}."
        )
        return [note] if len(unseen) else []

    def positions(self, values: pd.Series) -> np.ndarray:
        """Each row's place among `levels` and then `rarer`, or -1."""
        known = self.levels + self.rarer
        codes, written = spellings.factorize(values)
        written = ["" if text in MISSING and text not in known else text for text in written]
        return spellings.locate([*written, ""], known)[codes]
