"""What every kind of column answers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd

from losswright.described import Described
from losswright.options import ColumnOptions
from losswright.progress import Progress
from losswright.reading.layout import Form
from losswright.reading.series import TEXT_KINDS
from losswright.tables.scaler import Scaler


@dataclass(frozen=True)
class Run:
    """Where pretrained encoders run, who is told how far they are, and the notes that encoding leaves."""

    device: str = "cpu"
    progress: Progress = field(default_factory=Progress)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Offer:
    """A typed column of the training table, and what the user said about it."""

    name: str
    values: pd.Series
    form: Form
    folder: Path  # where relative paths start
    options: ColumnOptions  # which spell each column's name as the table does
    select: bool  # whether a column of numbers may be left out
    keep: bool
    run: Run

    @property
    def is_text(self) -> bool:
        return self.form.kind in TEXT_KINDS

    @property
    def is_undecided_text(self) -> bool:
        """Whether it is text that neither an option nor a category dtype has given a kind."""
        return self.form.kind == "text" and self.name not in (*self.options.free_text, *self.options.image)


class Column(Described):
    """One column's block of the feature matrix. A kind is a frozen dataclass of what a model file must hold."""

    kind: ClassVar[str]  # its list in a summary: "numeric", "categorical", "text", "image" or "vector"
    holds: ClassVar[str]  # what a network finds in the block: "numbers", "categories", "vector" or "ngrams"
    read_as: ClassVar[str | None] = None  # its kind of `Form` in later tables, if not that of the first
    has_content: ClassVar[bool] = (
        False  # whether its cells are items to look at, among which it finds `copies`
    )

    name: str
    width: int
    levels: tuple[str, ...] = ()

    @property
    def noise_unit(self) -> np.ndarray | float:
        """The size of one unit of noise in each of the block's cells, once they are scaled."""
        return 1.0

    @property
    def digits(self) -> int:
        """How many of the block's last columns are the binary digits of a code, for a network to look up."""
        return 0

    @classmethod
    def fit(cls, offer: Offer) -> "Column | str | None":
        """The column, or the reason to leave it out, or None if it is of another kind. It never sees the target."""
        raise NotImplementedError

    def encode(self, values: pd.Series, out: np.ndarray, run: Run) -> None:
        """Fill `out`, a (rows, width) float64 block of zeros. `values` come through `content`."""
        raise NotImplementedError

    def scaled(self, scaler: Scaler, span: slice, features: np.ndarray, train: np.ndarray) -> Scaler:
        """One network's scaler, with what this column, at that `span` of the features, needs of it."""
        return scaler.sharing_scale(span) if self.holds == "vector" else scaler

    def content(self, values: pd.Series, folder: Path) -> pd.Series:
        """What a person would look at to judge each row: its text, or its picture's absolute path."""
        return values

    def copies(self, content: list[str], run: Run) -> np.ndarray:
        """A code for each item of `content`, which its copies and near copies share."""
        raise NotImplementedError

    def magnitudes(self, block: np.ndarray) -> np.ndarray:
        """The block, in the same shape, as the searches for leaks and the guess of the task should measure it."""
        return block

    def as_number(self, block: np.ndarray) -> np.ndarray | None:
        """One number a row that says all that the block says, if one can."""
        return None

    def review(self, values: pd.Series) -> list[str]:
        """Notes on a new table's values."""
        return []
