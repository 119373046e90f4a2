"""From a file to a typed table to numbers. Everything fitted here is plain data that JSON can hold."""

from losswright.reading_options import ReadOptions
from losswright.tables.dataset import Dataset, prepare, prepare_test
from losswright.tables.encoder import Encoder
from losswright.tables.frames import as_frame, find_column
from losswright.tables.reading import read_table
from losswright.tables.scaler import Scaler
from losswright.tables.target import Target
from losswright.tables.writing import write_csv

__all__ = [
    "Dataset",
    "Encoder",
    "ReadOptions",
    "Scaler",
    "Target",
    "as_frame",
    "find_column",
    "prepare",
    "prepare_test",
    "read_table",
    "write_csv",
]
