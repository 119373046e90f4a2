"""Any common table file as a typed frame, with notes on how it was read."""

import gzip
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from losswright.errors import InputError
from losswright.phrases import counted, listed
from losswright.reading import delimited, limits
from losswright.reading.arrays import read_arrays
from losswright.reading.body import extract_body
from losswright.reading.columns import type_columns
from losswright.reading.context import Context
from losswright.reading.folders import is_folder, is_picture, read_folder
from losswright.reading.frames import as_frame, find_column, fold, named_columns_of
from losswright.reading.grid import Grid
from losswright.reading.json_lines import is_json_lines, read_json_lines
from losswright.reading.label_studio import is_json_list, read_json
from losswright.reading.layout import Form, Layout, Table, Template
from losswright.reading.parquet import read_parquet
from losswright.reading.series import type_series
from losswright.reading.workbook import read_sheet
from losswright.reading_options import ReadOptions

GZIP, PARQUET, WORKBOOKS = b"\x1f\x8b", b"PAR1", (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_file(
    path: Path, options: ReadOptions, like: Template | None, targets: tuple[str, ...], keep_empty_rows: bool
) -> Table:
    """Read delimited text (gzip too), a workbook, Parquet, JSON Lines, NumPy's files or a folder of pictures."""
    if is_folder(path) or (like and is_picture(path)):
        return read_folder(path.expanduser(), like, targets)
    if path.suffix.lower() == ".npy":
        return Table(_read_matrix(path))
    options = settled_options(options, like)
    file, notes = path.name, list[str]()
    targets = targets or (like.layout.targets if like else ())
    content = _content(path, options, like, targets, notes)
    if isinstance(content, Grid):
        description = content.description
        frame, layout = _from_grid(file, content, options, like, targets, keep_empty_rows, notes)
    else:
        frame, description = content
        frame, layout = _from_typed(file, frame, options, like, targets, notes)
    layout = replace(layout, folder=str(path.expanduser().absolute().parent))
    size = f"{counted(len(frame), 'row')} and {counted(frame.shape[1], 'column')}"
    return Table(
        frame, layout, (f"Read {size} from {file}: {description}.", *notes, *style_notes(frame, layout))
    )


def style_notes(frame: pd.DataFrame, layout: Layout) -> list[str]:
    styles = {
        ",": "with a decimal comma",
        "dmy": "with the day before the month",
        "mdy": "with the month before the day",
    }
    names = [name for name, dtype in frame.dtypes.items() if dtype.kind in "fM"]
    found = {style: [name for name in names if layout.forms[name].style == style] for style in styles}
    return [
        f"Read {listed(found[style], most=4)} {phrase}." for style, phrase in styles.items() if found[style]
    ]


def settled_options(options: ReadOptions, like: Template | None) -> ReadOptions:
    if options.decimal not in (None, ".", ","):
        raise InputError(f"--decimal takes '.' or ',', not {options.decimal!r}.")
    if (options.skip_rows or 0) < 0:
        raise InputError(f"--skip-rows cannot be negative, got {options.skip_rows}.")
    missing = (*_several(options.missing), *(like.layout.missing if like else ()))
    return replace(options, missing=tuple(dict.fromkeys(missing)), text=_several(options.text))


def _several(values: Any) -> tuple[str, ...]:
    values = [values] if pd.api.types.is_scalar(values) else values
    return tuple(str(value).strip() for value in values if value is not None)


def _content(
    path: Path, options: ReadOptions, like: Template | None, targets: tuple[str, ...], notes: list[str]
) -> Grid | tuple[pd.DataFrame, str]:
    """Cells of text, or a typed frame and the name of its format."""
    raw = _bytes(path)
    if not raw:
        raise InputError(f"{path.name} is empty.")
    if path.suffix.lower() == ".npz":
        return read_arrays(
            path.name, raw, (*(like.features if like else ()), *targets), notes
        ), "NumPy arrays"
    if raw.startswith(WORKBOOKS):
        return read_sheet(path.name, raw, options.sheet)
    if raw.startswith(PARQUET) and (raw.endswith(PARQUET) or path.suffix == ".parquet"):
        return read_parquet(path.name, raw), "Parquet"
    text, encoding = delimited.decode(path.name, raw, options.encoding, like.layout.encoding if like else "")
    del raw
    if is_json_list(text):
        return read_json(path.name, text), "JSON"
    if is_json_lines(path.name, text):
        return read_json_lines(path.name, text), "JSON Lines"
    return delimited.split(path.name, text, encoding, options_for_text(text, options, like))


def options_for_text(text: str, options: ReadOptions, like: Template | None) -> ReadOptions:
    """Text under the name of a model's only feature is one column, whatever marks it holds."""
    if like is not None and len(like.features) == 1 and not options.separator:
        first_line = fold(text[:1000].partition("\n")[0]).strip('"')
        if first_line == fold(like.features[0]):
            return replace(options, separator="none")
    return options


def _bytes(path: Path) -> bytes:
    too_large = InputError(
        f"{path.name} holds more than the limit of {limits.MAX_BYTES:,} bytes. Use a sample of its rows."
    )
    try:
        if path.expanduser().stat().st_size > limits.MAX_BYTES:
            raise too_large
        raw = path.expanduser().read_bytes()
        if not raw.startswith(GZIP):
            return raw
        # The size is measured in a pass of its own, which keeps nothing in memory.
        with gzip.open(pa.BufferReader(raw)) as unpacked:
            size = unpacked.seek(
                min(limits.MAX_BYTES, max(limits.SMALL_BYTES, limits.MAX_EXPANSION * len(raw))) + 1
            )
        if size > limits.MAX_BYTES:
            raise too_large
        limits.check_unpacked(path.name, len(raw), size)
        return gzip.decompress(raw)
    except (OSError, EOFError, RuntimeError, zlib.error) as error:  # RuntimeError: an unknown ~user
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _read_matrix(path: Path) -> pd.DataFrame:
    try:
        matrix = np.load(path, allow_pickle=False)
    except (OSError, ValueError, EOFError) as error:
        raise InputError(f"Cannot read {path} as a NumPy matrix of numbers: {error}") from error
    return as_frame(matrix[:, None] if matrix.ndim == 1 else matrix)


def _from_grid(
    file: str,
    grid: Grid,
    options: ReadOptions,
    like: Template | None,
    targets: tuple[str, ...],
    keep_empty_rows: bool,
    notes: list[str],
) -> tuple[pd.DataFrame, Layout]:
    body = extract_body(file, grid, options, like, keep_empty_rows, notes)
    grid.columns.clear()
    context = Context(file, body.rows, options.missing, given_styles(options), grid.separator, notes=notes)
    context.training_separator = like.layout.separator if like else None
    frame, forms = typed_frame(type_columns, body.columns, options, like, targets, context)
    return frame, Layout(
        forms,
        body.header,
        options.missing,
        body.padded,
        grid.encoding,
        separator=grid.separator,
        units=body.units,
    )


def _from_typed(
    file: str,
    frame: pd.DataFrame,
    options: ReadOptions,
    like: Template | None,
    targets: tuple[str, ...],
    notes: list[str],
) -> tuple[pd.DataFrame, Layout]:
    context = Context(file, None, options.missing, given_styles(options), notes=notes)
    frame, forms = typed_frame(type_series, dict(frame.items()), options, like, targets, context)
    return frame, Layout(forms, missing=options.missing)


def typed_frame(
    convert: Callable[..., tuple[dict[str, pd.Series], dict[str, Form]]],
    given: dict[str, Any],
    options: ReadOptions,
    like: Template | None,
    targets: tuple[str, ...],
    context: Context,
) -> tuple[pd.DataFrame, dict[str, Form]]:
    names = list(given)
    known = _known(names, options, like)
    context.targets = tuple(name for written in targets for name in named_columns_of(names, written))
    # Nothing in a column that the model does not use may stop the reading.
    used = set(map(fold, like.features if like else names))
    unused = {name: given.pop(name) for name in names if fold(name) not in used}
    columns, forms = convert(given, known, context)
    context.styles = {form.kind: form.style for form in forms.values() if form.style} | given_styles(options)
    context.is_needed = False
    for name, cells in unused.items():
        try:
            typed, form = convert({name: cells}, known, context)
        except InputError:
            typed, form = convert({name: cells}, {name: Form("text")}, context)
        columns |= typed
        forms |= form
    return pd.DataFrame({name: columns[name] for name in names}, copy=False), {
        name: forms[name] for name in names
    }


def given_styles(options: ReadOptions) -> dict[str, str]:
    order = None if options.day_first is None else "dmy" if options.day_first else "mdy"
    return {kind: style for kind, style in (("number", options.decimal), ("date", order)) if style}


def _known(names: list[str], options: ReadOptions, like: Template | None) -> dict[str, Form]:
    """The forms that are given: by --text, or by the training table."""
    if like is None:
        empty = pd.DataFrame(columns=names)
        return {find_column(empty, name, "--text"): Form("verbatim") for name in options.text}
    forms = like.layout.forms | dict.fromkeys(options.text, Form("verbatim"))
    by_fold = {fold(name): form for name, form in forms.items()}
    return {name: form for name in names if (form := forms.get(name) or by_fold.get(fold(name)))}
