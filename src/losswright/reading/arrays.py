"""The named arrays of a .npz file as a frame: a column for each, of vectors where a row has several numbers."""

import io
import zipfile
import zlib

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.phrases import counted, listed
from losswright.reading import limits
from losswright.reading.frames import as_frame, matching_names


def read_arrays(file: str, raw: bytes, wanted: tuple[str, ...], notes: list[str]) -> pd.DataFrame:
    """The arrays that are as long as the first of `wanted` that the file has, or else as its largest."""
    try:
        with zipfile.ZipFile(io.BytesIO(raw)) as archive:
            size = sum(member.file_size for member in archive.infolist())
        limits.check_unpacked(file, len(raw), size)
        if size > limits.MAX_BYTES:
            raise ValueError(f"it holds more than the limit of {limits.MAX_BYTES:,} bytes")
        with np.load(io.BytesIO(raw), allow_pickle=False) as stored:
            arrays = {name: np.asarray(array) for name, array in stored.items()}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, MemoryError, zipfile.BadZipFile, zlib.error) as error:
        advice = " Save text with dtype=str, not as objects." if "allow_pickle" in str(error) else ""
        raise InputError(f"Cannot read {file} as NumPy arrays: {str(error).rstrip('.')}.{advice}") from None
    usable = {
        name: array for name, array in arrays.items() if array.ndim and array.size and _fits_a_cell(array)
    }
    if not usable:
        raise InputError(f"{file} has no array with a row for each item.")
    named = (own for name in wanted for own in matching_names(usable, name))
    rows = len(usable[next(named, None) or max(usable, key=lambda name: usable[name].size)])
    columns = {name: array.reshape(rows, -1) for name, array in usable.items() if len(array) == rows}
    limits.check_size(file, rows, len(columns))
    if skipped := [name for name in arrays if name not in columns]:
        notes.append(f"Skipped the arrays that are no column of {counted(rows, 'row')}: {listed(skipped)}.")
    return as_frame({name: _column(matrix) for name, matrix in columns.items()})


def _fits_a_cell(array: np.ndarray) -> bool:
    return array.dtype.kind in ("biufUSMm" if array.size == len(array) else "biuf")


def _column(matrix: np.ndarray) -> pd.Series:
    if matrix.shape[1] > 1:
        return pd.Series(list(matrix), dtype=object)
    return pd.Series(matrix[:, 0].astype(matrix.dtype.newbyteorder("=")))
