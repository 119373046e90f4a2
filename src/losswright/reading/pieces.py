"""A large file to predict on, typed a piece at a time but by the evidence of all its rows.

One cell may settle how a whole column is read, as 25/12/2020 puts every day before its month. So a first pass
collects such cells and an even sample of the rows, and those decide for every piece of the second.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from losswright.errors import InputError
from losswright.phrases import counted, quoted
from losswright.reading import dates, measures, numbers
from losswright.reading.context import Context
from losswright.reading.files import given_styles, settled_options, style_notes, typed_frame
from losswright.reading.gaps import MISSING
from losswright.reading.layout import Form, Layout, Table, Template
from losswright.reading.remarks import TOTAL
from losswright.reading.series import as_numbers, as_text, kind_of, type_series
from losswright.reading.stretches import Stretch, stretches_of
from losswright.reading_options import ReadOptions

_SAMPLE_ROWS = 10_000


def read_pieces(path: Path, options: ReadOptions, like: Template) -> tuple[Table, Iterator[Table]] | None:
    """An even sample of a large file, with the notes on all of it, and its pieces. None if it is read whole."""
    path, options = path.expanduser(), settled_options(options, like)
    if (stretches := stretches_of(path, options, like)) is None:
        return None
    survey = _Survey(stretches(), like)

    def typed(cells: pd.DataFrame, like: Template, is_judged: bool) -> Table:
        context = Context(path.name, cells.index.to_numpy(), options.missing, given_styles(options))
        context.separator, context.is_needed = survey.last.separator, is_judged
        context.training_separator = like.layout.separator if is_judged and context.separator else None
        columns = dict(cells.reset_index(drop=True).items())
        frame, forms = typed_frame(type_series, columns, options, like, like.layout.targets, context)
        layout = Layout(forms, missing=options.missing, folder=str(path.absolute().parent))
        return Table(frame, layout, (*context.notes, *style_notes(frame, layout)))

    sample = typed(survey.sample, like, is_judged=True)
    forms = {
        name: known._replace(style=form.style, magnitudes=())
        for name, form in sample.layout.forms.items()
        if (known := like.form_of(name))
    }
    settled = like._replace(layout=replace(like.layout, forms=forms))
    size = f"{counted(survey.count, 'row')} and {counted(sample.frame.shape[1], 'column')}"
    notes = f"Read {size} from {path.name}: {survey.last.description}.", *survey.notes, *sample.notes

    def piece(cells: pd.DataFrame) -> Table:
        table = typed(pd.concat([cells, survey.telling]), settled, is_judged=False)
        return Table(table.frame[: len(cells)], table.layout)

    footer = survey.last.cells.index[-1] if survey.last.separator else None  # Parquet has none
    return replace(sample, notes=notes), _without_total(stretches(), piece, footer)


def merged_notes(parts: Sequence[tuple[str, Sequence[str]]]) -> list[str]:
    """The notes on each named part of a file. Notes that differ only in their figures are told once."""
    alike: dict[str, list[tuple[str, str]]] = {}
    for part, notes in parts:
        for note in notes:
            alike.setdefault(re.sub(r" [\d,]+|s\b", "", note.partition(": ")[0]), []).append((part, note))
    return [
        note
        if len(parts) == 1
        else f"In {part}: {note}"
        + f" Likewise in {counted(len(more), 'later part')} of the file." * bool(more)
        for (part, note), *more in alike.values()
    ]


class _Survey:
    """What a first pass finds. It keeps a bounded number of rows, however many it sees."""

    def __init__(self, stretches: Iterable[Stretch], like: Template) -> None:
        self.count, step, seen, notes = 0, 1, set[tuple[str, str]](), list[tuple[str, Sequence[str]]]()
        even, telling = list[pd.DataFrame](), list[pd.DataFrame]()
        for self.last in (each for each in stretches if len(each.cells)):
            cells, places = self.last.cells, []
            for name in (name for name in cells if kind_of(cells[name]) == "text"):
                for kind, place in _first_of_each_kind(cells[name], like.form_of(name)):
                    places += [place] * ((name, kind) not in seen)
                    seen.add((name, kind))
            telling += [cells.take(places)] * bool(places or not telling)
            even = [pd.concat([*even, cells.take(np.arange(-self.count % step, len(cells), step))])]
            while len(even[0]) > min(_SAMPLE_ROWS, max(len(cells), self.count // (len(notes) or 1))):
                even, step = [even[0][::2].copy()], 2 * step
            self.count += len(cells)
            notes.append((f"rows {cells.index[0]:,} to {cells.index[-1]:,}", self.last.notes))
        if not self.count:
            raise InputError("There are no rows to predict.")
        self.telling, sample = pd.concat(telling), pd.concat([*even, *telling])
        self.sample = sample[~sample.index.duplicated()].sort_index()
        # What is said of the file's top is said of every stretch.
        shared = [note for note in notes[0][1] if all(note in own for _, own in notes)]
        self.notes = shared + merged_notes(
            [(part, [n for n in own if n not in shared]) for part, own in notes]
        )


def _first_of_each_kind(values: pd.Series, form: Form | None) -> Iterator[tuple[str, int]]:
    """The first cell that only one style can read, or only the other, or both differently; and each symbol's."""
    if form is None or form.kind not in ("number", "date"):
        return
    cells = as_text(values)
    cells = pc.if_else(pc.is_in(cells, pa.array(MISSING, cells.type)), None, cells)
    is_plain = form.kind == "number" and numbers.plain(cells)
    distinct = pc.unique(numbers.spread_sample(cells) if is_plain else cells).drop_null()
    if not len(distinct):
        return
    if form.kind == "number":
        (first, second), symbols = measures.readings(distinct, form.unit), numbers.symbols(distinct)
    else:
        (first, second), symbols = dates.readings(distinct), np.array("")
    readable = pd.notna(first) + 2 * pd.notna(second) + 4 * (first != second)
    for kind, place in zip(
        *np.unique(np.char.add(readable.astype(str), symbols), return_index=True), strict=True
    ):
        yield str(kind), pc.index(cells, distinct[place]).as_py()


def _without_total(
    stretches: Iterable[Stretch], typed: Callable[[pd.DataFrame], Table], last_row: int | None
) -> Iterator[Table]:
    """The pieces, less a last row named Total that adds up a column, which no single piece could tell."""
    sums = pd.Series(dtype=float)
    for cells in (stretch.cells for stretch in stretches if len(stretch.cells)):
        piece = typed(cells)
        amounts = pd.DataFrame({n: as_numbers(v) for n, v in piece.frame.items() if kind_of(v) == "number"})
        sums = sums.add(amounts.sum(), fill_value=0)
        label = next((cell for cell in cells.iloc[-1] if isinstance(cell, str) and cell), "")
        if cells.index[-1] == last_row and re.match(TOTAL, label) and len(amounts.columns):
            total = amounts.iloc[-1]
            if ((sums[total.index] - 2 * total).abs() < 0.002 * total.abs()).any():
                filled = np.flatnonzero((cells[:-1] != "").any(axis=1))
                note = f"Left out 1 row of remarks or totals, from row {last_row}: {quoted(label)}."
                piece = Table(piece.frame[: filled.max(initial=-1) + 1], piece.layout, (note,))
        yield piece
