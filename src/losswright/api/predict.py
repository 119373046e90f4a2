"""A model file applied to a table's file, in memory that does not grow with the file."""

import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import IO

import pandas as pd

from losswright.files import atomically
from losswright.progress import Progress
from losswright.reading.pieces import merged_notes, read_pieces
from losswright.reading_options import ReadOptions
from losswright.saved.model import Model
from losswright.tables.columns import Run
from losswright.tables.inputs import TableInputs, named_like
from losswright.tables.writing import write_csv

_NUMBERS_AT_ONCE = 2**22


def predict_file(
    model_path: Path,
    file: Path,
    reading: ReadOptions,
    out: Path | IO[str],
    device: str | None = None,
    progress: Progress | None = None,
) -> list[str]:
    """Write one row for each row of the file, or nothing if any is refused. Returns notes on the reading."""
    model = Model.load(model_path)
    run = Run(device or model.encoding_device, progress or Progress())

    def write_to(text: IO[str]) -> None:
        for number, rows in enumerate(_predictions(model, file, reading, run)):
            write_csv(rows, text, not number)

    if isinstance(out, Path):
        with atomically(out) as partial, partial.open("w", encoding="utf-8", newline="") as text:
            write_to(text)
    else:
        with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as text:
            write_to(text)
            text.seek(0)
            shutil.copyfileobj(text, out)
    return run.notes


def _predictions(model: Model, file: Path, reading: ReadOptions, run: Run) -> Iterator[pd.DataFrame]:
    if not isinstance(inputs := model.inputs, TableInputs):
        X, run.notes[:] = inputs.read(file, reading)
        yield model.table(X, run)
        return
    large = read_pieces(file, reading, inputs.encoder.template)
    whole = large[0] if large else inputs.read(file, reading)[0]
    encoder = inputs.encoder.for_parts_of(named_like(whole, inputs.columns))
    model, step = (
        replace(model, inputs=replace(inputs, encoder=encoder)),
        _NUMBERS_AT_ONCE // encoder.width + 1,
    )
    found, done = [], 0
    for piece in large[1] if large else [whole]:
        notes = [*piece.notes, *encoder.unseen_categories(piece.frame)] if large else []
        for start in range(0, len(piece.frame), step):
            rows = piece.frame[start : start + step].reset_index(drop=True)
            yield model.table(replace(piece, frame=rows), replace(run, notes=notes))
        found.append((f"predictions {done + 1:,} to {(done := done + len(piece.frame)):,}", notes))
    run.notes.extend([*whole.notes, *merged_notes(found)])
