"""How a training file was read, kept so that later files are read the same way."""

import json
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import pandas as pd


class Form(NamedTuple):
    """How one column is written."""

    kind: str  # "number", "date", "time", "boolean", "text", or "verbatim" for text kept by request
    style: str = ""  # the decimal mark; "dmy" or "mdy"; the words for false and true, as in "FALSE/TRUE"
    unit: str = ""  # what follows every number, as in "12 kg"


@dataclass(frozen=True)
class Layout:
    """A file's columns in order, the target too, and the choices that its reading involved."""

    forms: dict[str, Form] = field(default_factory=dict)
    header: bool = True
    missing: tuple[str, ...] = ()
    padded: bool = False  # whether rows of bare separators were mere spacing

    def to_dict(self) -> dict[str, Any]:
        return {
            "columns": [[name, *form] for name, form in self.forms.items()],
            "header": self.header,
            "missing": list(self.missing),
            "padded": self.padded,
        }

    @classmethod
    def from_dict(cls, data: dict[str, Any]) -> "Layout":
        forms = {name: Form(*form) for name, *form in data["columns"]}
        return cls(forms, data["header"], tuple(data["missing"]), data["padded"])

    def attach(self, frame: pd.DataFrame) -> None:
        # One string, because pandas deep-copies attrs whenever a column is taken from the frame.
        frame.attrs["layout"] = json.dumps(self.to_dict())

    @classmethod
    def of(cls, frame: pd.DataFrame) -> "Layout":
        """The layout that `read_table` attached, or an empty one for a frame from elsewhere."""
        return cls.from_dict(json.loads(frame.attrs["layout"])) if "layout" in frame.attrs else cls()
