"""A Parquet file as a frame."""

from json import JSONDecodeError
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from losswright.errors import InputError
from losswright.reading import limits
from losswright.reading.frames import as_frame


def read_parquet(file: str, raw: bytes) -> pd.DataFrame:
    try:
        metadata = parquet.read_metadata(pa.BufferReader(raw))
        limits.check_size(file, metadata.num_rows, metadata.num_columns)
        unpacked_size(file, pa.BufferReader(raw), len(raw), metadata)
        stored = parquet.ParquetFile(pa.BufferReader(raw)).read()
        if not stored.num_rows or not stored.num_columns:
            raise InputError(f"{file} is empty.")
        return as_named_frame(stored)
    except (pa.ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
        raise InputError(
            f"{file} is a damaged Parquet file ({error}). Write it again, with its text in UTF-8."
        ) from None


def as_named_frame(stored: pa.Table) -> pd.DataFrame:
    """The table, with a named index among its columns."""
    stored.validate(full=True)
    frame = stored.to_pandas(date_as_object=False)
    return as_frame(frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame)


def unpacked_size(
    file: str, source: Path | pa.NativeFile, packed: int, metadata: parquet.FileMetaData
) -> int:
    """Parquet stores a repeated text once, so its length is added up, and may be refused, before it is copied."""
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    chunks = [group.column(index) for group in groups for index in range(group.num_columns)]
    size = sum(chunk.total_uncompressed_size + 4 * chunk.num_values for chunk in chunks)
    limits.check_unpacked(file, packed, size)
    texts = sorted({chunk.path_in_schema for chunk in chunks if chunk.physical_type == "BYTE_ARRAY"})
    for batch in parquet.ParquetFile(source, read_dictionary=texts, pre_buffer=False).iter_batches(
        columns=texts
    ):
        for part in batch.columns:
            while not pa.types.is_dictionary(part.type) and hasattr(part, "values"):
                part = part.values
            if pa.types.is_dictionary(part.type):
                size += pc.sum(pc.binary_length(part.dictionary).take(part.indices)).as_py() or 0
    limits.check_unpacked(file, packed, size)
    return size
