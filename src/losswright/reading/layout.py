"""A table and how its file was written, which is kept so that later files are read the same way."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd


class Form(NamedTuple):
    """How one column is written."""

    kind: str  # "number", "date", "time", "boolean", "text", or "verbatim" for text kept by request
    style: str = ""  # the decimal mark; "dmy" or "mdy"; the words for false and true, as in "FALSE/TRUE"
    unit: str = ""  # what follows the numbers, as in "12 kg"
    blanks: tuple[str, ...] = ()  # words that stand for no value in this column


@dataclass(frozen=True)
class Layout:
    """A file's columns in order, the target too, and the choices that its reading involved."""

    forms: dict[str, Form] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()
    padded: bool = False  # whether it had empty rows, which were taken for spacing
    encoding: str = ""
    target: str = ""

    def to_dict(self) -> dict[str, Any]:
        forms = [
            {"name": name, **form._asdict(), "blanks": list(form.blanks)} for name, form in self.forms.items()
        ]
        return {**vars(self), "forms": forms, "missing": list(self.missing)}

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Layout":
        forms = {
            form["name"]: Form(form["kind"], form["style"], form["unit"], tuple(form["blanks"]))
            for form in data["forms"]
        }
        return cls(
            forms, data["header"], tuple(data["missing"]), data["padded"], data["encoding"], data["target"]
        )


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
