"""Users' text and a study's numbers, as the page and the plots spell them."""

import math
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

MISSING = "\N{EN DASH}"
_MINUS = "\N{MINUS SIGN}"
# What XML or UTF-8 cannot hold, and the overrides that would reverse the text after a name.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def showable(text: object) -> str:
    """The text with its control characters spelled out. Joiners stay, since Persian and emoji need them."""
    return _UNSHOWABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def width(text: str) -> float:
    """Roughly how many small Latin letters the text is as wide as."""
    broad = sum(char in "MW…" or unicodedata.east_asian_width(char) in "WF" for char in text)
    return len(text) + 0.7 * broad + 0.2 * sum(map(str.isupper, text))


def shortened(text: object, most: int) -> str:
    """One line of about that width. The middle goes, because long names often differ only at the end.

    >>> shortened("annotator from the night shift, 17", 16)
    'annotator…t, 17'
    """
    line = showable(text).replace("\n", " ").replace("\t", " ")
    if width(line) <= most:
        return line
    for kept in range(most - 1, 1, -1):
        tail = max(1, kept * 2 // 5)
        if width(short := f"{line[: kept - tail]}…{line[-tail:]}") <= most:
            return short
    return "…"


@dataclass(frozen=True)
class Scale:
    """Spells numbers that are read together with the same decimals.

    >>> scale = Scale.fitting([5.8724, 16.6978])
    >>> scale(5.8724), scale.signed(0.186), scale(None)
    ('5.87', '+0.19', '\N{EN DASH}')
    """

    decimals: int
    percent: bool = False

    @staticmethod
    def fitting(values: Iterable[float | None], percent: bool = False) -> "Scale":
        """Three digits of the middle value, so that one wild value does not round the others away."""
        sizes = sorted(abs(value) for value in values if value)
        if percent or not sizes:
            return Scale(1, percent)
        return Scale(max(0, 2 - math.floor(math.log10(sizes[(len(sizes) - 1) // 2]))))

    @staticmethod
    def of_metric(summary: Mapping[str, Any]) -> "Scale":
        """The scale of a study's scores. Accuracies are in percent and points, as in the verdict."""
        means = [result["mean"] for result in summary["results"]]
        return Scale.fitting(means, percent=summary["metric"].endswith("accuracy"))

    def __call__(self, value: float | None) -> str:
        return self.bare(value) + "%" * (self.percent and value is not None)

    def bare(self, value: float | None, sign: str = "") -> str:
        """Without the percent sign."""
        if value is None:
            return MISSING
        value *= 100 if self.percent else 1
        extreme = abs(value) >= 1e10 or (self.decimals > 7 and value)
        spelled = f"{value:{sign}.2e}" if extreme else f"{value:{sign}z,.{min(self.decimals, 7)}f}"
        return spelled.replace("-", _MINUS)

    def signed(self, value: float | None) -> str:
        """A difference."""
        return self.bare(value, "" if self.bare(value) == self.bare(0) else "+")

    def finer(self) -> "Scale":
        """One more decimal, for spreads."""
        return Scale(self.decimals + 1, self.percent)


def direction(summary: Mapping[str, Any]) -> str:
    """Which way the metric improves."""
    return f"{'higher' if summary['higher_is_better'] else 'lower'} is better"


def spaced(name: object) -> str:
    """A key as words."""
    return str(name).replace("_", " ").replace("-", " ")
