"""Workbooks, Parquet and gzip: merged cells, damage, and small files that would fill the memory."""

import gzip
import io
import zipfile

import openpyxl
import pyarrow as pa
import pytest
from pyarrow import parquet

from losswright.errors import InputError
from losswright.tables import read_table


def workbook(rows, change=lambda sheet: None):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book.active)
    book.save(file)
    return file.getvalue()


def rewritten(raw, change):
    """A workbook after `change(name, content)` of each of its parts."""
    file = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(raw)) as old, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return file.getvalue()


def as_parquet(table, **options):
    file = io.BytesIO()
    parquet.write_table(table, file, **options)
    return file.getvalue()


def test_merged_cells_fill_their_rows(read):
    def merge(sheet):
        for cells in ("A1:C1", "A3:A5", "A6:A7", "C3:C4"):
            sheet.merge_cells(cells)

    rows = [
        ["Harvest"],
        ["farm", "kg", "y"],
        ["Ayr", 1, 7],
        [None, 2],
        [None, 3, 8],
        ["Bath", 4, 9],
        [None, 5, 9],
    ]
    frame = read(workbook(rows, merge))
    assert frame.to_dict("list") == {
        "farm": ["Ayr"] * 3 + ["Bath"] * 2,
        "kg": [1, 2, 3, 4, 5],
        "y": [7, 7, 8, 9, 9],
    }


@pytest.mark.parametrize("cell", ["Z1048576", "XFD1048576", "XFD900"])
def test_a_stray_far_cell_is_refused_with_its_place(read, cell):
    raw = workbook([["a", "b"], [1, 2]], lambda sheet: sheet.__setitem__(cell, "x"))
    with pytest.raises(InputError, match=f"row {cell.lstrip('XFDZ')} and column {cell.rstrip('0123456789')}"):
        read(raw)


@pytest.mark.parametrize("cell", [b'<c r="Z1048576" s="0"/>', b'<c r="Z1048576" s="0"></c>'])
def test_a_far_cell_that_is_only_formatted_does_no_harm(read, cell):
    row = b'<row r="1048576">' + cell + b"</row></sheetData>"
    raw = rewritten(workbook([["a", "b"], [1, 2]]), lambda _, xml: xml.replace(b"</sheetData>", row))
    assert read(raw).shape == (1, 2)


def test_one_very_long_row(read):
    with pytest.raises(InputError, match="row 3002 has that many cells"):
        read("a,b\n" + "1,2\n" * 3000 + "1," * 20_000)


def test_one_long_text_that_many_cells_share(read):
    raw = workbook([["a", "b"], *[[n, "LONG"] for n in range(300)]])
    with pytest.raises(InputError, match="would unpack"):
        read(rewritten(raw, lambda _, xml: xml.replace(b"LONG", b"x" * 500_000)))
    shared = pa.DictionaryArray.from_arrays([0] * 300, ["x" * 500_000])
    with pytest.raises(InputError, match="would unpack"):
        read(as_parquet(pa.table({"a": shared}), compression="zstd", store_schema=False))


def test_gzip_out_of_all_proportion(read):
    with pytest.raises(InputError, match="would unpack"):
        read(gzip.compress(b"1,2\n" * 250_000) * 120)


def test_parquet_with_invalid_utf8(read):
    raw = as_parquet(pa.table({"town": ["Koeln", "Bonn"]}), compression="none")
    for word in (b"Koeln", b"town"):
        with pytest.raises(InputError, match="UTF-8"):
            read(raw.replace(word, b"\xf6" + word[1:]))


def test_text_beside_a_gap_is_whole(read):
    """pyarrow before 24 wrote NUL bytes here."""
    colours = ["blue", "NA", "green", "", "red"] * 4
    frame = read("Paints\n\nn,colour\n" + "".join(f"{n},{colour}\n" for n, colour in enumerate(colours)))
    assert frame["colour"].dropna().tolist() == ["blue", "green", "red"] * 4


@pytest.mark.parametrize("suffix", [".csv", ".npy"])
def test_a_name_too_long_for_the_file_system(tmp_path, suffix):
    with pytest.raises(InputError, match="Cannot read"):
        read_table(tmp_path / ("x" * 300 + suffix))
