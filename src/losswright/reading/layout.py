"""A table and how its file was written, which is kept so that later files are read the same way."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd

from losswright.reading.frames import fold, matching_names


class Form(NamedTuple):
    """How one column is written."""

    kind: str  # "number", "date", "time", "boolean", "vector", "text", or "verbatim" for text kept by request
    style: str = ""  # the decimal mark; "dmy" or "mdy"; the words for false and true, as in "FALSE/TRUE"
    unit: str = ""  # what follows the numbers, as in "12 kg"
    blanks: tuple[str, ...] = ()  # words that stand for no value in this column
    classes: tuple[str, ...] = ()  # words such as NA that are labels here, though elsewhere they are no value
    symbol: str | None = None  # "%" or a currency, "" for bare numbers, None if unknown
    magnitudes: tuple[float, ...] = ()  # a feature's smallest, median and largest size, zeros aside


@dataclass(frozen=True)
class Layout:
    """A file's columns in order, the target too, and the choices that its reading involved."""

    forms: dict[str, Form] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()
    padded: bool = False  # whether it ended in empty rows, which were taken for spacing
    encoding: str = ""
    target: str | tuple[str, ...] = ""
    separator: str | None = None  # None if unknown
    units: dict[str, str] | None = None  # the row of units under the header, by column; None if unknown
    folder: str = ""  # where its relative paths start; never saved
    is_listing: bool = False  # whether it lists the pictures in that folder, and is no file

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(filter(None, (self.target,))) if isinstance(self.target, str) else self.target

    def to_dict(self) -> dict[str, Any]:
        forms = [{"name": name, **_with(list, form._asdict())} for name, form in self.forms.items()]
        saved = {name: value for name, value in vars(self).items() if name not in ("folder", "is_listing")}
        return _with(list, saved) | {"forms": forms}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Layout":
        """Fields that an older model file lacks take their defaults."""
        forms = [_with(tuple, form) for form in data["forms"]]
        names = [form.pop("name") for form in forms]
        fields = _with(tuple, data)
        fields["forms"] = {name: Form(**form) for name, form in zip(names, forms, strict=True)}
        return cls(**fields)


def _with(sequence: type, fields: dict[str, Any]) -> dict[str, Any]:
    """JSON has lists where a layout has tuples."""
    return {
        key: sequence(value) if isinstance(value, list | tuple) else value for key, value in fields.items()
    }


@dataclass(frozen=True, eq=False)
class Table:
    """A frame, with the layout of its file and notes on the reading, if it came from one."""

    frame: pd.DataFrame
    layout: Layout = field(default_factory=Layout)
    notes: tuple[str, ...] = ()


class Template(NamedTuple):
    """What reading must know of a training table in order to read another file like it."""

    layout: Layout
    features: tuple[str, ...]
    left_out: tuple[str, ...]  # the columns that were found to be no features
    categories: frozenset[str]  # of all features, as `fold` spells them
    pictures: tuple[str, ...] = ()  # the features that are paths of pictures

    @property
    def blanks(self) -> set[str]:
        return {word for form in self.layout.forms.values() for word in form.blanks}

    def form_of(self, name: str) -> Form | None:
        return next((self.layout.forms[own] for own in matching_names(self.layout.forms, name)), None)

    def knows_any(self, cells: Iterable[str]) -> bool:
        """Whether a row holds a word that training met among its data, which a title or a footnote does not."""
        blanks = self.blanks
        return any(cell in blanks or (cell and fold(cell) in self.categories) for cell in cells)
