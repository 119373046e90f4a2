"""Lists of records as tables of text, cut to what a page can hold."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from losswright.report.spelling import MISSING, Scale, shortened, spaced

_ROWS_IN_VIEW = 10
_HEADER_WIDTH, _CELL_WIDTH = 30, 80
_MOST_COLUMNS = 20
# Room for a thousand sources. A cell's tags count as so many characters.
_MOST_CHARACTERS, _CELL_TAGS = 150_000, 20


class Cells(NamedTuple):
    """``rows`` are in view, ``folded`` ones open on request, and ``omitted`` counts the rest."""

    header: list[str]
    numeric: list[bool]
    rows: list[list[str]]
    folded: list[list[str]]
    omitted: int
    omitted_columns: int


def table(records: Sequence[Mapping[str, Any]]) -> Cells:
    """The records in their order, with one number of decimals a column."""
    names = list(dict.fromkeys(name for record in records for name in record))
    columns = [[record.get(name) for record in records] for name in names[:_MOST_COLUMNS]]
    scales = [Scale.fitting(value for value in column if isinstance(value, float)) for column in columns]
    rows, room = [], _MOST_CHARACTERS
    for values in zip(*columns, strict=True):
        rows.append([_cell(value, scale) for value, scale in zip(values, scales, strict=True)])
        if (room := room - sum(len(cell) + _CELL_TAGS for cell in rows[-1])) < 0:
            break
    in_view = _ROWS_IN_VIEW if len(rows) > _ROWS_IN_VIEW + 2 else len(rows)
    return Cells(
        [shortened(spaced(name), _HEADER_WIDTH) for name in names[:_MOST_COLUMNS]],
        [any(type(value) in (int, float) for value in column) for column in columns],
        rows[:in_view],
        rows[in_view:],
        len(records) - len(rows),
        len(names) - len(columns),
    )


def spelled(value: Any) -> str:
    """A setting's value.

    >>> spelled([0.003, 0.01]), spelled(True), spelled({"learning_rate": 0.1 + 0.2})
    ('0.003, 0.01', 'yes', 'learning rate 0.3')
    """
    if isinstance(value, Mapping):
        return ", ".join(f"{spaced(name)} {spelled(item)}" for name, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(spelled, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return MISSING if value is None else f"{value:g}" if isinstance(value, float) else str(value)


def _cell(value: Any, scale: Scale) -> str:
    return scale(value) if isinstance(value, float) else shortened(spelled(value), _CELL_WIDTH)
