"""The recipes' own tables, presented as their captions say."""

from collections.abc import Iterator, Mapping
from typing import Any

from losswright.report.spelling import spaced


def diagnostics(summary: Mapping[str, Any], details: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Each table's ``name``, ``records`` and caption. One without a caption is shown plainly."""
    tables = {name: summary[name] for name in details["diagnostics"]}
    for name, columns in details["histories"].items():
        tables[name] = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    for name in dict.fromkeys([*(name for name in details["captions"] if name in tables), *tables]):
        plain = {
            "title": spaced(name).capitalize(),
            "note": "",
            "if_empty": "Nothing to list.",
            "lines": None,
        }
        caption, records = plain | details["captions"].get(name, {}), tables[name]
        if column := caption.get("lowest_first"):
            records = sorted(records, key=lambda each: (each[column] is None, each[column]))
        yield caption | {"name": name, "records": records}
