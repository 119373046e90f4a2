"""Numbers, booleans, dates and times."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from losswright.reading.series import as_numbers
from losswright.tables import spellings
from losswright.tables.columns.base import Column, Offer, Run
from losswright.tables.columns.categories import Categories
from losswright.tables.selection import objection_to_numbers

_DAY_WEEK_YEAR = (1.0, 7.0, 365.2425)


@dataclass(frozen=True)
class Numbers(Column):
    """The number itself, clipped to any `bounds`, then a sine and a cosine for each of `periods`, in days."""

    name: str
    periods: tuple[float, ...] = ()
    bounds: tuple[float, ...] = ()

    kind, holds = "numeric", "numbers"

    @property
    def width(self) -> int:  # type: ignore[override]
        return 1 + 2 * len(self.periods)

    @classmethod
    def fit(cls, offer: Offer) -> Column | str | None:
        if offer.is_text:
            return None
        name, kind, numbers = offer.name, offer.form.kind, as_numbers(offer.values)
        if not offer.keep and not np.isfinite(numbers).any():
            return "empty"
        select = offer.select and not offer.keep
        objection = objection_to_numbers(name, numbers) if select else None
        if objection and (kind == "number" or objection == "constant"):
            return objection
        if select and np.fmin.reduce(numbers) == np.fmax.reduce(numbers) and kind in ("number", "boolean"):
            # One value among gaps: all that the column tells is whether it is there.
            return Categories(name, ("", spellings.spell(offer.values.dropna().iloc[0])))
        if kind not in ("date", "time"):
            return cls(name)
        present = numbers[~np.isnan(numbers)]
        span = np.ptp(present) if len(present) else 0.0
        # A cycle is worth its two columns if the values come round to it again, and differ within it.
        periods = [period for period in _DAY_WEEK_YEAR if span > period and np.ptp(present % period) > 1e-6]
        if kind == "time":
            periods = [1.0] if 0.5 < span < 1 else []
        return cls(name, tuple(periods))

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        numbers = as_numbers(values)
        out[:, 0] = np.where(np.isinf(numbers), np.nan, numbers)
        if self.bounds:
            out[:, 0] = out[:, 0].clip(self.bounds[0], self.bounds[1])
        for index, period in enumerate(self.periods):
            angle = 2 * np.pi * (numbers % period / period)
            out[:, 1 + 2 * index], out[:, 2 + 2 * index] = np.sin(angle).round(12), np.cos(angle).round(12)

    def as_number(self, block: np.ndarray) -> np.ndarray:
        return block[:, 0]
