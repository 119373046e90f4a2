"""Labels that someone has checked: a column, values, or review files as a spreadsheet saved them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.labels import Verified, Votes
from losswright.labels.votes import plurality
from losswright.phrases import counted, listed, quoted
from losswright.reading import read_file
from losswright.reading.frames import as_frame, matching_names, suggestion
from losswright.reading.layout import Form, Layout, Template
from losswright.reading.series import as_series
from losswright.reading_options import ReadOptions
from losswright.tables import spellings
from losswright.tables.annotations import Annotations
from losswright.tables.inputs import is_path
from losswright.tables.targets import Classes, Target
from losswright.tables.targets.base import has_label

RANDOM, DOUBTED = "random", "doubted"  # why review.csv picked an item
_MOST_CHANGED = 0.1  # the share of a review's given labels that may differ from the table's


class Checked(NamedTuple):
    """One row an item: its number in ``item``, the encoded ``answer``, why it was ``picked`` and whether in a file."""

    rows: pd.DataFrame
    notes: list[str]

    @property
    def verified(self) -> Verified:
        picked = self.rows["picked"].to_numpy(object)
        random = picked == RANDOM if np.isin(picked, [RANDOM, DOUBTED]).any() else None
        return Verified(self.rows["item"].to_numpy(), self.rows["answer"].to_numpy(), random)


def item_keys(ids: pd.Series) -> np.ndarray:
    """Stand-ins for ids, which a spreadsheet leaves alone. It would turn 007 into 7, and 3-1 into a date."""
    hashes = pd.util.hash_array(np.array(list(map(spellings.spell, ids.tolist())), dtype=object))
    return np.array([f"k{each:016x}" for each in hashes.tolist()], dtype=object)


def as_several(given: Any) -> list[Any]:
    """The argument as a list of columns, files and tables. A list of labels, which repeat, is one entry."""
    is_names = (
        isinstance(given, tuple | list) and all(map(is_path, given)) and len({*given} - {""}) == len(given)
    )
    return [] if given is None else list(given) if is_names else [given]


def verified_columns(given: Any, found: Annotations) -> list[str]:
    """The columns of the items' table that hold verified labels, and so are no features."""
    names = [each for each in as_several(given) if isinstance(each, str)]
    return [own for name in names for own in matching_names(found.items.frame.columns, name)]


def read_verified(given: Any, found: Annotations, target: Target, votes: Votes) -> Checked:
    """The verified labels. Where rounds disagree on an item, the last one stands.

    Args:
        given: a column of `found.items`, a file, or several of those; a filled-in review as a DataFrame; a mapping
            from ids to labels; or one value for each row, which is empty where nobody has checked.
        votes: the given labels. By them, a review of rows that have since moved is refused.
    """
    notes: list[str] = []
    # Row numbers are ids only as long as the rows stay where they are.
    y = None
    if found.is_numbered and given is not None:
        y = plurality(votes.tally(target.outputs)) if target.labels else votes.mean()
    rounds = [_round(each, found, target, y, notes) for each in as_several(given)]
    rows = pd.concat(rounds or [_rows([], np.empty(0, np.intp))], ignore_index=True)
    if revised := len(rows.drop_duplicates(["item", "answer"])) - rows["item"].nunique():
        notes.append(f"The verified labels disagree on {counted(revised, 'item')}: took the last one given.")
    return Checked(rows.drop_duplicates("item", keep="last").reset_index(drop=True), notes)


def _rows(item: Any, answer: np.ndarray, picked: Any = "", in_file: bool = False) -> pd.DataFrame:
    item = np.asarray(item, np.intp)
    return pd.DataFrame({"item": item, "answer": answer, "picked": picked, "in_file": in_file})


def _round(
    given: Any, found: Annotations, target: Target, y: np.ndarray | None, notes: list[str]
) -> pd.DataFrame:
    columns = found.items.frame.columns
    if isinstance(given, str) and (names := matching_names(columns, given)):
        return _from_values(found.items.frame[names[0]], found, target)
    if is_path(given):
        if not Path(given).expanduser().exists():
            hint = suggestion(columns, str(given)) if len(columns) else ""
            raise InputError(f"--verified {quoted(given)} is neither a column nor a file. {hint}".strip())
        frame, name = _read_review(Path(given), str(found.ids.name), target), Path(given).name
    elif isinstance(given, Mapping):
        frame, name = pd.DataFrame({"item": list(given), "verified": list(given.values())}), "verified"
    elif isinstance(given, pd.DataFrame) and given.shape[1] > 1:
        frame, name = as_frame(given), "verified"
    else:
        return _from_values(as_series(given, "verified"), found, target)
    rows = _from_review(frame, name, found, target, y)
    notes.append(f"Took {counted(len(rows), 'verified label')} from {name}.")
    return rows


def _from_values(values: pd.Series, found: Annotations, target: Target) -> pd.DataFrame:
    if len(values) not in (len(found.item), len(found.ids)):
        raise InputError(
            f"verified has {counted(len(values), 'value')} for {counted(len(found.ids), 'item')}."
        )
    item = np.arange(len(values)) if len(values) == len(found.ids) else found.item
    filled = has_label(values)
    return _distinct(_rows(item[filled], _encoded(values[filled], target, "--verified")), "--verified", found)


def _read_review(path: Path, id_column: str, target: Target) -> pd.DataFrame:
    """The columns that matter, as written. Those that show the items may hold anything."""
    forms = dict.fromkeys(["item", id_column, "picked", "key"], Form("verbatim"))
    forms |= dict.fromkeys(["given", "label", "verified"], Form("verbatim" if target.labels else "number"))
    return read_file(
        path, ReadOptions(), Template(Layout(forms), tuple(forms), (), frozenset()), (), False
    ).frame


def _from_review(
    frame: pd.DataFrame, name: str, found: Annotations, target: Target, y: np.ndarray | None
) -> pd.DataFrame:
    def column(*names: str) -> pd.Series | None:
        return next((frame[own] for each in names for own in matching_names(frame.columns, each)), None)

    answers, written = column("verified"), column("item", str(found.ids.name))
    if answers is None or written is None or not (filled := has_label(answers)).any():
        raise InputError(
            f"{name} needs a column 'item', and a column 'verified' with the right label of each item that you checked."
        )
    frame, answers, written = frame[filled], answers[filled], written[filled]
    item = np.full(len(frame), -1)
    if (keys := column("key")) is not None:
        item = pd.Index(item_keys(found.ids)).get_indexer(keys.astype(str).str.strip().str.lower())
    if (item < 0).any():
        item[item < 0] = _located(written[item < 0], found.ids.tolist())
    if (item < 0).any():
        raise InputError(f"{name} names the item {listed(written[item < 0])}, which the labels do not have.")
    picked = column("picked")
    reasons = "" if picked is None else picked.astype(str).str.strip().str.lower().to_numpy(object)
    rows = _rows(item, _encoded(answers, target, name), reasons, in_file=True)
    if y is not None and (before := column("given")) is not None:
        _refuse_moved(name, before, y[item], rows["answer"].to_numpy(), target)
    return _distinct(rows, name, found)


def _located(values: pd.Series, known: Sequence[Any]) -> np.ndarray:
    """Each value's place, with or without the apostrophe that guards a formula in a spreadsheet."""
    names, written = list(map(spellings.spell, known)), list(map(spellings.spell, values.tolist()))
    places = spellings.locate(written, names)
    if (places < 0).any():
        places = np.where(
            places < 0, spellings.locate([text.removeprefix("'") for text in written], names), places
        )
    return places


def _encoded(answers: pd.Series, target: Target, name: str) -> np.ndarray:
    if not isinstance(target, Classes):
        return target.encode(answers) if len(answers) else np.empty(0)
    if ((y := _located(answers, target.labels)) < 0).any():
        raise InputError(
            f"{name} has the verified label {listed(answers[y < 0].unique())}, which is none of "
            f"{listed(target.labels, 20)}. Write the right label, or leave the cell empty."
        )
    return y


def _distinct(rows: pd.DataFrame, name: str, found: Annotations) -> pd.DataFrame:
    rows = rows.drop_duplicates(["item", "answer"])
    if len(twice := rows["item"][rows["item"].duplicated()]):
        raise InputError(f"{name} gives different verified labels to the item {listed(found.ids[twice])}.")
    return rows


def _refuse_moved(name: str, before: pd.Series, now: np.ndarray, answer: np.ndarray, target: Target) -> None:
    """A label may have been corrected since the review was written. Any other change means that rows have moved."""
    if target.labels:
        same = (now == _located(before, target.labels)) | (now == answer)
    else:
        numbers = pd.to_numeric(before, errors="coerce").to_numpy(float)
        same = np.isclose(now, numbers, rtol=0.01, atol=0.01 * np.nanstd(now)) | (now == answer)
    if (changed := int((~same & has_label(before)).sum())) > _MOST_CHANGED * len(now):
        raise InputError(
            f"The given labels of {counted(changed, 'row')} in {name} are not those of the table's rows of that "
            "number, so rows were added, removed or sorted since. Pass the table that was audited then."
        )
