"""A column whose cells are lists of tags, as lists or as text."""

import re
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, quoted
from losswright.reading.series import kind_of
from losswright.tables import spellings

_SEPARATORS = ("|", ";", ",")
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")
_NUMPY_INTEGERS = re.compile(r"\[[\d -]*\]")
_CELLS_TO_JUDGE_BY = 5_000


def is_list(cell: Any) -> bool:
    return isinstance(cell, list | tuple | set | frozenset) or getattr(cell, "ndim", 0) > 0


def holds_lists(values: pd.Series) -> bool:
    return values.dtype == object and any(map(is_list, values))


def as_tag_lists(values: pd.Series, notes: list[str]) -> pd.Series:
    """Lists in place of text such as ``['x', 'z']`` or ``x|z``, if that is plainly what the column holds.

    >>> as_tag_lists(pd.Series(["x|z", "x", "z|x", None], name="y"), []).tolist()
    [['x', 'z'], ['x'], ['z', 'x'], None]
    >>> as_tag_lists(pd.Series(["[0, 5]", "[5, 9]"]), []).tolist()
    ['[0, 5]', '[5, 9]']
    """
    if kind_of(values) != "text" or holds_lists(values):
        return values
    cells = spellings.factorize(values)[1][:_CELLS_TO_JUDGE_BY]
    if cells and all(map(_is_bracketed, cells)):
        are_names = all(_QUOTED.search(cell) or cell == "[]" for cell in cells)
        return (
            tag_lists(values, ",")
            if are_names or _are_tags([_split(cell, ",") for cell in cells])
            else values
        )
    for separator in _SEPARATORS:
        lists = [_split(cell, separator) for cell in cells]
        could_be_decimals = separator == "," and all(
            tag.lstrip("+-").isdigit() for own in lists for tag in own
        )
        if _are_tags(lists) and not could_be_decimals:
            notes.append(
                f"Took each label in {quoted(values.name)} as a list of tags with {quoted(separator)} between them. "
                "If each is one class, pass --task classification."
            )
            return tag_lists(values, separator)
    return values


def tag_lists(values: pd.Series, separator: str | None = None) -> pd.Series:
    """Each cell as a list, or None for a gap. By default, text is split at the first separator that it uses."""
    texts = "".join({cell for cell in values if isinstance(cell, str)})
    separator = separator or next((each for each in _SEPARATORS if each in texts), ",")

    def listed(cell: Any) -> list[Any] | None:
        if is_list(cell):
            if any(is_list(tag) or isinstance(tag, dict) for tag in cell):
                raise InputError(
                    f"The lists in {quoted(values.name)} must hold plain tags, not lists or records."
                )
            return [tag for tag in cell if not pd.isna(tag) and spellings.spell(tag)]
        return None if pd.isna(cell) or not (text := spellings.spell(cell)) else _split(text, separator)

    return pd.Series(np.fromiter(map(listed, values), object, len(values)), values.index, name=values.name)


def labelled_lists(values: pd.Series, notes: list[str]) -> tuple[pd.Series, np.ndarray]:
    """The lists, and the positions of the rows that have one. An empty list is a label: no tag applies."""
    lists = tag_lists(values)
    if not len(rows := np.flatnonzero(lists.notna())):
        raise InputError(f"The target {quoted(values.name)} has no value in any row.")
    if len(rows) < len(lists):
        notes.append(
            f"Left out {counted(len(lists) - len(rows), 'row')} with no label. For no tags, write []."
        )
    return lists.iloc[rows], rows


def _is_bracketed(text: str) -> bool:
    return text.startswith("[") and text.endswith("]")


def _split(text: str, separator: str) -> list[str]:
    if _is_bracketed(text):
        text, separator = text[1:-1], " " if _NUMPY_INTEGERS.fullmatch(text) else ","
        if found := _QUOTED.findall(text):
            return [_unescaped(tag) for _, tag in found if tag.strip()]
    return [tag.strip() for tag in text.split(separator) if tag.strip()]


def _unescaped(text: str) -> str:
    """Without the escapes of JSON or Python."""
    plain = (
        text.encode("latin-1", "backslashreplace").replace(b"\\/", b"/").decode("unicode_escape", "replace")
    )
    return plain.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _are_tags(lists: list[list[str]]) -> bool:
    """Whether the distinct cells are combinations, of several lengths, of fewer tags."""
    lengths = {*map(len, lists)}
    return len(lengths) > 1 and max(lengths) > 1 and len({tag for own in lists for tag in own}) < len(lists)
