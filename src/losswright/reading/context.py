"""What the typing of a column knows beyond its cells."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from losswright.phrases import quoted


@dataclass
class Context:
    """The file, the user's options, and the notes that typing leaves."""

    file: str = ""
    rows: np.ndarray | None = None  # each cell's row in the file
    missing: Sequence[str] = ()
    styles: Mapping[str, str] = field(default_factory=dict)  # by kind, as the user gave them
    separator: str = ""
    training_separator: str | None = None
    targets: tuple[str, ...] = ()  # the columns of labels
    is_needed: bool = True  # False for columns that a trained model does not use
    notes: list[str] = field(default_factory=list)

    @property
    def favours_point(self) -> bool:
        """False where the separator suggests a country of decimal commas."""
        return self.separator not in (";", "\t")

    @property
    def has_nulls(self) -> bool:
        """Whether the table has a missing value of its own, as Parquet does, and needs no word for it."""
        return self.rows is None

    def place(self, name: str, position: int) -> str:
        row = position + 1 if self.rows is None else self.rows[position]
        return f"{self.file + ', row' if self.file else 'Row'} {row}, column {quoted(name)}"

    def as_text(self, name: str) -> str:
        how = f"pass --text {quoted(name)}" if self.file else "give it pandas' category dtype"
        return f"{how} if the column holds categories"
