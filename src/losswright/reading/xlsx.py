"""Measuring an XLSX sheet from its XML, since calamine allocates the whole rectangle before it can be asked."""

import io
import re
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple
from xml.etree import ElementTree

from losswright.reading import limits

_CELL = re.compile(rb"""<(?:\w+:)?c\s[^>]*?\br=["']([A-Z]+)(\d+)["'][^>]*(?<!/)>(?!</)""")
_SHARED = re.compile(rb"""\bt=["']s["'][^>]*>\s*<(?:\w+:)?v>(\d+)""")


class Extent(NamedTuple):
    """What loading a sheet would take."""

    last_row: int
    last_column: str
    cells: int
    shared_text: int  # the characters of the shared strings, counted once for each cell that shows them

    @property
    def columns(self) -> int:
        return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(self.last_column[::-1]))


def measure_sheets(file: str, raw: bytes) -> dict[str, Extent]:
    """Each sheet's extent by its name. A workbook in another format has none."""
    if not raw.startswith(b"PK"):
        return {}
    with zipfile.ZipFile(io.BytesIO(raw)) as archive:
        limits.check_unpacked(file, len(raw), sum(part.file_size for part in archive.infolist()))
        parts = {PurePosixPath(name).name.lower(): name for name in archive.namelist()}
        if "workbook.xml" not in parts:
            return {}

        def elements(part: str, tag: str) -> Iterator[ElementTree.Element]:
            return ElementTree.fromstring(archive.read(parts[part])).iterfind(f".//{{*}}{tag}")

        shared = elements("sharedstrings.xml", "si") if "sharedstrings.xml" in parts else ()
        lengths = {b"%d" % index: sum(map(len, text.itertext())) for index, text in enumerate(shared)}
        links = {
            link.get("Id"): link.get("Target", "") for link in elements("workbook.xml.rels", "Relationship")
        }
        extents = {}
        for sheet in elements("workbook.xml", "sheet"):
            link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            targets = (links.get(link, "").lstrip("/"), f"xl/{links.get(link)}")
            if part := next((name for name in targets if name in archive.NameToInfo), None):
                extents[sheet.attrib["name"]] = _measure(archive.read(part), lengths)
        return extents


def _measure(xml: bytes, lengths: dict[bytes, int]) -> Extent:
    last_row, columns = 0, set()
    for cell in _CELL.finditer(xml):
        columns.add(cell[1])
        last_row = max(last_row, int(cell[2]))
    last_column = max(columns, key=lambda letters: (len(letters), letters), default=b"").decode()
    shared_text = sum(lengths.get(cell[1], 0) for cell in _SHARED.finditer(xml))
    return Extent(last_row, last_column, xml.count(b"</c>") + xml.count(b":c>"), shared_text)
