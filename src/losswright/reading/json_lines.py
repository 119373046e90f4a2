"""JSON Lines as a frame: one object a line."""

import json
import re
from typing import Any

import numpy as np
import pandas as pd

from losswright.errors import InputError
from losswright.reading import limits
from losswright.reading.frames import as_frame

_FIRST_LINE = re.compile(r'\s*\{\s*"[^\n]*"\s*:[^\n]*\}[ \t\r]*(\n|$)')


def is_json_lines(file: str, text: str) -> bool:
    return bool(re.search(r"(?i)\.(jsonl|ndjson)(\.gz)?$", file) or _FIRST_LINE.match(text[:1_000_000]))


def read_json_lines(file: str, text: str) -> pd.DataFrame:
    """A nested object becomes columns such as `user.name`, and a key that a line lacks is missing there."""
    records, names = [], dict[str, None]()
    # `splitlines` would also break at characters that a text may hold.
    for number, line in enumerate(re.split("\r\n?|\n", text), start=1):
        if not line.strip():
            continue
        try:
            record = json.loads(line, strict=False)
            if not isinstance(record, dict):
                raise ValueError("it is not an object in braces")
            records.append(_flat(record))
        except (ValueError, RecursionError, OverflowError) as error:
            cause = (
                f"{error.msg} at character {error.colno}"
                if isinstance(error, json.JSONDecodeError)
                else error
            )
            raise InputError(
                f"{file}, line {number}: {cause}. JSON Lines has one object on each line."
            ) from None
        names |= dict.fromkeys(records[-1])
    if not names:
        raise InputError(f"{file} is empty.")
    limits.check_padding(
        file, len(records) + 1, len(names), sum(map(len, records)), "its lines have different keys"
    )
    return as_frame(pd.DataFrame(records, columns=list(names)))


def _flat(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for key, value in record.items():
        name = _whole(prefix + key)
        if isinstance(value, dict):
            cells |= _flat(value, f"{name}.")
        elif (
            isinstance(value, list)
            and value
            and isinstance(value[0], float)
            and {*map(type, value)} <= {float, int}
        ):
            cells[name] = np.array(value, dtype=np.float64)  # a quarter of a list's memory
        else:
            cells[name] = _whole(value) if isinstance(value, str) else value
    return cells


def _whole(text: str) -> str:
    """Text that was cut in the middle of an emoji ends in half a character, which JSON can spell."""
    return text if text.isascii() else text.encode(errors="replace").decode()
