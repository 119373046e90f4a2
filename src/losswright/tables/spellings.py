"""Which values of a category or a label are the same value, differently written."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from losswright.phrases import quoted
from losswright.reading.frames import fold

_WHOLE_WITH_ZEROS = re.compile(r"(-?\d+)\.0+")


def spell(value: Any) -> str:
    """A value as text, such that 1, 1.0 and " 1.0" agree."""
    text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
    text = " ".join(unicodedata.normalize("NFC", text).split())
    whole = _WHOLE_WITH_ZEROS.fullmatch(text)
    return whole[1] if whole else text


def factorize(values: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the distinct spellings, or -1 where it is missing or blank."""
    # On a few rows, an array is several times quicker than a Series.
    codes, distinct = pd.factorize(values.to_numpy(object) if len(values) < 100 else values)
    index: dict[str, int] = {"": -1}
    merged = [index.setdefault(spell(value), len(index) - 1) for value in distinct.tolist()]
    return np.array([*merged, -1])[codes], list(index)[1:]


def tally(codes: np.ndarray, spellings: Sequence[str]) -> dict[str, int]:
    return dict(zip(spellings, np.bincount(codes + 1, minlength=1)[1:].tolist(), strict=True))


def strays(counts: Mapping[str, int]) -> dict[str, str]:
    """The spellings that differ from a commoner one only by case or a full stop, each with that one.

    None is a stray where case carries meaning, which shows in codes that are common in both cases.

    >>> strays({"yes": 40, "Yes": 30, "no": 50}), strays({"a": 40, "A": 30, "b": 50})
    ({'Yes': 'yes'}, {})
    """
    groups = defaultdict(list)
    for spelling in sorted(counts, key=lambda spelling: -counts[spelling]):
        groups[_stem(spelling)].append(spelling)
    usual = {other: first for first, *others in groups.values() for other in others}
    common = [
        other
        for other, first in usual.items()
        if counts[other] > max(1, counts[first] / 10) and other.rstrip(".") != first.rstrip(".")
    ]
    if common and (len(groups) == 1 or not all(map(_is_word, common))):
        return {}
    return usual


def merging_note(name: object, merged: Mapping[str, str]) -> str:
    pairs = [f"{quoted(stray)} as {quoted(usual)}" for stray, usual in merged.items()]
    more = f", and {len(pairs) - 5:,} more alike" if len(pairs) > 5 else ""
    return f"In {quoted(name)}, took {', '.join(pairs[:5])}{more}; --text keeps spellings apart."


def locate(spellings: Sequence[str], known: Sequence[str]) -> np.ndarray:
    """Each spelling's position in `known`, or -1. Case and number format matter only between rivals."""
    exact = {spelling: position for position, spelling in enumerate(known)}
    loose = _loose_positions(tuple(known))
    found = [exact[text] if text in exact else loose.get(_loosely(text), -1) for text in spellings]
    return np.array(found, dtype=np.int64)


@lru_cache(maxsize=1024)  # a deployed model asks again for every row
def _loose_positions(known: tuple[str, ...]) -> dict[str | float, int]:
    loose: dict[str | float, int] = {}
    for position, spelling in enumerate(known):
        key = _loosely(spelling)
        loose[key] = -1 if key in loose else position
    return loose


def _stem(text: str) -> str:
    return fold(text).removesuffix(".") or text


def _is_word(text: str) -> bool:
    is_long = sum(map(str.isalpha, text)) > 2 or fold(text) in ("no", "ja", "si", "ok")
    return is_long and all(part[1:] in (part[1:].lower(), part[1:].upper()) for part in re.split(r"\W", text))


def _loosely(text: str) -> str | float:
    if re.fullmatch(r"[-+]?\d{1,15}([.,]\d*)?", text):
        return float(text.replace(",", "."))
    return {"false": 0.0, "true": 1.0}.get(fold(text), _stem(text))
