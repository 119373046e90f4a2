"""CSV that is safe to open in a spreadsheet."""

import os
import re
from typing import IO, Any

import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r]")
_NUMBER = re.compile(r"[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


def write_csv(
    frame: pd.DataFrame, destination: str | os.PathLike[str] | IO[str], header: bool = True
) -> None:
    """Write the frame without its index. Text that starts like a formula gets a leading apostrophe.

    >>> import sys
    >>> write_csv(pd.DataFrame({"label": ["=1+1", "-3"], "score": [-0.5, 2]}), sys.stdout)
    label,score
    '=1+1,-0.5
    -3,2.0
    """
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind in "OSU":
            cells = frame.iloc[:, position].to_numpy(object)
            safe.isetitem(position, pd.Series(list(map(_defused, cells)), frame.index, dtype=object))
    safe.to_csv(
        destination, index=False, header=header and list(map(_defused, frame.columns)), lineterminator="\n"
    )


def _defused(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    # Python's writer leaves a lone carriage return unquoted, and a spreadsheet starts a new row there.
    text = cell.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(cell) and not _NUMBER.fullmatch(cell) else text
