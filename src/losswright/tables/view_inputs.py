"""Several views of the same items as one model's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import listed
from losswright.reading import Table
from losswright.reading.frames import fold
from losswright.reading_options import ReadOptions
from losswright.tables.columns import Column, Run
from losswright.tables.inputs import Inputs, TableInputs, is_array, named_like
from losswright.tables.loading import as_table


@dataclass(frozen=True)
class ViewInputs(Inputs):
    """Takes a list with the rows of each view, or None for one that is absent, and lays them side by side."""

    names: tuple[str, ...]
    parts: tuple[TableInputs, ...]
    columns: tuple[str, ...] = ()  # of the one table that held all views, if there was one

    integers, encoder = False, None

    @property
    def views(self) -> Sequence[TableInputs]:
        return self.parts

    @property
    def shape(self) -> tuple[int, ...]:  # type: ignore[override]
        return (sum(view.encoder.width for view in self.parts),)

    @property
    def blocks(self) -> list[tuple[Column, slice]]:
        starts = accumulate((view.encoder.width for view in self.parts), initial=0)
        return [
            (column, slice(start + span.start, start + span.stop))
            for view, start in zip(self.parts, starts, strict=False)
            for column, span in view.blocks
        ]

    def transform(self, X: Sequence[Any], run: Run | None = None) -> np.ndarray:
        """A view is missing in the rows that it lacks. No other view's embedding depends on it."""
        views = zip(self.parts, X, strict=True)
        blocks = [
            np.empty((0, *view.shape)) if own is None else view.transform(own, run) for view, own in views
        ]
        rows = max(map(len, blocks))
        return np.hstack([np.pad(x, ((0, rows - len(x)), (0, 0)), constant_values=np.nan) for x in blocks])

    def read(self, X: Any, options: ReadOptions) -> tuple[list[Table | None], Sequence[str]]:
        whole = as_table(X, options)
        whole = named_like(whole, self.columns) if self.columns else whole
        held = self._views_in(whole, view_name(X))
        own = {n: whole if not whole.layout.forms else self.parts[n].read(X, options)[0] for n in held}
        return [own.get(number) for number in range(len(self.parts))], own[held[0]].notes

    def answered(self, X: Sequence[Any], predictions: pd.DataFrame) -> pd.DataFrame:
        held = [(view, own) for view, own in zip(self.parts, X, strict=True) if own is not None]
        answer = predictions.loc[:, np.repeat([own is not None for own in X], predictions.shape[1] // len(X))]
        return held[0][0].answered(held[0][1], answer) if len(held) == 1 else answer

    def _views_in(self, table: Table, name: str) -> list[int]:
        """The views that a table holds. Views with the same column names are told apart by the file's ``name``."""
        held = {fold(column) for column in table.frame.columns}
        as_wide = [n for n, view in enumerate(self.parts) if len(view.columns) == len(held)]
        needs = [held if is_array(table) else set(map(fold, view.encoder.spans)) for view in self.parts]
        found = as_wide if is_array(table) else [view for view, need in enumerate(needs) if need <= held]
        if not found and is_array(table):
            widths = ", ".join(str(len(view.columns)) for view in self.parts)
            raise InputError(f"The matrix has {len(held)} columns, but the views have {widths}.")
        if not found:
            lacking = min((need - held for need in needs), key=len)
            raise InputError(f"The table holds no whole view. The nearest lacks {listed(sorted(lacking))}.")
        if len(set().union(*(needs[view] for view in found))) < sum(len(needs[view]) for view in found):
            found = [view for view in found if self.names[view] == name] or sorted({*found} & {*as_wide})
            if len(found) != 1:
                raise InputError(f"Name the file after the view that it holds: {listed(self.names)}.")
        return found


def view_name(path: Any) -> str:
    """What the view in this file is called."""
    return Path(Path(path).name.removesuffix(".gz")).stem
